"""Calcium as Bortsova et al.'s observers marked it: circle it, and take what exceeds 130 HU."""

import numpy as np
from numpy.typing import ArrayLike
from skimage.draw import polygon

from neurovasc.annotate.pick import (
    Index,
    NoPickError,
    Voxels,
    box_round,
    connected,
    voxels_of,
    within,
)
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.steps.midline import Midline
from neurovasc.image import Image, bounding_box

#: Bright matter that is larger than this, or reaches farther from the click, is taken for bone.
LARGEST_MM3, FARTHEST_MM = 1500.0, 24.0


def circle(scan: Image, outline: ArrayLike) -> Voxels:
    """The voxels over 130 HU inside an outline: array indices ``(n, 3)`` that lie in one slice."""
    outline = np.asarray(outline, float)
    axis = int(np.ptp(outline, axis=0).argmin())
    shape = tuple(np.delete(scan.grid.shape, axis))
    rows, columns = np.delete(outline, axis, axis=1).T
    inside = list(polygon(rows, columns, shape))
    depth = np.clip(round(outline[0, axis]), 0, scan.grid.shape[axis] - 1)
    inside.insert(axis, np.full_like(inside[0], depth))
    bright = scan.array[tuple(inside)] > THRESHOLD_HU
    if not bright.any():
        raise NoPickError(f"Nothing inside the outline exceeds {THRESHOLD_HU} HU.")
    return tuple(at[bright] for at in inside)


def bright_lesion(scan: Image, index: Index) -> Voxels:
    """All that exceeds 130 HU and is 26-connected to the voxel, unless it runs into bone."""
    if not scan.array[index] > THRESHOLD_HU:
        raise NoPickError(f"That voxel has {scan.array[index]:.0f} HU, not over {THRESHOLD_HU}.")
    lesion = _whole(scan, index, THRESHOLD_HU, FARTHEST_MM, LARGEST_MM3)
    if lesion is None:
        raise NoPickError("That joins bone. Circle the calcium on each slice instead.")
    return lesion


def marked_lesion(mask: Image, index: Index) -> Voxels:
    """The 26-connected lesion of the mask that holds the voxel."""
    lesion = _whole(mask, index, 0, np.inf, np.inf) if mask.array[index] else None
    if lesion is None:
        raise NoPickError("Nothing is marked there.")
    return lesion


def side_volumes(mask: Image, scan: Image, midline: Midline) -> dict[str, float]:
    """``left_mm3`` and ``right_mm3`` of the marked voxels that exceed 130 HU."""
    box = bounding_box(mask.array)
    voxels = voxels_of((mask.array[box] != 0) & (scan.array[box] > THRESHOLD_HU), box)
    left = midline.is_left(mask.grid.to_points(np.transpose(voxels)))
    size = mask.grid.voxel_volume
    return {"left_mm3": float(left.sum() * size), "right_mm3": float((~left).sum() * size)}


def _whole(
    image: Image, index: Index, above: float, farthest: float, largest: float
) -> Voxels | None:
    """Widen a box until the component ends inside it; None if it outgrows the limits first."""
    reach = 6.0
    while reach <= farthest:
        box = box_round(image.grid, index, reach)
        part = connected(image.array[box] > above, within(box, index))
        if np.count_nonzero(part) * image.grid.voxel_volume > largest:
            return None
        cut_off = any(
            (edges.start > 0 and part.take(0, axis).any())
            or (edges.stop < size and part.take(-1, axis).any())
            for axis, (edges, size) in enumerate(zip(box, image.grid.shape, strict=True))
        )
        if not cut_off:
            return voxels_of(part, box)
        reach *= 2
    return None
