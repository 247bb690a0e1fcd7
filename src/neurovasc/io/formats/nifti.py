"""NIfTI files, and nibabel images in memory."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from neurovasc.errors import InputError, Name
from neurovasc.image import RAS_TO_LPS, Grid
from neurovasc.io.formats.volume import (
    VolumeFile,
    checked_grid,
    require_numbers,
    rescale,
    unoriented,
)
from neurovasc.io.formats.voxel_stream import VoxelStream, truncated
from neurovasc.io.limits import SPACING_MM
from neurovasc.io.misplaced import with_other_readings, with_record

_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
# Talairach, MNI 152 and other templates: a head scaled to those has lost its own size.
_TEMPLATE_CODES = (3, 4, 5)
_MAX_EXTENSION_BYTES = 1 << 24


def open_nifti(path: Path) -> VolumeFile:
    """Read the header of a ``.nii`` or ``.nii.gz`` file."""
    import nibabel

    with igzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        block = file.read(540)
        kind = nibabel.Nifti2Header if block[4:7] == b"n+2" else nibabel.Nifti1Header
        header = kind(block[: kind.sizeof_hdr], check=False)
        skip = max(header.get_data_offset(), kind.single_vox_offset)
        block += file.read(min(max(skip - len(block), 0), _MAX_EXTENSION_BYTES))
    if header["magic"].item() not in (b"n+1", b"n+2"):
        raise truncated(path)
    if header["pixdim"][0] not in (-1, 1):  # the standard says to read this sign as 1
        header["pixdim"][0] = 1
    shape, dtype = [int(n) for n in header.get_data_shape()], header.get_data_dtype()
    require_numbers(path, dtype.kind in "iuf")
    grid = checked_grid(path, shape[:3], RAS_TO_LPS @ _affine(path, header), shape[3:])
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        raise unoriented(path)
    # The first extension's content follows its size and its code.
    grid = with_record(_with_both_forms(grid, header), block[kind.single_vox_offset + 8 : skip])
    file = _streamed(path, grid, prod(shape[3:]), dtype, skip, *header.get_slope_inter())
    return replace(file, description=header["descrip"].item().decode("latin-1"))


def open_nibabel(name: Name, image: Any) -> VolumeFile:
    """A nibabel image. A NIfTI header is read by the same rules as that of a file."""
    import nibabel

    affine, header, voxels = image.affine, image.header, image.dataobj
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    if affine is None or (is_nifti and header["sform_code"] == header["qform_code"] == 0):
        raise unoriented(name)
    # The header lags behind an affine that was edited in place.
    if as_saved := is_nifti and np.allclose(affine, header.get_best_affine(), atol=1e-4):
        affine = _affine(name, header := header.copy())
    shape, dtype = [int(n) for n in image.shape], voxels.dtype
    require_numbers(name, dtype.kind in "biuf")
    grid, count = checked_grid(name, shape[:3], RAS_TO_LPS @ affine, shape[3:]), prod(shape[3:])
    grid = _with_both_forms(grid, header) if as_saved else grid
    if str(getattr(voxels, "file_like", "")).endswith((".nii", ".nii.gz")):
        # Asked for one time point, nibabel would inflate the file from its start each time.
        path = Path(voxels.file_like)
        return _streamed(path, grid, count, dtype, voxels.offset, voxels.slope, voxels.inter)
    volumes = np.asanyarray(voxels).T.reshape(count, *grid.shape)
    native = volumes.dtype.newbyteorder("=")
    return VolumeFile(
        grid, count, lambda i: np.array(volumes[i], native, order="C"), dtype.itemsize
    )


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _streamed(
    path: Path, grid: Grid, count: int, dtype: np.dtype, skip: int, slope: Any, intercept: Any
) -> VolumeFile:
    stream = VoxelStream(path, grid.shape, count, dtype, gzipped=_is_gzipped(path), skip=skip)
    return VolumeFile(
        grid, count, lambda i: rescale(stream(i), slope or 1, intercept or 0), dtype.itemsize
    )


def _affine(path: Name, header: Any) -> np.ndarray:
    """The matrix from an index ``(i, j, k)`` to a point in mm, in NIfTI's RAS frame."""
    return _in_mm(_choose(path, header), header)


def _with_both_forms(grid: Grid, header: Any) -> Grid:
    """ITK may take the qform where we take the sform, or the reverse."""
    if header["sform_code"] <= 0 or header["qform_code"] <= 0:
        return grid
    try:
        forms = header.get_sform(), header.get_qform()
    except Exception:  # nibabel has several errors for a qform that no program could use
        return grid
    return with_other_readings(
        grid, [RAS_TO_LPS @ _in_mm(f, header)[:, [2, 1, 0, 3]] for f in forms]
    )


def _in_mm(affine: np.ndarray, header: Any) -> np.ndarray:
    # No scan has voxels that small in millimetres, so without a unit they can only be metres.
    tiny = np.linalg.norm(affine[:3, :3], axis=0).max() < SPACING_MM[0]
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1000.0 if tiny else 1.0)
    return affine


def _choose(path: Name, header: Any) -> np.ndarray:
    """A header can place its voxels in three ways, which may disagree."""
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
