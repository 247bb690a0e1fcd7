"""Adjusted Cox models: lifelines fits what is reported, and the bootstrap gives the intervals."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate
from neurovasc.stats.cox_bootstrap import CoxResampler, Form, bootstrap_cox, in_form
from neurovasc.tables.rows import Rows, read_rows
from neurovasc.tables.survival import FollowUp, SurvivalData, SurvivalSpec, read_survival
from neurovasc.tables.table import TableLike, split_names

# lifelines' default stops up to 1e-5 short of the maximum.
TIGHT = {"precision": 1e-15, "r_precision": 0}
# A group that expects fewer events than this may well have none by chance.
_FEW_EVENTS = 3


@dataclass(frozen=True)
class CoxModel:
    """A lifelines fit with Efron's ties. The last term is the measure."""

    fitter: Any
    frame: pd.DataFrame
    terms: list[str]

    def summary(self) -> pd.DataFrame:
        """Each term's coefficient, and its hazard ratio with Wald's interval and P."""
        names = {"coef": "coefficient", "exp(coef)": "hazard_ratio"}
        names |= {"exp(coef) lower 95%": "wald_low", "exp(coef) upper 95%": "wald_high", "p": "p"}
        table = self.fitter.summary[list(names)].rename(columns=names)
        return table.set_axis(pd.Index(self.terms, name="term"))

    def proportional_hazards(self) -> pd.Series:
        """For each term, P of a trend in its scaled Schoenfeld residuals over Kaplan-Meier time."""
        from lifelines.statistics import proportional_hazard_test

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            test = proportional_hazard_test(self.fitter, self.frame, time_transform="km")
        return test.summary["p"][self.fitter.params_.index].set_axis(self.terms)


