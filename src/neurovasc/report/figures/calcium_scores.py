"""Figures of calcium scores: curves, folds, the smoothing search and example slices."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from neurovasc.icac import CALCIUM_WINDOW
from neurovasc.icac.evaluation.scores import crop_to_calcium
from neurovasc.image import Image, reorient
from neurovasc.report.figures.slices import image_grid, three_kinds, tile
from neurovasc.report.style import BLUE, GREEN, GREY, ORANGE, wrap

#: A title, a scan, and its outlines by label.
Panel = tuple[str, Image, Mapping[str, Image]]


def curve_plot(curves: Mapping[str, pd.DataFrame], summary: pd.DataFrame) -> Figure:
    """Bortsova's Figure 3. Dots are the groups of ``summary`` named Model; stars, observer 2."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4))
    # A second observer who read every scan would repeat the first curve and its dot.
    everyone, *subsets = curves.values()
    is_repeat = any(everyone.equals(subset) for subset in subsets)
    for (name, curve), colour, line in zip(
        curves.items(), (BLUE,) if is_repeat else (BLUE, GREEN), ("-", "--"), strict=False
    ):
        left.plot(100 * curve["recall"], 100 * curve["precision"], line, color=colour, label=name)
        right.plot(curve["fpv_mm3"], 100 * curve["participant_recall"], line, color=colour)
    marks = {
        "Model": ("o", BLUE, 7),
        "Model on the scans of observer 2": ("o", GREEN, 5),
        "Observer 2": ("*", ORANGE, 14),
    }
    if is_repeat:
        del marks["Model on the scans of observer 2"]
    values, widest = summary.set_index(["group", "measure"])["value"], 1.0
    for name, (marker, colour, size) in marks.items():
        if name in values:
            own, style = values[name], {"color": colour, "markersize": size, "clip_on": False}
            left.plot(own["Recall, %"], own["Precision, %"], marker, label=name, **style)
            right.plot(own["FPV with ICAC, mm³"], own["Recall with ICAC, %"], marker, **style)
            widest = np.fmax(widest, own["FPV with ICAC, mm³"])
    left.set(xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, 100), ylim=(0, 101))
    left.set_title("Precision and recall, all voxels")
    # At the lowest cut-offs all bone is false calcium, which would flatten the rest.
    right.set(xlabel="False positive volume (mm³)", ylabel="Recall (%)", ylim=(0, 101))
    right.set(xlim=(0, 5 * widest), title="FROC, mean of scans with calcium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def fold_plot(folds: pd.DataFrame) -> Figure:
    """A dot for each fold: the percentages on the left, the false volumes on the right."""
    figure, axes = plt.subplots(1, 2, figsize=(9, 2.4))
    panels = {
        "%": ["Recall, %", "Precision, %", "Recall with ICAC, %"],
        "mm³": ["FPV with ICAC, mm³", "FPV without ICAC, mm³"],
    }
    for ax, (unit, measures) in zip(axes, panels.items(), strict=True):
        sns.stripplot(
            folds, x="value", y="measure", order=measures, jitter=False, size=7, alpha=0.6, ax=ax
        )
        ax.set_yticks(range(len(measures)), [name.rsplit(",", 1)[0] for name in measures])
        ax.set(xlabel=unit, ylabel="")
    return figure


def sigma_plot(search: pd.DataFrame, chosen: float) -> Figure:
    """The scores of the tuning scans against the smoothing."""
    figure, ax = plt.subplots(figsize=(8, 3.2))
    long = search.melt("sigma", var_name="measure").replace(", %$", "", regex=True)
    sns.lineplot(long, x="sigma", y="value", hue="measure", style="measure", markers=True, ax=ax)
    ax.axvline(chosen, color=GREY, linestyle=":", label="Chosen")
    ax.set(xlabel="Sigma (pixels of the aligned grid)", ylabel="Score (%)", ylim=(0, 102))
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def slice_plot(rows: Sequence[Sequence[Panel]], centres: Sequence[Image]) -> Figure:
    """Rows of axial close-ups. Each row shows the fullest slice of its mask in ``centres``."""
    tiles = [
        [tile(scan, wrap(title, 2.7), contours=contours, at=at) for title, scan, contours in row]
        for row, at in zip(rows, map(_fullest, centres), strict=True)
    ]
    return image_grid(tiles, window=CALCIUM_WINDOW, size_mm=50)


def example_plot(examples: Mapping[str, Mapping[str, Image]]) -> Figure:
    """A column for each of an evaluation's ``examples``: bare, then with its kinds of voxel."""
    bare, marked = [], []
    for title, images in examples.items():
        scan, reference = images["scan"], images["Reference"]
        masks = crop_to_calcium({"reference": reference, "prediction": images["Automatic"]}, scan)
        at, kinds = _fullest(reference), three_kinds(masks["reference"], masks["prediction"])
        bare.append(tile(scan, wrap(title, 2.7), at=at))
        marked.append(tile(scan, at=at, contours=kinds))
    return image_grid([bare, marked], window=CALCIUM_WINDOW, size_mm=50, filled=True)


def _fullest(mask: Image) -> np.ndarray:
    mask = reorient(mask)
    if not mask.array.any():
        return mask.grid.centre
    level = mask.array.sum(axis=(1, 2)).argmax()
    marked = np.argwhere(mask.array[level])
    return mask.grid.to_points([level, *(marked.min(axis=0) + marked.max(axis=0)) / 2])
