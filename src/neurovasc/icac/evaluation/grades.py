"""From a reader's blinded grades and their key to Table 3 of Bortsova et al. 2021."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.stats.inter_rater import cohens_kappa

from neurovasc.errors import InputError
from neurovasc.icac.evaluation.review import Region, case_stamp, read_case
from neurovasc.progress import track
from neurovasc.stats.paired import wilcoxon_grades
from neurovasc.tables.cases import Cases
from neurovasc.tables.table import (
    cell_error,
    find_column,
    listed,
    numbers,
    optional_column,
    read_table,
    texts,
)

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
COLUMNS = ("review", "region", "more_accurate", "assessable", "one_accurate", "reader")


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
            "stamp": region.stamp,
        }
        for number, region in enumerate(regions, 1)
    )


def check_key(key: Path, cases: Cases) -> None:
    """Stop unless each region of a key comes from the scan and masks that its id has now."""
    table = read_table(key)
    if not optional_column(table, "stamp"):
        return
    rows = dict(zip(cases.table["id"], cases.table.index, strict=True))
    misfits = [
        name
        for name, stamp in zip(table["id"], track(texts(table, "stamp"), "Checking"), strict=True)
        if name not in rows or stamp != case_stamp(*read_case(cases.case(rows[name])))
    ]
    if misfits:
        raise InputError(
            f"{key.name}: the regions of {listed(misfits, 50)} were cut from other scans or masks "
            "than the cohort has under these ids. Name the cohort and the decisions that the page "
            "was made from, or no cohort."
        )


def read_grades(grades: Path | Sequence[Path], key: Path | pd.DataFrame) -> pd.DataFrame:
    """The key's rows for each ``reader``, with the answers and ``grade``: 2 to -2 for automatic.

    Each file is one reader's. ``grade`` is NaN unless the region could be assessed and all three
    questions were answered.
    """
    table = key if isinstance(key, pd.DataFrame) else read_table(key)
    files = [grades] if isinstance(grades, Path) else grades
    parts = [_read_one(path, table, f"reader {n}") for n, path in enumerate(files, 1)]
    graded = pd.concat(parts, ignore_index=True)
    if (twice := graded.duplicated(["reader", "region"])).any():
        raise InputError(
            f"Two files hold the grades of {graded['reader'][twice.idxmax()]!r}. Give each "
            "reader's last file, or change the reader column of one."
        )
    return graded


def _read_one(grades: Path, table: pd.DataFrame, unnamed: str) -> pd.DataFrame:
    answers = read_table(grades)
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
    column = optional_column(answers, "reader")
    readers = set(answers[column] if column else [""])
    if len(readers) > 1:
        raise InputError(f"{grades.name}: names several readers. Give each reader's own file.")
    result["reader"] = readers.pop() or unnamed
    result["automatic"] = _choice(table, "automatic", ["red", "blue"])
    for name in ("false_positive_mm2", "false_negative_mm2"):
        result[name] = numbers(table, name)
    for name, allowed in zip(COLUMNS[2:5], [ANSWERS, ("yes", "no"), ("yes", "no")], strict=True):
        result[name] = regions.map(_choice(answers, name, ["", *allowed]).set_axis(graded)).fillna(
            ""
        )
    sign = np.where(result["automatic"] == "red", 1, -1)
    complete = (result["assessable"] == "yes") & (result["one_accurate"] != "")
    result["grade"] = (result["more_accurate"].map(ANSWERS) * sign).where(complete)
    return result


def count_grades(graded: pd.DataFrame) -> pd.DataFrame:
    """One reader's Table 3 as numbers: ``n``, each grade's count, and the Wilcoxon ``P value``.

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
        "Not answered, or only in part": (~gradable & ~unclear).sum(),
        "Could not be assessed": unclear.sum(),
        "Graded": gradable.sum(),
        "Graded, with neither contour accurate": (
            gradable & (graded["one_accurate"] == "no")
        ).sum(),
    }
    return pd.Series(counts, name="regions")


def reader_agreement(graded: pd.DataFrame) -> pd.DataFrame:
    """For each pair of readers, how well they agree on the regions that both graded.

    ``weighted_kappa`` is Cohen's, with linear weights over the five grades, and ``low`` and
    ``high`` are its large-sample 95% interval, cut to kappa's range of -1 to 1. It is NaN where
    chance alone would agree as well.
    """
    grades = graded.pivot(index="region", columns="reader", values="grade")
    rows = []
    for pair in combinations(graded["reader"].unique(), 2):
        first, second = (column for _, column in grades[list(pair)].dropna().items())
        if first.empty:
            rows.append({"readers": " and ".join(pair), "regions": 0})
            continue
        counts = np.histogram2d(first, second, bins=np.arange(-2.5, 3))[0]
        with np.errstate(all="ignore"):
            kappa = cohens_kappa(counts, wt="linear")
        rows.append(
            {
                "readers": " and ".join(pair),
                "regions": len(first),
                "same_grade_percent": 100 * (first == second).mean(),
                "same_preference_percent": 100 * (np.sign(first) == np.sign(second)).mean(),
                "weighted_kappa": kappa.kappa,
                "low": np.maximum(kappa.kappa_low, -1),
                "high": np.minimum(kappa.kappa_upp, 1),
            }
        )
    return pd.DataFrame(rows)


def _choice(table: pd.DataFrame, column: str, allowed: Sequence[str]) -> pd.Series:
    cells = texts(table, column).str.lower()
    if (wrong := ~cells.isin(allowed)).any():
        problem = f"is none of: {', '.join(filter(None, allowed))}. Write one of them."
        raise cell_error(table, find_column(table, column), wrong.idxmax(), problem)
    return cells
