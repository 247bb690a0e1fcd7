"""What the columns of a survival table say: who is eligible, for how long, and how it ended."""

import operator
import re
from datetime import date

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables import coding
from neurovasc.tables.dates import DateOrder, dates
from neurovasc.tables.reading import Doubts, Names, Reading, split_names
from neurovasc.tables.table import (
    cell_error,
    column_key,
    numbers,
    source_of,
)
from neurovasc.tables.values import without_codes

_PRIOR = re.compile(
    r"(prior|previous|prev|prevalent|history_of)[_.-]?stroke"
    r"|stroke[_.-]?(prior|prevalent|history|before(_scan)?|at_baseline)"
)
_RULE = re.compile(r"(.+?)\s*(>=|<=|!=|==?|>|<)\s*(.+)")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_YEAR = pd.Timedelta(365.25, "D")


class SurvivalSpec(Reading):
    """Which columns of a table mean what."""

    #: A column of durations, or ``"start,end"`` for two columns of dates, which give years.
    duration: str
    event: str
    measures: Names = ()
    covariates: Names = ()
    #: Covariates whose numbers are codes of categories.
    categorical: Names = ()
    #: Covariates whose few whole numbers, or labelled codes, are amounts.
    quantity: Names = ()
    #: The level that a category's others are compared with, as ``"site=Delft"``.
    reference_levels: Names = ()
    #: The values that mean an event, as ``"2"`` or ``"1|2"``; not needed for 0/1 or yes/no.
    event_value: str = ""
    #: The values that mean a competing event, such as death; ``"died=1"`` names another column.
    competing_value: str = ""
    #: A yes-or-no column of events before the scan. By default ``prior_stroke`` or the like, if
    #: there is one; ``"none"`` excludes nobody.
    prior_event: str = ""
    #: Rules that every participant must meet, such as ``"age>=55"`` or ``"site=A|B"``.
    include: Names = ()
    #: Follow-up is cut after this duration, and on this date.
    max_duration: float | None = None
    end_date: date | None = None
    #: The end of follow-up for those who have no event and no end date. An event after it needs
    #: an ``end_date`` that cuts it.
    censor_date: date | None = None
    date_order: DateOrder | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that the models take."""
        return [*split_names(self.duration), self.event, *self.measures, *self.covariates]


def eligible_rows(
    table: pd.DataFrame, spec: SurvivalSpec, doubts: Doubts
) -> tuple[pd.DataFrame, dict[str, int], set[str]]:
    """The rows that meet the rules and had no earlier event, how many others left and why, and
    the keys of the columns that were cleared of missing codes on the way."""
    used = {*map(column_key, spec.columns)}
    priors = [own for own in table if _PRIOR.fullmatch(key := column_key(own)) and key not in used]
    if spec.prior_event:
        priors = [spec.prior_event] if spec.prior_event.casefold() != "none" else []
    ruled = [match[1] for match in map(_RULE.fullmatch, spec.include) if match]
    table = without_codes(table, [*priors, *ruled], spec.missing, doubts)
    tests = {}
    for rule in spec.include:
        with doubts.gathering():
            tests[f"not meeting {rule}"] = _meets(table, rule)
    for prior in priors:
        with doubts.gathering():
            flag = coding.yes_no(table, prior, "Recode it, or set prior_event to none.")
            if flag.isna().any() and not (flag == 0).any():
                flag = flag.fillna(0)  # only those with an event were marked
            tests[f"with an event before the scan ({prior})"] = flag != 1
            tests[f"with {prior} missing"] = flag.notna()
    eligible, excluded = pd.Series(True, table.index), {}
    for reason, passed in tests.items():
        excluded[reason] = int((eligible & ~passed).sum())
        eligible &= passed
    return table[eligible], excluded, {*map(column_key, ruled)}


def _meets(table: pd.DataFrame, rule: str) -> pd.Series:
    match = _RULE.fullmatch(rule.strip())
    if not match or (match[2] in _COMPARISONS and not re.fullmatch(r"-?\d*\.?\d+", match[3])):
        raise InputError(f"include: cannot read {rule!r}. Write age>=55, sex=female or site=A|B.")
    column, sign, value = match.groups()
    if sign in _COMPARISONS:
        return _COMPARISONS[sign](numbers(table, column), float(value))
    return coding.matches(table, column, value.split("|")) == (sign != "!=")


def read_durations(
    table: pd.DataFrame,
    times: list[str],
    spec: SurvivalSpec,
    events: pd.Series,
    competing: pd.Series,
) -> tuple[pd.Series, pd.Series]:
    """Each row's duration, and the duration at which its follow-up is cut."""
    if spec.max_duration is not None and not spec.max_duration > 0:
        raise InputError(f"max_duration is {spec.max_duration:g}. Give a duration above zero.")
    limit = pd.Series(spec.max_duration or float("inf"), table.index)
    if len(times) == 2:
        start, end = (dates(table, column, spec.date_order) for column in times)
        duration, problem = (end - start) / _YEAR, f"lies before {times[0]!r}: a negative duration."
        if spec.end_date:
            limit = limit.clip(upper=_years_until(spec.end_date, start, end))
        if spec.censor_date:
            followed = _years_until(spec.censor_date, start, end)
            late = ((events == 1) | competing) & (duration.clip(upper=limit) > followed)
            _check_censor_date(
                table, times[1], spec.censor_date, end, competing, late & (limit >= 0)
            )
            undated = end.isna() & (events == 0)
            duration = duration.mask(undated, followed.clip(lower=0))
            limit = limit.mask(undated & (followed < 0), followed)  # scanned after that date
    elif len(times) > 2 or spec.end_date or spec.censor_date:
        raise InputError(
            "duration takes one column, or two columns of dates as start,end. end_date and "
            "censor_date need the two dates; with one column, use max_duration."
        )
    else:
        try:
            duration, problem = numbers(table, times[0]), "is a negative duration."
        except InputError as error:
            raise InputError(f"{error} For dates, give two columns: duration=start,end.") from None
    if (negative := duration < 0).any():
        advice = "Correct it; for an event before the scan, mark the row in a prior_stroke column."
        raise cell_error(table, times[-1], negative.idxmax(), f"{problem} {advice}")
    if len(times) == 1 and duration.dropna().between(19_000_101, 21_001_231).all():
        advice = "looks like a date. Give two columns of dates: duration=start,end."
        if duration.notna().any() and duration.min() > 0.95 * duration.max():
            raise cell_error(table, times[0], duration.idxmax(), advice)
    return duration, limit


