"""Coarse pictures of a scan: its mean HU, and where its bone and air are."""

import numpy as np
from numba import njit
from scipy import ndimage

from neurovasc.image import PADDING, Grid, Image, bounding_box, reorient

# Metal would otherwise outshine its whole block.
_BRIGHTEST = 2000.0
#: The layers of :func:`tissue_maps`.
BONE, AIR, MEASURED = range(3)


def shrink(image: Image, spacing: float) -> Image:
    """Means over whole blocks of voxels, about ``spacing`` mm wide, on an axial grid.

    Blocks that are mostly padding are ``PADDING``.
    """
    image = reorient(image)
    factors = np.clip(np.round(spacing / image.grid.spacing - 0.01), 1, image.grid.shape)
    factors = factors.astype(np.int64)
    shape = np.asarray(image.grid.shape) // factors
    to_fine = np.diag([*factors, 1.0])
    to_fine[:3, 3] = (factors - 1) / 2
    # One layout, or numba would compile the loop again for each that reorienting can give.
    voxels = np.ascontiguousarray(
        image.array, np.int16 if image.array.dtype == np.int16 else np.float32
    )
    array = _block_means(voxels, factors, np.empty(shape, np.float32))
    return Image(array, Grid(tuple(shape.tolist()), image.grid.affine @ to_fine), image.source)


@njit(cache=True, nogil=True)
def _block_means(array: np.ndarray, factors: np.ndarray, means: np.ndarray) -> np.ndarray:
    width = means.shape[2] * factors[2]
    sums, counts = np.empty(width, np.float32), np.empty(width, np.float32)
    for i in range(means.shape[0]):
        for j in range(means.shape[1]):
            sums[:] = counts[:] = 0
            for a in range(i * factors[0], (i + 1) * factors[0]):
                for b in range(j * factors[1], (j + 1) * factors[1]):
                    for c in range(width):
                        value = np.float32(array[a, b, c])
                        measured = value > PADDING
                        sums[c] += min(value, np.float32(_BRIGHTEST)) if measured else np.float32(0)
                        counts[c] += np.float32(measured)
            for k in range(means.shape[2]):
                total = count = 0.0
                for c in range(k * factors[2], (k + 1) * factors[2]):
                    total += sums[c]
                    count += counts[c]
                enough = 2 * count > factors[0] * factors[1] * factors[2]
                means[i, j, k] = total / count if enough else PADDING
    return means


def working_copy(scan: Image, spacing: float = 1.5) -> Image:
    """The scan as registration sees it: coarse, axial, and without the empty air round it."""
    coarse = shrink(scan, spacing)
    # A zoomed reconstruction cuts the head off at a circle, and not every scanner marks what lies
    # beyond it as padding. Air in the corners says nothing of the head in any case.
    rows, columns = (np.linspace(-1, 1, n) ** 2 for n in coarse.grid.shape[1:])
    coarse.array[(rows[:, None] + columns > 1) & (coarse.array < -900)] = PADDING
    box = bounding_box(coarse.array > -300, np.ceil(12 / coarse.grid.spacing))
    return coarse.crop(box) if box[0].stop else coarse


def tissue_maps(image: Image, sigma: float) -> Image:
    """Per voxel, on a last axis: the share of bone, the share of air, and whether it was measured.

    The shares are smoothed by ``sigma`` mm over measured voxels only, on a grid to match. They
    saturate, so that bone density, kernel and contrast agent matter little.
    """
    hu = image.array
    measured = hu > PADDING
    bone = shrink(image.with_array(np.clip((hu - 100) / 450, 0, 1)), sigma)
    air = shrink(image.with_array(np.clip((-200 - hu) / 600, 0, 1) * measured), sigma)
    weight = shrink(image.with_array(measured.astype(np.float32)), sigma)
    # What a voxel's own width has blurred need not be blurred again.
    spacing = weight.grid.spacing
    sigmas = np.sqrt(np.maximum(sigma**2 - spacing**2 / 12, 0)) / spacing
    *sums, total = (
        ndimage.gaussian_filter(part.array, sigmas, mode="nearest", truncate=2.5)
        for part in (bone, air, weight)
    )
    layers = [part / np.maximum(total, 1e-3) for part in sums]
    return weight.with_array(np.stack([*layers, weight.array], axis=-1))
