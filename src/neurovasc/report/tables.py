"""Tables as a reader gets them. The CSV files keep the plain names and all the digits."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
from pandas.api.types import is_bool, is_number

from neurovasc.report.words import FORMS, decimals_for, in_words, number, p_value, with_interval

#: The estimates that ``low`` and ``high`` are the interval of, when they come just before them.
_ESTIMATES = ("hazard_ratio", "ratio", "value", "difference", "coverage", "weighted_kappa")
_P_VALUE = re.compile(r"p|p_\w+|\w+_p", re.IGNORECASE)
_ONE_DECIMAL = re.compile(r".*(mm3|mm³\)?|percent|%\)?)")
#: As many characters of numbers fit side by side in the book, beside a column of names.
_ONE_LINE = 64
_LONG_WORD = 24  # letters, as in an id, beyond which a word may be broken
_NUMBER = re.compile(r"[-<≤]?\d.{0,23}$")


def for_reading(frame: pd.DataFrame) -> pd.DataFrame:
    """A table as text: headers in words with units, and even decimals down each column.

    An estimate followed by ``low`` and ``high`` becomes one column, as ``1.53 (1.32, 1.86)``.
    """
    names = [_header(name) for name in frame.columns]
    columns, skip = [], 0
    for n, name in enumerate(names):
        if skip:
            skip -= 1
        elif name.replace(" ", "_") in _ESTIMATES and names[n + 1 : n + 3] == ["low", "high"]:
            columns.append(_interval_column(name, frame.iloc[:, n : n + 3].astype(float)))
            skip = 2
        else:
            columns.append(_column(name, frame.iloc[:, n]))
    return pd.concat(columns, axis="columns") if columns else frame


def as_html(table: pd.DataFrame) -> str:
    """A table of text cells. A row with its first cell alone is a heading for those below it.

    Numbers stay on one line if the page has room for that. Else they wrap, so no column is hidden.
    """
    rows = [[str(cell) for cell in row] for row in table.to_numpy()]
    numbers = [[cell for cell in cells if _NUMBER.match(cell)] for cells in zip(*rows, strict=True)]
    has_room = sum(max(map(len, cells), default=0) for cells in numbers[1:]) <= _ONE_LINE

    def cell(text: str) -> str:
        if has_room and _NUMBER.match(text):
            return f'<td style="white-space: nowrap">{escape(text)}</td>'
        if max(map(len, text.split()), default=0) > _LONG_WORD:
            return f'<td style="overflow-wrap: anywhere">{escape(text)}</td>'
        return f"<td>{escape(text)}</td>"

    lines = []
    for row in rows:
        if len(row) > 2 and not any(row[1:]):
            lines.append(f'<tr><th colspan="{len(row)}">{escape(row[0])}</th></tr>')
        else:
            lines.append(f"<tr>{''.join(map(cell, row))}</tr>")
    header = "".join(f"<th>{escape(str(name))}</th>" for name in table.columns)
    body = "\n".join(lines)
    return f'<table class="table"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>'


def _header(name: object) -> str:
    return ", ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _interval_column(name: str, values: pd.DataFrame) -> pd.Series:
    decimals = 2 if name.endswith("ratio") else max(decimals_for(values.iloc[:, 0]), 2)
    cells = [with_interval(value, low, high, decimals) for value, low, high in values.to_numpy()]
    return pd.Series(cells, name=f"{in_words(name)} (95% CI)", dtype=object)


def _column(name: str, values: pd.Series) -> pd.Series:
    numbers = [value for value in values if is_number(value) and not is_bool(value)]
    decimals = decimals_for(numbers)
    if name.endswith(("hazard_ratio", "hazard ratio")):
        decimals = 2
    elif _ONE_DECIMAL.fullmatch(name):
        decimals = min(decimals, 1)

    def text(value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        if is_bool(value):
            return "yes" if value else "no"
        if not is_number(value) or name in ("id", "seed", "year"):
            return FORMS.get(str(value), str(value)) if name == "form" else str(value)
        return p_value(value) if _P_VALUE.fullmatch(name) else number(value, decimals)

    return pd.Series([text(value) for value in values], name=in_words(name), dtype=object)


def as_printed(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each measure and a column for each group, as ``mean ± SD``.

    ``summary`` is from ``summary_table``; a ``p`` below .05 adds a dagger.
    """
    groups = list(dict.fromkeys(summary["group"]))
    sizes = (summary["n"] + summary["missing"]).groupby(summary["group"]).first()
    ours: dict[str, Mapping[str, str]] = {"n": sizes.astype(str).to_dict()}
    for measure, part in summary.groupby("measure", sort=False):
        ours[str(measure)] = {row["group"]: _cell(row) for _, row in part.iterrows()}
    rows = [[name, *(cells.get(group, "") for group in groups)] for name, cells in ours.items()]
    return pd.DataFrame(rows, columns=["measure", *groups])


def _cell(row: pd.Series) -> str:
    if pd.isna(row["value"]):
        text = "none" if not row["missing"] else ""
    else:
        measure = row["measure"]
        digits = 1 if measure.endswith(("%", "mm³")) else 2 if measure.endswith((")", "DSC")) else 3
        text = f"{row['value']:.{digits}f}"
        text += f" ± {row['sd']:.{digits}f}" if pd.notna(row["sd"]) else ""
        text += "†" if row.get("p", 1) < 0.05 else ""
    return f"{text} ({row['missing']} missing)".strip() if row["missing"] else text
