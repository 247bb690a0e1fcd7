"""When the contrast peaks: in a large artery, in a large vein, and in each vessel voxel."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from neurovasc.vessels.features.curves import in_blocks
from neurovasc.vessels.flow.tree import Tree

#: A reference curve is the mean of the brightest voxels within this distance of its place.
_REACH_MM = 2.5
#: Blood without contrast lies between these HU. Beside bone, a curve would show motion.
_BLOOD_HU = (-20, 130)
#: The fitted curves peak at this many times, evenly spread over the scan and a little beyond it.
_PEAK_TIMES = 160
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Curve:
    """The course of the contrast at one place."""

    #: Patient coordinates in mm, and the tree's voxels that were averaged there.
    point: np.ndarray
    voxels: np.ndarray
    times: np.ndarray
    hu: np.ndarray

    def finely(self) -> tuple[np.ndarray, np.ndarray]:
        """Times and HU on a smooth line through the measured values."""
        times = np.linspace(self.times[0], self.times[-1], 800)
        return times, CubicSpline(self.times, self.hu, bc_type="natural")(times)

    @property
    def peak_time(self) -> float:
        """The middle of the top tenth of the curve, which noise moves less than its maximum."""
        times, hu = self.finely()
        if hu[-1] == hu.max():
            return float(times[-1])
        top = np.maximum(hu - (hu.max() - 0.1 * np.ptp(hu)), 0) + 1e-12
        return float(np.average(times, weights=top))

    @property
    def width(self) -> float:
        """For how long the curve stays above half its height."""
        times, hu = self.finely()
        return float(np.mean(hu >= hu.min() + np.ptp(hu) / 2) * np.ptp(times))


def flickers(curves: np.ndarray) -> np.ndarray:
    """Which curves (time points x n) dip on the way to their peak, as in streaks from metal."""
    highest = np.maximum.accumulate(curves, axis=0)
    dips = (highest - curves) * (highest < highest[-1])
    return dips.max(axis=0) > 0.2 * np.ptp(curves, axis=0)


def brightest_curve(tree: Tree, times: np.ndarray, among: np.ndarray) -> Curve | None:
    """The curve of the widest and brightest vessel ``among`` the voxels; None if there is none.

    Voxels in the cavity, clear of bone and of streaks, come first.
    """
    lowest = tree.smooth_curves[:, [0, -1]].min(axis=1)
    clear = among & tree.inside & (lowest > _BLOOD_HU[0]) & (lowest < _BLOOD_HU[1])
    clear[clear] = ~in_blocks(flickers, np.ascontiguousarray(tree.smooth_curves[clear].T))
    chosen = np.flatnonzero(clear if clear.any() else among)
    if not len(chosen):
        return None
    gain = np.ptp(tree.smooth_curves[chosen], axis=1)
    _, cell = np.unique(tree.cells(2 * _REACH_MM)[chosen], return_inverse=True)
    in_best_cell = cell == np.bincount(cell, gain**3).argmax()
    best = np.where(in_best_cell, gain, -1).argmax()
    apart = np.linalg.norm(tree.points[chosen] - tree.points[chosen[best]], axis=1)
    core = chosen[(apart <= _REACH_MM) & (gain >= 0.85 * gain[best])]
    return Curve(tree.points[chosen[best]], core, times, tree.curves[:, core].mean(axis=1))


def first_and_last_curves(tree: Tree, times: np.ndarray) -> tuple[Curve, Curve | None]:
    """The curve of a large vessel that fills first, and of one that fills clearly later."""

    def rough_peak_time(curves: np.ndarray) -> np.ndarray:
        rises = curves - curves.min(axis=0)
        top = np.maximum(rises - 0.6 * rises.max(axis=0), 0) + np.float32(1e-6)
        return times.astype(np.float32) @ top / top.sum(axis=0)

    when = in_blocks(rough_peak_time, tree.smooth_curves.T)
    counted = when[tree.inside] if tree.inside.any() else when
    artery = brightest_curve(tree, times, when <= np.quantile(counted, 0.1))
    assert artery is not None
    start = np.quantile(counted, 0.05)
    return artery, brightest_curve(tree, times, when > start + 0.2 * artery.width)


def fit_peaks(
    tree: Tree, curves: list[Curve], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each voxel, the time and the height in HU of the peak of the curve that fits it best.

    The scan's own reference ``curves``, and a drawn-out copy of the last, are shifted in time and
    fitted by least squares with the exposures' ``weights``. A peak may lie outside the scan.
    """
    times = curves[0].times
    margin = 0.08 * np.ptp(times)
    peaks = np.linspace(times[0] - margin, times[-1] + margin, _PEAK_TIMES)
    shapes = np.concatenate([_shifted(curve, peaks) for curve in [*curves, _drawn_out(curves[-1])]])
    shapes -= (shapes @ weights)[:, None]
    # A shape that is nearly flat inside the scan could fit anything.
    norms = np.maximum(np.sqrt(shapes**2 @ weights), 0.05)
    basis = (shapes * weights / norms[:, None]).T.astype(np.float32)
    best, height = np.empty(len(tree.voxels), int), np.empty(len(tree.voxels), np.float32)
    for start in range(0, len(best), _BLOCK):
        block = slice(start, start + _BLOCK)
        products = tree.smooth_curves[block] @ basis
        best[block] = products.argmax(axis=1)
        height[block] = products[np.arange(len(products)), best[block]] / norms[best[block]]
    return peaks[best % _PEAK_TIMES], height


def _shifted(curve: Curve, peaks: np.ndarray) -> np.ndarray:
    """The curve from 0 to 1 at the scan's times, once for each time at which it might peak."""
    times, hu = curve.finely()
    unit = (hu - hu.min()) / max(np.ptp(hu), 1e-6)
    return np.interp(curve.times - (peaks - curve.peak_time)[:, None], times, unit)


def _drawn_out(curve: Curve) -> Curve:
    times, hu = curve.finely()
    sigma = 0.3 * curve.width / (times[1] - times[0])
    spread = ndimage.gaussian_filter1d(hu, max(sigma, 0.1), mode="nearest")
    return replace(curve, hu=np.interp(curve.times, times, spread))
