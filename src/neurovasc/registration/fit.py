"""Gauss-Newton fitting of an affine transform, on a sample of a reference's points.

The measure is the correlation between reference and scan, of bone and of air apart, over the
points that the scan covers. Everything runs on one thread, so results do not depend on the
number of cores.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit

from neurovasc.image import Image
from neurovasc.registration.pyramid import AIR, BONE, MEASURED

# Air outlines the skin and the sinuses, which differ more between people than bone does.
_CHANNEL_WEIGHTS = np.array([0.7, 0.3])
_FEWEST_POINTS = 40


def _generators() -> np.ndarray:
    """Small motions (12, 3, 4): 3 shifts, 3 turns, the size, and 5 changes of shape."""
    motions = np.zeros((12, 3, 4))
    for k, (a, b) in enumerate([(1, 2), (2, 0), (0, 1)]):
        motions[k, k, 3] = 1
        motions[3 + k, a, b], motions[3 + k, b, a] = -1, 1
        motions[9 + k, a, b] = motions[9 + k, b, a] = 1
    for k, diagonal in enumerate([(1, 1, 1), (1, -1, 0), (1, 1, -2)]):
        motions[6 + k, :, :3] = np.diag(diagonal)
    return motions / np.linalg.norm(motions, axis=(1, 2), keepdims=True)


_MOTIONS = _generators()


@dataclass(frozen=True, eq=False)
class Probe:
    """Points of a reference, and for each channel their response to each motion, value and 1."""

    points: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class AffineFit:
    """A transform (4 x 4) from the reference's points to the scan's, and how well it matches."""

    transform: np.ndarray
    correlation: float
    #: The share of the probe's points that the scan covers.
    overlap: float

    @property
    def merit(self) -> float:
        """The score that ranks fits. A few points correlate by chance, so overlap counts too."""
        return self.correlation * self.overlap**0.15


def make_probe(
    maps: Image,
    count: int,
    interest: Callable[[np.ndarray], np.ndarray] | None = None,
    *,
    rigid: bool = False,
) -> Probe:
    """Sample a reference's :func:`~neurovasc.registration.pyramid.tissue_maps`, edges mostly.

    ``interest`` gives each point ``(n, 3)`` a weight. A ``rigid`` probe still fits the size.
    """
    shares = maps.array[..., :MEASURED]
    slopes = np.stack(np.gradient(shares, axis=(0, 1, 2)), axis=-1).reshape(-1, 2, 3)
    shares = shares.reshape(-1, 2)
    inside = np.flatnonzero((shares[:, AIR] < 0.97) & (maps.array[..., MEASURED].ravel() > 0.5))
    points = maps.grid.to_points(np.transpose(np.unravel_index(inside, maps.grid.shape)))
    chance = np.linalg.norm(slopes[inside, BONE], axis=1)
    chance = (chance + chance.mean()) * (1 if interest is None else interest(points))
    # Evenly spaced draws from the cumulative weights: spread out, and the same every time.
    total = np.cumsum(chance, dtype=float)
    chosen = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    points, picked = points[chosen], inside[chosen]
    gradients = slopes[picked] @ np.linalg.inv(maps.grid.affine[:3, :3])
    shifts = np.einsum("kab,nb->nak", _MOTIONS[: 7 if rigid else 12], np.c_[points, np.ones(count)])
    rows = [gradients @ shifts, shares[picked][..., None], np.ones((count, 2, 1))]
    return Probe(points, np.concatenate(rows, axis=-1))


def fit_affine(
    probe: Probe, maps: Image, start: np.ndarray, steps: int, stiffness: float
) -> AffineFit:
    """Improve ``start``. ``stiffness`` holds size and shape to the reference's."""
    to_index = np.linalg.inv(maps.grid.affine)
    start = np.array(start, float)
    return AffineFit(
        *_descend(probe.points, probe.rows, maps.array, to_index, start, steps, stiffness)
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _products(points: np.ndarray, rows: np.ndarray, maps: np.ndarray, m: np.ndarray) -> np.ndarray:
    """Per channel, the sums of products of the probe's columns and the scan's value."""
    size = rows.shape[2]
    sums = np.zeros((2, size + 1, size + 1))
    index, part, sample = np.empty((3, 2), np.int64), np.empty((3, 2)), np.empty(3)
    for n in range(len(points)):
        covered = True
        for a in range(3):
            at = m[a, 0] * points[n, 0] + m[a, 1] * points[n, 1] + m[a, 2] * points[n, 2] + m[a, 3]
            last = maps.shape[a] - 1
            if not -0.5 <= at <= last + 0.5:
                covered = False
                break
            at = min(max(at, 0.0), last)
            index[a, 0] = int(at)
            index[a, 1] = min(int(at) + 1, last)
            part[a, 1] = at - int(at)
            part[a, 0] = 1 - part[a, 1]
        if not covered:
            continue
        sample[:] = 0
        for a in range(2):
            for b in range(2):
                for c in range(2):
                    weight = part[0, a] * part[1, b] * part[2, c]
                    for layer in range(3):
                        sample[layer] += weight * maps[index[0, a], index[1, b], index[2, c], layer]
        if sample[MEASURED] < 0.5:
            continue
        for channel in range(2):
            for a in range(size):
                value = rows[n, channel, a]
                for b in range(a + 1):
                    sums[channel, a, b] += value * rows[n, channel, b]
                sums[channel, size, a] += value * sample[channel]
            sums[channel, size, size] += sample[channel] ** 2
    for a in range(size + 1):
        for b in range(a):
            for channel in range(2):
                sums[channel, b, a] = sums[channel, a, b]
    return sums


@njit(cache=True, nogil=True, error_model="numpy")
def _descend(
    points: np.ndarray,
    rows: np.ndarray,
    maps: np.ndarray,
    to_index: np.ndarray,
    transform: np.ndarray,
    steps: int,
    stiffness: float,
) -> tuple[np.ndarray, float, float]:
    free = rows.shape[2] - 2
    fixed, one, moving = free, free + 1, free + 2
    correlation = count = 0.0
    for step in range(steps + 1):
        sums = _products(points, rows, maps, to_index @ transform)
        count = sums[0, one, one]
        if count < _FEWEST_POINTS:
            return transform, 0.0, 0.0
        hessian, slope = np.zeros((free, free)), np.zeros(free)
        correlation = 0.0
        for channel in range(2):
            mean = sums[channel, one] / count
            cov = sums[channel] / count - np.outer(mean, mean)
            # The floor keeps a channel that is nearly blank from steering.
            f, m = np.sqrt(cov[fixed, fixed] + 1e-4), np.sqrt(cov[moving, moving] + 1e-4)
            r, weight = cov[fixed, moving] / (f * m), _CHANNEL_WEIGHTS[channel]
            correlation += weight * r
            for a in range(free):
                slope[a] += weight * (cov[a, moving] / m - r * cov[a, fixed] / f) / f
                for b in range(free):
                    hessian[a, b] += weight * max(r, 0.4) * cov[a, b] / f**2
        if step == steps:
            break
        strain = (transform.T @ transform - np.eye(4)) / 2
        for k in range(free):
            hessian[k, k] += 1e-5 if k < 3 else 1e-1
            if k >= 6:
                hessian[k, k] += stiffness
                for a in range(3):
                    for b in range(3):
                        slope[k] += stiffness * _MOTIONS[k, a, b] * strain[a, b]
        change = np.linalg.solve(hessian, slope)
        # The scan shows the reference moved by this change, so the transform takes its inverse.
        motion, limit = np.eye(4), max(1.0, np.abs(change[3:]).max() / 0.25)
        for k in range(free):
            for a in range(3):
                for b in range(4):
                    motion[a, b] += change[k] / limit * _MOTIONS[k, a, b]
        transform = transform @ np.linalg.inv(motion)
    return transform, correlation, count / len(points)
