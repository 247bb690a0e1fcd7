import matplotlib.pyplot as plt
import numpy as np
import pytest

from neurovasc.image import Grid, Image
from neurovasc.report.figures.calcium_scores import example_plot


def test_examples_outline_found_missed_and_false_calcium_of_masks_on_other_grids():
    grid = Grid.axial((5, 60, 60), 1.0)
    scan = Image(np.full(grid.shape, 300, np.float32), grid)
    drawn, marked = np.zeros((2, *grid.shape), bool)
    drawn[2, 28:32, 20:30], marked[2, 28:32, 27:32] = True, True
    reference = Image(drawn, grid).crop((slice(1, 4), slice(25, 35), slice(18, 31)))
    images = {"scan": scan, "Reference": reference, "Automatic": Image(marked, grid)}
    figure = example_plot({"Best": images})
    widths = {
        lines.get_label(): np.ptp(np.vstack(lines.get_segments())[:, 0])
        for lines in figure.axes[1].collections
    }
    plt.close(figure)
    assert widths == pytest.approx({"missed": 7, "found": 3, "false": 2}, abs=0.01)
