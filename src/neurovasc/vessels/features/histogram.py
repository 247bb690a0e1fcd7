"""Mean, standard deviation, mode and entropy of the WTV's histogram round chosen voxels."""

import numpy as np
from numba import njit, uint64

EPSILON = 1e-4
_TOP = 4094  # the last bin, in HU; metal can exceed it
_NOT_COUNTED = _TOP + 1


@njit(cache=True, nogil=True)
def to_bins(wtv: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The 1 HU bin of each voxel, centred on whole numbers. Invalid voxels get a bin apart."""
    bins = np.empty(wtv.shape, np.uint16)
    values, counted, flat = wtv.reshape(-1), valid.reshape(-1), bins.reshape(-1)
    for i in range(len(flat)):
        nearest = np.int32(min(values[i] + np.float32(0.5), np.float32(_TOP)))
        flat[i] = nearest if counted[i] else _NOT_COUNTED
    return bins


@njit(cache=True, nogil=True, error_model="numpy")
def histogram_features(bins: np.ndarray, voxels: np.ndarray, width: int) -> np.ndarray:
    """The four features (n x 4) in a cube of ``width`` voxels round each of ``voxels`` (n x 3).

    The cube is cut off at the edge of the array, and a tied mode takes the lowest bin. Voxels in
    memory order are fastest, since the histogram then slides along each row.
    """
    nz, ny, nx = bins.shape
    flat, reach, full = bins.reshape(-1), width // 2, width**3
    out = np.zeros((len(voxels), 4), np.float32)
    shares = np.arange(full + 1) / full
    entropy_terms = -shares * np.log2(shares + EPSILON)
    counts, rows = np.zeros(_NOT_COUNTED + 1, np.int32), np.empty(width * width, np.uint64)
    last_z = last_y = last_x = -1
    row_count = start = stop = top = 0
    for i in range(len(voxels)):
        z, y, x = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        if z != last_z or y != last_y or not 0 <= x - last_x <= reach:
            counts[: top + 1] = 0
            counts[_NOT_COUNTED] = row_count = top = 0
            for k in range(max(z - reach, 0), min(z + reach + 1, nz)):
                for j in range(max(y - reach, 0), min(y + reach + 1, ny)):
                    rows[row_count] = (k * ny + j) * nx
                    row_count += 1
            start = stop = max(x - reach, 0)
        last_z, last_y, last_x = z, y, x
        while start < x - reach:
            for r in range(row_count):
                counts[flat[rows[r] + uint64(start)]] -= 1
            start += 1
        while stop < min(x + reach + 1, nx):
            for r in range(row_count):
                value = flat[rows[r] + uint64(stop)]
                counts[value] += 1
                top = max(top, (value + 1) & _NOT_COUNTED)  # the bin apart wraps round to 0
            stop += 1
        while top > 0 and counts[top - 1] == 0:
            top -= 1

        n = row_count * (stop - start) - counts[_NOT_COUNTED]
        if n == 0:
            continue
        total = squares = best = 0
        for b in range(top):
            count = counts[b]
            total += count * b
            squares += count * b * b
            best = max(best, (count << 12) + _TOP - b)
        entropy = 0.0
        if n == full:
            for b in range(top):
                entropy += entropy_terms[np.uint32(counts[b])]
        else:
            for b in range(top):
                if counts[b]:
                    entropy -= counts[b] / n * np.log2(counts[b] / n + EPSILON)
        out[i, 0], out[i, 1] = total / n, np.sqrt(n * squares - total * total) / n
        out[i, 2], out[i, 3] = _TOP - (best & 4095), entropy
    return out
