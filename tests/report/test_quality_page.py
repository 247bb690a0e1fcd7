"""Quality control in a real browser: page, keys and mouse, saved file, analysis."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image as Pillow
from support.pages import answer_dialog, load, press, save
from support.results import toy_scan, write_results

from neurovasc.errors import InputError
from neurovasc.io.results import STAMP
from neurovasc.report.pages.quality import write_quality_page
from neurovasc.tables.decisions import FAILED, REJECTED, read_decisions, usable_rows

ODD = ["007", '=1+1, "x"', "<img src=x onerror=alert(1)> é#?%"]


def results(count):
    table = pd.DataFrame({"id": [*map(str, range(100, 100 + count - 3)), *ODD]})
    table = table.assign(status="ok", reason="", volume_mm3=5.0, doubt=np.linspace(0, 1, count))
    table.loc[0, ["status", "reason", "doubt"]] = "failed", "<no skull base>", np.nan
    return table


def test_decisions_go_from_the_page_to_the_analysis(page, tmp_path):
    table = results(2000)
    (tmp_path / ODD[2]).mkdir()
    Pillow.new("L", (9, 6)).save(tmp_path / ODD[2] / "thumbnail.png")
    page.goto(write_quality_page(tmp_path, table).as_uri())
    assert page.locator(".card strong").all_inner_texts()[:3] == ODD[::-1]
    assert page.locator(".card").count() == 24
    assert page.evaluate("document.querySelector('.card img').naturalWidth") == 9
    assert "<no skull base>" in page.inner_text("details")

    press(page, "a", "r")
    third = page.locator(".card").nth(2)
    third.get_by_role("button", name="Reject").click()
    third.get_by_label("Note").press_sequentially("a, rs")  # typing is not deciding
    page.reload()
    assert page.inner_text("#progress") == "3 of 1999 done"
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
    answer_dialog(page, True, lambda: page.click("#reset"))
    assert page.inner_text("#progress") == "0 of 5 done"
    assert "Loaded 3 answers" in load(page, path.read_bytes())
    page.select_option("#filter", "reject")
    assert page.locator(".card strong").all_inner_texts() == ODD[:0:-1]

    table.loc[5, "volume_mm3"] = 9.0
    page.goto(write_quality_page(tmp_path, table).as_uri())
    assert page.inner_text("#progress") == "2 of 5 done"


def test_a_cohort_of_failures_has_a_page(page, tmp_path):
    page.goto(write_quality_page(tmp_path, results(4).assign(status="failed")).as_uri())
    press(page, "a", "n", "PageDown", "o")
    assert page.inner_text("#place") == "no scans"


def open_cohort(page, folder, ids, stamps=None):
    """A page with these ids in order, and a scan "x" that failed."""
    table = pd.DataFrame({"id": [*ids, "x"], STAMP: [*(f"s{n}" for n in stamps or ids), ""]})
    table = table.assign(status=["ok"] * len(ids) + ["failed"], reason="", doubt=0.5)
    page.goto(write_quality_page(folder, table).as_uri())
    return table


def decided(page):
    """The decisions on the page's cards, by id."""
    script = "cards => cards.map(c => [c.querySelector('strong').textContent, c.dataset.decision])"
    return {name: word for name, word in page.locator(".card").evaluate_all(script) if word}


def test_a_key_acts_only_on_the_scan_in_hand_and_in_view(page, tmp_path):
    open_cohort(page, tmp_path, [str(n) for n in range(1, 21)])
    page.locator(".card").nth(1).get_by_role("button", name="Undecided").focus()
    press(page, "Tab", "Enter", "r")  # into the second card's note, and out of it
    assert decided(page) == {"2": "reject"}
    page.evaluate("scrollTo(0, 99999)")
    press(page, "r")
    assert decided(page) == {"2": "reject"} and "out of view" in page.inner_text("#message")
    framed = page.inner_text("[aria-current=true] strong")
    press(page, "r")
    assert int(framed) > 14 and decided(page) == {"2": "reject", framed: "reject"}


def test_a_double_click_or_a_space_neither_takes_back_nor_accepts_unseen(page, tmp_path):
    open_cohort(page, tmp_path, [str(n) for n in range(1, 81)])
    page.locator(".card [value=reject]").first.dblclick()
    press(page, "Space")
    assert decided(page) == {"1": "reject"}
    page.dblclick("#rest")
    press(page, "Space", "Enter")
    assert page.inner_text("#progress") == "24 of 80 done"
    page.focus("#rest")
    press(page, "Space", "Space")
    assert page.inner_text("#progress") == "48 of 80 done"


