import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.icac import TINY, random_weights
from support.scans import assert_same, turned
from threadpoolctl import threadpool_limits

from neurovasc.errors import InputError, RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import Prediction, align, measure_calcium, predict, segment_icac
from neurovasc.icac.steps.align import Alignment
from neurovasc.icac.steps.texture import smooth
from neurovasc.icac.training.start import untrained
from neurovasc.image import Grid, Image, ScanSource, transform_points
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.simulate.artefacts import draw_streaks
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.scanner import Protocol, blur

SEED, FIELD = 7, (60, 96, 96)


@pytest.fixture(scope="module")
def case():
    return simulate_icac(SEED, volume=150, field=FIELD)


@pytest.fixture(scope="module")
def model():
    weights = {loss: random_weights(TINY.network, seed) for seed, loss in enumerate(TINY.losses)}
    return replace(untrained(TINY), weights=weights)


@pytest.fixture(scope="module")
def aligned(case, model):
    return align(case.scan, model)


@pytest.fixture(scope="module")
def found(aligned, model):
    result = measure_calcium(predict(aligned, model), model)
    assert 50 < result.mask.volume < (aligned.region.array > 130).sum() * 0.36
    return result


def points_of(grid):
    return grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))


def test_the_mask_is_on_the_scans_grid_and_above_130(case, found):
    assert found.mask.grid.matches(case.scan.grid)
    assert case.scan.array[found.mask.array].min() > 130
    values = found.values
    assert values["volume_mm3"] == pytest.approx(found.mask.volume)
    assert values["left_mm3"] + values["right_mm3"] == pytest.approx(found.mask.volume)


def test_the_order_of_the_axes_changes_nothing(case, model, found):
    other = segment_icac(turned(case.scan, (2, 0, 1), (-1, 1, -1)), model)
    assert_same(other.mask, found.mask)
    frame = pytest.approx(np.array(found.values["head_frame"]), abs=1e-3)
    numbers = {
        name: pytest.approx(found.values[name], rel=1e-4)
        for name in found.values.keys() - {"head_frame", "kvp", "kernel"}
    }
    assert other.values == numbers | {"head_frame": frame, "kvp": None, "kernel": None}


def test_volumes_of_a_known_ball_on_the_left_under_a_scaled_alignment(model):
    grid = Grid.axial((90, 90, 140), 0.5, (100, 5, -4))
    ball = np.linalg.norm(points_of(grid) - (113, 5, -4), axis=-1) < 7
    transform = np.diag([1.05, 1.05, 1.05, 1])
    transform[0, 3] = 100
    # 130 HU itself is not calcium.
    scan = Image(np.where(ball, 131, 130).astype(np.int16), grid)
    known = align(scan, model, Alignment(transform, 0, 1))
    crop = TINY.crop.grid()
    members = {
        "dice": Image(np.full(crop.shape, 0.9), crop),
        "focal": Image(np.full(crop.shape, 0.2), crop),
    }
    dense = replace(known, crop=known.crop.with_array(known.crop.array - 0.5))
    values = measure_calcium(Prediction(dense, 0.0, dense.crop, members), model).values
    assert values["left_mm3"] == values["volume_mm3"] == pytest.approx(ball.sum() / 8)
    assert values["aligned_mm3"] == pytest.approx(ball.sum() / 8 / 1.05**3, rel=0.03)
    assert values["disputed_mm3"] == values["aligned_mm3"]


def test_only_a_scan_beyond_the_models_limits_is_smoothed(aligned, model):
    noise, sharpness = aligned.texture
    limits = {"noise_limit_hu": 1.25 * noise, "sharpness_limit": 1.1 * sharpness}
    model = replace(model, settings=TINY.model_copy(update=limits))
    assert predict(aligned, model).sigma == 0
    for protocol in Protocol(0.6, 1, "sharp", noise=5), Protocol(0.6, 1, "soft", noise=40):
        scan = simulate_icac(SEED, volume=150, field=FIELD, protocol=protocol).scan
        prediction = predict(align(scan, model, aligned.alignment), model)
        assert prediction.sigma == 0.6
        assert "smoothed" in measure_calcium(prediction, model).notes[0]
    before, after, both = (prediction.mask(rule=r).array for r in ("original", "smoothed", "both"))
    assert (before != after).any()
    np.testing.assert_array_equal(both, before & after)


def test_smoothing_stays_within_the_axial_plane():
    spot = Image(np.pad(np.ones((1, 1, 1), np.float32), 3), Grid.axial((7, 7, 7), 0.5))
    spread = smooth(spot, 0.6).array
    assert spread[3].sum() == pytest.approx(1)
    assert spread[3, 3, 4] / spread[3, 3, 3] == pytest.approx(np.exp(-1 / (2 * 0.6**2)))


