"""Lesions by volume and attenuation: one by one, and as Bortsova's Figures E5 to E7."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurovasc.icac.evaluation.lesions import Edges, lesion_groups
from neurovasc.report.style import GREEN, ORANGE, SKY
from neurovasc.report.words import number

_FEW_LESIONS = 1000  # beyond which large points would hide each other
_NUMBERED = 8  # a grid with more cells a side has no room for numbers in them

#: A grid's rows, the column to draw, and the column of P values to mark, if any.
Panel = tuple[pd.DataFrame, str, str | None]


def lesion_plot(lesions: pd.DataFrame) -> Figure:
    """A point for each found, missed and false lesion, in the colours of the viewer."""
    groups = lesion_groups(lesions)
    kinds = {
        "found": (groups["Reference"].query("shared_mm3 > 0"), GREEN, "o"),
        "missed": (groups["Missed"], SKY, "v"),
        "false": (groups["False"], ORANGE, "s"),
    }
    many = len(lesions) > _FEW_LESIONS
    dots: dict[str, Any] = {"s": 6 if many else 36, "alpha": 0.8, "lw": 0, "rasterized": many}
    figure, ax = plt.subplots(figsize=(7.5, 3.4))
    for name, (group, colour, marker) in kinds.items():
        label = f"{len(group):,} {name}"
        x, y = group["volume_mm3"], group["median_hu"]
        ax.scatter(x, y, color=colour, marker=marker, label=label, **dots)
    ax.set(xscale="log", xlabel="Volume of the lesion (mm³)", ylabel="Attenuation (HU)")
    ax.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def histogram_plot(histograms: pd.DataFrame, edges: Edges) -> Figure:
    """Figure E5. Reference and automatic lesions share a scale, as do false and missed ones."""
    figure, axes = plt.subplots(2, 2, figsize=(10.5, 9))
    for n, (name, part) in enumerate(histograms.groupby("lesions", sort=False)):
        pair = ["Reference", "Automatic"] if n < 2 else ["False", "Missed"]
        top = np.fmax(histograms.loc[histograms["lesions"].isin(pair), "percent"].max(), 0.1)
        label = f"% of {'reference' if n < 2 else str(name).lower()} volume"
        cells = _cells(part, "percent").replace(0, np.nan)
        _heat(axes.flat[n], cells, edges, label, cmap="viridis", vmin=0, vmax=top)
        axes.flat[n].set_title(f"{name} lesions")
    return figure


def grid_plot(panels: Mapping[str, Panel], edges: Edges, *, below: bool = False) -> Figure:
    """Two panels a row. Those with P values are differences: ** marks P < .05, and * P < .1.

    With ``below``, each cell is named by where its bins end, and not by where they start.
    """
    rows = -(-len(panels) // 2)
    figure, axes = plt.subplots(rows, 2, figsize=(10.5, 4.5 * rows), squeeze=False)
    ratios = _finite([part[column] for part, column, p in panels.values() if not p])
    differences = _finite([part[column] for part, column, p in panels.values() if p])
    # A scale of at least 0.1, so that colours do not blow up differences in the third decimal.
    reach, spare = max(np.abs(differences).max(), 0.05), max(0.1 - np.ptp(ratios), 0) / 2
    for ax, (title, (part, column, p)) in zip(axes.flat, panels.items(), strict=False):
        cells = _cells(part, column).replace([np.inf, -np.inf], np.nan)
        if p:
            stars = _cells(part, p).map(lambda p: "**" if p < 0.05 else "*" if p < 0.1 else "")
            if len(cells) <= _NUMBERED:
                stars = cells.map(lambda value: number(value, 2)) + "\n" + stars
            style: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
            style |= {"annot": stars, "fmt": "", "annot_kws": {"size": 11 - len(cells) // 4}}
        else:
            style = {"cmap": "viridis", "vmin": ratios.min() - spare, "vmax": ratios.max() + spare}
            style |= {"annot": len(cells) <= _NUMBERED, "fmt": ".2f"}
        label = "Difference in hazard ratio" if p else "Hazard ratio per SD"
        _heat(ax, cells, edges, label, below, **style)
        ax.set_title(title)
    return figure


def pair(title: str, grid: pd.DataFrame) -> dict[str, Panel]:
    """The panels of one grid: its hazard ratios, and their difference from the reference's."""
    return {
        title: (grid, "hazard_ratio", None),
        "Minus that of the whole reference": (grid, "difference", "p"),
    }


def _finite(columns: list[pd.Series]) -> np.ndarray:
    values = np.concatenate([np.empty(0), *columns])
    return values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)


def _cells(part: pd.DataFrame, column: str) -> pd.DataFrame:
    return part.pivot(index="hu_percentile", columns="volume_percentile", values=column)


def _heat(
    ax: Axes, cells: pd.DataFrame, edges: Edges, label: str, below: bool = False, **style: Any
) -> None:
    def ticks(values: np.ndarray) -> list[str]:
        pairs = zip(values[1:], edges.percentiles[1:], strict=True)
        names = [
            f"{value:.3g} ({level:g})" if value < 999 else f"{value:.0f} ({level:g})"
            for value, level in pairs
        ]
        return [*names, "any"] if below else ["lowest", *names]

    names = {"xticklabels": ticks(edges.volume_mm3), "yticklabels": ticks(edges.median_hu)}
    sns.heatmap(cells, ax=ax, cbar_kws={"label": label}, **names, **style)
    side = "below" if below else "from"
    ax.set(xlabel=f"Volume {side}, mm³ (percentile)", ylabel=f"Attenuation {side}, HU (percentile)")
    ax.set_facecolor("#EEEEEE")
    ax.invert_yaxis()
    ax.tick_params(labelsize=8)
    ax.tick_params("x", labelrotation=90)
    ax.tick_params("y", labelrotation=0)
