"""From a table to a checked survival analysis: who is in it, for how long, and with what."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables import coding
from neurovasc.tables.cohort import check_unique
from neurovasc.tables.follow_up import SurvivalSpec as SurvivalSpec
from neurovasc.tables.follow_up import check_gaps, eligible_rows, read_durations, read_events
from neurovasc.tables.reading import Doubts, split_names
from neurovasc.tables.table import (
    column_key,
    find_column,
    listed,
    optional_column,
    source_of,
)
from neurovasc.tables.values import without_codes


@dataclass(frozen=True)
class FollowUp:
    """Durations, events (True or False) and numeric covariates, with nothing missing.

    The index of ``covariates`` says which rows of the user's table these are.
    """

    duration: np.ndarray
    event: np.ndarray
    covariates: pd.DataFrame
    #: Whose follow-up ended in a competing event, or None if none was named.
    competing: np.ndarray | None = None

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
    #: The levels of each category, in their natural order.
    levels: dict[str, list[str]]
    #: Whether each measure is present, and the column that says so where there is one.
    presence: pd.DataFrame
    presence_columns: dict[str, str]


def read_survival(table: pd.DataFrame, spec: SurvivalSpec) -> SurvivalData:
    """Apply the exclusions, keep the complete cases, and stop at what would mislead a Cox model."""
    name = source_of(table).name
    times, event, measures, covariates = _find_roles(table, spec)
    frame, limit, competing, excluded = _read_columns(
        table, spec, times, event, measures, covariates
    )
    missing = {column: int(count) for column, count in frame.isna().sum().items()}
    excluded["with a missing value"] = int(frame.isna().any(axis=1).sum())
    frame = frame.dropna()
    late = limit[frame.index] < 0
    excluded["scanned after the end of follow-up"] = int(late.sum())
    frame = frame[~late]
    excluded = {reason: count for reason, count in excluded.items() if count}
    if frame.empty:
        raise _nobody_left(table, excluded | {f"lack {own!r}": n for own, n in missing.items()})

    duration, limit = frame.iloc[:, 0], limit[frame.index]
    happened = (frame[event] == 1) & (duration <= limit)
    competed = competing[frame.index] & (duration <= limit)
    doubts = Doubts()
    if not happened.any():
        doubts.found.append(
            f"{name}, column {event!r}: no events among the {len(frame)} participants in the "
            "follow-up. Check the column, event_value and any cut of the follow-up."
        )
    for column in (*measures, *covariates):
        if frame[column].nunique() == 1:
            doubts.found.append(
                f"{name}, column {column!r}: is constant among the {len(frame)} participants, so "
                "it has no hazard ratio. Leave it out."
            )
    doubts.stop()
    rows = table.loc[frame.index]
    levels, references = _categories(rows, frame[covariates], spec)
    terms, how = coding.dummy_code(frame[covariates], levels, references)
    measured = frame[measures].set_axis(list(spec.measures), axis="columns")
    return SurvivalData(
        FollowUp(
            duration.clip(upper=limit).to_numpy(),
            happened.to_numpy(),
            terms,
            competed.to_numpy() if spec.competing_value else None,
        ),
        measured,
        frame[covariates],
        rows,
        excluded,
        missing,
        how,
        times[0] if len(times) == 1 else "years",
        levels,
        *_presence(rows, measured),
    )


def _nobody_left(table: pd.DataFrame, counts: dict[str, int]) -> InputError:
    reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items() if count)
    return InputError(
        f"{source_of(table).name}: no participant is left ({reasons}). Fill in or drop a column."
    )


def _find_roles(
    table: pd.DataFrame, spec: SurvivalSpec
) -> tuple[list[str], str, list[str], list[str]]:
    """The table's own names for the columns of times, the event, measures and covariates."""
    name = source_of(table).name
    whole = optional_column(table, spec.duration)
    groups = [[whole] if whole else split_names(spec.duration), [spec.event]]
    groups += [list(spec.measures), list(spec.covariates)]
    used = pd.Index([column_key(column) for group in groups for column in group])
    doubts = Doubts()
    for column in (column for group in groups for column in group):
        with doubts.gathering():
            find_column(table, column)
    for column in used[used.duplicated()]:
        doubts.found.append(
            f"{name}: column {column!r} is named twice among duration, event, measures and "
            "covariates. Give each column one role."
        )
    left = {*map(column_key, spec.covariates)}
    for column in (*spec.categorical, *spec.quantity):
        if column_key(column) not in left:
            doubts.found.append(
                f"{name}: name {column!r} in covariates, and in one of categorical and quantity."
            )
        left.discard(column_key(column))
    doubts.stop()
    times, (event,), measures, covariates = ([find_column(table, c) for c in g] for g in groups)
    return times, event, measures, covariates


