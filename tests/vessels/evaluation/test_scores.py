import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats
from support.brute_force import CUBE, brute_distances, random_mask
from support.mask_files import block, save_volume, write_cohort

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.report.tables import as_printed
from neurovasc.vessels.evaluation.cohort import evaluate_vessels
from neurovasc.vessels.evaluation.observers import compare_observers
from neurovasc.vessels.evaluation.scores import score_vessels

DISTANCES = ["hd_mm", "mhd_mm", "hd95_mm", "cmd_mm"]
TUBE, SPECK = block(*np.s_[5:8, 5:8, :]), block(*np.s_[20:23, 20:23, 3:7])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("ending", ["", "_no_ring"])
def test_subvolume_scores_follow_the_definitions(seed, ending):
    rng = np.random.default_rng(seed)
    grid = Grid.axial((10, 14, 12), rng.uniform(0.3, 2, 3))
    drawn, found = random_mask(rng, grid.shape, 0.15), random_mask(rng, grid.shape, 0.5)
    drawn[3, 3, 3] = drawn[5, 9, 5] = found[3, 3, 3] = found[5, 9, 5] = True
    labels = np.zeros(grid.shape, np.uint8)
    labels[1:9, :7, 2:], labels[:, 7:13, :9] = 2, 5
    scores = score_vessels(*(Image(array, grid) for array in (drawn, found, labels)))

    scored = drawn | ~ndimage.binary_dilation(drawn, CUBE) if ending else np.ones_like(drawn)
    parts = [
        brute_distances(drawn & inside, found & inside, grid.spacing)
        for inside in (scored & (labels == 2), scored & (labels == 5))
    ]
    assert [scores.subvolumes[5][name + ending] for name in DISTANCES] == pytest.approx(parts[1])
    assert [scores.overall[name + ending] for name in DISTANCES] == pytest.approx(
        [*np.max(parts, axis=0)[:3], np.mean(parts, axis=0)[3]]
    )
    a, b = drawn[scored & (labels > 0)], found[scored & (labels > 0)]
    assert scores.overall["dice" + ending] == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))
    assert scores.overall["specificity" + ending] == pytest.approx((~a & ~b).sum() / (~a).sum())
    assert scores.overall["accuracy" + ending] == pytest.approx((a == b).mean())


def test_the_ring_hides_a_mask_that_is_one_voxel_too_wide():
    grid = Grid.axial(TUBE.shape, (1, 1, 1))
    wide = ndimage.binary_dilation(TUBE, CUBE)
    scores = score_vessels(Image(TUBE, grid), Image(wide, grid)).overall
    assert scores["dice"] == pytest.approx(2 * 9 / (9 + 25))
    assert (scores["dice_no_ring"], scores["hd_mm_no_ring"]) == (1, 0)


