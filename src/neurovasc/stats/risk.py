"""The result of a survival analysis, and its tables of numbers."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.stats.bootstrap import Estimate
from neurovasc.stats.concordance import bootstrap_concordance
from neurovasc.stats.cox import CoxModel, fit_covariates, linear_predictor
from neurovasc.stats.cox_bootstrap import Form
from neurovasc.stats.groups import Groups
from neurovasc.stats.incidence import compare_groups, cumulative_incidence
from neurovasc.tables.rows import Rows
from neurovasc.tables.survival import FollowUp, SurvivalData, SurvivalSpec

#: In the test of proportional hazards: the measure's own terms, and all terms together.
THE_MEASURE, ALL_TERMS = "(the measure)", "(all terms)"
_FEWEST_FOR_BOOTSTRAP = 10  # events; resamples of fewer hardly differ in who has one
_FORMS = {
    "presence": "by presence",
    "per_sd": "per SD",
    "log_per_sd": "on the log scale",
    "tertiles": "by tertiles",
}


@dataclass(frozen=True)
class Adjustment:
    """One set of covariates, and the follow-up with their terms alone."""

    #: From 1, in the order in which the sets were named.
    number: int
    covariates: list[str]
    follow_up: FollowUp


@dataclass(frozen=True)
class Fit:
    """One measure in one form, with one adjustment."""

    measure: str
    form: Form
    adjustment: Adjustment
    cox: CoxModel
    #: The bootstrapped log hazard ratio; for tertiles, that of each group above the lowest.
    estimates: list[Estimate]
    #: For tertiles: Wald's P of the group's number as a single term.
    p_trend: float = np.nan

    @property
    def key(self) -> dict[str, Any]:
        """The columns that name this fit in a table."""
        return {"measure": self.measure, "form": self.form, "model": self.adjustment.number}


@dataclass(frozen=True)
class RiskAnalysis:
    """Cox models of each measure in each form and with each adjustment, and who is in them."""

    #: The rows that passed quality control.
    rows: Rows
    #: The complete cases among them.
    data: SurvivalData
    spec: SurvivalSpec
    adjustments: list[Adjustment]
    #: The tertiles of each measure.
    groups: dict[str, Groups]
    fits: list[Fit]
    #: By measure and form: why there is no fit.
    skipped: dict[tuple[str, Form], str]
    replications: int
    seed: int

    def hazard_ratios(self) -> pd.DataFrame:
        """A row for each fit, or for each ``level`` of its tertiles; the lowest has a ratio of 1.

        ``n`` and ``events`` are those of the level, or else of everyone analysed. ``low``,
        ``high`` and ``p`` are the bootstrap's, with Wald's beside them; ``p_trend`` is Wald's.
        """
        columns = "measure form level model n events hazard_ratio low high p p_trend wald_low "
        columns += "wald_high wald_p failed_fits sd lowest highest covariates"
        rows = [row for fit in self.fits for row in self._rows_of(fit)]
        return pd.DataFrame(rows, columns=columns.split())

    def _rows_of(self, fit: Fit) -> list[dict[str, Any]]:
        event = self.data.follow_up.event
        shared = fit.key | {"level": "", "n": len(event), "events": event.sum(), "failed_fits": 0}
        shared |= {"p_trend": fit.p_trend, "covariates": ",".join(fit.adjustment.covariates)}
        terms = fit.cox.summary().tail(len(fit.estimates)).to_dict("records")
        rows = []
        for term, estimate in zip(terms, fit.estimates, strict=True):
            _, low, high = _ratios(estimate)
            draws = {"low": low, "high": high, "p": estimate.p, "failed_fits": estimate.failed}
            rows.append(shared | term | {"wald_p": term["p"]} | draws)
        if fit.form == "tertiles":
            rows.insert(0, shared | {"hazard_ratio": 1.0})
            groups = self.groups[fit.measure]
            for code, row in enumerate(rows):
                own = event[groups.codes == code]
                row |= {"level": groups.names[code], "n": len(own), "events": own.sum()}
                row["lowest"], row["highest"] = groups.ranges[code]
        elif fit.form != "presence":
            values = self.data.measures[fit.measure].to_numpy(float)
            rows[0]["sd"] = np.std(np.log1p(values) if fit.form == "log_per_sd" else values, ddof=1)
        return rows

    def differences(self) -> pd.DataFrame:
        """For each pair of measures, the ratio of their hazard ratios and the paired test."""
        rows = []
        for first, second in itertools.combinations(self.fits, 2):
            if first.adjustment is second.adjustment and first.form == second.form != "tertiles":
                gap = first.estimates[0] - second.estimates[0]
                names = first.measure, second.measure, first.form, first.adjustment.number
                rows.append([*names, *_ratios(gap), gap.p, gap.failed])
        columns = ["first", "second", "form", "model", "ratio", "low", "high", "p", "failed_fits"]
        return pd.DataFrame(rows, columns=columns)

    def cumulative_incidence(self) -> pd.DataFrame:
        """The unadjusted ``incidence`` (0 to 1) over ``time``, in each ``group`` of each measure.

        It allows for the competing event if one was named, and else is one minus Kaplan-Meier.
        """
        curves = {}
        for name, groups in self.groups.items():
            curve = cumulative_incidence(self.data.follow_up, groups.codes)
            curves[name] = curve.assign(group=np.take(groups.names, curve["group"]))
        return pd.concat(curves, names=["measure"]).reset_index("measure").reset_index(drop=True)

    def group_tests(self) -> dict[str, float]:
        """For each measure, P that its groups share one curve: Gray's test, or the log-rank."""
        follow_up = self.data.follow_up
        return {name: compare_groups(follow_up, own.codes) for name, own in self.groups.items()}

    def concordance(self) -> pd.DataFrame:
        """Harrell's C of each fit, that of its covariates alone, and the paired difference."""
        scores = [
            linear_predictor(own.covariates.to_numpy(float), fit_covariates(own))
            for own in (adjustment.follow_up for adjustment in self.adjustments)
        ] + [fit.cox.linear_predictor() for fit in self.fits]
        found = bootstrap_concordance(
            self.data.follow_up, np.column_stack(scores), self.replications, self.seed
        )
        rows = []
        for fit, full in zip(self.fits, found[len(self.adjustments) :], strict=True):
            base = found[fit.adjustment.number - 1]
            gain, row = full - base, fit.key
            for name, own in (("c_without", base), ("c_with", full)):
                row |= {name: own.value, f"{name}_low": own.low, f"{name}_high": own.high}
            row |= {"difference": gain.value, "low": gain.low, "high": gain.high, "p": gain.p}
            rows.append(row)
        return pd.DataFrame(rows)

    def proportional_hazards(self) -> pd.DataFrame:
        """For each fit, ``p`` against proportional hazards for each variable, and for all."""
        variables = self.data.coding.set_index("term")["covariate"]
        rows = []
        for fit in self.fits:
            names = [variables[term] for term in fit.adjustment.follow_up.covariates]
            names += [THE_MEASURE] * len(fit.estimates)
            tests = fit.cox.proportional_hazards(names, [ALL_TERMS] * len(names))
            rows += [fit.key | {"variable": name, "p": p} for name, p in tests.items()]
        return pd.DataFrame(rows)

    def terms(self) -> pd.DataFrame:
        """Every term of every fit, with P of the check of proportional hazards."""
        tables = {
            tuple(fit.key.values()): fit.cox.summary().assign(
                proportional_hazards_p=fit.cox.proportional_hazards()
            )
            for fit in self.fits
        }
        return pd.concat(tables, names=["measure", "form", "model"]).reset_index()

    def cautions(self, label: Callable[[str], str] = str) -> list[str]:
        """Sentences on models that were left out, are short of events, or had failed fits.

        ``label`` turns the name of a measure into what the sentences call it.
        """
        notes = [
            f"There is no hazard ratio for {label(name)} {_FORMS[form]}: it {reason}."
            for (name, form), reason in self.skipped.items()
        ]
        events, terms = self.data.follow_up.event.sum(), max(len(f.cox.terms) for f in self.fits)
        if events < _FEWEST_FOR_BOOTSTRAP:
            notes.append(
                f"With so few events ({events}), the hazard ratios are unstable, and the bootstrap "
                "cannot be trusted. Use Wald's intervals and P, which hazard_ratios.csv has too."
            )
        elif events < 5 * terms:
            notes.append(
                f"With {events} events for up to {terms} terms, the hazard ratios are unstable "
                "and biased away from 1. Consider fewer covariates."
            )
        if failed := max(estimate.failed for fit in self.fits for estimate in fit.estimates):
            notes.append(
                f"Up to {failed:,} of {self.replications:,} resamples gave no finite hazard ratio, "
                "as when a group has no event. Those that ran to zero or infinity count in that "
                "tail of the interval."
            )
        return notes


def _ratios(estimate: Estimate) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp([estimate.value, estimate.low, estimate.high])
