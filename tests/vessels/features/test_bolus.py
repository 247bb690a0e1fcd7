import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.scans import turned
from support.vessel_cases import SETTINGS, small_samples, small_scan

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Grid, Image, TimeSeries
from neurovasc.vessels.features.bolus import bolus_features, find_shapes
from neurovasc.vessels.features.columns import FEATURES, feature_names
from neurovasc.vessels.features.curves import CurveFits, bolus_shapes, fit_curves, read_curves
from neurovasc.vessels.steps.candidates import find_candidates
from neurovasc.vessels.steps.prepare import prepare_scan
from neurovasc.vessels.steps.temporal import exposure_weights, temporal_images
from neurovasc.vessels.training.train import train_on_samples

BOLUS = SETTINGS.model_copy(update={"bolus_features": True, "candidate_noise": 1.6})
TIME = np.arange(20)
ARTERY, VEIN = (np.exp(-0.5 * ((TIME - peak) / 2) ** 2) for peak in (7, 11))


def test_the_fit_is_ridge_regression_on_the_best_shape():
    rng, shapes = np.random.default_rng(0), np.array([ARTERY, VEIN])
    weights, matrices = rng.dirichlet(np.full(20, 9)), np.tile(np.eye(4), (20, 1, 1))
    matrices[1:, :3] += rng.normal(0, 0.01, (19, 3, 4))
    voxels, edges = rng.integers(0, 40, (30, 3), np.int32), rng.uniform(0, 900, 30).astype("f4")
    kinds = rng.integers(0, 2, 30)
    curves = (200 * shapes[kinds] + rng.normal(40, 10, (30, 20))).T.astype(np.int16, order="C")
    fits = fit_curves(curves, voxels, edges, shapes, weights, matrices, 10.0)
    assert np.array_equal(fits.phase, kinds)
    for fit, y, voxel, edge, kind in zip(
        map(CurveFits._make, zip(*fits, strict=True)), curves.T, voxels, edges, kinds, strict=True
    ):
        f = (matrices[:, :3] @ [*voxel, 1]).T % 1
        blur, root = f * (1 - f), np.sqrt(weights)
        design = np.c_[blur[0] * (1 - 2 * f[0]), blur[0], blur[1:].mean(0), 0 * y + 1, shapes[kind]]
        ridge = np.sqrt(((10 / max(edge - 30, 1)) ** 2 + 1e-3) / 10) * np.eye(3, 5)
        rows, target = np.r_[design * root[:, None], ridge], np.r_[y * root, 0, 0, 0]
        (solution, left), without = (np.linalg.lstsq(rows[:, :n], target)[:2] for n in (5, 4))
        assert fit.peak == pytest.approx(solution[4], rel=1e-4)
        assert fit.explained == pytest.approx(1 - left[0] / without[1][0], rel=1e-4)
        assert fit.plain_peak == pytest.approx(np.polyfit(shapes[kind], y, 1, w=root)[0], rel=1e-4)


def test_what_a_jerk_of_the_head_brightens_is_not_taken_for_the_bolus():
    rises = 300.0 * np.array([ARTERY] * 50 + [VEIN] * 50 + [TIME > 13] * 10).T
    np.testing.assert_allclose(bolus_shapes(rises)[[1, 4]], [ARTERY, VEIN], atol=0.01)


def test_a_curve_beside_padding_starts_at_the_voxels_own_value():
    scan = small_scan(1)
    first = scan.images.t0.array.copy()
    first[11] = PADDING
    images = replace(scan.images, t0=scan.images.t0.with_array(first))
    series = replace(scan.series, load=lambda index: scan.series.load(index) if index else first)
    voxels = np.array([[10, 40, x] for x in range(30, 60)])
    assert np.array_equal(read_curves(series, images, voxels)[0], first[10, 40, 30:60])


