"""Features of the contrast bolus: how much of a voxel is blood, and of the voxels round it.

Not in the paper. The bolus is found in the scan itself, and fitted to each candidate's curve. The
fitted peak, divided by that of a voxel full of blood, is the voxel's share of blood. Unlike the
WTV, it depends neither on the dose of contrast nor on bone that moves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import njit, uint64

from neurovasc.image import PADDING, Grid, Image
from neurovasc.vessels.features.columns import BOLUS_FEATURES, TERRITORY_FEATURES
from neurovasc.vessels.features.curves import (
    PHASES,
    CurveFits,
    bolus_shapes,
    fit_curves,
    in_blocks,
    read_curves,
    with_late_shapes,
)
from neurovasc.vessels.features.paper import slab_voxels
from neurovasc.vessels.features.territory import Territories, map_territories, with_faint_neighbours
from neurovasc.vessels.steps.prepare import PreparedScan
from neurovasc.vessels.steps.slabs import map_slabs
from neurovasc.vessels.steps.temporal import exposure_weights

#: A voxel stays a candidate if this share of it is blood, and the bolus explains this share of
#: its variance.
LEAST_BLOOD, LEAST_FIT = 0.1, 0.2
#: The value of a full vessel in the 8-bit picture of the blood.
FULL = 128
#: The brightest this many mm³ of vessel are taken to be wholly blood.
_FULL_MM3 = 30.0
#: How far a voxel looks for the peak of its vessel.
REACH_MM = 2.0
SOFT_HU, _METAL_HU = 120, 2500


@dataclass(frozen=True, eq=False)
class BolusFeatures:
    """The voxels of a scan that follow the bolus."""

    #: Their flat indices, in rising order.
    indices: np.ndarray
    #: The features that need no neighbours, by name, with a value for each of the ``indices``.
    own: dict[str, np.ndarray]
    #: A picture of each voxel's share of blood, times ``FULL``.
    blood: np.ndarray
    spacing: np.ndarray
    #: The HU that a voxel full of blood gains.
    full_peak: float
    #: The motion-corrected HU (time points x n) at the ``indices``.
    curves: np.ndarray
    #: What lies round the voxels, if the ``TERRITORY_FEATURES`` are wanted too.
    territories: Territories | None = None

    def features(self, voxels: np.ndarray) -> np.ndarray:
        """The features at indices (n x 3). A voxel without contrast has no blood."""
        flat = np.ravel_multi_index(tuple(voxels.T), self.blood.shape)
        rows = np.searchsorted(self.indices, flat)
        known = np.isin(flat, self.indices[rows[rows < len(self.indices)]], kind="sort")
        columns: dict[str, np.ndarray] = {
            name: np.zeros(len(voxels), np.float32) for name in self.own
        }
        for name, values in self.own.items():
            columns[name][known] = values[rows[known]]
        columns |= _neighbourhood_features(self.blood, voxels, self.spacing)
        # "Of phase" measures against a full artery or a full vein, whichever the voxel fills with.
        to_phase = columns["blood_of_phase"] / np.maximum(columns["blood"], LEAST_BLOOD)
        for name in ("wide_peak", "sharpened_in_slice", "sharpened_across"):
            columns[f"{name}_of_phase"] = columns[name] * to_phase
        columns["slice_mm"] = np.full(len(voxels), self.spacing[0])
        columns["pixel_mm"] = np.full(len(voxels), self.spacing[1:].max())
        names: tuple[str, ...] = BOLUS_FEATURES
        if self.territories:
            curves = np.zeros((len(self.curves), len(voxels)), np.float32)
            curves[:, known] = self.curves[:, rows[known]] / np.float32(self.full_peak)
            columns |= self.territories.features(voxels, curves, columns)
            names += TERRITORY_FEATURES
        return np.stack([columns[name] for name in names], axis=1, dtype=np.float32)


def bolus_features(scan: PreparedScan, threshold: float, territory: bool = False) -> BolusFeatures:
    """Fit the bolus to each voxel whose WTV exceeds ``threshold``. This reads the scan again.

    ``territory`` is the setting ``territory_features``.
    """
    images, grid = scan.images, scan.images.wtv.grid
    wtv, t0 = images.wtv.array, np.ascontiguousarray(images.t0.array)
    voxels = np.concatenate(
        map_slabs(lambda slab: slab_voxels(wtv[slab] > threshold, slab), len(wtv)), dtype=np.int32
    )
    if territory:
        in_brain = (scan.distance_at(voxels) < 0) & (t0[tuple(voxels.T)] < SOFT_HU)
        voxels = with_faint_neighbours(voxels, voxels[in_brain], wtv, threshold)
    slice_starts = np.searchsorted(voxels[:, 0], np.arange(len(wtv) + 1))

    def in_parts(function: Callable[[slice], Any]) -> list:
        """Call ``function`` on each slab's part of the ``voxels``, on all threads."""
        return map_slabs(lambda s: function(slice(*slice_starts[[s.start, s.stop]])), len(wtv))

    distance = np.concatenate(in_parts(lambda part: scan.distance_at(voxels[part])))
    edges = np.concatenate(in_parts(lambda part: _local_range(t0, voxels[part])))
    curves = read_curves(scan.series, images, voxels)
    shapes = find_shapes(curves, edges, distance, images.noise, images.t0, scan.enhancement)
    shapes = with_late_shapes(shapes) if territory else shapes
    weights, motion = exposure_weights(scan.series), np.array([m.matrix for m in images.motion])

    def fit(part: slice) -> CurveFits:
        own = np.ascontiguousarray(curves[:, part])
        return fit_curves(own, voxels[part], edges[part], shapes, weights, motion, images.noise)

    fits = CurveFits(*map(np.concatenate, zip(*in_parts(fit), strict=True)))
    found = blood_shares(fits, voxels, curves, edges, distance, grid, float(scan.enhancement.max()))
    return add_territories(found, voxels, curves, distance, grid) if territory else found


