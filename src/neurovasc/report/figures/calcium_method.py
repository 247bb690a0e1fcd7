"""Figures of the calcium method's steps, and of its training."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurovasc.report.style import BLUE, GREY, ORANGE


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
