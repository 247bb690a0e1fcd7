"""Both round trips in a real browser: page, keys and mouse, saved file, analysis."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image as Pillow

from neurovasc.errors import InputError
from neurovasc.icac.evaluation.grades import count_answers, read_grades
from neurovasc.icac.evaluation.review import Candidate, Region
from neurovasc.report.pages.quality import write_quality_page
from neurovasc.report.pages.review import write_review
from neurovasc.tables.decisions import FAILED, REJECTED, read_decisions, usable_rows

ODD = ["007", '=1+1, "x"', "<img src=x onerror=alert(1)> é#?%"]


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, folder):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def results(count):
    table = pd.DataFrame({"id": [*map(str, range(100, 100 + count - 3)), *ODD]})
    table = table.assign(status="ok", reason="", volume_mm3=5.0, doubt=np.linspace(0, 1, count))
    table.loc[0, ["status", "reason", "doubt"]] = "failed", "<no skull base>", np.nan
    return table


def test_decisions_go_from_the_page_to_the_analysis(page, tmp_path):
    table = results(25_000)
    (tmp_path / ODD[2]).mkdir()
    Pillow.new("L", (9, 6)).save(tmp_path / ODD[2] / "thumbnail.png")
    page.goto(write_quality_page(tmp_path, table).as_uri())
    assert page.locator(".card strong").all_inner_texts()[:3] == ODD[::-1]
    assert page.locator(".card").count() == 24
    assert page.evaluate("document.querySelector('.card img').naturalWidth") == 9
    assert "<no skull base>" in page.inner_text("details")

    press(page, "a", "r")
    third = page.locator(".card").nth(2)
    third.get_by_text("Reject").click()
    third.get_by_label("Note").press_sequentially("a, rs")  # typing is not deciding
    page.reload()
    assert page.inner_text("#progress") == "3 of 24999 done"
    page.click("#rest")
    assert page.inner_text("#place").startswith("25–48")

    path = save(page, tmp_path)
    kept, excluded = usable_rows(table, path)
    assert excluded == {FAILED: 1, REJECTED: 2}
    assert set(table["id"]) - set(kept["id"]) == {"100", *ODD[:2]}
    saved = read_decisions(path).set_index("id")
    assert saved.at["007", "note"] == "a, rs"
    assert (saved["decision"] == "accept").sum() == 22


def test_progress_moves_in_a_file_and_lapses_with_the_result(page, tmp_path):
    table = results(6)
    page.goto(write_quality_page(tmp_path, table).as_uri())
    press(page, "r", "r", "a")
    path = save(page, tmp_path)
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#reset")
    assert page.inner_text("#progress") == "0 of 5 done"
    page.set_input_files("#load", path)
    page.get_by_text("Loaded 3 answers").wait_for()
    page.select_option("#filter", "reject")
    assert page.locator(".card strong").all_inner_texts() == ODD[:0:-1]

    table.loc[5, "volume_mm3"] = 9.0
    page.goto(write_quality_page(tmp_path, table).as_uri())
    assert page.inner_text("#progress") == "2 of 5 done"


def test_a_cohort_of_failures_has_a_page(page, tmp_path):
    page.goto(write_quality_page(tmp_path, results(4).assign(status="failed")).as_uri())
    press(page, "a", "n", "PageDown", "o")
    assert page.inner_text("#place") == "no scans"


def regions(count):
    """The automatic contour is always the wider."""
    rng = np.random.default_rng(0)
    manual, automatic = np.zeros((2, 3, 20, 20), bool)
    manual[1, 8:12, 8:12] = automatic[1, 8:12, 4:16] = True
    found = Candidate(7, "left", 8.0, 0.0, (10, 10))
    return [
        Region(f"patient{n}", found, rng.integers(0, 99, manual.shape), manual, automatic, 1)
        for n in range(count)
    ]


def painted(page, colour):
    script = """colour => {
        const canvas = document.querySelector(`[data-shows=${colour}]`);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        let count = 0;
        for (let i = 0; i < data.length; i += 4) count += Math.abs(data[i] - data[i + 2]) > 99;
        return count;
    }"""
    return page.evaluate(script, colour)


def test_grades_go_from_the_blinded_page_to_the_table(page, tmp_path):
    key = write_review(tmp_path, regions(8))
    assert set(key["automatic"]) == {"red", "blue"}
    page.goto((tmp_path / "review.html").as_uri())
    press(page, "ArrowUp")
    assert "1 above" in page.inner_text("#level")
    assert painted(page, "red") == 0
    press(page, "t")
    for number in range(6):  # a reader who sees only the screen, and likes wide contours
        press(page, "y", "x" if number == 0 else "a")
        press(page, "1" if painted(page, "red") > painted(page, "blue") else "5")
        if number == 2:
            page.reload()
    page.click("[name=assessable] [value=no]")

    graded = read_grades(path := save(page, tmp_path), tmp_path / "key.csv")
    assert graded["grade"].dropna().tolist() == [2] * 6
    assert count_answers(graded).tolist() == [8, 1, 1, 6, 1]
    with pytest.raises(InputError, match="another page"):
        read_grades(path, write_review(tmp_path / "other", regions(9)))


def test_the_page_is_the_same_under_the_opposite_key(tmp_path):
    """Another study, with the same picture but manual and automatic exchanged, gives one page."""
    first = regions(12)
    second = []
    for region in first:
        found = Candidate(3, "right", 0.0, 8.0, (1, 1))
        twin = replace(region, candidate=found, manual=region.automatic, automatic=region.manual)
        twins = (replace(twin, id=f"other{n}") for n in range(99))
        second.append(next(t for t in twins if t.automatic_is_red != region.automatic_is_red))
    keys = [write_review(tmp_path / name, r) for name, r in (("a", first), ("b", second))]
    assert (keys[0]["automatic"] != keys[1]["automatic"]).all()
    text = (tmp_path / "a/review.html").read_text(encoding="utf-8")
    assert text == (tmp_path / "b/review.html").read_text(encoding="utf-8")
    assert len(json.loads(re.search(r'id="data">(.*?)</script>', text)[1])["items"]) == 12


def test_a_key_in_use_is_not_replaced(tmp_path):
    write_review(tmp_path, regions(3))
    before = (tmp_path / "key.csv").read_bytes()
    write_review(tmp_path, regions(3))
    with pytest.raises(InputError, match="would be overwritten"):
        write_review(tmp_path, regions(4))
    assert (tmp_path / "key.csv").read_bytes() == before
