"""Figures of arteries, veins and the time to peak."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from neurovasc.report.cuts import EDGES, PLANES
from neurovasc.report.style import BLUE, VERMILION
from neurovasc.report.vessel_views import TIME_COLOURS, TreePoints


def timing_figure(curves: pd.DataFrame, tree: TreePoints) -> Figure:
    """The two curves of ``curves.csv``, and below them when the arteries and veins peak."""
    figure, (above, below) = plt.subplots(2, figsize=(7, 5), sharex=True)
    time = curves["time_s" if tree.unit == "s" else "time_point"]
    bins = np.linspace(0, time.iloc[-1], 54)
    kinds = (("artery", "Arterial input", VERMILION), ("vein", "Venous output", BLUE))
    for label, (kind, name, colour) in enumerate(kinds, start=1):
        above.plot(time, curves[f"{kind}_hu"], "o-", markersize=3, color=colour, label=name)
        counts = np.histogram(tree.peaks[(tree.kinds == label) & (tree.peaks > 0)], bins)[0]
        shares = 100 * counts / len(tree.peaks)
        below.stairs(shares, bins, fill=True, alpha=0.6, color=colour, label=f"Labelled {kind}")
    above.set(ylabel="HU", ylim=(0, None))
    below.set(xlabel=f"Time ({tree.unit})", ylabel="Vessel that peaks then (%)")
    for ax in (above, below):
        ax.legend(frameon=False)
    return figure


def tree_figure(tree: TreePoints, by: str, kind: int | None = None) -> Figure:
    """Three projections, coloured ``by`` ``"kind"`` or ``"time"``, of one ``kind`` or of all."""
    figure, axes = plt.subplots(1, 3, figsize=(10, 4.6 if by == "time" else 3.6))
    for ax, plane in zip(axes, PLANES, strict=True):
        ax.imshow(tree.projection(plane, by, kind), interpolation="nearest")
        ax.set_title(plane.title())
        ax.set_axis_off()
        for letter, x in zip(EDGES[plane], (0.03, 0.97), strict=True):
            ax.text(x, 0.5, letter, color="white", ha="center", transform=ax.transAxes)
    if by == "time":
        scale = Normalize(*tree.stop_times[[0, -1]])
        stops = list(zip(scale(tree.stop_times), TIME_COLOURS, strict=True))
        colours = ScalarMappable(scale, LinearSegmentedColormap.from_list("time", stops))
        label = f"Time to peak ({tree.unit})"
        figure.colorbar(colours, ax=axes, location="bottom", shrink=0.5, aspect=35, label=label)
    return figure
