"""Cohort tables: one row for each scan, with a unique id and paths relative to the table."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.sheets import SUFFIXES
from neurovasc.tables.table import (
    TableLike,
    cell_error,
    column_key,
    describe_left_out,
    find_column,
    read_table,
    source_of,
    texts,
)

_PATH_COLUMN = re.compile(
    r"scan|reference|prediction|region|cavity|corrected|observer\d+(_repeat)?|probability(_\w+)?"
)
_OWN_COLUMNS = {"id", "series", "exposures", "alignment", "participant", "fold", "reference_origin"}
_OWN_COLUMNS |= {"status", "reason", "volume_mm3", "left_mm3", "right_mm3"}
_FILE_NAME = re.compile(r"[/\\]|\.(nii|gz|nrrd|nhdr|mha|mhd|dcm|zip)\"?$", re.I)
# An id names a folder, on any system.
_UNSAFE_ID = re.compile(r"[/\\\x00-\x1f]|^\.|^[a-z]:|^(con|prn|aux|nul|com\d|lpt\d)$", re.I)
MAX_ID_BYTES = 200
#: What a spreadsheet or pandas does to an id: 007 becomes 7, or 7.0.
ID_PADDING = r"(?<!\d)0+(?=\d)|\.0$"


def is_table(path: TableLike) -> bool:
    """Whether an input is a table, and not a scan."""
    if isinstance(path, pd.DataFrame):
        return True
    return Path(path).suffix.lower() in SUFFIXES and not Path(path).is_dir()


def check_unique(table: pd.DataFrame, column: str) -> None:
    """Stop unless every row has its own value in the column, whatever the case of its letters."""
    cells = table[column].astype(str)
    if (cells == "").any():
        raise cell_error(
            table, column, (cells == "").idxmax(), "is empty. Give the row an id, or remove it."
        )
    twice = cells.str.normalize("NFC").str.casefold().duplicated()
    if twice.any():
        raise cell_error(
            table, column, twice.idxmax(), "is a duplicate. Keep one row for each, or rename one."
        )


def bare_id(text: str) -> str:
    """An id without its case and its padding, to find the ids that may be meant as one."""
    return re.sub(ID_PADDING, "", text.casefold())


def read_cohort(
    path: TableLike, require: Sequence[str] = (), paths: Sequence[str] = ()
) -> pd.DataFrame:
    """Read a cohort table: a row for each scan, with a unique ``id``.

    Parameters
    ----------
    path
        A CSV, Excel, SPSS, Stata or SAS file, with paths relative to itself; or a data frame.
    require
        Columns that must be there besides ``id``.
    paths
        Columns of files, besides ``scan``, ``reference``, ``prediction``, ``region``, ``cavity``,
        ``corrected``, ``observer2`` and the like, and ``probability*``.

    Returns
    -------
    pandas.DataFrame
        Cells as text, but files as an absolute ``Path`` or None. Whether they exist is not checked.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.read_cohort(nv.simulate_cohort("icac", "heads", count=3))["id"].tolist()
    ['sim001', 'sim002', 'sim003']
    """
    table = read_table(path, wanted=["id", *require])
    if account := describe_left_out(table):
        logging.getLogger(__name__).warning(account)
    return as_cohort(table, path, require, paths)


def as_cohort(
    table: pd.DataFrame, path: TableLike, require: Sequence[str] = (), paths: Sequence[str] = ()
) -> pd.DataFrame:
    """Check the ids of a table that was read from ``path``, and find its files."""
    asked = {find_column(table, name): name for name in ("id", *require)}
    known = _OWN_COLUMNS | {column_key(name) for name in paths}
    table.columns = [
        asked.get(own, key if key in known or _PATH_COLUMN.fullmatch(key) else own)
        for own, key in zip(table.columns, map(column_key, table.columns), strict=True)
    ]
    check_unique(table, "id")
    for row, name in table["id"].items():
        if _UNSAFE_ID.search(name) or len(name.encode()) > MAX_ID_BYTES:
            raise cell_error(
                table,
                "id",
                row,
                "cannot name a folder inside the output folder. Use a short id without slashes "
                "or a leading dot.",
            )
    folder = Path.cwd() if isinstance(path, pd.DataFrame) else Path(path).absolute().parent
    typed = {}
    for column in table.columns:
        if _PATH_COLUMN.fullmatch(column) or column_key(column) in map(column_key, paths):
            cells = texts(table, column).mask(table[column] == ".", ".")
            places = [_locate(cell, folder) for cell in cells]
            named = any(map(_FILE_NAME.search, cells)) or column in ("scan", *require, *paths)
            # os.path.exists is False, and no error, for a sentence too long to be a name.
            if not named and not any(map(os.path.exists, filter(None, places))):
                typed[column] = table[column]
            table[column] = pd.Series(places, dtype=object)
    table.attrs["source"] = replace(source_of(table), typed=typed)
    for column in require:
        if table[column].isna().all():
            raise InputError(f"{source_of(table).name}: column {column!r} is empty. Fill it in.")
    return table


def rename_clashes(table: pd.DataFrame, taken: list[str]) -> pd.DataFrame:
    """The user's columns, ready to stand beside the ``taken`` ones in a table of results.

    Their own ``status`` or ``volume_mm3`` becomes ``input_status`` and so on. A ``region`` of
    provinces, or an ``observer2`` of volumes, was never a column of files and gets its cells back.
    """
    typed = source_of(table).typed
    table = table.assign(**{name: typed[name] for name in typed if name in table})
    names: list[str] = []
    for name in table.columns:
        if name.lower() in taken:
            while name.lower() in taken or name in table.columns or name in names:
                name = f"input_{name}"
        names.append(name)
    return table.set_axis(names, axis="columns")


def _locate(cell: str, folder: Path) -> Path | None:
    if not cell:
        return None
    typed = cell.strip('"').replace("\\", "/")  # Windows puts quotes round a copied path
    typed = str(Path.home()) + typed[1:] if typed.startswith("~/") else typed
    # macOS stores an accent apart from its letter; spreadsheets store them as one.
    forms = [typed, unicodedata.normalize("NFC", typed), unicodedata.normalize("NFD", typed)]
    places = [(folder / form).resolve() for form in dict.fromkeys(forms)]
    return next(filter(os.path.exists, places[1:]), places[0])
