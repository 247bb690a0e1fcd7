"""Tables in and out. Cells stay text until a caller asks what a column means."""

import csv
import difflib
import itertools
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
from neurovasc.tables.reading import Reading
from neurovasc.tables.reading import split_names as split_names
from neurovasc.tables.sheets import Sheet, cell_text, read_sheets

#: What the public functions take as a table.
TableLike: TypeAlias = str | Path | pd.DataFrame

MISSING = frozenset(
    ["", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n"]
) | {"#n/a", "#null!", "missing"}
UNKNOWN = "unknown"  # missing among numbers and dates, but a level of its own among categories

#: The labels of rows that sum up the rows above, by the name of their statistic in pandas.
_SUMMARY = re.compile(
    r"((?P<sum>(grand ?|sub ?)?totals?|totaal|sum)|(?P<mean>mean|average|gemiddelde?|mittelwert)"
    r"|(?P<median>median)|(?P<std>sd|std|st\w*\W*dev\w*)|(?P<sem>sem?|standard error)"
    r"|(?P<min>min(imum)?)|(?P<max>max(imum)?)|(?P<count>n|count))([.:]|[ :(]+\D.*)?",
    re.I,
)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+](\d[\d.,]*([eE][-+]?\d+)?|inf)")


@dataclass(frozen=True, eq=False)
class TableSource:
    """Where a table came from. It travels in ``DataFrame.attrs["source"]``, for messages."""

    name: str = "the table"
    lines: Sequence[int] = ()
    #: By column: the code of each value label, and the decimal mark of the column's file.
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    #: The lines that were left out as totals, notes or repeats of the header.
    left_out: Sequence[int] = ()
    #: The user's options, or None where the job has none for a message to name.
    reading: Reading | None = None
    #: The cells of a cohort's columns that are named like columns of files, but hold none.
    typed: dict[str, pd.Series] = field(default_factory=dict)
    #: After a join: the columns that disagree, and what the analysis must still ask about.
    disputed: frozenset[str] = frozenset()
    doubts: Sequence[str] = ()

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # pandas copies attrs at every operation


def source_of(table: pd.DataFrame) -> TableSource:
    """The file behind a table."""
    return table.attrs.get("source", TableSource())


def read_table(
    path: TableLike, wanted: Sequence[str] = (), reading: Reading | None = None
) -> pd.DataFrame:
    """Read CSV, Excel, SPSS, Stata or SAS into text cells, with ``""`` for an empty one.

    The ``wanted`` columns show which row is the header, and which of several sheets holds the
    data. Every row below the header is in the table, or its line is in the source's ``left_out``.
    """
    if isinstance(path, pd.DataFrame):
        return _in_memory(path, reading)
    path, names = Path(path), {*map(column_key, wanted)}
    sheets = read_sheets(path)
    if not sheets:
        raise InputError(f"{path.name}: is empty. A table needs a header and a row for each case.")
    fits = [(max(own), own.index(max(own)) == 0) for own in (_fits(s, names) for s in sheets)]
    if fits.count(max(fits)) > 1 or (len(sheets) > 1 and not names):
        raise InputError(
            f"{path.name}: cannot tell which of the sheets {listed([s.name for s in sheets])} "
            "holds the data. Save that sheet as a file of its own."
        )
    sheet = sheets[fits.index(max(fits))]
    return _frame(sheet, path.name, _header_row(sheet, path.name, names, reading), reading)


def _in_memory(frame: pd.DataFrame, reading: Reading | None) -> pd.DataFrame:
    """A data frame as text cells. A named index, such as ``id``, becomes a column."""
    as_column = any(name and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not as_column).rename(columns=str)
    table = frame.astype(object).where(frame.notna(), None).map(cell_text).astype(object)
    codes = {
        name: {cell_text(level): str(code) for code, level in enumerate(cells.cat.categories)}
        for name, cells in frame.select_dtypes("category").items()
        if cells.cat.ordered and not any(map(numerals.readings, map(str, cells.cat.categories)))
    }
    table.attrs = {"source": TableSource(codes=codes, reading=reading)}
    return table


