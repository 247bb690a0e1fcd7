"""Apply a method to one scan or to every row of a cohort table. Command and notebook call this."""

import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.cohort.scan_job import ScanJob, process_scan, withdraw_result
from neurovasc.errors import InputError, describe_failure
from neurovasc.io.exposures import Exposures
from neurovasc.io.model import read_model
from neurovasc.io.output import output_folder
from neurovasc.io.results import STAMP
from neurovasc.methods import METHODS, Method, find_method
from neurovasc.parallel import parallel_map
from neurovasc.report.pages.quality import write_quality_page
from neurovasc.tables.cohort import is_table, read_cohort, rename_clashes
from neurovasc.tables.table import TableLike, write_table

_OUTPUTS = ["results.csv", "quality.html"]


def apply_method(
    method: str,
    input: TableLike,
    output_dir: Path | str,
    model: Path | str | None = None,
    series: str | None = None,
    exposures: Exposures = None,
    scheduler: str | None = None,
    cavity: Path | str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Segment a scan or a cohort and write the results, as the method's command does.

    Parameters
    ----------
    method
        ``"icac"`` or ``"vessels"``.
    input
        The path of one scan, or a cohort table with ``id`` and ``scan``.
    output_dir
        Gets ``mask.nii.gz``, ``result.json`` and ``report.html``; for a cohort in ``<id>/``,
        beside ``results.csv`` and ``quality.html``. Scans that are up to date are skipped.
    model
        A model folder. By default the shipped model.
    scheduler
        The address of a Dask scheduler. By default this machine's cores share the scans.
    series, exposures, cavity, **options
        The options of the method's command. A table's column of the same name takes precedence.
        Flags, such as ``dicom_seg=True``, hold for every row.

    Returns
    -------
    pandas.DataFrame
        A row for each scan, with its volumes and the path of its ``prediction``. In a cohort, a
        scan that cannot be used has the ``status`` "failed" and a ``reason``; alone, it raises.

    Examples
    --------
    >>> import neurovasc as nv
    >>> cohort = nv.simulate_cohort("icac", "heads", count=3)
    >>> nv.apply_method("icac", cohort, "calcium")["status"].tolist()
    ['ok', 'ok', 'ok']
    """
    record = find_method(method)
    if not isinstance(input, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"apply_method takes a path or a table, not a {type(input).__name__}. Give an image "
            f"in memory to segment_{method}, or save it with write_image."
        )
    options |= {"series": series, "exposures": exposures, "cavity": cavity}
    options = _checked_options(record, options, is_table(input))
    output_dir, run = Path(output_dir).resolve(), uuid.uuid4().hex
    model = read_model(model, method).folder  # a bad model is one error, not one for every row

    def make_job(row: dict[str, Any], folder: Path) -> ScanJob:
        own = {
            option.name: (not option.is_flag and row.get(option.name)) or options.get(option.name)
            for option in record.options
        }
        return ScanJob(method, row["id"], row["scan"], folder, model, own, run)

    if not is_table(input):
        job = make_job({"id": "", "scan": Path(input).absolute()}, output_dir)
        try:
            result = process_scan(job)
        except Exception as error:
            withdraw_result(job, error)
            raise
        return pd.DataFrame([{"id": "scan", "scan": job.scan} | _row(job, result)])

    table = read_cohort(input, require=["scan"])
    if table["id"].str.lower().isin(_OUTPUTS).any():
        raise InputError(
            f"{' and '.join(_OUTPUTS)} are outputs, and cannot be ids. Rename the row."
        )
    jobs = [make_job(row, output_dir / row["id"]) for row in table.to_dict("records")]
    inputs = [] if isinstance(input, pd.DataFrame) else [Path(input)]
    with output_folder(output_dir, f"{method} cohort", inputs, _OUTPUTS) as folder:
        found = parallel_map(process_scan, jobs, record.memory_gb, "scans", scheduler)
        for job, outcome in zip(jobs, found, strict=True):
            if isinstance(outcome, Exception):
                withdraw_result(job, outcome)
        added = pd.DataFrame(map(_row, jobs, found), index=table.index)
        table = _with_reading_options(table, jobs, found)
        results = pd.concat([rename_clashes(table, list(added)), added], axis="columns")
        write_table(results, folder / "results.csv")
        write_quality_page(folder, results)
    return results


def _checked_options(method: Method, given: dict[str, Any], for_table: bool) -> dict[str, Any]:
    """The options that are set, as a table's cells would hold them."""
    types = {option.name: option.type for option in method.options}
    checked: dict[str, Any] = {}
    for name, value in given.items():
        if value is None or not str(value):
            continue
        if name not in types:
            raise InputError(f"{method.name} has no option {name}. It has {', '.join(types)}.")
        if types[name] is bool:
            if value not in (True, False):  # the text "no" would count as on
                raise InputError(f"{name} is True or False, not {value!r}.")
            checked[name] = bool(value)
            continue
        if types[name] is Path and for_table:
            raise InputError(f"The input is a table. Name each scan's file in a {name} column.")
        text = ",".join(map(str, value)) if np.ndim(value) else str(value)
        checked[name] = Path(text).absolute() if types[name] is Path else text
    return checked


def _with_reading_options(table: pd.DataFrame, jobs: list[ScanJob], found: list) -> pd.DataFrame:
    """Name each row's series and exposures, so that later steps read the very same scan."""
    rows = []
    for job, result in zip(jobs, found, strict=True):
        chosen = (
            {} if isinstance(result, Exception) else METHODS[job.method].keywords("read", result)
        )
        rows.append(chosen | METHODS[job.method].keywords("read", job.options))
    return table.assign(**pd.DataFrame(rows, index=table.index).fillna(""))


def _row(job: ScanJob, result: dict[str, Any] | Exception) -> dict[str, Any]:
    columns = [*METHODS[job.method].columns, "doubt"]
    if isinstance(result, Exception):
        reason = describe_failure(result, vars(job) | job.options)
        reason = " ".join([reason, *getattr(result, "__notes__", ())])
        outcome: dict[str, Any] = {"status": "failed", "reason": reason, "prediction": None}
        return outcome | dict.fromkeys(columns, float("nan")) | {"method_notes": "", STAMP: ""}
    outcome = {"status": "ok", "reason": "", "prediction": job.folder / "mask.nii.gz"}
    notes = {"method_notes": " ".join(result["notes"]), STAMP: result[STAMP]}
    return outcome | {name: result[name] for name in columns} | notes
