"""Volumes in one table and outcomes in another, joined by id."""

from dataclasses import replace

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.cohort import check_unique
from neurovasc.tables.table import find_column, listed, numbers, optional_column, source_of


def join_tables(table: pd.DataFrame, outcomes: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows whose id, as typed, is in both tables; and the other ids, with ``only_in``.

    The rows keep the order and index of ``table``. A column that both tables have must agree,
    or else :func:`~neurovasc.tables.table.find_column` refuses it.
    """
    first, second = source_of(table), source_of(outcomes)
    names = [find_column(each, "id") for each in (table, outcomes)]
    for each, name in zip((table, outcomes), names, strict=True):
        check_unique(each, name)
    ids, other_ids = table[names[0]], outcomes[names[1]]
    shared = ids.isin(other_ids)
    if not shared.any():
        raise InputError(
            f"{first.name} and {second.name} have no id in common: one has {listed(list(ids), 3)}, "
            f"the other {listed(list(other_ids), 3)}. Write them alike, leading zeros included."
        )
    unmatched = pd.concat(
        [
            pd.DataFrame({"id": ids[~shared], "only_in": "table"}),
            pd.DataFrame({"id": other_ids[~other_ids.isin(ids)], "only_in": "outcomes"}),
        ],
        ignore_index=True,
    )
    joined = table[shared].copy()
    added = outcomes.set_index(names[1]).loc[ids[shared]].set_axis(joined.index)
    origins, disputed = {}, set()
    for column in added:
        own = optional_column(joined, column)
        if own is None or (joined[own] == "").all():
            joined[own or column] = added[column]
            origins[own or column] = outcomes
        elif not (added[column] == "").all() and not _agree(joined[[own]], added[[column]]):
            disputed.add(own)
    # Each column's numbers are read by the customs of its own file.
    origins |= {column: table for column in joined if column not in origins}
    joined.attrs["source"] = replace(
        first,
        name=f"{first.name} joined with {second.name}",
        codes=first.codes | second.codes,
        origins=origins,
        disputed=frozenset(disputed),
    )
    return joined, unmatched


def _agree(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    try:
        a, b = (numbers(each, each.columns[0]) for each in (first, second))
    except InputError:
        a, b = (each.iloc[:, 0].astype(str).str.casefold() for each in (first, second))
    return a.equals(b)
