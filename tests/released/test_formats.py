"""What users stored with a release opens whole.

The folder ``0.1.0`` was written by that release, from a simulated scan and two tiny models. The
numbers here are those that it gave. Never write these files again with a later version.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.vessel_cases import small_case

import neurovasc as nv
from neurovasc.annotate.open_scan import Options
from neurovasc.annotate.session import start_work
from neurovasc.icac.settings import SEARCH
from neurovasc.io.output import is_intact
from neurovasc.provenance import source_digest
from neurovasc.tables.rows import read_rows

VOLUME, LEFT = 285.12, 198.72


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path / "study")


def test_a_calcium_model_predicts_and_aligns_as_it_did(study):
    model = nv.IcacModel.load(study / "icac_model")
    hu = np.random.default_rng(0).normal(130, 200, model.settings.crop.shape)
    assert model.predict(hu)["dice"].mean() == pytest.approx(0.5246106, abs=1e-5)
    assert model.settings.alignment == SEARCH and model.facts["limits"] == ["A test."]


def test_a_vessel_model_finds_what_it_did(study):
    case = small_case(3)
    found = nv.segment_vessels(case.series, study / "vessel_model", case.cavity)
    assert found.values["volume_mm3"] == pytest.approx(2225.664, rel=0.005)


def test_results_are_read_and_a_new_run_may_replace_them(study):
    assert is_intact(study / "results/007", "icac")
    (row,) = nv.read_cohort(study / "results/results.csv").itertuples()
    assert nv.read_mask(row.prediction).volume == pytest.approx(VOLUME)
    results = nv.apply_method("icac", study / "cohort.csv", study / "results")
    assert results[["id", "age", "status"]].to_numpy().tolist() == [["007", "71", "ok"]]
    result = json.loads((study / "results/007/result.json").read_bytes())
    assert result["software"]["source_sha256"] == source_digest()


def test_an_annotation_resumes_and_corrects_the_result(study):
    table = study / "annotations/annotations.csv"
    opened = start_work(table, table.parent, Options("icac")).case
    assert "Resumed" in opened.note and opened.saved.finished and opened.saved.origin == "model"
    assert opened.mask.volume == pytest.approx(LEFT)
    (row,) = read_rows(table).table.itertuples()
    assert (row.volume_mm3, row.left_mm3, row.right_mm3) == pytest.approx((LEFT, LEFT, 0))


def test_decisions_still_reject(study):
    rows = read_rows(study / "results/results.csv", decisions=study / "decisions.csv")
    assert rows.table.empty and rows.excluded == {"rejected in quality control": 1}
