"""The exercise notebooks, without their solutions."""

import re
from pathlib import Path

import nbformat

from neurovasc.book.execute import NOTEBOOKS
from neurovasc.errors import InputError
from neurovasc.io.output import Staging, output_folder

_JOB = "exercises"
_LINK_INTO_THE_BOOK = re.compile(r"\[([^\]]+)\]\((?!https?:|#)[^)\s]+\)")


def write_student_notebooks(output_dir: Path) -> dict[str, bool]:
    """Write every notebook that has cells tagged ``solution`` without them.

    Returns whether each was written, by its name. One that somebody has edited stays as it is.
    """
    written = {}
    with output_folder(output_dir, _JOB) as folder:
        for path in sorted(NOTEBOOKS.glob("*.ipynb")):
            notebook = nbformat.read(path, as_version=4)
            kept = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", ())]
            if len(kept) == len(notebook.cells):
                continue
            for cell in kept:
                if cell.cell_type == "markdown":  # students get no other file
                    cell.source = _LINK_INTO_THE_BOOK.sub(r"\1 (in the book)", cell.source)
            notebook.cells = kept
            written[path.name] = _may_write(output_dir, path.name)
            if written[path.name]:
                nbformat.write(notebook, folder / path.name)
    return written


def _may_write(output_dir: Path, name: str) -> bool:
    try:
        Staging(output_dir, _JOB, names=[name]).discard()
    except InputError:
        return False
    return True
