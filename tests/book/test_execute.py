import json
import sys

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from neurovasc.book.execute import execute_notebook


def test_a_notebook_runs_quietly_in_our_interpreter_with_typed_parameters(
    tmp_path, monkeypatch, capfd
):
    theirs = tmp_path / "kernels" / "python3"
    theirs.mkdir(parents=True)
    kernel = {"argv": [str(tmp_path / "no such python")], "display_name": "x", "language": "python"}
    (theirs / "kernel.json").write_text(json.dumps(kernel))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    check = (
        "import sys\nfrom neurovasc.book.parameters import read_parameters\n"
        "print(sys.executable, read_parameters(globals(), get_ipython().user_ns_hidden))"
    )
    cells = [
        new_code_cell("seed: int = 0\nsmooth: bool = True", metadata={"tags": ["parameters"]}),
        new_code_cell(check),
    ]
    spec = {"name": "their-environment", "display_name": "x", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": spec}), tmp_path / "a.ipynb")
    done = execute_notebook(tmp_path / "a.ipynb", {"seed": "3"})
    assert done.cells[-1].outputs[0].text == f"{sys.executable} {{'seed': 3, 'smooth': True}}\n"
    assert capfd.readouterr().err == ""
