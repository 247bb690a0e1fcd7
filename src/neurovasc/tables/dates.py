"""Columns of dates. The order of day and month is never guessed."""

import re
from typing import Literal

import pandas as pd

from neurovasc.tables.table import UNKNOWN, cell_error, find_column, texts

DateOrder = Literal["dmy", "mdy", "ymd"]

_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?([ T,]+\d{1,2}:.*)?")
_COMPACT = re.compile(r"(19|20)\d{6}")
_SAS_TIME = re.compile(r"(?<=[a-z]{3}\d{4}):|(?<=[a-z]{3}\d{2}):", re.I)  # 16JAN2004:10:30:00
_NAMED_MONTH = re.compile(r"\d{1,2}\W*[a-z]{3,9}\W*\d{2}|[a-z]{3,9}\W*\d{1,2}\w*\W+\d{2}", re.I)


def _in_order(text: str, order: str) -> str | None:
    """The date in a spelling that has one reading, or None if it has none in this order."""
    if match := _DIGITS.fullmatch(text):
        order = "ymd" if len(match[1]) == 4 else order
        part = dict(zip(order, match.group(1, 3, 4), strict=True))
        year = int(part["y"])
        if len(part["y"]) == 2:
            year += 1900 if year > 68 else 2000  # as POSIX has it
        elif len(part["y"]) != 4:
            return None
        if not (1 <= int(part["m"]) <= 12 and 1 <= int(part["d"]) <= 31):
            return None
        time = (match[5] or "").lstrip(" T,")
        return f"{year:04}-{int(part['m']):02}-{int(part['d']):02} {time}".strip()
    text = _SAS_TIME.sub(" ", text)
    return text if _COMPACT.fullmatch(text) or _NAMED_MONTH.search(text) else None


def dates(table: pd.DataFrame, column: str, order: DateOrder | None = None) -> pd.Series:
    """A column as timestamps, NaT where missing. Stops if it can be read in two orders."""
    column = find_column(table, column)
    cells = texts(table, column)
    cells = cells[(cells != "") & (cells.str.casefold() != UNKNOWN)]
    year_may_lead = cells.str.match(r"\d\d-\d\d-\d\d\b").any()
    orders = [order] if order else ["dmy", "mdy", *(["ymd"] if year_may_lead else [])]
    spelt = [cells.map(lambda text, each=each: _in_order(text, each)) for each in orders]
    best = min(spelt, key=lambda reading: reading.isna().sum())
    parsed = pd.to_datetime(best, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    parsed = parsed.where(parsed.dt.year.between(1901, 2098))  # stand-ins, such as 1900-01-01
    if parsed.isna().any():
        raise cell_error(
            table,
            column,
            parsed.isna().idxmax(),
            "is not a date, or not in the order of the others. Write dates as 2016-01-31, or name "
            "it in missing if it stands for no date.",
        )
    for other in spelt:
        if other.notna().all() and (other != best).any():
            raise cell_error(
                table,
                column,
                (other != best).idxmax(),
                "is ambiguous: the column could be day-first or month-first. Set date_order to "
                "dmy, mdy or ymd, or write dates as 2016-01-31.",
            )
    return parsed.reindex(table.index)
