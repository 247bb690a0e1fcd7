"""NIfTI, NRRD and MetaImage files: geometry from the header now, voxels when asked for."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from isal import igzip

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.formats.nifti import nifti_affine
from neurovasc.io.formats.voxel_stream import BEST_COMPRESSION, VoxelStream, truncated
from neurovasc.io.limits import check_size, check_spacing

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
#: NIfTI's x and y run the other way. The matrix is its own inverse.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])

_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_NRRD_SIGNS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """One or more volumes on a grid, in the file's own axis order."""

    grid: Grid
    count: int
    #: Returns a new array with the file's scaling applied.
    load: Callable[[int], np.ndarray]
    #: The bytes that one voxel takes in the file.
    itemsize: int
    #: The layer and label value (0 for any) of each segment of a 3D Slicer segmentation.
    segments: list[tuple[int, int]] = field(default_factory=list)


def is_volume_file(path: Path) -> bool:
    """Whether the name is that of a NIfTI, NRRD or MetaImage file."""
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith("._")


def stem(path: Path) -> str:
    """The name without its extension, which for ``.nii.gz`` has two parts."""
    return path.name[:-7] if path.name.lower().endswith(".nii.gz") else path.stem


def open_volume(path: Path) -> VolumeFile:
    """Read and check the header."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if not is_volume_file(path):
        raise InputError(
            f"{path}: this is not a NIfTI, NRRD or MetaImage file. Save it as one of "
            f"{', '.join(SUFFIXES)}."
        )
    readers = {".nrrd": _nrrd, ".nhdr": _nrrd, ".mha": _metaimage, ".mhd": _metaimage}
    try:
        return readers.get(path.suffix.lower(), _nifti)(path)
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{path}: you may not read this file. Check its permissions.") from None
    except Exception:  # each parser has its own errors, and their texts may quote the header
        raise truncated(path) from None


def rescale(array: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """``array * slope + intercept``: in 16 bits where that is exact, else in float32."""
    if slope == 1 and intercept == 0:
        return array
    if array.dtype.kind in "iu" and slope == 1 and float(intercept).is_integer():
        ends = int(array.min()) + intercept, int(array.max()) + intercept, intercept
        if min(ends) >= -32768 and max(ends) <= 32767:
            return np.add(array, np.int16(intercept), dtype=np.int16, casting="unsafe")
    result = np.multiply(array, np.float32(slope), dtype=np.float32)
    result += np.float32(intercept)
    return result


def _grid(path: Path, sizes: list[int], affine: np.ndarray, others: list[int]) -> Grid:
    """The checked grid, from sizes and an affine whose first axis runs fastest."""
    if len(sizes) < 3:
        raise InputError(f"{path}: this is a single 2D picture. Export the whole 3D scan.")
    if sum(n > 1 for n in others) > 1:
        raise InputError(
            f"{path}: the image has more than four dimensions. Save one value a voxel and time."
        )
    grid = Grid(tuple(sizes[::-1]), affine[:, [2, 1, 0, 3]])
    check_size(path, grid.shape, prod(others))
    check_spacing(path, grid.spacing.tolist())
    if not np.isfinite(affine).all() or grid.voxel_volume < 0.1 * grid.spacing.prod():
        raise _unoriented(path)
    return grid


def _unoriented(path: Path) -> InputError:
    return InputError(
        f"{path}: the header gives no valid orientation, so left and right are unknown. "
        "Save the image with its position, or use the DICOM files."
    )


def _require_numbers(path: Path, numbers: bool) -> None:
    if not numbers:
        raise InputError(
            f"{path}: the voxels are colours or vectors, not single values. "
            "Export the original CT series."
        )


def _nifti(path: Path) -> VolumeFile:
    import nibabel

    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    with igzip.open(path) if gzipped else path.open("rb") as file:
        block = file.read(540)
    kind = nibabel.Nifti2Header if block[4:7] == b"n+2" else nibabel.Nifti1Header
    header = kind(block[: kind.sizeof_hdr], check=False)
    if header["magic"].item() not in (b"n+1", b"n+2"):
        raise truncated(path)
    if header["pixdim"][0] not in (-1, 1):  # the standard says to read this sign as 1
        header["pixdim"][0] = 1
    shape, dtype = [int(n) for n in header.get_data_shape()], header.get_data_dtype()
    _require_numbers(path, dtype.kind in "iuf")
    affine = RAS_TO_LPS @ nifti_affine(path, header)
    grid, count = _grid(path, shape[:3], affine, shape[3:]), prod(shape[3:])
    if header["sform_code"] == 0 and header["qform_code"] == 0:
        raise _unoriented(path)
    skip = max(header.get_data_offset(), kind.single_vox_offset)
    stream = VoxelStream(path, grid.shape, count, dtype, gzipped=gzipped, skip=skip)
    slope, intercept = header.get_slope_inter()
    return VolumeFile(
        grid, count, lambda i: rescale(stream(i), slope or 1, intercept or 0), dtype.itemsize
    )


def _nrrd(path: Path) -> VolumeFile:
    import nrrd
    from nrrd.reader import _determine_datatype

    with path.open("rb") as file:
        lines = io.BytesIO(file.read(1 << 22))
    header = nrrd.read_header(lines)
    detached = header.get("data file", header.get("datafile"))
    if not detached and lines.tell() == path.stat().st_size:
        raise truncated(path)
    if "space directions" not in header:
        raise _unoriented(path)
    sizes = [int(n) for n in header["sizes"]]
    _require_numbers(path, not any("color" in kind for kind in header.get("kinds", [])))
    directions = np.asarray(header["space directions"], float)
    axes = np.flatnonzero(np.isfinite(directions).all(axis=1))[:3].tolist()
    others = [axis for axis in range(len(sizes)) if axis not in axes]
    affine = np.eye(4)
    if len(axes) == 3:
        affine[:3, :3] = directions[axes, :3].T
        affine[:3, 3] = header.get("space origin", np.zeros(3))[:3]
    space = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0].strip('"'), 1.0)
    affine[:3] *= unit * np.array(_NRRD_SIGNS.get(space, (1, 1, 1)))[:, None]
    grid = _grid(path, [sizes[a] for a in axes], affine, [sizes[a] for a in others])
    count = prod(sizes[a] for a in others)
    segments = [
        (int(layer), int(header[key.replace("_Layer", "_LabelValue")]))
        for key, layer in header.items()
        if re.fullmatch(r"Segment\d+_Layer", key)
    ]
    if not segments and "Segment0_ID" in header:  # before Slicer 4.11, each had its own layer
        segments = [(layer, 0) for layer in range(count)]

    data = _data_file(path, detached) if detached else path
    skips = any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip"))
    streamed = header["encoding"] in ("raw", "gzip", "gz") and not skips
    in_order, dtype = axes == [0, 1, 2], _determine_datatype(header)
    if streamed:
        stream = VoxelStream(
            path,
            grid.shape if in_order else tuple(sizes[::-1]),
            count if in_order else 1,
            dtype,
            gzipped=header["encoding"] != "raw",
            start=0 if detached else lines.tell(),
            data=data,
        )
        if in_order:
            return VolumeFile(grid, count, stream, dtype.itemsize, segments)

    @cache
    def whole() -> np.ndarray:
        try:
            array = stream(0) if streamed else nrrd.read(str(path), index_order="C")[0]
        except (nrrd.NRRDError, OSError, ValueError, EOFError):
            raise truncated(path) from None
        return array.T.transpose(axes + others).T.reshape(count, *grid.shape)

    return VolumeFile(grid, count, lambda index: whole()[index].copy(), dtype.itemsize, segments)


def _metaimage(path: Path) -> VolumeFile:
    with path.open("rb") as file:
        head = file.read(1 << 20)
    last = re.search(rb"^ElementDataFile *= *(.*?)\s*?\n", head + b"\n", re.MULTILINE)
    if last is None:
        raise truncated(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    sizes, channels = list(reader.GetSize()), reader.GetNumberOfComponents()
    affine = np.eye(4)
    if len(sizes) >= 3:
        directions = np.reshape(reader.GetDirection(), (len(sizes), -1)) * reader.GetSpacing()
        affine[:3, :3], affine[:3, 3] = directions[:3, :3], reader.GetOrigin()[:3]
    grid = _grid(path, sizes[:3], affine, [*sizes[3:], channels])
    if not re.search(rb"^Element(Spacing|Size) *=", head[: last.end()], re.MULTILINE):
        raise InputError(
            f"{path}: the header gives no voxel size. Add ElementSpacing, or use the DICOM files."
        )
    count = prod(sizes[3:]) * channels
    itemsize = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()

    # ITK fills a short compressed file with whatever was in memory, so its length is checked here.
    name, text = last[1].decode(), head[: last.end()]
    if not name.startswith("LIST") and "%" not in name:
        local = name.upper() == "LOCAL"
        room = path.stat().st_size - last.end() if local else _data_file(path, name).stat().st_size
        needed = prod(grid.shape) * count * itemsize
        if re.search(rb"^CompressedData *= *[Tt1]", text, re.MULTILINE):
            stated = re.search(rb"^CompressedDataSize *= *(\d+)", text, re.MULTILINE)
            needed = max(needed // BEST_COMPRESSION, int(stated[1]) if stated else 0)
        if room < needed:
            raise truncated(path)

    @cache
    def whole() -> sitk.Image:
        try:
            return reader.Execute()
        except RuntimeError:
            raise truncated(path) from None

    def load(index: int) -> np.ndarray:
        array = sitk.GetArrayViewFromImage(whole())
        array = np.moveaxis(array, -1, 0) if channels > 1 else array
        return array.reshape(count, *grid.shape)[index].copy()

    return VolumeFile(grid, count, load, itemsize)


def _data_file(path: Path, name: str) -> Path:
    if not (path.parent / name).is_file():
        raise InputError(
            f"{path}: this is only a header, and the file with its voxels is missing. "
            "Copy both files into one folder."
        )
    return path.parent / name
