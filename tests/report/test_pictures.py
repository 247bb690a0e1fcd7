from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageColor

from neurovasc.image import Grid, Image, Segmentation
from neurovasc.report import cuts
from neurovasc.report.figures import slices
from neurovasc.report.figures.flow import flow_chart
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.report.pages.viewer import surface, viewer
from neurovasc.report.style import PREDICTION

SPOT = (12.0, -8.0, 6.0)  # left, front, top
TITLE = "<script>alert(1)</script>"
FACTS = {"model": "ab12", "limits": ["A & B"]}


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


@pytest.mark.parametrize("radius", [3, -1])
def test_the_report_stands_alone_and_keeps_text_as_text(tmp_path, browser, radius):
    mask = ball(radius)
    scan = mask.with_array(mask.array * 400.0)
    found = Segmentation(mask, scan, (0, 500), {"volume_mm3": mask.volume}, 0.5, ("<b>note</b>",))
    write_scan_report(tmp_path, found, TITLE, FACTS)

    thumbnail = np.asarray(Pillow.open(tmp_path / "thumbnail.png"))
    assert (thumbnail == ImageColor.getrgb(PREDICTION)).all(axis=-1).any() == (radius > 0)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    assert all(part in text for part in (TITLE, "<b>note</b>", "A & B", "ab12"))
    assert (f"{mask.volume:.1f} mm³" in text) if radius > 0 else ("mask is empty" in text)
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0)")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert str(tmp_path) not in page.content()
    page.uncheck("#show")
    assert not page.locator(".overlay").first.is_visible()
    page.close()


@pytest.mark.parametrize("most", [100_000, 1500])
def test_a_surface_lies_round_its_mask(most):
    points, triangles = surface(ball(5, Grid.axial((40, 40, 40), 0.4, SPOT)), most)
    assert len(triangles) <= 1.3 * most
    assert points.mean(axis=0) == pytest.approx(SPOT, abs=0.3)
    assert np.linalg.norm(points - SPOT, axis=1).mean() == pytest.approx(5, abs=0.5)


def test_the_viewer_scrolls_hides_and_turns_offline(tmp_path, browser):
    mask = ball()
    shown = viewer(
        mask.with_array(mask.array * 400.0), {"</script>": mask}, window=(0, 500), tree=True
    )
    path = tmp_path / "page.html"
    path.write_text(f'<meta charset="utf-8">{shown._repr_html_()}', encoding="utf-8")
    page, errors = browser.new_page(viewport={"width": 700, "height": 1200}, offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())

    def outlined():
        shot = Pillow.open(
            BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 700, "height": 500}))
        )
        red, _, blue = np.asarray(shot.convert("RGB"), int).T
        return (red - blue > 120).sum()

    widest = outlined()
    page.mouse.move(350, 250)
    page.mouse.wheel(0, 100)
    page.get_by_text("z = 4.0 mm").wait_for()
    assert 0 < outlined() < widest
    page.get_by_text("Overlay off").click(force=True)
    assert outlined() == 0
    page.mouse.move(300, 800)
    page.mouse.down()
    page.mouse.move(420, 800, steps=3)
    page.mouse.up()
    page.wait_for_function("document.querySelectorAll('.nv-plot')[1].layout.scene.camera.eye.x")
    assert not errors
    page.close()
