"""Figures of a survival analysis, and its results beside the paper's."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from neurovasc.manifest.published import published
from neurovasc.report.style import BLUE, GREY, ORANGE, PALETTE
from neurovasc.tables.survival import FollowUp

_FORMS = {"presence": "present", "per_sd": "per SD", "log_per_sd": "per SD of log(1 + x)"}


def beside_published(ratios: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """For each form: this run's hazard ratios and the P of their differences, then the paper's."""
    rows = []
    for form, part in ratios.groupby("form", sort=False):
        ours = {
            row.measure: f"{row.hazard_ratio:.2f} ({row.low:.2f}, {row.high:.2f})"
            for row in part.itertuples()
        }
        for row in differences[differences["form"] == form].itertuples():
            ours[f"P, {row.first} against {row.second}"] = f"{row.p:.2g}"
        names = {"manual": "manual", "automatic": "automatic", "p": "P, manual against automatic"}
        theirs = {name: published(f"bortsova.hr_{form}_{key}").text for key, name in names.items()}
        for source, values in (("this run", ours), ("published", theirs)):
            rows += [(_FORMS[form], source, *item) for item in values.items()]
    return pd.DataFrame(rows, columns=["form", "source", "measure", "value"])


def forest_plot(ratios: pd.DataFrame) -> Figure:
    """Hazard ratios with their intervals. An interval without an end runs off the axis."""
    figure, ax = plt.subplots(figsize=(7.5, 1 + 0.4 * len(ratios)))
    ends = ratios[["hazard_ratio", "low", "high"]].to_numpy(float)
    drawn = np.append(ends[(ends > 1e-3) & (ends < 1e3)], 1)
    left, right = drawn.min() / 1.15, drawn.max() * 1.15
    for y, row in enumerate(ratios.itertuples()):
        colour, marker = (BLUE, "s") if row.form == "presence" else (ORANGE, "o")
        ax.plot(np.clip([row.low, row.high], left, right), [y, y], color=colour, linewidth=2)
        ax.plot(row.hazard_ratio, y, marker, color=colour, markersize=7)
        text = f"{row.hazard_ratio:#.3g} ({row.low:#.3g}, {row.high:#.3g})"
        ax.text(1.02, y, text, va="center", transform=ax.get_yaxis_transform())
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set(xscale="log", xlim=(left, right), ylim=(len(ratios) - 0.5, -0.5))
    steps = (1, 1.2, 1.5, 2, 3, 4, 6, 8) if right / left < 8 else (1, 2, 5)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    labels = [f"{row.measure}, {_FORMS[row.form]}" for row in ratios.itertuples()]
    ax.set_yticks(range(len(ratios)), labels, parse_math=False)
    ax.set_xlabel("Hazard ratio with 95% bootstrap interval")
    return figure


def _groups(values: pd.Series) -> dict[str, np.ndarray]:
    """Each value if there are few; else zero apart, and the others in thirds."""
    if values.nunique() <= 4:
        return {f"{level:g}": (values == level).to_numpy() for level in sorted(set(values))}
    zero = (values == 0) & (values.min() == 0)
    thirds = pd.qcut(values[~zero], 3, labels=False, duplicates="drop")
    groups = {"0": zero.to_numpy()} if zero.any() else {}
    for _, part in values[~zero].groupby(thirds):
        groups[f"{part.min():.4g} to {part.max():.4g}"] = values.index.isin(part.index)
    return groups


def kaplan_meier_plot(follow_up: FollowUp, measures: pd.DataFrame, time_label: str) -> Figure:
    """One minus the Kaplan-Meier estimate by groups of each measure, without adjustment."""
    from lifelines import KaplanMeierFitter

    columns = min(measures.shape[1], 2)
    rows = -(-measures.shape[1] // columns)
    size = (4.6 * columns, 3.6 * rows)
    figure, axes = plt.subplots(rows, columns, figsize=size, sharey=True, squeeze=False)
    for ax, (name, values) in zip(axes.flat, measures.items(), strict=False):
        styles = zip(_groups(values).items(), PALETTE, ("-", "--", "-.", ":"), strict=False)
        for (label, chosen), colour, dashes in styles:
            event = follow_up.event[chosen]
            curve = KaplanMeierFitter().fit(follow_up.duration[chosen], event).cumulative_density_
            sns.lineplot(
                x=curve.index,
                y=curve.iloc[:, 0].to_numpy(),
                estimator=None,
                drawstyle="steps-post",
                color=colour,
                linestyle=dashes,
                label=f"{label}: {event.sum()} of {len(event)}",
                ax=ax,
            )
        ax.set_title(str(name), parse_math=False)
        ax.set_xlabel(f"Follow-up ({time_label})", parse_math=False)
        ax.set_ylabel("Share with an event")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend(title="Range of values: events of n", frameon=False, loc="upper left")
    axes[0, 0].set_ylim(0, min(1.02, 1.3 * axes[0, 0].get_ylim()[1]))  # room for the legends
    for ax in axes.flat[measures.shape[1] :]:
        ax.set_axis_off()
    return figure