def _fits(sheet: Sheet, names: set[str]) -> list[tuple[int, bool]]:
    """How well each early row would do as the header: the names it has, and if it is no title."""
    rows = [[column_key(_unescape(c)) for c in cells if c] for _, cells in sheet.rows[:200]]
    widest = max(map(len, rows))
    return [(len(names.intersection(row)), len(row) > widest / 2) for row in rows]


def _header_row(sheet: Sheet, name: str, names: set[str], reading: Reading | None) -> int:
    fits, lines = _fits(sheet, names), [line for line, _ in sheet.rows]
    best = [i for i, fit in enumerate(fits) if fit[0] == max(fits)[0]]
    if reading and reading.header_row in lines:
        given = lines.index(reading.header_row)
        if given in best or not max(fits)[0]:  # else it is meant for the other table of a join
            return given
    first = fits.index(max(fits))
    worded = max(fits)[0] > 1 and not any(map(numerals.readings, names))
    for other in best if worded else []:
        if not _same_names(sheet.rows[other][1], sheet.rows[first][1]):
            raise InputError(
                f"{name}: lines {lines[first]} and {lines[other]} could both be the header. "
                + ("Name its line with header_row, or remove one." if reading else "Remove one.")
            )
    return first


def _same_names(cells: list[str], header: list[str]) -> bool:
    pairs = itertools.zip_longest(cells, header, fillvalue="")
    return all(column_key(cell) == column_key(name) for cell, name in pairs)


def _frame(sheet: Sheet, name: str, start: int, reading: Reading | None) -> pd.DataFrame:
    header, rows = sheet.rows[start][1], sheet.rows[start + 1 :]
    width = len(header)
    for line, cells in rows:
        if sheet.delimiter and any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: has {len(cells)} cells, but the header has {width}. Put "
                f"quotes round values that hold {sheet.delimiter!r}, or name every column."
            )
    worded = any(cell and not numerals.readings(cell) for cell in header)
    body = {
        line: [*map(_unescape, cells[:width]), *[""] * (width - len(cells))]
        for line, cells in rows
        if not (worded and _same_names(cells, header))
    }
    table = pd.DataFrame(list(body.values()), list(body), range(width), dtype=object)
    table = table[[i for i in range(width) if header[i] or table[i].any()]]
    table.columns = [" ".join(_unescape(header[i]).split()) or f"column {i + 1}" for i in table]
    twice = table.columns[table.columns.map(column_key).duplicated()]
    if len(twice):
        raise InputError(f"{name}: two columns are named {twice[0]!r}. Rename or remove one.")
    mark = _file_mark(table, sheet.delimiter, reading)
    table = table.drop(_summaries(table, name, mark))
    table = table.drop(_notes(table))
    if table.empty:
        raise InputError(f"{name}: has no rows below its header. Add one row for each case.")
    left_out = sorted({line for line, _ in rows} - set(table.index))
    marks = dict.fromkeys(table, mark)
    source = TableSource(name, list(table.index), sheet.codes, marks, left_out, reading)
    table.attrs["source"] = source
    return table.reset_index(drop=True)


def _file_mark(table: pd.DataFrame, delimiter: str, reading: Reading | None) -> str:
    """The decimal mark that a file's numbers show, else the user's, else its delimiter's."""
    cells = table.head(200).drop(columns=optional_column(table, "id") or []).to_numpy().ravel()
    shown = numerals.mark_shown(set(cells)) if delimiter else "."
    return shown or (reading and reading.decimal_mark) or ("," if delimiter == ";" else ".")


