"""Codes for a missing value, such as 999: taken out if the user names them, else asked about."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.coding import MAX_LEVELS, level_key, level_keys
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
    table: pd.DataFrame,
    names: Sequence[str],
    missing: Sequence[str],
    doubts: Doubts,
    labelled: Collection[str] = (),
) -> pd.DataFrame:
    """The table with the ``missing`` codes in these columns emptied. Other codes are doubts,
    except in the ``labelled`` categories, where each code is a level."""
    named: dict[str, set[str]] = defaultdict(set)
    for entry in missing:
        name, _, codes = entry.rpartition("=")
        named[name and find_column(table, name.strip())].update(map(level_key, codes.split("|")))
    table, values, general = table.copy(), {}, {}
    found: set[float] = set()  # the codes that plainly are codes, in some column
    for name in names:
        with doubts.gathering():
            column = find_column(table, name)
            shared = set() if "none" in named[column] else named[""]
            general[column] = {float(code) for code in shared if _is_number(code)}
            _empty(table, column, named[column] | {c for c in shared if not _is_number(c)})
            if column not in labelled:
                with suppress(InputError):  # words or dates, or a fault that the caller will find
                    values[column] = numbers(table, column).rename(column)
            if column not in values:
                found |= {float(c) for c in _empty(table, column, shared) if _is_number(c)}
    apart = {column: codes_apart(values[column], general[column]) for column in values}
    found = found.union(*apart.values())
    for column, own in values.items():
        meant = general[column] & set(own)
        for code in sorted(meant - apart[column]):
            # The 9 that is missing among 1, 2 and 3 is an ordinary value among volumes.
            ordinary = abs(code) < 100 and own.min() < code < own.max()
            if not (ordinary and code in found):
                doubts.found.append(_ask(table, own, {code}, "may also be a real value here"))
        unnamed = set() if "none" in named[column] | named[""] else apart[column] - meant
        if unnamed:
            finding = "stands apart from the other values, like a code for a missing value"
            doubts.found.append(_ask(table, own, unnamed, finding))
        # Beside 0 and 1, a 9 in doubt would raise further doubts of its own making.
        unnamed = unnamed if own.nunique() <= MAX_LEVELS else set()
        table[column] = table[column].mask(own.isin(meant & apart[column] | unnamed))
    return table


def _is_number(key: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", key))


def _empty(table: pd.DataFrame, column: str, codes: set[str]) -> set[str]:
    """Empty the cells that hold one of the codes, or its label. Returns the codes that it met."""
    if not (codes := codes - {"none"}):
        return codes
    labels = {code: label for label, code in source_of(table).codes.get(column, {}).items()}
    keys = level_keys(table, column)
    met = {
        code: key for code in codes if (keys == (key := level_key(labels.get(code, code)))).any()
    }
    table[column] = table[column].mask(keys.isin(met.values()))
    return set(met)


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
    suspects = [v for v in counts.index if v in named or _CODE.fullmatch(f"{v:.15g}")]
    for end in range(2, 10):  # a scale such as -2 to 2
        if set(range(-end, end + 1)) <= set(counts.index) and end + 1 not in counts.index:
            suspects = [value for value in suspects if abs(value) > end]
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
    gap, rows = max(code - high, low - code), rest.sum()
    if 0 <= code < low:  # 0 or 9 among blood pressures
        return len(rest) > 10 and count < rows / 4 and gap > 1.5 * np.repeat(levels, rest).std()
    if code < 0 <= low or gap > (high - low) * (0.9 + 10 / rows):  # few rows show less of a range
        return True
    if abs(code) < 10 and (code < high or high < 0):
        return False
    if abs(code) < 10 and (levels % 1 == 0).all():  # beside a scale, but not in a count's tail
        return gap > np.diff(levels).max() and gap * count >= 6
    nearest = rest.to_numpy()[np.argsort(abs(levels - code))]
    pile = 3 * nearest[:3].max() if gap > 0 else 4 * nearest[:10].max()
    # Most of a cohort may end its follow-up at 9 years, or at 96 months.
    return max(4, pile) <= count < rows / 5
