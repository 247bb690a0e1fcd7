"""The part of a vessel report that shows the tree in 3D, the time to peak and the curves."""

import base64
from typing import Any

import numpy as np
from PIL import Image as Pillow

from neurovasc.image import Segmentation
from neurovasc.report import vessel_views
from neurovasc.report.cuts import PLANES
from neurovasc.report.pages import raster
from neurovasc.report.pages.render import render
from neurovasc.report.vessel_views import TreePoints

_PIXELS = 600
#: The 3D view has one ball for each cube of at least this side, and at most this many cubes.
_BALL_MM, _MOST_BALLS = 0.7, 120_000
# The size of the plot of the curves, without its labels.
_WIDTH, _HEIGHT = 400, 190


def flow_sections(found: Segmentation) -> str:
    """HTML that needs no other file; empty for a result without vessels that have a time."""
    if "time_to_peak" not in found.images:
        return ""
    tree = TreePoints.of(found)
    if not len(tree.points):
        return ""
    maps = {}
    for plane in PLANES:
        picture = Pillow.fromarray(tree.projection(plane, "time"))
        picture = picture.resize((_PIXELS, _PIXELS), Pillow.Resampling.NEAREST)
        maps[plane] = raster.data_url(raster.mark_sides(picture, plane), compress_level=3)
    places = np.array(vessel_views.TIME_STOPS) / vessel_views.TIME_STOPS[-1]
    return render(
        "vessel_flow.html",
        views=vessel_views,
        unit=tree.unit,
        maps=maps,
        stops=list(zip(vessel_views.TIME_COLOURS, 100 * places, strict=True)),
        ticks=np.linspace(tree.stop_times[0], tree.stop_times[-1], 5),
        tree=tree_view(tree, found.values),
        plot=_plot(found),
    )


def tree_view(tree: TreePoints, values: dict[str, Any]) -> str:
    """HTML of the tree to turn in 3D, once in a page. ``values`` are those of its result."""
    return render("vessel_tree.html", views=vessel_views, balls=_balls(tree, values))


def _balls(tree: TreePoints, values: dict[str, Any]) -> dict[str, Any]:
    """The data of the 3D view. Drawing points needs no WebGL, no mesh and no library."""
    side = max(_BALL_MM, tree.pitch, tree.pitch * (len(tree.points) / _MOST_BALLS) ** (1 / 3))
    low, high = tree.points.min(axis=0), tree.points.max(axis=0)
    cubes = np.rint((tree.points - low) / side).astype(int)
    _, chosen, cube = np.unique(
        np.ravel_multi_index(tuple(cubes.T), cubes.max(axis=0) + 1), True, True
    )
    # Each ball lies at the mean of its cube's points, in 1/50 mm from the middle of the tree.
    centre = (low + high) / 2
    means = np.transpose([np.bincount(cube, axis) / np.bincount(cube) for axis in tree.points.T])
    arrays = {
        "points": np.rint(50 * (means - centre)).astype("<i2"),
        "kinds": tree.kinds[chosen],
        "kind": tree.colours("kind", chosen),
        "time": tree.colours("time", chosen),
    }
    places = {"AIF": values["arterial_input_mm"], "VOF": values["venous_output_mm"]}
    return {name: base64.b64encode(a.tobytes()).decode() for name, a in arrays.items()} | {
        "radius": 0.75 * side,
        "reach": float(np.linalg.norm(means - centre, axis=1).max() + 5),
        "marks": {name: (at - centre).tolist() for name, at in places.items() if at},
    }


def _plot(found: Segmentation) -> dict[str, Any]:
    """The curves and the ticks of their axes, in the coordinates of the SVG."""
    table = found.tables["curves"]
    time = table["time_s" if table["time_s"].notna().all() else "time_point"].to_numpy(float)
    top = 100 * np.ceil(max(table[["artery_hu", "vein_hu"]].max().max(), 1) / 100)
    colours = {"artery_hu": vessel_views.ARTERY_COLOUR, "vein_hu": vessel_views.VEIN_COLOUR}
    step = 2 if time[-1] <= 25 else 10 * int(np.ceil(time[-1] / 100))
    return {
        "lines": {
            colour: np.c_[_WIDTH * time / time[-1], _HEIGHT * (1 - table[name] / top)].round(1)
            for name, colour in colours.items()
            if table[name].notna().all()
        },
        "x": {t: _WIDTH * t / time[-1] for t in range(0, int(time[-1]) + 1, step)},
        "y": {int(hu): _HEIGHT * (1 - hu / top) for hu in np.linspace(0, top, 5)},
    }
