"""Figures of the vessel method's steps and of its training."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from neurovasc.report.style import BLUE, GREY, ORANGE


def course_figure(table: pd.DataFrame) -> Figure:
    """Each column against the time points of the index."""
    figure, axes = plt.subplots(1, table.shape[1], figsize=(9, 2.5))
    for ax, name in zip(axes, table, strict=True):
        ax.plot(table.index, table[name], "o-", markersize=3, clip_on=False)
        ax.set(xlabel="Time point", ylabel=name, ylim=(min(table[name].min(), 0), None))
        ax.xaxis.get_major_locator().set_params(integer=True)
    return figure


def candidate_figure(wtv: np.ndarray, vessel_wtv: np.ndarray | None, threshold: float) -> Figure:
    """Histograms of the WTV of all voxels and of the reference, and the candidate threshold."""
    figure, ax = plt.subplots(figsize=(6.5, 2.8))
    for label, values, colour in (("all voxels", wtv, GREY), ("reference", vessel_wtv, BLUE)):
        if values is not None:
            ax.stairs(*np.histogram(values, 100, (0, 200)), fill=True, color=colour, label=label)
    ax.axvline(threshold, color=ORANGE, label="candidate threshold")
    ax.set(xlabel="WTV (HU)", ylabel="Voxels", yscale="log")
    ax.legend(frameon=False)
    return figure


def roc_figure(curves: Mapping[str, tuple[pd.DataFrame, int]]) -> Figure:
    """ROC curves with their operating points, and the first one's accuracy by cut-off."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.4))
    for label, (roc, best) in curves.items():
        left.plot(1 - roc["specificity"], roc["sensitivity"], "o-", markevery=[best], label=label)
    left.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.02, 1), ylim=(0, 1.02))
    left.legend(frameon=False, loc="lower right")
    roc, best = next(iter(curves.values()))
    right.plot(roc["cut_off"], roc["accuracy"], "o-", markevery=[best])
    right.set(xlabel="Cut-off on the forest's probability", ylabel="Accuracy")
    return figure


def importance_figure(importance: pd.Series, marked: Sequence[str]) -> Figure:
    """A bar for each feature, with the histogram features ``marked``."""
    ranked = importance.sort_values(ascending=False)
    kinds = np.where(ranked.index.isin(marked), "local histogram", "other")
    figure, ax = plt.subplots(figsize=(6, 5 * len(ranked) / 24))
    colours = {"local histogram": ORANGE, "other": BLUE}
    sns.barplot(x=ranked.to_numpy(), y=ranked.index, hue=kinds, palette=colours, ax=ax)
    ax.set(xlabel="Mean decrease in impurity", ylabel="")
    ax.legend(frameon=False, loc="lower right")
    return figure


def threshold_curves(sweeps: Mapping[str, pd.DataFrame]) -> Figure:
    """A titled panel for each table, whose columns are scores and whose index is a setting."""
    figure, axes = plt.subplots(1, len(sweeps), figsize=(4.2 * len(sweeps), 3.7), squeeze=False)
    for ax, (title, sweep) in zip(axes[0], sweeps.items(), strict=True):
        sweep.plot(ax=ax, ylim=(0, 1.02), title=title, style=["-", "--", ":"], ylabel="score")
        ax.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.25))
    return figure
