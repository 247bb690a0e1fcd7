"""A viewer inside a notebook or a book page: scroll through slices, and turn a mask in 3D."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image as Pillow
from plotly.offline import get_plotlyjs
from skimage.measure import block_reduce, marching_cubes

from neurovasc.image import Image, bounding_box
from neurovasc.report import cuts
from neurovasc.report.cuts import Plane
from neurovasc.report.pages import raster
from neurovasc.report.pages.render import render
from neurovasc.report.style import colours_for

# What keeps a page to a few megabytes.
MAX_SLICES, MAX_TRIANGLES, _PIXELS = 64, 200_000, 512

_LAYOUT = {"template": "none", "paper_bgcolor": "#111", "font_color": "#ddd", "height": 520}


@dataclass(frozen=True)
class Viewer:
    """HTML that holds its data and plotly, and so needs no network. A notebook displays it."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html


def viewer(
    image: Image,
    contours: Mapping[str, Image],
    *,
    window: tuple[float, float],
    plane: Plane = "axial",
    tree: bool = False,
) -> Viewer:
    """A slice scroller with the masks as outlines and, with ``tree``, the masks in 3D.

    All of ``image`` goes into the page: give it one without a face.
    """
    figures = [slice_scroller(image, contours, window=window, plane=plane)]
    if tree:
        figures.append(surfaces(contours))
    legend = list(zip(contours, colours_for(contours), strict=True))
    plots = [figure.to_json() for figure in figures]  # plotly escapes < and > in its JSON
    return Viewer(render("viewer.html", plots=plots, legend=legend, plotly=get_plotlyjs()))


def slice_scroller(
    image: Image,
    contours: Mapping[str, Image],
    *,
    window: tuple[float, float],
    plane: Plane = "axial",
) -> go.Figure:
    """Slices under a slider, and buttons that turn the outlines on and off.

    A deep scan is thinned to ``MAX_SLICES``. It opens on the slice with most of the first mask.
    """
    own = cuts.facing(image, plane).grid
    height, width = (own.shape * own.spacing)[1:]
    opening = cuts.mosaic_points(image, next(iter(contours.values()), None), plane, 1)[0]
    first = int(np.clip(round(own.to_indices(opening)[0]), 0, own.shape[0] - 1))
    stride = -(-own.shape[0] // MAX_SLICES)
    axis = 2 - cuts.PLANES.index(plane)
    steps: list[dict[str, Any]] = []
    for depth in range(first % stride, own.shape[0], stride):
        at = own.to_points([depth, (own.shape[1] - 1) / 2, (own.shape[2] - 1) / 2])
        grid = cuts.cut_grid(image, plane, at, pixel_mm=max(height, width) / _PIXELS)
        scan = raster.mark_sides(raster.grey(cuts.sample(image, grid)[0], window), plane)
        outlines = Pillow.new("RGBA", scan.size)
        for mask, colour in zip(contours.values(), colours_for(contours), strict=True):
            rim = raster.rim(cuts.sample(mask, grid, nearest=True)[0] != 0)
            outlines.alpha_composite(raster.overlay(rim, colour).convert("RGBA"))
        sources = {
            "images[0].source": raster.data_url(scan, "jpeg", quality=75),
            "images[1].source": raster.data_url(outlines),
        }
        steps.append({"method": "relayout", "label": f"{at[axis]:.1f}", "args": [sources]})

    place = {"xref": "x", "yref": "y", "x": 0, "y": height, "sizex": width, "sizey": height}
    readout = {"prefix": f"{'xyz'[axis]} = ", "suffix": " mm", "xanchor": "right"}
    slider = {"steps": steps, "active": first // stride, "currentvalue": readout}
    buttons = [
        {"label": label, "method": "relayout", "args": [{"images[1].visible": visible}]}
        for label, visible in (("Overlay on", True), ("Overlay off", False))
    ]
    menu = {"type": "buttons", "direction": "right", "buttons": buttons, "font_color": "#111"}
    under, over = steps[first // stride]["args"][0].values()
    # plotly tells pictures apart by their places, so the overlay's must differ by a hair.
    return go.Figure(
        layout=_LAYOUT
        | {
            "margin": {"l": 8, "r": 8, "t": 44, "b": 8},
            "plot_bgcolor": "#111",
            "xaxis": {"range": [0, width], "visible": False},
            "yaxis": {"range": [0, height], "visible": False, "scaleanchor": "x"},
            "images": [place | {"source": under}, place | {"source": over, "x": 1e-6}],
            "sliders": [slider | {"ticklen": 0, "minorticklen": 0}],
            "updatemenus": [
                menu
                | {"bgcolor": "#aaa", "x": 0, "xanchor": "left", "y": 1.01, "yanchor": "bottom"}
            ],
        }
    )


def surfaces(masks: Mapping[str, Image]) -> go.Figure:
    """The masks as surfaces to turn, seen from the front, with left and right marked."""
    figure = go.Figure()
    corners = []
    for (label, mask), colour in zip(masks.items(), colours_for(masks), strict=True):
        points, triangles = surface(mask, MAX_TRIANGLES // len(masks))
        if len(points):
            corners += [points.min(axis=0), points.max(axis=0)]
            mesh = dict(zip("xyzijk", [*points.T, *triangles.T], strict=True))
            look = {"color": colour, "hoverinfo": "skip", "lighting": {"ambient": 0.45}}
            figure.add_mesh3d(**mesh, **look, name=escape(label), showlegend=len(masks) > 1)
    if corners:
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        _, y, z = (low + high) / 2
        letters = {"mode": "text", "text": ["R", "L"], "hoverinfo": "skip", "showlegend": False}
        figure.add_scatter3d(x=[low[0] - 8, high[0] + 8], y=[y, y], z=[z, z], **letters)
    scene = {f"{axis}axis": {"visible": False} for axis in "xyz"}
    camera = {"eye": {"x": 0, "y": -1.7, "z": 0.5}}
    return figure.update_layout(
        **_LAYOUT,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"x": 0, "y": 0},
        scene={**scene, "aspectmode": "data", "camera": camera},
    )


def surface(mask: Image, most: int = MAX_TRIANGLES) -> tuple[np.ndarray, np.ndarray]:
    """The points (mm) and triangles of a mask's surface, coarsened to about ``most`` triangles."""
    part = mask.crop(bounding_box(mask.array))
    if not part.array.size:
        return np.empty((0, 3), np.float32), np.empty((0, 3), np.uint32)
    voxels = np.pad(part.array != 0, 1)
    faces = sum(np.count_nonzero(np.diff(voxels, axis=axis)) for axis in range(3))
    block = int(np.ceil(np.sqrt(2 * faces / most)))
    counts = np.pad(block_reduce(voxels, block, func_kwargs={"dtype": np.float32}), 1)
    # A vessel one voxel wide puts `block` voxels in a block, and should still show.
    indices, triangles, *_ = marching_cubes(counts, min(block, counts.max()) - 0.5)
    points = part.grid.to_points((indices - 1) * block + (block - 1) / 2 - 1)
    return points.astype(np.float32), triangles.astype(np.uint32)
