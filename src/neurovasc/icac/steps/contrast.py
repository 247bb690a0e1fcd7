"""Look for contrast in the arteries of an aligned scan.

There are two signs, since calcium can hide the first and a short scan the second: a filled lumen
in the siphons, and bright arteries in the cisterns above them.
"""

import numpy as np
from scipy import ndimage

from neurovasc.image import AIR, Grid, Image, transform_points

_BLOOD_HU = 40
# The lumen's attenuation is unknown, so these are tried in turn.
_LUMEN_HU = 130 * 1.1 ** np.arange(19)
# The circle of Willis and the first parts of its branches, clear of the clinoids.
_CISTERNS = Grid.axial((12, 36, 60), 1.0, (0, 13, 18))


def has_contrast(scan: Image, transform: np.ndarray, course: np.ndarray) -> bool:
    """Whether either sign is present. ``course`` is the left carotid in the head frame."""
    shares = [filled_share(scan, transform, side) for side in (course, course * [-1, 1, 1])]
    # Thick slices blur heavy calcium into something like a lumen, so they must show more of one.
    thickness = max(scan.grid.spacing.max(), scan.source.slice_thickness or 0)
    needed = 0.56 if round(thickness, 1) <= 1.5 else 0.68
    return bool(
        np.mean(shares) >= needed or max(shares) > 0.9 or cistern_share(scan, transform) > 0.18
    )


def filled_share(scan: Image, transform: np.ndarray, course: np.ndarray) -> float:
    """The share of a siphon's length over which an even, bright tube can be followed.

    Calcium is patchy and leaves the lumen dark, and bone is uneven. The tube may wander 3.5 mm
    from ``course``, and half a millimetre from one cross-section to the next.
    """
    # Below these points the artery runs in its bony canal.
    along = np.linspace(0.35, 1, 16) * (len(course) - 1)
    centres = np.column_stack([np.interp(along, np.arange(len(course)), c) for c in course.T])
    tangents = np.gradient(centres, axis=0)
    up = np.cross(tangents, [1, 0, 0])
    across = np.stack([np.cross(up, tangents), up], axis=1)
    across /= np.linalg.norm(across, axis=-1, keepdims=True)
    offsets = np.moveaxis(np.mgrid[-16:17, -16:17], 0, -1) * 0.5
    points = centres[:, None, None] + np.einsum("uvk,nkd->nuvd", offsets, across)
    sections = _sample(scan, transform, points) - _BLOOD_HU

    radius = np.linalg.norm(offsets, axis=-1)[None]
    middle = np.s_[:, 8:-8, 8:-8]
    disc, ring = radius[:, 14:-14, 14:-14] <= 1, abs(radius[middle] - 3.9) <= 0.15
    low = ndimage.minimum_filter(sections, footprint=disc)[middle]
    high = ndimage.maximum_filter(sections, footprint=disc)[middle]
    surround = ndimage.percentile_filter(sections, 35, footprint=ring)[middle]
    lumen = (_LUMEN_HU - _BLOOD_HU)[:, None, None, None]
    filled = (low > 0.55 * lumen) & (high < 1.15 * lumen) & (surround < 0.5 * lumen)
    filled &= radius[middle] <= 3.5

    longest = np.zeros(filled[:, 0].shape)
    for section in filled.swapaxes(0, 1):
        longest = ndimage.maximum_filter(longest, (1, 3, 3)) + section
    return float(longest.max() / len(along))


def cistern_share(scan: Image, transform: np.ndarray) -> float:
    """The share of the basal cisterns, seen from above, that lies near something thin and bright.

    It is the smaller of the two sides' shares: a clip or a calcified tumour is local.
    """
    points = _CISTERNS.to_points(np.moveaxis(np.indices(_CISTERNS.shape), 0, -1))
    hu = ndimage.gaussian_filter(_sample(scan, transform, points), 0.6)
    brain = hu[hu > -100]
    if not brain.size:
        return 0.0
    middle = np.median(brain)
    level = max(85, middle + 7.5 * np.median(abs(brain - middle)))  # five SDs of the noise
    bright = ((hu > level) & ~ndimage.maximum_filter(hu > 800, 7)).any(axis=0)
    # Calcified basal ganglia, and bone that reaches up into the slab, are wider than an artery.
    wide = ndimage.maximum_filter(ndimage.minimum_filter(bright, 6), 10)
    near = ndimage.maximum_filter(bright & ~wide, 5)
    return float(min(half.mean() for half in np.split(near, 2, axis=1)))


def _sample(scan: Image, transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    indices = np.moveaxis(scan.grid.to_indices(transform_points(transform, points)), -1, 0)
    return ndimage.map_coordinates(scan.array, indices, np.float32, order=1, cval=AIR)
