"""The rows that a statistical analysis starts from: read, joined, and past quality control."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.io.cohort import check_unique, read_cohort
from neurovasc.io.decisions import describe_quality, usable_rows
from neurovasc.io.join import join_tables
from neurovasc.io.table import (
    column_key,
    find_column,
    listed,
    numbers,
    optional_column,
    read_table,
    source_of,
)


@dataclass(frozen=True)
class Rows:
    """The usable rows, and an account of the others."""

    table: pd.DataFrame
    total: int
    excluded: dict[str, int]
    #: Ids that only one of two joined tables has.
    unmatched: pd.DataFrame
    description: str


def read_rows(
    path: Path,
    other: Path | None = None,
    decisions: Path | None = None,
    wanted: Sequence[str] = (),
) -> Rows:
    """Read a table, drop failed and rejected scans, and join ``other`` by id.

    ``wanted`` are the columns that the analysis will use. An id is needed only to join.
    """
    table = read_table(path, ["id"] if other else wanted)
    if optional_column(table, "corrected") and optional_column(table, "prediction"):
        table = read_cohort(path)  # corrected masks are found relative to the table
    if ids := optional_column(table, "id"):
        check_unique(table, ids)
    # In a survival table, status is the event, and "failed" is no reason to leave.
    own = [c for c in table if column_key(c) == "status" and not other]
    own = own if "status" in map(column_key, wanted) else []
    kept, excluded = usable_rows(table.drop(columns=own), decisions)
    description = describe_quality(kept, excluded)
    kept[own] = table.loc[kept.index, own]
    unmatched = pd.DataFrame(columns=["id", "only_in"])
    if other:
        joined, unmatched = join_tables(kept, read_table(other, ["id"]))
        dropped = table.loc[table.index.difference(kept.index), ids]
        unmatched = unmatched[~unmatched["id"].isin(dropped)].reset_index(drop=True)
        if lost := len(kept) - len(joined):
            excluded["not in the second table"] = lost
        alone = len(unmatched) - lost
        description += f" Ids only in the first table: {lost:,}; only in the second: {alone:,}."
        kept = joined
    return Rows(kept, len(table), excluded, unmatched, description)


def read_ratings(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The raters' columns as numbers, NaN where missing."""
    name, own = source_of(table).name, [find_column(table, column) for column in columns]
    if len(set(own)) < max(2, len(own)):
        raise InputError(
            f"{name}: name two or more different columns to compare, as columns=a,b. "
            f"It has {listed(list(table.columns), 30)}."
        )
    ratings = pd.DataFrame({column: numbers(table, column) for column in own})
    complete = ratings.dropna()
    if len(complete) < 3:
        raise InputError(
            f"{name}: only {len(complete)} rows have a value in each of {listed(own)}, and "
            "agreement needs 3. Leave out the column with the fewest values."
        )
    for column in complete.columns[complete.nunique() == 1]:
        raise InputError(f"{name}, column {column!r}: is constant. Name a column of measurements.")
    return ratings
