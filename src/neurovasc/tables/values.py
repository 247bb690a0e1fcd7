"""Codes for a missing value, such as 999: taken out if the user names them, else asked about."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.coding import level_key, level_keys
from neurovasc.tables.reading import Doubts, Reading
from neurovasc.tables.table import cell_error, find_column, numbers, source_of

# What forms and registries use: 0, -1 to -9, 7 to 9, 77, 88, 96 to 99, 888, 998, 999.9 and so on.
_CODE = re.compile(r"[07-9]|-[1-9]|-?(77|88|9+[6-9]|(\d)\2{2,}|9+\.9+)")


def number_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Columns as numbers, under the names asked for. Stops once, with every doubt about them."""
    source, doubts = source_of(table), Doubts(source_of(table).doubts)
    table = without_codes(table, names, (source.reading or Reading()).missing, doubts)
    columns = {}
    for name in names:
        with doubts.gathering():
            columns[name] = numbers(table, name)
    doubts.stop()
    return pd.DataFrame(columns)


def without_codes(
    table: pd.DataFrame, names: Sequence[str], missing: Sequence[str], doubts: Doubts
) -> pd.DataFrame:
    """The table with the ``missing`` codes in these columns emptied. Other codes are doubts."""
    named: dict[str, set[str]] = {"": set()}
    for entry in missing:
        name, _, codes = entry.rpartition("=")
        column = name and find_column(table, name.strip())
        named.setdefault(column, set()).update(map(level_key, codes.split("|")))
    table, values = table.copy(), {}
    for name in names:
        with doubts.gathering():
            column = find_column(table, name)
            values[column] = _numbers_after_emptying(table, column, named)
    general = {float(code) for code in named[""] if _is_number(code)}
    apart = {column: codes_apart(values[column], general) for column in values}
    for column, own in values.items():
        meant = set() if column in named else general & set(own)
        for code in sorted(meant - apart[column]):
            # The 9 that is missing among 1, 2 and 3 is an ordinary value among volumes.
            ordinary = abs(code) < 100 and own.min() < code < own.max()
            if not (ordinary and any(code in found for found in apart.values())):
                doubts.found.append(_ask(table, own, {code}, "may also be a real value here"))
        table[column] = table[column].mask(own.isin(meant & apart[column]))
        if (unnamed := apart[column] - meant) and "none" not in named.get(column, named[""]):
            finding = "stands apart from the other values, like a code for a missing value"
            doubts.found.append(_ask(table, own, unnamed, finding))
    return table


def _is_number(key: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", key))


def _numbers_after_emptying(
    table: pd.DataFrame, column: str, named: dict[str, set[str]]
) -> pd.Series:
    """Empty the cells that are plainly meant: the column's own codes, and words and labels."""
    labels = {code: label for label, code in source_of(table).codes.get(column, {}).items()}
    general = {code for code in named[""] if code in labels or not _is_number(code)}
    codes = {level_key(labels.get(code, code)) for code in named.get(column, general) - {"none"}}
    table[column] = table[column].mask(level_keys(table, column).isin(codes))
    try:
        values = numbers(table, column).rename(column)
    except InputError:  # words or dates, or a fault that the caller will find
        return pd.Series(np.nan, table.index)
    return values[~table[column].isin(labels.values())].reindex(table.index)


def _ask(table: pd.DataFrame, values: pd.Series, codes: set[float], finding: str) -> str:
    column, rows = str(values.name), values.isin(codes)
    typed = "|".join(f"{code:.15g}" for code in sorted(codes))
    problem = (
        f"{finding} (rows with {typed}: {rows.sum()}). Add {column}={typed} to missing, or "
        f"{column}=none if the values are real."
    )
    return str(cell_error(table, column, rows.idxmax(), problem))


def codes_apart(values: pd.Series, named: Collection[float] = ()) -> set[float]:
    """The usual codes, and the ``named`` ones, that stand apart from the rest of a column."""
    counts = values.value_counts().sort_index()
    if len(counts) == counts.index.max() * 2 + 1 == 1 - counts.index.min() * 2 > 3:
        return set()  # a scale such as -2 to 2
    suspects = [v for v in counts.index if v in named or _CODE.fullmatch(f"{v:.15g}")]
    found: set[float] = set()
    for place, code in enumerate(suspects := sorted(suspects, key=abs)):
        rest = counts.drop([*found, *suspects[place:]])
        if len(rest) > 1 and _stands_apart(code, counts[code], rest):
            found.add(code)
    return found


def _stands_apart(code: float, count: int, rest: pd.Series) -> bool:
    """Whether a value is far from the ``rest`` (counts by value), or piled up beside them."""
    levels = rest.index.to_numpy()
    low, high = levels[0], levels[-1]
    if code == 0:  # a blood pressure or a body-mass index
        return len(rest) > 10 and count < rest.sum() / 4 and low > 3 * np.repeat(levels, rest).std()
    gap = max(code - high, low - code)
    # Few rows show less of a column's range.
    if code < 0 <= low or gap > (high - low) * (0.9 + 10 / rest.sum()):
        return True
    if abs(code) < 10:  # 9 beside a scale of whole numbers, but not at the end of a count's tail
        scale = code > high > 0 and bool((levels % 1 == 0).all())
        return scale and gap > np.diff(levels).max() and gap * count >= 6
    nearest = rest.to_numpy()[np.argsort(abs(levels - code))]
    usual = 0.75 * nearest[:3].max() if gap > 0 else nearest[:10].max()
    return max(4, 4 * usual) <= count < rest.sum()
