from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from sklearn.metrics import cohen_kappa_score
from support.results import toy_scan, write_results

from neurovasc.errors import InputError
from neurovasc.icac.evaluation import review
from neurovasc.icac.evaluation.grades import (
    check_key,
    count_answers,
    count_grades,
    make_key,
    read_grades,
    reader_agreement,
)
from neurovasc.icac.evaluation.review import ReviewSettings, find_candidates, sample_regions
from neurovasc.icac.head_frame import find_head_frame
from neurovasc.image import Grid, Image, transform_points
from neurovasc.io.output import write_json
from neurovasc.io.write import write_image
from neurovasc.manifest.published import published_table
from neurovasc.metrics.calcium import is_left
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import make_head
from neurovasc.tables.cases import Cases
from neurovasc.tables.table import write_table

GRID = Grid.axial((12, 40, 40), (1, 0.5, 0.5))
SCAN = Image(np.full(GRID.shape, 200, np.int16), GRID)
BOTH = np.vstack([MEAN_CAROTID, MEAN_CAROTID * (-1, 1, 1)])


def masks(*boxes):
    array = np.zeros(GRID.shape, bool)
    for box in boxes:
        array[box] = True
    return Image(array, GRID)


def test_sides_are_the_patients_in_a_turned_head_off_centre():
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", 25, degrees=True).as_matrix()
    pose[0, 3] = -15
    scan = make_head(3).render(Grid.axial((40, 125, 125), 2), pose)
    left = is_left(transform_points(np.linalg.inv(pose), BOTH), find_head_frame(scan))
    assert left.tolist() == (BOTH[:, 0] > 0).tolist()


def test_a_recorded_head_frame_decides_the_side(tmp_path):
    scan = SCAN.with_array(np.where(masks(np.s_[6:]).array, -1000, SCAN.array))
    row = {"id": "a", "scan": write_image(scan, tmp_path / "s.nii")}
    row["reference"] = write_image(masks(np.s_[1, 4:9, 22:27]), tmp_path / "r.nii")
    row["prediction"] = write_image(masks(), tmp_path / "mask.nii.gz")
    sides = []
    for midline in (0, 5):
        frame = np.eye(4)
        frame[0, 3] = midline
        write_json(tmp_path / "result.json", {"head_frame": frame})
        sides += [region.candidate.side for region in sample_regions(Cases(pd.DataFrame([row])))]
    assert sides == ["left", "right"]


def test_a_half_slice_needs_two_square_millimetres_of_its_own():
    manual = masks(np.s_[2, 5, 22:30], np.s_[4, 5, 2:9], np.s_[4, 5, 30:37], np.s_[6, 5, 2:8])
    automatic = masks(np.s_[6, 5, 5:13])
    found = [
        (c.slice, c.side, c.false_positive_mm2, c.false_negative_mm2)
        for c in find_candidates(manual, automatic, np.eye(4))
    ]
    assert found == [(2, "left", 0, 2), (6, "right", 1.25, 0.75)]


def test_sampling_is_uniform_over_regions_with_one_for_each_participant(monkeypatch):
    manual = {
        "a": masks(np.s_[0:2, :2, :9]),
        "b": masks(np.s_[5, :2, :9]),
        "c": masks(np.s_[7, :2, :9]),
    }
    monkeypatch.setattr(review, "read_case", lambda case: (SCAN, manual[case.row["id"]], masks()))
    monkeypatch.setattr(review, "find_head_frame", lambda *_: np.eye(4))
    table = pd.DataFrame({"id": list("abc"), "participant": list("xxy")})
    cohort = Cases(table.assign(reference="", prediction=""))
    one = ReviewSettings(regions=1, size_mm=2)
    drawn = Counter(sample_regions(cohort, one, seed)[0].candidate.slice for seed in range(300))
    assert [drawn[depth] for depth in (0, 1, 5, 7)] == pytest.approx([75] * 4, abs=22)
    assert sorted(region.id == "c" for region in sample_regions(cohort)) == [False, True]


def test_regions_are_cut_from_files_round_the_calcium(tmp_path):
    row = {
        "id": "a",
        "scan": write_image(
            SCAN.with_array(SCAN.array + np.indices(GRID.shape, np.int16)[2] * 20 - 300),
            tmp_path / "s.nii",
        ),
    }
    manual = masks(np.s_[1, 4:9, 30:35], np.s_[1, 4:9, 0:5])  # the second is under 130 HU
    manual.array[1, 4, 15] = True  # on the other side
    row["reference"] = write_image(manual.crop(np.s_[:3, :10, :]), tmp_path / "r.nii")
    row["prediction"] = write_image(masks(), tmp_path / "p.nii")
    cohort = Cases(pd.DataFrame([row, row | {"id": "b", "prediction": tmp_path / "gone.nii"}]))
    (region,) = sample_regions(cohort)
    assert cohort.problems()["id"].tolist() == ["b"]
    assert (region.scan.shape, region.target) == ((7, 100, 100), 1)
    assert np.argwhere(region.manual).mean(axis=0).tolist() == [1, 50, 50]
    assert region.scan[1, 50, 50] == 540


def _files(folder, grades):
    """A key and the answers that give these (grade, false positive, false negative) triples."""
    words = ["blue substantially", "blue slightly", "equal", "red slightly", "red substantially"]
    key = pd.DataFrame(grades, columns=["grade", "false_positive_mm2", "false_negative_mm2"])
    red = np.random.default_rng(0).random(len(key)) < 0.5
    key = key.assign(
        review="r1", region=key.index + 1, id="x", automatic=np.where(red, "red", "blue")
    )
    answers = key[["review", "region"]].assign(assessable="yes", one_accurate="yes")
    answers["more_accurate"] = [words[2 + g] for g in np.where(red, 1, -1) * key.pop("grade")]
    write_table(key, folder / "key.csv")
    write_table(answers[::-1], folder / "grades.csv")
    return folder / "grades.csv", folder / "key.csv"


def test_the_papers_counts_give_its_table_and_the_recomputed_p_values(tmp_path):
    printed = published_table("bortsova.table3", 0).iloc[:-1].astype(int)
    grades = []
    for grade, (every, extra, missed) in zip(range(2, -3, -1), printed.to_numpy()[1:], strict=True):
        grades += [(grade, 3, 0)] * extra + [(grade, 0, 3)] * missed
        grades += [(grade, 1, 1)] * max(every - extra - missed, 0)
    table = count_grades(read_grades(*_files(tmp_path, grades)))
    assert table.iloc[:-1, 1:].astype(int).equals(printed.iloc[:, 1:])
    assert table.loc["P value"].tolist() == pytest.approx([0.012, 1e-10, 0.008], rel=0.4)
    assert table.iloc[:-1, 0].astype(int).equals(printed["All"])


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("equal", "same", "none of"), ("r1,2", "r1,1", "twice")]
)
def test_edited_grades_stop(tmp_path, old, new, cause):
    grades, key = _files(tmp_path, [(0, 1, 1), (1, 1, 1)])
    grades.write_text(grades.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_grades(grades, key)


def test_a_region_with_only_its_third_answer_is_not_graded(tmp_path):
    grades, key = _files(tmp_path, [(2, 1, 1), (1, 1, 1)])
    grades.write_text(grades.read_text().replace("r1,1,yes,yes", "r1,1,,"))
    graded = read_grades(grades, key)
    assert graded["grade"].dropna().tolist() == [1]
    assert count_answers(graded)["Not answered, or only in part"] == 1


def test_two_readers_files_give_the_stock_weighted_kappa(tmp_path):
    rng = np.random.default_rng(0)
    first = rng.integers(-2, 3, 60)
    second = np.clip(first + rng.integers(-2, 2, 60), -2, 2)
    files = []
    for name, grades in {"Anna": first, "Ben": second}.items():
        path, key = _files(tmp_path, [(grade, 1, 1) for grade in grades])
        write_table(pd.read_csv(path).assign(reader=name), tmp_path / f"{name}.csv")
        files.append(tmp_path / f"{name}.csv")
    (row,) = reader_agreement(read_grades(files, key)).itertuples()
    assert (row.readers, row.regions) == ("Anna and Ben", 60)
    assert row.same_grade_percent == pytest.approx(100 * np.mean(first == second))
    assert row.weighted_kappa == pytest.approx(cohen_kappa_score(first, second, weights="linear"))
    with pytest.raises(InputError, match="Two files hold the grades of 'Anna'"):
        read_grades([files[0]] * 2, key)


def test_the_interval_of_kappa_ends_at_perfect_agreement():
    first = [-2, -1, 0, 1, 2] * 3
    graded = pd.concat(
        pd.DataFrame({"reader": reader, "region": range(15), "grade": grades})
        for reader, grades in {"Anna": first, "Ben": [-1, *first[1:]]}.items()
    )
    (row,) = reader_agreement(graded).itertuples()
    assert row.low < row.weighted_kappa < row.high == 1


def test_a_key_belongs_to_the_scans_and_masks_that_were_graded(tmp_path):
    def cohort(**seeds):
        table = write_results(tmp_path, {name: toy_scan(seed) for name, seed in seeds.items()})
        empty = toy_scan(0).with_array(toy_scan(0).array > 999)
        return Cases(table.assign(reference=write_image(empty, tmp_path / "r.nii")))

    key = tmp_path / "key.csv"
    write_table(make_key(sample_regions(cohort(a=0, b=1)), "r1"), key)
    check_key(key, cohort(b=1, a=0))
    with pytest.raises(InputError, match="regions of 'b' were cut from other scans"):
        check_key(key, cohort(a=0, b=2))
