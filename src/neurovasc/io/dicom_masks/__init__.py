"""Masks as an archive holds them: DICOM SEG, read and written, and RTSTRUCT, read."""

import os
from pathlib import Path

from neurovasc.image import Grid
from neurovasc.io.dicom.files import looks_like_dicom
from neurovasc.io.formats import ImageLike, is_volume_file


def is_dicom_file(source: object) -> bool:
    """Whether this is the path of a single DICOM file, with or without an extension."""
    if not isinstance(source, str | os.PathLike) or is_volume_file(path := Path(source)):
        return False
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return looks_like_dicom(file.read(132))


def from_dicom(mask: ImageLike, scan: Grid | None) -> ImageLike:
    """The labels of a DICOM SEG or RTSTRUCT as an image; any other mask as it was given.

    The grid of the ``scan``, or of a result for it, tells which slices were drawn on.
    """
    if not is_dicom_file(mask):
        return mask
    from neurovasc.io.dicom_masks.read import read_dicom_mask

    return read_dicom_mask(Path(str(mask)), scan)
