"""The built book in a real browser, opened from disk."""

import re
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlparse

import pytest
from bs4 import BeautifulSoup

from neurovasc.resources import ROOT

BOOK = (ROOT / "_build/html").resolve()
pytestmark = pytest.mark.skipif(not BOOK.is_dir(), reason="needs the book: run `make book`")
DESKTOP, PHONE = 1280, 390

# Jumps to each place. It must be in sight, hold text or a picture, and not be folded away.
PLACES_NOT_SHOWN = """places => places.filter(place => {
    location.hash = place;
    const landed = document.querySelector(":target"), box = landed?.getBoundingClientRect();
    return !(
        landed?.checkVisibility({visibilityProperty: true}) && box.width && box.height
        && (landed.innerText.trim() || landed.querySelector("img"))
        && !landed.closest("details")
    );
})"""


def pages():
    return sorted([*BOOK.glob("book/**/*.html"), *BOOK.glob("notebooks/*.html")])


@pytest.fixture
def page(browser):
    """A tab that gathers script errors and failed requests, and lets nothing off the machine."""
    tab = browser.new_page()
    tab.problems = []
    tab.route("http*://**", lambda route: route.abort())
    tab.on("pageerror", lambda error: tab.problems.append(f"{tab.url}: {error}"))
    tab.on("requestfailed", lambda request: tab.problems.append(f"{tab.url}: {request.url}"))
    yield tab
    tab.close()


def test_every_link_leads_somewhere_and_every_picture_has_alt_text():
    soups = {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in pages()}
    anchors = {path: {tag["id"] for tag in soup.select("[id]")} for path, soup in soups.items()}
    for path in BOOK.glob("source/*.html"):
        anchors[path] = set(re.findall(r' id="([^"]+)"', path.read_text(encoding="utf-8")))
    assert len(soups) > 40
    wrong = []
    for path, soup in soups.items():
        wrong += [f"{path.name}: shows a local path"] * (str(ROOT) in soup.text)
        wrong += [f"{path.name}: no alt text" for image in soup("img") if not image.get("alt")]
        for link in (urlparse(tag["href"]) for tag in soup.select("a[href]")):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            lost = link.fragment and unquote(link.fragment) not in anchors.get(target, ())
            if not link.scheme and (lost or not target.exists()):
                wrong.append(f"{path.name}: {link.geturl()}")
    assert wrong == []


def assert_fits_desktop_and_phone(frame):
    if frame.locator(".math").count():
        frame.wait_for_selector("mjx-container", state="attached")
        assert frame.locator("mjx-merror").count() == 0, frame.url
    assert frame.evaluate("[...document.images].every(i => i.naturalWidth > 0)"), frame.url
    for width in (DESKTOP, PHONE):
        set_width(frame, width)
        fits = f"innerWidth == {width} && document.documentElement.scrollWidth <= {width}"
        frame.wait_for_function(fits, polling=20, timeout=10_000)
        # A phone scrolls tables of numbers sideways. A laptop must show every column.
        tables = ".nv-table, .pst-scrollable-table-container"
        whole = "div.math, :has(> .nv-cards)" if width == PHONE else tables
        cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth + 3).length"
        assert frame.eval_on_selector_all(whole, cut_off) == 0, (frame.url, width)


def set_width(frame, width):
    frame.page.evaluate(f"document.querySelector('iframe').width = {width}")


def test_every_page_fits_the_screen_and_shows_what_the_ledger_links_to(page, tmp_path):
    """Each page is loaded once, into a frame that is laid out but not painted, to save time."""
    page.goto((BOOK / "book/ledger.html").as_uri())
    links = page.eval_on_selector_all(".nv-ledger a[href*='#']", "all => all.map(a => a.href)")
    assert len(links) > 200
    chapters = {path.as_uri() for path in pages()}
    places = {address: set() for address in chapters}
    for address, place in map(urldefrag, links):
        places.setdefault(address, set()).add(place)

    (tmp_path / "frame.html").write_text('<iframe height=900 style="visibility: hidden"></iframe>')
    page.goto((tmp_path / "frame.html").as_uri())
    frame = page.frames[1]
    for address in sorted(places):
        set_width(frame, DESKTOP)
        frame.goto(address)
        assert frame.evaluate(PLACES_NOT_SHOWN, sorted(places[address])) == [], address
        if address in chapters:
            assert_fits_desktop_and_phone(frame)
    assert page.problems == []


def test_a_picture_opens_at_full_size_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((BOOK / "notebooks/icac_method.html").as_uri())
    page.locator("#figure-unet img").click()
    assert page.locator("dialog.nv-enlarged img").bounding_box()["width"] > 800
    page.keyboard.press("Escape")
    assert not page.locator("dialog.nv-enlarged").is_visible()


@pytest.mark.parametrize(("word", "chapter"), [("Hessian", "vessels_method"), ("Dice", "primer")])
def test_search_ranks_the_chapter_that_explains_a_word_first(page, word, chapter):
    page.goto((BOOK / "search.html").as_uri() + f"?q={word}")
    page.get_by_text("Search finished").wait_for()
    links = page.eval_on_selector_all("#search-results li > a", "all => all.map(a => a.pathname)")
    found = [Path(link).stem for link in links]
    assert next(name for name in found if name != "glossary") == chapter
    assert page.problems == []


@pytest.mark.parametrize("name", ["vessels_method", "icac_method"])
def test_the_viewer_scrolls_and_hides_its_overlay(page, name):
    page.goto((BOOK / f"notebooks/{name}.html").as_uri())
    pane = page.locator(".nv-slices[data-state=ready] [data-plane=axial]").first
    canvas, before = pane.locator("canvas"), pane.locator("output").inner_text()
    canvas.click()
    with_overlay = canvas.screenshot()
    page.keyboard.press("m")
    assert canvas.screenshot() != with_overlay
    page.keyboard.press("ArrowDown")
    assert pane.locator("output").inner_text() != before
    assert page.problems == []
