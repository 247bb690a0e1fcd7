"""Build the book: stage the sources, execute the notebooks that changed, and render."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import yaml

from neurovasc.book.chapter import add_opening_picture, arrange_for_reading
from neurovasc.book.execute import NOTEBOOKS, execute_notebook
from neurovasc.book.pages.data import data_tables
from neurovasc.book.pages.ledger import ledger_page, notes_on
from neurovasc.book.pages.settings import settings_tables
from neurovasc.book.pages.speed import measured_tables
from neurovasc.book.source import write_source_pages
from neurovasc.errors import InputError
from neurovasc.io.output import digest
from neurovasc.manifest.fetch import data_folder
from neurovasc.parallel import parallel_map
from neurovasc.progress import without_bars
from neurovasc.provenance import software
from neurovasc.resources import MANIFEST, MODELS, ROOT

_MARKER = ".neurovasc-book"


def build_book(folder: Path) -> Path:
    """Build into ``folder``, and return the first page.

    ``folder/html`` is the book, and ``folder/outputs`` holds each notebook's tables and figures.
    """
    folder = folder.resolve()
    if folder.exists() and not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files. Name a new or empty folder for the book.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    _execute_changed(folder)
    source = _stage(folder)
    # The pages of API and source come from the package, so its digest counts too.
    key, stamp = _key([digest(source), software()["source_sha256"]]), folder / "html/.key"
    if not _is_current(stamp, key):
        _render(source, folder / "html")
        stamp.write_text(key, encoding="utf-8")
    return folder / "html/index.html"


def _render(source: Path, html: Path) -> None:
    shutil.rmtree(html, ignore_errors=True)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(source), "--toc", str(source / "book/_toc.yml"), "--quiet"]
    command += ["--warningiserror", "--keep-going"]
    # Its standard output only names the staging folder; warnings go to standard error.
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise InputError("The book did not render cleanly; the warnings above say why.")
    (source / "_build/html").rename(html)
    write_source_pages(html)


def _execute_changed(folder: Path) -> None:
    code = software()["source_sha256"], software()["versions"], digest(MODELS)
    real_data = sorted(path.name for path in data_folder().glob("*/*"))
    context = [code, digest(MANIFEST), real_data]
    cache = folder / "cache" / _key(code)
    for outdated in set(cache.parent.glob("*")) - {cache}:
        shutil.rmtree(outdated)
    (folder / "executed").mkdir(exist_ok=True)

    jobs = []
    # Training takes longest, and makes examples that the others use.
    for path in sorted(NOTEBOOKS.glob("*.ipynb"), key=lambda p: ("train" not in p.stem, p.stem)):
        key, stamp = _key([context, digest(path)]), folder / "executed" / f"{path.stem}.key"
        if not _is_current(stamp, key):
            jobs.append((path, stamp, key, folder / "outputs" / path.stem, cache))
    with without_bars():  # those of the notebooks' workers would overwrite each other
        results = zip(jobs, parallel_map(_execute, jobs, 3, "notebooks"), strict=True)
    failures = [f"{path.stem}: {error}" for (path, *_), error in results if error]
    if failures:
        raise InputError("\n\n".join(failures))


def _execute(job: tuple[Path, Path, str, Path, Path]) -> None:
    path, stamp, key, outputs, cache = job
    started = time.monotonic()
    stamp.unlink(missing_ok=True)
    shutil.rmtree(outputs, ignore_errors=True)
    os.environ.setdefault("NEUROVASC_CACHE", str(cache))
    notebook = execute_notebook(path, {"output_dir": str(outputs)})
    nbformat.write(notebook, stamp.with_suffix(".ipynb"))
    stamp.write_text(key, encoding="utf-8")
    print(f"{path.stem}: {time.monotonic() - started:.0f} s", flush=True)


def _stage(folder: Path) -> Path:
    source = folder / "source"
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(ROOT / "book", source / "book")
    shutil.copytree(MANIFEST, source / "data_manifest")
    shutil.copyfile(ROOT / "_config.yml", source / "_config.yml")
    (source / "notebooks").mkdir()
    executed = {
        path.stem: nbformat.read(folder / "executed" / path.name, as_version=4)
        for path in sorted(NOTEBOOKS.glob("*.ipynb"))
    }
    generated = data_tables() | measured_tables() | settings_tables()
    for name, text in (generated | {"ledger.md": ledger_page(executed)}).items():
        (source / "book" / name).write_text(text, encoding="utf-8")
    openers = yaml.safe_load((ROOT / "book/openers.yml").read_text(encoding="utf-8"))
    for name, notebook in executed.items():
        add_opening_picture(notebook, openers.get(name, []))
        arrange_for_reading(notebook, notes_on(name))
        nbformat.write(notebook, source / "notebooks" / f"{name}.ipynb")
    shutil.copytree(folder / "outputs", source / "figures", ignore=_all_but_figures)
    return source


def _all_but_figures(folder: str, names: list[str]) -> list[str]:
    """Prose pages may show any notebook's figure, as ``../figures/<notebook>/<name>.png``."""
    return [n for n in names if not n.endswith(".png") and not (Path(folder) / n).is_dir()]


def _key(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _is_current(stamp: Path, key: str) -> bool:
    return stamp.exists() and stamp.read_text(encoding="utf-8") == key