def _read_columns(
    table: pd.DataFrame,
    spec: SurvivalSpec,
    times: list[str],
    event: str,
    measures: list[str],
    covariates: list[str],
) -> tuple[pd.DataFrame, pd.Series, pd.Series, dict[str, int]]:
    """The eligible rows' values with the duration first, where follow-up is cut, who had a
    competing event, and how many were not eligible. Stops once, with every doubt."""
    doubts, used = Doubts(source_of(table).doubts), [*times, event, *measures, *covariates]
    table, excluded, checked = eligible_rows(table, spec, doubts)
    if table.empty:
        doubts.stop()
        raise _nobody_left(table, excluded)
    unchecked = [own for own in used if column_key(own) not in checked]
    amounts = [own for own in covariates if column_key(own) in map(column_key, spec.quantity)]
    labelled = set(source_of(table).codes) & set(covariates) - set(amounts)
    table = without_codes(table, unchecked, spec.missing, doubts, labelled)
    for key in ("id", "participant"):  # a person counted twice would narrow every interval
        if own := optional_column(table, key):
            with doubts.gathering():
                check_unique(table[(table[own] != "") | (key == "id")], own)

    time = " to ".join(times)
    frame = pd.DataFrame(np.nan, table.index, [time, event, *measures, *covariates])
    competing = pd.Series(False, table.index)
    with doubts.gathering():
        frame[event], competing = read_events(table, event, spec)
    with doubts.gathering():
        frame[time], limit = read_durations(table, times, spec, frame[event], competing)
    for column in (*measures, *covariates):
        with doubts.gathering():
            if column in (*measures, *amounts):
                frame[column] = coding.quantity(table, column)
            else:
                named = column_key(column) in map(column_key, spec.categorical)
                frame[column] = coding.variable(table, column, named)
    for column in frame.columns.drop(event):
        with doubts.gathering():
            check_gaps(table, frame[column], frame[event], times if column == time else [])
    doubts.stop()
    return frame, limit, competing, excluded


def _categories(
    rows: pd.DataFrame, variables: pd.DataFrame, spec: SurvivalSpec
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The levels of each category, and its reference level."""
    levels, references = {}, {}
    for name in variables.select_dtypes(object):
        codes = source_of(rows).codes.get(name, {})
        levels[name], references[name] = coding.order_levels(variables[name], codes)
    for entry in spec.reference_levels:
        column, _, level = (part.strip() for part in entry.partition("="))
        if (name := optional_column(variables, column) or "") not in levels or not level:
            raise InputError(
                f"reference_levels: write {entry!r} as column=level, for a covariate with text or "
                f"one named in categorical. Those are: {listed(list(levels)) or 'none'}."
            )
        references[name] = variables.at[coding.matches(rows, name, [level]).idxmax(), name]
    return levels, references


def _presence(rows: pd.DataFrame, measures: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Presence by the table's ``present`` for the whole scan's calcium, else by a value above 0."""
    presence, column = measures > 0, optional_column(rows, "present")
    names = [name for name in measures if column_key(name) in ("volume_mm3", "agatston")]
    if measures.shape[1] == 1 and not optional_column(rows, "volume_mm3"):
        names = list(measures)
    if not (column and names):
        return presence, {}
    stated = coding.yes_no(rows, column, "Recode it, or rename it if it is not about calcium.")
    for name in names:
        presence[name] = stated.fillna(presence[name].astype(float)) == 1
    return presence, dict.fromkeys(names, column)