def _years_until(day: date, start: pd.Series, end: pd.Series) -> pd.Series:
    """The years from each start to a day. A time on that very day is not after it."""
    last = pd.Series(pd.Timestamp(day), start.index)
    for times in (start, end):
        last = last.mask(times.dt.normalize() == pd.Timestamp(day), times)
    return (last - start) / _YEAR


def _check_censor_date(
    table: pd.DataFrame,
    column: str,
    day: date,
    end: pd.Series,
    competing: pd.Series,
    late: pd.Series,
) -> None:
    """Stop if a competing event has no date, or if events keep some in the follow-up for longer
    than the others, who leave it on that day."""
    if (undated := end.isna() & competing).any():
        problem = (
            f"is no date, in one of {undated.sum()} such rows with a competing event. "
            "censor_date is for those without any event. Fill in the date of theirs."
        )
        raise cell_error(table, column, undated.idxmax(), problem)
    if late.any():
        problem = (
            f"is the last of {late.sum()} events after censor_date, when those without an event "
            f"are no longer followed. If follow-up ended on {day}, set end_date to that day too, "
            "and these events will not count. If it went on, give its last day as censor_date."
        )
        raise cell_error(table, column, end[late].idxmax(), problem)


def read_events(
    table: pd.DataFrame, column: str, spec: SurvivalSpec
) -> tuple[pd.Series, pd.Series]:
    """1, 0 or NaN for the event, and True for those who had a competing event instead."""
    place = f"{source_of(table).name}, column {column!r}"
    way_out = (
        "Name the value that means an event with event_value, and death's with competing_value."
    )
    competing, elsewhere = pd.Series(False, table.index), ""
    if spec.competing_value:
        elsewhere, _, values = spec.competing_value.rpartition("=")
        competing = coding.matches(table, elsewhere or column, values.split("|")) == 1
    aside = competing & (not elsewhere)
    if spec.event_value:
        events = coding.matches(table, column, spec.event_value.split("|"))
        if (events[aside] == 1).any():
            raise InputError(f"{place}: event_value and competing_value name the same value.")
    elif re.search(r"censor|cens$|cnsr|alive|surviv(ed|al|or)$|free", column, re.I):
        raise InputError(f"{place}: by its name, 1 may mean that there was no event. {way_out}")
    else:
        events = coding.yes_no(table[~aside], column, way_out).reindex(table.index, fill_value=0)
    if events.isna().any() and events.notna().any() and not (events[~aside] == 0).any():
        raise InputError(
            f"{place}: holds only events and empty cells, so complete cases would all be events. "
            "Write 0 or no for those without one."
        )
    if aside.any() and not spec.event_value and not (events[~aside] == 0).any():
        raise InputError(f"{place}: has no 0 or no, so 1 may mean censored. Set event_value.")
    return events, competing & (events == 0)


def check_gaps(table: pd.DataFrame, values: pd.Series, events: pd.Series, times: list[str]) -> None:
    """Stop where complete cases would be a sample of events, as if only strokes had an end date."""
    lacking = values.isna()
    without, with_event = lacking[events == 0], lacking[events == 1]
    too_many = 0.2 if times and without.sum() >= 5 else 0.8
    if without.mean() >= too_many and with_event.mean() < without.mean() / 4:
        advice = "Fill it in for them" if times else "Leave the column out, or fill it in"
        if len(times) == 2:
            advice = "Fill in their last contact, or give one date for all with censor_date"
        raise InputError(
            f"{source_of(table).name}, column {times[-1] if times else values.name!r}: is missing "
            f"for {without.sum()} of the {len(without)} without an event, and {with_event.sum()} "
            f"of the {len(with_event)} with one, so complete cases would mislead. {advice}."
        )
