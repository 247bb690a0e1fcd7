"""A scan's result on disk, and the stamp by which decisions and grades name it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.image import Image, Segmentation, TimeSeries, reorient

#: The stamp's name in ``result.json``, ``results.csv`` and ``decisions.csv``.
STAMP = "result_stamp"


def read_result(prediction: object) -> dict[str, Any]:
    """The ``result.json`` beside a mask that a method wrote; empty for any other mask, or none."""
    if not isinstance(prediction, Path) or prediction.name != "mask.nii.gz":
        return {}
    result = prediction.with_name("result.json")
    return json.loads(result.read_bytes()) if result.is_file() else {}


def sample_digest(scan: Image) -> str:
    """A digest of a sample of a scan's voxels: the same in any file format or axis order."""
    sample = np.rint(reorient(scan).array[::2, ::4, ::4]).astype(np.int16)
    return hashlib.sha256(sample.tobytes()).hexdigest()


def stamp_of(*parts: object) -> str:
    """A short digest of values that JSON can hold. Its letter keeps spreadsheets from reading it
    as a number."""
    return "s" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def result_stamp(scan: Image | TimeSeries, found: Segmentation) -> str:
    """The stamp of a result, which changes with the scan and with the mask.

    It is made of what a person judges, and not of the files and software that made it. So it
    outlasts a new id, a grown export, and an upgrade that gives the same mask.
    """
    picture = scan if isinstance(scan, Image) else found.background
    lesions = found.tables.get("lesions")
    # Counts and HU, not millimetres: file formats round those differently.
    each = [] if lesions is None else lesions[["peak_hu", "median_hu"]].to_numpy().tolist()
    voxels = int(np.count_nonzero(found.mask.array))
    return stamp_of(sample_digest(picture), sample_digest(found.mask), voxels, each)
