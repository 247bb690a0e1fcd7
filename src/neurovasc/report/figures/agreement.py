"""Figures of agreement between raters, and of how often intervals hold the truth."""

from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from neurovasc.report.style import BLUE, GREY, ORANGE, wrap
from neurovasc.report.words import decimals_of_spread, number
from neurovasc.stats.agreement import bland_altman


def bland_altman_plot(
    first: ArrayLike, second: ArrayLike, names: Sequence[str], unit: str = "", roots: bool = True
) -> Figure:
    """Difference against mean, raw and, with ``roots``, of the cube roots (Bortsova's Figure 4)."""
    pairs = pd.DataFrame(np.column_stack([first, second]).astype(float)).dropna().to_numpy()
    zero = pairs[:, 0] == 0
    width = 9 if roots else 6
    title = wrap(f"{names[0]} minus {names[1]}", width - 0.4, 11)
    size = width, 3.9 + 0.2 * title.count("\n")
    figure, axes = plt.subplots(1, 1 + roots, figsize=size, squeeze=False)
    figure.suptitle(title, fontsize=11, parse_math=False)
    root_unit = "mm" if unit == "mm³" else unit and f"∛{unit}"
    for ax, cube_root, own_unit in zip(axes.flat, (False, True), (unit, root_unit), strict=False):
        result = bland_altman(pairs[:, 0], pairs[:, 1], cube_root)
        for chosen, colour, marker in ((~zero, ORANGE, "o"), (zero, BLUE, "D")):
            x, y = result.means[chosen], result.differences[chosen]
            dots = ax.scatter(x, y, marker=marker, color=colour, **_dots(len(pairs)))
        low, high = result.limits
        decimals = decimals_of_spread(result.differences)
        bias, *limits = (number(value, decimals) for value in (result.bias, low, high))
        ax.axhline(result.bias, color="black", label=f"Bias {bias}")
        ax.axhline(low, color=GREY, linestyle="--", label="Limits {} to {}".format(*limits))
        ax.axhline(high, color=GREY, linestyle="--")
        if zero.any():
            dots.set_label("First is zero")
        suffix = f" ({own_unit})" if own_unit else ""
        ax.set_title(("Cube roots" if cube_root else "As measured") * roots)
        ax.set_xlabel(f"Mean of the two{suffix}", parse_math=False)
        ax.set_ylabel(f"Difference{suffix}", parse_math=False)
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, frameon=False,
                  fontsize="small", columnspacing=1)  # fmt: skip
    return figure


def _dots(n: int) -> dict:
    many = n > 200
    return {"s": 9 if many else 24, "alpha": 0.5 if many else 0.9, "lw": 0, "rasterized": many}


def rater_plot(ratings: pd.DataFrame, unit: str = "", label: Callable[[str], str] = str) -> Figure:
    """Each further rater against the first, with the line on which they would be equal."""
    first, *others = ratings.columns
    columns = min(len(others), 3)
    rows = -(-len(others) // columns)
    suffix = f" ({unit})" if unit else ""
    labels = {name: wrap(f"{label(name)}{suffix}", 2.6) for name in ratings}
    side = 3.5 + 0.2 * max(text.count("\n") for text in labels.values())
    figure, axes = plt.subplots(rows, columns, figsize=(side * columns, side * rows), squeeze=False)
    for ax, other in zip(axes.flat, others, strict=False):
        x, y = ratings[[first, other]].dropna().to_numpy().T
        sns.scatterplot(x=x, y=y, color=BLUE, ax=ax, **_dots(len(x)))
        ends = [min(x.min(), y.min()), max(x.max(), y.max())]
        ax.plot(ends, ends, color=GREY, linewidth=1)
        ax.set_xlabel(labels[first], parse_math=False)
        ax.set_ylabel(labels[other], parse_math=False)
    for ax in axes.flat[len(others) :]:
        ax.set_axis_off()
    return figure


def coverage_plot(intervals: pd.DataFrame) -> Figure:
    """Each interval's coverage, with the uncertainty that a finite number of cohorts leaves."""
    figure, ax = plt.subplots(figsize=(7.5, 1.3 + 0.3 * len(intervals)))
    rows = intervals.reset_index(drop=True)
    default = rows["interval"] == "bootstrap"
    for chosen, colour, marker, label in (
        (default, BLUE, "o", "Bootstrap (the default)"),
        (~default, ORANGE, "s", "From theory"),
    ):
        part = rows[chosen]
        ax.hlines(part.index, part["low"], part["high"], color=colour)
        ax.plot(part["coverage"], part.index, marker, color=colour, label=label)
    ax.axvline(0.95, color=GREY, linewidth=1, label="95%")
    labels = [f"{row.statistic}, {row.interval}, n = {row.n:,}" for row in rows.itertuples()]
    ax.set_yticks(rows.index, labels)
    ax.set(xlabel="Cohorts whose 95% interval holds the truth", ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
