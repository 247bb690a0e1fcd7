from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.image import Grid
from neurovasc.metrics.overlap import dice
from neurovasc.pretrained.recipes.calcium import recipe as icac_recipe
from neurovasc.pretrained.recipes.calcium.anatomy import (
    SITE,
    graft,
    mirror,
    procedural_site,
    smooth_field,
)
from neurovasc.pretrained.recipes.calcium.card import TRIALS_FILE, judge
from neurovasc.pretrained.recipes.calcium.heads import HEADS, load_head
from neurovasc.pretrained.recipes.calcium.measure import summarise_trials, summarise_variant
from neurovasc.pretrained.recipes.calcium.recipe import SETTINGS, Recipe, Workshop
from neurovasc.pretrained.recipes.calcium.samples import _sample, scan_patch
from neurovasc.pretrained.recipes.calcium.scenes import Scene, Scenes
from neurovasc.resources import MODELS
from neurovasc.simulate.calcium.deposits import fit_wall
from neurovasc.simulate.calcium.patients import simulate_icac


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
    stack = np.stack(images, axis=-1)
    np.testing.assert_allclose(_sample(stack, matrix, shifts), expected, atol=0.01)


def test_a_smooth_field_has_unit_variance():
    field = smooth_field(Grid.axial(SITE.shape, 0.6), 2.0, np.random.default_rng(0))
    assert field.std() == pytest.approx(1, abs=0.05)
    assert np.diff(field).std() < 0.4


def test_a_patch_is_cut_from_the_side_that_has_the_calcium():
    parts = np.zeros((*SITE.shape, 2), np.int16)
    parts[..., 0], place = 40, np.array([-12.0, 0, 2])
    ball = np.linalg.norm(
        SITE.to_points(np.moveaxis(np.indices(SITE.shape), 0, -1)) - place, axis=-1
    )
    parts[..., 1] = 800 * (ball < 3)
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        patch = scan_patch(Scene(parts, place[None]), SETTINGS.crop, (32, 32, 24), rng)
        at = np.nonzero(patch.labels * patch.mask > 0.99)
        if at[0].size:
            assert patch.image[at].min() > 110
            found.append([axis[i].mean() for axis, i in zip(patch.axes, at, strict=True)])
    assert len(found) >= 14  # one scan in ten is without its calcium
    np.testing.assert_allclose(np.mean(found, axis=0), [2, 0, 12], atol=2)


def test_a_scene_depends_on_its_number_alone():
    """Or an interrupted training would go on with other data."""
    fresh, used = Scenes([], [3]), Scenes([], [3])
    assert not np.array_equal(used.scene(0).places, used.scene(1).places)
    np.testing.assert_array_equal(fresh.scene(1).parts, used.scene(1).parts)


def test_mirrored_and_grafted_arteries_keep_clear_of_bone():
    rng = np.random.default_rng(0)
    host, donor = procedural_site(rng), mirror(procedural_site(rng))
    for site in (donor, graft(host, donor, rng)):
        right, left = (points for points, _ in site.carotids)
        assert right[:, 0].max() < 0 < left[:, 0].min()
        at = SITE.to_indices(np.vstack([right, left])).round().astype(int)
        assert (abs(site.image.array[tuple(at.T)] - 40) < 90).mean() > 0.85


@pytest.mark.parametrize("left_out", HEADS)
def test_a_left_out_head_reaches_no_stage(left_out, tmp_path, monkeypatch):
    asked = set()
    monkeypatch.setattr(icac_recipe, "load_head", lambda _, head: asked.add(head))
    monkeypatch.setattr(icac_recipe, "cut_site", lambda head: head)
    monkeypatch.setattr(icac_recipe, "mine_false_positives", lambda *_: [])
    monkeypatch.setattr(Workshop, "boxes", lambda *_: [])
    monkeypatch.setattr(Workshop, "_fit", lambda *args, **changes: {})

    def stop(weights, boxes):
        raise StopIteration

    monkeypatch.setattr(icac_recipe, "assemble", stop)
    with pytest.raises(StopIteration):
        Workshop(Recipe(), Path(), tmp_path).model(left_out)
    assert asked == set(HEADS) - {left_out}


def test_figures_by_hand():
    trials = pd.DataFrame(
        [(False, 100, 80, 70), (False, 20, 40, 15), (False, 0, 10, 0), (True, 0, 6, 0), (True,)],
        columns=["bare", "reference_mm3", "found_mm3", "shared_mm3"],
    ).assign(threshold_found_mm3=460, threshold_shared_mm3=lambda rows: rows["reference_mm3"])
    figures = summarise_trials(trials)
    assert (figures["f1"], figures["f1_small"], figures["threshold_f1"]) == (0.68, 0.5, 0.16)
    assert summarise_variant(trials, "threshold_")["f1"] == 0.16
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
