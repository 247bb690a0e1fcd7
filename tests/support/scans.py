"""Tiny scans for the readers' tests, and files of them written by other libraries than ours."""

import nibabel
import numpy as np
import SimpleITK as sitk

from neurovasc.image import Grid, Image, TimeSeries, reorient

GRID = Grid.axial((12, 20, 16), (2.0, 0.8, 0.6), centre=(5, -20, 100))


def phantom(grid=GRID, seed=0):
    """Air, noisy soft tissue and, on one side only, bone."""
    array = np.random.default_rng(seed).normal(40, 8, grid.shape).astype(np.int16)
    array[:, :3] = -1000
    array[:, 5:9, -5:-2] = 900
    return Image(array, grid)


def dynamic(count=4, grid=GRID, exposures=None):
    """A time series in which no two time points are alike."""
    return TimeSeries(grid, count, lambda index: phantom(grid, index).array, exposures)


def turned(image, order=(0, 1, 2), flips=(1, 1, 1)):
    """The same voxels at the same points, stored in another axis order and direction."""
    grid = Grid(tuple(image.grid.shape[a] for a in order), image.grid.affine[:, [*order, 3]])
    box = tuple(slice(None, None, flip) for flip in flips)
    return Image(image.array.transpose(order), grid).crop(box)


def nifti(array, grid):
    """A nibabel image of a ``(z, y, x)`` or ``(t, z, y, x)`` array."""
    affine = np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]]
    return nibabel.Nifti1Image(array.T, affine, dtype=array.dtype)


def save_nifti(image, path):
    nibabel.save(nifti(image.array, image.grid), path)
    return path


def assert_same(found, expected):
    """Equal voxels at equal points, whatever the order of the axes."""
    found = reorient(found, expected.grid)
    assert found.grid.matches(expected.grid)
    np.testing.assert_array_equal(found.array, expected.array)


def assert_same_series(found, expected):
    assert found.count == expected.count
    for one, other in zip(found, expected, strict=True):
        assert_same(one, other)


def from_sitk(image):
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return Image(sitk.GetArrayFromImage(image), Grid(image.GetSize()[::-1], affine))
