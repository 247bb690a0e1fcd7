"""The blinded review in a real browser: page, keys and mouse, saved file, analysis."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from support.pages import answer_dialog, load, press, save

from neurovasc.errors import InputError
from neurovasc.icac.evaluation.grades import count_answers, read_grades
from neurovasc.icac.evaluation.review import Candidate, Region
from neurovasc.report.pages.review import write_review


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


@pytest.fixture
def review(page, tmp_path):
    """A page of three regions, with the reader's name filled in."""
    write_review(tmp_path, regions(3))
    page.goto((tmp_path / "review.html").as_uri())
    sign(page, "Anna")
    return page


def sign(page, name):
    page.fill("#reader", name)
    press(page, "Enter")


def saved_answers(page, folder):
    graded = read_grades(save(page, folder), folder / "key.csv")
    return graded["more_accurate"].tolist(), set(graded["reader"])


def test_one_readers_file_never_mixes_with_anothers_answers(review, tmp_path):
    press(review, *"ya1")
    annas = save(review, tmp_path).read_bytes()
    answer_dialog(review, True, lambda: review.click("#reset"))
    sign(review, "Ben")
    press(review, *"ya3yx5")
    assert "are by Ben" in answer_dialog(review, False, lambda: sign(review, "Anna"))
    question = answer_dialog(review, False, lambda: load(review, annas))
    assert "2 answers by Ben" in question and "NOT SAVED: 2" in question
    assert saved_answers(review, tmp_path) == (["equal", "blue substantially", ""], {"Ben"})
    answer_dialog(review, True, lambda: load(review, annas))
    assert saved_answers(review, tmp_path) == (["red substantially", "", ""], {"Anna"})
    assert "another page" in load(review, re.sub(rb"r[0-9a-f]{12}", b"r1", annas))


def test_a_reload_keeps_answers_unsaved_and_starting_again_starts_at_the_first(review):
    press(review, *"ya1ya2ya3")
    review.reload()
    press(review, "ArrowRight", "ArrowRight")
    assert review.is_visible("#finished") and review.inner_text("#unsaved") == "3 not saved"
    assert "NOT SAVED: 3" in answer_dialog(review, True, lambda: review.click("#reset"))
    assert review.inner_text("#place") == "Region 1 of 3"
    assert not review.is_visible("#finished") and review.input_value("#reader") == ""


def test_a_key_pressed_twice_shifts_no_grade(review, tmp_path):
    review.clock.install()
    review.clock.pause_at(4e9)  # however slow this machine, the second N follows at once
    press(review, *"ya11nn", *"ya54")
    graded = read_grades(save(review, tmp_path), tmp_path / "key.csv")
    assert graded["more_accurate"].tolist() == ["red substantially", "", "blue slightly"]
    assert graded["assessable"].tolist() == ["yes", "no", "yes"]


def test_no_key_answers_for_pictures_that_are_out_of_view(review):
    review.set_viewport_size({"width": 1280, "height": 300})
    review.evaluate("scrollTo(0, 9999)")
    press(review, "n")
    assert review.inner_text("#progress") == "0 of 3 done"
    press(review, "n")
    assert review.inner_text("#progress") == "1 of 3 done"
