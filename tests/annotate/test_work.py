"""Starting, saving and resuming, without a window."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.results import toy_scan, write_results
from support.scans import phantom
from support.vessel_cases import small_case

from neurovasc.annotate import open_scan
from neurovasc.annotate.open_scan import Options
from neurovasc.annotate.session import start_work, summary
from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.decisions import usable_rows
from neurovasc.tables.table import numbers, write_table

PLAIN, FROM_MODEL = Options("icac"), Options("icac", from_model=True)
GRID = Grid.axial((10, 40, 40), (2, 1, 1))
LEFT, RIGHT = np.s_[2, 10:12, 28:31], np.s_[7, 10:12, 9:12]


def mask(*boxes):
    array = np.zeros(GRID.shape, bool)
    for box in boxes:
        array[box] = True
    return Image(array, GRID)


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Stored in another axis order, with a lesion of 12 mm³ on each side. It is no head."""
    monkeypatch.setattr(open_scan, "find_head_frame", lambda *_: np.eye(4))
    array = np.random.default_rng(0).integers(-20, 60, GRID.shape, np.int16)
    array[mask(LEFT, RIGHT).array] = 250
    grid = Grid((40, 10, 40), GRID.affine[:, [2, 0, 1, 3]])
    turned = Image(array.transpose(2, 0, 1), grid).crop(np.s_[::-1, :, :])
    return write_image(turned, tmp_path / "scan.nii")


def paint(work, box):
    # The window's slices run from the top down.
    work.case.mark("paint", np.nonzero(mask(box).array[::-1]))


def test_work_is_saved_on_the_scans_grid_resumed_and_copied(scan, tmp_path):
    out = tmp_path / "out"
    work = start_work(scan, out, PLAIN)
    work.flush()
    assert not out.exists()
    paint(work, np.s_[2, 8:14, 25:35])  # round the lesion, where nothing exceeds 130 HU
    assert (work.case.measures()["left_mm3"], work.case.measures()["right_mm3"]) == (12, 0)
    work.flush()
    saved = out / "annotation.nii.gz"
    assert read_mask(saved).grid.matches(read_scan(scan).grid)
    assert np.array_equal(read_mask(saved, GRID).array, mask(LEFT).array)

    work = start_work(out / "annotations.csv", out, PLAIN)
    paint(work, RIGHT)
    work.flush()
    assert read_mask(saved).volume == 24
    assert read_cohort(out / "annotations.csv").at[0, "reference"] is None
    assert "press Finished" in summary(work.store)
    work.finish()
    assert read_cohort(out / "annotations.csv").at[0, "reference"] == saved
    assert [read_mask(copy).volume for copy in out.glob("earlier/*/annotation.nii.gz")] == [12]
    assert read_cohort(out / "annotations.csv").at[0, "reference_origin"] == "blank"


def test_the_same_command_resumes_and_another_mask_starts_anew(scan, tmp_path):
    given = Options("icac", mask=write_image(mask(LEFT), tmp_path / "left.nii"))
    work = start_work(scan, tmp_path / "out", given)
    paint(work, RIGHT)
    work.flush()
    assert start_work(scan, tmp_path / "out", given).case.mask.volume == 24
    other = Options("icac", mask=write_image(mask(RIGHT), tmp_path / "right.nii"))
    case = start_work(scan, tmp_path / "out", other).case
    assert (case.mask.volume, case.saved.origin) == (12, "mask")


def test_work_never_resumes_on_another_scan(scan, tmp_path):
    start_work(scan, tmp_path / "out", PLAIN).finish()
    with pytest.raises(InputError, match="another scan"):
        start_work(write_image(phantom(), tmp_path / "other.nii"), tmp_path / "out", PLAIN)


def test_the_models_mask_is_recognised_as_such(scan, tmp_path):
    path = write_image(mask(LEFT), tmp_path / "result/mask.nii.gz")
    path.with_name("result.json").write_text('{"made_from": {}}')
    start_work(scan, tmp_path / "out", Options("icac", mask=path)).finish()
    assert read_cohort(tmp_path / "out/annotations.csv").at[0, "reference_origin"] == "model"


def test_corrections_reach_the_statistics_and_spare_an_independent_reference(scan, tmp_path):
    found, truth = (
        write_image(mask(b), tmp_path / f"{n}.nii") for n, b in enumerate([LEFT, RIGHT])
    )
    table = pd.DataFrame({"id": ["a", "broken", "c", "d"], "prediction": found, "age": 70})
    table = table.assign(scan=[scan, tmp_path / "gone.nii", scan, scan], volume_mm3=12, right_mm3=0)
    write_table(table.assign(reference=[truth, None, None, None]), tmp_path / "results.csv")
    work = start_work(tmp_path / "results.csv", tmp_path / "out", FROM_MODEL)
    paint(work, RIGHT)
    work.finish()
    work.go(1)
    assert (work.case.id, "broken" in work.case.note) == ("c", True)
    paint(work, RIGHT)
    work.finish()
    work.go(3)
    paint(work, RIGHT)
    work.flush()

    kept, _ = usable_rows(read_cohort(tmp_path / "out/annotations.csv"))
    first, third, last = (tmp_path / "out" / name / "annotation.nii.gz" for name in "acd")
    assert kept["reference"].tolist() == [truth, None, third, None]
    assert kept["reference_origin"].tolist() == ["", "", "model", ""]
    assert kept["prediction"].tolist() == [first, found, found, last]
    assert numbers(kept, "volume_mm3").tolist() == [24, 12, 24, 24]
    assert numbers(kept, "right_mm3").tolist() == [12, 0, 12, 12]
    assert kept["annotation"].tolist() == ["finished", "", "finished", "in progress"]
    assert start_work(tmp_path / "results.csv", tmp_path / "out", FROM_MODEL).case.id == "c"


