import numpy as np
import pandas as pd

from neurovasc.book.pages.accuracy import in_columns, what_to_expect
from neurovasc.image import Grid, Image
from neurovasc.report.figures.real_scans import ScoredHead


def test_the_summary_weighs_scored_scans_and_omits_what_was_not_measured():
    thin = {"slices_mm": "1 to 2", "real_f1": 0.812, "definite_present_share": None}
    thin |= {"none_false_mm3": 1.26, "none_present_share": 0.05, "strict_present_share": 0.2}
    columns = ["thickness_mm", "scans", "refused", "dice", "lowest_dice"]
    trees = [(0.5, 4, 1, 0.9, 0.8), (1, 1, 0, 0.5, 0.5), (2.5, 2, 2, None, None), (5, 1, 0, 1, 1)]
    vessels = {"real_trees": [dict(zip(columns, row, strict=True)) for row in trees]}
    table = what_to_expect({"by_thickness": [thin]}, vessels, 5).set_index("Your scan")
    assert table["What to expect"].to_dict() == {
        "Plain CT, 1 to 2 mm": "F1 0.81 on real calcium. Of scans with none, 5% are called "
        "positive (20% if uncertain specks count), and the mean false volume is 1.3 mm³.",
        "4D CT, 0.5 to 1 mm": "Dice 0.80 in simulation, and 0.50 in the worst scan.",
        "4D CT, 2.5 to 5 mm": "Dice 1.00 in simulation, and 1.00 in the worst scan.",
    }


def test_shares_are_shown_as_percentages():
    rows = pd.DataFrame({"added_share": [0.25], "recall": [0.5], "other": [1]})
    table = in_columns(rows, {"added_share": "Added", "recall": "Recall"})
    assert table.to_dict("records") == [{"Added (%)": 25, "Recall": 0.5}]


def test_a_mark_on_an_uncertain_spot_is_no_error():
    grid = Grid.axial((1, 1, 5), 1.0)
    rows = [[1, 1, 0, 1, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]]
    mask, calcium, unsure = (Image(np.array([[row]], bool), grid) for row in rows)
    head = ScoredHead.compare("", mask, mask, calcium, unsure, grid.centre)
    where = {name: np.flatnonzero(kind.array).tolist() for name, kind in head.kinds.items()}
    assert where == {"found": [0], "false": [1], "missed": [2], "uncertain": [3]}
