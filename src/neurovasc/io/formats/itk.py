"""SimpleITK images, and the MetaImage files that SimpleITK reads for us."""

import re
from functools import cache
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neurovasc.errors import InputError, Name
from neurovasc.image import Grid
from neurovasc.io.formats.volume import VolumeFile, checked_grid, data_file, require_numbers
from neurovasc.io.formats.voxel_stream import BEST_COMPRESSION, truncated


def open_sitk(name: Name, image: sitk.Image) -> VolumeFile:
    """A 3D or 4D image in memory. The components of a vector image count as time points."""
    grid, count = _geometry(name, image, image.GetNumberOfComponentsPerPixel())
    require_numbers(name, sitk.GetArrayViewFromImage(image).dtype.kind in "iuf")
    itemsize = image.GetSizeOfPixelComponent()
    return VolumeFile(grid, count, lambda index: _volume(image, grid, index), itemsize)


def open_metaimage(path: Path) -> VolumeFile:
    """Read the header of an ``.mha`` or ``.mhd`` file."""
    with path.open("rb") as file:
        head = file.read(1 << 20)
    last = re.search(rb"^ElementDataFile *= *(.*?)\s*?\n", head + b"\n", re.MULTILINE)
    if last is None:
        raise truncated(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    grid, count = _geometry(path, reader, reader.GetNumberOfComponents())
    if not re.search(rb"^Element(Spacing|Size) *=", head[: last.end()], re.MULTILINE):
        raise InputError(
            f"{path}: the header gives no voxel size. Add ElementSpacing, or use the DICOM files."
        )
    itemsize = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()

    # ITK fills a short compressed file with whatever was in memory, so its length is checked here.
    name, text = last[1].decode(), head[: last.end()]
    if not name.startswith("LIST") and "%" not in name:
        local = name.upper() == "LOCAL"
        room = path.stat().st_size - last.end() if local else data_file(path, name).stat().st_size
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

    return VolumeFile(grid, count, lambda index: _volume(whole(), grid, index), itemsize)


def _geometry(
    name: Name, image: sitk.Image | sitk.ImageFileReader, components: int
) -> tuple[Grid, int]:
    """The grid of an image or of a file's header, and the number of volumes on it."""
    sizes, affine = list(image.GetSize()), np.eye(4)
    if len(sizes) >= 3:
        directions = np.reshape(image.GetDirection(), (len(sizes), -1)) * image.GetSpacing()
        affine[:3, :3], affine[:3, 3] = directions[:3, :3], image.GetOrigin()[:3]
    others = [*sizes[3:], components]
    return checked_grid(name, sizes[:3], affine, others), prod(others)


def _volume(image: sitk.Image, grid: Grid, index: int) -> np.ndarray:
    array = sitk.GetArrayViewFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    return array.reshape(-1, *grid.shape)[index].copy()
