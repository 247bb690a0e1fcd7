import json
import re
import subprocess
import sys

import nbformat
import pytest

from neurovasc.book.execute import NOTEBOOKS
from neurovasc.cli import main
from neurovasc.resources import ROOT

PATHS = sorted(NOTEBOOKS.glob("*_exercises.ipynb"))
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def cells(path):
    return nbformat.read(path, as_version=4).cells


def is_solution(cell):
    return "solution" in cell.metadata.get("tags", ())


def exercises(path):
    """Each exercise's number, and the cells from its heading to the next."""
    found = []
    for cell in cells(path):
        if heading := re.match(r"## Exercise (\d+): ", cell.source):
            found.append((int(heading[1]), []))
        if found:
            found[-1][1].append(cell)
    return found


def undefined_names(path):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--exit-zero"]
    command += ["--select", "F821", "--output-format", "json", path]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return [problem["message"] for problem in json.loads(output)]


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "handout"
    assert main(["exercises", "-o", str(folder)]) == 0
    return folder


def test_there_are_twenty_exercises_across_the_methods_and_the_statistics():
    counts = {path.stem.removesuffix("_exercises"): len(exercises(path)) for path in PATHS}
    assert all(counts[topic] for topic in ("vessels", "icac", "statistics"))
    assert sum(counts.values()) >= 20


@each_notebook
def test_each_exercise_has_a_starter_then_a_solution_with_a_folded_explanation(path):
    for expected, (number, own) in enumerate(exercises(path), start=1):
        assert number == expected
        first = next(index for index, cell in enumerate(own) if is_solution(cell))
        assert own[first - 1].cell_type == "code"
        code, explanation = filter(is_solution, own)
        assert (code.cell_type, explanation.cell_type) == ("code", "markdown")
        # The book folds code cells by their tag, but Markdown only by a directive.
        assert re.fullmatch(r":::\{admonition\}.*:class: dropdown\n.+:::", explanation.source, re.S)


@each_notebook
def test_students_get_every_cell_but_the_solutions(handout, path):
    given = cells(handout / path.name)
    assert [c.id for c in given] == [c.id for c in cells(path) if not is_solution(c)]
    sources = {cell.id: cell.source for cell in cells(path)}
    assert all(c.source == sources[c.id] for c in given if "](" not in sources[c.id])
    assert not any(re.search(r"\]\(\S+\.(ipynb|md)", cell.source) for cell in given)
    assert not any(cell.get("outputs") or "Explanation" in cell.source for cell in given)


@each_notebook
def test_students_need_no_name_that_only_a_solution_defines(handout, path):
    assert undefined_names(handout / path.name) == []


def test_a_name_from_a_removed_or_later_cell_would_be_noticed(tmp_path):
    sources = ["print(later)", "later = 1", "def f():\n    return removed"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    assert len(undefined_names(tmp_path / "broken.ipynb")) == 2


def test_writing_again_keeps_a_students_work_and_restores_what_was_deleted(tmp_path):
    assert main(["exercises", "-o", str(tmp_path)]) == 0
    edited = tmp_path / PATHS[0].name
    work = edited.read_bytes().replace(b"seed: int = 0", b"seed: int = 7")
    edited.write_bytes(work)
    for _ in range(2):
        (tmp_path / PATHS[1].name).unlink()
        assert main(["exercises", "-o", str(tmp_path)]) == 0
        assert edited.read_bytes() == work
        assert all((tmp_path / path.name).is_file() for path in PATHS)


@each_notebook
def test_the_lab_plan_gives_every_exercise_a_place(path):
    sections = (ROOT / "book/teaching.md").read_text(encoding="utf-8").split("\n## Lab ")[1:]
    (section,) = (text for text in sections if path.name in text)
    lists = re.findall(r"Exercises? ((?:\d+(?:, | and )?)+)", section)
    assert set(map(int, re.findall(r"\d+", " ".join(lists)))) == dict(exercises(path)).keys()
