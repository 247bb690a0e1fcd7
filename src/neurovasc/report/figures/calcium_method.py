"""Figures of the calcium method's steps, and of its training."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from neurovasc.image import Image
from neurovasc.report.figures.slices import CALCIUM_WINDOW, add_legend, draw_slice
from neurovasc.report.style import BLUE, GREY, ORANGE

_BONE_WINDOW = (-500, 1500)


def alignment_figure(scan: Image, aligned: Image, reference: Image, centre: np.ndarray) -> Figure:
    """The scan as it lay, the scan in the head frame, and the reference, in two planes.

    ``centre`` is the head frame's origin as a point of the scan.
    """
    figure, axes = plt.subplots(2, 3, figsize=(8, 5.6))
    origin = np.zeros(3)
    columns = (
        ("As scanned", scan, centre),
        ("Aligned", aligned, origin),
        ("Reference", reference, origin),
    )
    for (top, bottom), (title, image, at) in zip(axes.T, columns, strict=True):
        draw_slice(top, image, "axial", at, window=_BONE_WINDOW, size_mm=75, title=title)
        draw_slice(bottom, image, "sagittal", at, window=_BONE_WINDOW, size_mm=75)
    return figure


def panels(
    images: Mapping[str, Image],
    at: np.ndarray,
    *,
    window: tuple[float, float] | None = CALCIUM_WINDOW,
    scale: str | None = None,
) -> Figure:
    """One axial slice of each image. ``scale`` names a colour bar, for values that are not HU."""
    figure, axes = plt.subplots(1, len(images), figsize=(9, 0.6 + 6 / len(images)))
    colours = "gray" if scale is None else "magma"
    for ax, (title, image) in zip(axes, images.items(), strict=True):
        picture = draw_slice(
            ax,
            image,
            "axial",
            at,
            window=window,
            title=title,
            cmap=colours,
        )
    if scale is not None:
        figure.colorbar(picture, ax=axes, label=scale, shrink=0.7)
    return figure


def comparison_figure(
    scan: Image, reference: Image, masks: Mapping[str, Image], points: np.ndarray
) -> Figure:
    """A row of axial slices through ``points`` for each mask, outlined with the reference."""
    shape = len(masks), len(points)
    figure, axes = plt.subplots(*shape, figsize=(9, 0.5 + 3.1 * shape[0]), squeeze=False)
    for row, (title, mask) in zip(axes, masks.items(), strict=True):
        for ax, at in zip(row, points, strict=True):
            contours = {"reference": reference, "found": mask}
            draw_slice(
                ax,
                scan,
                "axial",
                at,
                window=CALCIUM_WINDOW,
                contours=contours,
                size_mm=46,
                title=title,
            )
    add_legend(figure)
    return figure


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
    right.set(xlabel="Lesion size (voxels)", ylabel="Weight in the weighted loss", ylim=(0, None))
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


def volume_figure(results: pd.DataFrame, x: str, y: str, labels: tuple[str, str]) -> Figure:
    """Two volumes of every scan on square-root axes, with the line of equality."""
    figure, ax = plt.subplots(figsize=(4.2, 4))
    top = 1.1 * max(results[[x, y]].max().max(), 10)
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    sns.scatterplot(results, x=x, y=y, ax=ax, color=BLUE, clip_on=False)
    for set_scale in ax.set_xscale, ax.set_yscale:
        set_scale("function", functions=(lambda v: np.sqrt(np.maximum(v, 0)), np.square))
    ticks = [tick for tick in (0, 10, 50, 100, 250, 500, 1000, 2000, 4000) if tick <= top]
    ticks = [tick for tick in ticks if not 0 < tick < top / 80]
    ax.set(xlim=(0, top), ylim=(0, top), xticks=ticks, yticks=ticks)
    ax.set(xlabel=f"{labels[0]} (mm³)", ylabel=f"{labels[1]} (mm³)")
    return figure
