import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import measure
from support.scans import turned

from neurovasc.icac.settings import CoreSettings
from neurovasc.icac.steps.lesion_rule import keep_lesions
from neurovasc.image import Grid, Image
from neurovasc.metrics.calcium import agatston_score, split_lesions, total_calcium


def scan_of(shape=(4, 20, 40), spacing=(3, 0.5, 0.5)):
    return Image(np.full(shape, 40, np.int16), Grid.axial(shape, spacing))


@pytest.mark.parametrize(
    ("peak", "weight"), [(131, 1), (199, 1), (200, 2), (300, 3), (399, 3), (400, 4), (1500, 4)]
)
@pytest.mark.parametrize("step", [3, 1.5])
def test_agatston_is_area_times_the_peaks_weight_times_the_step_over_3(peak, weight, step):
    scan = scan_of(spacing=(step, 0.5, 0.5))
    scan.array[1, 2:6, 2:8] = 131
    scan.array[1, 3, 3] = peak
    assert agatston_score(scan, scan.array > 0) == pytest.approx(6 * weight * step / 3)


def test_agatston_weighs_each_slice_apart_and_drops_islands_under_a_square_mm():
    scan = scan_of()
    scan.array[0, 2:4, 2:4], scan.array[1, 2:4, 2:4], scan.array[2, 2, 2:5] = 450, 150, 900
    assert agatston_score(scan, scan.array > 130) == pytest.approx(1 * 4 + 1 * 1)


def test_lesions_have_their_side_size_and_attenuation_in_any_axis_order():
    scan = scan_of()
    scan.array[1, 2:4, 30:33], scan.array[2, 8:12, 4:8] = [200, 250, 420], 160
    chances = scan.with_array(scan.array / 1000)
    images = [turned(i, (2, 0, 1), (-1, 1, -1)) for i in (scan, scan.with_array(scan.array > 130))]
    table = split_lesions(*images, np.eye(4), chances).table
    assert list(table["side"]) == ["right", "left"]
    columns = ["volume_mm3", "peak_hu", "median_hu", "confidence", "agatston"]
    np.testing.assert_allclose(table[columns], [[12, 160, 160, 0.16, 4], [4.5, 420, 250, 0.42, 6]])
    assert total_calcium(table[1:]) == pytest.approx(
        {"volume_mm3": 4.5, "left_mm3": 4.5, "right_mm3": 0, "present": True, "agatston": 6}
    )


def test_an_empty_mask_has_no_lesions():
    scan = scan_of()
    totals = total_calcium(split_lesions(scan, scan.with_array(scan.array > 130), np.eye(4)).table)
    assert not any(totals.values())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(-8, 8))
def test_lesions_are_the_components_of_each_side_of_the_head_frame(seed, midline):
    scan, frame = scan_of(spacing=1.0), np.eye(4)
    frame[0, 3] = midline
    mask = scan.with_array(np.random.default_rng(seed).random(scan.grid.shape) < 0.08)
    lesions = split_lesions(scan, mask, frame)
    halves = {"right": mask.array[..., : 20 + midline], "left": mask.array[..., 20 + midline :]}
    for side, half in halves.items():
        sizes = [part.area for part in measure.regionprops(measure.label(half, connectivity=3))]
        own = lesions.table[lesions.table["side"] == side]
        np.testing.assert_allclose(own["volume_mm3"], sorted(sizes, reverse=True))
    counts = np.bincount(lesions.labels.array.ravel())[1:]
    np.testing.assert_allclose(counts, lesions.table["volume_mm3"])


@pytest.mark.parametrize(
    ("cores", "slice_mm", "kept"),
    [
        ((0.85, 0.65, 0.45), 1, [True, True, False]),
        ((0.85, 0.65, 0.45), 5, [False, False, False]),
        ((0.95, 0.65, 0.75), 5, [True, False, True]),
        ((0.75, 0.65, 0.45), 0.5, [False, False, False]),
    ],
)
def test_lesions_are_kept_whole_or_dropped_whole(cores, slice_mm, kept):
    probability = np.zeros((1, 3, 12))
    probability[0, :, ::4], probability[0, 1, ::4] = 0.4, cores
    needs = CoreSettings(surest=(0.8, 0.9), others=(0.6, 0.7))
    found = keep_lesions(probability > 0.3, probability, needs, slice_mm)
    assert found[0, :, ::4].tolist() == [kept] * 3
