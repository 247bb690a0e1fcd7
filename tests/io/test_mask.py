"""Masks, label maps and probability maps."""

import nrrd
import numpy as np
import pytest
from support.scans import GRID, assert_same, phantom, save_nifti, turned

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.mask import read_labels, read_mask, read_probability

BOX = np.s_[3:7, 5:11, 9:14]
MASK = Image(np.zeros(GRID.shape, bool), GRID)
MASK.array[BOX] = True
ONES = MASK.with_array(MASK.array.astype(np.uint8))


@pytest.mark.parametrize(
    ("inside", "outside"),
    [(np.uint8(1), 0), (np.uint8(255), 0), (np.int16(7), 0), (1.0, 0), (0.9, 0.1), (1.0, np.nan)],
)
def test_encodings(tmp_path, inside, outside):
    path = save_nifti(MASK.with_array(np.where(MASK.array, inside, outside)), tmp_path / "m.nii")
    found = read_mask(path, GRID)
    assert found.array.dtype == bool
    assert_same(found, MASK)


def write_segmentation(path, layers, segments):
    """As 3D Slicer saves it: cropped, and with a first axis of layers if segments overlap."""
    affine = GRID.crop(BOX).affine
    header = {"space": "left-posterior-superior", "space origin": affine[:3, 3]}
    directions, array = affine[:3, 2::-1].T, layers[0].T
    if len(layers) > 1:
        directions = np.vstack([np.full(3, np.nan), directions])
        array = np.stack([layer.T for layer in layers])
    for index, (layer, value) in enumerate(segments):
        header |= {f"Segment{index}_Layer": str(layer), f"Segment{index}_LabelValue": str(value)}
    nrrd.write(str(path), array, header | {"space directions": directions})
    return path


def test_slicer_segmentation(tmp_path):
    path, low, high = (
        tmp_path / "Segmentation.seg.nrrd",
        ONES.array[BOX].copy(),
        ONES.array[BOX].copy(),
    )
    assert_same(read_mask(write_segmentation(path, [low], [(0, 1)]), GRID), MASK)
    low[3:], high[:2] = 0, 0
    write_segmentation(path, [low, high], [(0, 1), (1, 1)])
    assert_same(read_mask(path, GRID), MASK)
    assert read_labels(path, GRID).array[3:7, 6, 10].tolist() == [1, 1, 2, 2]


def test_other_grids_are_matched_by_position(tmp_path):
    flipped = save_nifti(turned(ONES, (2, 1, 0), (-1, 1, -1)), tmp_path / "flipped.nii")
    assert_same(read_mask(flipped, GRID), MASK)
    fine = Image(
        np.kron(ONES.array, np.ones((2, 2, 2), np.uint8)), GRID.with_spacing(GRID.spacing / 2)
    )
    assert_same(read_mask(save_nifti(fine, tmp_path / "fine.nii"), GRID), MASK)
    assert_same(read_mask(flipped, fine.grid), fine)
    # The same shape, two slices higher: comparing index by index would miss that.
    moved = Image(ONES.array, Grid.axial(GRID.shape, GRID.spacing, np.add(GRID.centre, [0, 0, 4])))
    found = read_mask(save_nifti(moved, tmp_path / "moved.nii"), GRID)
    np.testing.assert_array_equal(found.array, np.roll(MASK.array, 2, axis=0))


@pytest.mark.parametrize(("shift", "value"), [(300, 1), (300, 0), (20, 1)])
def test_no_overlap_stops(tmp_path, shift, value):
    away = Image(
        ONES.array * value, Grid.axial(GRID.shape, GRID.spacing, np.add(GRID.centre, [0, 0, shift]))
    )
    with pytest.raises(InputError, match="does not overlap the scan"):
        read_mask(save_nifti(away, tmp_path / "mask.nii"), GRID)


def test_an_empty_mask_is_a_mask(tmp_path):
    path = save_nifti(ONES.with_array(ONES.array * 0).crop(BOX), tmp_path / "mask.nii")
    assert_same(read_mask(path, GRID), MASK.with_array(np.zeros(GRID.shape, bool)))


def test_a_scan_is_no_mask(tmp_path):
    with pytest.raises(InputError, match="changed places"):
        read_mask(save_nifti(phantom(), tmp_path / "scan.nii"))


def test_labels(tmp_path):
    def read(array):
        return read_labels(save_nifti(MASK.with_array(array).crop(BOX), tmp_path / "l.nii"), GRID)

    labels = MASK.array * np.arange(12.0)[:, None, None]
    assert_same(read(labels), MASK.with_array(labels))
    assert_same(read(ONES.array * 255), ONES)
    with pytest.raises(InputError, match="whole numbers"):
        read(labels / 2)


def test_probabilities(tmp_path):
    def read(array):
        return read_probability(
            save_nifti(MASK.with_array(array).crop(BOX), tmp_path / "p.nii"), GRID
        )

    np.testing.assert_allclose(read(MASK.array * 0.2).array, MASK.array * 0.2, atol=1e-4)
    np.testing.assert_allclose(read(ONES.array * 51).array, MASK.array * 0.2, atol=1e-4)
    with pytest.raises(InputError, match="from 0 to 1"):
        read(MASK.array * 20.0)
