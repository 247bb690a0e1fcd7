"""The weighted temporal average and variance (equations 1 and 2), one time point at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from neurovasc.errors import RefusedError
from neurovasc.image import AIR, PADDING, Grid, Image, TimeSeries, reorient
from neurovasc.progress import track
from neurovasc.registration.interpolate import UNCOUNTED, sample_points, sample_row
from neurovasc.vessels.steps.motion import Motion, MotionTracker
from neurovasc.vessels.steps.slabs import map_slabs

#: Motion is severe if the skull moved further than this, or if its misfit exceeds the limit.
MAX_DISPLACEMENT_MM = 15.0
MIN_TIME_POINTS = 5
_PROBES = 150_000
_BAND = 64  # rows that go through a slab together, so that the slices they share stay in the cache


class _Sums(NamedTuple):
    """The running moments of each voxel."""

    mean: np.ndarray
    squares: np.ndarray
    #: For each row, the start and stop of the voxels that every time point so far has covered.
    spans: np.ndarray


@dataclass(frozen=True, eq=False)
class TemporalImages:
    """The images that sum up a 4D scan: axial, in the frame of its first time point."""

    #: Weighted temporal average in HU; padding where not valid.
    wta: Image
    #: Weighted temporal "variance", a standard deviation in HU; 0 where not valid.
    wtv: Image
    t0: Image
    #: The voxels that every time point measured.
    valid: Image
    #: Mean and standard deviation of the valid WTV.
    wtv_mean: float
    wtv_sd: float
    motion: tuple[Motion, ...]
    #: Points on a sparse lattice (n x 3), and their corrected HU (time points x n).
    probes: np.ndarray
    curves: np.ndarray

    @cached_property
    def noise(self) -> float:
        """The median WTV of soft tissue in HU, which is mostly noise; at least 1."""
        at = tuple(np.rint(self.wtv.grid.to_indices(self.probes)).astype(int).T)
        soft = np.abs(self.wta.array[at] - 50) < 50
        return max(float(np.median(self.wtv.array[at][soft])), 1.0) if soft.any() else 1.0

    def candidate_threshold(self, deviations: float = 1.5) -> float:
        """The WTV in HU that a candidate must exceed."""
        return self.wtv_mean + deviations * self.wtv_sd


def exposure_weights(series: TimeSeries) -> np.ndarray:
    """The weights of equation 1: each time point's share of the total exposure."""
    way_out = "Give --exposures (or that column or keyword) in mAs, as 200,100,..., or equal."
    if series.exposures is None:
        raise RefusedError(f"The exposures of the time points are unknown. {way_out}")
    exposures = np.asarray(series.exposures, float)
    if len(exposures) != series.count or not np.all(np.isfinite(exposures) & (exposures > 0)):
        raise RefusedError(f"The scan needs {series.count} positive exposures. {way_out}")
    return exposures / exposures.sum()


def load_axial(series: TimeSeries, index: int) -> Image:
    """A time point with axial axes in C order, which the compiled loops need."""
    image = reorient(Image(series.load(index), series.grid, series.source))
    kind = np.int16 if image.array.dtype == np.int16 else np.float32
    return image.with_array(np.require(image.array, kind, "C"))


def temporal_images(series: TimeSeries, t0: Image | None = None) -> TemporalImages:
    """Correct the motion and compute WTA and WTV on the scan's voxels, in axial order.

    At most three time points are in memory. Unknown exposures and severe motion are refused.
    ``t0``, from ``load_axial``, saves loading the first time point again.
    """
    if series.count < MIN_TIME_POINTS:
        raise RefusedError(
            f"The scan has {series.count} time points, and following the contrast takes at least "
            f"{MIN_TIME_POINTS}. Give the whole 4D acquisition."
        )
    weights = exposure_weights(series)
    load = partial(load_axial, series)
    t0 = t0 or load(0)
    shape = t0.grid.shape
    mean, squares = np.empty(shape, np.float32), np.zeros(shape, np.float32)
    map_slabs(lambda slab: _start(t0.array[slab], mean[slab]), shape[0])
    running = _Sums(mean, squares, np.full((*shape[:2], 2), (0, shape[2])))
    strides = np.maximum(
        1, (t0.array.size * t0.grid.voxel_volume / _PROBES) ** (1 / 3) / t0.grid.spacing
    )
    axes = [
        np.arange(0, n, round(stride), dtype=float)
        for n, stride in zip(shape, strides, strict=True)
    ]
    probes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    motions, curves = [Motion(np.eye(4))], [sample_points(t0.array, np.eye(4), probes)]

    corrected = track(_registered(t0, load, series.count), "Time points", series.count - 1)
    for index, (volume, motion) in enumerate(corrected, start=1):
        _check_motion(motion, index, t0.grid)
        share = weights[index] / weights[: index + 1].sum()
        add = partial(_add_slab, volume, motion.matrix, weights[index], share, running)
        map_slabs(add, shape[0])
        motions.append(motion)
        curves.append(sample_points(volume, motion.matrix, probes))

    valid = np.empty(shape, bool)
    sums = map_slabs(lambda slab: _finish(mean[slab], squares[slab], valid[slab]), shape[0])
    count, total, total_squares = np.sum(sums, axis=0)
    if count == 0:
        raise RefusedError(
            "No voxel was measured at every time point. Check the export of the scan."
        )
    average = float(total / count)
    return TemporalImages(
        t0.with_array(mean),
        t0.with_array(squares),
        t0,
        t0.with_array(valid),
        average,
        float(np.sqrt(max(total_squares / count - average**2, 0))),
        tuple(motions),
        t0.grid.to_points(probes),
        np.array(curves),
    )


