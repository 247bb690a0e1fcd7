"""The viewer of reports and of the book: every slice in three planes, with masks over them.

The page holds the voxels, and ``templates/slice_viewer.js`` draws them.
"""

import base64
import zlib
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image as Pillow

from neurovasc.image import Grid, Image, reorient
from neurovasc.report.cuts import Plane
from neurovasc.report.pages import raster
from neurovasc.report.pages.render import render

#: A larger picture is shown in coarser voxels, which keeps a page to a few megabytes.
MAX_VOXELS = 6_000_000

# A voxel is stored in 8 bits. These many of the levels lie below, in and above the given window,
# so that it loses no detail, and the reader can still turn to bone or air.
_LEVELS = np.cumsum([0, 15, 192, 48])


def slice_viewer(
    picture: Image,
    labels: np.ndarray,
    layers: Sequence[tuple[str, str]],
    *,
    window: tuple[float, float],
    at: ArrayLike,
    plane: Plane = "axial",
    filled: bool = False,
    head_frame: np.ndarray | None = None,
) -> str:
    """The HTML of a viewer that opens at the point ``at``, with ``plane`` enlarged.

    ``picture`` comes from :func:`fit_to_page`, and all of it goes into the page. ``labels`` lies on
    its grid, and ``layers`` has the name and the colour of label 1, of label 2 and so on.
    Sagittal slices name their side of the ``head_frame``'s midline, or of the picture's middle.
    """
    if head_frame is None:
        head_frame = np.eye(4)
        head_frame[:3, 3] = picture.grid.centre
    voxels = np.nan_to_num(picture.array, nan=window[0])
    knots = [
        min(float(voxels.min()), window[0] - 1),
        *window,
        max(float(voxels.max()), window[1] + 1),
    ]
    knots[3] = min(knots[3], window[1] + 3 * (window[1] - window[0]))  # metal needs no detail
    slices = [
        raster.data_url(Pillow.fromarray(_levels(layer, knots)), "jpeg", quality=88, optimize=True)
        for layer in voxels
    ]
    data = {
        "shape": picture.grid.shape,
        "spacing": picture.grid.spacing.tolist(),
        # Its product with a voxel's (z, y, x, 1) is positive on the patient's left.
        "leftward": np.linalg.solve(head_frame, picture.grid.affine)[0].tolist(),
        "slices": slices,
        "values": np.interp(range(256), _LEVELS, knots).round(1).tolist(),
        "labels": base64.b64encode(zlib.compress(labels.astype("<u2").tobytes(), 1)).decode(),
        "colours": [colour for _, colour in layers],
        "window": [float(limit) for limit in window],
        "at": picture.grid.to_indices(at).tolist(),
        "plane": plane,
    }
    return render("slice_viewer.html", data=data, legend=dict(layers), filled=filled)


def fit_to_page(image: Image) -> Image:
    """The image made axial, in at most ``MAX_VOXELS`` voxels.

    A coarser voxel is the brightest of those that it stands for, so no thin vessel drops out. The
    same grid always gives the same result, so masks on a picture's grid stay on it.
    """
    image = reorient(image)
    steps, spacing = np.ones(3, int), image.grid.spacing
    while np.prod(-(-np.array(image.grid.shape) // steps)) > MAX_VOXELS:
        steps[np.argmin(steps * spacing)] += 1
    if (steps == 1).all():
        return image
    corner = image.crop(tuple(slice(0, None, step) for step in steps))
    pooled = corner.array.copy()
    for starts in product(*map(range, steps)):
        part = image.array[tuple(map(slice, starts, [None] * 3, steps))]
        same = pooled[tuple(map(slice, part.shape))]
        np.maximum(same, part, out=same)
    affine = corner.grid.affine.copy()
    affine[:3, 3] = image.grid.to_points((steps - 1) / 2)
    return Image(pooled, Grid(pooled.shape, affine))


def _levels(layer: np.ndarray, knots: list[float]) -> np.ndarray:
    if layer.dtype == np.uint8:  # a table is several times faster, on the largest pictures
        return _levels(np.arange(256), knots)[layer]
    return np.interp(layer, knots, _LEVELS).round().astype(np.uint8)
