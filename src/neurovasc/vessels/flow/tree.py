"""The vessel voxels of one scan as a list, with their curves and their contacts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from neurovasc.image import Grid


@dataclass(frozen=True, eq=False)
class Tree:
    """Every array has one entry for each vessel voxel, in the order of ``array[mask]``."""

    grid: Grid
    #: Indices (n x 3) on the ``grid``.
    voxels: np.ndarray
    #: The motion-corrected HU (time points x n).
    curves: np.ndarray
    #: Millimetres to the border of the cranial cavity, negative inside.
    distance: np.ndarray

    @cached_property
    def points(self) -> np.ndarray:
        """Patient coordinates (n x 3) in mm."""
        return self.grid.to_points(self.voxels)

    @cached_property
    def inside(self) -> np.ndarray:
        """True in the cranial cavity."""
        return self.distance < 0

    @cached_property
    def contacts(self) -> dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]]:
        """For each of the 13 steps to a later neighbour, the pairs of voxels that it joins."""
        # With a spare row and column, no step can wrap round to the other side of the volume.
        _, rows, columns = np.add(self.grid.shape, 1)
        strides = np.array([rows * columns, columns, 1])
        flat, pairs = self.voxels @ strides, {}
        for step in list(product((-1, 0, 1), repeat=3))[14:]:
            wanted = flat + strides @ step
            found = np.minimum(np.searchsorted(flat, wanted), len(flat) - 1)
            first = np.flatnonzero(flat[found] == wanted)
            pairs[step] = first.astype(np.int32), found[first].astype(np.int32)
        return pairs

    @cached_property
    def smooth_curves(self) -> np.ndarray:
        """Each curve (n x time points) averaged with those of the vessel voxels on its faces."""
        faces = [pair for step, pair in self.contacts.items() if np.count_nonzero(step) == 1]
        first, second = np.concatenate(faces, axis=1)
        count = len(self.voxels)
        joined = sparse.coo_array((np.ones(len(first), "f4"), (first, second)), (count, count))
        own = np.ascontiguousarray(self.curves.T, np.float32)
        neighbours = np.bincount(np.r_[first, second], minlength=count).astype(np.float32)
        total = joined @ own
        total += own
        total += joined.T @ own
        return np.divide(total, 1 + neighbours[:, None], out=total)

    def cells(self, side_mm: float) -> np.ndarray:
        """For each voxel, the number of the cube of about this size in which it lies."""
        cell = np.maximum(np.rint(side_mm / self.grid.spacing.round(4)), 1).astype(int)
        return np.ravel_multi_index(tuple((self.voxels // cell).T), self.grid.shape)
