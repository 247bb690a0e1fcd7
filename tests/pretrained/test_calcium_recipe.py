from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from neurovasc.errors import InputError, RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.icac.settings import SIPHON, CoreSettings
from neurovasc.image import Grid, Image
from neurovasc.metrics.overlap import dice
from neurovasc.pretrained.recipes.calcium import __main__ as command
from neurovasc.pretrained.recipes.calcium.anatomy import (
    SITE,
    graft,
    mirror,
    procedural_site,
    smooth_field,
)
from neurovasc.pretrained.recipes.calcium.card import TRIALS_FILE
from neurovasc.pretrained.recipes.calcium.fillings import _lining
from neurovasc.pretrained.recipes.calcium.heads import (
    HEADS,
    TEST_HEADS,
    RealHead,
    Slices,
    load_head,
)
from neurovasc.pretrained.recipes.calcium.measure import calibrate, score_scans, summarise
from neurovasc.pretrained.recipes.calcium.planting import transplant
from neurovasc.pretrained.recipes.calcium.recipe import FOLDS, UNSCREENED_HEADS, Recipe, Trainer
from neurovasc.pretrained.recipes.calcium.samples import _sample, scan_patch
from neurovasc.pretrained.recipes.calcium.scenes import Scene, Scenes
from neurovasc.pretrained.recipes.calcium.trials import Slicing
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
        patch = scan_patch(Scene(parts, place[None]), SIPHON.crop, (32, 32, 24), rng)
        at = np.nonzero(patch.labels * patch.mask > 0.99)
        if at[0].size:
            assert np.median(patch.image[at]) > 130
            found.append([axis[i].mean() for axis, i in zip(patch.axes, at, strict=True)])
    assert len(found) >= 11  # one scan in five is without its calcium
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


def test_a_lining_has_the_volume_of_its_tube():
    wall = fit_wall(np.array([[0, 0, 0], [0, 0, 10.0], [0, 0, 20]]), np.full(3, 2.0))
    assert _lining(wall, (0.5, 1)).mass.sum() == pytest.approx(np.pi * (4 - 1) * 20, rel=0.03)


def test_a_transplanted_lesion_follows_the_artery_and_keeps_its_mass():
    soft = Image(np.full(SITE.shape, 40, np.float32), SITE)
    site = replace(procedural_site(np.random.default_rng(0)), image=soft)
    lesion, place = np.zeros(SITE.shape, np.float32), site.carotids[1][0][6]
    lesion[tuple(slice(int(at) - 1, int(at) + 2) for at in SITE.to_indices(place))] = 300
    host = replace(site, carotids=[(np.add(p, (3, -4, 2)), r) for p, r in site.carotids])
    moved = transplant(replace(site, calcium=lesion), host, np.random.default_rng(0))
    assert moved.sum() == pytest.approx(lesion.sum(), rel=0.01)
    before, after = (SITE.to_points(ndimage.center_of_mass(a)) for a in (lesion, moved))
    np.testing.assert_allclose(after - before, (3, -4, 2), atol=1)


def test_reslicing_averages_a_thin_plate_and_erasing_leaves_the_bone():
    grid = Grid.axial((40, 30, 30), 1.0, (0, 10, 7.5))
    hu = np.full(grid.shape, 40, np.float32)
    hu[20, 5:12, 5:12], hu[:, 20:25] = 540, 1000
    head = RealHead("toy", Image(hu, grid), Slices(1, (0.5,) * 3), hu == 540, hu < 0, [], "")
    np.testing.assert_allclose(hu - head.calcium_hu(), np.where(hu == 540, 40, hu), atol=0.1)
    thick = Slicing(head, 5.0, 0).slice(head.scan.with_array(head.calcium_hu()))
    assert thick.max() == pytest.approx(500 / 5, rel=0.1)


def test_a_left_out_head_reaches_no_stage_of_its_networks(tmp_path, monkeypatch):
    def heads_seen(self, name, heads, start, *rest):
        return {*heads, *(start or ())}

    monkeypatch.setattr(Trainer, "_fit", heads_seen)
    trainer = Trainer(Recipe(), tmp_path, tmp_path)
    for name, fold in FOLDS.items():
        for seen in trainer.left_out_networks(name).values():
            assert seen == set(HEADS) - set(fold.left_out)
    assert trainer.screening_network() == set(HEADS) - set(UNSCREENED_HEADS)
    assert list(trainer.final_networks().values()) == [set(HEADS)] * 4
    assert not set(HEADS) & set(TEST_HEADS)


