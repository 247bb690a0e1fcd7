"""Distances in mm between two masks on one grid, as Meijs et al. report them.

Each is the larger of its two directions. A contour voxel has background among its 26 neighbours,
and what lies beyond the grid is background. A distance to an empty mask is NaN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from neurovasc.metrics.overlap import as_masks

# For fewer points, starting threads takes longer than the search.
_WORTH_THREADS = 20_000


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


class Surface:
    """A mask with its contour and search tree, found once for any number of comparisons."""

    def __init__(self, mask: np.ndarray, spacing: ArrayLike) -> None:
        self._mask = np.ascontiguousarray(mask, bool)
        self._spacing = np.asarray(spacing, float)
        self._voxels = np.flatnonzero(self._mask)
        self._contour = _on_contour(self._mask, self._voxels)
        # On a lattice, these options halve the time to build the tree and to search it.
        self._tree = KDTree(
            self._points(self._contour), leafsize=48, compact_nodes=False, balanced_tree=False
        )

    def distances(self, other: "Surface") -> Distances:
        """All four distances to a mask on the same grid."""
        as_masks(self._mask, other._mask)
        if not len(self._voxels) or not len(other._voxels):
            return Distances()
        return Distances(*np.maximum(self._towards(other), other._towards(self)).tolist())

    def _points(self, which: np.ndarray) -> np.ndarray:
        indices = np.unravel_index(self._voxels[which], self._mask.shape)
        return np.column_stack(indices) * self._spacing

    def _towards(self, other: "Surface") -> Distances:
        # Seen from outside, a mask's nearest voxel is on its contour: one search serves all four.
        outside = ~other._mask.ravel()[self._voxels]
        on_both = np.isin(self._voxels, other._voxels[other._contour], assume_unique=True)
        asked = outside | (self._contour & ~on_both)
        to_contour = np.zeros(len(asked))
        points = self._points(asked)
        workers = -1 if len(points) > _WORTH_THREADS else 1
        to_contour[asked] = other._tree.query(points, workers=workers)[0]
        to_mask, between = to_contour * outside, to_contour[self._contour]
        return Distances(to_mask.max(), to_mask.mean(), np.percentile(between, 95), between.mean())


def combine_distances(parts: Sequence[Distances]) -> Distances:
    """One patient's subvolumes as one: the mean for CMD and the maximum for the others.

    If a part is missing so is the whole, for it may have been the worst.
    """
    if not parts:
        return Distances()
    largest = Distances(*np.max(parts, axis=0).tolist())
    return largest._replace(cmd_mm=float(np.mean([part.cmd_mm for part in parts])))


@numba.njit(cache=True, nogil=True)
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
