"""The cells of a table's file as rows of text, before any row is taken as the header."""

import csv
import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from neurovasc.errors import InputError

MAX_BYTES = 200_000_000  # of the file, and of a workbook once unzipped
MAX_CELLS = 10_000_000
#: Up to this many different whole numbers in a column may be the codes of categories.
HANDFUL = 7

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
#: The files of SPSS, Stata and SAS, with the names of their readers in pyreadstat.
_PACKAGES = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".xlsm", ".xls", *_PACKAGES)
# In a tie the first wins: files with tabs or semicolons often hold commas too, as decimal marks.
DELIMITERS = "\t;,|"


@dataclass(frozen=True)
class Sheet:
    """Rows that are not empty, each with its line number in the file."""

    rows: list[tuple[int, list[str]]]
    name: str = ""
    delimiter: str = ""
    codes: dict[str, dict[str, str]] = field(default_factory=dict)  # column, label, code


def read_sheets(path: Path) -> list[Sheet]:
    """Every visible sheet of the file that holds something."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path.name}: there is no such table. Check the path.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path.name}: not a known kind of table. Use {', '.join(SUFFIXES)}.")
    _check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
    readers = {".xlsx": _xlsx, ".xlsm": _xlsx, ".xls": _xls} | dict.fromkeys(_PACKAGES, _package)
    try:
        return [sheet for sheet in readers.get(suffix, _text)(path) if sheet.rows]
    except InputError:
        raise
    except Exception as error:  # each parser has its own errors for a damaged file
        raise InputError(
            f"{path.name}: cannot be read as {suffix} ({type(error).__name__}). It may be damaged, "
            "locked by a password or of another format. Save it again as CSV or .xlsx."
        ) from None


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{path.name}: holds more than the limit of {limit:,} {unit}. "
            "Save a copy with only the columns that the analysis needs."
        )


def _collect(path: Path, rows: Iterable[tuple[int, Iterable[Any]]]) -> list[tuple[int, list[str]]]:
    kept, size = [], 0
    for line, values in rows:
        cells = [cell_text(value) for value in values]
        size += len(cells) or 1
        _check_size(path, size, MAX_CELLS, "cells")
        if any(cells):
            kept.append((line, cells))
    return kept


def cell_text(value: Any) -> str:
    """A cell of any type as text; empty for a missing value."""
    if isinstance(value, str):
        return value.strip().strip("\u200b\ufeff")
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _text(path: Path) -> list[Sheet]:
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = (decoded.unicode_markup or "").rstrip("\x1a")
    if "\0" in text:
        raise InputError(f"{path.name}: is not text. Save the table as 'CSV UTF-8' or .xlsx.")
    hint = re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text)  # Excel's own first line
    text = text[hint.end() :] if hint else text
    delimiter = hint[1] if hint else max(DELIMITERS, key=lambda mark: _longest_block(text, mark))
    reader = _csv_rows(text, delimiter)
    rows = _collect(path, ((reader.line_num, row) for row in reader))
    # An unclosed quote swallows the rows after it into one cell.
    width = max((len(cells) for _, cells in rows), default=0)
    for line, cells in rows:
        for cell in cells:
            if "\n" in cell and cell.count(delimiter) >= width - 1 > 0:
                raise InputError(
                    f"{path.name}, line {line - cell.count(chr(10))}: a quotation mark is not "
                    "closed, and takes in the rows below. Remove or close it."
                )
    return [Sheet(rows, delimiter=delimiter)]


def _csv_rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _longest_block(text: str, delimiter: str) -> int:
    """The most rows in succession that the delimiter splits. Only the right one splits the header
    as well as the rows below it."""
    rows = itertools.islice(filter(None, _csv_rows(text[:100_000], delimiter)), 200)
    runs = itertools.groupby(len(row) > 1 for row in rows)
    return max((len(list(run)) for split, run in runs if split), default=0)


def _xlsx(path: Path) -> list[Sheet]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(item.file_size for item in archive.infolist()), MAX_BYTES, "bytes")
        if b"purl.oclc.org/ooxml" in archive.read("xl/workbook.xml"):
            raise InputError(
                f"{path.name}: is a 'Strict Open XML' workbook, which cannot be read. "
                "Save it as 'Excel Workbook (.xlsx)' or CSV."
            )
    sheets = []
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some exporters state a wrong size
                rows = (map(_shown, row) for row in sheet.iter_rows())
                sheets.append(Sheet(_collect(path, enumerate(rows, 1)), sheet.title))
    return sheets


def _shown(cell: Any) -> Any:
    """The cell's value; an id stored as 7 and shown as 007 keeps its zeros."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _xls(path: Path) -> list[Sheet]:
    import pandas as pd

    frames = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="xlrd"
    )
    return [
        Sheet(_collect(path, enumerate(frame.itertuples(index=False), 1)), name)
        for name, frame in frames.items()
    ]


def _package(path: Path) -> list[Sheet]:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{_PACKAGES[path.suffix.lower()]}")
    _, meta = read(str(path), metadataonly=True)
    _check_size(path, (meta.number_rows or 0) * (meta.number_columns or 0), MAX_CELLS, "cells")
    frame, meta = read(str(path))  # values declared missing come as NaN
    frame, codes = frame.astype(object).where(frame.notna(), None).map(cell_text), {}
    for column, given in meta.variable_value_labels.items():
        labels = {cell_text(code): cell_text(label) for code, label in given.items()}
        used = set(frame[column]) - {""}
        nominal = meta.variable_measure.get(column) == "nominal" and len(used) <= HANDFUL
        # A label or two on a scale, such as 999 for refused, do not make it a category.
        if nominal or len(used & set(labels)) >= len(used) / 2:
            frame[column] = frame[column].replace(labels)
            codes[column] = {label: code for code, label in labels.items()}
    rows = itertools.chain([frame.columns], frame.itertuples(index=False))
    return [Sheet(_collect(path, enumerate(rows)), codes=codes)]
