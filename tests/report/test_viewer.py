"""The report, its thumbnail, and the viewer that it shares with the book."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from PIL import ImageColor
from skimage.measure import block_reduce
from support.pages import press
from support.results import GRID, LESIONS, toy_result, toy_scan

from neurovasc.image import Grid, Image, Segmentation, reorient
from neurovasc.report.pages import slice_viewer, viewer
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.report.style import PREDICTION

TITLE = "<script>alert(1)</script>"
FACTS = {"model": "ab12", "limits": ["A & B"]}


def show(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("[data-state=ready]")


def pixels(page, plane, colour):
    """How many pixels of a pane have a colour, and their mean place as shares of the pane."""
    script = """(canvas, rgb) => {
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        let n = 0, x = 0, y = 0;
        for (let i = 0; i < width * height; i++) {
            if (rgb.some((part, c) => data[4 * i + c] !== part)) continue;
            n += 1, x += i % width / width, y += i / width / height;
        }
        return [n, x / n, y / n];
    }"""
    return page.locator(f"[data-plane={plane}] canvas").evaluate(
        script, [*ImageColor.getrgb(colour)]
    )


def test_the_report_shows_every_lesion_where_it_is(page, tmp_path):
    # Stored in another axis order, and upside down.
    turned = reorient(toy_scan(0), Grid(GRID.shape, GRID.affine[:, [2, 0, 1, 3]] * [1, -1, 1, 1]))
    write_scan_report(tmp_path, toy_result(turned), TITLE, FACTS)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, tmp_path / "report.html")
    assert all(part in page.inner_text("body") for part in (TITLE, "A & B", "ab12", "111.0 mm³"))
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert str(tmp_path) not in page.content()

    page.check("[name=filled]")
    page.get_by_label("Show lesion 3").click()  # left, to the back, and low
    _, across, down = pixels(page, "axial", PREDICTION)
    assert across > 0.55 and down == pytest.approx(21 / 32, abs=0.02)
    assert pixels(page, "coronal", PREDICTION)[2] == pytest.approx(1 - 3.5 / 10, abs=0.02)
    _, across, down = pixels(page, "sagittal", PREDICTION)
    assert across > 0.55 and down > 0.55
    size = pixels(page, "axial", PREDICTION)[0]
    press(page, "+")
    assert pixels(page, "axial", PREDICTION)[0] == pytest.approx(1.5**2 * size, rel=0.15)
    press(page, "m")
    assert pixels(page, "axial", PREDICTION)[0] == 0
    # A narrow window below the lesion's 150 HU shows it white, and one above it black.
    page.fill("[name=width]", "10")
    page.fill("[name=level]", "110")
    bright = pixels(page, "axial", "white")[0]
    page.fill("[name=level]", "190")
    assert bright - pixels(page, "axial", "white")[0] > size / 3


@pytest.mark.parametrize(("count", "rows"), [(0, 2), (3, 3), (9, 4)])
def test_a_thumbnail_outlines_each_lesion_in_a_tile_of_its_own(tmp_path, count, rows):
    specks = {200 + n: np.s_[n, 3 + 2 * n, 4 + 4 * n] for n in range(count)}
    write_scan_report(tmp_path, toy_result(toy_scan(0, specks)), "", {})
    sheet = np.asarray(Pillow.open(tmp_path / "thumbnail.png").convert("RGB"))
    marked = (sheet == ImageColor.getrgb(PREDICTION)).all(axis=-1)
    tiles = block_reduce(marked, 256, np.any)
    assert tiles.shape == (rows, 4) and tiles.ravel()[6 : 6 + count].all()
    assert tiles.any() == (count > 0)
    assert ("mask is empty" in (tmp_path / "report.html").read_text("utf-8")) == (count == 0)


def test_a_4d_report_names_its_picture_and_explains_its_figures(page, tmp_path, monkeypatch):
    monkeypatch.setattr(slice_viewer, "MAX_VOXELS", 4000)
    scan = toy_scan(0)
    values = {"volume_mm3": None, "time_points": 19, "motion_left_mm": 0.1, "candidates": 12345}
    found = Segmentation(scan.with_array(scan.array > 130), scan, (0, 150), values)
    write_scan_report(tmp_path, found, "", {})
    show(page, tmp_path / "report.html")
    text = page.inner_text("body")
    assert "temporal variance (WTV)" in text and "2.00 × 2.00 × 3.00 mm: each is" in text
    assert "0.1 mm\tHow far the edges of bone" in text and "12345" not in text
    page.uncheck("#show")
    assert not page.locator(".overlay").first.is_visible()


@given(st.tuples(*[st.integers(1, 12)] * 3), st.integers(1, 500))
def test_a_picture_too_large_for_a_page_keeps_its_brightest_voxels_in_place(shape, most):
    image = Image(np.random.default_rng(0).random(shape), Grid.axial(shape, (2, 1, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slice_viewer, "MAX_VOXELS", most)
        small = slice_viewer.fit_to_page(image)
    steps = np.round(small.grid.spacing / image.grid.spacing).astype(int)
    assert small.array.size <= most
    assert np.array_equal(small.array, block_reduce(image.array, tuple(steps), np.max))
    brightest = image.grid.to_points(np.unravel_index(image.array.argmax(), shape))
    assert (
        small.array[tuple(np.round(small.grid.to_indices(brightest)).astype(int))]
        == image.array.max()
    )


def test_the_books_viewer_tells_found_missed_and_false_and_traps_no_scroll(page, tmp_path):
    scan, (method, reference) = toy_scan(0), np.zeros((2, *GRID.shape), bool)
    method[LESIONS[450]] = reference[4:6, 8:11, 31:37] = True
    masks = {"</script>": scan.with_array(method), "reference": scan.with_array(reference)}
    shown = viewer.viewer(scan, masks, window=(0, 500), tree=True)
    path = tmp_path / "page.html"
    path.write_text(f'<meta charset="utf-8">{shown.html}<p style="height: 200vh">', "utf-8")
    page.set_viewport_size({"width": 390, "height": 700})
    show(page, path)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    false, found, missed = (
        pixels(page, "axial", c) for c in (viewer.FALSE, viewer.FOUND, viewer.MISSED)
    )
    assert false[1] < found[1] < missed[1]
    assert [found[0], missed[0]] == pytest.approx([3 * false[0]] * 2, rel=0.25)

    place = page.locator("[data-plane=axial] output")
    page.locator("[data-plane=axial] canvas").hover()
    page.mouse.wheel(0, 50)
    page.wait_for_function("scrollY > 0")
    assert place.inner_text() == "5 / 10"
    page.locator("[data-plane=axial] canvas").click()
    page.mouse.wheel(0, 50)
    place.get_by_text("4 / 10").wait_for()

    page.get_by_text("Click, then drag").scroll_into_view_if_needed()
    page.wait_for_timeout(100)  # a scroll puts the cover back
    page.get_by_text("Click, then drag").click()
    page.mouse.down()
    page.mouse.move(320, 400, steps=3)
    page.mouse.up()
    page.wait_for_function("document.querySelector('.nv-plot').layout.scene.camera.eye.x")
