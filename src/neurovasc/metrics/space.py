"""Bring masks from different tools on to one grid, by position and without losing a voxel."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, bounding_box, resample
from neurovasc.io.misplaced import put_right

#: Masks that together need a larger grid than this are refused.
MAX_VOXELS = 2**30
# Two crops of one head lie closer together than this.
_HEAD_MM = 250.0


def on_one_grid(images: Mapping[str, Image]) -> dict[str, Image]:
    """The images on the first one's lattice, extended until it holds them all.

    A reference is often saved cropped to its segment. A prediction outside that box is false,
    so the box grows. The names appear in the :class:`InputError` for masks in different spaces.
    """
    grid = common_grid(images)
    return {name: place(image, grid) for name, image in images.items()}


def marked_grid(grid: Grid, images: Iterable[Image]) -> Grid:
    """The part of ``grid`` that holds every non-zero voxel of the images; at least one voxel."""
    images = [put_right(image, grid) for image in images]
    boxes = [(image.grid, bounding_box(image.array, 1)) for image in images]
    extents = [_extent(own.crop(box), grid) for own, box in boxes if box[0].stop]
    if not extents:
        return grid.crop((slice(0, 1),) * 3)
    starts, stops = zip(*extents, strict=True)
    start = np.clip(np.min(starts, axis=0), 0, np.subtract(grid.shape, 1))
    return grid.crop(tuple(map(slice, start, np.maximum(np.max(stops, axis=0), start + 1))))


def common_grid(images: Mapping[str, Image]) -> Grid:
    """The grid of :func:`on_one_grid`."""
    # A scan, or a mask that a method made on it, knows where ITK programs misplace their masks.
    misplaced = tuple(each for image in images.values() for each in image.grid.misplaced)
    images = {
        name: put_right(image, replace(image.grid, misplaced=misplaced), f"The {name}")
        for name, image in images.items()
    }
    # An editor may save an empty segment as one voxel anywhere, which says nothing of the space.
    placed = {n: i for n, i in images.items() if i.array.size > 1 or i.array.any()} or images
    (first_name, first), *others = placed.items()
    low, high = np.zeros(3, int), np.array(first.grid.shape)
    # The widest first: a whole scan's mask vouches for two crops that do not meet.
    others.sort(key=lambda item: -item[1].array.size * item[1].grid.voxel_volume)
    for name, image in others:
        start, stop = _extent(image.grid, first.grid)
        apart = (start >= high).any() or (stop <= low).any()
        if apart and not _crops_of_one_scan(first, image):
            raise InputError(
                f"The {name} and the {first_name} do not overlap in space. Check that both belong "
                "to the same scan, and save them with that scan's origin and orientation."
            )
        low, high = np.minimum(low, start), np.maximum(high, stop)
    if np.prod(high - low, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"The {' and the '.join(placed)} together span more than {MAX_VOXELS:,} voxels. "
            "Check their voxel sizes and origins, and save them on the scan's grid."
        )
    affine = first.grid.affine.copy()
    affine[:3, 3] = first.grid.to_points(low)
    return Grid(tuple((high - low).tolist()), affine, misplaced)


def place(image: Image, grid: Grid) -> Image:
    """``image`` on ``grid``, zero where it does not reach.

    Probabilities (floating point) are interpolated; all else takes the nearest voxel.
    """
    image = put_right(image, grid)
    if image.grid.matches(grid):
        return image
    array = np.zeros(grid.shape, image.array.dtype)
    # Resampling only round the non-zero voxels keeps a speck of calcium cheap in a whole head.
    start, stop = _extent(grid, image.grid)
    part = image.crop(tuple(map(slice, np.maximum(start - 1, 0), np.maximum(stop + 1, 0))))
    part = part.crop(bounding_box(part.array, 1))
    if part.array.size:
        start, stop = _extent(part.grid, grid)
        box = tuple(map(slice, np.maximum(start, 0), np.maximum(stop, 0)))
        if array[box].size:
            target = grid.crop(box)
            if not part.grid.matches(target):
                part = resample(part, target, nearest=image.array.dtype.kind != "f")
            array[box] = part.array
    return Image(array, grid, image.source)


def same_lattice(first: Grid, second: Grid) -> bool:
    """Whether the voxel centres of both lie on one lattice, in any axis order and any crop."""
    steps = np.linalg.solve(first.affine, second.affine)[:3]
    whole = np.round(steps)
    return bool(np.abs(steps - whole).max() < 0.01 and np.abs(whole[:, :3]).sum() == 3)


def _extent(grid: Grid, lattice: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop indices of the ``lattice`` voxels whose centres may lie in ``grid``."""
    corners = list(product(*((-0.5, n - 0.5) for n in grid.shape)))
    indices = lattice.to_indices(grid.to_points(corners))
    start = np.ceil(indices.min(axis=0) - 1e-3).astype(int)
    return start, np.floor(indices.max(axis=0) + 1e-3).astype(int) + 1


def _crops_of_one_scan(first: Image, second: Image) -> bool:
    """Whether boxes that do not meet are each cut close round a segment of the same scan."""
    return (
        same_lattice(first.grid, second.grid)
        and bool(np.linalg.norm(first.grid.centre - second.grid.centre) < _HEAD_MM)
        and all(i.array[bounding_box(i.array, 1)].shape == i.grid.shape for i in (first, second))
    )
