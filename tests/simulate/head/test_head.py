import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neurovasc.image import Grid, transform_points
from neurovasc.simulate.head.anatomy import MEAN_CAROTID, TRAINING_HEADS
from neurovasc.simulate.head.model import make_atlases, make_head
from neurovasc.simulate.head.render import to_mean

SEEDS = st.integers(0, 10**6)
BASE = Grid.axial((50, 50, 70), 0.8, (0, 5, -5))
WHOLE = Grid.axial((80, 84, 64), 3.0, (0, 15, 0))


def at(image, points):
    return ndimage.map_coordinates(image.array, image.grid.to_indices(points).T, order=1)


def test_a_seed_gives_one_head():
    first, again, other = (make_head(seed).render(BASE).array for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first - other).mean() > 50


def test_a_part_of_a_grid_shows_the_same_as_the_whole():
    head, box = make_head(3), np.s_[7:30, 11:41, 5:22]
    difference = head.render(BASE.crop(box)).array - head.render(BASE).array[box]
    assert np.abs(difference).max() < 30


def test_a_pose_is_the_same_as_moving_the_grid():
    head, pose = make_head(4), np.eye(4)
    pose[:3] = [[0, -1, 0, 3], [1, 0, 0, -2], [0, 0, 1, 5]]
    moved = Grid(BASE.shape, pose @ BASE.affine)
    assert np.array_equal(head.render(BASE, pose).array, head.render(moved).array)


@given(SEEDS)
def test_carotids_are_open_on_their_own_side_and_touch_bone(seed):
    head = make_head(seed)
    image = head.render(BASE)
    to_bone = image.with_array(ndimage.distance_transform_edt(image.array < 130, 0.8))
    for side, sign in ("left", 1), ("right", -1):
        carotid = head.carotids[side]
        assert (sign * carotid.points[:, 0] > 0).all()
        assert np.abs(at(image, carotid.points)).max() < 130
        assert (at(to_bone, carotid.points) < carotid.radii + 1.5).mean() > 0.3


@given(SEEDS)
def test_the_cavity_is_adult_sized_and_holds_soft_tissue(seed):
    image, cavity = make_head(seed).render_with_cavity(WHOLE)
    assert 1000 < cavity.volume / 1000 < 2000
    core = image.array[ndimage.binary_erosion(cavity.array)]
    assert ((core > 0) & (core < 60)).mean() > 0.99


@given(SEEDS)
def test_placing_undoes_the_warp(seed):
    head, points = make_head(seed), np.random.default_rng(seed).uniform(-100, 100, (20, 3))
    assert np.allclose(to_mean(head.warp, head.place(points)), points, atol=1e-3)


def test_bone_mass_hardly_depends_on_the_voxel_size():
    head = make_head(5)
    fine, coarse = (head.render(BASE.with_spacing(size)).array.mean() for size in (0.4, 2.0))
    assert coarse == pytest.approx(fine, abs=25)


def test_opening_the_mouth_lowers_the_jaw_and_nothing_else():
    head = make_head(6)
    change = head.render(WHOLE, jaw=8).array - head.render(WHOLE).array
    gained, lost = (WHOLE.to_points(np.argwhere(sign * change > 200)) for sign in (1, -1))
    assert gained[:, 2].mean() < lost[:, 2].mean() - 3
    assert max(gained[:, 2].max(), lost[:, 2].max()) < -10


def test_atlases_differ_and_hold_their_whole_cavity():
    atlases = make_atlases(3)
    assert len({mask.volume for _, mask in atlases}) == 3
    for _, mask in atlases:
        assert mask.array.sum() == mask.array[1:-1, 1:-1, 1:-1].sum()


def test_the_mean_carotid_is_the_mean_of_the_labelled_ones(real_data):
    labels = pd.read_csv(real_data / "heads" / "carotid_centrelines.csv")
    courses = [
        transform_points(np.linalg.inv(TRAINING_HEADS[name]), rows[["x_mm", "y_mm", "z_mm"]])
        * [1 if side == "left" else -1, 1, 1]
        for (name, side), rows in labels.groupby(["head", "side"])
    ]
    assert np.allclose(np.mean(courses, axis=0), MEAN_CAROTID, atol=0.1)
