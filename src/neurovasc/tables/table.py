"""Tables in and out. Cells stay text until a caller asks what a column means."""

import csv
import difflib
import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables import numerals
from neurovasc.tables.sheets import Sheet, cell_text, read_sheets

#: What the public functions take as a table.
TableLike: TypeAlias = str | Path | pd.DataFrame

MISSING = frozenset(
    ["", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n"]
) | {"#n/a", "#null!", "missing"}
UNKNOWN = "unknown"  # missing among numbers and dates, but a level of its own among categories

_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totaal|sum|mean|average|median|gemiddelde?|mittelwert)([ :].*)?",
    re.I,
)
# Away from a row of the kind above, these may be someone's initials.
_MORE_SUMMARY = re.compile(
    r"(sd|sem?|std|st\w*\W*dev\w*|standard error|min(imum)?|max(imum)?|n|count|range|iqr)[.:]?",
    re.I,
)
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,/: -]*")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+](\d[\d.,]*([eE][-+]?\d+)?|inf)")


@dataclass(frozen=True, eq=False)
class TableSource:
    """Where a table came from. It travels in ``DataFrame.attrs["source"]``, for messages."""

    name: str = "the table"
    delimiter: str = ""
    lines: Sequence[int] = ()
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The lines below the data that were left out as totals or notes.
    footer: Sequence[int] = ()
    #: The cells of a cohort's columns that are named like columns of files, but hold none.
    typed: dict[str, pd.Series] = field(default_factory=dict)
    #: After a join: the table that each column came from, and the columns that disagree.
    origins: dict[str, pd.DataFrame] = field(default_factory=dict)
    disputed: frozenset[str] = frozenset()

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # pandas copies attrs at every operation


def source_of(table: pd.DataFrame) -> TableSource:
    """The file behind a table."""
    return table.attrs.get("source", TableSource())


