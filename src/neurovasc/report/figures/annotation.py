"""Figures of what the annotation tools pick. The images must be axial, as (z, y, x)."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from neurovasc.image import Box, Image
from neurovasc.report.cuts import outline as edges_of
from neurovasc.report.figures.slices import draw_slice
from neurovasc.report.style import SKY


def draw_pick(
    ax: Axes,
    image: Image,
    click: tuple[int, ...],
    picked: Image,
    window: tuple[float, float],
    title: str,
    outline: np.ndarray | None = None,
) -> None:
    """The slice of a click with what it picked, and the click or else the ``outline`` drawn."""
    at = image.grid.to_points(click)
    draw_slice(ax, image, at=at, window=window, contours={"picked": picked}, title=title)
    y, x = ((np.atleast_2d(click if outline is None else outline) + 0.5) * image.grid.spacing).T[1:]
    ax.plot(x, y, "+" if outline is None else "--", color=SKY, scalex=False, scaley=False)


def draw_cells(ax: Axes, image: Image, depth: int, box: Box, labels: np.ndarray) -> None:
    """Add the borders of the labels of ``image.array[box]`` to a slice."""
    layer = labels[depth - box[0].start]
    edges = np.concatenate([edges_of(layer == label) for label in np.unique(layer)])
    segments = (edges + np.array([box[1].start, box[2].start])) * image.grid.spacing[1:]
    lines = LineCollection(list(segments[..., ::-1]), colors=SKY, linewidths=0.25, zorder=1)
    ax.add_collection(lines, autolim=False)


def click_plot(curves: pd.DataFrame) -> Figure:
    """``Dice`` against ``clicks``, with a panel for each ``task`` and a line for its ``tools``."""
    tasks = curves.groupby("task", sort=False)
    figure, axes = plt.subplots(1, len(tasks), figsize=(8.4, 3.2), sharey=True, squeeze=False)
    for ax, (task, part) in zip(axes[0], tasks, strict=True):
        sns.lineplot(
            part, x="clicks", y="Dice", hue="tools", style="tools", errorbar=("pi", 100), ax=ax
        )
        ax.set(title=task, xlabel="Clicks", ylim=(0, 1))
        sns.move_legend(ax, "lower right", title=None, frameon=False)
    return figure
