"""The design of the external test, with networks replaced by a rule whose answer is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import neurovasc as nv
from neurovasc.errors import InputError
from neurovasc.icac.evaluation import external_tables as tables
from neurovasc.icac.evaluation.external import TEST, TUNING, load_ensembles, validate_externally
from neurovasc.icac.model import IcacModel
from neurovasc.icac.training.start import starting_point
from neurovasc.image import Image, resample
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac


@dataclass(frozen=True, eq=False)
class Everything(IcacModel):
    """Calls every voxel calcium, so that the 130 HU rule alone decides; or none."""

    answer: float = 1.0

    def predict(self, hu):
        return {"dice": np.full(self.settings.crop.shape, self.answer, np.float32)}


@pytest.fixture(scope="module")
def models():
    start = starting_point("quick")
    return [Everything(start.settings, {}, start.reference, start.course, answer=a) for a in (1, 0)]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, case = tmp_path_factory.mktemp("external"), simulate_icac(3, volume=60)
    write_image(case.scan, folder / "scan.nii")
    far = np.zeros(case.scan.grid.shape, bool)
    far[:, :, :25] = far[:, :, -25:] = True  # bone that no network sees: missed, not forgotten
    drawn = (case.reference.array | far) & (case.scan.array > 130)
    write_image(Image(drawn, case.scan.grid), folder / "reference.nii")
    # A head's values without its shape: read as CT, and then impossible to align.
    noise = np.random.default_rng(0).permuted(case.scan.array)
    write_image(Image(noise, case.scan.grid), folder / "noise.nii")
    rows = {"id": [*"abcde"], "participant": [*"xxyyz"], "scan": ["scan.nii"] * 4 + ["noise.nii"]}
    pd.DataFrame(rows).assign(reference="reference.nii").to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv", case.scan, drawn


@pytest.fixture(scope="module")
def result(cohort, models):
    return validate_externally(cohort[0], models, tuning=1, sigmas=[0.5, 1.5])


def test_tuning_takes_whole_participants_and_a_failed_alignment_is_counted(result):
    roles = result.scores.groupby("role")["id"].agg(lambda ids: "".join(sorted(set(ids))))
    assert {roles[TUNING], roles[TEST]} == {"ab", "cd"}
    assert result.scans["aligned"].tolist() == [True] * 4 + [False]
    assert result.cases.left_out() == {"failed to process": 1}
    search = result.sigma_search().set_index("sigma")["F1, %"]
    assert result.sigma == search.drop(0).idxmax()
    assert set(result.scores.query("role == @TEST")["sigma"]) == {0, result.sigma}


def test_volumes_and_rules_follow_from_the_threshold(result, cohort):
    _, scan, drawn = cohort
    volumes = result.volume_table()
    assert volumes["Reference"].to_numpy() == pytest.approx(drawn.sum() * scan.grid.voxel_volume)
    found = resample(result.examples[0].without_smoothing, scan.grid).array
    assert scan.array[found].min() > 130
    recall = result.table_e2().set_index(["group", "measure"])["value"]
    # One ensemble finds all that it can, and the other nothing.
    assert recall[tables.WITHOUT, "Recall, %"] == pytest.approx(50 * found[drawn].mean())
    false = result.rule_table().query("measure == 'FPV with ICAC, mm³'")["value"].tolist()
    assert false[2] < min(false[:2])
    assert result.agreement_table(10)["value"].isna().all()  # two scans are too few


def test_nothing_outside_the_annotated_region_is_tested(cohort, models, result, tmp_path):
    table, scan, drawn = cohort
    region = nv.write_image(scan.with_array(drawn), tmp_path / "region.nii")
    rows = nv.read_cohort(table).iloc[[0, 2]].assign(region=region)
    scores = validate_externally(rows, models, tuning=1, sigmas=[0.6]).scores
    assert scores["fp_mm3"].max() == 0 < min(scores["tp_mm3"].max(), result.scores["fp_mm3"].max())


def test_tuning_must_leave_someone_to_test(cohort, models):
    with pytest.raises(InputError, match="left to test"):
        validate_externally(cohort[0], models, tuning=3)


def test_a_folder_without_models_is_refused(tmp_path):
    with pytest.raises(InputError, match="model"):
        load_ensembles(tmp_path)
