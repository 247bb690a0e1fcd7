"""Numbers as they are typed in different countries. ``1,234`` is read only where the rest of the
column or table shows what the comma means."""

import math
import re
from collections.abc import Iterable, Sequence

_SPACED = re.compile(r"[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?")
_FORMS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_MISSING_CODE = re.compile(r"(-1|-9+|9{3,})([.,]0)?")  # pandas writes -99 as -99.0


class NumeralError(ValueError):
    """A cell that cannot be read as one number."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(text, problem)
        self.text, self.problem = text, problem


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


def _marks_shown(found: Iterable[dict[str, float]]) -> set[str]:
    return {mark for options in found if len(options) == 1 for mark in options}


def parse_column(
    cells: Sequence[str], table: Iterable[Iterable[object]], delimiter: str
) -> dict[str, float]:
    """The value of each distinct cell of a column. ``table`` yields all columns, as evidence."""
    found = {text: readings(text) for text in cells}
    for text, options in found.items():
        if not options:
            raise NumeralError(
                text, "is not a number. Write the number alone, or empty the cell if it is missing."
            )
    doubtful = [text for text, options in found.items() if len(set(options.values())) > 1]
    mark = _decimal_mark(found, doubtful, table, delimiter) if doubtful else "."
    values = {
        text: options.get(mark, *list(options.values())[:1]) for text, options in found.items()
    }
    _refuse_missing_codes(values)
    return values


def _decimal_mark(
    found: dict[str, dict[str, float]],
    doubtful: list[str],
    table: Iterable[Iterable[object]],
    delimiter: str,
) -> str:
    shown = _marks_shown(found.values())
    if len(shown) == 1:
        return shown.pop()
    used = {"," if "," in text else "." for text in doubtful}
    if not shown and len(used) == 1:
        mark = used.pop()
        whole = [text for text in found if text.isdigit() and int(text)]
        if any(len(text) > 3 for text in whole):  # so thousands are not set apart here
            return mark
        # 365, 730 and 912 beside 1.234 are days, whatever the rest of the table says.
        if sum(int(text) >= 100 for text in whole) < 3:
            elsewhere = _marks_shown(readings(str(cell)) for column in table for cell in column)
            if elsewhere == {mark} or (mark == "." and not delimiter):  # numbers of Excel or SPSS
                return mark
            # Semicolons come with decimal commas, so there even one such number is a warning.
            customary = delimiter == ";" if mark == "," else not (delimiter == ";" and whole)
            if customary and (not elsewhere or (mark in elsewhere and not whole)):
                return mark
    low, high = sorted(found[doubtful[0]].values(), key=abs)
    raise NumeralError(
        doubtful[0],
        f"could be {low:g} or {high:.0f}. Save the column without thousands separators, "
        "or with one decimal more.",
    )


def _refuse_missing_codes(values: dict[str, float]) -> None:
    """Stop at -1 or -99 among positive values, or at 999 far above all others."""
    rest = [value for text, value in values.items() if not _MISSING_CODE.fullmatch(text)]
    for text in filter(_MISSING_CODE.fullmatch, values):
        code = values[text]
        enough = len(rest) > (10 if code == -1 else 1)  # -1 is also a grade on a short scale
        if enough and (min(rest) >= 0 if code < 0 else code > 5 * max(map(abs, rest))):
            odd = "negative, unlike the others" if code < 0 else "far above the others"
            raise NumeralError(
                text,
                f"is {odd}, and looks like a code for a missing value. Empty such cells; "
                f"if it is a measurement, write it as {code:.2f}, in a CSV file or as text.",
            )
