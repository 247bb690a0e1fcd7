"""The agreement of raters in tables and sentences, under the labels of their columns."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from neurovasc.provenance import software
from neurovasc.report.paper.references import cite
from neurovasc.report.words import (
    Labels,
    account,
    decimals_of_spread,
    listing,
    name_and_unit,
    number,
    p_value,
    with_interval,
)
from neurovasc.stats.bootstrap import Estimate
from neurovasc.stats.raters import Agreement

_FEW = 30  # participants, below which the bootstrap's interval is plainly too narrow


@dataclass(frozen=True)
class AgreementWords:
    """An agreement, with the labels of its columns and the unit that the user gave."""

    agreement: Agreement
    labels: Labels
    given_unit: str = ""

    @property
    def unit(self) -> str:
        """The unit that was given, or else the one that all raters' labels share."""
        units = {self.labels.unit(name) for name in self.agreement.ratings}
        return self.given_unit or (units.pop() if len(units) == 1 else "")

    @property
    def with_roots(self) -> bool:
        """Whether cube roots are worth showing: for volumes, and for values as skewed as those."""
        values = self.agreement.ratings.stack()
        return self.unit == "mm³" or bool(values.min() >= 0 and values.std() > values.mean() / 2)

    def name(self, column: str) -> str:
        """A rater's label, without the unit if all raters have the same one."""
        label = self.labels(column)
        return name_and_unit(label)[0] if self.labels.unit(column) == self.unit != "" else label

    def account(self) -> str:
        """How many rows the ICC rests on, and why the others are left out."""
        rows, complete = self.agreement.rows, len(self.agreement.ratings.dropna())
        gaps = {"without a value from every rater": len(rows.table) - complete}
        return account(rows.total, complete, rows.excluded | gaps)

    def measurements(self) -> pd.DataFrame:
        """Each rater's count, mean, median and range."""
        ratings, unit = self.agreement.ratings, f" ({self.unit})" if self.unit else ""
        text = self._digits(ratings.stack())
        rows = [
            [
                self.name(name),
                f"{values.count():,}",
                f"{values.isna().sum():,}",
                f"{text(values.mean())} ± {text(values.std())}",
                "{} ({}, {})".format(*map(text, values.quantile([0.5, 0.25, 0.75]))),
                f"{text(values.min())} to {text(values.max())}",
            ]
            for name, values in ratings.items()
        ]
        header = ["Rater", "n", "Missing", f"Mean ± SD{unit}", "Median (IQR)", "Range"]
        return pd.DataFrame(rows, columns=header)

    def correlations(self, second: bool = False) -> pd.DataFrame:
        """The ICC with both intervals, and each Spearman correlation; or the ``second``'s."""
        found = self.agreement.second if second and self.agreement.second else self.agreement
        first, n = found.ratings.columns[0], f"{len(found.ratings.dropna()):,}"
        raters = listing(map(self.name, found.ratings))
        by_f = with_interval(found.icc.value, *found.f_interval, 3)
        rows = [["ICC(2,1)", raters, n, _interval(found.icc)], ["· with F interval", "", n, by_f]]
        for other, estimate in found.spearman.items():
            n = f"{len(found.ratings[[first, other]].dropna()):,}"
            pair = listing(map(self.name, (first, other)))
            rows.append(["Spearman", pair, n, _interval(estimate)])
        return pd.DataFrame(rows, columns=["Statistic", "Raters", "n", "Value (95% CI)"])

    def limits(self) -> pd.DataFrame:
        """Bland and Altman's numbers for the first rater minus each other."""
        first, *others = self.agreement.ratings.columns
        limits, rows = self.agreement.limits(), []
        scales = {"as measured": f"As measured ({self.unit})" if self.unit else "As measured"}
        if self.with_roots:
            scales["cube roots"] = "Cube roots (mm)" if self.unit == "mm³" else "Cube roots"
        for other, (_, part) in zip(others, limits.groupby("difference", sort=False), strict=True):
            rows.append([f"{self.name(first)} minus {self.name(other)}", *[""] * 5])
            for row in part[part["scale"].isin(scales)].itertuples():
                text = self._digits(pd.Series([-row.sd, row.sd]))
                span, inside = f"{text(row.low)} to {text(row.high)}", 100 * row.share_inside
                cells = f"{row.n:,}", text(row.bias), text(row.sd), span, number(inside, 1)
                rows.append([scales[row.scale], *cells])
        header = ["Difference", "n", "Bias", "SD", "95% limits of agreement", "Inside them (%)"]
        return pd.DataFrame(rows, columns=header)

    def comparison(self) -> pd.DataFrame:
        """The first agreement minus the second."""
        rows = [
            [
                row.statistic,
                number(row.first, 3),
                number(row.second, 3),
                with_interval(row.difference, row.low, row.high, 3),
                p_value(row.p),
            ]
            for row in self.agreement.comparison().itertuples()
        ]
        header = ["Statistic", "First agreement", "Second agreement", "Difference (95% CI)", "P"]
        return pd.DataFrame(rows, columns=header)

    def results(self) -> list[str]:
        """The ICC, the differences and any comparison, in sentences."""
        found, inline = self.agreement, self.labels.inline
        first, *others = found.ratings.columns
        n, unit = len(found.ratings.dropna()), f" {self.unit}" if self.unit else ""
        sentences = [
            f"In {n:,} participants, the intraclass correlation (95% CI) of "
            f"{listing(map(inline, found.ratings))} was {_interval(found.icc)}."
        ]
        raw = found.limits().query("scale == 'as measured'")
        for other, row in zip(others, raw.itertuples(), strict=True):
            text = self._digits(pd.Series([-row.sd, row.sd]))
            sentences.append(
                f"The mean of {inline(first)} minus {inline(other)} was {text(row.bias)}{unit}, "
                f"with 95% limits of agreement from {text(row.low)} to {text(row.high)}{unit}, "
                f"and Spearman's correlation was {_interval(found.spearman[other])}."
            )
        paragraphs = [" ".join(sentences)]
        if second := found.second:
            gap = found.icc - second.icc
            paragraphs.append(
                f"For {listing(map(inline, second.ratings))}, in {len(second.ratings.dropna()):,} "
                f"participants, the intraclass correlation was {_interval(second.icc)}. The two "
                f"correlations differed by {_interval(gap)}, {p_value(gap.p, prefix=True)}."
            )
        if min(len(each.ratings.dropna()) for each in (found, second or found)) < _FEW:
            paragraphs.append(
                "With so few participants the bootstrap runs narrow. Trust the wider interval."
            )
        return paragraphs

    def methods(self, seed: int) -> str:
        """A paragraph on who was analysed, and how."""
        text = (
            f"{self.account()} Each statistic used the rows with a value in all of its columns. "
            "Agreement was measured by the intraclass correlation for absolute agreement of single "
            f"raters, ICC(2,1) {cite('shrout1979')}, by Spearman's correlation, and by the mean "
            f"difference ± 1.96 SD {cite('bland1986')}{', also of cube roots' * self.with_roots}. "
            "The 95% confidence intervals (CI) are percentiles of "
            f"{len(self.agreement.icc.draws):,} bootstrap resamples of the participants (seed "
            f"{seed}). "
        )
        if self.agreement.second:
            text += "The two agreements were compared on the same resamples. "
        return f"{text}The analysis used neurovasc {software()['versions']['neurovasc']}."

    @staticmethod
    def _digits(values: pd.Series) -> Callable[[float], str]:
        decimals = decimals_of_spread(values.to_numpy(float))
        return lambda value: number(value, decimals)


def _interval(estimate: Estimate) -> str:
    return with_interval(estimate.value, estimate.low, estimate.high, 3)
