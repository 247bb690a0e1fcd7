"""Yes-or-no columns and categories, turned into the numbers that a model takes."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.numerals import readings
from neurovasc.tables.sheets import HANDFUL
from neurovasc.tables.table import (
    UNKNOWN,
    cell_error,
    find_column,
    listed,
    numbers,
    source_of,
    texts,
)

_YES = {"1", "yes", "y", "true", "t", "ja", "waar", "wahr", "oui", "vrai"}
_NO = {"0", "no", "n", "false", "f", "nee", "nein", "onwaar", "falsch", "non", "faux"}
_SEXES = {"m": "male", "man": "male", "f": "female", "woman": "female"}
_NO_EVENT = re.compile(r"(no|not|none|without|never|absent|censored|alive)\b.*|.*\bfree")
_PLACE = re.compile(r"site|cent(er|re)|hospital|clinic|scanner|region|country|ethnic", re.I)
_SCALES = [
    ["never", "former", "ex", "past", "current"],
    ["none", "absent", "minimal", "mild", "moderate", "severe"],
    ["none", "lowest", "low", "normal", "medium", "middle", "intermediate", "high", "highest"],
]
MAX_LEVELS = 30


def level_key(text: str) -> str:
    """A category without its case, spacing or full stop; ``1.0`` and ``1`` are one."""
    text = unicodedata.normalize("NFKC", text).removesuffix(".") or text
    values = set(readings(text).values())
    return f"{values.pop():.15g}" if len(values) == 1 else " ".join(text.casefold().split())


def level_keys(table: pd.DataFrame, column: str) -> pd.Series:
    """The :func:`level_key` of each cell, or ``""`` if it is missing."""
    cells = texts(table, column)
    return cells.map({text: level_key(text) for text in cells.unique()})


def is_yes_no(table: pd.DataFrame, column: str) -> bool:
    """Whether the column holds nothing but 0/1, yes/no or true/false."""
    return set(level_keys(table, column)) <= _YES | _NO | {"", UNKNOWN}


def matches(table: pd.DataFrame, column: str, values: list[str]) -> pd.Series:
    """1 where the column holds one of the values, 0 where another, NaN where it is missing."""
    column = find_column(table, column)
    keys = level_keys(table, column).replace(UNKNOWN, "")
    labels = {code: label for label, code in source_of(table).codes.get(column, {}).items()}
    wanted: set[str] = set()
    for value in values:
        same = {level_key(labels.get(level_key(value), value))}
        if is_yes_no(table, column):
            same = next((words for words in (_YES, _NO) if same <= words), same)
        if not keys.isin(same).any():
            raise InputError(
                f"{source_of(table).name}, column {column!r}: no row has the value {value!r}. "
                f"Name one of {listed(sorted(set(keys) - {''}))}."
            )
        wanted |= same
    return keys.isin(wanted).astype(float).mask(keys == "")


def yes_no(table: pd.DataFrame, column: str, way_out: str = "Recode it as 0 and 1.") -> pd.Series:
    """1, 0 or NaN from 0/1, yes/no or true/false, or from two labels of which one denies."""
    column = find_column(table, column)
    keys = level_keys(table, column).replace(UNKNOWN, "")
    levels = set(keys) - {""}
    no = levels & _NO
    if not is_yes_no(table, column):
        no |= set(filter(_NO_EVENT.fullmatch, levels))
        if not (column in source_of(table).codes and len(levels) == 2 and len(no) == 1):
            raise InputError(
                f"{source_of(table).name}, column {column!r}: holds {listed(sorted(levels))}, "
                f"not 0/1, yes/no or true/false. {way_out}"
            )
    return (~keys.isin(no)).astype(float).mask(keys == "")


def quantity(table: pd.DataFrame, column: str) -> pd.Series:
    """A column of numbers; yes and no count as 1 and 0."""
    try:
        return yes_no(table, column)
    except InputError:
        return numbers(table, column)


def variable(table: pd.DataFrame, column: str, categorical: bool = False) -> pd.Series:
    """A covariate as floats, or as text if it holds categories. Missing values are NaN.

    It stops at numbers that could be either, and at numbers with a stray word among them.
    """
    column = find_column(table, column)
    cells, keys = texts(table, column), level_keys(table, column)
    if is_yes_no(table, column) and not categorical:
        return yes_no(table, column)
    if not (categorical or column in source_of(table).codes) and any(map(readings, set(cells))):
        way_out = f"If these are categories, add {column!r} to categorical"
        try:
            values = numbers(table, column)
        except InputError as error:
            if keys.nunique() > MAX_LEVELS:
                raise
            raise InputError(f"{error} {way_out}.") from None
        levels = np.unique(values.dropna())
        most = MAX_LEVELS if _PLACE.search(column) else HANDFUL
        if 2 < len(levels) <= most and (levels % 1 == 0).all():
            raise InputError(
                f"{source_of(table).name}, column {column!r}: holds only "
                f"{listed([f'{level:.0f}' for level in levels])}. {way_out}; if they are "
                "amounts, add it to quantity."
            )
        return values
    if set(keys) <= {*_SEXES, *_SEXES.values(), "", UNKNOWN}:
        keys = keys.replace(_SEXES)
    if keys.nunique() > MAX_LEVELS:
        raise cell_error(
            table,
            column,
            (keys != "").idxmax(),
            f"is one of {keys.nunique()} different texts, and a covariate may have {MAX_LEVELS}. "
            "Give plain numbers, or merge the categories.",
        )
    return cells.groupby(keys).transform("first").mask(keys == "", np.nan)


def order_levels(values: pd.Series, codes: Mapping[str, str]) -> tuple[list[str], str]:
    """The levels of a category in order, and its usual reference level.

    That is the lowest of ordered groups. Else it is the commonest, whose contrasts are steadiest.
    """
    counts = values.value_counts().sort_index()
    known = [own for own in counts.index if level_key(own) != UNKNOWN]
    words = {own: re.split(r"[\s_-]", level_key(own))[0] for own in known}
    places = {own: _place(level_key(codes.get(own, own))) for own in known}
    for scale in _SCALES:
        if set(words.values()) <= set(scale):
            places = {own: (scale.index(words[own]), 0) for own in known}
    ordered = {own: place for own, place in places.items() if place}
    if len(ordered) < max(len(places), 1):
        return list(counts.index), counts.idxmax()
    levels = sorted(counts.index, key=lambda own: ordered.get(own, (np.inf, 0)))
    return levels, levels[0]


def _place(key: str) -> tuple[float, int] | None:
    """Where a group such as 2, T2, <60 or 60-69 lies: by its number, and below it or not."""
    if key in ("none", "absent", "zero"):
        return -np.inf, 0
    number = re.search(r"^-?\d+(\.\d+)?|\d+(\.\d+)?", key)
    below = re.match(r"<|≤|under|below|less", key)
    return (float(number[0]), 0 if below else 1) if number else None


def dummy_code(
    variables: pd.DataFrame, levels: Mapping[str, list[str]], references: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numeric terms of complete variables, and a table of how each entered the model."""
    terms: dict[str, pd.Series] = {}
    coding = []
    for name in variables:
        values = variables[name]
        if name in levels:
            how, reference = "category", references[name]
            own = {
                f"{name}: {level}": values == level for level in levels[name] if level != reference
            }
        else:
            own = {name: values}
            how, reference = ("yes or no", "no (0)") if set(values) <= {0, 1} else ("number", "")
        terms |= own
        coding += [(name, term, how, reference) for term in own]
    columns = ["covariate", "term", "entered_as", "reference_level"]
    return pd.DataFrame(terms, variables.index, dtype=float), pd.DataFrame(coding, columns=columns)
