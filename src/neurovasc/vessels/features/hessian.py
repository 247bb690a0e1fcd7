"""Eigenvalues of the Hessian at chosen voxels.

The image is smoothed with a Gaussian and then differenced. Sampled Gaussian derivatives would
fail where the scale is smaller than a voxel, as 0.5 mm is in any thick slice.
"""

import math

import numpy as np
from numba import njit, uint64

from neurovasc.registration.interpolate import UNCOUNTED


def hessian_eigenvalues(
    volume: np.ndarray, spacing: np.ndarray, voxels: np.ndarray, scale_mm: float
) -> np.ndarray:
    """Eigenvalues in rising order (n x 3), in HU/mm², at ``voxels`` (n x 3) of a float32 volume.

    Only the box round the voxels is smoothed. Beyond its edge the volume repeats its outer voxels.
    """
    kernels = [_half_kernel(scale_mm / step) for step in spacing]
    # Differences need one voxel more. Within a slice, so far as the kernel reaches is needed too.
    margin = np.array([1, len(kernels[1]), len(kernels[2])])
    low = np.maximum([axis.min() for axis in voxels.T] - margin, 0)
    high = np.minimum([axis.max() + 1 for axis in voxels.T] + margin, volume.shape)
    low[2], high[2] = _whole_vectors(low[2], high[2], volume.shape[2])
    smooth = np.empty(high - low, np.float32)
    row = np.empty(smooth.shape[2] + 2 * len(kernels[2]) - 2, np.float32)
    _smooth(volume, low, *kernels, smooth, row, np.empty(smooth[0].size, np.float32))
    return _eigenvalues(smooth, voxels - low, spacing)


def _whole_vectors(start: int, stop: int, size: int) -> tuple[int, int]:
    """Widen a row to a multiple of 64 voxels, since a loop takes the last few one by one."""
    width = min(-(-(stop - start) // 64) * 64, size)
    start = min(start, size - width)
    return start, start + width


def _half_kernel(sigma: float) -> np.ndarray:
    """The centre and one side of a Gaussian. A zero makes the side's length even."""
    half = np.exp(-0.5 * (np.arange(int(4 * sigma + 0.5) + 1) / sigma) ** 2)
    half = np.pad(half, (0, 1 - len(half) % 2))
    return (half / (2 * half.sum() - half[0])).astype(np.float32)


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def _convolve(
    source: np.ndarray,
    origin: int,
    at: int,
    size: int,
    stride: int,
    kernel: np.ndarray,
    out: np.ndarray,
) -> None:
    """One row of a convolution, round row ``at`` of the ``size`` rows that lie ``stride`` apart."""
    width, centre = uint64(len(out)), uint64(origin + at * stride)
    for x in range(width):
        out[x] = kernel[0] * source[centre + x]
    for k in range(1, len(kernel), 2):  # two steps a pass halve the writing
        near, far = kernel[k], kernel[k + 1]
        a, b = origin + max(at - k, 0) * stride, origin + min(at + k, size - 1) * stride
        c, d = origin + max(at - k - 1, 0) * stride, origin + min(at + k + 1, size - 1) * stride
        for x in range(width):
            total = out[x] + near * (source[uint64(a) + x] + source[uint64(b) + x])
            out[x] = total + far * (source[uint64(c) + x] + source[uint64(d) + x])


@njit(cache=True, nogil=True, fastmath={"contract"}, **UNCOUNTED)
def _smooth(
    volume: np.ndarray,
    corner: np.ndarray,
    kz: np.ndarray,
    ky: np.ndarray,
    kx: np.ndarray,
    out: np.ndarray,
    row: np.ndarray,
    plane: np.ndarray,
) -> None:
    """Fill ``out`` with the box that starts at ``corner``. ``row`` and ``plane`` are work space."""
    (nz, ny, nx), (slices, height, width), reach = out.shape, volume.shape, len(kx) - 1
    flat, middle = volume.reshape(-1), row[reach : reach + nx]
    for y in range(ny):  # y outermost: the rows that neighbouring slices share are still cached
        origin = (corner[1] + y) * width + corner[2]
        for z in range(nz):
            _convolve(flat, origin, corner[0] + z, slices, height * width, kz, middle)
            row[:reach], row[reach + nx :] = middle[0], middle[-1]
            _convolve(row, 0, reach, 2 * reach + 1, 1, kx, out[z, y])
    for z in range(nz):
        source = out[z].reshape(-1)
        for i in range(len(plane)):
            plane[i] = source[i]
        for y in range(ny):
            _convolve(plane, 0, y, ny, nx, ky, out[z, y])


@njit(cache=True, nogil=True, error_model="numpy")
def _eigenvalues(s: np.ndarray, voxels: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    out = np.empty((len(voxels), 3), np.float32)
    hz, hy, hx = 1 / spacing[0], 1 / spacing[1], 1 / spacing[2]
    for i in range(len(voxels)):
        z, y, x = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        z0, y0, x0 = max(z - 1, 0), max(y - 1, 0), max(x - 1, 0)
        z1, y1, x1 = min(z + 1, len(s) - 1), min(y + 1, s.shape[1] - 1), min(x + 1, s.shape[2] - 1)
        twice = 2.0 * s[z, y, x]
        zz = (s[z0, y, x] - twice + s[z1, y, x]) * hz * hz
        yy = (s[z, y0, x] - twice + s[z, y1, x]) * hy * hy
        xx = (s[z, y, x0] - twice + s[z, y, x1]) * hx * hx
        zy = (s[z1, y1, x] - s[z1, y0, x] - s[z0, y1, x] + s[z0, y0, x]) * hz * hy / 4
        zx = (s[z1, y, x1] - s[z1, y, x0] - s[z0, y, x1] + s[z0, y, x0]) * hz * hx / 4
        yx = (s[z, y1, x1] - s[z, y1, x0] - s[z, y0, x1] + s[z, y0, x0]) * hy * hx / 4
        # The closed form for a symmetric 3 x 3 matrix (Smith 1961).
        mean = (zz + yy + xx) / 3
        zz, yy, xx = zz - mean, yy - mean, xx - mean
        spread = math.sqrt((zz * zz + yy * yy + xx * xx + 2 * (zy * zy + zx * zx + yx * yx)) / 6)
        determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
        ratio = determinant / (2 * spread**3) if spread > 1e-30 else 0.0
        cosine = math.cos(math.acos(min(max(ratio, -1.0), 1.0)) / 3)
        sine = math.sqrt(3 * (1 - cosine * cosine))
        out[i, 0] = mean - spread * (cosine + sine)
        out[i, 1] = mean - spread * (cosine - sine)
        out[i, 2] = mean + 2 * spread * cosine
    return out
