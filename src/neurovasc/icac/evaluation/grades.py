"""From a reader's blinded grades and their key to Table 3 of Bortsova et al. 2021."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac.evaluation.review import Region
from neurovasc.stats.paired import wilcoxon_grades
from neurovasc.tables.table import cell_error, find_column, numbers, read_table, texts

#: The answers to "which contour is more accurate?", and how far each favours red.
ANSWERS = {
    "red substantially": 2,
    "red slightly": 1,
    "equal": 0,
    "blue slightly": -1,
    "blue substantially": -2,
}
#: The rows of Table 3, by how far they favour the automatic contour.
GRADES = {
    2: "Automatic is substantially more accurate",
    1: "Automatic is slightly more accurate",
    0: "Both are equally accurate",
    -1: "Manual is slightly more accurate",
    -2: "Manual is substantially more accurate",
}
#: The columns of a file of grades. ``review`` ties it to one page, and so to one key.
COLUMNS = ("review", "region", "more_accurate", "assessable", "one_accurate")


def make_key(regions: Sequence[Region], review: str) -> pd.DataFrame:
    """The key that unblinds a page: each region's origin, and its automatic contour's colour."""
    return pd.DataFrame(
        {
            "review": review,
            "region": number,
            "id": region.id,
            "slice": region.candidate.slice,
            "side": region.candidate.side,
            "automatic": "red" if region.automatic_is_red else "blue",
            "false_positive_mm2": region.candidate.false_positive_mm2,
            "false_negative_mm2": region.candidate.false_negative_mm2,
        }
        for number, region in enumerate(regions, 1)
    )


def read_grades(grades: Path, key: Path | pd.DataFrame) -> pd.DataFrame:
    """The key's rows with the reader's answers, and ``grade``: 2 to -2 in favour of automatic.

    ``grade`` is NaN where the reader gave none, or said that the region cannot be assessed.
    """
    answers, table = read_table(grades), key if isinstance(key, pd.DataFrame) else read_table(key)
    if set(texts(answers, "review")) != set(texts(table, "review")):
        raise InputError(
            f"{grades.name} was graded on another page than this key belongs to. "
            "Name the key.csv that was written with the reader's review.html."
        )
    regions, graded = numbers(table, "region"), numbers(answers, "region")
    if (stray := graded.duplicated() | ~graded.isin(regions)).any():
        problem = "comes twice, or is not in the key. Give one reader's file, as it was saved."
        raise cell_error(answers, find_column(answers, "region"), stray.idxmax(), problem)

    result = pd.DataFrame({"region": regions.astype(int), "id": table[find_column(table, "id")]})
    result["automatic"] = _choice(table, "automatic", ["red", "blue"])
    for name in ("false_positive_mm2", "false_negative_mm2"):
        result[name] = numbers(table, name)
    for name, allowed in zip(COLUMNS[2:], [ANSWERS, ("yes", "no"), ("yes", "no")], strict=True):
        result[name] = regions.map(_choice(answers, name, ["", *allowed]).set_axis(graded)).fillna(
            ""
        )
    sign = np.where(result["automatic"] == "red", 1, -1)
    result["grade"] = (result["more_accurate"].map(ANSWERS) * sign).mask(
        result["assessable"] == "no"
    )
    return result


def count_grades(graded: pd.DataFrame) -> pd.DataFrame:
    """Table 3 as numbers: ``n``, the count of each grade, and the Wilcoxon ``P value``.

    "False positives" are the regions where the method missed no pixel, and "False negatives"
    those where it added none.
    """
    graded = graded.dropna(subset="grade")
    subsets = {
        "All": graded,
        "False positives": graded[graded["false_negative_mm2"] == 0],
        "False negatives": graded[graded["false_positive_mm2"] == 0],
    }
    return pd.DataFrame(
        {
            name: {
                "n": len(rows),
                **{label: (rows["grade"] == grade).sum() for grade, label in GRADES.items()},
                "P value": wilcoxon_grades(rows["grade"]),
            }
            for name, rows in subsets.items()
        }
    )


def count_answers(graded: pd.DataFrame) -> pd.Series:
    """How many regions were graded, and the answers to the two other questions."""
    gradable, unclear = graded["grade"].notna(), graded["assessable"] == "no"
    counts = {
        "Regions on the page": len(graded),
        "Not answered": (~gradable & ~unclear).sum(),
        "Could not be assessed": unclear.sum(),
        "Graded": gradable.sum(),
        "Graded, with neither contour accurate": (
            gradable & (graded["one_accurate"] == "no")
        ).sum(),
    }
    return pd.Series(counts, name="regions")


def _choice(table: pd.DataFrame, column: str, allowed: Sequence[str]) -> pd.Series:
    cells = texts(table, column).str.lower()
    if (wrong := ~cells.isin(allowed)).any():
        problem = f"is none of: {', '.join(filter(None, allowed))}. Write one of them."
        raise cell_error(table, find_column(table, column), wrong.idxmax(), problem)
    return cells
