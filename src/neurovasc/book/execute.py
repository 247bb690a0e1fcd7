"""Run one of the compendium's notebooks with papermill."""

import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbformat import NotebookNode
from traitlets.config import Config

from neurovasc.book.single_page import render_page
from neurovasc.errors import InputError
from neurovasc.io.output import output_folder
from neurovasc.resources import ROOT

NOTEBOOKS = ROOT / "notebooks"
# A kernel may stop its loop while it still answers the request to end, which asyncio then reports.
_QUIET_END = "--IPKernelApp.exec_lines=__import__('logging').getLogger('asyncio').disabled = True"


class _OwnKernel(AsyncKernelManager):
    """A kernel in this very interpreter, whatever kernels the user has installed."""

    def __init__(self, **options: Any) -> None:
        # With no folder to look in, python3 is ipykernel's own kernel, in sys.executable.
        options |= {
            "kernel_name": "python3",
            "kernel_spec_manager": KernelSpecManager(kernel_dirs=[]),
        }
        super().__init__(**options)

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        """Ask the kernel to end. Jupyter would interrupt it first, which prints false errors."""
        if now or isinstance(sys.exception(), KeyboardInterrupt):  # a cell is still running
            await super().shutdown_kernel(now, restart)
        else:
            await self.request_shutdown(restart)
            await self.finish_shutdown(restart=restart)


def find_notebook(name: str) -> Path:
    """A notebook of the compendium by its name, or a user's own by its path."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    known = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    stem = name.removesuffix(".ipynb")
    if stem not in known:
        close = get_close_matches(stem, known, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"There is no notebook {name}. {hint}Known: {', '.join(known)}.")
    return known[stem]


def execute_notebook(path: Path, parameters: dict[str, Any], show: bool = False) -> NotebookNode:
    """The executed notebook, without the injected parameters: they hold the user's paths.

    ``show`` passes the notebook's progress bars on to the terminal.
    """
    try:
        notebook = papermill.execute_notebook(
            path,
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=_OwnKernel,
            extra_arguments=[_QUIET_END],
            progress_bar=show,
            log_output=show,
            stderr_file=sys.stderr if show else None,
            # Other users of the machine could otherwise listen to the kernel's outputs.
            config=Config(KernelManager=Config(transport_encryption="auto")),
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in ("InputError", "RefusedError"):
            raise InputError(error.evalue) from None
        raise RuntimeError(f"The notebook {path.stem} failed.\n{error}") from None
    notebook.metadata.pop("papermill")
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        for timing in ("papermill", "execution"):
            cell.metadata.pop(timing, None)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook


def run_notebook(name: str, output_dir: Path, parameters: dict[str, str]) -> Path:
    """Run a notebook into ``output_dir``, and return the one HTML page that shows the run."""
    path = find_notebook(name)
    if "output_dir" in parameters:
        raise InputError("Give the output folder with -o, not as a parameter.")
    page = f"{path.stem}.html"
    with output_folder(output_dir, f"{path.stem} page", [path], [page]) as folder:
        values = parameters | {"output_dir": str(output_dir.absolute())}
        notebook = execute_notebook(path, values, show=True)
        (folder / page).write_text(render_page(notebook, path.stem), encoding="utf-8")
    return output_dir / page
