"""Fit the scan's own contrast curves to the time course of each candidate.

Not in the paper. The WTV says how much a voxel changes, and this says how much of that change is
a passage of contrast: noise, streaks and what motion leaves at bone do not follow the bolus.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import ndimage

from neurovasc.image import TimeSeries
from neurovasc.progress import track
from neurovasc.registration.interpolate import sample_points
from neurovasc.vessels.steps.slabs import THREADS
from neurovasc.vessels.steps.temporal import TemporalImages, load_axial

#: Curves are made for this many times of arrival, from the arteries' to the veins'.
PHASES = 4
#: How many curves there are after ``with_late_shapes``.
SHAPES_WITH_LATE = PHASES + 6
_BLOCK = 2048


class CurveFits(NamedTuple):
    """How each voxel's curve follows the bolus. Every field has one value for each voxel."""

    #: The HU that the voxel gains at the top of the bolus, and the standard error of that.
    peak: np.ndarray
    peak_error: np.ndarray
    #: The share of the variance that the bolus explains, once interpolation has had its part.
    explained: np.ndarray
    #: The same peak and share from a plain fit, without the terms for interpolation.
    plain_peak: np.ndarray
    plain_explained: np.ndarray
    #: Which of the bolus's shapes fits best, counted from the earliest.
    phase: np.ndarray


def read_curves(series: TimeSeries, images: TemporalImages, voxels: np.ndarray) -> np.ndarray:
    """The motion-corrected HU (time points x n) at ``voxels`` (n x 3) of the ``images``' grid."""
    curves = np.empty((series.count, len(voxels)), np.int16)
    curves[0] = np.rint(images.t0.array[tuple(voxels.T)])
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(THREADS) as pool:
        coming = reader.submit(load_axial, series, 1)
        for index in track(range(1, series.count), "Contrast curves"):
            volume = coming.result().array
            if index + 1 < series.count:
                coming = reader.submit(load_axial, series, index + 1)
            sample = partial(sample_points, volume, images.motion[index].matrix)
            values = np.concatenate(list(pool.map(sample, np.array_split(voxels, 4 * THREADS))))
            # Rounding can put a voxel on the very edge of the field outside it.
            np.copyto(values, curves[0], where=np.isnan(values))
            curves[index] = np.rint(values)
    return curves


def in_blocks(function: Callable[[np.ndarray], np.ndarray], curves: np.ndarray) -> np.ndarray:
    """Apply ``function`` to the ``curves`` (time points x n) in blocks, to save memory."""
    starts = range(0, max(curves.shape[1], 1), _BLOCK)
    return np.concatenate([function(curves[:, start : start + _BLOCK]) for start in starts])


def bolus_shapes(rises: np.ndarray) -> np.ndarray:
    """Curves (k x time points) that peak at 1, from the HU (time points x n) that vessels gain.

    The vessels are averaged in ``PHASES`` groups by when they peak. An earlier curve comes before
    those, and two later ones follow, for flow that is held up.
    """
    time = np.arange(len(rises))

    def peak_time(part: np.ndarray) -> np.ndarray:
        top = np.maximum(part, 0) ** 3 + 1e-6
        return time @ top / top.sum(axis=0)

    when = in_blocks(peak_time, rises)
    # What a jerk of the head brightens stays bright, and contrast washes out.
    weights = (1.1 * rises.max(axis=0) - np.maximum(rises[-1], 0)) ** 2 + 1e-6
    ends = np.quantile(when, [0.02, 0.97], weights=weights, method="inverted_cdf")
    spread = np.ptp(ends)
    centres = np.linspace(ends[0] + spread / 8, ends[1] - spread / 8, PHASES)
    distance = np.abs(when - centres[:, None])
    shapes = (distance <= distance.min(axis=1, keepdims=True) + spread / 8) * weights @ rises.T
    # In time points, not seconds, which many files do not record.
    step = 0.3 * np.count_nonzero(shapes[-1] > 0.5 * shapes[-1].max())
    early, late, latest = (
        np.interp(time - shift * step, time, shapes[k])
        for k, shift in ((0, -0.5), (-1, 1), (-1, 2))
    )
    shapes = np.vstack([early, shapes, late, latest])
    return shapes / np.maximum(shapes.max(axis=1, keepdims=True), 1e-6)


