"""The report of one scan: a page that needs no other file, and a thumbnail."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from neurovasc.image import Grid, Image, Segmentation, bounding_box
from neurovasc.report import cuts
from neurovasc.report.cuts import PLANES, Plane
from neurovasc.report.pages import raster
from neurovasc.report.pages.render import write_page
from neurovasc.report.style import PREDICTION

_UNITS = {"mm3": "mm³", "mm": "mm", "hu": "HU", "ml": "ml", "percent": "%", "s": "s"}
_CUTS, _PIXELS, _THUMBNAIL = 4, 480, 256
_MARGIN_MM, _CLOSEST_MM = 15, 60


@dataclass(frozen=True)
class _Tile:
    plane: Plane
    caption: str
    scan: raster.Picture
    mask: np.ndarray
    opacity: float = 1.0

    @property
    def overlay(self) -> raster.Picture:
        return raster.overlay(self.mask, PREDICTION, self.opacity)

    @property
    def urls(self) -> tuple[str, str]:
        return raster.data_url(self.scan, "jpeg", quality=85), raster.data_url(self.overlay)


def write_scan_report(
    folder: Path, segmentation: Segmentation, title: str, facts: Mapping[str, Any]
) -> None:
    """Write ``report.html`` and ``thumbnail.png`` into ``folder``.

    ``facts`` holds the model's ``limits`` (sentences); any others are listed as they are. Only the
    segmentation's background is drawn, so the page shows no more of the head than that does.
    """
    mask = segmentation.mask.crop(bounding_box(segmentation.mask.array, 1))
    mask = mask.with_array(np.ascontiguousarray(mask.array))
    view = _View(segmentation.background, segmentation.window, mask)
    shadows = {plane: view.shadow(plane) for plane in PLANES}
    rows = {"Projections": [view.projection(p, *shadows[p], _PIXELS) for p in PLANES]}
    rows |= {f"{plane.title()} cuts": view.cuts(plane, _CUTS, _PIXELS) for plane in PLANES}
    limits = facts.get("limits") or ()
    others = {key: value for key, value in facts.items() if key != "limits"}
    write_page(
        folder / "report.html",
        "scan.html",
        title=title,
        empty=not mask.array.size,
        values=list(_entries({**segmentation.values, "doubt (0 to 1)": segmentation.doubt})),
        notes=segmentation.notes,
        limits=[limits] if isinstance(limits, str) else limits,
        facts=list(_entries(others)),
        rows=rows,
        window=segmentation.window,
    )
    tiles = [view.cuts(plane, 1, _THUMBNAIL)[0] for plane in PLANES]
    tiles += [view.projection(plane, *shadows[plane], _THUMBNAIL) for plane in PLANES]
    _sheet(tiles).save(folder / "thumbnail.png", compress_level=1)


class _View:
    """Tiles of a background, zoomed to a mask that is cropped to its voxels."""

    def __init__(self, background: Image, window: tuple[float, float], mask: Image) -> None:
        self.background, self.window, self.mask = background, window, mask
        self.found = bool(mask.array.size)
        grid = background.grid
        self.centre, self.size = grid.centre, float(np.multiply(grid.shape, grid.spacing).max())
        if self.found:
            extent = np.multiply(mask.grid.shape, mask.grid.spacing).max() + 2 * _MARGIN_MM
            if max(extent, _CLOSEST_MM) < self.size:
                self.centre, self.size = mask.grid.centre, max(extent, _CLOSEST_MM)
        self.covered = (
            cuts.cover(mask, grid) if self.found else Image(np.zeros(grid.shape, bool), grid)
        )

    def cuts(self, plane: Plane, count: int, pixels: int) -> list[_Tile]:
        mask = self.mask if self.found else None
        return [
            self._cut(plane, point, pixels)
            for point in cuts.mosaic_points(self.background, mask, plane, count)
        ]

    def shadow(self, plane: Plane) -> tuple[Image, Image]:
        return cuts.project(self.background, plane), cuts.project(self.covered, plane)

    def projection(self, plane: Plane, scan: Image, mask: Image, pixels: int) -> _Tile:
        size = float(np.multiply(scan.grid.shape, scan.grid.spacing)[1:].max())
        grid = _square(scan, plane, scan.grid.centre, size, pixels)
        # The skull would fill a projection at the cuts' window.
        low, high = self.window
        high = max(high, 1.5 * float(np.percentile(scan.array, 99)))
        picture = raster.mark_sides(raster.grey(cuts.sample(scan, grid)[0], (low, high)), plane)
        filled = cuts.sample(mask, grid)[0]
        return _Tile(plane, plane.title(), picture, filled, 0.8)

    def _cut(self, plane: Plane, point: np.ndarray, pixels: int) -> _Tile:
        # Keep the depth of the point exactly: the nearest slice of another grid may miss a speck.
        own = cuts.facing(self.background, plane).grid
        index = own.to_indices(self.centre)
        index[0] = own.to_indices(point)[0]
        grid = _square(self.background, plane, own.to_points(index), self.size, pixels)
        picture = raster.grey(cuts.sample(self.background, grid)[0], self.window)
        inside = cuts.sample(self.mask, grid)[0] if self.found else np.zeros(grid.shape[1:], bool)
        width = 2 if self.size / pixels < 0.4 else 1  # a thin vessel would drown in a wide line
        axis = 2 - PLANES.index(plane)
        caption = f"{'xyz'[axis]} = {point[axis]:.1f} mm"
        return _Tile(plane, caption, raster.mark_sides(picture, plane), raster.rim(inside, width))


def _square(image: Image, plane: Plane, centre: np.ndarray, size: float, pixels: int) -> Grid:
    own = cuts.facing(image, plane).grid
    scale = size / pixels / own.spacing
    affine = own.affine @ np.diag([1, *scale[1:], 1])
    affine[:3, 3] = centre - affine[:3, 1:3].sum(axis=1) * (pixels - 1) / 2
    return Grid((1, pixels, pixels), affine)


def _sheet(tiles: list[_Tile]) -> raster.Picture:
    sheet = Pillow.new("RGB", (3 * _THUMBNAIL, 2 * _THUMBNAIL))
    for index, tile in enumerate(tiles):
        corner = index % 3 * _THUMBNAIL, index // 3 * _THUMBNAIL
        overlay = tile.overlay.convert("RGBA")
        sheet.paste(tile.scan, corner)
        sheet.paste(overlay, corner, overlay)
        ImageDraw.Draw(sheet).rectangle([corner, tuple(np.add(corner, _THUMBNAIL))], outline=0)
    return sheet


def _entries(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name, _, suffix = key.rpartition("_")
        name, unit = (name, _UNITS[suffix]) if name and suffix in _UNITS else (key, "")
        name = f"{prefix}{name.replace('_', ' ')}"
        if isinstance(value, Mapping):
            yield from _entries(value, f"{name}: ")
        elif value is not None and key not in ("notes", "head_frame"):
            yield name[:1].upper() + name[1:], f"{_text(value)} {unit}".strip()


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:,.1f}" if abs(float(value)) >= 10 else f"{value:.3g}"
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_text, value))
    return str(value)
