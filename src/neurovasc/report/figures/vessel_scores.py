"""Figures of vessel scores: Meijs et al.'s boxplots, and where two masks differ."""

from collections.abc import Mapping
from textwrap import fill

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from neurovasc.image import Image
from neurovasc.metrics.space import marked_grid, on_one_grid, place
from neurovasc.report.cuts import PLANES
from neurovasc.report.figures.slices import draw_projection, image_grid, tile
from neurovasc.report.style import BLUE, GREEN, ORANGE, PREDICTION, REFERENCE


def box_plot(groups: Mapping[str, pd.DataFrame], columns: Mapping[str, str], label: str) -> Figure:
    """Boxes and single cases: a place for each group, and in it a box for each named column."""
    values = pd.concat(
        part[list(columns.values())].set_axis(list(columns), axis=1).melt().assign(group=name)
        for name, part in groups.items()
    ).reset_index(drop=True)
    figure, ax = plt.subplots(figsize=(max(2.5 + 1.1 * len(groups), 5.2), 3.6))
    shared = {"data": values, "x": "group", "y": "value", "hue": "variable", "ax": ax}
    shared |= {"order": list(groups), "palette": [BLUE, ORANGE][: len(columns)], "legend": False}
    if values["value"].notna().any():
        sns.boxplot(**shared, fill=False, gap=0.2, showfliers=False, linewidth=1, dodge=True)
        sns.stripplot(
            **shared, dodge=True, jitter=False, size=4, alpha=0.5, rasterized=len(values) > 400
        )
    handles = [Patch(color=c, label=n) for n, c in zip(columns, (BLUE, ORANGE), strict=False)]
    names = [f"{fill(name, 12)}\nn = {len(part)}" for name, part in groups.items()]
    ax.set_xticks(range(len(groups)), names)
    ax.set(xlabel="", ylabel=label, xlim=(-0.5, len(groups) - 0.5))
    if len(handles) > 1:
        figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def difference_plot(masks: Mapping[str, Image]) -> Figure:
    """Projections of what ``reference`` and ``prediction`` share, and of what only one has.

    With a ``region``, only what lies inside it is drawn.
    """
    images = on_one_grid(masks)
    inside = images["region"].array > 0 if "region" in images else True
    grid = images["reference"].grid
    drawn, found = (Image(images[n].array & inside, grid) for n in ("reference", "prediction"))
    grid = marked_grid(grid, [drawn, found])
    a, b = place(drawn, grid).array, place(found, grid).array
    layers = {
        "Found": (a & b, GREEN),
        "Missed": (a & ~b, REFERENCE),
        "False": (b & ~a, PREDICTION),
    }
    tiles = []
    for name, (mask, colour) in layers.items():
        image, cmap = Image(mask, grid), sns.blend_palette(["black", colour], as_cmap=True)
        tiles.append([tile(image, f"{name}, {plane}", plane=plane, cmap=cmap) for plane in PLANES])
    return image_grid(tiles, draw_projection, window=(0, 1))