def test_curves_are_those_of_their_voxels_in_a_flipped_scan():
    series = small_scan(1).series
    flipped = [turned(image, (2, 0, 1), (-1, 1, -1)) for image in series]
    other = replace(series, grid=flipped[0].grid, load=lambda index: flipped[index].array)
    images = temporal_images(other)
    voxels = np.argwhere(images.wtv.array > 80)
    weights = exposure_weights(series)
    average = weights @ read_curves(other, images, voxels)
    np.testing.assert_allclose(average, images.wta.array[tuple(voxels.T)], atol=0.6)


def test_finding_the_bolus_takes_less_memory_than_the_curves():
    curves = np.random.default_rng(0).integers(30, 50, (89, 50_000), np.int16)
    curves[20:30, :200] += 300
    metal = Image(np.full((2, 2, 2), 3000), Grid.axial((2, 2, 2), 1.0))
    edges, depth = np.zeros(50_000), np.full(50_000, -9.0)
    tracemalloc.start()
    shapes = find_shapes(curves, edges, depth, 6.0, metal, np.zeros(89))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < curves.nbytes
    assert np.flatnonzero(shapes[1] > 0.5).tolist() == list(range(20, 30))


def test_a_scan_without_candidates_has_no_blood():
    bolus = bolus_features(small_scan(1), 10_000)
    assert not bolus.blood.any()
    assert not bolus.features(np.array([[3, 4, 5]]))[:, :8].any()


@pytest.mark.parametrize("dose", [200, 600])
def test_blood_is_the_share_of_a_full_vessel_and_flicker_is_no_candidate(dose):
    rng, grid = np.random.default_rng(1), Grid.axial((24, 48, 48), 1.0)
    z, y, x = np.indices(grid.shape)
    radius = np.hypot(y - 24, x - 24)
    head = np.where((np.abs(radius - 21 - np.sin(z) - np.sin(y / 2)) < 2), 900, 40)
    artery, vein, flicker = np.zeros((3, *grid.shape))
    artery[:, 14:18, 20:24], artery[:, 20, 20:24], vein[:, 30:34, 20:24] = 1, 0.5, 0.7
    flicker[:, 22:26, 30:34] = 1
    volumes = [
        head + dose * (a * artery + v * vein + (-1) ** t * flicker) + rng.normal(0, 3, grid.shape)
        for t, a, v in zip(TIME, ARTERY, VEIN, strict=True)
    ]
    series = TimeSeries(grid, 20, volumes.__getitem__, (1.0,) * 20)
    found = find_candidates(prepare_scan(series, [], Image(radius < 18, grid)), BOLUS)
    chosen = found.mask()
    assert np.array_equal(chosen, artery + vein > 0)
    columns = dict(zip(feature_names(BOLUS), found.features(chosen).T, strict=True))
    np.testing.assert_allclose(columns["blood"], (artery + vein)[chosen], atol=0.1)
    np.testing.assert_allclose(columns["blood_of_phase"], (artery + vein / 0.7)[chosen], atol=0.1)
    widest = ndimage.maximum_filter(artery + vein, 5)[chosen]
    np.testing.assert_allclose(columns["wide_peak"], widest, atol=0.1)


def test_the_papers_features_stay_and_samples_without_the_others_are_refused():
    scan = small_scan(1)
    found = find_candidates(scan, BOLUS)
    chosen = found.mask()
    chosen[-1, -1, -1] = True
    features = found.features(chosen)
    papers = find_candidates(scan, SETTINGS).features(chosen)
    assert np.array_equal(features[:, : len(FEATURES)], papers)
    assert features[-1, len(FEATURES)] == 0 < features[:-1, len(FEATURES)].min()
    with pytest.raises(InputError, match="other features"):
        train_on_samples([small_samples(1), small_samples(2)], BOLUS, [])


def test_a_threshold_that_motion_has_raised_is_capped_by_the_noise():
    scan = small_scan(1)
    raised = replace(scan, images=replace(scan.images, wtv_sd=200.0))
    capped = SETTINGS.model_copy(update={"candidate_noise": 2.0})
    assert find_candidates(raised, SETTINGS).threshold > 300
    assert find_candidates(raised, capped).threshold == pytest.approx(2 * 14, rel=0.25)