def test_a_subvolume_that_was_missed_makes_the_distance_missing():
    grid = Grid.axial(TUBE.shape, (1, 1, 1))
    labels = Image(np.broadcast_to(1 + np.arange(30)[:, None, None] // 10, TUBE.shape), grid)
    missed = score_vessels(Image(TUBE | SPECK, grid), Image(TUBE, grid), labels)
    assert np.isnan(missed.overall["hd_mm"])
    assert score_vessels(Image(TUBE, grid), Image(TUBE, grid), labels).overall["hd_mm"] == 0


def test_a_prediction_outside_a_cropped_reference_counts(tmp_path):
    rows = {
        "whole": {"reference": TUBE, "prediction": TUBE | SPECK},
        "cut": {
            "reference": save_volume(tmp_path / "cut.nii", TUBE, crop=True),
            "prediction": TUBE | SPECK,
        },
    }
    scores = evaluate_vessels(write_cohort(tmp_path, rows)).scores.astype(float)
    assert scores["fp"].tolist() == [SPECK.sum()] * 2
    np.testing.assert_allclose(scores.iloc[0], scores.iloc[1], rtol=1e-6)


def test_every_row_is_accounted_for(tmp_path):
    rows = {
        "007": {"reference": TUBE, "prediction": TUBE, "reference_origin": "model"},
        "empty": {"reference": TUBE, "prediction": block()},
        "crashed": {"reference": TUBE, "status": "failed", "reason": "motion"},
        "rejected": {"reference": TUBE, "prediction": SPECK},
        "mended": {"reference": TUBE, "prediction": SPECK},
        "lost": {"reference": TUBE, "prediction": "Jane Doe/mask.nii"},
        "undrawn": {"prediction": TUBE},
    }
    verdicts = {"rejected": {"decision": "reject"}, "mended": {"corrected": TUBE}}
    result = evaluate_vessels(
        write_cohort(tmp_path, rows), write_cohort(tmp_path, verdicts, "decisions.csv")
    )
    report = result.cases.report(result.scores).set_index("id")
    assert " ".join(report["status"]) == "ok ok failed rejected ok unusable unannotated"
    assert report.at["crashed", "reason"] == "motion"
    assert "Jane" not in report.to_csv()
    assert str(tmp_path) not in report.to_csv()

    summary = result.with_failures().set_index(["group", "measure"])
    assert summary.at[("Without failures, all voxels", "DSC"), "value"] == pytest.approx(2 / 3)
    assert summary.at[("With failures, all voxels", "DSC"), "value"] == pytest.approx(1 / 5)
    assert summary.at[("With failures, all voxels", "HD (mm)"), "missing"] == 2
    printed = as_printed(result.table3()).set_index("measure")["Overall"]
    assert (printed["n"], printed["HD (mm)"]) == ("3", "0.00 ± 0.00 (1 missing)")
    assert "model's own output: 1 of 3" in result.cases.describe()
    assert "corrected mask: 1." in result.cases.describe()


def test_a_cohort_without_one_usable_row_stops_with_the_cause(tmp_path):
    cohort = write_cohort(
        tmp_path, {"a": {"reference": TUBE, "prediction": TUBE, "region": block()}}
    )
    with pytest.raises(InputError, match="For id a: The region has 0 labels"):
        evaluate_vessels(cohort)


def test_observers_are_paired_by_scan(tmp_path):
    rng = np.random.default_rng(0)
    columns = "reference", "observer2", "prediction"
    rows = {
        f"p{n}": {c: TUBE | random_mask(rng, TUBE.shape, 0.01 * (n + 1)) for c in columns}
        for n in range(5)
    }
    del rows["p1"]["prediction"]
    rows["once"] = {"reference": TUBE, "prediction": TUBE}
    summary = compare_observers(write_cohort(tmp_path, rows)).table2()

    def dice(column):
        pairs = [(row["reference"], row[column]) for row in rows.values() if len(row) == 3]
        return [2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]

    found = summary[summary["measure"] == "DSC"].set_index("group")
    assert found["n"].tolist() == [5, 4, 4]
    expected = stats.ttest_rel(dice("prediction"), dice("observer2")).pvalue
    assert found.at["Method vs. observer 1", "p"] == pytest.approx(expected)
    assert pd.isna(found.at["Inter-observer", "p"])


def test_observers_are_compared_though_the_method_gave_nothing(tmp_path):
    rows = {"a": {"reference": TUBE, "observer2": TUBE}, "b": {"prediction": TUBE}}
    scores = compare_observers(write_cohort(tmp_path, rows)).scores
    assert scores[["comparison", "dice"]].to_numpy().tolist() == [["Inter-observer", 1]]


def test_a_scan_without_a_region_is_pointed_out(tmp_path):
    masks = {"reference": TUBE, "prediction": TUBE}
    result = evaluate_vessels(write_cohort(tmp_path, {"a": masks, "b": masks | {"region": TUBE}}))
    assert "scored whole: 1" in result.cases.describe()
