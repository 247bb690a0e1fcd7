"""Column names, numbers and lists in the words and digits that a paper would print."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.table import column_key, find_column

#: Our own column names, where the plain rule of :func:`in_words` would not do.
NAMES = {
    "n": "n",
    "df": "Degrees of freedom",
    "f1": "F1",
    "f1_small": "F1, small lesions",
    "kvp": "Tube voltage (kVp)",
    "slice_mm": "Slice thickness (mm)",
    "agatston": "Agatston score",
    "hd95_mm": "95% HD (mm)",
    "failed_fits": "Resamples without a fit",
    "failed_draws": "Resamples without a value",
    "failed_resamples": "Resamples without a value",
    "item": "",
}
#: How a measure enters a model of risk.
FORMS = {
    "presence": "presence",
    "per_sd": "per SD",
    "log_per_sd": "per SD of log(1 + value)",
    "tertiles": "tertiles",
}
#: The ending of a column's name, and the unit that it stands for.
UNITS = {
    "mm3": "mm³",
    "mm2": "mm²",
    "mm": "mm",
    "cm": "cm",
    "ml": "mL",
    "hu": "HU",
    "percent": "%",
    "pct": "%",
    "s": "s",
    "seconds": "s",
    "days": "days",
    "weeks": "weeks",
    "months": "months",
    "years": "years",
    "mmhg": "mmHg",
    "kg_m2": "kg/m²",
    "kg": "kg",
    "mmol_l": "mmol/L",
    "mg_dl": "mg/dL",
}
_INITIALS = re.compile("auc|avd|bmi|cmd|ct|[ds]bp|fpv|hd|[hl]dl|hu|icac|icc|id|mhd|p|sd|wt[av]")


def name_and_unit(column: object) -> tuple[str, str]:
    """``left_mm3`` as ``("Left", "mm³")``. A name that is in words already stays as it is."""
    text = NAMES.get(str(column), str(column))
    if match := re.fullmatch(r"(.+) [(\[]([^()\[\]]+)[)\]]", text):
        return sentence_case(match[1]), match[2]
    if not re.fullmatch(r"\w+", text):
        return sentence_case(text), ""
    ending = next((end for end in UNITS if text.lower().endswith(f"_{end}")), "")
    words = text[: len(text) - len(ending)].replace("_", " ").split()
    words = [word.upper() if _INITIALS.fullmatch(word) else word for word in words]
    return sentence_case(" ".join(words)), UNITS.get(ending, "")


def in_words(column: object) -> str:
    """``left_mm3`` as ``Left (mm³)``."""
    name, unit = name_and_unit(column)
    return f"{name} ({unit})" if unit else name


def sentence_case(text: str) -> str:
    """With a capital, unless the first word is a symbol such as n, mm³ or kVp."""
    return text[0].upper() + text[1:] if re.match(r"(?!mm\b)[a-z]{2,}(\W|$)(?<!³)", text) else text


def decimals_for(values: Iterable[float]) -> int:
    """One number of decimals for all values: three digits of a typical one, two of a small one."""
    sizes = np.abs(np.fromiter(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-9)]
    if not len(sizes):
        return 0
    typical, smallest = np.floor(np.log10([np.median(sizes), sizes.min()]))
    most = int(np.clip(max(2 - typical, min(1 - smallest, 3)), 0, 6))
    exact = (d for d in range(most) if np.allclose(sizes, sizes.round(d), rtol=1e-9, atol=0))
    return next(exact, most)


def decimals_of_spread(values: np.ndarray) -> int:
    """The decimals that show two digits of the values' SD, and one at least if it is below 100."""
    spread = np.std(values) or 1.0
    return int(np.clip(1 - np.floor(np.log10(spread)), spread < 100, 6))


def number(value: float, decimals: int) -> str:
    """A number with that many decimals; nothing for a missing one."""
    if pd.isna(value):
        return ""
    return f"{value:z,.{decimals}f}".replace("inf", "∞")


def with_interval(value: float, low: float, high: float, decimals: int = 2, sign: str = "") -> str:
    """As ``1.53 (1.32, 1.86)``, with any ``sign`` after the value. A vast end is shown as none."""
    if pd.isna(value):
        return ""
    if pd.isna(low) or pd.isna(high):
        return number(value, decimals) + sign
    high = np.inf if high > 1e6 * max(abs(value), 1) else high
    return f"{number(value, decimals)}{sign} ({number(low, decimals)}, {number(high, decimals)})"


def p_value(p: float, prefix: bool = False) -> str:
    """As ``0.023`` or ``<0.001``; with ``prefix``, as ``P = 0.023`` or ``P < 0.001``."""
    text = "<0.001" if p < 0.001 else number(p, 3)
    if not prefix:
        return text
    return "P not defined" if pd.isna(p) else "P < 0.001" if p < 0.001 else f"P = {text}"


def listing(items: Iterable[str]) -> str:
    """As ``a, b and c``."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def account(total: int, analysed: int, left_out: Mapping[str, int], what: str = "rows") -> str:
    """How many were analysed, and how many were left out for each reason."""
    if total == analysed:
        return f"All {total:,} {what} of the table were analysed."
    reasons = listing(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"Of the table's {total:,} {what}, {analysed:,} were analysed. Left out: {reasons}."


class Labels:
    """What a page calls a user's columns: as the user says, or else the name in words."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        """``given`` holds texts such as ``"sbp=Systolic pressure (mmHg)"``."""
        self._given: dict[str, str] = {}
        column = None
        for item in given:
            if "=" in item:
                name, label = item.split("=", 1)
                column = column_key(name)
                self._given[column] = label.strip()
            elif column:  # a label with a comma in it has come in two pieces
                self._given[column] += f", {item}"
            else:
                raise InputError(f"labels: cannot read {item!r}. Write column=Name (unit).")

    def check(self, table: pd.DataFrame) -> None:
        """Stop at a label for a column that the table lacks."""
        for column in self._given:
            find_column(table, column)

    def suggest(self, column: str, label: str) -> None:
        """Use this label, unless the user gave one."""
        self._given.setdefault(column_key(column), label)

    def __call__(self, column: str) -> str:
        """The name with its unit."""
        return in_words(self._given.get(column_key(column), column))

    def unit(self, column: str) -> str:
        """The unit, or ``""`` if neither the label nor the column's name has one."""
        return name_and_unit(self(column))[1]

    def inline(self, column: str) -> str:
        """The name without its unit, for the middle of a sentence."""
        name = name_and_unit(self(column))[0]
        is_plain_word = re.match(r"[A-Z][a-z]+\b", name) and not name.startswith("Agatston")
        return name[0].lower() + name[1:] if is_plain_word else name
