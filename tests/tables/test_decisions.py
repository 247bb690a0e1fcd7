import numpy as np
import pytest

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.write import write_image
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.decisions import FAILED, REJECTED, describe_quality, usable_rows
from neurovasc.tables.reading import Reading
from neurovasc.tables.rows import read_rows
from neurovasc.tables.table import numbers, read_table

RESULTS = """id,status,reason,prediction,volume_mm3,left_mm3,right_mm3
007,ok,,a.nii,10.5,10.5,0
b,ok,,b.nii,20,5,15
c,failed,no skull base,,,,
d,ok,,d.nii,40,20,20
"""


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def table(tmp_path):
    write_image(
        Image(np.ones((2, 2, 3), bool), Grid.axial((2, 2, 3), (2, 1, 1))), tmp_path / "m.nii"
    )
    return read_cohort(write(tmp_path / "results.csv", RESULTS))


def test_failed_and_rejected_rows_are_counted(table, tmp_path):
    path = write(tmp_path / "d.csv", "ID;Decision\n007;Rejected\nc;reject\nb;accept\nz;reject\n")
    kept, excluded = usable_rows(table, path)
    assert list(kept["id"]) == ["b", "d"]
    assert excluded == {FAILED: 1, REJECTED: 1}
    assert "without a decision: 1" in describe_quality(kept, excluded)


def test_a_corrected_mask_brings_a_row_back_with_its_own_volume(table, tmp_path):
    path = write(tmp_path / "sub/d.csv", "id,decision,corrected\nb,reject,../m.nii\nc,,../m.nii\n")
    kept, excluded = usable_rows(table, path)
    assert not excluded
    assert numbers(kept, "volume_mm3").tolist() == [10.5, 24, 24, 40]
    assert numbers(kept, "left_mm3").isna().tolist() == [False, True, True, False]
    assert kept["prediction"].tolist()[1:3] == [tmp_path / "m.nii"] * 2
    assert set(kept["status"]) == {"ok"}
    assert table.at[1, "volume_mm3"] == "20"


def test_sides_count_only_while_they_add_up(table, tmp_path):
    table["corrected"] = [tmp_path / "m.nii", tmp_path / "m.nii", None, None]
    table["corrected_left_mm3"], table["corrected_right_mm3"] = (
        ["4", "4", "", ""],
        ["20", "1", "", ""],
    )
    right = numbers(usable_rows(table)[0], "right_mm3")
    assert right.tolist() == pytest.approx([20, np.nan, 20], nan_ok=True)


def test_a_mask_is_never_scored_against_itself(table, tmp_path):
    table["corrected"] = table["reference"] = [tmp_path / "m.nii", None, None, None]
    kept, _ = usable_rows(table)
    assert kept.at[0, "prediction"] == tmp_path / "a.nii"
    assert float(kept.at[0, "volume_mm3"]) == 24


def test_a_users_own_columns_are_left_alone(tmp_path):
    table = read_table(write(tmp_path / "t.csv", "id,status,corrected\na,1,yes\nb,0,3.5\n"))
    kept, excluded = usable_rows(table)
    assert kept.equals(table)
    assert not excluded


def test_a_clinical_status_is_no_failure_to_process(tmp_path):
    table = read_table(write(tmp_path / "t.csv", "id,status\na,recanalised\nb,failed\n"))
    assert len(usable_rows(table)[0]) == 2


def test_a_scan_that_an_evaluation_left_out_stays_out(tmp_path):
    rows = read_rows(write(tmp_path / "t.csv", "id,status,x\na,ok,1\nb,rejected,2\nc,failed,0\n"))
    assert (list(rows.table["id"]), rows.excluded) == (["a"], {FAILED: 1, REJECTED: 1})


@pytest.mark.parametrize("order", [1, -1])
def test_either_joined_table_may_hold_the_results(table, tmp_path, order):
    outcomes = write(tmp_path / "o.csv", "id,status\n007,failed\nb,censored\nc,failed\nd,failed\n")
    path = write(tmp_path / "d.csv", "id,decision,corrected\nb,reject,m.nii\nd,reject,\n")
    rows = read_rows(
        *[tmp_path / "results.csv", outcomes][::order], path, wanted=["status", "volume_mm3"]
    )
    assert numbers(rows.table, "volume_mm3").tolist() == [10.5, 24]
    assert rows.table["status"].tolist() == ["failed", "censored"]
    assert rows.excluded == {FAILED: 1, REJECTED: 1}


def test_a_correction_does_not_bring_back_a_value_that_it_leaves_wrong(table, tmp_path):
    path = write(tmp_path / "d.csv", "id,decision,corrected\nb,reject,m.nii\n")
    volumes = write(tmp_path / "t.csv", "id,automatic\na,5\nb,900\n")
    rows = read_rows(volumes, decisions=path, wanted=["automatic"])
    assert (list(rows.table["id"]), rows.excluded) == (["a"], {REJECTED: 1})
    assert "not applied" in rows.description


def test_other_spellings_of_the_volume_are_corrected_too(table, tmp_path):
    table = read_table(write(tmp_path / "t.csv", "ID;Volume_mm3\nb;20,5\nd;1,25\n"))
    kept, _ = usable_rows(table, write(tmp_path / "d.csv", "id,corrected\nb,m.nii\n"))
    assert numbers(kept, "volume_mm3").tolist() == [24, 1.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,decision\nb,maybe\n", "neither accept nor reject"),
        ("id,verdict\nb,reject\n", "no decision column"),
        ("id,decision\nx,reject\n", "none of the table's ids"),
        ("id,decision\n7,reject\nb,accept\n", "'7' for '007'"),
        ("id,corrected\nb,gone.nii\n", "gone.nii"),
    ],
)
def test_decisions_that_cannot_be_applied_stop(table, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        usable_rows(table, write(tmp_path / "d.csv", text))


@pytest.mark.parametrize("spelt", ["pt7", "PT007"])
def test_decisions_follow_the_results_ids_when_the_outcomes_come_first(tmp_path, spelt):
    results = write(tmp_path / "r.csv", "id,volume_mm3\npt007,1\npt100,2\npt101,3\n")
    outcomes = write(tmp_path / "o.csv", f"ID,age\npt100,60\n{spelt},70\nPt101,80\n")
    saved = write(tmp_path / "d.csv", "id,decision\npt007,reject\npt100,accept\n")
    rows = read_rows(outcomes, results, saved, reading=Reading(leading_zeros="ignore"))
    assert rows.excluded == {REJECTED: 1} and list(rows.table["ID"]) == ["pt100", "Pt101"]


def test_a_rejection_is_not_lost_with_the_zeros_inside_an_id(tmp_path):
    saved = write(tmp_path / "d.csv", "id,decision\npt007,reject\npt100,accept\n")
    with pytest.raises(InputError, match="'pt007' for 'pt7'"):
        read_rows(write(tmp_path / "t.csv", "id,age\npt7,1\npt100,2\n"), decisions=saved)


def test_the_results_of_two_runs_can_be_joined(tmp_path):
    first = write(tmp_path / "1.csv", "id,first,result_stamp\na,1,s1\nb,2,s2\n")
    second = write(tmp_path / "2.csv", "id,second,result_stamp\na,3,s3\nb,4,s4\n")
    assert list(read_rows(first, second, wanted=["first", "second"]).table["second"]) == ["3", "4"]
