"""Features of the territory round a voxel: how its other vessels fill, and whether it moves.

Not in the paper. Beyond an occlusion every artery is late and faint, so a voxel that reaches half
the peak of the carotid may well be full of blood. It is therefore also measured against the vessels
nearby that fill when it does. And contrast only brightens, whereas a jaw that moves darkens as many
voxels as it brightens. All values are shares of a full vessel's peak.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurovasc.image import Grid
from neurovasc.vessels.features.curves import PHASES, SHAPES_WITH_LATE

#: The maps are kept in cells of about this size.
_CELL_MM = 4.0
#: How many cells away a vessel, and a voxel that darkens, still belong to the territory.
_VESSEL_CELLS, _FALL_CELLS = 4, 2
#: A voxel has darkened if it loses this much.
_DARKENED = 0.4
_LEAST_PEAK = 0.1
#: Beside a candidate in the brain, this share of the candidate threshold is enough.
FAINT = 0.72


@dataclass(frozen=True, eq=False)
class Territories:
    """Coarse maps of a scan."""

    #: The voxels in a cell, along each axis.
    cell: np.ndarray
    #: For each of the bolus's shapes, the highest peak of it and of the shapes next to it: in the
    #: whole cavity, and round each cell.
    peak_of_shape: np.ndarray
    local_peak_of_shape: np.ndarray
    #: The features that have one value for each cell, by name.
    maps: dict[str, np.ndarray]

    def features(
        self, voxels: np.ndarray, curves: np.ndarray, bolus: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The ``TERRITORY_FEATURES`` at indices (n x 3), from their curves and bolus features."""
        cells, shape = tuple((voxels // self.cell).T), bolus["phase"].astype(int)
        local = np.maximum(self.local_peak_of_shape[(shape, *cells)], _LEAST_PEAK)
        lowest, highest = curves.min(axis=0), curves.max(axis=0)
        span = np.maximum(highest - lowest, 1e-3)
        return {name: values[cells] for name, values in self.maps.items()} | {
            "peak_of_shape": self.peak_of_shape[shape],
            "local_peak_of_shape": local,
            "of_local_peak": bolus["blood"] / local,
            "wide_of_local_peak": bolus["wide_peak"] / local,
            # A passage of contrast starts at its lowest, comes down again, and rises only once.
            "fall": (curves[0] - lowest) / span,
            "tail": (curves[-2:].mean(axis=0) - curves[0]) / span,
            "travel": np.abs(np.diff(curves, axis=0)).sum(axis=0) / span,
        }


def with_faint_neighbours(
    voxels: np.ndarray, seeds: np.ndarray, wtv: np.ndarray, threshold: float
) -> np.ndarray:
    """Add to the ``voxels`` (n x 3) those beside the ``seeds`` that just miss the ``threshold``.

    Noise hides part of a faint vessel, and a lower threshold everywhere would let in the brain.
    """
    flat = [np.ravel_multi_index(tuple(voxels.T), wtv.shape)]
    for step in np.vstack([np.eye(3, dtype=np.int32), -np.eye(3, dtype=np.int32)]):
        beside = np.ravel_multi_index(tuple((seeds + step).T), wtv.shape, mode="clip")
        values = wtv.ravel()[beside]
        flat.append(beside[(values > FAINT * threshold) & (values <= threshold)])
    ordered = np.sort(np.concatenate(flat))
    once = ordered[np.diff(ordered, prepend=-1) > 0]
    return np.stack(np.unravel_index(once, wtv.shape), axis=1, dtype=np.int32)


def map_territories(
    grid: Grid,
    candidates: np.ndarray,
    own: dict[str, np.ndarray],
    distance: np.ndarray,
    fitted: np.ndarray,
    falls: np.ndarray,
) -> Territories:
    """Gather the maps.

    The ``candidates`` (n x 3) come with their ``own`` bolus features and their ``distance`` to the
    cavity. All ``fitted`` voxels (m x 3) come with how far each ``falls`` below its first value.
    """
    cell = np.maximum(np.rint(_CELL_MM / grid.spacing.round(4)), 1).astype(np.int32)
    size = tuple(-(-np.array(grid.shape) // cell))

    def flat_cells(voxels: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(tuple((voxels // cell).T), size)

    def total(cells: np.ndarray, values: np.ndarray, reach: int) -> np.ndarray:
        sums = np.bincount(cells, values, np.prod(size)).reshape(size).astype(float)
        return np.maximum(ndimage.uniform_filter(sums, 2 * reach + 1, mode="reflect"), 0)

    sure = (own["fit"] > 0.6) & (own["plain_fit"] > 0.6)
    cells, shape = flat_cells(candidates[sure]), own["phase"][sure].astype(int)
    blood = np.minimum(own["blood"], own["plain_blood"])[sure]
    peaks, in_cavity = np.zeros((SHAPES_WITH_LATE, *size), "f4"), np.zeros(SHAPES_WITH_LATE, "f4")
    np.maximum.at(peaks.ravel(), shape * np.prod(size) + cells, blood)
    np.maximum.at(in_cavity, shape, blood * (distance[sure] < 0))
    peaks = ndimage.maximum_filter(peaks, (1, *[2 * _VESSEL_CELLS + 1] * 3))
    early = total(cells, blood * (shape <= PHASES / 2), _VESSEL_CELLS)

    fall_cells, deepest = flat_cells(fitted), np.zeros(size, np.float32)
    np.maximum.at(deepest.ravel(), fall_cells, falls)
    maps = {
        "local_early_peak": peaks[: PHASES // 2 + 1].max(axis=0),
        "local_early_share": early / (total(cells, blood, _VESSEL_CELLS) + 1e-3),
        "local_peak": peaks.max(axis=0),
        "near_fall": ndimage.maximum_filter(deepest, 3),
        "wide_falls": total(fall_cells, falls > _DARKENED, _FALL_CELLS) / cell.prod(),
    }
    in_cavity, peaks = (ndimage.maximum_filter1d(a, 3, axis=0) for a in (in_cavity, peaks))
    return Territories(cell, in_cavity, peaks, maps)
