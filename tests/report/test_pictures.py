import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovasc.image import Grid, Image
from neurovasc.report import cuts
from neurovasc.report.figures import slices
from neurovasc.report.figures.flow import flow_chart
from neurovasc.report.pages.viewer import surface

SPOT = (12.0, -8.0, 6.0)  # left, front, top


def ball(radius=3.0, grid=None):
    grid = grid or Grid.axial((21, 81, 121), (2.0, 0.5, 0.5))
    points = grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Image(np.linalg.norm(points - SPOT, axis=-1) <= radius, grid)


def shuffled(image, order, flips):
    grid = Grid(tuple(image.grid.shape[i] for i in order), image.grid.affine[:, [*order, 3]])
    return Image(image.array.transpose(order), grid).crop(
        tuple(slice(None, None, f) for f in flips)
    )


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_cuts_are_radiological_in_any_axis_order(order, flips):
    mask = shuffled(ball(), order, flips)
    # From the top left corner, in mm: the field is 60.5 wide, 40.5 deep and 42 high.
    expected = {"axial": (12.25, 42.25), "coronal": (15, 42.25), "sagittal": (15, 12.25)}
    for plane, place in expected.items():
        grid = cuts.cut_grid(mask, plane, cuts.telling_points(mask, plane)[0])
        middle = np.argwhere(cuts.sample(mask, grid)[0]).mean(axis=0)
        assert (middle + 0.5) * grid.spacing[1:] == pytest.approx(place, abs=0.3)


def test_an_outline_from_another_grid_lies_on_the_object():
    scan = ball().with_array(ball().array * 400.0)
    cropped = ball(grid=Grid.axial((30, 30, 30), 0.3, SPOT))
    ax = plt.subplot()
    picture = slices.draw_slice(ax, scan, contours={"method": cropped})
    corners = np.concatenate(ax.collections[0].get_segments())
    assert corners.mean(axis=0) == pytest.approx((42.25, 12.25), abs=0.3)
    assert np.ptp(corners, axis=0) == pytest.approx((6, 6), abs=0.6)
    assert picture.get_extent() == pytest.approx([0, 60.5, 40.5, 0])
    assert [text.get_text() for text in ax.texts] == ["R", "L"]


def test_a_speck_survives_on_a_coarser_grid():
    speck = Image(np.ones((1, 1, 1), bool), Grid.axial((1, 1, 1), 0.2, (0.7, 0.7, 0.7)))
    assert cuts.cover(speck, Grid.axial((5, 5, 5), 2)).array.sum() == 1


def test_a_flow_chart_adds_up():
    figure = flow_chart([("Scans", 2319), ("Used $", 2300, {"failed": 16, "never": 0})])
    texts = [text.get_text() for text in figure.axes[0].texts if text.get_text()]
    assert texts == ["Scans\nn = 2,319", "16 failed\n3 other", "Used $\nn = 2,300"]


@pytest.mark.parametrize("most", [100_000, 1500])
def test_a_surface_lies_round_its_mask(most):
    points, triangles = surface(ball(5, Grid.axial((40, 40, 40), 0.4, SPOT)), most)
    assert len(triangles) <= 1.3 * most
    assert points.mean(axis=0) == pytest.approx(SPOT, abs=0.3)
    assert np.linalg.norm(points - SPOT, axis=1).mean() == pytest.approx(5, abs=0.5)