def add_territories(
    found: BolusFeatures, voxels: np.ndarray, curves: np.ndarray, distance: np.ndarray, grid: Grid
) -> BolusFeatures:
    """Map what lies round the candidates. The arrays are of all voxels that were fitted."""
    falls = (curves[0] - curves.min(axis=0)) / np.float32(found.full_peak)
    kept = np.searchsorted(np.ravel_multi_index(tuple(voxels.T), grid.shape), found.indices)
    maps = map_territories(grid, voxels[kept], found.own, distance[kept], voxels, falls)
    return replace(found, territories=maps)


def find_shapes(
    curves: np.ndarray,
    edges: np.ndarray,
    distance: np.ndarray,
    noise: float,
    t0: Image,
    enhancement: np.ndarray,
) -> np.ndarray:
    """The bolus's shapes, from the voxels of the brain that lie clear of bone and brighten most.

    ``edges`` is each voxel's range of HU with its neighbours, and ``distance`` its distance to the
    cavity, negative inside. Without any such voxel, the whole brain's ``enhancement`` serves.
    """
    metal = t0.array.max() > _METAL_HU

    def brightening(part: np.ndarray) -> np.ndarray:
        rises = part - part[0].astype(np.float32)
        score = rises.max(axis=0) + 2 * rises.min(axis=0)
        if metal:
            # Streaks can outnumber the vessels. They rise and fall many times, and the bolus once.
            travel = np.abs(np.diff(rises, axis=0)).sum(axis=0)
            score -= np.maximum(travel - 2 * rises.max(axis=0) - 1.3 * noise * len(rises), 0)
        return score

    clear = np.flatnonzero((distance < 0) & (edges < 100 + 4 * noise) & (curves[0] < 200))
    score = in_blocks(brightening, curves)[clear]
    chosen = clear[score > max(0.2 * _nth_highest(score, _full_voxels(t0.grid)), 0)]
    rises = curves[:, chosen] - curves[0, chosen].astype(float)
    return bolus_shapes(rises if len(chosen) else enhancement[:, None].astype(float))


