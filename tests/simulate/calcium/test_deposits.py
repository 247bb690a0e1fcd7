import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree

from neurovasc.image import Grid, Image
from neurovasc.simulate.calcium.deposits import (
    Deposits,
    draw_calcium,
    draw_decoys,
    fit_wall,
    label_calcium,
)
from neurovasc.simulate.head.anatomy import MEAN_CAROTID

RADII = np.full(12, 2.4)
WALLS = [fit_wall(MEAN_CAROTID * (side, 1, 1), RADII) for side in (-1, 1)]
CENTRELINES = cKDTree(np.vstack([wall.centres for wall in WALLS]))


@given(st.floats(0.3, 5), st.floats(0.3, 2), st.integers(0, 99))
def test_any_grid_keeps_the_mass_and_its_centre(thickness, pixel, seed):
    rng = np.random.default_rng(seed)
    deposits = Deposits(rng.uniform(-3, 3, (20, 3)), rng.uniform(1, 9, 20))
    spacing = np.array([thickness, pixel, pixel])
    grid = Grid.axial(np.ceil(12 / spacing) + 3, spacing)
    pose = np.array([[0, -1, 0, 1], [1, 0, 0, -2], [0, 0, 1, 0.5], [0, 0, 0, 1]])
    array = deposits.render(grid, pose).array
    assert array.sum() * grid.voxel_volume == pytest.approx(deposits.mass.sum(), rel=1e-4)
    centre = pose @ [*grid.to_points(ndimage.center_of_mass(array)), 1]
    assert centre[:3] == pytest.approx(np.average(deposits.points, 0, deposits.mass), abs=1e-3)


@pytest.mark.parametrize("volume", [15, 150, 900])
def test_a_thin_scan_shows_the_volume_that_was_asked_for(volume):
    grid = Grid.axial((80, 72, 124), 0.5, (0, 6, -5))
    shown = []
    for seed in range(4):
        array = draw_calcium(WALLS, volume, np.random.default_rng(seed)).render(grid).array
        shown.append((40 + ndimage.gaussian_filter(array, 1.1) > 130).sum() * grid.voxel_volume)
    assert np.mean(shown) == pytest.approx(volume, rel=0.2)


@given(st.integers(0, 999))
def test_calcium_lies_in_the_wall_and_decoys_outside_it(seed):
    rng = np.random.default_rng(seed)
    assert CENTRELINES.query(draw_calcium(WALLS, 200, rng).points)[0].max() < 2.41
    assert (CENTRELINES.query(draw_decoys(WALLS, rng).points)[0] > 4.2).all()


def test_no_volume_gives_no_calcium():
    deposits = draw_calcium(WALLS, 0, np.random.default_rng(0))
    assert not deposits.render(Grid.axial((9, 9, 9), 6.0)).array.any()


def test_an_artery_gives_way_to_bone():
    grid = Grid.axial((40, 40, 40), 0.5)
    x = grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))[..., 0]
    head = Image(np.where(x > 1, 1000.0, 40.0), grid)
    line = np.linspace((0, 0, -6), (0, 0, 6), 5)
    for given_head, reach in ((None, 2.4), (head, 1.0)):
        wall = fit_wall(line, np.full(5, 2.4), given_head)
        surface = wall.centres[:, None] + wall.radii[..., None] * wall.directions
        assert surface[..., 0].max() == pytest.approx(reach, abs=0.3)


def test_the_reference_is_strictly_above_130_and_leaves_bone_out():
    scan, calcium, rest = np.array(
        [(130, 90, 40), (131, 91, 40), (900, 160, 740), (900, 700, 200), (140, 0, 40)]
    ).T
    assert label_calcium(scan, calcium, rest).tolist() == [False, True, False, True, False]
