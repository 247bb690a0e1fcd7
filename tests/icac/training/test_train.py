import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.icac import TINY

from neurovasc.cohort import apply_method
from neurovasc.errors import InputError, RefusedError
from neurovasc.icac.evaluation.scores import evaluate_icac
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.icac.settings import IcacSettings
from neurovasc.icac.training import dataset, ensemble
from neurovasc.icac.training.cohort import prepare_cohort
from neurovasc.icac.training.dataset import load_arrays
from neurovasc.icac.training.start import starting_point, untrained
from neurovasc.icac.training.train import cross_validate, fit_split, train_icac
from neurovasc.io.mask import read_mask, read_probability
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.parallel import parallel_map
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol, blur
from neurovasc.tables.cohort import read_cohort

# Low enough for an all but untrained network to mark something.
START = untrained(TINY.model_copy(update={"cut_off": 0.015, "shared_epochs": 1}))


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """A cluster's workers would each spend seconds on loading TensorFlow."""

    def one_by_one(function, jobs, *options):
        return [parallel_map(function, [job], *options)[0] for job in jobs]

    with pytest.MonkeyPatch.context() as patch:
        for module in ("cohort", "train"):
            patch.setattr(f"neurovasc.icac.training.{module}.parallel_map", one_by_one)
        yield


def fit(cohort, seed=0):
    (split,) = cohort.splits(0, TINY.validation_share, seed)
    return fit_split(cohort, START, split, seed)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Jane Doe")
    rows = ["id,participant,scan,reference,status"]
    for k, person in enumerate("abcda"):
        case = simulate_icac(k, volume=200, protocol=Protocol(0.8, 1), field=(56, 90, 90))
        write_image(case.scan, folder / f"{k}.nii")
        write_image(case.reference, folder / f"{k}_reference.nii")
        rows.append(f"00{k},{person},{k}.nii,{k}_reference.nii,alive")
    (folder / "broken.nii").write_text("no scan")
    rows += ["blank,,0.nii,,dead", "broken,,broken.nii,0_reference.nii,dead"]
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder / "cohort.csv"


@pytest.fixture(scope="module")
def cohort(table, tmp_path_factory):
    return prepare_cohort(table, START, tmp_path_factory.mktemp("work"))


