"""What every format gives: a checked grid, and a function that loads the voxels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError, Name
from neurovasc.image import Grid
from neurovasc.io.limits import check_size, check_spacing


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
    #: The free text of a NIfTI header, by which a converter is known. It may name the patient.
    description: str = field(default="", repr=False)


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


def checked_grid(path: Name, sizes: list[int], affine: np.ndarray, others: list[int]) -> Grid:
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
        raise unoriented(path)
    return grid


def unoriented(path: Name) -> InputError:
    """The error for an image that does not say which way it lies."""
    return InputError(
        f"{path}: the header gives no valid orientation, so left and right are unknown. "
        "Save the image with its position, or use the DICOM files."
    )


def require_numbers(path: Name, numbers: bool) -> None:
    """Stop unless the voxels are single ``numbers``."""
    if not numbers:
        raise InputError(
            f"{path}: the voxels are colours or vectors, not single values. "
            "Export the original CT series."
        )


def data_file(path: Path, name: str) -> Path:
    """The file of voxels that a detached header names."""
    if not (path.parent / name).is_file():
        raise InputError(
            f"{path}: this is only a header, and the file with its voxels is missing. "
            "Copy both files into one folder."
        )
    return path.parent / name
