"""Figures of the calcium method's steps, and of its training."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from scipy.spatial import KDTree

from neurovasc.icac import CALCIUM_WINDOW, THRESHOLD_HU
from neurovasc.image import Grid, Image, resample
from neurovasc.report.cuts import Plane, cut_grid, telling_points
from neurovasc.report.figures.slices import add_legend, draw_slice, image_grid, level_with, tile
from neurovasc.report.style import BLUE, GREEN, GREY, ORANGE, VERMILION, YELLOW
from neurovasc.simulate.head.model import make_head

_ANATOMY_MM = 72
# Each cut of the mean head: its title, plane and centre, and its labels. A label has a point of
# the head frame, and a place for its text as shares of the picture's width and height.
_ANATOMY: list[tuple[str, Plane, tuple, dict[str, tuple]]] = [
    ("From the side", "sagittal", (13, 2, -4), {
        "Anterior clinoid": ((13, -5, 6), (0.24, 0.91)),
        "Siphon": ((13, -3, -1), (0.72, 0.76)),
        "Sphenoid sinus": ((13, -10, -7), (0.24, 0.08)),
        "Petrous bone": ((13, 16, -13), (0.79, 0.56)),
    }),
    ("Low: the artery enters", "axial", (0, 8, -17), {
        "Sphenoid sinus": ((-2, -3, -17), (0.3, 0.91)),
        "Carotid canal": ((19, 13.4, -17), (0.76, 0.76)),
        "Petrous bone": ((-27, 26, -17), (0.42, 0.08)),
    }),
    ("High: it turns back", "axial", (0, 0, 4), {
        "Anterior clinoid": ((-15.5, -5, 4), (0.27, 0.91)),
        "Siphon": ((10, -3, 4), (0.8, 0.8)),
        "Sella": ((0, 2, 4), (0.17, 0.25)),
        "Posterior clinoid": ((6, 8, 4), (0.72, 0.08)),
    }),
]  # fmt: skip


def anatomy_figure() -> Figure:
    """The carotid arteries and the bones round them, named, in three cuts of the mean head."""
    head = make_head()
    line = np.vstack([carotid.points for carotid in head.carotids.values()])
    radii = np.concatenate([carotid.radii for carotid in head.carotids.values()])
    space = Grid.axial((300, 300, 300), 0.3)
    blank = Image(np.broadcast_to(np.float32(0), space.shape), space)
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.7))
    for ax, (title, plane, at, labels) in zip(axes, _ANATOMY, strict=True):
        grid = cut_grid(blank, plane, at, _ANATOMY_MM)
        points = grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))
        # From the side, the artery's whole course is projected onto the cut.
        axes_used = slice(1, 3) if plane == "sagittal" else slice(3)
        distance, nearest = KDTree(line[:, axes_used]).query(points[..., axes_used])
        cut = head.render(grid)
        artery = {"Internal carotid artery": cut.with_array(distance < radii[nearest])}
        draw_slice(ax, cut, plane, window=(-400, 1200), contours=artery, title=title)
        for name, (point, place) in labels.items():
            _, row, column = (grid.to_indices(point) + 0.5) * grid.spacing
            ax.annotate(
                name,
                (column, row),
                place,
                textcoords="axes fraction",
                ha="center",
                bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "linewidth": 0},
                arrowprops={"arrowstyle": "-|>", "color": YELLOW, "shrinkB": 0},
            )
    add_legend(figure)
    return figure


def unet_figure(filters: tuple[int, int, int], channels: int, spacing: float) -> Figure:
    """The U-Net: a box for each stack of feature maps, and an arrow for each step between."""
    steps = {
        "convolve": (BLUE, "3³ convolution"),
        "down": (VERMILION, "halve: 2³ convolution, stride 2"),
        "up": (GREEN, "double"),
        "copy": (GREY, "copy the detail across"),
        "decide": (ORANGE, "probability"),
    }
    top, middle, bottom = filters
    # The step that leads to each box, and the box's level and number of maps.
    boxes = [("", 0, channels), ("convolve", 0, top)]
    boxes += [("down", 1, middle), *[("convolve", 1, middle)] * 2]
    boxes += [("down", 2, bottom), *[("convolve", 2, bottom)] * 2]
    boxes += [("up", 1, middle + bottom), *[("convolve", 1, middle)] * 2]
    boxes += [("up", 0, top + middle), ("convolve", 0, top), ("decide", 0, 1)]

    figure, ax = plt.subplots(figsize=(9, 3.9))
    drawn: list[Annotation] = []
    x = 0
    for step, level, count in boxes:
        x += step not in ("down", "up")
        look = {"boxstyle": f"square,pad={0.75 - 0.2 * level}", "fc": "#e3eef7", "ec": "#345"}
        drawn.append(ax.annotate(str(count), (x, -level), ha="center", va="center", bbox=look))
        if step:
            _join(ax, drawn[-2], drawn[-1], steps[step][0])
    for source, target in ((1, 11), (4, 8)):
        _join(ax, drawn[source], drawn[target], steps["copy"][0])
    for level, sees in enumerate(("edges", "shapes", "surroundings")):
        ax.text(0.4, -level, f"{spacing * 2**level:g} mm\n{sees}", ha="right", va="center")
    ax.text(1, 0.35, "CT", ha="center")
    ax.text(x, 0.35, "Calcium", ha="center")
    ax.set(xlim=(-0.8, x + 0.6), ylim=(-2.3, 0.55))
    ax.set_axis_off()
    keys = [Line2D([], [], color=colour, lw=2, label=name) for colour, name in steps.values()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _join(ax: Axes, source: Annotation, target: Annotation, colour: str) -> None:
    ends = {"patchA": source.get_bbox_patch(), "patchB": target.get_bbox_patch()}
    arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.6, **ends}
    ax.annotate("", target.xy, source.xy, arrowprops=arrow)


def members_figure(crop: Image, maps: Mapping[str, Image], at: np.ndarray) -> Figure:
    """The axial slice of a crop through ``at``, and each named map of it above 130 HU."""
    crop = resample(crop, next(iter(maps.values())).grid)  # the maps lack the crop's margin
    tiles = [tile(crop, "CT", window=CALCIUM_WINDOW, cmap="gray")]
    for name, probability in maps.items():
        bright = probability.with_array(probability.array * (crop.array > THRESHOLD_HU))
        tiles.append(tile(bright, name.replace("_", "-").capitalize()))
    rows = [tiles[first : first + 3] for first in range(0, len(tiles), 3)]
    figure = image_grid(rows, aspect=0.5, at=at, window=(0, 1), cmap="magma")
    figure.colorbar(figure.axes[1].images[0], ax=figure.axes, shrink=0.8, pad=0.02)
    return figure


def steps_figure(heads: Mapping[str, tuple[Image, Image, Image, np.ndarray]]) -> Figure:
    """From scan to mask, a row for each named ``(scan, probability, mask, middle)``.

    ``middle`` is the point between the siphons. The slice is the one with most of the mask.
    """
    rows = []
    for name, (scan, probability, mask, middle) in heads.items():
        fullest, *_ = *telling_points(mask, "axial"), middle
        at = level_with(scan, middle, fullest)
        bright = scan.with_array(scan.array > THRESHOLD_HU)
        rows.append([
            tile(scan, name, at=at),
            tile(bright, f"Above {THRESHOLD_HU} HU", at=at, window=(0, 1)),
            tile(probability, "Probability", at=at, window=(0, 1), cmap="magma"),
            tile(scan, "Result", at=at, contours={"calcium found": mask}),
        ])  # fmt: skip
    return image_grid(rows, window=CALCIUM_WINDOW, size_mm=50)


def loss_figure(
    probabilities: np.ndarray, costs: Mapping[str, list[float]], weights: Mapping[int, float]
) -> Figure:
    """What one calcium voxel costs under each loss, and the weight of a lesion by its size."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
    for (name, cost), style in zip(costs.items(), ("-", "--", ":"), strict=False):
        left.plot(probabilities, cost, style, label=name)
    left.set(xlabel="Probability given to a calcium voxel", ylabel="Loss")
    left.legend(frameon=False)
    right.plot(list(weights), list(weights.values()), ".", color=GREY)
    right.set(xlabel="Lesion size (voxels)", ylabel="Factor w of the weighted loss", ylim=(0, None))
    return figure


def history_figure(history: Mapping[str, list[dict[str, Any]]]) -> Figure:
    """Each network's losses by epoch, with the epoch whose weights were kept."""
    figure, axes = plt.subplots(1, len(history), figsize=(9, 2.8), squeeze=False)
    for ax, (loss, rows) in zip(axes[0], history.items(), strict=True):
        frame = pd.DataFrame(rows).astype(float).set_index("epoch")
        ax.plot(frame["training_loss"], ".--", color=GREY, label="training")
        ax.plot(frame["validation_loss"], ".-", color=BLUE, label="validation")
        best = frame["validation_loss"].idxmin()
        ax.plot(best, frame["validation_loss"][best], "o", color=ORANGE, label="kept")
        ax.set(title=loss.replace("_", "-").capitalize(), xlabel="Epoch")
        ax.xaxis.get_major_locator().set_params(integer=True)
    axes[0, 0].set_ylabel("Loss")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure
