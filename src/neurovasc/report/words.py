"""Column names, numbers and lists in the words and digits that a paper would print."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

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
        return _capitalised(match[1]), match[2]
    if not re.fullmatch(r"\w+", text):
        return _capitalised(text), ""
    ending = next((end for end in UNITS if text.lower().endswith(f"_{end}")), "")
    words = text[: len(text) - len(ending)].replace("_", " ").split()
    words = [word.upper() if _INITIALS.fullmatch(word) else word for word in words]
    return _capitalised(" ".join(words)), UNITS.get(ending, "")


def in_words(column: object) -> str:
    """``left_mm3`` as ``Left (mm³)``."""
    name, unit = name_and_unit(column)
    return f"{name} ({unit})" if unit else name


def _capitalised(text: str) -> str:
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


def number(value: float, decimals: int) -> str:
    """A number with that many decimals; nothing for a missing one."""
    if pd.isna(value):
        return ""
    return f"{value:z,.{decimals}f}".replace("inf", "∞")


def with_interval(value: float, low: float, high: float, decimals: int = 2) -> str:
    """As ``1.53 (1.32, 1.86)``. An end beyond a million is as good as none."""
    if pd.isna(value) or pd.isna(low) or pd.isna(high):
        return number(value, decimals)
    high = np.inf if high > 1e6 * max(abs(value), 1) else high
    return "{} ({}, {})".format(*(number(each, decimals) for each in (value, low, high)))


def p_value(p: float, prefix: bool = False) -> str:
    """As ``0.023`` or ``< 0.001``; with ``prefix``, as ``P = 0.023`` or ``P < 0.001``."""
    text = "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else number(p, 3)
    if not prefix:
        return text
    return "P not defined" if pd.isna(p) else f"P {text}" if p < 0.001 else f"P = {text}"


def listing(items: Iterable[str]) -> str:
    """As ``a, b and c``."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} and {last}" if others else last
