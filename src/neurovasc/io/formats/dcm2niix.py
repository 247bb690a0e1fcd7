"""What dcm2niix leaves beside a scan: a corrected copy, and a JSON file of its headers.

For a tilted or uneven series it writes ``x.nii``, whose geometry is wrong, and the right one with
``_Tilt_1``, ``_Eq_1`` or ``_Tilt_Eq_1`` added to its name.
"""

import re
from pathlib import Path

from neurovasc.errors import InputError, Name
from neurovasc.io.formats import stem

_ENDING = re.compile(r"_(Tilt_Eq|Tilt|Eq)_1$")


def sidecar_of(file: Path) -> Path:
    """The JSON file of an image file. A corrected copy has that of its original."""
    own = file.with_name(f"{stem(file)}.json")
    return own if own.is_file() else file.with_name(f"{_ENDING.sub('', stem(file))}.json")


def corrected_copy(file: Path) -> Path | None:
    """The file beside it that corrects this one, if there is one."""
    name = stem(file)
    if not file.name.lower().endswith((".nii", ".nii.gz")) or name.endswith("_Tilt_Eq_1"):
        return None
    original = _ENDING.sub("", name)
    endings = ["_Tilt_Eq_1", "_Eq_1", "_Tilt_1"] if name == original else ["_Tilt_Eq_1"]
    copies = [
        file.with_name(f"{original}{ending}{suffix}")
        for ending in endings
        for suffix in (".nii", ".nii.gz")
    ]
    return next(filter(Path.is_file, copies), None)


def require_corrected(file: Path) -> None:
    """Stop if a corrected copy lies beside the file."""
    if copy := corrected_copy(file):
        ending = copy.name.removeprefix(_ENDING.sub("", stem(file)))
        # A cohort's reasons hide a path only if it begins as the scan's. It may name the patient.
        beside = f", beside {copy}" * copy.name.startswith(stem(file))
        raise InputError(
            f"{file}{beside}: dcm2niix did not correct this file for its tilt or its uneven "
            f"slices, so volumes in it are wrong. Use the file that ends in {ending}, or the DICOM."
        )


def require_square(name: Name, description: str) -> None:
    """Stop if a sheared image is dcm2niix's, which gives it too short a step between slices."""
    if re.match(r"(TE=[^;]*;)?Time=\d", description):
        raise InputError(
            f"{name}: dcm2niix did not correct this file for its tilt, so volumes in it are wrong. "
            "Use its file that ends in _Tilt_1.nii or _Tilt_Eq_1.nii, or the DICOM."
        )
