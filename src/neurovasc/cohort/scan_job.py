"""Run one method on one scan, and write its folder: mask, numbers and report."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurovasc.errors import InputError
from neurovasc.io.formats.dcm2niix import sidecar_of
from neurovasc.io.model import StoredModel, read_model
from neurovasc.io.output import (
    ClashError,
    bring_back,
    digest,
    folders_set_aside,
    is_intact,
    output_folder,
    set_aside,
    write_json,
)
from neurovasc.io.results import STAMP, result_stamp
from neurovasc.io.write import write_image
from neurovasc.methods import DICOM_SEG, METHODS, SERIES
from neurovasc.provenance import software
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.tables.table import write_table

if TYPE_CHECKING:
    from neurovasc.io.dicom_masks.write import SegWriter

RESULT_FORMAT = 1
_OUTPUTS = ("mask.nii.gz", "result.json", "report.html", "thumbnail.png")


@dataclass(frozen=True)
class ScanJob:
    """One scan to segment, and where its results go."""

    method: str
    #: Empty for a single scan.
    id: str
    scan: Path | None
    folder: Path
    model: Path
    #: Every option of the method by name; None where it is not set.
    options: dict[str, Any]
    #: The same for all jobs of one run, which then digest a shared folder only once.
    run: str

    @property
    def inputs(self) -> list[Path]:
        """The scan, and the files that its options name."""
        return [path for path in (self.scan, *self.options.values()) if isinstance(path, Path)]


def process_scan(job: ScanJob) -> dict[str, Any]:
    """Segment the scan unless its folder is up to date, and return its ``result.json``."""
    if job.scan is None:
        raise InputError("The scan column is empty in this row.")
    for path in job.inputs:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Check the path; a table's are relative to it."
            )
    method, stored = METHODS[job.method], _read_model(job.model, job.method, job.run)

    # Flags add files and change no result, so they are no part of what the result was made from.
    flags = [option.name for option in method.options if option.is_flag]
    asked_for = [name for name in flags if job.options.get(name)]
    settings = {
        name: value
        for name, value in job.options.items()
        if name not in flags and not isinstance(value, Path)
    }

    def made_from() -> dict[str, Any]:
        return {
            "input_sha256": [_input_digests(path, job.run) for path in job.inputs],
            "model_sha256": stored.digest,
            "source_sha256": software()["source_sha256"],
            "options": settings,
        }

    # A result that was set aside, as while its scan's drive was away, need not be made again.
    for at in (job.folder, *folders_set_aside(job.folder)):
        if is_intact(at, job.method):
            earlier = json.loads((at / "result.json").read_bytes())
            current = earlier["made_from"] == made_from() and earlier["asked_for"] == asked_for
            if current and (at == job.folder or bring_back(at, job.method)):
                return earlier

    with output_folder(job.folder, job.method, job.inputs, _OUTPUTS) as folder:
        # A 4D scan is gigabytes: digest it while the method runs.
        with ThreadPoolExecutor(1) as pool:
            origin = pool.submit(made_from)
            model = _load_model(job.method, job.model, stored.digest)
            scan = method.read(job.scan, job.options)
            seg = _seg_writer(job.scan, job.options, scan)
            found = method.segment(scan, model, job.options)
        if seg:
            seg.write(found.mask, method.title, method.concepts, folder / "mask.dcm")
        images = {"mask": found.mask, **found.images}
        if scan.source.corrected:  # the mask's grid is then not the file's own
            images["scan_corrected"] = next(iter(scan)) if method.time_series else scan
        for name, image in images.items():
            write_image(image, folder / f"{name}.nii.gz")
        for name, table in found.tables.items():
            write_table(table, folder / f"{name}.csv")
        for name, content in found.files.items():
            (folder / name).write_bytes(content)
        facts = {"model": stored.digest, "limits": stored.card.get("limits", [])}
        facts[STAMP] = result_stamp(scan, found)
        # The names of the input and of the output folder may both be the patient's.
        called = job.id or f"scan {facts[STAMP]}"
        series = f", series {scan.source.series}" if scan.source.series else ""
        write_scan_report(folder, found, f"{method.title}: {called}{series}", facts)
        result = {"format": RESULT_FORMAT, "method": job.method, **found.values}
        if scan.source.series:
            result["series"] = scan.source.series
        result |= {"doubt": found.doubt, "notes": found.notes, "asked_for": asked_for}
        result |= {STAMP: facts[STAMP], "made_from": origin.result()}
        write_json(folder / "result.json", result | {"software": software()})
    return json.loads((job.folder / "result.json").read_bytes())


def _seg_writer(path: Path, options: dict[str, Any], scan: Any) -> "SegWriter | None":
    if not options.get(DICOM_SEG.name):
        return None
    from neurovasc.io.dicom_masks.write import SegWriter  # highdicom is slow to import

    return SegWriter(path, options.get(SERIES.name), scan)


def withdraw_result(job: ScanJob, error: Exception) -> None:
    """After a failure, set an earlier result aside, and say so in a note on the ``error``."""
    if isinstance(error, ClashError):  # its message is about the folder as it stands
        return
    try:
        if aside := set_aside(job.folder, job.method, job.inputs):
            error.add_note(f"An earlier run's result was moved to the subfolder {aside.name}.")
    except OSError:
        error.add_note("The files in the output folder are an earlier run's, not this scan's.")


@lru_cache(maxsize=1)
def _load_model(method: str, folder: Path, version: str) -> Any:
    """A worker loads its model once; ``version`` makes it notice a retrained one."""
    return METHODS[method].load_model(folder)


@lru_cache(maxsize=1)
def _read_model(folder: Path, method: str, run: str) -> StoredModel:
    """A worker verifies the weights once in each run."""
    return read_model(folder, method)


@lru_cache(maxsize=4)
def _input_digests(path: Path, run: str) -> list[str]:
    """The digests of a file or folder, and of the JSON sidecar beside it."""
    sidecar = path.with_name(f"{path.name}.json") if path.is_dir() else sidecar_of(path)
    return [digest(path), *([digest(sidecar)] if sidecar.is_file() else [])]
