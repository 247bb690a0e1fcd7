"""The exercise notebooks, without their solutions."""

from pathlib import Path

import nbformat

from neurovasc.book.execute import NOTEBOOKS
from neurovasc.io.output import output_folder


def write_student_notebooks(output_dir: Path) -> list[str]:
    """Write every notebook that has cells tagged ``solution`` without them; return their names."""
    names = []
    with output_folder(output_dir, "exercises") as folder:
        for path in sorted(NOTEBOOKS.glob("*.ipynb")):
            notebook = nbformat.read(path, as_version=4)
            kept = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", ())]
            if len(kept) < len(notebook.cells):
                notebook.cells = kept
                nbformat.write(notebook, folder / path.name)
                names.append(path.name)
    return names
