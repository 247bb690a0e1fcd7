"""Decisions stay with their results, and corrections reach every measure."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results import GRID, LESIONS, toy_result, toy_scan, write_results

from neurovasc.errors import InputError
from neurovasc.icac.evaluation.lesions import cohort_lesions
from neurovasc.icac.evaluation.scores import evaluate_icac
from neurovasc.image import Grid, Image, reorient
from neurovasc.io.output import write_json
from neurovasc.io.results import STAMP, result_stamp, sample_digest
from neurovasc.io.write import write_image
from neurovasc.tables.cases import Cases
from neurovasc.tables.decisions import MEASURES, REJECTED, describe_quality, usable_rows
from neurovasc.tables.rows import read_rows
from neurovasc.tables.table import write_table

SCANS = {"a": toy_scan(0), "b": toy_scan(1), "none": toy_scan(2, {})}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_results(tmp_path_factory.mktemp("results"), SCANS)


def decide(table, **columns):
    return table[["id", STAMP]].assign(**columns)


def measures(kept, row):
    return [kept.at[row, name] for name in MEASURES]


def drawn(path, *boxes):
    array = np.zeros(GRID.shape, bool)
    for box in boxes:
        array[box] = True
    path.parent.mkdir(exist_ok=True)
    return write_image(Image(array, GRID), path)


def test_a_stamp_follows_the_scan_and_the_mask_but_not_the_axis_order():
    def stamp(scan, result_of=None):
        return result_stamp(scan, toy_result(result_of or scan))

    turned = reorient(SCANS["a"], Grid(GRID.shape, GRID.affine[:, [2, 0, 1, 3]]))
    assert stamp(turned) == stamp(SCANS["a"])
    fewer = toy_scan(0, {450: LESIONS[450]})
    others = [stamp(SCANS["b"]), stamp(SCANS["a"], fewer), stamp(toy_scan(3, {}))]
    assert len({stamp(SCANS["a"]), stamp(SCANS["none"]), *others}) == 5


def test_decisions_on_renumbered_scans_stop_and_name_them(table, tmp_path):
    saved = decide(table, decision=["reject", "accept", "accept"])
    assert usable_rows(table, saved)[1] == {REJECTED: 1}
    rerun = write_results(tmp_path, SCANS | {"a": SCANS["b"], "b": SCANS["a"]})
    # An older copy of the table, and one without files, are no way round it.
    for now in rerun, rerun.assign(**{STAMP: table[STAMP]}), rerun.drop(columns="prediction"):
        with pytest.raises(InputError, match=r"decisions on 'a', 'b' were made on other results"):
            usable_rows(now, saved)
    assert len(usable_rows(rerun, saved.assign(decision=["", "", "accept"]))[0]) == 3
    kept, excluded = usable_rows(rerun, saved.drop(columns=STAMP))
    assert excluded == {REJECTED: 1}
    assert "by id alone, for want of a result_stamp: 3" in describe_quality(kept, excluded)


@given(st.sets(st.integers(1, 3), min_size=1))
def test_removing_lesions_is_as_if_the_scan_never_had_them(table, removed):
    rest = {hu: box for n, (hu, box) in enumerate(LESIONS.items(), 1) if n not in removed}
    expected = toy_result(toy_scan(0, rest))
    saved = decide(table, removed=[" ".join(map(str, removed)), "", ""])
    kept, _ = usable_rows(table, saved)
    values = expected.values | {"present": str(bool(rest))}
    assert measures(kept, 0) == pytest.approx([values[name] for name in MEASURES])
    assert measures(kept, 1) == pytest.approx([111, 84, 27, "True", 118])  # 24 x 4 + 9 x 2 + 4 x 1
    case = Cases(table.assign(reference=table["prediction"]), saved).case(0)
    assert np.array_equal(case.read("prediction").array, expected.mask.array)


def test_a_removed_lesion_leaves_the_evaluations(table, tmp_path):
    reference = drawn(tmp_path / "r.nii", LESIONS[450], LESIONS[150])
    cohort, saved = table[:1].assign(reference=reference), decide(table[:1], removed="2")
    scores = evaluate_icac(cohort, decisions=saved).scores
    assert [
        scores[mask].at[0, "fp_mm3"] for mask in ("uncorrected", "prediction")
    ] == pytest.approx([27, 0])
    lesions = cohort_lesions(cohort, saved)[1].query("source != 'reference'")
    assert sorted(lesions["volume_mm3"]) == pytest.approx([12, 72])


def test_a_table_without_its_folders_takes_the_measures_that_the_page_saved(table):
    bare = table.drop(columns=["scan", "prediction"])
    saved = decide(table[:1], removed="1 2 3")
    with pytest.raises(InputError, match="id 'a': lesions were removed, but"):
        usable_rows(bare, saved)
    saved = saved.assign(**{f"corrected_{name}": 0 for name in MEASURES})
    assert measures(usable_rows(bare, saved)[0], 0) == pytest.approx([0, 0, 0, "False", 0])


@pytest.mark.parametrize(("removed", "cause"), [("4", "has 3 lesions"), ("1,2", "no list")])
def test_lesions_that_do_not_exist_stop(table, removed, cause):
    with pytest.raises(InputError, match=cause):
        usable_rows(table, decide(table[:1], removed=removed))


def test_a_corrected_mask_gives_all_measures_of_its_calcium(table, tmp_path):
    loose = drawn(tmp_path / "loose.nii", np.s_[5, 8:11, 5:9])  # lesion 2, and a soft column
    saved = decide(table[:2], decision="reject", corrected=[loose, drawn(tmp_path / "empty.nii")])
    write_table(saved, tmp_path / "decisions.csv")
    results = table.at[0, "prediction"].parents[1] / "results.csv"
    kept = read_rows(results, decisions=tmp_path / "decisions.csv", wanted=["agatston"]).table
    assert measures(kept, 0) == pytest.approx([27, 0, 27, "True", 18])
    assert measures(kept, 1) == pytest.approx([0, 0, 0, "False", 0])
    case = Cases(table.assign(reference=table["prediction"]), saved).case(0)
    assert case.read("prediction").volume == pytest.approx(27)


def test_two_corrected_masks_of_one_scan_stop(table, tmp_path):
    first, second = (drawn(tmp_path / f"{hu}.nii", LESIONS[hu]) for hu in (450, 250))
    annotated = table[:1].assign(corrected=first)
    kept, _ = usable_rows(annotated, decide(annotated, corrected=first))
    assert kept.at[0, "volume_mm3"] == pytest.approx(72)
    with pytest.raises(InputError, match="different corrected masks for 'a'"):
        usable_rows(annotated, decide(annotated, corrected=second))


def test_corrected_masks_of_other_scans_stop_together(table, tmp_path):
    annotation = drawn(tmp_path / "a/annotation.nii.gz", LESIONS[450])
    write_json(annotation.with_name("annotation.json"), {"scan": sample_digest(SCANS["a"])})
    saved = pd.DataFrame({"id": list(SCANS), "corrected": annotation})
    saved.loc[2, "corrected"] = shutil.copy(annotation, tmp_path / "copy.nii.gz")
    with pytest.raises(InputError, match=r"2\. .*\nid 'b'.*another scan.*\nid 'none': only 0%"):
        usable_rows(table, saved)
    assert usable_rows(table, saved[:1])[0].at[0, "volume_mm3"] == pytest.approx(72)


def test_a_corrected_vessel_mask_must_meet_the_methods_and_blanks_what_it_outdates(tmp_path):
    row = {"id": "a", "volume_mm3": "", "artery_mm3": "50"}
    row["prediction"] = drawn(tmp_path / "mask.nii.gz", np.s_[2, :, 4])
    write_json(tmp_path / "result.json", {"volume_mm3": None})
    near, far = (drawn(tmp_path / f"{x}.nii", np.s_[2, :20, x]) for x in (4, 9))
    kept, _ = usable_rows(pd.DataFrame([row | {"corrected": near}]))
    assert kept.at[0, "volume_mm3"] == pytest.approx(60) and np.isnan(kept.at[0, "artery_mm3"])
    with pytest.raises(InputError, match="hardly overlaps"):
        usable_rows(pd.DataFrame([row | {"corrected": far}]))


def test_the_correction_of_a_scan_without_a_result_must_lie_in_that_scan(table, tmp_path):
    row = {"id": "a", "scan": table.at[0, "scan"], "status": "failed", "volume_mm3": ""}
    inside = drawn(tmp_path / "inside.nii", np.s_[2, :20, 4])
    kept, _ = usable_rows(pd.DataFrame([row | {"corrected": inside}]))
    assert kept.at[0, "volume_mm3"] == pytest.approx(60)
    elsewhere = Image(np.ones((2, 2, 2), bool), Grid.axial((2, 2, 2), 2, (500, 0, 0)))
    with pytest.raises(InputError, match="does not overlap the scan"):
        usable_rows(pd.DataFrame([row | {"corrected": write_image(elsewhere, tmp_path / "x.nii")}]))