def blood_shares(
    fits: CurveFits,
    voxels: np.ndarray,
    curves: np.ndarray,
    edges: np.ndarray,
    distance: np.ndarray,
    grid: Grid,
    enhancement: float,
) -> BolusFeatures:
    """Divide the peaks by that of a full vessel, and keep the voxels that hold enough blood."""
    count, is_vein = _full_voxels(grid), fits.phase > PHASES / 2
    sure = (fits.explained > 0.7) & (fits.plain_explained > 0.7) & (distance < 5)
    full_peak = max(_nth_highest(fits.peak[sure], count), enhancement / 2)
    artery_peak = _nth_highest(fits.peak[sure & ~is_vein], count // 2)
    vein_peak = _nth_highest(fits.peak[sure & is_vein], count // 2)
    kept = np.flatnonzero((fits.peak > LEAST_BLOOD * full_peak) & (fits.explained > LEAST_FIT))
    peak_of_phase = np.maximum(np.where(is_vein[kept], vein_peak, artery_peak), 0.3 * full_peak)
    fits = CurveFits(*(values[kept].astype(float) for values in fits))
    own = {
        "blood": fits.peak / full_peak,
        "blood_error": fits.peak_error / full_peak,
        "fit": fits.explained,
        "plain_blood": fits.plain_peak / full_peak,
        "plain_fit": fits.plain_explained,
        "phase": fits.phase,
        "blood_of_phase": fits.peak / peak_of_phase,
        "edge": edges[kept],
    }
    indices = np.ravel_multi_index(tuple(voxels[kept].T), grid.shape)
    blood = np.zeros(grid.shape, np.uint8)
    blood.ravel()[indices] = np.minimum(np.rint(FULL * own["blood"]), 255)
    own = {name: values.astype(np.float32) for name, values in own.items()}
    return BolusFeatures(indices, own, blood, grid.spacing.round(4), full_peak, curves[:, kept])


def _full_voxels(grid: Grid) -> int:
    return max(5, round(_FULL_MM3 / round(grid.voxel_volume, 4)))


def _nth_highest(values: np.ndarray, rank: int) -> float:
    """The value that ``rank`` others exceed, or a tenth of them if that is fewer."""
    return float(np.sort(values)[-1 - min(rank, len(values) // 10)]) if len(values) else 0.0


def _neighbourhood_features(
    blood: np.ndarray, voxels: np.ndarray, spacing: np.ndarray
) -> dict[str, np.ndarray]:
    """Each voxel's blood against that in its slice, in its 26 neighbours and within reach."""
    own = blood[tuple(voxels.T)].astype(float)
    reach = np.maximum(np.floor(REACH_MM / spacing + 0.01), 1).astype(int).tolist()
    slice_peak, slice_mean = _peak_and_mean(blood, voxels, 0, 1, 1)
    _, column_mean = _peak_and_mean(blood, voxels, 1, 0, 0)
    near_peak, near_mean = _peak_and_mean(blood, voxels, 1, 1, 1)
    wide_peak, wide_mean = _peak_and_mean(blood, voxels, *reach)
    features = {
        "of_slice_peak": own / slice_peak,
        "of_near_peak": own / near_peak,
        "of_wide_peak": own / wide_peak,
        "near_mean": near_mean / wide_peak,
        "wide_mean": wide_mean / wide_peak,
        "wide_peak": wide_peak / FULL,
        # Blur lowers a narrow vessel, and its difference from the mean round it restores that.
        "sharpened_in_slice": (3 * own - 2 * slice_mean) / FULL,
        "sharpened_across": (2 * own - column_mean) / FULL,
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


@njit(cache=True, nogil=True)
def _peak_and_mean(
    blood: np.ndarray, voxels: np.ndarray, dz: int, dy: int, dx: int
) -> tuple[np.ndarray, np.ndarray]:
    """The highest (at least 1) and the mean value in a box round each voxel."""
    peaks, means, (nz, ny, nx) = np.empty(len(voxels)), np.empty(len(voxels)), blood.shape
    for n in range(len(voxels)):
        z, y, x = voxels[n, 0], voxels[n, 1], voxels[n, 2]
        top = total = count = 0
        for k in range(max(z - dz, 0), min(z + dz + 1, nz)):
            for j in range(max(y - dy, 0), min(y + dy + 1, ny)):
                for i in range(uint64(max(x - dx, 0)), uint64(min(x + dx + 1, nx))):
                    value = blood[uint64(k), uint64(j), i]
                    top, total, count = max(top, value), total + value, count + 1
        peaks[n], means[n] = max(top, 1), total / count
    return peaks, means


@njit(cache=True, nogil=True)
def _local_range(volume: np.ndarray, voxels: np.ndarray) -> np.ndarray:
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
