"""Figures of the simulator."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from neurovasc.image import Image
from neurovasc.report.cuts import Plane
from neurovasc.report.figures.slices import (
    Contours,
    Window,
    add_legend,
    draw_projection,
    draw_slice,
)


def compare_scans(
    scans: Mapping[str, tuple[Image, Contours]],
    cuts: Mapping[Plane, ArrayLike],
    window: Window,
    size_mm: float | None = None,
) -> Figure:
    """A column for each titled scan with its outlines, and a row for each cut through a point."""
    figure, axes = plt.subplots(
        len(cuts), len(scans), figsize=(2.3 * len(scans), 2.3 * len(cuts) + 0.5), squeeze=False
    )
    for row, (plane, at) in zip(axes, cuts.items(), strict=True):
        for ax, (scan, contours) in zip(row, scans.values(), strict=True):
            draw_slice(ax, scan, plane, at, window=window, contours=contours, size_mm=size_mm)
    for ax, title in zip(axes[0], scans, strict=True):
        ax.set_title(title)
    add_legend(figure)
    return figure


def close_ups(
    scan: Image,
    places: Mapping[str, tuple[Plane, ArrayLike]],
    contours: Contours,
    window: Window,
    size_mm: float,
) -> Figure:
    """A titled cut of one scan round each point, side by side."""
    figure, axes = plt.subplots(1, len(places), figsize=(3 * len(places), 3.7), squeeze=False)
    for ax, (title, (plane, at)) in zip(axes[0], places.items(), strict=True):
        draw_slice(
            ax, scan, plane, at, window=window, contours=contours, size_mm=size_mm, title=title
        )
    add_legend(figure)
    return figure


def subvolume_projections(vessels: Image, region: Image, names: Mapping[int, str]) -> Figure:
    """A vessel mask from below and from the side, with each named label of ``region`` outlined."""
    boxes = {f"{n}: {name}": region.with_array(region.array == n) for n, name in names.items()}
    figure, axes = plt.subplots(1, 2, figsize=(8.4, 4), width_ratios=(1, 1.5))
    planes: tuple[Plane, Plane] = ("axial", "sagittal")
    for ax, plane in zip(axes, planes, strict=True):
        draw_projection(ax, vessels, plane, window=(0, 1.4), contours=boxes, title=plane.title())
        for outline in ax.collections:
            outline.set_linewidth(1.5)
    add_legend(figure)
    return figure


def threshold_curves(sweeps: Mapping[str, pd.DataFrame]) -> Figure:
    """A titled panel for each table, whose columns are scores and whose index is a setting."""
    figure, axes = plt.subplots(1, len(sweeps), figsize=(4.2 * len(sweeps), 3.7), squeeze=False)
    for ax, (title, sweep) in zip(axes[0], sweeps.items(), strict=True):
        sweep.plot(ax=ax, ylim=(0, 1.02), title=title, style=["-", "--", ":"], ylabel="score")
        ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.25))
    return figure
