"""The vessel measures straight from their definitions, on every pair of voxels."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

CUBE = np.ones((3, 3, 3), bool)


def brute_distances(first, second, spacing):
    """HD, MHD, HD95 and CMD."""
    if not first.any() or not second.any():
        return [np.nan] * 4
    contours = [mask & ~ndimage.binary_erosion(mask, CUBE) for mask in (first, second)]
    whole = cdist(np.argwhere(first) * spacing, np.argwhere(second) * spacing)
    edge = cdist(*(np.argwhere(contour) * spacing for contour in contours))
    return [
        max(summary(pairs.min(axis=0)), summary(pairs.min(axis=1)))
        for pairs, summary in [
            (whole, np.max),
            (whole, np.mean),
            (edge, lambda values: np.percentile(values, 95)),
            (edge, np.mean),
        ]
    ]


def random_mask(rng, shape, share):
    """Blobs that fill about ``share`` of the grid and run into its border."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0, 2))
    return field > np.quantile(field, 1 - share) if share < 1 else np.ones(shape, bool)
