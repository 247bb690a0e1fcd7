"""Image files and images in memory: the geometry now, and the voxels when they are asked for."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import SimpleITK as sitk

from neurovasc.errors import InputError, Name
from neurovasc.image import Image, TimeSeries
from neurovasc.io.formats.itk import open_metaimage, open_sitk
from neurovasc.io.formats.nifti import open_nibabel, open_nifti
from neurovasc.io.formats.nrrd import open_nrrd
from neurovasc.io.formats.volume import VolumeFile, checked_grid
from neurovasc.io.formats.voxel_stream import truncated

if TYPE_CHECKING:
    from nibabel.spatialimages import SpatialImage

#: What the public functions take as a scan or a mask.
ImageLike: TypeAlias = Union[str, Path, Image, TimeSeries, sitk.Image, "SpatialImage"]

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
_READERS = {".nrrd": open_nrrd, ".nhdr": open_nrrd, ".mha": open_metaimage, ".mhd": open_metaimage}


def is_volume_file(path: Path) -> bool:
    """Whether the name is that of a NIfTI, NRRD or MetaImage file."""
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith("._")


def stem(path: Path) -> str:
    """The name without its extension, which for ``.nii.gz`` has two parts."""
    return path.name[:-7] if path.name.lower().endswith(".nii.gz") else path.stem


def name_of(source: Any, role: str) -> Name:
    """What messages call an input: its path, or for an image in memory its ``role``."""
    return Path(source) if isinstance(source, str | os.PathLike) else role


def open_volume(source: Any, role: str = "the image") -> VolumeFile:
    """Check the geometry of a file or of an image in memory, which is never modified."""
    if isinstance(path := name_of(source, role), Path):
        return _open_file(path)
    if isinstance(source, TimeSeries):
        return VolumeFile(source.grid, source.count, source.load, itemsize=2)
    if isinstance(source, Image):
        return _open_own(role, source)
    if isinstance(source, sitk.Image):
        return open_sitk(role, source)
    if hasattr(source, "dataobj") and hasattr(source, "affine"):
        return open_nibabel(role, source)
    raise InputError(
        f"{role} must be a path, or a SimpleITK, nibabel or neurovasc image, and its type is "
        f"{type(source).__name__}. An array has no voxel size and no left and right. Give it its "
        "geometry with nibabel.Nifti1Image(array, affine) or, for axial (z, y, x) slices, "
        "nv.Image(array, nv.Grid.axial(array.shape[-3:], spacing))."
    )


def _open_own(name: Name, image: Image) -> VolumeFile:
    array, grid = image.array, image.grid
    if array.shape[-3:] != tuple(grid.shape):
        raise InputError(
            f"{name}: its array has the shape {array.shape}, and its grid {grid.shape}."
        )
    checked_grid(name, list(grid.shape[::-1]), grid.affine[:, [2, 1, 0, 3]], [*array.shape[:-3]])
    volumes = array.reshape(-1, *grid.shape)
    return VolumeFile(grid, len(volumes), lambda i: np.array(volumes[i], order="C"), array.itemsize)


def _open_file(path: Path) -> VolumeFile:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if not is_volume_file(path):
        raise InputError(
            f"{path}: this is not a NIfTI, NRRD or MetaImage file. Save it as one of "
            f"{', '.join(SUFFIXES)}."
        )
    try:
        return _READERS.get(path.suffix.lower(), open_nifti)(path)
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{path}: you may not read this file. Check its permissions.") from None
    except Exception:  # each parser has its own errors, and their texts may quote the header
        raise truncated(path) from None
