"""The papers' own numbers, as printed, from ``data_manifest/published/``."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
import yaml

from neurovasc.resources import MANIFEST

_NUMBER = re.compile(r"-?\d*\.?\d+")


@dataclass(frozen=True)
class Published:
    """One number, table or figure of a paper. ``text`` is empty for a whole table or figure."""

    key: str
    paper: str  # the key of its BibTeX entry
    place: str
    what: str
    text: str = ""

    def __str__(self) -> str:
        return self.text

    @property
    def numbers(self) -> list[float]:
        """All numbers of the text: value and SD, value and interval, or count and percentage."""
        return numbers_in(self.text)

    @property
    def value(self) -> float:
        """The first number of the text, in the printed unit: 83.8 for ``83.8%``."""
        return self.numbers[0]


def numbers_in(text: str) -> list[float]:
    """The numbers in a printed cell such as ``0.91 ± 0.07``."""
    return [float(number) for number in _NUMBER.findall(text)]


@cache
def _entries() -> dict[str, dict[str, Any]]:
    entries = {}
    for file in sorted((MANIFEST / "published").glob("*.yml")):
        # The base loader keeps every value as text, and so the printed number of digits.
        for key, entry in yaml.load(file.read_text(encoding="utf-8"), yaml.BaseLoader).items():
            entries[key] = {**entry, "paper": file.stem}
    return entries


def published_keys() -> list[str]:
    """Every key, in the order of the papers."""
    return list(_entries())


def published(key: str) -> Published:
    """The entry of a key such as ``"meijs.dice"`` or ``"bortsova.icc"``."""
    entry = _entries()[key]
    if "cell" in entry:
        table, row, column = entry["cell"]
        text, place = published_table(table).at[row, column], _entries()[table]["place"]
        return Published(key, entry["paper"], place, entry["what"], text)
    return Published(key, entry["paper"], entry["place"], entry["what"], entry.get("value", ""))


def published_table(key: str, number: int | None = None) -> pd.DataFrame:
    """A table as printed, indexed by its row labels.

    With ``number``, each cell is that one of its numbers (0: the mean or count, 1: the SD or
    percentage), or NaN if it has none.
    """
    entry = _entries()[key]
    table = pd.DataFrame.from_dict(entry["rows"], orient="index", columns=entry["columns"])
    if number is None:
        return table
    return table.map(lambda text: dict(enumerate(numbers_in(text))).get(number, float("nan")))


def published_values(*keys: str) -> pd.DataFrame:
    """A table of single values, each with its place in the paper, to set beside a run's own."""
    rows = [(entry.what, entry.text, entry.place) for entry in map(published, keys)]
    return pd.DataFrame(rows, columns=["quantity", "published", "place"])


def is_published_table(key: str) -> bool:
    """Whether the key has cells for :func:`published_table`."""
    return "rows" in _entries()[key]