def test_the_page_and_the_notebooks_read_a_file_alike(page, tmp_path):
    table = open_cohort(page, tmp_path, ["007", "Zoë", "b"])
    readable = [
        b"id,decision\n007,Reject\nb, ACCEPTED \n",
        b"ID,Decision\r\nb,rejected\r\n007,NA\r\n\r\n",
        "id;decision;note\r\nZoë;reject;a, b\r\n".encode("cp1252"),
        "id\tdecision\nZoë\taccept\n".encode("utf-16"),
        b'sep=;\rid;decision\r="007";reject\r',
    ]
    path = tmp_path / "given.csv"
    for content in readable:
        path.write_bytes(content)
        assert "Loaded" in load(page, content)
        read = read_decisions(path).query("decision != ''")
        assert decided(page) == dict(zip(read["id"], read["decision"], strict=True)) != {}
        answer_dialog(page, True, lambda: page.click("#reset"))
    for rows in "b,maybe", "7,reject\nb,accept", "b,accept\nB,reject", ",reject\nb,accept":
        path.write_text(f"id,decision\n{rows}\n")
        assert "Nothing was loaded" in load(page, path.read_bytes()) and not decided(page)
        with pytest.raises(InputError):
            usable_rows(table, path)


def test_all_that_a_loaded_file_holds_is_saved_again(page, tmp_path):
    open_cohort(page, tmp_path, ["a", "b"])
    given = b"id,decision,corrected,Checked by\nx,,x.nii,AB\na,reject,a.nii,CD\ngone,reject,,\n"
    assert "x (corrected), gone" in load(page, given)
    assert "a.nii" in page.locator(".card .remarks").first.inner_text()
    page.reload()
    saved = read_decisions(save(page, tmp_path)).set_index("id")
    assert saved["Checked by"].to_dict() == {"a": "CD", "b": "", "x": "AB", "gone": ""}
    assert saved.at["x", "corrected"] == tmp_path / "x.nii"
    assert saved.at["gone", "decision"] == "reject"
    assert saved.at["a", STAMP] == ""  # nobody has checked that it is about this scan
    rerun = pd.DataFrame({"id": ["x"], "status": "ok", "reason": "", "doubt": 0.5})
    page.goto(write_quality_page(tmp_path, rerun).as_uri())
    assert "x.nii" in page.inner_text(".card .remarks")


def test_an_old_file_does_not_reject_a_scan_that_has_been_replaced(page, tmp_path):
    open_cohort(page, tmp_path, ["a", "b", "c"])
    press(page, "r", "r", "a")
    old = save(page, tmp_path).rename(tmp_path / "old.csv")
    table = open_cohort(page, tmp_path, ["a", "b", "c", "d"], ["new", "other", "c", "b"])
    assert decided(page) == {"c": "accept"}
    with pytest.raises(InputError, match="decisions on 'a', 'b' were"):
        usable_rows(table, old)
    message = load(page, old.read_bytes())
    assert "changed since: a (reject)" in message and "b → d" in message
    assert usable_rows(table, save(page, tmp_path))[0]["id"].tolist() == ["a", "b", "c"]


def test_no_answer_is_lost_without_a_question(page, tmp_path):
    open_cohort(page, tmp_path, ["a", "b"])
    press(page, "a")
    page.reload()
    assert page.inner_text("#unsaved") == "1 not saved"
    assert "NOT SAVED: 1" in answer_dialog(page, False, lambda: page.click("#reset"))
    other = b"id,decision\na,reject\n"
    assert "disagree on a" in answer_dialog(page, False, lambda: load(page, other))
    assert decided(page) == {"a": "accept"}
    save(page, tmp_path)
    page.reload()
    assert "NOT SAVED" not in answer_dialog(page, True, lambda: load(page, other))
    assert decided(page) == {"a": "reject"}


def test_a_lesion_removed_on_a_card_or_in_its_report_leaves_the_analysis(page, tmp_path):
    table = write_results(tmp_path, {"a": toy_scan(0), "b": toy_scan(1)}, reports=True)
    page.goto(write_quality_page(tmp_path, table).as_uri())
    card = page.locator(".card").first
    assert "A note." in card.inner_text()
    card.get_by_text("2: R 27.0").dblclick()
    assert "84.0 mm³ (was 111.0) · left 84.0 · right 0.0 · Agatston 100" in card.inner_text()
    small = card.locator("img").bounding_box()["width"]
    card.locator("img").click()
    assert card.locator("img").bounding_box()["width"] > 1.9 * small

    press(page, "o")
    report = page.frame_locator("iframe")
    report.get_by_text("84.0 mm³ (was 111.0)").wait_for()
    report.get_by_label("Show lesion 3").click()
    press(page, "Delete", "a")
    report.get_by_role("heading", name="b", exact=True).wait_for()
    page.get_by_text("b: undecided").wait_for()
    press(page, "Escape")
    page.locator("dialog").wait_for(state="hidden")
    assert decided(page) == {"a": "accept"}
    path = save(page, tmp_path)
    for results in table, table.drop(columns=["scan", "prediction"]):
        kept = usable_rows(results, path)[0]
        assert kept[["volume_mm3", "right_mm3", "agatston"]].to_numpy() == pytest.approx(
            np.array([[72, 0, 96], [111, 27, 118]])
        )


def test_an_id_that_lost_its_zeros_is_not_taken_for_another_scan(page, tmp_path):
    open_cohort(page, tmp_path, ["pt007", "pt100"])
    assert "has the id PT7 for pt007" in load(page, b"id,decision\nPT7,reject\npt100,accept\n")
