"""Yes-or-no columns and categories, turned into the numbers that a model takes."""

import unicodedata

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.numerals import readings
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
MAX_LEVELS = 30


def level_key(text: str) -> str:
    """A category without its case, spacing or full stop; ``1.0`` and ``1`` are one."""
    text = unicodedata.normalize("NFKC", text).removesuffix(".") or text
    values = set(readings(text).values())
    return f"{values.pop():.15g}" if len(values) == 1 else " ".join(text.casefold().split())


def _keys(table: pd.DataFrame, column: str) -> pd.Series:
    cells = texts(table, column)
    return cells.map({text: level_key(text) for text in cells.unique()})


def is_yes_no(table: pd.DataFrame, column: str) -> bool:
    """Whether the column holds nothing but 0/1, yes/no or true/false."""
    return set(_keys(table, column)) <= _YES | _NO | {"", UNKNOWN}


def matches(table: pd.DataFrame, column: str, values: list[str]) -> pd.Series:
    """1 where the column holds one of the values, 0 where another, NaN where it is missing."""
    column = find_column(table, column)
    keys = _keys(table, column).replace(UNKNOWN, "")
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
    """1, 0 or NaN from a column of 0/1, yes/no or true/false."""
    column = find_column(table, column)
    keys = _keys(table, column).replace(UNKNOWN, "")
    if not is_yes_no(table, column):
        raise InputError(
            f"{source_of(table).name}, column {column!r}: holds "
            f"{listed(sorted(set(keys) - {''}))}, not 0/1, yes/no or true/false. {way_out}"
        )
    return keys.isin(_YES).astype(float).mask(keys == "")


def quantity(table: pd.DataFrame, column: str) -> pd.Series:
    """A column of numbers; yes and no count as 1 and 0."""
    return yes_no(table, column) if is_yes_no(table, column) else numbers(table, column)


def variable(table: pd.DataFrame, column: str, categorical: bool = False) -> pd.Series:
    """A covariate as floats, or as text if it holds categories. Missing values are NaN.

    A column of numbers with a stray word stops: it must not turn into categories unnoticed.
    """
    column = find_column(table, column)
    cells, keys = texts(table, column), _keys(table, column)
    present = cells[cells != ""]
    numeric = present.map({text: bool(readings(text)) for text in present.unique()})
    labelled = column in source_of(table).codes
    if is_yes_no(table, column) and not categorical:
        return yes_no(table, column)
    if not (categorical or labelled) and numeric.any():
        try:
            return _without_codes(table, column, numbers(table, column))
        except InputError as error:
            few = keys.nunique() <= MAX_LEVELS
            hint = f" If these are categories, add {column!r} to categorical." if few else ""
            raise InputError(f"{error}{hint}") from None
    if set(keys) <= {*_SEXES, *_SEXES.values(), "", UNKNOWN}:
        keys = keys.replace(_SEXES)
    if keys.nunique() > MAX_LEVELS:
        raise cell_error(
            table,
            column,
            present.index[0],
            f"is one of {keys.nunique()} different texts, and a covariate may have {MAX_LEVELS}. "
            "Give plain numbers, or merge the categories.",
        )
    return cells.groupby(keys).transform("first").mask(keys == "", np.nan)


def _without_codes(table: pd.DataFrame, column: str, values: pd.Series) -> pd.Series:
    """Stop at 9 beside 0 and 1, or at 99 on a short scale: that is how forms say "not known"."""
    levels = set(values.dropna())
    codes = levels & {9, 99} if levels <= {0, 1, 2, 9, 99} else levels & {99}
    rest = levels - codes
    if codes and len(rest) > 1 and rest <= set(range(11)):
        raise cell_error(
            table,
            column,
            (values == max(codes)).idxmax(),
            f"lies far above the other values ({min(rest):g} to {max(rest):g}), and looks like a "
            "code for a missing value. Empty such cells; if they are counts, divide the column "
            "by 10, which changes no other hazard ratio.",
        )
    return values


def dummy_code(variables: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numeric terms of complete variables, and a table of how each entered the model.

    The commonest level of a category is its reference, as that gives the steadiest contrasts.
    """
    terms: dict[str, pd.Series] = {}
    coding = []
    for name, values in variables.items():
        reference = ""
        if values.dtype == object:
            levels = values.value_counts().sort_index()
            reference = levels.idxmax()
            own = {f"{name}: {level}": values == level for level in levels.index.drop(reference)}
            how = "category"
        else:
            own = {str(name): values}
            how, reference = ("yes or no", "no (0)") if set(values) <= {0, 1} else ("number", "")
        terms |= own
        coding += [(name, term, how, reference) for term in own]
    columns = ["covariate", "term", "entered_as", "reference_level"]
    return pd.DataFrame(terms, variables.index, dtype=float), pd.DataFrame(coding, columns=columns)