def test_lesions_removed_in_quality_control_do_not_come_back(tmp_path):
    table = write_results(tmp_path, {"a": toy_scan(0)})  # lesions of 72, 27 and 12 mm³
    results, decisions = tmp_path / "results.csv", tmp_path / "decisions.csv"
    write_table(table[["id", "result_stamp"]].assign(removed="2"), decisions)
    informed = Options("icac", from_model=True, decisions=decisions)
    start_work(results, tmp_path / "informed", informed).finish()
    kept, _ = usable_rows(read_cohort(tmp_path / "informed/annotations.csv"), decisions)
    assert kept.at[0, "volume_mm3"] == pytest.approx(84)

    work = start_work(results, tmp_path / "unaware", FROM_MODEL)
    work.finish()
    with pytest.raises(InputError, match="still holds lesion 2, which was removed"):
        usable_rows(read_cohort(tmp_path / "unaware/annotations.csv"), decisions)
    work.reopen()
    work.case.mark("trim", np.nonzero(work.case.mask.array[..., :6]), remove=True)
    work.flush()  # two thirds of that lesion are now meant to stay
    kept, _ = usable_rows(read_cohort(tmp_path / "unaware/annotations.csv"), decisions)
    assert kept.at[0, "volume_mm3"] == pytest.approx(84 + 18)

    write_results(tmp_path, {"a": toy_scan(1)})
    with pytest.raises(InputError, match="made on other results"):
        start_work(results, tmp_path / "later", informed)


def test_the_table_names_the_exposures_and_forgets_removed_subvolumes(tmp_path):
    case, table, out = small_case(1), tmp_path / "cohort.csv", tmp_path / "out"
    write_image(case.series, tmp_path / "scan.nii")
    write_image(case.region, tmp_path / "region.nii")
    table.write_text("id,scan,region\na,scan.nii,region.nii\n")
    options = Options("vessels", exposures="equal")
    work = start_work(table, out, options)
    assert work.case.region.array.any()
    work.case.region.array[:] = 0
    work.finish()
    row = read_cohort(out / "annotations.csv").iloc[0]
    assert (row["exposures"], row["region"]) == ("equal", None)
    assert not start_work(table, out, options).case.region.array.any()


def test_a_reopened_scan_is_no_reference_even_in_its_own_table(scan, tmp_path):
    table = tmp_path / "out/annotations.csv"
    start_work(scan, table.parent, PLAIN).finish()
    start_work(table, table.parent, PLAIN).reopen()
    assert read_cohort(table).at[0, "reference"] is None


def test_without_a_skull_base_no_side_is_guessed(scan, tmp_path, monkeypatch):
    monkeypatch.undo()
    work = start_work(scan, tmp_path / "out", PLAIN)
    paint(work, LEFT)
    work.finish()
    row = pd.read_csv(tmp_path / "out/annotations.csv").iloc[0]
    assert row["annotation_volume_mm3"] == 12 and np.isnan(row["annotation_left_mm3"])
    assert "left and right are not measured" in work.case.note


def test_opening_mends_a_table_that_is_behind_its_masks(scan, tmp_path):
    table = tmp_path / "out/annotations.csv"
    work = start_work(scan, table.parent, PLAIN)
    paint(work, LEFT)
    work.flush()
    older = table.read_bytes()
    paint(work, RIGHT)
    work.flush()
    table.write_bytes(older)  # as if killed between the mask and the table
    os.utime(table, (0, 0))
    start_work(scan, table.parent, PLAIN)
    assert pd.read_csv(table).at[0, "annotation_volume_mm3"] == 24

    write_image(mask(RIGHT), table.with_name("annotation.nii.gz"))  # by another program
    start_work(scan, table.parent, PLAIN)
    assert pd.read_csv(table).loc[0, ["annotation_left_mm3", "annotation_right_mm3"]].tolist() == [
        0,
        12,
    ]


def test_the_sides_that_the_first_release_saved_are_measured_again(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "released/0.1.0", tmp_path / "study")
    table, facts = study / "annotations/annotations.csv", study / "annotations/007/annotation.json"
    wrong = {"volumes": {"left_mm3": 100.0, "right_mm3": 98.72}}
    facts.write_text(json.dumps(json.loads(facts.read_text()) | wrong))
    before = facts.with_name("annotation.nii.gz").read_bytes()
    start_work(table, table.parent, PLAIN)
    row = pd.read_csv(table).iloc[0]
    assert (row["corrected_left_mm3"], row["corrected_right_mm3"]) == pytest.approx((198.72, 0))
    assert row["corrected_agatston"] > 0 and row["annotation"] == "finished"
    assert facts.with_name("annotation.nii.gz").read_bytes() == before


def test_a_failed_write_is_reported_and_tried_again(scan, tmp_path):
    work = start_work(scan, tmp_path / "out", PLAIN)
    (tmp_path / "out").write_text("in the way")
    paint(work, LEFT)
    with pytest.raises(OSError, match="exists"):
        work.flush()
    (tmp_path / "out").unlink()
    work.flush()
    assert read_mask(tmp_path / "out/annotation.nii.gz").volume == 12
