"""Distances in mm between two masks on one grid, as Meijs et al. report them.

Each is the larger of its two directions. A contour voxel has background among its 26 neighbours,
and what lies beyond the grid is background. A distance to an empty mask is NaN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from neurovasc.metrics.nearest import PointTree
from neurovasc.metrics.overlap import as_masks


class Distances(NamedTuple):
    """The four distances; all NaN by default, which stands for missing."""

    #: Hausdorff distance: the maximum over all voxels.
    hd_mm: float = np.nan
    #: Modified Hausdorff distance: the mean over all voxels.
    mhd_mm: float = np.nan
    #: The 95th percentile from contour to contour. MedPy pools the directions, so it differs.
    hd95_mm: float = np.nan
    #: Contour mean distance.
    cmd_mm: float = np.nan


class Shape:
    """A mask with its contour and search tree, found once for any number of comparisons."""

    def __init__(self, mask: np.ndarray, spacing: ArrayLike) -> None:
        self._mask = np.ascontiguousarray(mask, bool)
        self._spacing = np.asarray(spacing, float)
        self._voxels = np.flatnonzero(self._mask)
        self._contour = _on_contour(self._mask, self._voxels)
        if len(self._voxels):
            self._tree = PointTree(self._points(self._contour))

    def distances(self, other: "Shape") -> Distances:
        """All four distances to a shape on the same grid."""
        as_masks(self._mask, other._mask)
        if not len(self._voxels) or not len(other._voxels):
            return Distances()
        return Distances(*np.maximum(self._towards(other), other._towards(self)).tolist())

    def _points(self, which: np.ndarray) -> np.ndarray:
        return _to_points(self._voxels[which], self._mask.shape, self._spacing)

    def _towards(self, other: "Shape") -> Distances:
        # Seen from outside, a mask's nearest voxel is on its contour: one search serves all four.
        outside, off_contour = _look_up(self._voxels, other._voxels, other._contour)
        asked = outside | (self._contour & off_contour)
        to_contour = np.zeros(len(asked))
        to_contour[asked] = other._tree.distances(self._points(asked))
        to_mask, between = to_contour * outside, to_contour[self._contour]
        return Distances(to_mask.max(), to_mask.mean(), np.percentile(between, 95), between.mean())


def measure_distances(
    reference: np.ndarray, prediction: np.ndarray, spacing: ArrayLike
) -> Distances:
    """All four distances; ``spacing`` is in mm along each array axis."""
    return Shape(reference, spacing).distances(Shape(prediction, spacing))


def combine_distances(parts: Sequence[Distances]) -> Distances:
    """One patient's subvolumes as one: the mean for CMD and the maximum for the others.

    If a part is missing so is the whole, for it may have been the worst.
    """
    if not parts:
        return Distances()
    values = np.array(parts)
    return Distances(*values.max(axis=0).tolist())._replace(cmd_mm=float(values[:, -1].mean()))


@numba.njit(cache=True)
def _look_up(
    voxels: np.ndarray, others: np.ndarray, contour: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which voxels are not among the others, and which not on their contour; both are sorted."""
    outside, off_contour = np.ones(len(voxels), np.bool_), np.ones(len(voxels), np.bool_)
    at = 0
    for n, voxel in enumerate(voxels):
        while at < len(others) - 1 and others[at] < voxel:
            at += 1
        if others[at] == voxel:
            outside[n], off_contour[n] = False, not contour[at]
    return outside, off_contour


@numba.njit(cache=True)
def _to_points(voxels: np.ndarray, shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    points = np.empty((len(voxels), 3))
    for n, voxel in enumerate(voxels):
        row, x = divmod(voxel, shape[2])
        z, y = divmod(row, shape[1])
        points[n, 0], points[n, 1], points[n, 2] = z * spacing[0], y * spacing[1], x * spacing[2]
    return points


@numba.njit(cache=True)
def _on_contour(mask: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    depth, height, width = mask.shape
    result = np.ones(len(voxels), np.bool_)
    for n in range(1, len(voxels) - 1):
        if voxels[n + 1] - voxels[n - 1] > 2:  # the end of a run, known without reading the mask
            continue
        row, x = divmod(voxels[n], width)
        z, y = divmod(row, height)
        if 0 < z < depth - 1 and 0 < y < height - 1 and 0 < x < width - 1:
            filled = True
            for i in range(z - 1, z + 2):
                for j in range(y - 1, y + 2):
                    filled = filled and mask[i, j, x - 1] & mask[i, j, x] & mask[i, j, x + 1]
            result[n] = not filled
    return result
