"""Apply a method to one scan or to every row of a cohort table. Command and notebook call this."""

import uuid
from pathlib import Path
from typing import Any

import pandas as pd

from neurovasc.cohort.scan_job import Method, ScanJob, process_scan
from neurovasc.errors import InputError, describe_failure
from neurovasc.io.model import read_model
from neurovasc.io.output import output_folder
from neurovasc.parallel import spread
from neurovasc.pretrained.shipped import choose_model
from neurovasc.report.pages.quality import write_quality_page
from neurovasc.tables.cohort import is_table, read_cohort, set_aside
from neurovasc.tables.table import write_table

#: What a worker needs for one scan of the papers' sizes.
MEMORY_GB = {"vessels": 3.0, "icac": 2.0}

_VOLUMES = {"vessels": ["volume_mm3"], "icac": ["volume_mm3", "left_mm3", "right_mm3"]}


def apply_method(
    method: Method,
    input: Path | str,
    output_dir: Path | str,
    model: Path | str | None = None,
    series: str | None = None,
    exposures: str | None = None,
    scheduler: str | None = None,
    cavity: Path | str | None = None,
) -> pd.DataFrame:
    """Segment a scan or a cohort, and return one row of results for each scan.

    A single scan that cannot be used raises :class:`~neurovasc.errors.InputError`. In a cohort it
    becomes a row with ``status`` "failed" and its ``reason``, and the others finish. Scans whose
    results are up to date are skipped. A table's ``series`` and ``exposures`` cells take
    precedence over the arguments. ``cavity`` is a mask of one scan's cranial cavity, for
    vessels; a table has a column of that name.
    """
    input, output_dir = Path(input).absolute(), Path(output_dir).resolve()
    model = choose_model(method, model)
    read_model(model, method)  # a bad model is one error, not one for every row
    run = uuid.uuid4().hex

    def make_job(row: dict[str, Any], folder: Path) -> ScanJob:
        options = (row.get("series") or series, row.get("exposures") or exposures)
        mask = row.get("cavity") if method == "vessels" else None
        return ScanJob(method, row["id"], row["scan"], folder, model, *options, mask, run)

    if not is_table(input):
        if not input.exists():
            raise InputError(f"{input} does not exist. Check the path.")
        mask = Path(cavity).absolute() if cavity else None
        job = make_job({"id": "scan", "scan": input, "cavity": mask}, output_dir)
        return pd.DataFrame([{"id": job.id, "scan": input} | _row(job, _process(job))])

    if cavity:
        raise InputError(f"{input} is a table. Name each scan's mask in a cavity column.")
    table = read_cohort(input, require=["scan"])
    jobs = [make_job(row, output_dir / row["id"]) for row in table.to_dict("records")]
    names = ["results.csv", "quality.html"]
    if table["id"].str.lower().isin(names).any():
        raise InputError(f"{input}: {' and '.join(names)} are outputs, and cannot be ids.")
    with output_folder(output_dir, f"{method} cohort", [input], names) as folder:
        done = spread(
            _process, jobs, memory_gb=MEMORY_GB[method], scheduler=scheduler, label="scans"
        )
        found = [result for _, result in sorted(done, key=lambda pair: pair[0])]
        added = pd.DataFrame(map(_row, jobs, found), index=table.index)
        table = _with_options(table, jobs, found)
        results = pd.concat([set_aside(table, list(added)), added], axis="columns")
        write_table(results, folder / "results.csv")
        write_quality_page(folder, results)
    return results


def _process(job: ScanJob) -> dict[str, Any]:
    if job.scan is None:
        raise InputError("The scan column is empty in this row.")
    if not job.scan.exists():
        raise InputError(f"{job.scan} does not exist. A table's paths are relative to the table.")
    if job.cavity and not job.cavity.is_file():
        raise InputError(f"{job.cavity} does not exist. Correct the path, or give no cavity mask.")
    return process_scan(job)


def _with_options(table: pd.DataFrame, jobs: list[ScanJob], found: list[Any]) -> pd.DataFrame:
    """Name each row's series and exposures, so that later steps read the very same scan."""
    chosen = [result.get("series") if isinstance(result, dict) else None for result in found]
    options = {
        "series": [job.series or own or "" for job, own in zip(jobs, chosen, strict=True)],
        "exposures": [job.exposures or "" for job in jobs],
    }
    return table.assign(**{name: cells for name, cells in options.items() if any(cells)})


def _row(job: ScanJob, result: dict[str, Any] | Exception) -> dict[str, Any]:
    columns = [*_VOLUMES[job.method], "doubt"]
    if isinstance(result, Exception):
        reason = describe_failure(result, vars(job))
        outcome: dict[str, Any] = {"status": "failed", "reason": reason, "prediction": None}
        return outcome | dict.fromkeys(columns, float("nan")) | {"method_notes": ""}
    outcome = {"status": "ok", "reason": "", "prediction": job.folder / "mask.nii.gz"}
    notes = {"method_notes": " ".join(result["notes"])}
    return outcome | {name: result[name] for name in columns} | notes
