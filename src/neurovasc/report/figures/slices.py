"""Draw scans: true to scale, in the radiological view, with the patient's sides marked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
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

#: The paper's window for calcium: level 40 HU, width 850 HU.
CALCIUM_WINDOW = (-385.0, 465.0)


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
) -> AxesImage:
    """Draw the slice through the point ``at`` (x, y, z in mm), with masks as outlines.

    Without ``at``, it is the slice with most of the first mask that is not empty, or else the
    middle one. ``size_mm`` zooms to a square round the point. The masks may lie on other grids.
    Returns the picture, for a colour bar.
    """
    contours = contours or {}
    if at is None:
        at = cuts.mosaic_points(image, _first_filled(contours.values()), plane, 1)[0]
    grid = cuts.cut_grid(image, plane, at, size_mm)
    picture = _show(ax, cuts.sample(image, grid)[0], grid, plane, window, title, cmap)
    for (label, mask), colour in zip(contours.items(), colours_for(contours), strict=True):
        fine = grid
        if not mask.grid.matches(image.grid):
            pixel = min(*grid.spacing[1:], *mask.grid.spacing) / 2
            fine = cuts.cut_grid(image, plane, at, size_mm, pixel)
        _outline(ax, cuts.sample(mask, fine, nearest=True)[0], picture, label, colour)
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


def mosaic(
    image: Image,
    contours: Contours | None = None,
    *,
    window: Window | None = None,
    planes: Sequence[Plane] = PLANES,
    count: int = 4,
    size_mm: float | None = None,
) -> Figure:
    """A row of up to ``count`` cuts for each plane, through the first mask that is not empty."""
    mask = _first_filled((contours or {}).values())
    window = window or _window(image.array[::2, ::2, ::2])
    figure, axes = plt.subplots(
        len(planes), count, figsize=(2.2 * count, 2.1 * len(planes) + 0.3), squeeze=False
    )
    for row, plane in zip(axes, planes, strict=True):
        for ax in row:
            ax.set_axis_off()
        for ax, at in zip(row, cuts.mosaic_points(image, mask, plane, count), strict=False):
            draw_slice(ax, image, plane, at, window=window, contours=contours, size_mm=size_mm)
    add_legend(figure)
    return figure


def projections(
    image: Image, contours: Contours | None = None, *, window: Window | None = None
) -> Figure:
    """The maximum intensity projections in three planes, side by side."""
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.4))
    for ax, plane in zip(axes, PLANES, strict=True):
        draw_projection(ax, image, plane, window=window, contours=contours, title=plane.title())
    add_legend(figure)
    return figure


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


def _first_filled(masks: Iterable[Image]) -> Image | None:
    return next((mask for mask in masks if mask.array.any()), None)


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
