"""One printed number set against its recomputation, with allowance for rounding."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Literal

import pandas as pd

from neurovasc.manifest.published import Published

Verdict = Literal["agrees", "differs", "remark"]
Span = tuple[float, float]


@dataclass(frozen=True)
class Check:
    """``meaning`` says what a difference changes, or what a remark is about."""

    place: str
    claim: str
    printed: str
    recomputed: str
    verdict: Verdict
    meaning: str = ""
    key: str = ""  # of the published value, if the ledger should show this check beside it
    inputs: tuple[str, ...] = ()  # the keys of published values that the ledger lists as used here


def verdict(holds: object) -> Verdict:
    """The word for a test's outcome."""
    return "agrees" if holds else "differs"


def span(text: str, number: int = 0) -> Span:
    """The values that round to one of the numbers in a printed text."""
    digits = re.findall(r"\d*\.?\d+", text)[number]
    half = 0.5 * 10.0 ** -len(digits.partition(".")[2])
    return float(digits) - half, float(digits) + half


def implied(function: Callable[..., float], *spans: Span) -> Span:
    """The range of a function that is monotone in each argument, over rounded inputs."""
    values = [function(*corner) for corner in itertools.product(*spans)]
    return min(values), max(values)


def overlap(first: Span, second: Span) -> bool:
    """Whether two ranges share a value."""
    return first[0] <= second[1] and second[0] <= first[1]


def share(place: str, claim: str, text: str, total: float, meaning: str = "") -> Check:
    """A count and its percentage, printed as ``149 (55.6%)``, against their total."""
    count = sum(span(text)) / 2
    percent = 100 * count / total
    holds = overlap(span(text, -1), (percent, percent))
    recomputed = f"{count:.0f} / {total:.0f} = {percent:.1f}%"
    return Check(place, claim, text, recomputed, verdict(holds), "" if holds else meaning)


def entry_share(entry: Published, total: float, meaning: str = "") -> Check:
    """:func:`share` of a published value."""
    return replace(share(entry.place, entry.what, entry.text, total, meaning), key=entry.key)


def total(place: str, claim: str, printed: float, *parts: float, key: str = "") -> Check:
    """A count against the sum of its parts."""
    terms = " + ".join(f"{part:.0f}" for part in parts).replace("+ -", "− ")
    recomputed = f"{terms} = {sum(parts):.0f}"
    return Check(
        place, claim, f"{printed:.0f}", recomputed, verdict(sum(parts) == printed), key=key
    )


def as_table(checks: Iterable[Check]) -> pd.DataFrame:
    """A row for each check."""
    return pd.DataFrame(map(asdict, checks))
