"""Open a DICOM file that was given as a mask."""

import warnings
from pathlib import Path

import pydicom

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.dicom.files import list_members
from neurovasc.io.dicom.pixels import damaged
from neurovasc.io.dicom.storage import inflates_too_far
from neurovasc.io.dicom_masks.contours import read_contours
from neurovasc.io.dicom_masks.frames import read_frames


def read_dicom_mask(path: Path, scan: Grid | None = None) -> Image:
    """The labels of a DICOM SEG or RTSTRUCT, in their true place.

    ``scan`` tells which slices they were drawn on. The result need not lie on its very grid.
    """
    (member,) = list_members(path)
    try:
        if inflates_too_far(member):
            raise damaged(path, member)
        # pydicom's warnings and errors may quote identifiers.
        with warnings.catch_warnings(action="ignore"):
            dataset = pydicom.dcmread(path, force=True)
            if "SegmentationType" in dataset or dataset.get("Modality") == "SEG":
                return read_frames(path, dataset, scan)
            if dataset.get("Modality") == "RTSTRUCT":
                return read_contours(path, dataset, scan)
    except (InputError, MemoryError):
        raise
    except Exception:
        raise InputError(
            f"{path}: the file is truncated or damaged, or its compression cannot be decoded. "
            "Export it again, uncompressed."
        ) from None
    raise InputError(
        f"{path}: this DICOM file is neither a SEG nor an RTSTRUCT, so it is no mask. "
        "Check that scan and mask have not changed places."
    )
