import json
import re
import subprocess
import sys

import nbformat
import papermill
import pytest

from neurovasc.book.execute import NOTEBOOKS
from neurovasc.cli import main

PATHS = sorted(NOTEBOOKS.glob("*.ipynb"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_notebook_is_stripped_and_papermill_knows_its_parameters(path):
    code = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    assert code[0].metadata.tags[0] == "parameters"
    declared = set(re.findall(r"^(\w+):", code[0].source, flags=re.MULTILINE))
    assert "output_dir" in declared
    assert set(papermill.inspect_notebook(path)) == declared
    assert f'start("{path.stem}", globals()' in code[1].source
    assert "run.finish()" in code[-1].source


def test_plain_papermill_stops_on_a_misspelt_name(tmp_path):
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / "agreement.ipynb", "done.ipynb"]
    command += ["-p", "colums", "a,b", "-p", "output_dir", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode != 0
    assert "Did you mean 'columns'?" in result.stderr
    assert not (tmp_path / "out").exists()


def test_run_writes_one_offline_page_without_paths_or_markup(tmp_path, monkeypatch, browser):
    monkeypatch.chdir(tmp_path)
    table = tmp_path / "Mrs Zyxwart.csv"
    name = "<img src=x onerror=alert(1)> $$a$$"
    table.write_text(f"{name},b\n" + "".join(f"{n + n % 2},{n}\n" for n in range(10)))
    parameters = {"table": table.name, "columns": f"{name},b", "replications": "100"}
    options = [word for pair in parameters.items() for word in ("-p", *pair)]
    assert main(["run", "agreement", "-o", "out", *options]) == 0
    assert json.loads((tmp_path / "out/results.json").read_text())["bias"] == 0.5
    assert not any(b"Zyxwart" in path.read_bytes() for path in (tmp_path / "out").iterdir())

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "out/agreement.html").as_uri())
    assert name in page.inner_text("body")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
