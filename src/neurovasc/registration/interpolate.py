"""Trilinear interpolation as compiled pieces, for loops that never hold a resampled volume.

As in ITK, a volume reaches half a voxel past its outer centres. The result is NaN beyond that,
and wherever padding would enter it.
"""

import math
from typing import Any

import numpy as np
from numba import njit, uint64

from neurovasc.image import PADDING

#: Options for ``njit`` that stop it counting references to an array inside a loop, which makes the
#: threads that share the array wait for each other. Such a function cannot allocate.
UNCOUNTED: dict[str, Any] = {"_nrt": False}
_LANES = 16  # float32 values in the widest vector registers


@njit(cache=True, nogil=True, inline="always")
def _sample(volume: np.ndarray, z: float, y: float, x: float) -> float:
    nz, ny, nx = volume.shape
    if not (-0.5 <= z < nz - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= x < nx - 0.5):
        return np.nan
    z, y, x = max(z, 0.0), max(y, 0.0), max(x, 0.0)
    z0, y0, x0 = int(z), int(y), int(x)
    x1, total = min(x0 + 1, nx - 1), 0.0
    for k, wz in ((z0, z0 + 1 - z), (min(z0 + 1, nz - 1), z - z0)):
        for j, wy in ((y0, y0 + 1 - y), (min(y0 + 1, ny - 1), y - y0)):
            a, b = float(volume[k, j, x0]), float(volume[k, j, x1])
            if min(a, b) <= PADDING:
                return np.nan
            total += wz * wy * (a + (x - x0) * (b - a))
    return total


def sample_points(volume: np.ndarray, matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Values at ``points`` (n x 3), which ``matrix`` (4 x 4) takes to indices of ``volume``."""
    values = np.empty(len(points), np.float32)
    _sample_points(volume, matrix, points, values)
    return values


@njit(cache=True, nogil=True, **UNCOUNTED)
def _sample_points(
    volume: np.ndarray, m: np.ndarray, points: np.ndarray, values: np.ndarray
) -> None:
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        values[i] = _sample(
            volume,
            m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3],
            m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3],
            m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3],
        )


@njit(cache=True, nogil=True, inline="always")
def _steps_in_cell(fraction: float, inverse_step: float) -> float:
    return ((1 - fraction) if inverse_step > 0 else -fraction) * inverse_step


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy", **UNCOUNTED)
def sample_plane(volume: np.ndarray, matrix: np.ndarray, z: int, out: np.ndarray) -> None:
    """Fill ``out`` with plane ``z`` of the volume as seen through ``matrix`` (index to index)."""
    for y in range(len(out)):
        sample_row(volume, matrix, z, y, 0, out.shape[1], out[y])


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy", **UNCOUNTED)
def sample_row(
    volume: np.ndarray, m: np.ndarray, z: int, y: int, start: int, stop: int, out: np.ndarray
) -> None:
    """Fill ``out[start:stop]`` with one row of such a plane. What follows it may be overwritten.

    Under a small rotation, long runs of a row read consecutive voxels of the same four rows.
    Each run is one loop without index arithmetic, which the compiler vectorises.
    """
    nz, ny, nx = volume.shape
    flat, dz, dy, dx = volume.reshape(-1), m[0, 2], m[1, 2], m[2, 2] - 1
    per_z, per_y, per_x = 1 / (dz + 1e-30), 1 / (dy + 1e-30), 1 / (dx + 1e-30)
    sz, sy, sx = np.float32(dz), np.float32(dy), np.float32(dx)
    one, row, plane = uint64(1), uint64(nx), uint64(nx * ny)
    pz = m[0, 0] * z + m[0, 1] * y + m[0, 3]
    py = m[1, 0] * z + m[1, 1] * y + m[1, 3]
    px = m[2, 0] * z + m[2, 1] * y + m[2, 3]
    x = start
    while x < stop:
        cz, cy, cx = pz + dz * x, py + dy * x, px + dx * x + x
        iz, iy, ix = math.floor(cz), math.floor(cy), math.floor(cx)
        if not (0 <= iz < nz - 1 and 0 <= iy < ny - 1 and 0 <= ix < nx - 1):
            out[x] = _sample(volume, cz, cy, cx)
            x += 1
            continue
        steps = min(
            _steps_in_cell(cz - iz, per_z),
            _steps_in_cell(cy - iy, per_y),
            _steps_in_cell(cx - ix, per_x),
            float(min(stop - x - 1, nx - 2 - ix)),
        )
        run = int(steps) + 1
        # Whole vectors are faster than a run's last few voxels. The next run mends the excess.
        padded = min(-(-run // _LANES) * _LANES, len(out) - x, nx - 1 - ix)
        fz, fy, fx = np.float32(cz - iz), np.float32(cy - iy), np.float32(cx - ix)
        source, target = uint64((iz * ny + iy) * nx + ix), uint64(x)
        for k in range(uint64(padded)):
            at, step = source + k, np.float32(np.int32(k))
            a, b = np.float32(flat[at]), np.float32(flat[at + one])
            c, d = np.float32(flat[at + row]), np.float32(flat[at + row + one])
            at += plane
            e, f = np.float32(flat[at]), np.float32(flat[at + one])
            g, h = np.float32(flat[at + row]), np.float32(flat[at + row + one])
            lowest = min(min(min(a, b), min(c, d)), min(min(e, f), min(g, h)))
            wz, wy, wx = fz + sz * step, fy + sy * step, fx + sx * step
            a, c = a + wx * (b - a), c + wx * (d - c)
            e, g = e + wx * (f - e), g + wx * (h - g)
            a, e = a + wy * (c - a), e + wy * (g - e)
            value = a + wz * (e - a)
            out[target + k] = value if lowest > np.float32(PADDING) else np.float32(np.nan)
        x += run
