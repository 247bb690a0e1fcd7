"""Cut planes out of volumes, as radiologists view them. Nothing here draws.

A cut is a :class:`~neurovasc.image.Grid` one voxel deep, with axes (depth, row, column), so any
image can be sampled on it by position.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from neurovasc.image import Grid, Image, crop_round, reorient, resample
from neurovasc.metrics.space import place, same_lattice

Plane = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Plane, ...] = ("axial", "coronal", "sagittal")

#: The patient's sides at the left and right edges of each plane's picture.
EDGES = {"axial": ("R", "L"), "coronal": ("R", "L"), "sagittal": ("A", "P")}

# The patient direction of each plane's depth, rows and columns.
_DIRECTIONS = {
    "axial": [(0, 0, 1), (0, 1, 0), (1, 0, 0)],
    "coronal": [(0, 1, 0), (0, 0, -1), (1, 0, 0)],
    "sagittal": [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
}


def facing(image: Image, plane: Plane) -> Image:
    """A view of the image's own voxels with axes (depth, row, column) for ``plane``."""
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(_DIRECTIONS[plane])
    return reorient(image, Grid((1, 1, 1), affine))


def cut_grid(
    image: Image,
    plane: Plane,
    at: ArrayLike | None = None,
    size_mm: float | None = None,
    pixel_mm: float | None = None,
) -> Grid:
    """The image's own slice nearest the point ``at`` (by default its middle).

    ``size_mm`` makes it a square round that point; ``pixel_mm`` gives it square pixels.
    """
    grid = facing(image, plane).grid
    index = np.round(grid.to_indices(grid.centre if at is None else at)).astype(int)
    depth = int(np.clip(index[0], 0, grid.shape[0] - 1))
    cut = grid.crop((slice(depth, depth + 1), slice(None), slice(None)))
    if size_mm is not None:
        rows, columns = np.maximum(1, np.round(size_mm / grid.spacing[1:])).astype(int).tolist()
        affine = grid.affine.copy()
        affine[:3, 3] = grid.to_points([depth, index[1] - rows // 2, index[2] - columns // 2])
        cut = Grid((1, rows, columns), affine)
    return cut if pixel_mm is None else cut.with_spacing([cut.spacing[0], pixel_mm, pixel_mm])


def sample(image: Image, grid: Grid, nearest: bool = False) -> np.ndarray:
    """``image`` on ``grid``, copying only the part that it meets.

    Outside the image, masks and labels are 0, and other images NaN.
    """
    part = crop_round(image, grid.corners, 0)
    if nearest or part.array.dtype == bool:
        return resample(part, grid, nearest=True).array
    return resample(part.with_array(part.array.astype(np.float32)), grid, fill=np.nan).array


def cover(mask: Image, grid: Grid) -> Image:
    """The voxels of ``grid`` that hold any of the mask, so that no speck drops from a picture."""
    mask = mask.with_array(mask.array.astype(bool, copy=False))
    if same_lattice(mask.grid, grid):
        return place(mask, grid)
    covered = place(mask, grid).array
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(mask.array), mask.grid.shape))
    indices = np.round(grid.to_indices(mask.grid.to_points(voxels))).astype(int)
    covered[tuple(indices[((indices >= 0) & (indices < grid.shape)).all(axis=1)].T)] = True
    return Image(covered, grid)


def project(image: Image, plane: Plane) -> Image:
    """The maximum along the depth of ``plane``, as an image one voxel deep."""
    view = facing(image, plane)
    return Image(view.array.max(axis=0, keepdims=True), cut_grid(image, plane))


def telling_points(mask: Image, plane: Plane, count: int = 1) -> np.ndarray:
    """Up to ``count`` points, each in the fullest slice of an equal share of the mask's slices.

    Each is the mask's voxel nearest the middle of what its slice holds. An empty mask gives none.
    """
    view = facing(mask, plane)
    axis = int(np.abs(np.linalg.solve(mask.grid.affine, view.grid.affine)[:3, 0]).argmax())
    areas = np.bincount(np.unravel_index(np.flatnonzero(mask.array), mask.grid.shape)[axis])
    filled = np.flatnonzero(areas)
    if not len(filled):
        return np.empty((0, 3))
    points = []
    for share in np.array_split(filled, min(count, len(filled))):
        depth = share[areas[share].argmax()]
        pixels = np.argwhere(np.moveaxis(mask.array, axis, 0)[depth])
        nearest = np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()
        points.append(mask.grid.to_points(np.insert(pixels[nearest], axis, depth)))
    points.sort(key=lambda point: view.grid.to_indices(point)[0])
    return np.array(points)


def mosaic_points(image: Image, mask: Image | None, plane: Plane, count: int) -> np.ndarray:
    """Points for a row of cuts: through the mask, or spread over the image if it is empty."""
    points = np.empty((0, 3)) if mask is None else telling_points(mask, plane, count)
    if len(points):
        return points
    grid = facing(image, plane).grid
    shares = np.full((count, 3), 0.5)
    shares[:, 0] = np.arange(1, count + 1) / (count + 1)
    return grid.to_points(shares * np.subtract(grid.shape, 1))


def outline(mask: np.ndarray) -> np.ndarray:
    """The edges between a 2D mask's pixels and the rest, as segments ``(n, 2, (row, column))``.

    Pixel ``(i, j)`` spans ``i`` to ``i + 1`` and ``j`` to ``j + 1``.
    """
    padded = np.pad(mask.astype(bool), 1)
    across = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    down = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    return np.concatenate([across[:, None] + [[0, 0], [0, 1]], down[:, None] + [[0, 0], [1, 0]]])