def test_contrast_is_refused_and_heavy_calcium_is_not(model, aligned):
    plain = simulate_icac(SEED, volume=0, field=FIELD)
    arteries = np.vstack([carotid.points for carotid in make_head(SEED).carotids.values()])
    points = transform_points(plain.pose, points_of(plain.scan.grid))
    lumen = KDTree(arteries).query(points, distance_upper_bound=3)[0] < 2
    with pytest.raises(RefusedError, match="vessels round the sella are filled"):
        align(plain.scan.with_array(np.where(lumen, 300, plain.scan.array)), model)
    tagged = replace(plain.scan, source=ScanSource(contrast=True, notes=("Chosen.",)))
    notes = measure_calcium(predict(align(tagged, model, aligned.alignment), model), model).notes
    assert notes[0] == "Chosen." and "header records contrast, but" in notes[1]
    heavy = simulate_icac(SEED, volume=1500, field=FIELD, protocol=Protocol(0.6, 3)).scan
    assert align(heavy, model, aligned.alignment).slice_mm == 3


def test_metal_and_streaks_are_refused_by_name_and_noise_is_not(case, model, aligned):
    scan, rng = case.scan, np.random.default_rng(0)
    points = transform_points(case.pose, points_of(scan.grid))

    def with_ball_of_metal(centre):
        ball = np.linalg.norm(points - centre, axis=-1) < 2
        return scan.with_array(np.where(ball, 3071, scan.array))

    with pytest.raises(RefusedError, match="metal at the carotid siphons"):
        align(with_ball_of_metal((8, 0, 7)), model, aligned.alignment)
    streaked = scan.with_array(scan.array + draw_streaks(scan.grid, 150, rng))
    with pytest.raises(RefusedError, match="Streaks"):
        align(streaked, model, aligned.alignment)
    noisy = scan.with_array(scan.array + rng.normal(0, 70, scan.grid.shape).astype(np.float32))
    for ordinary in (noisy, with_ball_of_metal((32, -4, 14))):  # a clip on another artery
        assert align(ordinary, model, aligned.alignment).slice_mm == 1


def test_slices_may_be_thick_only_away_from_the_siphons(case, model, aligned):
    with pytest.raises(RefusedError, match=r"6\.0 mm thick"):
        align(blur(case.scan, Protocol(0.6, 6)), model, aligned.alignment)
    overlapping = replace(case.scan, source=ScanSource(slice_thickness=8))
    with pytest.raises(RefusedError, match=r"8\.0 mm thick"):
        align(overlapping, model, aligned.alignment)
    heights = (*range(-40, 24, 4), *range(24, 100, 7))
    uneven = replace(case.scan, source=ScanSource(positions=heights, slice_thickness=4))
    assert align(uneven, model, aligned.alignment).slice_mm == 4
    with pytest.raises(InputError, match="slice missing"):
        align(replace(case.scan, source=ScanSource(gaps=((-1, 1),))), model, aligned.alignment)


def test_a_scan_that_was_clipped_to_a_window_is_refused(case, model, aligned):
    clipped = case.scan.with_array(case.scan.array.clip(-1000, 400))
    with pytest.raises(RefusedError, match="cut off at 400 HU"):
        align(clipped, model, aligned.alignment)


def test_a_scan_without_a_skull_base_is_refused(model):
    vault = make_head(1).render(Grid.axial((30, 130, 110), 1.5, (0, 16, 75)))
    with pytest.raises(RefusedError):
        segment_icac(vault, model)


def test_a_saved_model_gives_the_same_mask_with_one_thread_or_two(case, model, found, tmp_path):
    model.save(tmp_path / "model")
    write_image(case.scan, tmp_path / "scan.nii")
    assert IcacModel.load(tmp_path / "model").settings == model.settings
    script = (
        "import numpy; from neurovasc.icac.segment import *; from neurovasc.io.scan import *; "
        "found = segment_icac(read_scan('scan.nii'), IcacModel.load('model')); "
        "numpy.save('mask', found.mask.array)"
    )
    pools = (
        "OMP_NUM",
        "NUMBA_NUM",
        "OPENBLAS_NUM",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF",
        "TF_NUM_INTRAOP",
    )
    one_thread = os.environ | {f"{pool}_THREADS": "1" for pool in pools}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=one_thread, check=True)
    with threadpool_limits(2):  # the other libraries have a thread for each core already
        mask = segment_icac(read_scan(tmp_path / "scan.nii"), model).mask.array
    np.testing.assert_array_equal(np.load(tmp_path / "mask.npy"), mask)
    # NIfTI rounds the geometry to single precision.
    assert mask.sum() == pytest.approx(found.mask.array.sum(), rel=0.02)