def _notes(table: pd.DataFrame) -> pd.Index:
    """The lines that hold just a phrase, in a first column where no fuller row has a phrase."""
    alone = (table.iloc[:, 1:] == "").all(axis="columns")
    phrase = table.iloc[:, 0].str.contains(r"\s\S+\s|: |^[#*(`]\D")
    return table.index[alone & phrase & (~alone).any() & ~phrase[~alone].any()]


def _summaries(table: pd.DataFrame, name: str, mark: str) -> list[int]:
    """The lines of totals, means and the like. A label is not enough: the numbers must agree."""
    cells = table.to_numpy()
    labels = pd.Series(cells[range(len(cells)), (cells != "").argmax(axis=1)], table.index)
    kinds = {
        line: next(kind for kind, text in match.groupdict().items() if text)
        for line, label in labels.drop_duplicates(keep=False).items()  # a category repeats
        if (match := _SUMMARY.fullmatch(label))
    }
    if not {"sum", "mean", "median"} & set(kinds.values()):
        return []  # SD and Max are people, too
    ids = optional_column(table, "id")
    found: list[int] = []
    for line, kind in kinds.items():
        own = table.loc[line][lambda row: ~row.str.casefold().isin(MISSING)].iloc[1:]
        if not all(map(numerals.readings, own)):
            continue  # it has text, such as the name of a scan
        above = table.loc[:line].iloc[:-1].drop(found)
        agrees = all(_sums_up(text, kind, above[column], mark) for column, text in own.items())
        has_id = ids in own.index
        if agrees and not has_id:
            found.append(line)
        elif agrees or not has_id:
            raise InputError(
                f"{name}, line {line}: {labels[line]!r} could be a case, or sum up the rows above. "
                "Remove the row if it is a summary; give it an id of its own if it is a case."
            )
    return found


def _sums_up(text: str, kind: str, above: pd.Series, mark: str) -> bool:
    """Whether a number is that statistic of the cells above it, to its last digit."""
    values = above.map(lambda cell: numerals.value(cell, mark)).astype(float)
    possible = [values.agg(kind), (above != "").sum() if kind in ("sum", "count") else np.nan]
    digits = len(re.split(r"[.,]", text)[-1]) if re.search(r"[.,]", text) else 0
    close = np.isclose(numerals.value(text, mark), possible, rtol=1e-9, atol=0.51 / 10**digits)
    return len(above) > 1 and bool(close.any())


def describe_left_out(table: pd.DataFrame) -> str:
    """A sentence on the lines below the header that are not rows, or ``""`` if there are none."""
    source = source_of(table)
    lines = ", ".join(map(str, source.left_out))
    return lines and f"Lines of {source.name} left out as totals, notes or headers: {lines}."


def column_key(name: object) -> str:
    """A column's name as it is compared: in lower case, with underscores for spaces."""
    return "_".join(str(name).casefold().split())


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
    value = cell_text(table.at[row, column])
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
    cells = texts(table, column)
    cells = cells[(cells != "") & (cells.str.casefold() != UNKNOWN)]
    cells = cells.map(lambda text: source.codes.get(column, {}).get(text, text))
    found = {text: sorted({*numerals.readings(text).values()}, key=abs) for text in cells.unique()}
    for text in (text for text in found if not found[text]):
        advice = "name it in missing" if source.reading else "empty the cell"
        problem = f"is not a number. Write the number alone, or {advice} if it is not known."
        raise cell_error(table, column, (cells == text).idxmax(), problem)
    mark = ""
    if text := next((text for text in found if len(found[text]) > 1), ""):
        mark = numerals.decimal_mark(found, source.marks.get(column, "."))
        if not (mark := mark or (source.reading or Reading()).decimal_mark):
            advice = (
                "Set decimal to point or comma" if source.reading else "Write it without a mark"
            )
            problem = f"could be {found[text][0]:g} or {found[text][1]:.0f}. {advice}."
            raise cell_error(table, column, (cells == text).idxmax(), problem)
    values = {
        text: own[0] if len(own) == 1 else numerals.value(text, mark) for text, own in found.items()
    }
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