@pytest.fixture(scope="module")
def trained(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "icac"
    fit(cohort).save(folder)
    return folder


def test_aligned_labels_keep_the_references_volume(cohort):
    for case in cohort.scans.values():
        _, labels, mask, _ = load_arrays(case)
        volume = (labels * mask).sum() * abs(np.linalg.det(case.alignment.transform))
        assert volume == pytest.approx(case.reference_mm3 - case.outside_mm3, rel=0.08)


def test_only_changed_scans_are_aligned_again(table, cohort, monkeypatch):
    monkeypatch.setattr(dataset, "align", lambda *_: pytest.fail("aligned again"))
    first, second = read_cohort(table).to_dict("records")[:2]
    assert dataset.prepare_training_scan(first, START, cohort.work).file == cohort.scans[0].file
    with pytest.raises(pytest.fail.Exception):
        dataset.prepare_training_scan(
            first | {"reference": second["reference"]}, START, cohort.work
        )


def test_a_reference_that_misses_all_calcium_is_not_learnt_as_none(table, tmp_path):
    row = read_cohort(table).to_dict("records")[0]
    scan = read_scan(row["scan"])
    row["reference"] = write_image(scan.with_array(abs(scan.array - 30) < 2), tmp_path / "r.nii")
    with pytest.raises(InputError, match="Nothing that the reference marks"):
        dataset.prepare_training_scan(row, START, tmp_path)


def test_cross_validation_predicts_each_scan_with_a_model_that_never_saw_it(cohort, tmp_path):
    cross_validate(cohort, START, tmp_path / "out")
    results = read_cohort(tmp_path / "out" / "results.csv").set_index("id")
    assert list(results["status"]) == ["ok"] * 5 + ["failed"] * 2
    assert list(results["input_status"]) == ["alive"] * 5 + ["dead"] * 2
    assert "no reference" in results["reason"]["blank"]
    assert "Jane" not in results["reason"]["broken"]
    assert results["fold"]["000"] == results["fold"]["004"]
    for name, row in results[:5].iterrows():
        model = IcacModel.load(tmp_path / "out" / "folds" / row["fold"])
        assert not any(name in ids for ids in model.facts["training_data"].values())

    mask = read_mask(row["prediction"])
    assert mask.volume == pytest.approx(float(row["volume_mm3"]), rel=1e-4)
    assert mask.array.any()
    np.testing.assert_array_equal(
        mask.array, segment_icac(read_scan(row["scan"]), model).mask.array
    )
    members = [read_probability(row[f"probability_{loss}"]).array for loss in TINY.losses]
    mean = read_probability(row["probability"]).array
    np.testing.assert_allclose(np.mean(members, axis=0), mean, atol=1e-6)


def test_the_model_card_holds_ids_and_limits_but_no_paths(trained):
    text = (trained / "model.json").read_text()
    card = json.loads(text)
    assert "Jane" not in text
    assert sum(map(len, card["training_data"].values())) == 5
    assert card["settings"]["noise_limit_hu"] > 0
    assert len(pd.DataFrame(card["history"]["focal"]).dropna()) == TINY.training.epochs


def test_a_model_trained_on_thin_slices_refuses_thick_ones(table, trained):
    thick = blur(read_scan(table.with_name("0.nii")), Protocol(0.8, 3))
    with pytest.raises(RefusedError, match=r"3\.0 mm thick or apart, and the model is for 1\.5"):
        segment_icac(thick, trained)


def test_an_adapted_model_is_compared_with_its_start_and_keeps_its_limits(table, trained, tmp_path):
    rows = read_cohort(table)[:3].copy()
    low = write_image(read_scan(rows.at[0, "scan"]), tmp_path / "scans" / "low.nii")
    low.with_suffix(".json").write_text('{"KVP": 80}')
    rows.at[0, "scan"] = low
    with pytest.raises(RefusedError, match="is 80 kVp CT, and the model is for conventional CT"):
        segment_icac(low, trained)
    start = replace(IcacModel.load(trained), facts={"limits": ["Not for horses."]})
    training = train_icac(rows, tmp_path, model=start, epochs=1)
    card = training.model.facts
    assert "Not for horses." in card["limits"]
    assert segment_icac(low, training.model).values["kvp"] == 80
    assert (card["settings"]["thickest_mm"], card["settings"]["shared_epochs"]) == (1.5, 0)
    (row,) = rows[rows["id"].isin(card["training_data"]["validation"])].itertuples()
    reference = read_mask(row.reference).array
    for name, model in {"Starting model": start, "Trained model": training.model}.items():
        found = segment_icac(read_scan(row.scan).to_sitk(), model).mask
        false = found.with_array(found.array & ~reference).volume
        assert training.comparison["false_mm3"][name] == pytest.approx(false)
    assert "on 1 scans that it did not train on" in training.verdict


def test_evaluations_leave_out_the_scans_that_the_model_was_trained_on(table, trained, tmp_path):
    new = simulate_icac(9, volume=200, protocol=Protocol(0.8, 1), field=(56, 90, 90))
    rows = read_cohort(table)[["id", "scan", "reference"]][:2].copy()
    rows.loc[rows.index[1], ["scan", "reference"]] = [
        write_image(new.scan, tmp_path / "new.nii"),
        write_image(new.reference, tmp_path / "new_reference.nii"),
    ]
    masks = [apply_method("icac", r.scan, tmp_path / r.id, trained) for r in rows.itertuples()]
    result = evaluate_icac(rows.assign(prediction=[mask["prediction"][0] for mask in masks]))
    assert list(result.per_scan()["status"]) == ["trained on", "ok"]
    assert "1 of 2; 1 that the model was trained on" in result.cases.describe()


def test_checkpoints_serve_the_same_training_and_no_other(cohort, trained, monkeypatch):
    monkeypatch.setattr(ensemble, "draw_batch", lambda *_: pytest.fail("trained again"))
    again = fit(cohort)
    np.testing.assert_equal(again.weights, IcacModel.load(trained).weights)
    with pytest.raises(pytest.fail.Exception):
        fit(cohort, seed=1)


def test_a_model_is_not_tested_on_its_own_training_scans(cohort, trained, tmp_path):
    with pytest.raises(InputError, match="was trained on 5 of these scans"):
        cross_validate(cohort, starting_point(model=trained), tmp_path / "out")


def test_training_builds_on_the_shipped_model_unless_a_preset_is_named():
    np.testing.assert_equal(starting_point().weights, IcacModel.load().weights)
    assert not starting_point("quick").weights
    with pytest.raises(InputError, match="no preset 'fast'"):
        starting_point("fast")


def test_the_paper_preset_and_the_default_settings_are_as_published():
    settings = starting_point("paper").settings
    assert settings == IcacSettings()
    align = settings.alignment
    assert (align.start, align.iterations, align.max_error_hu) == ("grid", 128, 300)
    assert align.min_score is None
    whole = starting_point("paper", alignment="whole_head").settings.alignment
    assert (whole.start, whole.iterations, whole.max_error_hu) == ("mass", 1024, 300)
