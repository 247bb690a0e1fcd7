"""Figures of the shipped models on real heads."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from neurovasc.image import Image
from neurovasc.report.cuts import telling_points
from neurovasc.report.figures.slices import PLANES, image_grid, tile
from neurovasc.report.style import GREY

_BONE_WINDOW = (-200.0, 800.0)
_BRAIN_WINDOW = (-100.0, 300.0)


def volumes_figure(trials: pd.DataFrame) -> Figure:
    """Found against true volume, and the volume reported in bare heads, by slice thickness."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4))
    trials = trials.assign(Slices=trials["thickness_mm"].map("{:g} mm".format))
    added, bare = trials[~trials["bare"]], trials[trials["bare"]]
    sns.scatterplot(added, x="reference_mm3", y="found_mm3", hue="Slices", s=22, ax=left)
    top = 1.3 * added[["reference_mm3", "found_mm3"]].max(axis=None)
    left.plot([0, top], [0, top], color=GREY, linewidth=0.8, zorder=0)
    left.set_xscale("symlog", linthresh=10)
    left.set_yscale("symlog", linthresh=10)
    left.set(xlim=(-1, top), ylim=(-1, top), xlabel="True volume (mm³)", ylabel="Found (mm³)")
    sns.stripplot(bare, x="Slices", y="found_mm3", hue="head", dodge=True, jitter=False, ax=right)
    right.set(ylabel="Reported in a head without calcium (mm³)")
    right.legend(title="Left-out head")
    return figure


def siphons_figure(
    rows: Mapping[str, tuple[Image, Mapping[str, Image], np.ndarray]], count: int = 4
) -> Figure:
    """Axial cuts round the point of each named ``(scan, masks, point)``.

    They pass through one mask, or through the difference of two.
    """
    tiles = []
    for name, (scan, masks, middle) in rows.items():
        telling = np.logical_xor.reduce([mask.array for mask in masks.values()])
        marked = next(iter(masks.values())).with_array(telling)
        points = list(telling_points(marked, "axial", count))
        points += [middle + np.array([0, 0, 4 - 4 * k]) for k in range(count - len(points))]
        normal = scan.grid.affine[:3, 0] / scan.grid.spacing[0]
        heights = sorted((np.array(points) - middle) @ normal)
        tiles.append([tile(scan, at=middle + h * normal, contours=masks) for h in heights])
        tiles[-1][0]["title"] = name
    return image_grid(tiles, window=_BONE_WINDOW, size_mm=56)


def cavities_figure(rows: Mapping[str, tuple[Image, Image]]) -> Figure:
    """Three planes through each named ``(scan, cavity)``."""
    tiles: list[list] = [[] for _ in PLANES]
    for name, (scan, cavity) in rows.items():
        at = cavity.grid.to_points(np.argwhere(cavity.array).mean(axis=0))
        for row, plane, title in zip(tiles, PLANES, (name, None, None), strict=True):
            row.append(tile(scan, title, plane=plane, at=at, contours={"cavity": cavity}))
    return image_grid(tiles, window=_BRAIN_WINDOW, size_mm=230)