def _registered(
    t0: Image, load: Callable[[int], Image], count: int
) -> Iterator[tuple[np.ndarray, Motion]]:
    """The later time points with their motion; the next is read while the caller uses one."""
    tracker = MotionTracker(t0.array, t0.grid.spacing)

    def prepare(index: int) -> tuple[np.ndarray, Motion]:
        volume = load(index).array
        return volume, tracker.register(volume)

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(prepare, 1)
        for index in range(2, count):
            ready, coming = coming.result(), reader.submit(prepare, index)
            yield ready
        yield coming.result()


def misfit_limit(grid: Grid) -> float:
    """How far bone edges may disagree after correction, in mm. Interpolation takes some of it."""
    return 0.3 + 0.15 * float(grid.spacing.max())


def _check_motion(motion: Motion, index: int, grid: Grid) -> None:
    if motion.displacement_mm > MAX_DISPLACEMENT_MM:
        cause = f"the skull moved {motion.displacement_mm:.0f} mm (limit {MAX_DISPLACEMENT_MM:.0f})"
    elif motion.misfit_mm > misfit_limit(grid):
        cause = "no rigid movement brings the skull back onto that of the first"
    else:
        return
    raise RefusedError(
        f"Severe motion at time point {index + 1}: {cause}. Moving bone would be taken for "
        "vessels. Leave out the time points that moved, or exclude the scan."
    )


@njit(cache=True, nogil=True)
def _start(first: np.ndarray, mean: np.ndarray) -> None:
    source, target = first.reshape(-1), mean.reshape(-1)
    for i in range(len(source)):
        target[i] = source[i] if source[i] > PADDING else np.nan


def _add_slab(
    volume: np.ndarray, matrix: np.ndarray, weight: float, share: float, running: _Sums, slab: slice
) -> None:
    row = np.empty(volume.shape[2], np.float32)
    _add(volume, matrix, np.float32(weight), np.float32(share), running, slab.start, slab.stop, row)


@njit(cache=True, nogil=True, **UNCOUNTED)
def _add(
    volume: np.ndarray,
    matrix: np.ndarray,
    weight: np.float32,
    share: np.float32,
    running: _Sums,
    first: int,
    last: int,
    row: np.ndarray,
) -> None:
    """West's (1979) running weighted moments. A NaN, for a voxel not covered, stays for good."""
    height = volume.shape[1]
    for top in range(0, height, _BAND):
        for z in range(first, last):
            for y in range(top, min(top + _BAND, height)):
                mean, squares = running.mean[z, y], running.squares[z, y]
                start, stop = running.spans[z, y]
                while start < stop and np.isnan(mean[start]):
                    start += 1
                while start < stop and np.isnan(mean[stop - 1]):
                    stop -= 1
                running.spans[z, y, 0], running.spans[z, y, 1] = start, stop
                sample_row(volume, matrix, z, y, start, stop, row)
                for x in range(uint64(start), uint64(stop)):
                    difference = row[x] - mean[x]
                    mean[x] += share * difference
                    squares[x] += weight * difference * (row[x] - mean[x])


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _finish(mean: np.ndarray, squares: np.ndarray, valid: np.ndarray) -> tuple[float, float, float]:
    """Turn the moments into WTA and WTV in place; return the count and sums of the valid WTV."""
    wta, wtv, ok = mean.reshape(-1), squares.reshape(-1), valid.reshape(-1)
    count, total, total_squares = 0, 0.0, 0.0
    for i in range(len(wta)):
        # Air without any noise is padding that an export has clipped to the value of air.
        measured = (wta[i] == wta[i]) & ((wta[i] > AIR) | (wtv[i] > 1e-4))
        value = np.sqrt(max(wtv[i], np.float32(0))) if measured else np.float32(0)
        wta[i], wtv[i], ok[i] = wta[i] if measured else np.float32(PADDING), value, measured
        count += measured
        total += np.float64(value)
        total_squares += np.float64(value) ** 2
    return float(count), total, total_squares
