"""Figures of a survival analysis: the forest plot, and curves with the numbers at risk."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from neurovasc.report.paper.risk_tables import comparisons
from neurovasc.report.paper.risk_words import RiskWords
from neurovasc.report.style import GREY, PALETTE, wrap
from neurovasc.report.words import p_value, sentence_case, with_interval
from neurovasc.stats.incidence import incidence_at

_LINE = 0.21  # inches
_MARKERS, _DASHES = "osD^v<>", (":", "-.", "--", "-")


def forest_plot(words: RiskWords) -> Figure:
    """Hazard ratios with their intervals. An interval without an end runs off the axis."""
    ratios, models = comparisons(words), len(words.risk.adjustments)
    figure, ax = plt.subplots(layout="constrained")
    ends = ratios[["hazard_ratio", "low", "high"]].to_numpy(float)
    drawn = np.append(ends[(ends > 1e-3) & (ends < 1e3)], 1)
    left, right = drawn.min() / 1.15, drawn.max() * 1.15
    beside: dict = {"transform": ax.get_yaxis_transform(), "va": "center", "parse_math": False}
    y, keys = 0.0, {}
    for measure, part in ratios.groupby("measure", sort=False):
        title = wrap(words.labels(measure), 2.3)
        lines = title.count("\n") + 1
        ax.text(-0.02, y + lines / 2, title, ha="right", weight="bold", **beside)
        y += lines + 0.2
        for label, fits in part.groupby("label", sort=False):
            fits = fits.head(1) if fits["p"].isna().all() else fits
            ax.text(-0.02, y + len(fits) / 2, label, ha="right", **beside)
            for at, fit in zip(y + 0.5 + np.arange(len(fits)), fits.itertuples(), strict=True):
                if np.isnan(fit.p):
                    ax.plot(1, at, "o", color=GREY, markerfacecolor="white")
                    ax.text(1.02, at, "1.00 (reference)", **beside)
                    continue
                colour, marker = (own[(fit.model - 1) % len(own)] for own in (PALETTE, _MARKERS))
                ax.plot(np.clip([fit.low, fit.high], left, right), [at, at], color=colour, lw=1.8)
                (keys[f"Model {fit.model}"],) = ax.plot(fit.hazard_ratio, at, marker, color=colour)
                ax.text(1.02, at, with_interval(fit.hazard_ratio, fit.low, fit.high), **beside)
            y += len(fits) + 0.3
        y += 0.3
    ax.axvline(1, color=GREY, linewidth=1, zorder=0)
    ax.set(xscale="log", xlim=(left, right), ylim=(y, 0), yticks=[], xlabel="Hazard ratio (95% CI)")
    ax.spines["left"].set_visible(False)
    spans = {
        2.5: (1, 1.2, 1.5, 2, 4, 5, 6, 8),
        6: (1, 1.5, 2, 3, 4, 5, 7),
        200: (1, 2, 5),
        np.inf: (1,),
    }
    steps = next(steps for most, steps in spans.items() if right / left < most)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    if models > 1:
        figure.legend(keys.values(), keys, loc="outside upper center", ncols=5, frameon=False)
    figure.set_size_inches(7.5, _LINE * y + 0.7 + 0.3 * (models > 1))
    return figure


def incidence_plot(words: RiskWords, curves: pd.DataFrame) -> Figure:
    """For each measure: its groups' cumulative incidence, their test, and the numbers at risk."""
    tests, top = words.risk.group_tests(), 100 * curves["incidence"].max()
    titles = [wrap(words.labels(measure), 4.2) for measure in tests]
    height = 4.3 + _LINE * max(title.count("\n") for title in titles)
    figure = plt.figure(figsize=(7.5, height * len(tests)), layout="constrained")
    parts = figure.subfigures(len(tests), 1, squeeze=False).flat
    for part, title, (measure, p) in zip(parts, titles, tests.items(), strict=True):
        ax, below = part.subplots(2, 1, height_ratios=[3.2, 1], sharex=True)
        groups = curves[curves["measure"] == measure].groupby("group", sort=False)
        own, labels = [curve for _, curve in groups], words.groups(measure, ranges=True)
        styles = zip(labels, PALETTE, _DASHES[-len(own) :], strict=False)
        for curve, (label, colour, dashes) in zip(own, styles, strict=True):
            x, y = curve["time"], 100 * curve["incidence"]
            ax.step(x, y, dashes, where="post", color=colour, label=label, linewidth=1.6)
        test = f"{sentence_case(words.test_of_curves)}, {p_value(p, prefix=True)}"
        ax.legend(title=test, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), reverse=True)
        ax.set_title(title, parse_math=False)
        ax.set(ylabel="Cumulative incidence (%)", ylim=(0, 1.05 * top), xticks=words.times)
        ax.set_xlabel(wrap(words.time_axis, 4.2), parse_math=False)
        ax.tick_params(labelbottom=True)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        _numbers_at_risk(below, own, words.groups(measure), words.times)
        ax.set_xlim(np.array([-0.06, 1.04]) * curves["time"].max())
    return figure


def _numbers_at_risk(
    ax: Axes, curves: list[pd.DataFrame], names: list[str], times: np.ndarray
) -> None:
    for row, curve in enumerate(curves):
        for time, count in incidence_at(curve, times)["at_risk"].items():
            ax.text(time, row, f"{count:,}", ha="center", va="center", size=9)
    ax.set_yticks(range(len(names)), names, size=9)
    ax.set_ylim(-0.5, len(names) - 0.5)
    ax.set_title("Number at risk", loc="left", size=9)
    ax.tick_params(length=0, labelbottom=False)
    ax.spines[:].set_visible(False)
