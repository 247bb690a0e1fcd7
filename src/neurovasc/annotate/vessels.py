"""Vessels as Meijs et al.'s observers marked them: supervoxels, region growing, subvolumes."""

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import slic

from neurovasc.annotate.pick import (
    Index,
    NoPickError,
    Voxels,
    box_round,
    connected,
    voxels_of,
    within,
)
from neurovasc.image import Box, Image, bounding_box

#: The widths of supervoxels on offer, in mm.
SCALES_MM = (2.0, 4.0, 8.0)

#: Where the paper's five subvolumes lie.
SUBVOLUMES = {
    1: "carotids, circle of Willis and MCA",
    2: "frontal, with the ACA",
    3: "left M2 and M3",
    4: "right M2 and M3",
    5: "transverse and sagittal sinus",
}

#: Growth beyond this many voxels is taken for a leak into bone or noise.
MAX_GROWN = 250_000

_LIKE_BLOOD_HU = 80.0
_BLOCK = 40  # voxels along each side: as much as SLIC divides in a tenth of a second
_COMPACTNESS_HU = 15.0  # the difference that counts as much as one supervoxel's width


def supervoxel_block(image: Image, index: Index, scale_mm: float) -> tuple[Box, np.ndarray]:
    """The fixed block of the image that holds the voxel, and its supervoxels as labels (SLIC).

    Dividing a whole head would take minutes; a block at a time, there is no wait.
    """
    box = block_of(image, index)
    values = ndimage.gaussian_filter(image.array[box].astype(np.float32), 0.5)
    count = max(1, round(values.size * image.grid.voxel_volume / scale_mm**3))
    # SLIC scales the values to 0..1, and measures its grid's step in voxels.
    compactness = _COMPACTNESS_HU / max(float(np.ptp(values)), 1.0)
    spacing = image.grid.spacing / image.grid.voxel_volume ** (1 / 3)
    clusters = slic(
        values,
        count,
        compactness,
        max_num_iter=5,
        spacing=spacing,
        enforce_connectivity=False,  # it would merge thin vessels into what surrounds them
        channel_axis=None,
    )
    return box, label(clusters, connectivity=3)


def block_of(image: Image, index: Index) -> Box:
    """The block whose supervoxels :func:`supervoxel_block` gives."""
    return tuple(
        slice(at - at % _BLOCK, min(at - at % _BLOCK + _BLOCK, size))
        for at, size in zip(index, image.grid.shape, strict=True)
    )


def supervoxel(image: Image, index: Index, scale_mm: float) -> Voxels:
    """The supervoxel that holds the voxel."""
    box, labels = supervoxel_block(image, index, scale_mm)
    return voxels_of(labels == labels[within(box, index)], box)


def grow(
    image: Image,
    index: Index,
    level: float = 0.5,
    reach_mm: float = 15.0,
    region: np.ndarray | None = None,
    t0: np.ndarray | None = None,
) -> Voxels:
    """The bright voxels that are 26-connected to a click, within a box and its subvolume.

    The threshold lies ``level`` of the way from the box's median up to the clicked value, so
    0.5 is the vessel's half maximum. A click inside a label of ``region`` stays inside it.
    With ``t0``, the scan before contrast, growth keeps to what looked like the clicked voxel
    there: bone is bright in the WTA, and the edges of bone and air are bright in the WTV.
    """
    box = box_round(image.grid, index, reach_mm)
    values, peak = image.array[box], float(image.array[index])
    sparse = values[::3, ::3, ::3]
    floor = float(np.median(sparse))
    noise = 1.4826 * float(np.median(np.abs(sparse - floor)))
    if not peak > floor + 3 * noise:
        raise NoPickError("That voxel does not stand out. Click in the middle of a vessel.")
    allowed = _confined(values >= floor + level * (peak - floor), box, index, region)
    if t0 is not None:
        allowed &= np.abs(t0[box] - np.float32(t0[index])) < _LIKE_BLOOD_HU
    part = connected(allowed, within(box, index))
    if np.count_nonzero(part) > MAX_GROWN:
        raise NoPickError("The region leaks. Raise the level, or shorten the reach.")
    return voxels_of(part, box)


def marked_branch(
    mask: Image, index: Index, reach_mm: float = 15.0, region: np.ndarray | None = None
) -> Voxels:
    """The marked voxels connected to a click, confined as in :func:`grow`."""
    if not mask.array[index]:
        raise NoPickError("Nothing is marked there.")
    box = box_round(mask.grid, index, reach_mm)
    allowed = _confined(mask.array[box] != 0, box, index, region)
    return voxels_of(connected(allowed, within(box, index)), box)


def place_subvolume(region: Image, number: int, index: Index, size_mm: float) -> None:
    """Move subvolume ``number`` to a cube round the voxel, in place. It takes no other's voxels."""
    remove_subvolume(region, number)
    cube = region.array[box_round(region.grid, index, size_mm / 2)]
    cube[cube == 0] = number


def remove_subvolume(region: Image, number: int) -> None:
    """Clear subvolume ``number``, in place."""
    for layer in region.array:
        if layer.max() >= number:
            layer[layer == number] = 0


def components(mask: np.ndarray) -> tuple[Box, np.ndarray]:
    """The box round a mask, and in it a label for each 26-connected component."""
    box = bounding_box(mask)
    return box, label(mask[box] != 0, connectivity=3)


def _confined(allowed: np.ndarray, box: Box, index: Index, region: np.ndarray | None) -> np.ndarray:
    if region is not None and region[index]:
        allowed &= region[box] == region[index]
    return allowed
