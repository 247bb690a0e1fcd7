from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.image import Grid
from neurovasc.metrics.overlap import dice
from neurovasc.pretrained.icac_anatomy import SITE, _sample, smooth_field
from neurovasc.pretrained.icac_card import TRIALS_FILE, judge
from neurovasc.pretrained.icac_heads import HEADS, load_head
from neurovasc.pretrained.icac_measure import summarise_trials
from neurovasc.pretrained.icac_recipe import SETTINGS, Recipe, Workshop
from neurovasc.pretrained.icac_samples import FULL, make_samples, read_samples
from neurovasc.pretrained.shipped import MODELS
from neurovasc.simulate.calcium import fit_wall
from neurovasc.simulate.icac_cohort import simulate_icac


@pytest.fixture(scope="module")
def shipped():
    return IcacModel.load(MODELS / "icac")


def test_the_warp_interpolates_as_scipy_does():
    rng = np.random.default_rng(0)
    images = rng.normal(size=(2, 9, 10, 11)).astype(np.float32)
    matrix = np.eye(4) + rng.normal(0, 0.1, (4, 4))
    shifts = rng.normal(size=(3, 6, 7, 8)).astype(np.float32)
    at = np.tensordot(matrix[:3], [*np.indices((6, 7, 8)), np.ones((6, 7, 8))], 1) + shifts
    expected = [ndimage.map_coordinates(image, at, order=1, mode="nearest") for image in images]
    np.testing.assert_allclose(_sample(images, matrix, shifts), expected, atol=0.01)


def test_a_smooth_field_has_unit_variance():
    field = smooth_field(Grid.axial(SITE.shape, 0.6), 2.0, np.random.default_rng(0))
    assert field.std() == pytest.approx(1, abs=0.05)
    assert np.diff(field).std() < 0.4


def test_labels_of_training_boxes_lie_on_bright_voxels(tmp_path):
    make_samples(tmp_path / "lot", None, 3, [0])
    boxes = read_samples(tmp_path / "lot")
    assert len(boxes) == 6
    labelled = np.concatenate([b.image[(b.labels == FULL) & (b.mask == FULL)] for b in boxes])
    assert len(labelled) > 20
    assert labelled.min() >= 130


@pytest.mark.parametrize("left_out", HEADS)
def test_a_left_out_head_reaches_no_stage(left_out, tmp_path, monkeypatch):
    asked = set()
    monkeypatch.setattr(Workshop, "boxes", lambda _, sources, lots: asked.update(sources) or [])
    monkeypatch.setattr(Workshop, "_fit", lambda *args, **changes: {})
    monkeypatch.setattr("neurovasc.pretrained.icac_recipe.mine_false_positives", lambda *_: [])

    def stop(weights, boxes):
        raise StopIteration

    monkeypatch.setattr("neurovasc.pretrained.icac_recipe.calibrate", stop)
    with pytest.raises(StopIteration):
        Workshop(Recipe(), Path(), tmp_path).model(left_out)
    assert asked == {"procedural", *HEADS} - {left_out}


def test_figures_by_hand():
    trials = pd.DataFrame(
        [(False, 100, 80, 70), (False, 20, 40, 15), (False, 0, 10, 0), (True, 0, 6, 0), (True,)],
        columns=["bare", "reference_mm3", "found_mm3", "shared_mm3"],
    ).assign(threshold_found_mm3=460, threshold_shared_mm3=lambda rows: rows["reference_mm3"])
    figures = summarise_trials(trials)
    assert (figures["f1"], figures["f1_small"], figures["threshold_f1"]) == (0.68, 0.5, 0.16)
    assert (figures["false_mm3"], figures["refused"]) == (6, 1)
    verdicts = [
        (row["target_met"], row["floor_met"]) for row in judge(figures | {"free_recall": 1})
    ]
    assert verdicts == [(False, False), (False, True), (False, False), (False, True), (True, True)]


def test_the_card_follows_from_its_scans_and_the_recipe(shipped):
    accuracy = shipped.facts["accuracy"]
    figures = summarise_trials(pd.read_csv(MODELS / "icac" / TRIALS_FILE))
    assert accuracy["overall"] == pytest.approx(figures)
    verdicts = judge(figures | accuracy["test_head"])
    assert shipped.facts["default"] == all(row["floor_met"] for row in verdicts)
    assert Recipe(**shipped.facts["recipe"]) == Recipe()
    assert (shipped.settings.network, shipped.settings.crop) == (SETTINGS.network, SETTINGS.crop)


def test_the_shipped_model_finds_calcium_in_a_new_head(shipped):
    case = simulate_icac(7, volume=300)
    assert dice(case.reference.array, segment_icac(case.scan, shipped).mask.array) > 0.75


def test_gas_is_filled_and_the_sinus_keeps_its_air(real_data):
    head = load_head(real_data, "visible_human_male")
    points = np.vstack([[(0, -10, -10)], *(fit_wall(*c).centres for c in head.carotids)])
    sinus, *artery = head.image.array[
        tuple(head.image.grid.to_indices(points).round().astype(int).T)
    ]
    assert sinus < -800
    assert min(artery) > 0
