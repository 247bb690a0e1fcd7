"""Refuse the scans that the calcium method cannot answer for.

Alignment has its own refusals: no skull base, and carotids that are not covered.
"""

import numpy as np
from scipy import ndimage

from neurovasc.errors import RefusedError
from neurovasc.image import Grid, Image, acquired_step, require_slices, transform_points

# Scanners round a 5 mm step to 5.02 or the like.
_STEP_TOLERANCE = 1.02
# The lumen of an enhanced artery is over this; plain blood stays under 80 HU.
_ENHANCED_HU = 110
_FILLED = 1.01


def check_scan(scan: Image, transform: np.ndarray, course: np.ndarray, thickest: float) -> float:
    """Raise :class:`RefusedError` for a scan that lacks slices, is too thick, or is enhanced.

    ``transform`` takes the head frame to the scan, and ``course`` is the left carotid in the head
    frame. Returns the slice thickness or step at the siphons, whichever is larger, in mm.
    """
    sides = [course, course * [-1, 1, 1]]
    points = transform_points(transform, np.vstack(sides))
    require_slices(scan, points)
    step = acquired_step(scan, points)
    if step > thickest * _STEP_TOLERANCE:
        raise RefusedError(
            f"The slices at the carotid siphons are {step:.1f} mm thick or apart, and the model "
            f"is for {thickest:g} mm at most. Use a thinner reconstruction."
        )
    if scan.source.contrast or max(filled_share(scan, transform, s) for s in sides) >= _FILLED:
        sign = "The header says so" if scan.source.contrast else "The carotids are filled with it"
        raise RefusedError(
            f"The scan was made with contrast, which cannot be told from calcium at 130 HU. "
            f"{sign}. Use the series without contrast."
        )
    return step


def filled_share(scan: Image, transform: np.ndarray, course: np.ndarray) -> float:
    """The share of cross-sections of a siphon that show a bright, solid disc in darker tissue.

    Calcium lies in the wall and leaves the lumen dark, and bone has no darker surround on most
    sides. Each section is searched 3 mm round the course, since no artery follows it exactly.
    """
    step = 0.5
    # Below these points the artery runs in its bony canal.
    along = np.linspace(0.35, 1, 16) * (len(course) - 1)
    centres = np.column_stack([np.interp(along, np.arange(len(course)), c) for c in course.T])
    tangents = np.gradient(centres, axis=0)
    across = np.linalg.svd(tangents[:, None])[2][:, 1:]
    offsets = np.moveaxis(np.mgrid[-15:16, -15:16], 0, -1) * step
    points = centres[:, None, None] + np.einsum("uvk,nkd->nuvd", offsets, across)
    indices = scan.grid.to_indices(transform_points(transform, points))
    sections = ndimage.map_coordinates(
        scan.array, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="nearest"
    )
    radius = np.linalg.norm(offsets, axis=-1)[None]
    disc, ring = radius[:, 12:-12, 12:-12] <= 1.2, abs(radius[:, 7:-7, 7:-7] - 3.9) <= 0.2
    lumen = ndimage.minimum_filter(sections, footprint=disc)
    surround = ndimage.percentile_filter(sections, 60, footprint=ring)
    filled = (lumen > _ENHANCED_HU) & (lumen - surround > 40) & (radius <= 3)
    return float(filled.any(axis=(1, 2)).mean())


def box_round(grid: Grid, other: Grid, transform: np.ndarray) -> tuple[slice, ...]:
    """The part of ``grid`` that holds ``other``, whose points ``transform`` takes to its own."""
    corners = np.array(list(np.ndindex(2, 2, 2))) * other.shape - 0.5
    indices = grid.to_indices(transform_points(transform, other.to_points(corners)))
    ends = np.clip([np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0)) + 1], 0, grid.shape)
    return tuple(slice(int(low), int(high)) for low, high in ends.T)