def read_table(path: TableLike, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """Read CSV, Excel or SPSS into text cells, with ``""`` for an empty one.

    Titles above the header, empty rows, and notes and totals below the data are left out.
    The ``wanted`` columns show which row is the header, and which of several sheets holds the data.
    """
    if isinstance(path, pd.DataFrame):
        return _in_memory(path)
    path = Path(path)
    sheets = read_sheets(path)
    if len(sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        sheets = [sheet for sheet in sheets if _holds(sheet, wanted)]
        if len(sheets) != 1:
            raise InputError(
                f"{path.name}: cannot tell which of the sheets {names} holds the data. "
                "Save that sheet as a file of its own."
            )
    if not sheets:
        raise InputError(f"{path.name}: is empty. A table needs a header and a row for each case.")
    return _frame(sheets[0], path.name, wanted)


def _in_memory(frame: pd.DataFrame) -> pd.DataFrame:
    """A data frame as text cells. A named index, such as ``id``, becomes a column."""
    as_column = any(name and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not as_column).rename(columns=str).astype(object)
    table = frame.where(frame.notna(), None).map(cell_text).astype(object)
    table.attrs = {}
    return table


def _holds(sheet: Sheet, wanted: Sequence[str]) -> bool:
    header = {column_key(cell) for cell in sheet.rows[_header_row(sheet, wanted)][1] if cell}
    return len(header) > 1 and len(sheet.rows) > 1 and {*map(column_key, wanted)} <= header


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _header_row(sheet: Sheet, wanted: Sequence[str]) -> int:
    """The first row with two or more wanted names and none lacking. Else the first as full as the
    data's rows; one without numbers or dates, if there is one."""
    rows, names = [cells for _, cells in sheet.rows[:200]], {*map(column_key, wanted)}
    for i, cells in enumerate(rows if len(names) > 1 else []):
        if names <= {column_key(_unescape(cell)) for cell in cells}:
            return i
    usual = np.quantile([_filled(cells) for cells in rows], 0.75, method="higher")
    # pandas and R leave the name of their first column empty
    full = [i for i, cells in enumerate(rows) if _filled(cells) + (not cells[0]) >= usual]
    worded = [
        i
        for i, cells in enumerate(rows[: full[0] + 10])
        if not any(_NUMBER_OR_DATE.fullmatch(c) or c.casefold() in MISSING for c in cells if c)
    ]
    nearly_full = [i for i in worded if i < full[0] and _filled(rows[i]) > 1]
    return next((i for i in worded if i in full), nearly_full[-1] if nearly_full else full[0])


def _is_note(cells: list[str]) -> bool:
    return _filled(cells) == 1 and (len(cells[0].split()) > 2 or cells[0].startswith(("# ", "*")))


def _end_of_data(rows: list[list[str]]) -> int:
    """The number of rows above the notes and the block of totals, means and the like."""
    end = len(rows)
    for i in reversed(range(len(rows))):
        place, label = next((n, cell) for n, cell in enumerate(rows[i]) if cell)
        summary = _SUMMARY.fullmatch(label)
        if _is_note(rows[i]):
            end = i if end == i + 1 else end
        elif not (summary or _MORE_SUMMARY.fullmatch(label)):
            break
        elif any(above[place : place + 1] == [label] for above in rows[:i]):
            break  # a category, as in low, average and high
        elif summary or any(_SUMMARY.fullmatch(next(filter(None, row))) for row in rows[end:]):
            end = i
    return end


def _frame(sheet: Sheet, name: str, wanted: Sequence[str]) -> pd.DataFrame:
    start = _header_row(sheet, wanted)
    header = sheet.rows[start][1]
    rows = [(line, cells) for line, cells in sheet.rows[start + 1 :] if cells != header]
    end = _end_of_data([cells for _, cells in rows]) if len(header) > 1 else len(rows)
    rows, footer = rows[:end], [line for line, _ in rows[end:]]
    if not rows:
        raise InputError(f"{name}: has no rows below its header. Add one row for each case.")
    width = len(header)
    for line, cells in rows:
        if sheet.delimiter and any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: has {len(cells)} cells, but the header has {width}. Put "
                f"quotes round values that hold {sheet.delimiter!r}, or name every column."
            )
    grid = [[_unescape(cell) for cell in cells[:width]] for _, cells in rows]
    table = pd.DataFrame([cells + [""] * (width - len(cells)) for cells in grid], dtype=object)
    table = table[[i for i in range(width) if header[i] or table[i].any()]]
    table.columns = [" ".join(_unescape(header[i]).split()) or f"column {i + 1}" for i in table]
    twice = table.columns[table.columns.map(column_key).duplicated()]
    if len(twice):
        raise InputError(f"{name}: two columns are named {twice[0]!r}. Rename or remove one.")
    lines = [line for line, _ in rows]
    table.attrs["source"] = TableSource(name, sheet.delimiter, lines, sheet.codes, footer)
    return table


def column_key(name: object) -> str:
    """A column's name as it is compared: in lower case, with underscores for spaces."""
    return "_".join(str(name).casefold().split())


def split_names(names: str | Sequence[str]) -> list[str]:
    """Names from a list, or from a text such as ``"age,sex"``."""
    parts = names.split(",") if isinstance(names, str) else names
    return [name for part in parts if (name := str(part).strip())]


def optional_column(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column's name, or None if it has no such column."""
    return next((own for own in table.columns if column_key(own) == column_key(name)), None)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column's name. Stops, with a suggestion, if there is none."""
    found = optional_column(table, name)
    if found is None:
        own = {column_key(column): column for column in table.columns}
        close = difflib.get_close_matches(column_key(name), own, n=1)
        advice = f"Did you mean {own[close[0]]!r}?" if close else "Name or add the right one."
        raise InputError(
            f"{source_of(table).name}: has no column {name!r}. {advice} "
            f"Its columns are {listed(list(table.columns), 30)}."
        )
    if found in source_of(table).disputed:
        raise InputError(
            f"{source_of(table).name}: both have a column {found!r}, and its values differ. "
            "Remove or rename it in one of them."
        )
    return found


def listed(values: Sequence[object], most: int = 8) -> str:
    """The first few values, quoted, for a message."""
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(repr(str(value)) for value in values[:most]) + more


def cell_error(table: pd.DataFrame, column: str, row: Hashable, problem: str) -> InputError:
    """An error that names the file, the column, the row (by id, else by line) and the value."""
    source, ids = source_of(table), optional_column(table, "id")
    if ids and ids != column and table.at[row, ids]:
        place = f"id {table.at[row, ids]!r}"
    elif isinstance(row, int | np.integer) and row < len(source.lines):
        place = f"line {source.lines[int(row)]}"
    else:
        place = f"row {row}"
    value = str(table.at[row, column])
    return InputError(f"{source.name}, column {column!r}, {place}: {value!r} {problem}")


def texts(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as text, with ``""`` for every way of writing that a value is missing."""
    cells = table[find_column(table, column)]
    cells = cells.astype(str).str.strip().where(cells.notna(), "")
    missing = MISSING - {"-", "--"} if (cells == "+").any() else MISSING  # negative and positive
    return cells.mask(cells.str.casefold().isin(missing), "")


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as floats, NaN where missing. Stops at text, and at a number with two readings."""
    column, source = find_column(table, column), source_of(table)
    if pd.api.types.is_numeric_dtype(table[column]):
        return table[column].astype(float)
    cells = texts(table, column).replace(source.codes.get(column, {}))
    cells = cells[(cells != "") & (cells.str.casefold() != UNKNOWN)]
    origin = source.origins.get(column, table)
    others = (origin[name].head(1000) for name in origin if column_key(name) != "id")
    try:
        values = numerals.parse_column(cells.unique(), others, source_of(origin).delimiter)
    except numerals.NumeralError as error:
        raise cell_error(table, column, (cells == error.text).idxmax(), error.problem) from None
    return cells.map(values).astype(float).reindex(table.index)


def _escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _unescape(text: str) -> str:
    if text.startswith('="') and text.endswith('"'):  # how exports keep Excel from eating zeros
        return text[2:-1]
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(frame: pd.DataFrame, path: str | Path, relative_to: Path | None = None) -> None:
    """Write CSV without the index, which :func:`read_table` reads back unchanged.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Paths are written
    relative to the table, or to ``relative_to`` if the table will be moved there.
    """
    path = Path(path)
    base = (relative_to or path.parent).resolve()

    def text(value: Any) -> str:
        if isinstance(value, PurePath):
            value = Path(value).resolve()
            same_drive = value.drive == base.drive
            value = Path(os.path.relpath(value, base) if same_drive else value).as_posix()
        return "" if pd.isna(value) is True else _escape(str(value).strip())

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(text, frame.columns))
        writer.writerows(map(text, row) for row in frame.itertuples(index=False))
