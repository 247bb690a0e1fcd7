"""Helpers of the annotation tools. Each looks only round the click, so it is always quick."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.draw import polygon

from neurovasc.image import Box, Grid
from neurovasc.metrics.calcium import NEIGHBOURS

#: The array indices of a click.
Index = tuple[int, ...]
#: The indices of chosen voxels, one array an axis: ``mask[voxels] = 1`` marks them.
Voxels = tuple[np.ndarray, ...]


class NoPickError(ValueError):
    """A click that chooses nothing. The message tells the user why."""


def box_round(grid: Grid, index: Sequence[int], reach_mm: ArrayLike) -> Box:
    """The part of the grid within ``reach_mm`` of a voxel along each axis."""
    reach = np.ceil(np.asarray(reach_mm) / grid.spacing - 1e-6).astype(int).tolist()
    return tuple(
        slice(max(at - extra, 0), min(at + extra + 1, size))
        for at, extra, size in zip(index, reach, grid.shape, strict=True)
    )


def box_of(voxels: Voxels) -> Box:
    """The smallest box that holds the voxels."""
    return tuple(slice(int(at.min()), int(at.max()) + 1) for at in voxels)


def within(box: Box, index: Index | Voxels) -> tuple[Any, ...]:
    """The index of a voxel, or of many, in ``array[box]``."""
    return tuple(at - part.start for at, part in zip(index, box, strict=True))


def inside_outline(grid: Grid, outline: ArrayLike) -> Voxels:
    """The voxels inside an outline: array indices ``(n, 3)`` that lie in one slice."""
    outline = np.asarray(outline, float)
    axis = int(np.ptp(outline, axis=0).argmin())
    rows, columns = np.delete(outline, axis, axis=1).T
    inside = list(polygon(rows, columns, tuple(np.delete(grid.shape, axis))))
    depth = np.clip(round(outline[0, axis]), 0, grid.shape[axis] - 1)
    inside.insert(axis, np.full_like(inside[0], depth))
    return tuple(inside)


def under_brush(grid: Grid, path: np.ndarray, axis: int, width_mm: float) -> Voxels:
    """The voxels that a round brush covers along a path of indices, in a slice across ``axis``.

    They include the voxels that the path itself runs through, however narrow the brush.
    """
    steps = [np.linspace(a, b, int(2 * np.abs(b - a).max()) + 2) for a, b in pairwise(path)]
    centres = np.rint(np.concatenate([path, *steps])).astype(int)
    reach = np.where(np.arange(3) == axis, 0, np.ceil(width_mm / 2 / grid.spacing)).astype(int)
    corner = centres.min(axis=0) - reach
    off_path = np.ones(np.ptp(centres, axis=0) + 2 * reach + 1, bool)
    off_path[tuple((centres - corner).T)] = False
    distances = ndimage.distance_transform_edt(off_path, grid.spacing)
    covered = np.argwhere(distances <= width_mm / 2) + corner
    return tuple(covered[((covered >= 0) & (covered < grid.shape)).all(axis=1)].T)


def connected(allowed: np.ndarray, index: Index) -> np.ndarray:
    """The 26-connected part of ``allowed`` that holds the voxel; nothing if it is not allowed."""
    labels, _ = ndimage.label(allowed, NEIGHBOURS)
    return labels == (labels[index] or -1)


def voxels_of(chosen: np.ndarray, box: Box) -> Voxels:
    """The indices, in the whole array, of what is chosen in ``array[box]``."""
    indices = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    return tuple(at + part.start for at, part in zip(indices, box, strict=True))
