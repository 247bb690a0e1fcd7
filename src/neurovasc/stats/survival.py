"""From a table to adjusted Cox models: lifelines fits them, and the bootstrap gives intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.stats.bootstrap import REPLICATIONS
from neurovasc.stats.cox import fit_cox
from neurovasc.stats.cox_bootstrap import Form, bootstrap_cox, bootstrap_groups, in_form
from neurovasc.stats.groups import group_measure
from neurovasc.stats.risk import Adjustment, Fit, RiskAnalysis
from neurovasc.tables.rows import read_rows
from neurovasc.tables.survival import SurvivalData, SurvivalSpec, read_survival
from neurovasc.tables.table import TableLike, column_key, find_column, split_names

# A group that expects fewer events than this may well have none by chance.
_FEW_EVENTS = 3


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
        ``"a,b;a,b,c"`` is two sets of covariates, both fitted on those who have all three.
    forms
        How a measure enters: any of ``presence``, ``per_sd``, ``log_per_sd`` and ``tertiles``.
        Presence is the table's ``present`` column where it has one, and else a value above zero.
    decisions
        The file that the quality-control page saved. Failed and rejected scans are left out.
    replications, seed
        The size and seed of the bootstrap, whose resamples all models share.
    **coding
        As in the notebook ``stroke_risk``: ``event_value``, ``competing_value``, ``categorical``,
        ``quantity``, ``reference_levels``, ``prior_event``, ``include``, ``max_duration``,
        ``end_date``, ``censor_date``, ``date_order``, ``missing``, ``decimal``, ``header_row``
        and ``leading_zeros``.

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
    wanted = cast(list[Form], list(dict.fromkeys(split_names(forms))))
    if not wanted or not set(wanted) <= set(get_args(Form)):
        raise InputError(f"forms is {wanted}. Give any of {', '.join(get_args(Form))}.")
    sets = adjustment_sets(covariates)
    union = list({column_key(name): name for names in sets for name in names}.values())
    spec = SurvivalSpec(
        duration=duration, event=event, measures=measures, covariates=union, **coding
    )
    rows = read_rows(table, outcomes, decisions, spec.columns, reading=spec)
    data = read_survival(rows.table, spec)
    adjustments = [_adjustment(data, number, names) for number, names in enumerate(sets, 1)]
    groups = {
        name: group_measure(values.to_numpy(float), data.presence[name].to_numpy(bool))
        for name, values in data.measures.items()
    }
    risk = RiskAnalysis(rows, data, spec, adjustments, groups, [], {}, replications, seed)
    for form in wanted:
        names = []
        for name in groups:
            if reason := _reason_to_skip(risk, name, form):
                risk.skipped[name, form] = reason
            else:
                names.append(name)
        if names:
            risk.fits.extend(
                _fit_tertiles(risk, names) if form == "tertiles" else _fit(risk, names, form)
            )
    if not risk.fits:
        (name, form), reason = next(iter(risk.skipped.items()))
        raise InputError(f"{name!r} {reason}, so {form} has no hazard ratio. Set forms to per_sd.")
    return risk


def adjustment_sets(covariates: str | Sequence[str]) -> list[list[str]]:
    """``"a,b;a,b,c"`` as two lists, also after a notebook has split it at the commas."""
    sets: list[list[str]] = [[]]
    for item in split_names(covariates):
        first, *others = map(split_names, item.split(";")) if ";" in item else [[item]]
        sets[-1] += first
        sets += others
    # A semicolon at the start asks for an unadjusted model; one at the end asks for nothing.
    return [sets[0], *filter(None, sets[1:])]


def _adjustment(data: SurvivalData, number: int, names: list[str]) -> Adjustment:
    own = list(dict.fromkeys(find_column(data.rows, name) for name in names))
    terms = data.coding.loc[data.coding["covariate"].isin(own), "term"]
    follow_up = replace(data.follow_up, covariates=data.follow_up.covariates[list(terms)])
    return Adjustment(number, own, follow_up)


def _reason_to_skip(risk: RiskAnalysis, name: str, form: Form) -> str:
    """Why a measure has no hazard ratio in this form, or ``""`` if it has one."""
    event, groups = risk.data.follow_up.event, risk.groups[name]
    if form in ("presence", "log_per_sd") and (risk.data.measures[name] < 0).any():
        return "has negative values"
    if form == "presence":
        present = risk.data.presence[name].to_numpy(bool)
        if present.all() or not present.any():
            return f"is present in {'everyone' if present.all() else 'nobody'}"
        for group, label in ((present, "with"), (~present, "without")):
            if event.sum() * group.mean() < _FEW_EVENTS and not event[group].any():
                return f"has no event among the {group.sum()} {label} it, who are too few"
    if form == "tertiles":
        if not groups.are_tertiles or len(groups.names) < 2:
            return "has too few different values"
        for code, level in enumerate(groups.names):
            if not event[groups.codes == code].any():
                return f"has no event among the {np.sum(groups.codes == code)} in group {level}"
    return ""


def _fit(risk: RiskAnalysis, names: list[str], form: Form) -> list[Fit]:
    """The fits in which each measure is one term."""
    values = (risk.data.presence if form == "presence" else risk.data.measures)[names]
    entered = pd.DataFrame(in_form(values.to_numpy(float), form), columns=names)
    fits = []
    for adjustment in risk.adjustments:
        models = [fit_cox(adjustment.follow_up, entered[name]) for name in names]
        draws = bootstrap_cox(adjustment.follow_up, values, form, risk.replications, risk.seed)
        for name, model in zip(names, models, strict=True):
            fits.append(Fit(name, form, adjustment, model, [draws[name]]))
    return fits


def _fit_tertiles(risk: RiskAnalysis, names: list[str]) -> list[Fit]:
    """The fits with a term for each group above the lowest. A measure that has none is skipped."""
    fits = []
    for name in names:
        groups = risk.groups[name]
        levels = list(enumerate(groups.names))[1:]
        entered = pd.DataFrame({f"{name}: {level}": groups.codes == k for k, level in levels})
        try:
            models = [fit_cox(each.follow_up, entered.astype(float)) for each in risk.adjustments]
        except InputError:
            risk.skipped[name, "tertiles"] = "has too few events in its groups for the covariates"
            continue
        for adjustment, model in zip(risk.adjustments, models, strict=True):
            trend = fit_cox(adjustment.follow_up, pd.Series(groups.codes, name=name))
            draws = bootstrap_groups(adjustment.follow_up, entered, risk.replications, risk.seed)
            fits.append(
                Fit(name, "tertiles", adjustment, model, draws, trend.summary()["p"].iloc[-1])
            )
    return fits
