"""The rows that a statistical analysis starts from: read, joined, and past quality control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.io.results import STAMP
from neurovasc.settings import choose
from neurovasc.tables.cohort import as_cohort, bare_id, check_unique, rename_clashes
from neurovasc.tables.decisions import VOLUMES, describe_quality, status_column, usable_rows
from neurovasc.tables.reading import Reading
from neurovasc.tables.table import (
    TableLike,
    column_key,
    describe_left_out,
    find_column,
    listed,
    numbers,
    optional_column,
    read_table,
    source_of,
    texts,
)

# The columns by which the results are told from the other table of a join.
_OF_RESULTS = {"prediction", STAMP, *VOLUMES}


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
    reading: Reading | None = None,
) -> Rows:
    """Read a table, join ``other`` by id, and drop failed and rejected scans.

    Either table may be the one with the results. ``wanted`` are the columns that the analysis will
    use; a ``status`` among them is the user's own. An id is needed only to join.
    """
    reading, paths = reading or Reading(), [path] if other is None else [path, other]
    tables = [_read(each, ["id", *wanted], reading) for each in paths]
    notes = "".join(f" {text}" for text in map(describe_left_out, tables) if text)
    statuses = _take_status(tables, "status" in map(column_key, wanted))
    table, total, status = tables[0], len(tables[0]), statuses[0]
    unmatched = pd.DataFrame(columns=["id", "only_in"])
    as_decided: dict[str, pd.Series] = {}
    if other is not None:
        table, partner, unmatched = _join(tables[0], tables[1], reading.leading_zeros)
        theirs = partner.map(statuses[1]).reindex(status.index, fill_value="")
        status = status.where(status.isin(["failed", "rejected"]) | (theirs == ""), theirs)
        first, second = (len(_OF_RESULTS.intersection(map(column_key, each))) for each in tables)
        if second > first:  # decisions spell ids as the results do, and the join may not
            as_decided[find_column(table, "id")] = partner.map(
                tables[1][find_column(tables[1], "id")]
            )
        lost = total - len(table)
        notes += (
            f" Ids only in the first table: {lost:,}; in the second: {len(unmatched) - lost:,}."
        )
    own = [name for name in table if column_key(name) == "status"]
    # A corrected mask changes these columns alone. Others would come back with their old values.
    correct = not wanted or bool({*map(column_key, wanted)} & {"prediction", *VOLUMES})
    table_of_scans = table.drop(columns=own).assign(status=status, **as_decided)
    kept, excluded = usable_rows(table_of_scans, decisions, correct=correct)
    description = describe_quality(kept, excluded) + notes
    as_given = {name: table[name][kept.index] for name in (*own, *as_decided)}
    kept = kept.drop(columns="status").assign(**as_given)
    if len(table) < total:
        excluded = {"not in the second table": total - len(table)} | excluded
    return Rows(kept, total, excluded, unmatched, description)


def _read(path: TableLike, wanted: Sequence[str], reading: Reading) -> pd.DataFrame:
    table = read_table(path, wanted, reading)
    has = {*map(column_key, table)}
    if {"id", "prediction"} <= has and has & {"corrected", "scan", STAMP}:
        table = rename_clashes(as_cohort(table, path), [])  # masks are found relative to the table
    if ids := optional_column(table, "id"):
        check_unique(table, ids)
    return table


def _take_status(tables: list[pd.DataFrame], wanted: bool) -> list[pd.Series]:
    """Remove how processing went from the tables, and return it for each.

    The user's own status, which ``results.csv`` keeps as ``input_status``, gets its name back.
    """
    statuses = [pd.Series("", table.index) for table in tables]
    found = sum(column_key(own) in ("status", "input_status") for each in tables for own in each)
    if wanted and found == 1:  # the event itself, even if its values are ok and failed
        return statuses
    for n, table in enumerate(tables):
        if name := status_column(table):
            statuses[n] = texts(table, name).str.lower().replace("", "ok")
            tables[n] = table = table.drop(columns=name)
            theirs = optional_column(table, "input_status")
            if wanted and theirs and not optional_column(table, "input_input_status"):
                tables[n] = table.rename(columns={theirs: "status"})
    return statuses


def _join(
    table: pd.DataFrame, other: pd.DataFrame, leading_zeros: str
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The rows whose id is in both tables, the row of ``other`` for each, and the ids in just one.

    The rows keep the order and index of ``table``. A column that both tables have must agree,
    or else :func:`~neurovasc.tables.table.find_column` refuses it.
    """
    first, second = source_of(table), source_of(other)
    name = f"{first.name} joined with {second.name}"
    ids, other_ids = (each[find_column(each, "id")] for each in (table, other))
    partner, doubts = _partners(ids.str.casefold(), other_ids.str.casefold()), []
    if not leading_zeros or choose("leading_zeros", leading_zeros, {"ignore": True, "keep": False}):
        rest = ids.drop(partner.index), other_ids.drop(partner)
        near = _partners(*(each.map(bare_id) for each in rest))
        partner = pd.concat([partner, near]).sort_index()
        if len(near) and not leading_zeros:
            doubts.append(
                f"{name}: {len(near)} ids differ only in leading zeros, such as "
                f"{ids[near.index[0]]!r} and {other_ids[near.iloc[0]]!r}. Set leading_zeros to "
                "ignore if these are the same people, or to keep if they are not."
            )
    if partner.empty:
        raise InputError(
            f"{first.name} and {second.name} have no id in common: one has {listed(list(ids), 3)}, "
            f"the other {listed(list(other_ids), 3)}. Write them alike."
        )
    alone = {"table": ids.drop(partner.index), "outcomes": other_ids.drop(partner)}
    unmatched = pd.DataFrame(
        [(text, side) for side, own in alone.items() for text in own], columns=["id", "only_in"]
    )
    joined = table.loc[partner.index].copy()
    added = other.drop(columns=other_ids.name).loc[partner].set_axis(joined.index)
    codes, marks, disputed = dict(first.codes), dict(first.marks), set()
    for column in added:
        own = optional_column(joined, column) or column
        if own not in joined or (joined[own] == "").all():
            joined[own], marks[own] = added[column], second.marks.get(column, ".")
            codes |= {own: second.codes[column]} if column in second.codes else {}
        elif not (added[column] == "").all() and not _agree(joined[[own]], added[[column]]):
            disputed.add(own)
    joined.attrs["source"] = replace(
        first, name=name, codes=codes, marks=marks, disputed=frozenset(disputed), doubts=doubts
    )
    return joined, partner, unmatched


def _partners(keys: pd.Series, other_keys: pd.Series) -> pd.Series:
    """For each row whose key occurs once on each side, the row of the other table."""
    keys, other_keys = (each.drop_duplicates(keep=False) for each in (keys, other_keys))
    return keys.map(pd.Series(other_keys.index, other_keys)).dropna().astype(int)


def _agree(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    try:
        a, b = (numbers(each, each.columns[0]) for each in (first, second))
    except InputError:
        a, b = (each.iloc[:, 0].astype(str).str.casefold() for each in (first, second))
    return a.equals(b)
