"""The rows that a statistical analysis starts from: read, joined, and past quality control."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from neurovasc.tables.cohort import check_unique, read_cohort, rename_clashes
from neurovasc.tables.decisions import VOLUMES, describe_quality, status_column, usable_rows
from neurovasc.tables.join import join_tables
from neurovasc.tables.table import (
    TableLike,
    column_key,
    find_column,
    optional_column,
    read_table,
    source_of,
    texts,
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
    path: TableLike,
    other: TableLike | None = None,
    decisions: TableLike | None = None,
    wanted: Sequence[str] = (),
) -> Rows:
    """Read a table, join ``other`` by id, and drop failed and rejected scans.

    Either table may be the one with the results. ``wanted`` are the columns that the analysis will
    use; a ``status`` among them is the user's own. An id is needed only to join.
    """
    tables = [_read(path, wanted)] if other is None else [_read(path, ["id"]), _read(other, ["id"])]
    notes = "".join(map(_footer, tables))
    status = _take_status(tables, "status" in map(column_key, wanted))
    table, total = tables[0], len(tables[0])
    unmatched = pd.DataFrame(columns=["id", "only_in"])
    if other is not None:
        table, unmatched = join_tables(*tables)
        lost = total - len(table)
        notes += (
            f" Ids only in the first table: {lost:,}; in the second: {len(unmatched) - lost:,}."
        )
    own = [name for name in table if column_key(name) == "status"]
    # A corrected mask changes these columns alone. Others would come back with their old values.
    correct = not wanted or bool({*map(column_key, wanted)} & {"prediction", *VOLUMES})
    table_of_scans = table.drop(columns=own).assign(status=status)
    kept, excluded = usable_rows(table_of_scans, decisions, correct=correct)
    description = describe_quality(kept, excluded) + notes
    kept = kept.drop(columns="status").assign(**{name: table[name][kept.index] for name in own})
    if len(table) < total:
        excluded = {"not in the second table": total - len(table)} | excluded
    return Rows(kept, total, excluded, unmatched, description)


def _read(path: TableLike, wanted: Sequence[str]) -> pd.DataFrame:
    table = read_table(path, wanted)
    if optional_column(table, "corrected") and optional_column(table, "prediction"):
        table = rename_clashes(
            read_cohort(path), []
        )  # corrected masks are found relative to the table
    if ids := optional_column(table, "id"):
        check_unique(table, ids)
    return table


def _footer(table: pd.DataFrame) -> str:
    lines = ", ".join(map(str, source_of(table).footer))
    return lines and f" Lines left out as totals or notes: {lines}."


def _take_status(tables: list[pd.DataFrame], wanted: bool) -> pd.Series:
    """Remove how processing went from the tables, and return it for the rows of the first.

    The user's own status, which ``results.csv`` keeps as ``input_status``, gets its name back.
    """
    status = pd.Series("", tables[0].index)
    found = sum(column_key(own) in ("status", "input_status") for each in tables for own in each)
    if wanted and found == 1:  # the event itself, even if its values are ok and failed
        return status
    for n, table in enumerate(tables):
        if name := status_column(table):
            cells = texts(table, name).str.lower()
            if n:
                ids, own = (each[find_column(each, "id")] for each in tables)
                cells = ids.map(cells.set_axis(own)).fillna("")
            status = status.where(status.isin(["failed", "rejected"]), cells.replace("", "ok"))
            tables[n] = table = table.drop(columns=name)
            theirs = optional_column(table, "input_status")
            if wanted and theirs and not optional_column(table, "input_input_status"):
                tables[n] = table.rename(columns={theirs: "status"})
    return status
