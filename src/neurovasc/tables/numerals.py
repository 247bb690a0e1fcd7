"""Numbers as they are typed in different countries. ``1,234`` is read only where the rest of the
column or table shows what the comma means."""

import math
import re
from collections.abc import Collection, Iterable

_SPACED = re.compile(r"[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?")
_FORMS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[str, float]:
    """The value of the text under each decimal mark, point or comma, with which it is a number."""
    text = text.replace("−", "-")
    if _SPACED.fullmatch(text):
        text = re.sub(r"[\s'’]", "", text)
    found = {
        mark: float(text.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if _FORMS[mark].fullmatch(text)
    }
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def value(text: str, mark: str) -> float:
    """The text's value, under this decimal mark if it has two; NaN if it is no number."""
    found = readings(text)
    return found.get(mark, next(iter(found.values()), math.nan))


def mark_shown(cells: Iterable[str]) -> str:
    """The decimal mark that numbers such as 12,5 show; ``""`` if they show none, or both."""
    shown = {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
    return shown.pop() if len(shown) == 1 else ""


def decimal_mark(cells: Collection[str], of_file: str) -> str:
    """The mark with which a column has one plain reading, or ``""`` if it has two."""
    if own := mark_shown(cells):
        return own
    used = {mark for mark in ".," if any(mark in text for text in cells)}
    whole = [int(text) for text in cells if text.isdecimal()]
    if len(used) == 1 and max(whole, default=0) >= 1000:  # so thousands are not set apart here
        return used.pop()
    # 365, 730 and 912 beside 1.234 may be days, whatever the rest of the file says.
    return of_file if used <= {of_file} and sum(number >= 100 for number in whole) < 3 else ""