def lesion_table(*trials):
    """Each trial is its kind, its reference volume, and lesions of (confidence, found, shared)."""
    about = {"head": "a", "thickness_mm": 1.0, "resliced": False, "refused": False}
    rows = [
        about
        | {"trial": number, "kind": kind, "reference_mm3": reference, "member": "ensemble"}
        | {"confidence": sure, "found_mm3": found, "shared_mm3": shared, "uncertain_mm3": 0}
        for number, (kind, reference, *lesions) in enumerate(trials)
        for sure, found, shared in [(0, 0, 0), *lesions]
    ]
    return pd.DataFrame(rows)


def test_figures_and_the_rule_by_hand():
    lesions = lesion_table(
        ("real", 100, (0.99, 60, 55), (0.65, 20, 15), (0.55, 30, 0)),
        ("real", 20, (0.85, 20, 15)),
        ("none", 0, (0.75, 6, 0)),
        ("none", 0),
    )
    figures = summarise(score_scans(lesions, CoreSettings()))
    assert (figures["real_f1"], figures["none_false_mm3"]) == (0.68, 3)
    assert (figures["none_present_share"], figures["definite_present_share"]) == (0.5, 1)
    rule = calibrate(lesions)
    assert (rule.surest[0], rule.others[0]) == (0.8, 0.6)
    figures = summarise(score_scans(lesions, rule))
    assert (figures["real_f1"], figures["none_present_share"]) == (0.773, 0)


def test_the_card_follows_from_its_scans_and_the_recipe(shipped):
    figures = summarise(pd.read_csv(MODELS / "icac" / TRIALS_FILE))
    assert shipped.facts["accuracy"]["overall"] == pytest.approx(figures)
    recipe = Recipe(**shipped.facts["recipe"])
    assert recipe == Recipe()
    assert shipped.settings.training == recipe.schedule(recipe.final_epochs)


def test_the_shipped_model_finds_calcium_in_a_new_head(shipped):
    case = simulate_icac(7, volume=300)
    assert dice(case.reference.array, segment_icac(case.scan, shipped).mask.array) > 0.75


def test_a_real_head_with_unrecorded_contrast_is_refused(real_data, shipped):
    with pytest.raises(RefusedError, match="made with contrast"):
        segment_icac(real_data / "heads" / "cq500_0_contrast.zip", shipped)


def test_gas_is_filled_and_the_sinus_keeps_its_air(real_data):
    head = load_head(real_data, "visible_human_male")
    points = np.vstack([[(0, -10, -10)], *(fit_wall(*c).centres for c in head.carotids)])
    sinus, *artery = head.scan.array[tuple(head.scan.grid.to_indices(points).round().astype(int).T)]
    assert sinus < -800
    assert min(artery) > 0


def test_the_command_at_a_tiny_size_writes_a_measured_model(tmp_path, monkeypatch, shipped):
    """One small simulated head stands in for each of the real ones."""
    case, site = simulate_icac(3, volume=200), procedural_site(np.random.default_rng(0))
    scan = Image(case.scan.array.astype(np.float32), case.scan.grid)
    nothing = np.zeros(scan.grid.shape, bool)
    toy = RealHead(
        "", scan, Slices(1, (0.6,) * 3), case.reference.array, nothing, site.carotids, ""
    )
    heads = {name: replace(toy, name=name, digest=name) for name in [*HEADS, *TEST_HEADS]}
    folds = {name: replace(fold, left_out=fold.left_out[:1]) for name, fold in FOLDS.items()}
    monkeypatch.setattr(command, "_load_heads", lambda data: heads)
    monkeypatch.setattr(command, "FOLDS", folds)
    monkeypatch.setattr(Trainer, "_scenes", lambda *_: scenes)
    monkeypatch.setattr(Scenes, "WINDOW", 1)
    scenes = Scenes([], [0])
    epochs = dict.fromkeys(["left_out_epochs", "final_epochs", "screening_epochs"], 1)
    recipe = Recipe(patches=4, boxes=2, tilts=(), draws=0, **epochs)
    work, output = tmp_path / "work", tmp_path / "model"

    model = command.retrain(recipe, tmp_path, work, output, MODELS / "icac")
    assert model.scans_seen == sorted(HEADS)
    assert model.facts["accuracy"]["overall"]["heads"] == 3
    assert model.facts["foundation"]["model_sha256"] == shipped.digest
    kernels = [weights["encode1.kernel"].tobytes() for weights in model.weights.values()]
    assert len(set(kernels)) == 4
    assert (model.screening["encode1.kernel"] != shipped.screening["encode1.kernel"]).any()
    with pytest.raises(InputError, match="another recipe"):
        command.retrain(recipe.model_copy(update={"seed": 1}), tmp_path, work, output, None)
    with pytest.raises(InputError, match="was trained on phctqa_head"):
        command.retrain(recipe, tmp_path, tmp_path / "again", tmp_path / "other", output)
