"""``neurovasc annotate``: check what is needed, open the window, and say what was saved."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from neurovasc.annotate.open_scan import Options
from neurovasc.annotate.store import FINISHED, IN_PROGRESS, TABLE, AnnotationStore
from neurovasc.annotate.work import CohortWork
from neurovasc.errors import InputError
from neurovasc.io.model import read_model
from neurovasc.tables.cohort import is_table, read_cohort
from neurovasc.tables.decisions import removed_lesions


def annotate(
    method: str,
    input: Path | str,
    output_dir: Path | str,
    mask: Path | str | None = None,
    from_model: bool = False,
    model: Path | str | None = None,
    exposures: str | None = None,
    series: str | None = None,
    decisions: Path | str | None = None,
) -> None:
    """Annotate a scan, or each scan of a cohort table, in a window.

    Each scan gets ``annotation.nii.gz`` in ``output_dir`` (for a cohort, in ``<id>/``), and
    ``annotations.csv`` is the cohort with ``reference``, ``reference_origin``, ``region`` and
    ``corrected`` filled in. Calling it again resumes. With the ``decisions`` of quality control,
    a scan starts from the model's result without the lesions that were removed there.
    """
    require_window()
    options = Options(
        method,
        Path(mask) if mask else None,
        from_model or model is not None or decisions is not None,
        Path(model) if model else None,
        exposures,
        series,
        Path(decisions) if decisions else None,
    )
    work = start_work(Path(input), Path(output_dir), options)

    from neurovasc.annotate.window.main import run_window

    try:
        run_window(work)
    finally:
        work.flush()
    print(summary(work.store))


def start_work(input: Path, output_dir: Path, options: Options) -> CohortWork:
    """Open the first scan of ``input`` that is not finished."""
    if options.mask and options.from_model:
        raise InputError("Start from --mask or from the model, not from both.")
    if options.mask and not options.mask.is_file():
        raise InputError(f"{options.mask} does not exist. Name the mask's file.")
    single = not is_table(input)
    if options.mask and not single:
        raise InputError(
            f"{input} is a table, and --mask is for one scan. Name each row's mask in the "
            "table's reference column."
        )
    if options.decisions and (single or options.model):
        raise InputError(
            "Decisions belong to the results that they were made on. Give that run's results.csv "
            "as the input, without --model."
        )
    if single:
        cohort = pd.DataFrame([{"id": "scan", "scan": input.resolve()}])
    else:
        cohort = read_cohort(input, require=["scan"])
    if options.decisions:
        options = replace(options, removed=removed_lesions(cohort, options.decisions))
    # Training and evaluation must read the very scan that was annotated.
    for name, value in (("series", options.series), ("exposures", options.exposures)):
        if value:
            cohort[name] = cohort[name].replace("", value) if name in cohort else value
    if options.model or (options.from_model and "prediction" not in cohort):
        # A bad model is one error now, not one for every row after its scan has been read.
        read_model(options.model, options.method)
    # The table of a single scan may be given back, and its work lies beside it.
    own = input.resolve() == output_dir.resolve() / TABLE and list(cohort["id"]) == ["scan"]
    return CohortWork(AnnotationStore(output_dir, cohort, single or own), options)


def summary(store: AnnotationStore) -> str:
    """How many scans have been annotated, and where their table is."""
    if not (store.root / TABLE).is_file():
        return "Nothing was marked, so nothing was saved."
    table = read_cohort(store.root / TABLE)
    states = table["annotation"]
    hint = "\nA scan in progress is no reference yet: run this again, and press Finished."
    return (
        f"{(states == FINISHED).sum()} finished, {(states == IN_PROGRESS).sum()} in progress, "
        f"{(states == '').sum()} not begun: {store.root / TABLE}"
    ) + (hint if (states == IN_PROGRESS).any() else "")


def require_window() -> None:
    """Stop, naming what is missing, unless Qt is installed and a window can open."""
    if find_spec("qtpy") is None:
        raise InputError(
            "Annotation needs Qt, which is not installed. It comes with the extra "
            'neurovasc[annotate]: in a checkout, pip install ".[annotate]"'
        )
    # Without a display Qt aborts its process, so another process tries first.
    probe = "from qtpy.QtWidgets import QApplication; QApplication([])"
    tried = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    if tried.returncode:
        lines = tried.stderr.strip().splitlines() or [""]
        said = lines[-1] if lines[0].startswith("Traceback") else lines[0]
        raise InputError(
            "Annotation needs a display, and no window could open. Run it on a desktop, or "
            f"connect with ssh -X; on Linux, Qt also needs libxcb-cursor0. Qt said: {said}"
        )
