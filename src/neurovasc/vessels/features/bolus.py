"""Features of the contrast's passage: how much of a voxel is blood, and of those round it.

Not in the paper; see ``passage_features`` in the settings.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit

from neurovasc.image import PADDING, Grid, Image
from neurovasc.registration.interpolate import sample_points
from neurovasc.vessels.features.curves import (
    PHASES,
    bolus_shapes,
    fit_curves,
    in_blocks,
    read_curves,
)
from neurovasc.vessels.features.paper import slab_voxels
from neurovasc.vessels.steps.prepare import PreparedScan
from neurovasc.vessels.steps.slabs import map_slabs
from neurovasc.vessels.steps.temporal import exposure_weights

#: A voxel stays a candidate if it gains this share of a full vessel's peak, and the bolus explains
#: this share of its variance.
LEAST_BLOOD, LEAST_FIT = 0.1, 0.2
#: The picture of the blood holds this value in a full vessel.
FULL = 128
#: The brightest this many mm³ of vessel are taken to be wholly blood.
_FULL_MM3 = 30.0
#: How far a voxel looks for the peak of its vessel.
REACH_MM = 2.0
_METAL_HU = 2500


@dataclass(frozen=True, eq=False)
class Passage:
    """The voxels through which contrast passes."""

    #: Their rising flat indices, and the features that each has by itself.
    indices: np.ndarray
    table: np.ndarray
    #: Each voxel's share of blood, times ``FULL``.
    blood: np.ndarray
    spacing: np.ndarray

    def features(self, voxels: np.ndarray) -> np.ndarray:
        """The ``PASSAGE_FEATURES`` at indices (n x 3). A voxel without contrast has zeros."""
        flat = np.ravel_multi_index(tuple(voxels.T), self.blood.shape)
        rows = np.searchsorted(self.indices, flat)
        known = np.isin(flat, self.indices[rows[rows < len(self.indices)]], kind="sort")
        own = np.zeros((len(voxels), self.table.shape[1]), np.float32)
        own[known] = self.table[rows[known]]
        sides = np.broadcast_to([self.spacing[0], self.spacing[1:].max()], (len(voxels), 2))
        around = _surroundings(self.blood, voxels, self.spacing)
        of_phase = around[:, -3:] * (own[:, 6] / np.maximum(own[:, 0], LEAST_BLOOD))[:, None]
        return np.concatenate([own, around, of_phase, sides], axis=1, dtype=np.float32)


def trace_passage(scan: PreparedScan, threshold: float) -> Passage:
    """Fit the bolus to each voxel whose WTV exceeds ``threshold``."""
    images, grid = scan.images, scan.images.wtv.grid
    wtv, t0 = images.wtv.array, np.ascontiguousarray(images.t0.array)
    slabs = map_slabs(lambda slab: slab_voxels(wtv[slab] > threshold, slab), len(wtv))
    voxels = np.concatenate(slabs, dtype=np.int32)
    starts = np.searchsorted(voxels[:, 0], np.arange(len(wtv) + 1))
    del slabs

    def by_slab(function: Callable[[slice], np.ndarray]) -> np.ndarray:
        parts = map_slabs(lambda slab: function(slice(*starts[[slab.start, slab.stop]])), len(wtv))
        return np.concatenate(parts)

    curves = read_curves(scan.series, images, voxels)
    to_distance = (np.linalg.inv(scan.distance.grid.affine) @ grid.affine).round(6)
    depth = by_slab(lambda part: sample_points(scan.distance.array, to_distance, voxels[part]))
    edges = by_slab(lambda part: _range(t0, voxels[part]))
    shapes = find_shapes(curves, edges, depth, images.noise, images.t0, scan.enhancement)
    course = shapes, exposure_weights(scan.series), np.array([m.matrix for m in images.motion])
    fits = by_slab(
        lambda part: fit_curves(
            np.ascontiguousarray(curves[:, part]), voxels[part], edges[part], *course, images.noise
        )
    )
    return in_shares(fits, voxels, edges, depth, grid, float(scan.enhancement.max()))


def find_shapes(
    curves: np.ndarray,
    edges: np.ndarray,
    depth: np.ndarray,
    noise: float,
    t0: Image,
    otherwise: np.ndarray,
) -> np.ndarray:
    """The bolus, from the voxels of the brain that lie clear of bone and brighten most."""
    metal = t0.array.max() > _METAL_HU

    def brightening(part: np.ndarray) -> np.ndarray:
        rises = part - part[0].astype(np.float32)
        score = rises.max(axis=0) + 2 * rises.min(axis=0)
        if metal:
            # Streaks can outnumber the vessels. They rise and fall many times, and the bolus once.
            travel = np.abs(np.diff(rises, axis=0)).sum(axis=0)
            score -= np.maximum(travel - 2 * rises.max(axis=0) - 1.3 * noise * len(rises), 0)
        return score

    clear = np.flatnonzero((depth < 0) & (edges < 100 + 4 * noise) & (curves[0] < 200))
    score = in_blocks(brightening, curves)[clear]
    chosen = clear[score > max(0.2 * _nth_highest(score, _full_voxels(t0.grid)), 0)]
    rises = curves[:, chosen] - curves[0, chosen].astype(float)
    return bolus_shapes(rises if len(chosen) else otherwise[:, None].astype(float))


def _full_voxels(grid: Grid) -> int:
    return max(5, round(_FULL_MM3 / round(grid.voxel_volume, 4)))


def _nth_highest(values: np.ndarray, rank: int) -> float:
    """Among few values, the one that a tenth of them exceed."""
    return float(np.sort(values)[-1 - min(rank, len(values) // 10)]) if len(values) else 0.0


def in_shares(
    fits: np.ndarray,
    voxels: np.ndarray,
    edges: np.ndarray,
    depth: np.ndarray,
    grid: Grid,
    enhancement: float,
) -> Passage:
    """Divide by the peak of a full vessel, so that no feature depends on the dose of contrast."""
    brightest, (peak, _, fit, _, plain_fit, phase) = _full_voxels(grid), fits.T
    sure, late = (fit > 0.7) & (plain_fit > 0.7) & (depth < 5), phase > PHASES / 2
    full = max(_nth_highest(peak[sure], brightest), enhancement / 2)
    # Arteries and veins may differ in their peaks.
    arteries, veins = (_nth_highest(peak[sure & kind], brightest // 2) for kind in (~late, late))
    kept = np.flatnonzero((peak > LEAST_BLOOD * full) & (fit > LEAST_FIT))
    own = np.maximum(np.where(late[kept], veins, arteries), 0.3 * full)
    table = np.c_[fits[kept] / [full, full, 1, full, 1, 1], peak[kept] / own, edges[kept]]
    indices, blood = (
        np.ravel_multi_index(tuple(voxels[kept].T), grid.shape),
        np.zeros(grid.shape, "B"),
    )
    blood.ravel()[indices] = np.minimum(np.rint(FULL * table[:, 0]), 255)
    return Passage(indices, table.astype(np.float32), blood, grid.spacing.round(4))


@njit(cache=True, nogil=True)
def _range(volume: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """The highest less the lowest HU of each voxel and the six beside it, padding apart."""
    out, (nz, ny, nx) = np.empty(len(voxels), np.float32), volume.shape
    for i in range(len(voxels)):
        z, y, x = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        low = high = volume[z, y, x]
        for value in (
            volume[max(z - 1, 0), y, x],
            volume[min(z + 1, nz - 1), y, x],
            volume[z, max(y - 1, 0), x],
            volume[z, min(y + 1, ny - 1), x],
            volume[z, y, max(x - 1, 0)],
            volume[z, y, min(x + 1, nx - 1)],
        ):
            if value > PADDING:
                low, high = min(low, value), max(high, value)
        out[i] = np.float32(high) - np.float32(low)
    return out


@njit(cache=True, nogil=True, inline="always")
def _box(
    blood: np.ndarray, z: int, y: int, x: int, dz: int, dy: int, dx: int
) -> tuple[float, float]:
    """The highest and the mean value in a box that is cut off at the array's edge."""
    part = blood[
        max(z - dz, 0) : z + dz + 1, max(y - dy, 0) : y + dy + 1, max(x - dx, 0) : x + dx + 1
    ]
    top = total = 0
    for k in range(part.shape[0]):
        for j in range(part.shape[1]):
            for i in range(part.shape[2]):
                top, total = max(top, part[k, j, i]), total + part[k, j, i]
    return max(top, 1), total / part.size


@njit(cache=True, nogil=True)
def _surroundings(blood: np.ndarray, voxels: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    out = np.empty((len(voxels), 8), np.float32)
    dz, dy, dx = np.maximum(np.floor(REACH_MM / spacing + 0.01), 1).astype(np.int64)
    for i in range(len(voxels)):
        z, y, x = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        own = blood[z, y, x]
        slice_peak, slice_mean = _box(blood, z, y, x, 0, 1, 1)
        _, column_mean = _box(blood, z, y, x, 1, 0, 0)
        near_peak, near_mean = _box(blood, z, y, x, 1, 1, 1)
        wide_peak, wide_mean = _box(blood, z, y, x, dz, dy, dx)
        out[i, 0], out[i, 1], out[i, 2] = own / slice_peak, own / near_peak, own / wide_peak
        out[i, 3], out[i, 4] = near_mean / wide_peak, wide_mean / wide_peak
        out[i, 5] = wide_peak / FULL
        # Blur lowers a narrow vessel, and its difference from the mean round it restores that.
        out[i, 6], out[i, 7] = (3 * own - 2 * slice_mean) / FULL, (2 * own - column_mean) / FULL
    return out
