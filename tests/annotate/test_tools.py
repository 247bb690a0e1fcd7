import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neurovasc.annotate import calcium, practice, vessels
from neurovasc.annotate.history import History
from neurovasc.annotate.lesions import MarkedLesions
from neurovasc.annotate.pick import NoPickError, under_brush
from neurovasc.image import Grid, Image

GRID = Grid.axial((40, 70, 130), 0.5)


def marked(voxels, shape=GRID.shape):
    mask = np.zeros(shape, bool)
    mask[voxels] = True
    return mask


def tubes():
    """Two separate vessels along x, 3 mm wide, in noise."""
    z, y, _ = np.indices(GRID.shape)
    first, second = (np.hypot(z - 20, y - at) <= 3 for at in (20, 50))
    noise = np.random.default_rng(0).normal(10, 3, GRID.shape)
    return Image((noise + 100 * (first | second)).astype(np.float32), GRID), first


@pytest.mark.parametrize("axis", range(3))
def test_a_circle_takes_what_is_strictly_over_130_hu_on_its_slice(axis):
    array = np.random.default_rng(1).integers(129, 133, GRID.shape)
    corners = np.insert([[-5, 2.5], [-5, 9.5], [6.5, 9.5], [6.5, 2.5]], axis, 11.2, axis=1)
    box = [slice(0, 7), slice(3, 10)]
    box.insert(axis, 11)
    expected = marked(tuple(box)) & (array > 130)
    assert np.array_equal(marked(calcium.circle(Image(array, GRID), corners)), expected)


@given(st.integers(0, 1000))
def test_a_lesion_is_the_component_that_labelling_the_whole_scan_gives(seed):
    rng = np.random.default_rng(seed)
    grid = Grid.axial((9, 30, 30), (3, 1, 1.5))
    mask = rng.random(grid.shape) < 0.09
    index = tuple(rng.choice(np.argwhere(mask)))
    labels, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    lesions = MarkedLesions(Image(300 * mask, grid), Image(mask, grid), None)
    lesion = lesions.voxels(lesions.number_at(index))
    assert np.array_equal(marked(lesion, grid.shape), labels == labels[index])


def test_a_brush_covers_its_width_along_its_path_and_no_voxel_outside_the_scan():
    stroke = under_brush(GRID, np.array([[5.0, 10, -20], [5, 10, 60]]), 0, 2.2)
    z, y, x = np.indices(GRID.shape)
    distance_mm = 0.5 * np.hypot(y - 10, np.maximum(x - 60, 0))
    assert np.array_equal(marked(stroke), (z == 5) & (distance_mm <= 1.1))
    assert np.transpose(under_brush(GRID, np.array([[1.4, 2, 3.4]]), 1, 0.1)).tolist() == [
        [1, 2, 3]
    ]


@given(st.integers(0, 1000))
def test_undo_and_redo_pass_through_every_state_of_two_arrays(seed):
    rng, history = np.random.default_rng(seed), History()
    arrays = np.zeros((2, 4, 5, 6), np.uint8)
    states = [arrays.copy()]
    for _ in range(8):
        array, box = (
            arrays[rng.integers(2)],
            tuple(slice(at, at + 2) for at in rng.integers(0, 3, 3)),
        )
        if history.write("edit", array, box, rng.integers(0, 6, (2, 2, 2), np.uint8)):
            states.append(arrays.copy())
    for step, expected in [(history.undo, states[-2::-1]), (history.redo, states[1:])]:
        for state in expected:
            assert step() == "edit" and np.array_equal(arrays, state)
        assert step() is None


def test_a_click_takes_a_free_lesion_and_refuses_one_on_bone():
    array = np.zeros(GRID.shape, np.int16)
    array[:, 60:] = 900
    array[5:8, 10:40, 5:8] = array[5:8, 50:60, 50:53] = 300
    scan = Image(array, GRID)
    assert marked(calcium.bright_lesion(scan, (6, 11, 6))).sum() == 270
    with pytest.raises(NoPickError, match="bone"):
        calcium.bright_lesion(scan, (6, 52, 51))
    with pytest.raises(NoPickError, match="0 HU"):
        calcium.bright_lesion(scan, (0, 0, 0))


def test_growth_keeps_to_its_vessel_its_reach_and_its_subvolume():
    image, first = tubes()
    x = np.arange(130)
    assert np.array_equal(marked(vessels.grow(image, (20, 20, 60))), first & (abs(x - 60) <= 30))
    region = Image(np.zeros(GRID.shape, np.uint8), GRID)
    vessels.place_subvolume(region, 2, (20, 20, 10), 10)
    vessels.place_subvolume(region, 2, (20, 20, 60), 10)
    vessels.place_subvolume(region, 3, (20, 20, 65), 10)
    assert np.bincount(region.array.ravel())[2:].tolist() == [21**3, 5 * 21**2]
    grown = vessels.grow(image, (20, 20, 60), region=region.array)
    assert np.array_equal(marked(grown), first & (abs(x - 60) <= 10))
    bone = np.broadcast_to(np.where(x == 70, 900, 40), GRID.shape)
    assert vessels.grow(image, (20, 20, 60), t0=bone)[2].max() == 69
    with pytest.raises(NoPickError, match="does not stand out"):
        vessels.grow(image, (5, 35, 60))


def test_supervoxels_follow_the_wall_and_grow_with_the_scale():
    image, first = tubes()
    picks = [vessels.supervoxel(image, (20, 20, 60), scale) for scale in vessels.SCALES_MM]
    assert all(first[pick].mean() > 0.9 for pick in picks)
    sizes = [len(pick[0]) for pick in picks]
    assert sizes == sorted(set(sizes))
    other = tuple(int(axis[0]) for axis in picks[1])
    assert np.array_equal(vessels.supervoxel(image, other, vessels.SCALES_MM[1]), picks[1])
    assert marked(vessels.supervoxel(image, (39, 69, 129), 8))[39, 69, 129]


def test_components_and_a_simulated_user():
    image, _ = tubes()
    truth = image.array > 60
    assert vessels.components(truth)[1].max() == 2
    scores = practice.practise(truth, [practice.growing_tool(image)], 8)
    assert (len(scores), scores[0], scores[-1]) == (9, 0, 1)
    assert scores[1] < 0.4  # one click reaches 61 of the 260 voxels of length
