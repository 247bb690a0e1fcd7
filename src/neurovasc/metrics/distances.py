"""Distances in mm between two masks on one grid, as Meijs et al. report them.

Each is the larger of its two directions. A contour voxel has background among its 26 neighbours,
and what lies beyond the grid is background. A distance to an empty mask is NaN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from neurovasc.metrics.nearest import nearest_distances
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


class _Voxels(NamedTuple):
    mask: np.ndarray
    flat: np.ndarray
    on_contour: np.ndarray


def measure_distances(
    reference: np.ndarray, prediction: np.ndarray, spacing: ArrayLike
) -> Distances:
    """All four distances; ``spacing`` is in mm along each array axis."""
    first, second = (_find_voxels(mask) for mask in as_masks(reference, prediction))
    if not len(first.flat) or not len(second.flat):
        return Distances()
    spacing = np.asarray(spacing, float)
    both = _directed(first, second, spacing), _directed(second, first, spacing)
    return Distances(*np.max(both, axis=0).tolist())


def combine_distances(parts: Sequence[Distances]) -> Distances:
    """One patient's subvolumes as one: the mean for CMD and the maximum for the others.

    If a part is missing so is the whole, for it may have been the worst.
    """
    if not parts:
        return Distances()
    values = np.array(parts)
    return Distances(*values[:, :3].max(axis=0).tolist(), float(values[:, 3].mean()))


def _find_voxels(mask: np.ndarray) -> _Voxels:
    flat = np.flatnonzero(mask)
    return _Voxels(mask, flat, _on_contour(mask, flat))


def _directed(source: _Voxels, target: _Voxels, spacing: np.ndarray) -> Distances:
    # The nearest voxel of a mask, seen from outside, is on its contour: one search serves all four.
    shape = source.mask.shape
    outside = ~target.mask.ravel()[source.flat]
    asked = outside.copy()
    shared = source.on_contour & ~outside
    asked[shared] = ~_on_contour(target.mask, source.flat[shared])
    to_contour = np.zeros(len(source.flat))
    to_contour[asked] = nearest_distances(
        _to_points(source.flat[asked], shape, spacing),
        _to_points(target.flat[target.on_contour], shape, spacing),
    )
    to_mask, between = to_contour * outside, to_contour[source.on_contour]
    return Distances(to_mask.max(), to_mask.mean(), np.percentile(between, 95), between.mean())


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
    for n, voxel in enumerate(voxels):
        row, x = divmod(voxel, width)
        z, y = divmod(row, height)
        if 0 < z < depth - 1 and 0 < y < height - 1 and 0 < x < width - 1:
            filled = True
            for i in range(z - 1, z + 2):
                for j in range(y - 1, y + 2):
                    filled &= mask[i, j, x - 1] & mask[i, j, x] & mask[i, j, x + 1]
            result[n] = not filled
    return result
