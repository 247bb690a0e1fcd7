"""The figure of how often intervals hold the truth."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from neurovasc.report.style import BLUE, GREY, ORANGE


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
    ax.axvline(0.90, color=GREY, linewidth=1, linestyle=":", label="90%")
    labels = [f"{row.statistic}, {row.interval}, n = {row.n:,}" for row in rows.itertuples()]
    ax.set_yticks(rows.index, labels)
    ax.set(xlabel="Cohorts whose 95% interval holds the truth", ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
