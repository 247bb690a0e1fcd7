"""Simulated observers, who redraw a true mask with the kinds of error that the papers describe.

The kinds of error are the papers'; their sizes are our choice and measure no real person.
"""

import numpy as np
from scipy import ndimage

from neurovasc.image import Image, bounding_box, resample
from neurovasc.simulate.calcium.deposits import THRESHOLD


def observe_vessels(reference: Image, seed: int, disagreement: float = 1.0) -> Image:
    """Redraw vessels, wider in some places and narrower in others, losing the thinnest first.

    ``disagreement`` scales the errors: 1 for a second observer, about 0.5 for the same observer
    on another day, and 0 for a copy.
    """
    rng = np.random.default_rng(seed)
    box = bounding_box(reference.array, 1)
    part = reference.array[box].astype(bool)
    drawn = np.zeros(reference.grid.shape, bool)
    if not part.any():
        return reference.with_array(drawn)
    neighbours = ndimage.uniform_filter(part.astype(np.float32), 3, mode="nearest")
    voxels = np.nonzero(neighbours > 0.01)
    # Above a half inside the vessel, and the higher the wider the vessel is.
    clarity = (part[voxels] + neighbours[voxels]) / 2
    points = reference.grid.crop(box).to_points(np.transpose(voxels))
    strictness = rng.normal(-0.2, 0.25) + _smooth_field(points, 12.0, rng)
    strictness += rng.normal(0, 0.3, len(points))
    drawn[box][voxels] = clarity > np.clip(0.5 + 0.27 * disagreement * strictness, 0.1, 0.9)
    return reference.with_array(drawn)


def observe_calcium(reference: Image, scan: Image, seed: int, disagreement: float = 1.0) -> Image:
    """Circle calcium again: miss small lesions, cut others short and take in adjoining bone.

    Only voxels above 130 HU are kept. ``disagreement`` scales the chance of each error.
    """
    rng = np.random.default_rng(seed)
    box = bounding_box(reference.array, np.ceil(1.5 / reference.grid.spacing))
    drawn = np.zeros(reference.grid.shape, bool)
    if not reference.array[box].any():
        return reference.with_array(drawn)
    grid = reference.grid.crop(box)
    hu = scan.array[box] if scan.grid.matches(reference.grid) else resample(scan, grid).array
    labels, count = ndimage.label(reference.array[box], np.ones((3, 3, 3)))
    for label in range(1, count + 1):
        lesion = labels == label
        volume = np.count_nonzero(lesion) * grid.voxel_volume
        if rng.random() < disagreement * (0.04 + 0.5 * np.exp(-volume / 6)):
            continue
        if rng.random() < disagreement * 0.35:
            along = grid.to_points(np.argwhere(lesion)) @ rng.normal(size=3)
            lesion[lesion.copy()] = along <= np.quantile(along, rng.uniform(0.5, 0.95))
        if rng.random() < disagreement * 0.5:
            lesion = ndimage.binary_dilation(lesion, np.ones((1, 3, 3)))
        drawn[box] |= lesion & (hu > THRESHOLD)
    return reference.with_array(drawn)


def _smooth_field(points: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Values of mean 0 and variance 1 that change over about ``wavelength`` mm."""
    waves = 8
    field = np.zeros(len(points))
    for _ in range(waves):
        field += np.cos(points @ rng.normal(0, np.pi / wavelength, 3) + rng.uniform(0, 2 * np.pi))
    return field * np.sqrt(2 / waves)
