"""The features of the contrast bolus on NumPy and SciPy, for stock_vessels.py.

Choosing the bolus's shapes and the full vessel, and mapping the territories, are plain NumPy in
neurovasc too, and are shared.
"""

import numpy as np
from scipy import ndimage

from neurovasc.image import Image
from neurovasc.vessels.features.bolus import (
    FULL,
    REACH_MM,
    add_territories,
    blood_shares,
    find_shapes,
)
from neurovasc.vessels.features.columns import TERRITORY_FEATURES
from neurovasc.vessels.features.curves import CurveFits, with_late_shapes


def fit(curves, voxels, edges, shapes, weights, matrices, noise):
    def centred(values):
        return (values - (values @ weights)[..., None]) * np.sqrt(weights)

    y, shapes, count = centred(curves.T), centred(shapes), len(weights)
    spreads, total = (shapes**2).sum(axis=1), (y**2).sum(axis=1) + 1e-3
    products = y @ shapes.T
    best = (products * np.abs(products) / spreads).argmax(axis=1)
    plain = products[np.arange(len(y)), best] / spreads[best]
    at = np.c_[voxels, np.ones(len(y))] @ matrices[:, :3].transpose(1, 2, 0)
    between = at - np.floor(at)
    blur = between * (1 - between)
    terms = centred(np.stack([blur[0] * (1 - 2 * between[0]), blur[0], blur[1:].mean(axis=0)], 1))
    design = np.concatenate([terms, shapes[best][:, None]], axis=1)
    ridge = ((noise / np.maximum(edges - 3 * noise, 1)) ** 2 + 1e-3) * 2 / count
    inverse = np.linalg.inv(design @ design.mT + ridge[:, None, None] * np.diag([1, 1, 1, 0]))
    right = design @ y[..., None]
    solution = inverse @ right
    peak, variance = solution[:, 3, 0], inverse[:, 3, 3]
    left, explained = total - (solution * right).sum(axis=(1, 2)), peak**2 / variance
    error, plain_fit = np.sqrt(left * variance / count), plain**2 * spreads[best] / total
    return np.c_[peak, error, explained / (explained + left), plain, plain_fit, best]


def bolus(volumes, matrices, weights, t0, chosen, depth, noise, grid):
    """The candidates that are left, which of ``chosen`` they are, their features and curves."""
    voxels, cross = np.argwhere(chosen), ndimage.generate_binary_structure(3, 1)
    curves = np.rint(
        [
            ndimage.map_coordinates(v, m[:3, :3] @ voxels.T + m[:3, 3:], "f4", 1, "nearest")
            for v, m in zip(volumes, matrices, strict=True)
        ]
    )
    edges = ndimage.morphological_gradient(t0, footprint=cross, mode="nearest")[chosen]
    shapes = find_shapes(curves, edges, depth, noise, Image(t0, grid), np.zeros(len(curves)))
    shapes = with_late_shapes(shapes)
    parts = np.array_split(np.arange(len(voxels)), 1 + len(voxels) // 20_000)
    fits = [fit(curves[:, p], voxels[p], edges[p], shapes, weights, matrices, noise) for p in parts]
    fits = CurveFits(*np.concatenate(fits).T)
    found = blood_shares(fits, voxels, curves, edges, depth, grid, 0.0)
    blood, left = found.blood, found.blood > 0

    def peak(size):
        return ndimage.maximum_filter(blood, size, mode="nearest")[left]

    def mean(size):
        return ndimage.uniform_filter(blood, size, "f4", mode="nearest")[left]

    wide = 2 * np.maximum(np.floor(REACH_MM / grid.spacing + 0.01), 1).astype(int) + 1
    own, top = blood[left].astype(float), peak(wide)
    ratios = np.c_[own / peak((1, 3, 3)), own / peak(3), own / top, mean(3) / top, mean(wide) / top]
    shares = np.c_[top, 3 * own - 2 * mean((1, 3, 3)), 2 * own - mean((3, 1, 1))] / FULL
    of_phase = shares * (found.own["blood_of_phase"] / found.own["blood"])[:, None]
    sides = np.broadcast_to([grid.spacing[0], grid.spacing[1:].max()], (len(own), 2))
    territories = add_territories(found, voxels, curves, depth, grid).territories
    known = found.own | {"wide_peak": top / FULL}
    around = territories.features(np.argwhere(left), found.curves / found.full_peak, known)
    features = np.c_[*found.own.values(), ratios, shares, of_phase, sides]
    return left, left[chosen], np.c_[features, *map(around.get, TERRITORY_FEATURES)], found.curves
