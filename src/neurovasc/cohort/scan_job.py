"""Run one method on one scan, and write its folder: mask, numbers and report."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from neurovasc.image import Image, Segmentation
from neurovasc.io.formats import stem
from neurovasc.io.mask import read_mask
from neurovasc.io.model import StoredModel, read_model
from neurovasc.io.output import digest, is_intact, output_folder, write_json
from neurovasc.io.scan import read_scan, read_time_series
from neurovasc.io.write import write_image
from neurovasc.pretrained.load import load_model
from neurovasc.provenance import software
from neurovasc.report.pages.scan import write_scan_report

Method = Literal["vessels", "icac"]

RESULT_FORMAT = 1
_OUTPUTS = ("mask.nii.gz", "result.json", "report.html", "thumbnail.png")


@dataclass(frozen=True)
class ScanJob:
    """One scan to segment, and where its results go."""

    method: Method
    id: str
    scan: Path
    folder: Path
    model: Path
    series: str | None = None
    exposures: str | None = None
    cavity: Path | None = None
    #: The same for all jobs of one run, which then digest a shared folder only once.
    run: str = ""


def process_scan(job: ScanJob) -> dict[str, Any]:
    """Segment the scan unless its folder is up to date, and return its ``result.json``."""
    stored = _read_model(job.model, job.method, job.run)
    inputs = [path for path in (job.scan, job.cavity) if path]
    options = {"series": job.series, "exposures": job.exposures}

    def recipe() -> dict[str, Any]:
        return {
            "input_sha256": [_input_digests(path, job.run) for path in inputs],
            "model_sha256": stored.digest,
            "source_sha256": software()["source_sha256"],
            "options": options,
        }

    if is_intact(job.folder, job.method):
        earlier = json.loads((job.folder / "result.json").read_bytes())
        if earlier["made_from"] == recipe():
            return earlier

    with output_folder(job.folder, job.method, inputs, _OUTPUTS) as folder:
        # A 4D scan is gigabytes: digest it while the method runs.
        with ThreadPoolExecutor(1) as pool:
            made_from = pool.submit(recipe)
            found, corrected = _segment(job, _load_model(job.method, job.model, stored.digest))
        write_image(found.mask, folder / "mask.nii.gz")
        if corrected:
            write_image(corrected, folder / "scan_corrected.nii.gz")
        limits = stored.card.get("limits", [])
        facts = {"id": job.id, "method": job.method, "model": stored.digest, "limits": limits}
        write_scan_report(folder, found, facts)
        result = {"format": RESULT_FORMAT, "method": job.method, **found.values}
        if found.mask.source.series:
            result["series"] = found.mask.source.series
        result |= {"doubt": found.doubt, "notes": found.notes, "made_from": made_from.result()}
        write_json(folder / "result.json", result | {"software": software()})
    return json.loads((job.folder / "result.json").read_bytes())


def _segment(job: ScanJob, model: Any) -> tuple[Segmentation, Image | None]:
    """The segmentation, and the scan itself where the mask's grid is not the file's own."""
    if job.method == "icac":
        from neurovasc.icac.segment import segment_icac

        scan = read_scan(job.scan, series=job.series)
        return segment_icac(scan, model), scan if scan.source.corrected else None

    from neurovasc.vessels.segment import segment_vessels

    series = read_time_series(job.scan, exposures=job.exposures, series=job.series)
    found = segment_vessels(series, model, cavity=read_mask(job.cavity) if job.cavity else None)
    return found, next(iter(series)) if series.source.corrected else None


@lru_cache(maxsize=1)
def _load_model(method: Method, folder: Path, version: str) -> Any:
    """A worker loads its model once; ``version`` makes it notice a retrained one."""
    return load_model(method, folder)


@lru_cache(maxsize=1)
def _read_model(folder: Path, method: Method, run: str) -> StoredModel:
    """A worker verifies the weights once in each run."""
    return read_model(folder, method)


@lru_cache(maxsize=4)
def _input_digests(path: Path, run: str) -> list[str]:
    """Of a file or folder, and of the JSON sidecar beside it."""
    sidecar = path.with_name(f"{path.name if path.is_dir() else stem(path)}.json")
    return [digest(path), *([digest(sidecar)] if sidecar.is_file() else [])]
