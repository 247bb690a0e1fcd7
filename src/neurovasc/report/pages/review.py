"""The blinded page on which a reader compares manual and automatic contours."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac import CALCIUM_WINDOW
from neurovasc.icac.evaluation.grades import ANSWERS, COLUMNS, make_key
from neurovasc.icac.evaluation.review import Region
from neurovasc.io.output import output_folder
from neurovasc.report import cuts
from neurovasc.report.pages import raster
from neurovasc.report.pages.render import write_page
from neurovasc.tables.table import MISSING, write_table

# Each question's column, its text, and its answers by key.
_QUESTIONS = [
    ("assessable", "Does the picture let you assess the calcium?", {"y": "yes", "n": "no"}),
    ("one_accurate", "Is at least one contour accurate?", {"a": "yes", "x": "no"}),
    ("more_accurate", "Which contour is more accurate?", dict(zip("12345", ANSWERS, strict=True))),
]


def write_review(folder: Path, regions: Sequence[Region]) -> pd.DataFrame:
    """Write ``review.html`` for the reader and ``key.csv`` for the analyst, and return the key.

    The files of another review in ``folder`` are never replaced: its reader may be at work.
    """
    if not regions:
        raise InputError(
            "No half slice has masks that differ by the least area, so there is nothing to grade. "
            "Check that reference and prediction name different masks, or lower difference_mm2."
        )
    shown = [_blinded(region) for region in regions]
    review = "r" + hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:12]
    items = [{"stamp": f"{review} {number}", **item} for number, item in enumerate(shown, 1)]
    data: dict[str, Any] = {
        "file": "grades.csv",
        "columns": COLUMNS,
        "needed": COLUMNS[:2],
        "review": review,
    }
    data |= {"missing": sorted(MISSING), "items": items}
    key = make_key(regions, review)
    with output_folder(folder, f"review {review}", names=["review.html", "key.csv"]) as staging:
        write_table(key, staging / "key.csv")
        page = staging / "review.html"
        write_page(page, "review.html", title="Visual review", questions=_QUESTIONS, data=data)
    return key


def _blinded(region: Region) -> dict[str, Any]:
    """All that the page learns of a region: pixels and two sets of outlines, by colour alone."""
    red, blue = region.by_colour()
    return {
        "scan": raster.data_url(raster.grey(np.vstack(list(region.scan)), CALCIUM_WINDOW)),
        "slices": len(region.scan),
        "shape": region.scan.shape[1:],
        "target": region.target,
        "red": [_path(layer) for layer in red],
        "blue": [_path(layer) for layer in blue],
    }


def _path(mask: np.ndarray) -> str:
    return "".join(f"M{x0} {y0}L{x1} {y1}" for (y0, x0), (y1, x1) in cuts.outline(mask).tolist())
