"""The figures and the table of the visual review."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurovasc.icac import CALCIUM_WINDOW
from neurovasc.icac.evaluation.grades import GRADES
from neurovasc.icac.evaluation.review import Region
from neurovasc.image import Grid, Image
from neurovasc.manifest.published import published_table
from neurovasc.report.figures.slices import image_grid, tile
from neurovasc.report.style import BLUE, GREY, ORANGE


def region_plot(regions: Sequence[Region], size_mm: float) -> Figure:
    """The target slice of each region, bare and with either contour, still blinded."""
    tiles = []
    for region in regions:
        _, rows, columns = region.scan.shape
        grid = Grid.axial((1, rows, columns), (1, size_mm / rows, size_mm / columns))
        scan, *masks = (Image(a[[region.target]], grid) for a in (region.scan, *region.by_colour()))
        named = zip(("One contour", "The other"), masks, strict=True)
        outlined = [tile(scan, name, contours={"contour": mask}) for name, mask in named]
        tiles.append([tile(scan, "Scan"), *outlined])
    return image_grid(tiles, window=CALCIUM_WINDOW)


def grade_plot(counts: pd.DataFrame) -> Figure:
    """Bars of the five grades, for each subset of ``count_grades``."""
    figure, axes = plt.subplots(1, 3, figsize=(8.5, 2.4), sharey=True, sharex=True)
    names, colours = list(GRADES.values()), [ORANGE, ORANGE, GREY, BLUE, BLUE]
    for ax, subset in zip(axes, counts, strict=True):
        bars = counts.loc[names, subset]
        sns.barplot(x=bars, y=names, hue=names, palette=colours, legend=False, ax=ax)
        ax.set(title=subset, xlabel="Regions")
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def beside_published(counts: pd.DataFrame) -> pd.DataFrame:
    """Table 3 as the paper prints it, with the paper's column after each of this run's."""
    printed, columns = published_table("bortsova.table3"), {}
    for subset, (n, *grades, p) in counts.items():
        cells = [f"{count:.0f} ({count / max(n, 1):.1%})" for count in grades]
        columns[subset] = [f"{n:.0f}", *cells, "none" if pd.isna(p) else f"{p:.2g}"]
        columns[f"{subset}, published"] = list(printed[subset])
    return pd.DataFrame(columns, counts.index.rename("grade"))
