import numpy as np
import pandas as pd

from neurovasc.book.pages.accuracy import calcium_by_thickness, calcium_in_brief, what_to_expect
from neurovasc.image import Grid, Image
from neurovasc.io.model import read_model
from neurovasc.pretrained.recipes.calcium.card import TRIALS_FILE
from neurovasc.report.figures.real_scans import ScoredHead
from neurovasc.resources import MODELS

CALCIUM = read_model(MODELS / "icac", "icac").card["accuracy"]


def counted(positive):
    return f"{positive.sum()} of {len(positive)} ({positive.mean():.0%})"


def test_the_counts_on_the_page_are_those_of_the_scans_behind_the_card():
    scans = pd.read_csv(MODELS / "icac" / TRIALS_FILE).query("not refused")
    definite = scans.query("reference_mm3 >= 10")
    none, erased = (scans[scans["kind"] == kind] for kind in ("none", "erased"))
    strict = none["found_mm3"] + none["uncertain_mm3"]
    volumes = definite["found_mm3"], none["found_mm3"], strict, erased["found_mm3"]
    shown = [cell for cell in calcium_by_thickness(CALCIUM)["All"] if " of " in cell]
    assert shown == [counted(found > 0) for found in volumes]

    by_head = calcium_in_brief(CALCIUM["by_head"], "head").set_index("Head")
    expected = {head: counted(rows["found_mm3"] > 0) for head, rows in definite.groupby("head")}
    shown = by_head["10 mm³ or more: called positive"]
    assert shown[shown != "—"].to_dict() == expected


def test_the_summary_spans_the_vessel_scans_that_were_scored():
    columns = ["thickness_mm", "dice", "lowest_dice"]
    trees = [(0.5, 0.7, 0.4), (1, 0.9, 0.8), (2.5, None, None), (5, 0.6, 0.5)]
    vessels = {"real_trees": [dict(zip(columns, row, strict=True)) for row in trees]}
    assert what_to_expect(CALCIUM, vessels, 5)["What to expect"].iloc[-1] == (
        "In simulation, Dice runs from 0.90 in slices of 1 mm to 0.60 in 5 mm. "
        "The worst scan has 0.40."
    )


def test_a_mark_on_an_uncertain_spot_is_no_error():
    grid = Grid.axial((1, 1, 5), 1.0)
    rows = [[1, 1, 0, 1, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]]
    mask, calcium, unsure = (Image(np.array([[row]], bool), grid) for row in rows)
    head = ScoredHead.compare("", mask, mask, calcium, unsure, grid.centre)
    where = {name: np.flatnonzero(kind.array).tolist() for name, kind in head.kinds.items()}
    assert where == {"found": [0], "false": [1], "missed": [2], "uncertain": [3]}