def fit_cox(follow_up: FollowUp, measure: pd.Series) -> CoxModel:
    """The model of one measure, taken as it is, adjusted for the covariates."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceWarning

    terms = [*follow_up.covariates.columns, str(measure.name)]
    columns = np.column_stack([follow_up.covariates.to_numpy(float), measure])
    start = _checked_start(follow_up, columns, terms)
    # Neutral names: a user's column may be called anything, "event" included.
    frame = pd.DataFrame(columns).add_prefix("x")
    frame = frame.assign(duration=follow_up.duration, event=follow_up.event)
    # Its warnings are guesses at what has just been tested exactly. Started from zero, it can
    # overshoot on a skewed measure and fail; it takes the start in SDs.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitter = CoxPHFitter().fit(
            frame,
            "duration",
            "event",
            initial_point=start * columns.std(axis=0, ddof=1),
            fit_options=TIGHT,
        )
    return CoxModel(fitter, frame, terms)


def check_covariates(follow_up: FollowUp) -> None:
    """Stop, naming the column, if a model of the covariates alone has no solution."""
    columns = follow_up.covariates
    if columns.shape[1]:
        rest = replace(follow_up, covariates=columns.iloc[:, :-1])
        _checked_start(rest, columns.to_numpy(float), list(columns), measure=False)


def _checked_start(
    follow_up: FollowUp, columns: np.ndarray, terms: list[str], measure: bool = True
) -> np.ndarray:
    """The maximum of the likelihood. Stops, naming the column, if there is none."""
    events = int(follow_up.event.sum())
    if events < len(terms):
        raise InputError(
            f"The Cox model with {terms[-1]!r} cannot converge with {events} events for "
            f"{len(terms)} terms. Name fewer covariates."
        )
    fit = CoxResampler(follow_up, columns[:, -1:]).coefficients[0]
    for bad, cause in (
        (np.isinf(fit), "separates those with an event from those without"),
        (np.isnan(fit), "is constant, or follows from the other columns (collinear)"),
    ):
        if bad.any():
            names = " and ".join(repr(term) for term in itertools.compress(terms, bad))
            advice = "Leave it out, or merge its rare categories."
            if measure and bad[-1]:
                advice = "Check the column; to fit one form alone, set forms to per_sd or presence."
            raise InputError(f"The Cox model does not converge: {names} {cause}. {advice}")
    return fit


def reason_to_skip(follow_up: FollowUp, values: np.ndarray, form: Form) -> str:
    """Why a measure has no hazard ratio in this form, or ``""`` if it has one."""
    if form != "per_sd" and (values < 0).any():
        return "has negative values"
    if form == "presence":
        if (values > 0).all():
            return "is present in everyone"
        for group, label in ((values > 0, "with"), (values == 0, "without")):
            expected = follow_up.event.sum() * group.mean()
            if expected < _FEW_EVENTS and not follow_up.event[group].any():
                return f"has no event among the {group.sum()} {label} it, who are too few"
    return ""


@dataclass(frozen=True)
class RiskAnalysis:
    """Cox models of each measure in each form, and who is in them."""

    #: The rows that passed quality control, and the complete cases among them.
    rows: Rows
    data: SurvivalData
    #: By measure and form: the fit, its bootstrapped log hazard ratio, or why there is none.
    models: dict[tuple[str, Form], CoxModel]
    estimates: dict[tuple[str, Form], Estimate]
    skipped: dict[tuple[str, Form], str]

    def hazard_ratios(self) -> pd.DataFrame:
        """A row for each model: ``low`` and ``high`` are the bootstrap's, with Wald's beside."""
        rows = []
        for key, model in self.models.items():
            fit, estimate = model.summary().iloc[-1], self.estimates[key]
            with np.errstate(over="ignore"):
                ends = np.exp([estimate.low, estimate.high])
            rows.append(
                [*key, fit.hazard_ratio, *ends, fit.wald_low, fit.wald_high, estimate.failed]
            )
        columns = ["measure", "form", "hazard_ratio", "low", "high", "wald_low", "wald_high"]
        return pd.DataFrame(rows, columns=[*columns, "failed_fits"])

    def differences(self) -> pd.DataFrame:
        """For each pair of measures, the ratio of their hazard ratios and the paired test."""
        rows = []
        for (first, form), (second, other) in itertools.combinations(self.estimates, 2):
            if form == other:
                gap = self.estimates[first, form] - self.estimates[second, form]
                with np.errstate(over="ignore"):
                    ratios = np.exp([gap.value, gap.low, gap.high])
                rows.append([first, second, form, *ratios, gap.p, gap.failed])
        columns = ["first", "second", "form", "ratio", "low", "high", "p", "failed_fits"]
        return pd.DataFrame(rows, columns=columns)

    def cautions(self) -> list[str]:
        """Sentences on models that were left out, are short of events, or had failed fits."""
        notes = [
            f"{name} has no hazard ratio in the form {form}: it {reason}."
            for (name, form), reason in self.skipped.items()
        ]
        for model in itertools.islice(self.models.values(), 1):
            if (events := model.frame["event"].sum()) < 5 * len(model.terms):
                notes.append(
                    f"With {events} events for {len(model.terms)} terms, the hazard ratios are "
                    "unstable and biased away from 1. Consider fewer covariates."
                )
        for (name, form), estimate in self.estimates.items():
            if estimate.failed:
                notes.append(
                    f"{name}, {form}: {estimate.failed:,} of {len(estimate.draws):,} resamples "
                    "gave no finite hazard ratio, as when a group has no event. Those that ran "
                    "to zero or infinity count in that tail of the interval."
                )
        return notes

    def terms(self) -> pd.DataFrame:
        """Every term of every model, with P of the check of proportional hazards."""
        tables = {
            key: model.summary().assign(proportional_hazards_p=model.proportional_hazards())
            for key, model in self.models.items()
        }
        return pd.concat(tables, names=["measure", "form"]).reset_index()


def estimate_risk(
    table: TableLike,
    duration: str,
    event: str,
    measures: str | Sequence[str] = "volume_mm3",
    covariates: str | Sequence[str] = (),
    *,
    forms: str | Sequence[str] = "presence,per_sd",
    outcomes: TableLike | None = None,
    decisions: TableLike | None = None,
    replications: int = REPLICATIONS,
    seed: int = 0,
    **coding: Any,
) -> RiskAnalysis:
    """Estimate adjusted hazard ratios with Cox models, and their bootstrap intervals.

    Parameters
    ----------
    table, outcomes
        A file or data frame with a row for each participant, and more columns to join by id.
    duration, event
        The column of follow-up times (or two of dates, as ``"start,end"``), and that of events.
    measures, covariates
        Columns, as a list or ``"a,b"``. Each measure gets its own models. Text is dummy-coded.
    forms
        How a measure enters: any of ``presence``, ``per_sd`` and ``log_per_sd``.
    decisions
        The file that the quality-control page saved. Failed and rejected scans are left out.
    replications, seed
        The size and seed of the bootstrap, whose resamples all models share.
    **coding
        As in the notebook ``stroke_risk``: ``event_value``, ``categorical``, ``prior_event``,
        ``include``, ``max_duration``, ``end_date`` and ``date_order``.

    Returns
    -------
    RiskAnalysis

    Examples
    --------
    >>> import neurovasc as nv, lifelines.datasets
    >>> risk = nv.estimate_risk(lifelines.datasets.load_rossi(), "week", "arrest", "prio", "age")
    >>> risk.hazard_ratios()["form"].tolist()
    ['presence', 'per_sd']
    """
    wanted = cast(list[Form], split_names(forms))
    if not wanted or not set(wanted) <= set(get_args(Form)):
        raise InputError(f"forms is {wanted}. Give any of {', '.join(get_args(Form))}.")
    spec = SurvivalSpec(
        duration=duration, event=event, measures=measures, covariates=covariates, **coding
    )
    rows = read_rows(table, outcomes, decisions, [event, *spec.measures, *spec.covariates])
    data = read_survival(rows.table, spec)
    follow_up, result = data.follow_up, RiskAnalysis(rows, data, {}, {}, {})
    for form in wanted:
        for name, column in data.measures.items():
            values = column.to_numpy(float)
            if reason := reason_to_skip(follow_up, values, form):
                result.skipped[name, form] = reason
            else:
                entered = pd.Series(in_form(values, form), name=name)
                result.models[name, form] = fit_cox(follow_up, entered)
    if not result.models and "log_per_sd" not in wanted:
        (name, form), reason = next(iter(result.skipped.items()))
        raise InputError(f"{name!r} {reason}, so {form} has no hazard ratio. Set forms to per_sd.")
    for form in wanted:
        if names := [name for name, own in result.models if own == form]:
            draws = bootstrap_cox(follow_up, data.measures[names], form, replications, seed)
            result.estimates.update({(name, form): draws[name] for name in names})
    return result
