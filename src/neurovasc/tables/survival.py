"""From a table to a checked survival analysis: who is in it, for how long, and with what."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from neurovasc.errors import InputError
from neurovasc.settings import Settings
from neurovasc.tables import coding
from neurovasc.tables.cohort import check_unique
from neurovasc.tables.dates import DateOrder, dates
from neurovasc.tables.table import (
    cell_error,
    column_key,
    find_column,
    numbers,
    optional_column,
    source_of,
    split_names,
)

_PRIOR = re.compile(
    r"(prior|previous|prev|prevalent|history_of)[_.-]?stroke"
    r"|stroke[_.-]?(prior|prevalent|history|before(_scan)?|at_baseline)"
)
_RULE = re.compile(r"(.+?)\s*(>=|<=|!=|==?|>|<)\s*(.+)")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
#: A list of names, or one text with commas between them.
Names = Annotated[Sequence[str], BeforeValidator(split_names)]

_YEAR = pd.Timedelta(days=365.25)


class SurvivalSpec(Settings):
    """Which columns of a table mean what."""

    #: A column of durations, or ``"start,end"`` for two columns of dates, which give years.
    duration: str
    event: str
    measures: Names = ()
    covariates: Names = ()
    #: Covariates whose numbers are codes of categories.
    categorical: Names = ()
    #: The values that mean an event, as ``"2"`` or ``"1|2"``; not needed for 0/1 or yes/no.
    event_value: str = ""
    #: A yes-or-no column of events before the scan. By default ``prior_stroke`` or the like, if
    #: there is one; ``"none"`` excludes nobody.
    prior_event: str = ""
    #: Rules that every participant must meet, such as ``"age>=55"`` or ``"site=A|B"``.
    include: Names = ()
    #: Follow-up is cut after this duration, and on this date.
    max_duration: float | None = None
    end_date: date | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class FollowUp:
    """Durations, events (True or False) and numeric covariates, with nothing missing.

    The index of ``covariates`` says which rows of the user's table these are.
    """

    duration: np.ndarray
    event: np.ndarray
    covariates: pd.DataFrame

    def __len__(self) -> int:
        return len(self.duration)


@dataclass(frozen=True)
class SurvivalData:
    """The complete cases of a table, and an account of the others."""

    follow_up: FollowUp
    #: Named as in the spec, however the table spells them.
    measures: pd.DataFrame
    #: The covariates before dummy coding.
    variables: pd.DataFrame
    #: The table's own rows that were kept.
    rows: pd.DataFrame
    #: How many left, by reason; each under the first that applied.
    excluded: dict[str, int]
    #: For each column, how many eligible participants were dropped for lacking it.
    missing: dict[str, int]
    #: How each covariate entered the model, with its reference level.
    coding: pd.DataFrame
    #: The unit of the durations, as far as it is known.
    time_label: str


def read_survival(table: pd.DataFrame, spec: SurvivalSpec) -> SurvivalData:
    """Apply the exclusions, keep the complete cases, and stop at what would mislead a Cox model."""
    name = source_of(table).name
    whole = optional_column(table, spec.duration)
    times = [whole] if whole else [find_column(table, part) for part in spec.duration.split(",")]
    event = find_column(table, spec.event)
    measures, covariates, categorical = (
        [find_column(table, column) for column in group]
        for group in (spec.measures, spec.covariates, spec.categorical)
    )
    used = pd.Index([*times, event, *measures, *covariates])
    if used.has_duplicates:
        raise InputError(
            f"{name}: column {used[used.duplicated()][0]!r} is named twice among duration, event, "
            "measures and covariates. Give each column one role."
        )
    for column in set(categorical) - set(covariates):
        raise InputError(f"{name}: {column!r} is named as categorical. Add it to covariates too.")

    eligible, excluded = _eligible(table, spec, list(used))
    for key in ("id", "participant"):  # a person counted twice would narrow every interval
        if own := optional_column(table, key):
            check_unique(table[eligible & ((table[own] != "") | (key == "id"))], own)
    duration, limit = _durations(table, times, spec, eligible)
    values = {" to ".join(times): duration, event: _events(table, event, spec.event_value)}
    values |= {column: coding.quantity(table, column) for column in measures}
    values |= {each: coding.variable(table, each, each in categorical) for each in covariates}
    frame = pd.DataFrame(values)[eligible]
    missing = {column: int(count) for column, count in frame.isna().sum().items()}
    excluded["with a missing value"] = int(frame.isna().any(axis=1).sum())
    frame = frame.dropna()
    late = limit[frame.index] < 0
    excluded["scanned after the end of follow-up"] = int(late.sum())
    frame = frame[~late]
    excluded = {reason: count for reason, count in excluded.items() if count}
    if frame.empty:
        counts = excluded | {f"lack {column!r}": n for column, n in missing.items() if n}
        reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items())
        raise InputError(f"{name}: no participant is left ({reasons}). Fill in or drop a column.")

    duration, limit = frame.iloc[:, 0], limit[frame.index]
    happened = (frame[event] == 1) & (duration <= limit)
    if not happened.any():
        raise InputError(
            f"{name}, column {event!r}: no events among the {len(frame)} participants in the "
            "follow-up. Check the column, event_value and any cut of the follow-up."
        )
    for column in (*measures, *covariates):
        if frame[column].nunique() == 1:
            raise InputError(
                f"{name}, column {column!r}: is constant among the {len(frame)} participants, so "
                "it has no hazard ratio. Leave it out."
            )
    terms, how = coding.dummy_code(frame[covariates])
    return SurvivalData(
        FollowUp(duration.clip(upper=limit).to_numpy(), happened.to_numpy(), terms),
        frame[measures].set_axis(list(spec.measures), axis="columns"),
        frame[covariates],
        table.loc[frame.index],
        excluded,
        missing,
        how,
        times[0] if len(times) == 1 else "years",
    )


def _eligible(
    table: pd.DataFrame, spec: SurvivalSpec, used: list[str]
) -> tuple[pd.Series, dict[str, int]]:
    tests = {f"not meeting {rule}": _meets(table, rule) for rule in spec.include}
    priors = [spec.prior_event]
    if not spec.prior_event:
        priors = [own for own in table if _PRIOR.fullmatch(column_key(own)) and own not in used]
    for prior in priors:
        if prior.casefold() != "none":
            flag = coding.yes_no(table, prior, "Recode it, or set prior_event to none.")
            if flag.isna().any() and not (flag == 0).any():
                flag = flag.fillna(0)  # only those with an event were marked
            tests[f"with an event before the scan ({prior})"] = flag != 1
            tests[f"with {prior} missing"] = flag.notna()
    eligible, excluded = pd.Series(True, table.index), {}
    for reason, passed in tests.items():
        excluded[reason] = int((eligible & ~passed).sum())
        eligible &= passed
    return eligible, excluded


def _meets(table: pd.DataFrame, rule: str) -> pd.Series:
    match = _RULE.fullmatch(rule.strip())
    if not match or (match[2] in _COMPARISONS and not re.fullmatch(r"-?\d*\.?\d+", match[3])):
        raise InputError(f"include: cannot read {rule!r}. Write age>=55, sex=female or site=A|B.")
    column, sign, value = match.groups()
    if sign in _COMPARISONS:
        return _COMPARISONS[sign](numbers(table, column), float(value))
    return coding.matches(table, column, value.split("|")) == (sign != "!=")


def _durations(
    table: pd.DataFrame, times: list[str], spec: SurvivalSpec, eligible: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Each row's duration, and the duration at which its follow-up is cut."""
    if spec.max_duration is not None and not spec.max_duration > 0:
        raise InputError(f"max_duration is {spec.max_duration:g}. Give a duration above zero.")
    limit = pd.Series(spec.max_duration or float("inf"), table.index)
    if len(times) == 2:
        start, end = (dates(table, column, spec.date_order) for column in times)
        duration, problem = (end - start) / _YEAR, f"lies before {times[0]!r}: a negative duration."
        if spec.end_date:
            limit = limit.clip(upper=(pd.Timestamp(spec.end_date) - start) / _YEAR)
    elif len(times) > 2 or spec.end_date:
        raise InputError(
            "duration takes one column, or two columns of dates as start,end. end_date needs the "
            "two dates; with one column, use max_duration."
        )
    else:
        try:
            duration, problem = numbers(table, times[0]), "is a negative duration."
        except InputError as error:
            raise InputError(f"{error} For dates, give two columns: duration=start,end.") from None
    if (negative := eligible & (duration < 0)).any():
        advice = "Correct it; for an event before the scan, mark the row in a prior_stroke column."
        raise cell_error(table, times[-1], negative.idxmax(), f"{problem} {advice}")
    if len(times) == 1 and duration.dropna().between(19_000_101, 21_001_231).all():
        advice = "looks like a date. Give two columns of dates: duration=start,end."
        if duration.notna().any() and duration.min() > 0.95 * duration.max():
            raise cell_error(table, times[0], duration.idxmax(), advice)
    return duration, limit


def _events(table: pd.DataFrame, column: str, event_value: str) -> pd.Series:
    place = f"{source_of(table).name}, column {column!r}"
    way_out = "Name the value that means an event with event_value."
    if event_value:
        events = coding.matches(table, column, event_value.split("|"))
    elif re.search(r"censor|cens$|cnsr|alive|surviv(ed|al|or)$|free", column, re.I):
        raise InputError(f"{place}: by its name, 1 may mean that there was no event. {way_out}")
    else:
        events = coding.yes_no(table, column, way_out)
    if events.isna().any() and events.notna().any() and not (events == 0).any():
        raise InputError(
            f"{place}: holds only events and empty cells, so complete cases would all be events. "
            "Write 0 or no for those without one."
        )
    return events
