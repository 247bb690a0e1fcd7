"""The sheet of small pictures by which quality control judges a scan at a glance."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image as Pillow
from PIL import ImageColor

from neurovasc.image import Grid, Image, transform_points
from neurovasc.metrics.calcium import is_left
from neurovasc.report import cuts
from neurovasc.report.cuts import PLANES, Plane
from neurovasc.report.pages import raster
from neurovasc.report.style import PREDICTION

#: Points of the head frame: between the siphons, and in the middle of the right and the left one.
SIPHONS, RIGHT_SIPHON, LEFT_SIPHON = (0, -2, -3), (-12, -2, -3), (12, -2, -3)
# Further cuts along the carotids, which fill up the sheet: where a miss would show.
_MORE: list[tuple[Plane, tuple[int, int, int]]] = [
    ("axial", (0, -2, 2)),
    ("axial", (0, -2, -8)),
    ("coronal", (0, 6, -3)),
    ("axial", (0, -2, -15)),
]
#: A lesion gets a cut of its own if it is this large, or if the sheet has room.
LEAST_MM3 = 1.0
_PIXELS, _BOTH_MM, _ONE_MM = 256, 56, 36


@dataclass(frozen=True)
class Tile:
    """A grey square, and the pixels that are coloured in it."""

    picture: raster.Picture
    marked: np.ndarray


@dataclass(frozen=True)
class Tiles:
    """Makes tiles of a background, with a mask that lies on its grid."""

    background: Image
    window: tuple[float, float]
    mask: Image
    pixels: int = _PIXELS

    def cut(
        self, plane: Plane, at: ArrayLike, size_mm: float, title: str, mask: Image | None = None
    ) -> Tile:
        """The slice through a point, with the outline of the mask or of another."""
        own = cuts.cut_grid(self.background, plane, at)
        index = own.to_indices(at) * (0, 1, 1)
        grid = self._square(own, own.to_points(index), size_mm)
        inside = cuts.sample(mask or self.mask, grid)[0]
        width = 3 if size_mm / self.pixels < 0.4 else 1  # a thin vessel would drown in a wide line
        picture = raster.grey(cuts.sample(self.background, grid)[0], self.window)
        return Tile(raster.mark_sides(picture, plane, title), raster.rim(inside, width))

    def projection(self, plane: Plane, title: str = "") -> Tile:
        """The brightest voxel along each line of sight, with the whole mask filled in."""
        scan, mask = cuts.project(self.background, plane), cuts.project(self.mask, plane)
        size = float(np.multiply(scan.grid.shape, scan.grid.spacing)[1:].max())
        grid = self._square(scan.grid, scan.grid.centre, size)
        # The skull would fill a projection at the cuts' window.
        low, high = self.window
        high = max(high, 1.5 * float(np.percentile(scan.array, 99)))
        picture = raster.grey(cuts.sample(scan, grid)[0], (low, high))
        return Tile(raster.mark_sides(picture, plane, title), cuts.sample(mask, grid)[0])

    def _square(self, cut: Grid, centre: np.ndarray, size_mm: float) -> Grid:
        affine = cut.affine @ np.diag([1, *(size_mm / self.pixels / cut.spacing[1:]), 1])
        affine[:3, 3] = centre - affine[:3, 1:3].sum(axis=1) * (self.pixels - 1) / 2
        return Grid((1, self.pixels, self.pixels), affine)


def whole_head_sheet(tiles: Tiles) -> list[list[Tile]]:
    """A row of cuts where the mask is fullest, and a row of projections."""
    grid, row = tiles.background.grid, []
    size = float(np.multiply(grid.shape, grid.spacing).max())
    for plane in PLANES:
        point = cuts.mosaic_points(tiles.background, tiles.mask, plane, 1)[0]
        index = cuts.facing(tiles.background, plane).grid
        at = index.to_points([index.to_indices(point)[0], *index.to_indices(grid.centre)[1:]])
        side = "left" if point[0] > grid.centre[0] else "right"
        row.append(tiles.cut(plane, at, size, f"{plane}, {side}" if plane == "sagittal" else plane))
    return [row, [tiles.projection(plane, "projection") for plane in PLANES]]


def siphon_sheet(
    tiles: Tiles, head_frame: np.ndarray, lesions: pd.DataFrame, labels: Image, points: list
) -> list[list[Tile]]:
    """Rows of four: the same cuts through the siphons of every scan, and then each lesion.

    ``labels`` numbers the ``lesions``, and ``points`` has a point in each.
    """

    def through(plane: Plane, point: ArrayLike) -> Tile:
        at = transform_points(head_frame, point)
        if plane != "sagittal":
            return tiles.cut(plane, at, _BOTH_MM, plane)
        side = "left" if is_left(at, head_frame) else "right"
        return tiles.cut(plane, at, _ONE_MM + 8, f"sagittal, {side}")

    sheet = [through("axial", SIPHONS), through("coronal", SIPHONS)]
    sheet += [through("sagittal", RIGHT_SIPHON), through("sagittal", LEFT_SIPHON)]
    if len(lesions):
        sheet += [tiles.projection(plane, f"all, {plane}") for plane in PLANES[:2]]
    for lesion, at in zip(lesions.itertuples(), points, strict=True):
        if lesion.volume_mm3 >= LEAST_MM3 or len(sheet) % 4:
            title = f"{lesion.lesion}: {lesion.side}, {lesion.volume_mm3:,.1f} mm3"
            own = labels.with_array(labels.array == lesion.lesion)
            sheet.append(tiles.cut("axial", at, _ONE_MM, title, own))
    sheet += [through(*cut) for cut in _MORE[: -len(sheet) % 4 if len(lesions) else 4]]
    return [sheet[start : start + 4] for start in range(0, len(sheet), 4)]


def write_sheet(path: Path, rows: list[list[Tile]]) -> None:
    """Save the tiles as one PNG of 64 greys and the mask's colour, which keeps it small."""

    def levels(tile: Tile) -> np.ndarray:
        pixels = np.where(tile.marked, 255, np.asarray(tile.picture) // 4 * 4).astype(np.uint8)
        pixels[-2:] = pixels[:, -2:] = 0
        return pixels

    sheet = Pillow.fromarray(np.block([[levels(tile) for tile in row] for row in rows]))
    sheet.putpalette([*np.repeat(range(255), 3).tolist(), *ImageColor.getrgb(PREDICTION)])
    sheet.save(path, compress_level=3)
