import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support.vessel_cases import small_scan

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.vessels.features.columns import FEATURES, forest_input
from neurovasc.vessels.features.hessian import hessian_eigenvalues
from neurovasc.vessels.features.histogram import histogram_features, to_bins
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import find_candidates


def plain_histogram(wtv, valid, at, width):
    box = tuple(slice(max(i - width // 2, 0), i + width // 2 + 1) for i in at)
    values = np.minimum(np.floor(wtv[box][valid[box]] + 0.5), 4094).astype(int)
    p = np.bincount(values) / len(values)
    return values.mean(), values.std(), p.argmax(), -(p * np.log2(p + 0.0001)).sum()


def plain_hessian(wtv, spacing, voxels, scale):
    smooth = np.pad(
        ndimage.gaussian_filter(wtv, scale / spacing, output=float, mode="nearest"), 2, "edge"
    )
    steps, matrices = np.eye(3, dtype=int), np.empty((len(voxels), 3, 3))

    def at(offset):
        return smooth[tuple((voxels + 2 + offset).T)]

    for i, a in enumerate(steps):
        for j, b in enumerate(steps):
            mixed = (at(a + b) - at(a - b) - at(b - a) + at(-a - b)) / 4
            matrices[:, i, j] = at(a) - 2 * at(0) + at(-a) if i == j else mixed
    return np.linalg.eigvalsh(matrices / np.outer(spacing, spacing))


def test_all_24_features_equal_a_plain_calculation():
    scan = small_scan(1)
    images, grid = scan.images, scan.images.wtv.grid
    chosen = (np.random.default_rng(0).random(grid.shape) < 0.001) & images.valid.array
    chosen[15:17, 40] = images.valid.array[15:17, 40]  # whole rows, on both sides of a slab's end
    voxels, wtv = np.argwhere(chosen), images.wtv.array
    in_distance = scan.distance.grid.to_indices(grid.to_points(voxels))
    expected = np.column_stack(
        [
            *(image.array[chosen] for image in (images.wta, images.wtv, images.t0)),
            *([plain_histogram(wtv, images.valid.array, at, w) for at in voxels] for w in (5, 9)),
            ndimage.map_coordinates(scan.distance.array, in_distance.T, order=1, mode="nearest"),
            *(plain_hessian(wtv, grid.spacing, voxels, scale) for scale in (0.5, 1, 1.5, 2)),
        ]
    )
    assert expected.shape[1] == len(FEATURES) == 24
    found = find_candidates(scan, VesselSettings()).features(chosen)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-5)

    ratios = forest_input(found, VesselSettings(relative_features=True))
    brighter = found * [1 if "entropy" in n or n == "distance" else 2 for n in FEATURES]
    unchanged = np.isclose(forest_input(brighter, VesselSettings(relative_features=True)), ratios)
    assert {n for n, same in zip(FEATURES, unchanged.all(0), strict=True) if not same} == {
        "wtv",
        "t0",
    }


@given(st.integers(0, 10**6), st.sampled_from([2, 40, 9000]), st.sampled_from([5, 9]))
def test_histograms_with_ties_metal_gaps_and_any_order(seed, top, width):
    rng = np.random.default_rng(seed)
    wtv, valid = rng.uniform(0, top, (3, 6, 25)).astype(np.float32), rng.random((3, 6, 25)) < 0.8
    voxels = np.argwhere(valid & (rng.random(wtv.shape) < 0.2))
    voxels = np.ascontiguousarray(np.vstack([voxels, voxels[:20][::-1]]))
    expected = [plain_histogram(wtv, valid, at, width) for at in voxels]
    found = histogram_features(to_bins(wtv, valid), voxels, width)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_hessian_of_a_gaussian_tube_has_its_closed_form():
    spacing, width, scale = np.array([0.5, 0.3, 0.25]), 2.0, 1.5
    z, y, x = (np.indices((41, 61, 81)).T - [20, 30, 40]).T * spacing[:, None, None, None]
    tube = 100 * np.exp(-(z**2 + (y - x) ** 2 / 2) / (2 * width**2))
    found = hessian_eigenvalues(tube.astype(np.float32), spacing, np.array([[20, 30, 40]]), scale)
    across = -100 * width**2 / (width**2 + scale**2) ** 2
    np.testing.assert_allclose(found[0], [across, across, 0], atol=0.02 * -across)


@pytest.mark.parametrize("spacing", [(0.5, 0.43, 0.43), (5, 1, 1)])
def test_distance_to_a_ball_in_millimetres_ignores_the_cut_faces(spacing):
    grid = Grid.axial(np.round(np.array([20, 90, 90]) / spacing), spacing)
    coarse = grid.with_spacing(2.0)
    radius = np.linalg.norm(coarse.to_points(np.moveaxis(np.indices(coarse.shape), 0, -1)), axis=-1)
    distance = cavity_distance(Image(radius < 30, coarse), grid)
    for x in (15, 25, 35, 42):
        at = distance.grid.to_indices([[x, 0, 0]]).T
        assert ndimage.map_coordinates(distance.array, at, order=1)[0] == pytest.approx(
            x - 30, abs=1.5
        )
    with pytest.raises(InputError, match="no border"):
        cavity_distance(Image(radius < 0, coarse), grid)


def test_hessian_of_a_small_box_equals_that_of_the_whole_volume():
    rng, spacing = np.random.default_rng(0), np.array([1.0, 0.6, 0.5])
    volume = rng.uniform(0, 100, (12, 50, 150)).astype(np.float32)
    for corner in ((0, 0, 0), (5, 24, 60), (9, 46, 118)):
        voxels = corner + np.argwhere(np.ones((3, 4, 32)))
        found = hessian_eigenvalues(volume, spacing, voxels, 2.0)
        np.testing.assert_allclose(found, plain_hessian(volume, spacing, voxels, 2.0), atol=1e-3)
