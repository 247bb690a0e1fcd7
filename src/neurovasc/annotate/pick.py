"""Helpers of the annotation tools. Each looks only round the click, so it is always quick."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from neurovasc.image import Box, Grid

#: The array indices of a click.
Index = tuple[int, ...]
#: The indices of chosen voxels, one array an axis: ``mask[voxels] = 1`` marks them.
Voxels = tuple[np.ndarray, ...]

NEIGHBOURS = np.ones((3, 3, 3), bool)


class NoPickError(ValueError):
    """A click that chooses nothing. The message tells the user why."""


def box_round(grid: Grid, index: Sequence[int], reach_mm: ArrayLike) -> Box:
    """The part of the grid within ``reach_mm`` of a voxel along each axis."""
    reach = np.ceil(np.asarray(reach_mm) / grid.spacing - 1e-6).astype(int).tolist()
    return tuple(
        slice(max(at - extra, 0), min(at + extra + 1, size))
        for at, extra, size in zip(index, reach, grid.shape, strict=True)
    )


def within(box: Box, index: Sequence[int]) -> Index:
    """A voxel's index in ``array[box]``."""
    return tuple(at - part.start for at, part in zip(index, box, strict=True))


def connected(allowed: np.ndarray, index: Index) -> np.ndarray:
    """The 26-connected part of ``allowed`` that holds the voxel; nothing if it is not allowed."""
    labels, _ = ndimage.label(allowed, NEIGHBOURS)
    return labels == (labels[index] or -1)


def voxels_of(chosen: np.ndarray, box: Box) -> Voxels:
    """The indices, in the whole array, of what is chosen in ``array[box]``."""
    indices = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    return tuple(at + part.start for at, part in zip(indices, box, strict=True))
