"""Where a NIfTI header puts its voxels. It can say so in three ways, which may disagree."""

from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.errors import InputError
from neurovasc.io.limits import SPACING_MM

_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
# Talairach, MNI 152 and other templates: a head scaled to those has lost its own size.
_TEMPLATE_CODES = (3, 4, 5)


def nifti_affine(path: Path, header: Any) -> np.ndarray:
    """From an index ``(i, j, k)`` to a point in millimetres, in NIfTI's RAS frame."""
    affine = _choose(path, header)
    # No scan has voxels that small in millimetres, so without a unit they can only be metres.
    tiny = np.linalg.norm(affine[:3, :3], axis=0).max() < SPACING_MM[0]
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1000.0 if tiny else 1.0)
    return affine


def _choose(path: Path, header: Any) -> np.ndarray:
    sform, has_qform = header.get_sform(), header["qform_code"] > 0
    header["pixdim"][1:4] = sizes = np.abs(header["pixdim"][1:4])
    if header["sform_code"] <= 0 or header["dim"][0] < 3 or not (sizes > 0).all():
        return header.get_best_affine()
    steps, volume = np.linalg.norm(sform[:3, :3], axis=0), np.linalg.det(sform[:3, :3])
    if has_qform and (header["sform_code"] in _TEMPLATE_CODES or volume == 0):
        return header.get_qform()

    # Where the sform is sheared by a tilt, pixdim may hold the step along the table or the normal.
    agree = np.allclose(steps, sizes, rtol=0.02) or np.isclose(abs(volume) / sizes.prod(), 1, 0.01)
    if not agree and (has_qform or np.allclose(steps, 1)):
        one, other = (" x ".join(f"{step:.3g}" for step in each) for each in (steps, sizes))
        conflict = f"two voxel sizes, {one} in its sform and {other} in pixdim"
    elif has_qform and volume * header["pixdim"][0] < 0:
        conflict = "an sform and a qform that mirror each other, so left and right are unknown"
    else:
        return sform
    raise InputError(
        f"{path}: the header has {conflict}. Save it with one affine, or use the DICOM files."
    )
