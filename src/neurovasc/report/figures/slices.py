"""Draw scans: true to scale, in the radiological view, with the patient's sides marked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from neurovasc.image import Grid, Image
from neurovasc.report import cuts
from neurovasc.report.cuts import PLANES, Plane
from neurovasc.report.style import colours_for

Window = tuple[float, float]
Contours = Mapping[str, Image]


def draw_slice(
    ax: Axes,
    image: Image,
    plane: Plane = "axial",
    at: ArrayLike | None = None,
    *,
    window: Window | None = None,
    contours: Contours | None = None,
    size_mm: float | None = None,
    title: str | None = None,
    cmap: str = "gray",
    filled: bool = False,
) -> AxesImage:
    """Draw the slice through the point ``at`` (x, y, z in mm), with masks as outlines.

    Without ``at``, it is the slice with most of the first mask that is not empty, or else the
    middle one. ``size_mm`` zooms to a square round the point. The masks may lie on other grids.
    ``filled`` tints them too. Returns the picture, for a colour bar.
    """
    contours = contours or {}
    if at is None:
        shown = next((mask for mask in contours.values() if mask.array.any()), None)
        at = cuts.mosaic_points(image, shown, plane, 1)[0]
    grid = cuts.cut_grid(image, plane, at, size_mm)
    picture = _show(ax, cuts.sample(image, grid)[0], grid, plane, window, title, cmap)
    for (label, mask), colour in zip(contours.items(), colours_for(contours), strict=True):
        fine = grid
        if not mask.grid.matches(image.grid):
            pixel = min(*grid.spacing[1:], *mask.grid.spacing) / 2
            fine = cuts.cut_grid(image, plane, at, size_mm, pixel)
        inside = cuts.sample(mask, fine, nearest=True)[0].astype(bool)
        if filled:
            tint = inside[..., None] * np.array(to_rgba(colour, 0.85))
            ax.imshow(tint, extent=picture.get_extent(), interpolation="nearest")
        _outline(ax, inside, picture, label, colour, width=0 if filled else 1)
    return picture


def draw_projection(
    ax: Axes,
    image: Image,
    plane: Plane = "axial",
    *,
    window: Window | None = None,
    contours: Contours | None = None,
    title: str | None = None,
    cmap: str = "gray",
) -> AxesImage:
    """Draw the maximum intensity projection of a scan or mask, with masks' shadows outlined."""
    contours = contours or {}
    flat = cuts.project(image, plane)
    picture = _show(ax, flat.array[0], flat.grid, plane, window, title, cmap)
    for (label, mask), colour in zip(contours.items(), colours_for(contours), strict=True):
        shadow = cuts.project(cuts.cover(mask, image.grid), plane).array[0]
        _outline(ax, shadow, picture, label, colour, width=0.5)
    return picture


def three_kinds(reference: Image, mask: Image) -> dict[str, Image]:
    """A mask's false, missed and found voxels. In this order they get the viewer's colours."""
    drawn, marked = reference.array.astype(bool), mask.array.astype(bool)
    kinds = {"false": marked & ~drawn, "missed": drawn & ~marked, "found": drawn & marked}
    return {name: mask.with_array(voxels) for name, voxels in kinds.items()}


def level_with(scan: Image, point: np.ndarray, other: np.ndarray) -> np.ndarray:
    """``point``, moved up or down into the scan's axial slice that holds ``other``."""
    up = cuts.facing(scan, "axial").grid
    return up.to_points([up.to_indices(other)[0], *up.to_indices(point)[1:]])


def tile(image: Image, title: str | None = None, **options: Any) -> dict[str, Any]:
    """One picture of an :func:`image_grid`, with any keywords of the function that draws it."""
    return {"image": image, "title": title, **options}


def image_grid(
    rows: Sequence[Sequence[dict[str, Any]]],
    draw: Callable[..., AxesImage] = draw_slice,
    *,
    aspect: float = 1.0,
    colour_bars: bool = False,
    **shared: Any,
) -> Figure:
    """Rows of tiles, with one legend. ``shared`` keywords of ``draw`` hold for all of them.

    ``aspect`` is a tile's height over its width.
    """
    columns = max(map(len, rows))
    width = 9 / max(columns, 3)
    size = width * columns, (width * aspect + 0.25 + 0.3 * colour_bars) * len(rows) + 0.4
    figure, axes = plt.subplots(len(rows), columns, figsize=size, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    for row, tiles in zip(axes, rows, strict=True):
        for ax, options in zip(row, tiles, strict=False):
            picture = draw(ax, **shared | options)
            if colour_bars:
                figure.colorbar(picture, ax=ax, location="bottom", shrink=0.8, pad=0.02)
    add_legend(figure)
    return figure


def projections(image: Image, **options: Any) -> Figure:
    """The maximum intensity projections of one image in three planes, side by side."""
    row = [tile(image, plane.title(), plane=plane) for plane in PLANES]
    return image_grid([row], draw_projection, **options)


def add_legend(figure: Figure) -> None:
    """Name each outline of the figure once, below it."""
    colours: dict[str, Any] = {
        str(lines.get_label()): lines.get_color()[0]
        for ax in figure.axes
        for lines in ax.collections
        if isinstance(lines, LineCollection) and lines.get_gid() == "outline"
    }
    if colours:
        handles = [Line2D([], [], color=colour, linewidth=2) for colour in colours.values()]
        legend = figure.legend(
            handles, list(colours), loc="outside lower center", ncols=len(colours), frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _window(values: np.ndarray) -> Window:
    known = values[np.isfinite(values)].astype(np.float32)
    if not known.size:
        return 0.0, 1.0
    low, high = np.percentile(known, [0.5, 99.9])
    return float(low), float(high if high > low else max(known.max(), low + 1))


def _show(
    ax: Axes,
    values: np.ndarray,
    grid: Grid,
    plane: Plane,
    window: Window | None,
    title: str | None,
    cmap: str,
) -> AxesImage:
    height, width = np.multiply(values.shape, grid.spacing[1:])
    low, high = window or _window(values)
    picture = ax.imshow(
        np.nan_to_num(values.astype(np.float32), nan=low),
        cmap=cmap,
        vmin=low,
        vmax=high,
        extent=(0, width, height, 0),
    )
    ax.set_axis_off()
    for letter, x, side in zip(cuts.EDGES[plane], (0.02, 0.98), ("left", "right"), strict=True):
        text = ax.text(x, 0.5, letter, transform=ax.transAxes, ha=side, va="center", color="white")
        text.set_path_effects([withStroke(linewidth=2, foreground="black")])
    if title:
        ax.set_title(title, parse_math=False)
    return picture


def _outline(
    ax: Axes, mask: np.ndarray, picture: AxesImage, label: str, colour: str, width: float = 1.0
) -> None:
    _, right, bottom, _ = picture.get_extent()
    segments = (cuts.outline(mask) * np.divide((bottom, right), mask.shape))[..., ::-1]
    # An earlier outline is wider, so that it still shows where a later one lies on it.
    for earlier in ax.collections:
        if earlier.get_gid() == "outline":
            earlier.set_linewidth(1.8 * width)
    lines = LineCollection(
        list(segments), colors=colour, linewidths=width, capstyle="projecting", label=label
    )
    lines.set(gid="outline", rasterized=len(segments) > 2000)
    ax.add_collection(lines, autolim=False)
