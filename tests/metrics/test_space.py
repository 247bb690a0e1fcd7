import numpy as np
import pytest

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, bounding_box
from neurovasc.metrics.space import on_one_grid, same_lattice

GRID = Grid.axial((12, 16, 20), (1.0, 0.4, 0.5), (7, -30, 100))


def block(*box):
    array = np.zeros(GRID.shape, bool)
    array[box] = True
    return Image(array, GRID)


def cropped(image):
    return image.crop(bounding_box(image.array))


def points(image):
    return {tuple(p) for p in image.grid.to_points(np.argwhere(image.array)).round(4).tolist()}


LEFT, RIGHT = block(*np.s_[2:5, 3:6, 1:4]), block(*np.s_[6:9, 8:14, 15:20])


def turned(image):
    grid = Grid(image.grid.shape[::-1], image.grid.affine[:, [2, 1, 0, 3]])
    return Image(image.array.T, grid).crop(np.s_[::-1, :, ::-1])


@pytest.mark.parametrize("first", [LEFT, cropped(LEFT), turned(LEFT)])
@pytest.mark.parametrize("second", [RIGHT, cropped(RIGHT), turned(cropped(RIGHT))])
def test_no_voxel_moves_or_is_lost_whatever_the_crop_and_axis_order(first, second):
    placed = on_one_grid({"reference": first, "prediction": second})
    assert placed["reference"].grid.matches(placed["prediction"].grid)
    assert points(placed["reference"]) == points(LEFT)
    assert points(placed["prediction"]) == points(RIGHT)
    assert same_lattice(first.grid, second.grid)


def test_a_finer_mask_is_sampled_by_position():
    fine = Image(
        np.kron(RIGHT.array, np.ones((3, 3, 3), bool)), GRID.with_spacing(GRID.spacing / 3)
    )
    assert points(on_one_grid({"a": cropped(LEFT), "b": fine})["b"]) == points(RIGHT)
    assert not same_lattice(GRID, fine.grid)


@pytest.mark.parametrize("shift", [20, 1000])
def test_a_mask_from_another_space_is_refused(shift):
    elsewhere = Grid.axial(GRID.shape, GRID.spacing, GRID.centre + shift)
    with pytest.raises(InputError, match="prediction and the reference do not overlap"):
        on_one_grid({"reference": LEFT, "prediction": Image(LEFT.array, elsewhere)})


def test_an_empty_segment_saved_as_one_voxel_is_empty_everywhere():
    empty = Image(np.zeros((1, 1, 1), bool), Grid.axial((1, 1, 1), (1, 1, 1)))
    placed = on_one_grid({"reference": empty, "prediction": RIGHT})
    assert placed["reference"].grid.matches(GRID)
    assert not placed["reference"].array.any()


def test_a_lesion_of_one_voxel_is_kept():
    speck = block(0, 0, 0)
    placed = on_one_grid({"reference": cropped(speck), "prediction": cropped(RIGHT)})
    assert points(placed["reference"]) == points(speck)


def test_a_grid_that_would_not_fit_in_memory_is_refused():
    huge = Image(LEFT.array, Grid.axial(GRID.shape, GRID.spacing * 1000))
    with pytest.raises(InputError, match="voxel sizes"):
        on_one_grid({"reference": LEFT, "prediction": huge})
