"""All that is reported of one agreement, and the test between two."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.stats.agreement import bland_altman, icc, icc_f_interval, spearman
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate


@dataclass(frozen=True)
class Agreement:
    """The ICC of all raters, and Spearman's correlation of each with the first."""

    ratings: pd.DataFrame
    icc: Estimate
    f_interval: tuple[float, float]
    spearman: dict[str, Estimate]

    def correlations(self) -> pd.DataFrame:
        """A row for each statistic and kind of interval."""
        first, raters = self.ratings.columns[0], ", ".join(self.ratings.columns)
        n = len(self.ratings.dropna())
        rows = [
            ["ICC(2,1)", raters, n, "bootstrap", *_cells(self.icc)],
            ["ICC(2,1)", raters, n, "F", self.icc.value, *self.f_interval, None],
        ]
        for other, estimate in self.spearman.items():
            n = len(self.ratings[[first, other]].dropna())
            rows.append(["Spearman", f"{first}, {other}", n, "bootstrap", *_cells(estimate)])
        columns = ["statistic", "raters", "n", "interval", "value", "low", "high", "failed_draws"]
        return pd.DataFrame(rows, columns=columns).astype({"failed_draws": "Int64"})

    def limits(self) -> pd.DataFrame:
        """Bland-Altman's numbers for the first rater minus each other, raw and of cube roots."""
        first, *others = self.ratings.columns
        rows = []
        for other in others:
            for scale in ("as measured", "cube roots"):
                result = bland_altman(
                    self.ratings[first], self.ratings[other], scale == "cube roots"
                )
                low, high = result.limits
                inside = np.mean((result.differences >= low) & (result.differences <= high))
                numbers = [len(result.means), result.bias, result.sd, low, high, inside]
                rows.append([f"{first} − {other}", scale, *numbers])
        columns = ["difference", "scale", "n", "bias", "sd", "low", "high", "share_inside"]
        return pd.DataFrame(rows, columns=columns)

    def results(self) -> dict[str, Any]:
        """The main numbers by name. Those of a pair are there if there are exactly two raters."""
        results = {
            "columns": list(self.ratings.columns),
            "n": len(self.ratings.dropna()),
            "missing": {name: int(count) for name, count in self.ratings.isna().sum().items()},
            "icc": self.icc.value,
            "icc_interval": [self.icc.low, self.icc.high],
            "icc_f_interval": list(self.f_interval),
        }
        if len(self.spearman) == 1:
            (rho,) = self.spearman.values()
            raw, root = self.limits().itertuples()
            results |= {"spearman": rho.value, "spearman_interval": [rho.low, rho.high]}
            results |= {"bias": raw.bias, "sd": raw.sd, "limits": [raw.low, raw.high]}
            results |= {"cube_root_bias": root.bias, "cube_root_sd": root.sd}
        return results


def _cells(estimate: Estimate) -> list[float]:
    return [estimate.value, estimate.low, estimate.high, estimate.failed]


def measure_agreement(
    ratings: pd.DataFrame, replications: int = REPLICATIONS, seed: int = 0
) -> Agreement:
    """The agreement of the columns of ``ratings``, with NaN where a rater gave no value."""
    first, *others = ratings.columns
    ranks = {name: spearman(ratings[first], ratings[name], replications, seed) for name in others}
    return Agreement(ratings, icc(ratings, replications, seed), icc_f_interval(ratings), ranks)


def compare_agreements(first: Agreement, second: Agreement) -> pd.DataFrame:
    """First minus second, with the bootstrap's P. Measure both on one table with one seed."""
    pairs = {"ICC(2,1)": (first.icc, second.icc)}
    if len(first.spearman) == len(second.spearman) == 1:
        (a,), (b,) = first.spearman.values(), second.spearman.values()
        pairs["Spearman"] = a, b
    rows = [[name, a.value, b.value, *_cells(a - b), (a - b).p] for name, (a, b) in pairs.items()]
    columns = ["statistic", "first", "second", "difference", "low", "high", "failed_draws", "p"]
    return pd.DataFrame(rows, columns=columns)
