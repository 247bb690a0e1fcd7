"""Calcium as Bortsova et al.'s observers marked it: circle it, and take what exceeds 130 HU."""

import numpy as np
from numpy.typing import ArrayLike

from neurovasc.annotate.pick import (
    Index,
    NoPickError,
    Voxels,
    box_round,
    connected,
    inside_outline,
    voxels_of,
    within,
)
from neurovasc.icac import THRESHOLD_HU
from neurovasc.image import Image

#: Bright matter that is larger than this, or reaches farther from the click, is taken for bone.
LARGEST_MM3, FARTHEST_MM = 1500.0, 24.0


def circle(scan: Image, outline: ArrayLike) -> Voxels:
    """The voxels over 130 HU inside an outline: array indices ``(n, 3)`` that lie in one slice."""
    inside = inside_outline(scan.grid, outline)
    bright = scan.array[inside] > THRESHOLD_HU
    if not bright.any():
        raise NoPickError(f"Nothing inside the outline exceeds {THRESHOLD_HU} HU.")
    return tuple(at[bright] for at in inside)


def bright_lesion(scan: Image, index: Index) -> Voxels:
    """All that exceeds 130 HU and is 26-connected to the voxel, unless it runs into bone."""
    if not scan.array[index] > THRESHOLD_HU:
        raise NoPickError(f"That voxel has {scan.array[index]:.0f} HU, not over {THRESHOLD_HU}.")
    lesion = _whole(scan, index)
    if lesion is None:
        raise NoPickError("That joins bone. Circle the calcium on each slice instead.")
    return lesion


def _whole(image: Image, index: Index) -> Voxels | None:
    """Widen a box until the component ends inside it; None if it outgrows the limits first."""
    reach = 6.0
    while reach <= FARTHEST_MM:
        box = box_round(image.grid, index, reach)
        part = connected(image.array[box] > THRESHOLD_HU, within(box, index))
        if np.count_nonzero(part) * image.grid.voxel_volume > LARGEST_MM3:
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
