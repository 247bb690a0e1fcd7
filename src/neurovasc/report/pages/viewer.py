"""A viewer inside a notebook or a book page: scroll through slices, and turn a mask in 3D."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs
from skimage.measure import block_reduce, marching_cubes

from neurovasc.image import Image, bounding_box
from neurovasc.report import cuts
from neurovasc.report.cuts import Plane
from neurovasc.report.pages.render import render
from neurovasc.report.pages.slice_viewer import fit_to_page, slice_viewer
from neurovasc.report.style import GREEN, ORANGE, REFERENCE, colours_for

# What keeps a page to a few megabytes.
MAX_TRIANGLES = 200_000
# What only the reference or only the method marks keeps the colour that it has in figures.
FOUND, MISSED, FALSE = GREEN, REFERENCE, ORANGE

_LAYOUT = {"template": "none", "paper_bgcolor": "#111", "font_color": "#ddd"}


@dataclass(frozen=True)
class Viewer:
    """HTML that holds its data and its scripts, and so needs no network. A notebook displays it."""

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
    """The slices with the masks over them and, with ``tree``, the masks in 3D.

    A mask and its reference are shown as found, missed and false. All of ``image`` goes into the
    page: give it one without a face.
    """
    picture = fit_to_page(image)
    masks = {name: fit_to_page(cuts.cover(mask, image.grid)) for name, mask in contours.items()}
    # Alone, only a reference gets its colour.
    references = [name for name in masks if colours_for([name]) == [REFERENCE]]
    compared = len(masks) == 2 and len(references) == 1
    if compared:
        reference = masks.pop(references[0]).array
        masks = _compare(masks.popitem()[1], reference)
    colours = [FOUND, MISSED, FALSE] if compared else colours_for(masks)
    labels = np.zeros(picture.grid.shape, np.uint8)
    for label, mask in enumerate(masks.values(), 1):
        labels[mask.array] = label
    marked = picture.with_array(labels > 0)
    slices = slice_viewer(
        picture,
        labels,
        list(zip(masks, colours, strict=True)),
        window=window,
        at=cuts.mosaic_points(picture, marked, plane, 1)[0],
        plane=plane,
        filled=compared,
    )
    if not tree:
        return Viewer(slices)
    figure = surfaces(masks, colours) if compared else surfaces(contours)
    # plotly escapes < and > in its JSON.
    return Viewer(slices + render("viewer.html", plot=figure.to_json(), plotly=get_plotlyjs()))


def _compare(mask: Image, reference: np.ndarray) -> dict[str, Image]:
    parts = {
        "found": mask.array & reference,
        "missed": ~mask.array & reference,
        "false": mask.array & ~reference,
    }
    return {name: mask.with_array(part) for name, part in parts.items()}


def surfaces(masks: Mapping[str, Image], colours: Sequence[str] = ()) -> go.Figure:
    """The masks as surfaces to turn, seen from the front, with left and right marked."""
    figure = go.Figure()
    corners = []
    for (label, mask), colour in zip(masks.items(), colours or colours_for(masks), strict=True):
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
        figure.add_scatter3d(x=[low[0] - 18, high[0] + 18], y=[y, y], z=[z, z], **letters)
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
