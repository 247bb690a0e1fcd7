import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.vessel_cases import SMALL, in_memory, small_case, small_scan

from neurovasc.errors import RefusedError
from neurovasc.image import PADDING, transform_points
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.vessels.steps.temporal import temporal_images


def test_moments_are_equations_1_and_2_of_the_corrected_scan():
    series, images = small_case(1).series, small_scan(1).images
    stack = [
        ndimage.affine_transform(series.load(i), m.matrix, order=1, mode="nearest", output=float)
        for i, m in enumerate(images.motion)
    ]
    wta = np.average(stack, axis=0, weights=series.exposures)
    wtv = np.sqrt(np.average((stack - wta) ** 2, axis=0, weights=series.exposures))
    valid = images.valid.array
    assert 0.8 < valid.mean() < 1
    np.testing.assert_allclose(images.wta.array[valid], wta[valid], atol=0.01)
    np.testing.assert_allclose(images.wtv.array[valid], wtv[valid], atol=0.01)
    expected = wtv[valid].mean() + 1.5 * wtv[valid].std()
    assert images.candidate_threshold() == pytest.approx(expected, abs=0.001)
    assert not images.wtv.array[~valid].any()


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [({"motion_mm": 6.0}, 0.2), ({"thickness": 5.0, "shape": (10, 84, 96)}, 0.8)],
)
def test_known_motion_is_found(change, tolerance):
    case = simulate_vessels(7, replace(SMALL, **change), findings=["clip"], branches=20)
    grid = case.series.grid
    at = np.argwhere(case.series.load(0) > 300)[::50]
    for found, true in zip(temporal_images(case.series).motion, case.motion, strict=True):
        error = grid.to_points(transform_points(found.matrix, at))
        error -= transform_points(true, grid.to_points(at))
        assert np.linalg.norm(error, axis=1).mean() < tolerance


@pytest.mark.parametrize("value", [PADDING, -1024, -1000])
def test_padding_enters_no_statistic(value):
    def pad(index, volume):
        return np.pad(volume, ((0, 0), (0, 0), (0, 60)), constant_values=value)

    series = simulate_vessels(1, replace(SMALL, motion_mm=0), findings=(), branches=20).series
    wider = replace(in_memory(series, pad), grid=replace(series.grid, shape=(36, 84, 156)))
    plain, padded = temporal_images(series), temporal_images(wider)
    assert not padded.valid.array[:, :, 97:].any()
    assert padded.candidate_threshold() == pytest.approx(plain.candidate_threshold(), rel=0.02)


def test_memory_does_not_grow_with_the_time_points():
    first = np.tile(small_case(1).series.load(0), (2, 1, 1))
    grid, peaks = replace(SMALL.grid, shape=first.shape), []
    for count in (5, 30):
        series = replace(small_case(1).series, grid=grid, count=count, exposures=(1.0,) * count)
        tracemalloc.start()
        images = temporal_images(replace(series, load=lambda index: first.copy()))
        peaks.append(tracemalloc.get_traced_memory()[1] - 2 * images.curves.nbytes)
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3 * first.nbytes


def test_a_head_that_leaves_its_slab_is_refused():
    slab = replace(SMALL, shape=(16, 100, 90), centre=(0, 18, 12), pixel=1.6, thickness=1.6)
    case = simulate_vessels(0, replace(slab, motion_mm=30), findings=(), branches=5)
    with pytest.raises(RefusedError, match="Severe motion"):
        temporal_images(case.series)


def torn(index, volume):
    """In one time point the halves of the head move apart, which no rigid motion undoes."""
    if index != 6:
        return volume
    return np.concatenate([np.roll(volume[..., :48], 5, 1), np.roll(volume[..., 48:], -5, 0)], 2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: replace(s, exposures=None), "exposures .* unknown"),
        (lambda s: replace(s, exposures=(0.0, *s.exposures[1:])), "positive exposures"),
        (lambda s: replace(s, count=2), "2 time points"),
        (lambda s: in_memory(s, torn), "Severe motion at time point 7"),
        (lambda s: in_memory(s, lambda i, v: np.roll(v, 30 * (i > 3), 2)), "Severe motion"),
        (lambda s: in_memory(s, lambda i, v: np.minimum(v, 100)), "no bone"),
    ],
)
def test_refusals(spoil, message):
    with pytest.raises(RefusedError, match=message):
        temporal_images(spoil(small_case(1).series))
