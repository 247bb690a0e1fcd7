"""A visual review in which the observer and the readers are all simulated."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurovasc.book.examples.icac import example_cross_validation
from neurovasc.icac.evaluation.review import Region, ReviewSettings, one_side, squares
from neurovasc.image import reorient
from neurovasc.io.mask import read_mask
from neurovasc.simulate.reader import grade_contours
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table


def example_table() -> pd.DataFrame:
    """The example cross-validation with an imperfect ``reference``, and the ``truth`` beside it."""
    table = read_cohort(example_cross_validation())
    return table.rename(columns={"reference": "truth", "observer2": "reference"})


def example_grades(
    folder: Path, regions: Sequence[Region], key: pd.DataFrame, settings: ReviewSettings, seed: int
) -> list[Path]:
    """Write the files that two simulated readers, who half see the truth, would have saved."""
    table = example_table().set_index("id")
    seen = []
    for region in regions:
        row, chosen = table.loc[region.id], region.candidate
        whole = reorient(read_mask(row["truth"]))
        truth = squares(one_side(whole, region.head_frame, chosen.side), chosen, settings)
        red, blue = region.by_colour()
        seen.append((red[region.target], blue[region.target], truth[region.target]))
    paths = [folder / "grades.csv", folder / "grades_second.csv"]
    for number, path in enumerate(paths):
        answers = key[["review", "region"]].join(grade_contours(seen, seed + number))
        write_table(answers.assign(reader=f"simulated reader {number + 1}"), path)
    return paths
