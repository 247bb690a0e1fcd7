import inspect
import pkgutil
import re

import pytest
from bs4 import BeautifulSoup
from nbformat import v4

from neurovasc.book.chapter import add_opening_picture, arrange_for_reading
from neurovasc.book.pages.ledger import Entry, dead_ends, ledger_page, notes_on, read_ledger
from neurovasc.book.source import find_definition, source_page
from neurovasc.manifest.published import published_keys


def output(form, name, text, kind="simulated"):
    label = {"neurovasc": {"form": form, "name": name, "kind": kind, "text": text}}
    return v4.new_output("display_data", {"text/html": f"<p>{name}</p>"}, metadata=label)


def chapter(title, outputs):
    cells = [v4.new_markdown_cell(f"# {title}\n\nA question.\n\nThe rest.")]
    cells += [v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]})]
    cells += [v4.new_code_cell("import os"), v4.new_code_cell("show()", outputs=outputs)]
    return v4.new_notebook(cells=cells)


@pytest.fixture
def executed():
    """Notebooks as a build would leave them, with all that the ledger asks for."""
    outputs = {}
    for key, entry in read_ledger().items():
        own = outputs.setdefault(entry.notebook, {})
        own |= {name: output("figure", name, "A caption. More.") for name in entry.shows}
        if not entry.shows:
            own[key] = output("number", key, "0.123")
    return {name: chapter("A title", list(own.values())) for name, own in outputs.items() if name}


def row(executed, words):
    (line,) = [line for line in ledger_page(executed).splitlines() if words in line]
    return line


def test_every_published_value_leads_to_a_notebook_and_a_function():
    assert dead_ends(read_ledger()) == []


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (Entry(), "neither a notebook nor a note"),
        (Entry(notebook="gone", function="stats.agreement.icc"), "notebook gone does not exist"),
        (Entry(notebook="agreement", function="stats.agreement.gone"), "no function"),
        (Entry(notebook="agreement", function="stats.raters.icc"), "no function"),  # only imported
        (Entry(notebook="agreement", function="stats.agreement.icc", shows=["x"]), "no output x"),
    ],
)
def test_an_entry_that_leads_nowhere_is_found(entry, problem):
    ledger = dict.fromkeys(published_keys(), Entry(note="None.")) | {"bortsova.icc": entry}
    (found,) = dead_ends(ledger)
    assert found.startswith("bortsova.icc") and problem in found


def test_a_published_value_without_an_entry_is_found():
    assert len(dead_ends({})) == len(published_keys())


def test_the_page_sets_ours_beside_the_published_value(executed):
    line = row(executed, "Dice, ring left out")
    for part in ("Table 3, **private**", "| 0.91 ± 0.07 |", "simulated</span>", ">0.123<", "toy"):
        assert part in line


def test_of_two_values_each_links_to_its_own_chapter(executed):
    recomputed = output("number", "meijs.failures", "6.6%", "recomputed")
    executed["paper_audit"].cells[-1].outputs.append(recomputed)
    links = re.findall(r"notebooks/(\w+)\.html#[^>]+>([^<]+)<", row(executed, "Failed segmentat"))
    assert links == [("vessels_evaluate", "0.123"), ("paper_audit", "6.6%")]


def test_a_run_that_lacks_a_value_stops_the_build(executed):
    executed["agreement"].cells[-1].outputs.clear()
    with pytest.raises(ValueError, match=r"bortsova\.icc: agreement recorded no value"):
        ledger_page(executed)


def test_every_link_has_its_anchor(executed):
    """``test_rendered.py`` follows the same links in the built book."""
    links = set(re.findall(r'href="\.\./(\w+)/([\w.]+)\.html#([^"]+)"', ledger_page(executed)))
    modules = {name for folder, name, _ in links if folder == "source"}
    pages = {("source", name): source_page(name) for name in modules}
    for name, notebook in executed.items():
        arrange_for_reading(notebook, notes_on(name))
        pages["notebooks", name] = "".join(o.data["text/html"] for o in notebook.cells[-1].outputs)
    assert len(links) > 120
    assert "toy forest" in pages["notebooks", "vessels_evaluate"]
    assert [link for link in links if pages[link[:2]].count(f'id="{link[2]}"') != 1] == []


@pytest.mark.parametrize("name", ["metrics.overlap.Overlap.dice", "metrics.overlap.count_overlap"])
def test_an_anchor_holds_the_lines_that_python_itself_finds(name):
    found, function = find_definition(name), pkgutil.resolve_name(f"neurovasc.{name}")
    lines, first = inspect.getsourcelines(getattr(function, "fget", function))
    part = BeautifulSoup(source_page(found.module), "html.parser").find(id=found.name)
    assert part.text == "".join(lines)
    assert part.select_one(".line")["data-line"] == str(first)
    assert part.select_one("a")["href"].startswith("../source/metrics.overlap.html#")


def test_a_chapter_opens_with_its_question_and_a_picture_and_folds_its_code():
    notebook = chapter("Why?", [output("figure", name, "<b>") for name in ("first", "best")])
    notebook.cells[-1].outputs[0].data["text/html"] = "<img>"
    notebook.cells[-1].outputs[:1] *= 4
    add_opening_picture(notebook, ["absent", "best"])
    arrange_for_reading(notebook, {})
    question, picture, parameters, code = notebook.cells
    assert question.source == "# Why?\n\nA question."
    assert "<p>best</p>" in picture.source and "&lt;b&gt;" in picture.source
    assert picture.source.endswith("\n\nThe rest.")
    assert "hide-input" in parameters.metadata.tags and "hide-input" in code.metadata.tags
    assert code.source == "import os\n\nshow()"


@pytest.mark.parametrize(("names", "cell"), [([], -1), (["first"], 1)])
def test_a_figure_near_the_top_stands_once_with_its_anchor(names, cell):
    caption = v4.new_output("display_data", {"text/html": "A caption."})
    notebook = chapter("Why?", [output("figure", "first", "A caption."), caption])
    add_opening_picture(notebook, names)
    arrange_for_reading(notebook, {})
    cells = [c.source + "".join(o.data["text/html"] for o in c.get("outputs", ()))
             for c in notebook.cells]  # fmt: skip
    for part in ("<p>first</p>", 'id="figure-first"', "A caption."):
        assert "".join(cells).count(part) == 1 and part in cells[cell]
