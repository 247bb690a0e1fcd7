"""The head frame of a scan, whose midline tells left from right in masks that people drew."""

from functools import cache
from pathlib import Path

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.steps.align import align_scan
from neurovasc.image import Image, reorient
from neurovasc.io.results import read_result


def find_head_frame(scan: Image, prediction: Path | None = None) -> np.ndarray | None:
    """The 4 x 4 transform from the head frame to the scan, or None if it has no skull base.

    It is the one recorded beside the ``prediction``. Without that, the scan is aligned anew.
    """
    if recorded := read_result(prediction).get("head_frame"):
        return np.array(recorded)
    try:
        return align_scan(reorient(scan), _reference()).transform
    except RefusedError:
        return None


@cache
def _reference() -> Image:
    return IcacModel.load().reference
