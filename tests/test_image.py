"""Grids, and moving voxels between them."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scans import GRID, assert_same, from_sitk, phantom, turned

from neurovasc.image import (
    Grid,
    Image,
    acquired_step,
    bounding_box,
    reorient,
    resample,
    transform_points,
)

SCAN = phantom()
ANGLES = st.tuples(*[st.floats(-180, 180)] * 3)


def turn(angles, about=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    matrix[:3, 3] = about - matrix[:3, :3] @ about
    return matrix


def points_of(grid):
    return grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))


def test_axial_grid():
    grid = Grid.axial((3, 5, 7), (2, 1, 0.5), centre=(10, 20, 30))
    assert grid.to_points([0, 0, 0]).tolist() == [8.5, 18, 28]
    assert grid.to_indices([10, 20, 30]).tolist() == [1, 2, 3]
    assert grid.voxel_volume == pytest.approx(1)
    assert Image(np.ones(grid.shape, bool), grid).volume == pytest.approx(105)


@given(st.tuples(*[st.slices(n) for n in GRID.shape]))
def test_a_crop_keeps_its_points(box):
    np.testing.assert_allclose(points_of(GRID.crop(box)), points_of(GRID)[box], atol=1e-9)


def test_another_spacing_keeps_the_extent():
    fine = GRID.with_spacing(GRID.spacing / 2)
    assert fine.shape == (24, 40, 32) and fine.centre == pytest.approx(GRID.centre)


@pytest.mark.parametrize(("shift", "matches"), [(0.001, True), (0.1, False)])
def test_matches(shift, matches):
    assert Grid.axial(GRID.shape, GRID.spacing, GRID.centre + shift).matches(GRID) == matches


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_reorient_is_a_view_in_axial_order(order):
    found = reorient(turned(SCAN, order, (-1, 1, -1)))
    assert found.grid.matches(GRID) and np.shares_memory(found.array, SCAN.array)
    np.testing.assert_array_equal(found.array, SCAN.array)


@given(ANGLES)
def test_itk_agrees_on_where_a_voxel_is(angles):
    image = Image(SCAN.array, Grid(GRID.shape, turn(angles) @ GRID.affine))
    point = image.to_sitk().TransformIndexToPhysicalPoint((3, 2, 1))
    np.testing.assert_allclose(point, image.grid.to_points([1, 2, 3]), atol=1e-9)
    assert_same(from_sitk(image.to_sitk()), image)


@given(ANGLES)
def test_resampling_a_ramp_is_exact(angles):
    transform, target = turn(angles, GRID.centre), Grid.axial((4, 4, 4), 1, GRID.centre)
    found = resample(Image(points_of(GRID) @ [1, 2, 3], GRID), target, transform)
    expected = transform_points(transform, points_of(target)) @ [1, 2, 3]
    np.testing.assert_allclose(found.array, expected, atol=1e-3)


def test_resampling_keeps_masks_and_fills_the_outside():
    part = SCAN.crop(np.s_[2:5, :, :])
    assert (resample(part, GRID, fill=-7).array[5:] == -7).all()
    mask = resample(part.with_array(part.array > 130), GRID).array
    assert mask.dtype == bool and mask.sum() == 3 * 4 * 3


def test_bounding_box():
    assert bounding_box(SCAN.array > 130, (1, 1, 3)) == np.s_[0:12, 4:10, 8:16]
    assert SCAN.array[bounding_box(SCAN.array > 5000)].size == 0


def test_without_positions_the_step_is_the_grids():
    assert acquired_step(turned(SCAN, (2, 1, 0)), [GRID.centre]) == 2