def with_late_shapes(shapes: np.ndarray) -> np.ndarray:
    """Add to ``bolus_shapes`` the later and longer curves of collaterals, in order of time."""
    time, vein = np.arange(shapes.shape[1]), shapes[PHASES]
    width = np.count_nonzero(vein > 0.5)
    drawn_out = ndimage.gaussian_filter1d(vein, max(0.3 * width, 0.1), mode="nearest")
    soon, later, last = (np.interp(time - s * width, time, drawn_out) for s in (0.05, 0.45, 0.9))
    shapes = np.vstack([shapes[: PHASES + 1], soon, shapes[-2], later, shapes[-1], last])
    return shapes / np.maximum(shapes.max(axis=1, keepdims=True), 1e-6)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def fit_curves(
    curves: np.ndarray,
    voxels: np.ndarray,
    edges: np.ndarray,
    shapes: np.ndarray,
    weights: np.ndarray,
    matrices: np.ndarray,
    noise: float,
) -> CurveFits:
    """Weighted least squares of each curve (time points x n) on the shape that suits it best.

    Interpolation errs by an amount that depends on how far between two voxels it samples. So three
    more terms follow that position over time: one odd and one even across the slices, and one
    even within them. A ridge lets them act only as far as ``edges`` (HU) exceed the ``noise``.
    """
    count, n = curves.shape
    out, centred = np.zeros((6, n), np.float32), shapes.copy()
    fits = CurveFits(out[0], out[1], out[2], out[3], out[4], out[5])
    for k in range(len(shapes)):
        centred[k] -= (shapes[k] * weights).sum()
    weighted = centred * weights
    spreads = (weighted * centred).sum(axis=1) + 1e-9
    m = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    y, sums = np.empty(count), np.empty((5, 5))
    for i in range(n):
        mean = 0.0
        for t in range(count):
            y[t] = curves[t, i]
            mean += weights[t] * y[t]
        best, best_score, sy = 0, -1e30, 0.0
        for k in range(len(shapes)):
            product = 0.0
            for t in range(count):
                product += weighted[k, t] * y[t]
            score = product * abs(product) / spreads[k]
            if score > best_score:
                best, best_score, sy = k, score, product

        z, r, c = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        # Weighted sums of products. a, b and c are the three terms, s the shape and y the curve.
        a1 = b1 = c1 = aa = ab = ac = bb = bc = cc = sa = sb = sc = ya = yb = yc = yy = 0.0
        for t in range(count):
            fz = m[0, 0, t] * z + m[0, 1, t] * r + m[0, 2, t] * c + m[0, 3, t]
            fy = m[1, 0, t] * z + m[1, 1, t] * r + m[1, 2, t] * c + m[1, 3, t]
            fx = m[2, 0, t] * z + m[2, 1, t] * r + m[2, 2, t] * c + m[2, 3, t]
            fz, fy, fx = fz - np.floor(fz), fy - np.floor(fy), fx - np.floor(fx)
            even, within = fz * (1 - fz), (fy * (1 - fy) + fx * (1 - fx)) / 2
            odd, w, s, v = even * (1 - 2 * fz), weights[t], weighted[best, t], y[t] - mean
            a1, b1, c1 = a1 + w * odd, b1 + w * even, c1 + w * within
            aa, ab, ac = aa + w * odd * odd, ab + w * odd * even, ac + w * odd * within
            bb, bc, cc = bb + w * even * even, bc + w * even * within, cc + w * within * within
            sa, sb, sc = sa + s * odd, sb + s * even, sc + s * within
            ya, yb, yc = ya + w * v * odd, yb + w * v * even, yc + w * v * within
            yy += w * v * v
        edge = max(edges[i] - 3 * noise, 1.0)
        ridge = (noise * noise / (edge * edge) + 1e-3) * 2 / count
        # The upper half of the normal equations, in the order a, b, c, s, y.
        sums[0, 0], sums[0, 1], sums[0, 2] = aa - a1 * a1 + ridge, ab - a1 * b1, ac - a1 * c1
        sums[1, 1], sums[1, 2], sums[2, 2] = (
            bb - b1 * b1 + ridge,
            bc - b1 * c1,
            cc - c1 * c1 + ridge,
        )
        sums[0, 3], sums[1, 3], sums[2, 3], sums[3, 3], sums[3, 4] = sa, sb, sc, spreads[best], sy
        sums[0, 4], sums[1, 4], sums[2, 4], sums[4, 4] = ya, yb, yc, yy + 1e-3
        for j in range(3):  # Gaussian elimination of the three terms
            for k in range(j + 1, 5):
                factor = sums[j, k] / sums[j, j]
                for other in range(k, 5):
                    sums[k, other] -= factor * sums[j, other]
        peak = sums[3, 4] / sums[3, 3]
        explained = peak * sums[3, 4]
        fits.peak[i], fits.explained[i] = peak, explained / sums[4, 4]
        fits.peak_error[i] = np.sqrt(max(sums[4, 4] - explained, 0.0) / (sums[3, 3] * count))
        fits.plain_peak[i], fits.plain_explained[i] = sy / spreads[best], best_score / (yy + 1e-3)
        fits.phase[i] = best
    return fits
