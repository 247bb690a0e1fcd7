"""The pixels of DICOM slices, in Hounsfield units."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import iter_pixels

from neurovasc.errors import InputError
from neurovasc.io.dicom.files import Member
from neurovasc.io.dicom.header import Encoding, Slice
from neurovasc.io.formats.volume import rescale
from neurovasc.io.hounsfield import mark_padding

_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_UNMEASURED = -2000


def damaged(path: Path, member: Member) -> InputError:
    """The error for a DICOM file that is not whole."""
    return InputError(
        f"{path}: {member.describe()} is truncated or damaged. Copy or export the series again."
    )


def read_slices(path: Path, slices: Sequence[Slice]) -> np.ndarray:
    """The slices stacked as given, each with its own slope and intercept, and padding marked."""
    result = np.empty((len(slices), *slices[0].shape), np.int16)
    by_file = defaultdict(list)
    for index, item in enumerate(slices):
        by_file[item.member.name].append(index)
    for indices in by_file.values():
        indices.sort(key=lambda index: slices[index].order.frame)
        frames = [slices[index] for index in indices]
        for index, stored in zip(indices, _stored(path, frames), strict=True):
            plane = _to_hounsfield(stored, slices[index].encoding)
            if plane.dtype != result.dtype and result.dtype == np.int16:
                result = result.astype(np.float32)
            result[index] = plane
    return result


def _stored(path: Path, frames: list[Slice]) -> Iterator[np.ndarray]:
    """The stored values of frames of one file."""
    member = frames[0].member
    try:
        with member.open_whole() as file:
            if frames[0].offset is None:
                yield from _decoded(path, file.read(), frames)
            else:
                yield from (_plain(file, frame) for frame in frames)
    except (InputError, MemoryError):
        raise
    except Exception:  # zipfile and every decoder have their own errors
        raise damaged(path, member) from None


def _plain(file: Any, frame: Slice) -> np.ndarray:
    plane = np.empty(frame.shape, "<i2" if frame.encoding.signed else "<u2")
    file.seek(frame.offset)
    if file.readinto(plane.data.cast("B")) != plane.nbytes:
        raise EOFError
    if unused := 16 - frame.encoding.bits:  # old files keep overlays in the spare bits
        plane <<= unused
        plane >>= unused
    return plane


def _decoded(path: Path, data: bytes, frames: list[Slice]) -> Iterator[np.ndarray]:
    with warnings.catch_warnings(action="ignore"):
        dataset = pydicom.dcmread(BytesIO(data), force=True)
        syntax = dataset.file_meta.TransferSyntaxUID
        # Given half a JPEG, a decoder may return half a picture.
        if syntax.is_encapsulated and _END_OF_FRAGMENTS not in data[len(dataset.PixelData) :]:
            raise EOFError
        planes = iter_pixels(dataset, indices=[frame.order.frame for frame in frames])
    for frame in frames:
        try:
            with warnings.catch_warnings(action="ignore"):
                plane = next(planes)
        except (RuntimeError, NotImplementedError):
            raise InputError(
                f"{path}: {frame.member.describe()} is damaged, or its compression "
                f"({syntax.name}) cannot be decoded. Export the series uncompressed."
            ) from None
        yield plane.reshape(frame.shape).astype(plane.dtype.newbyteorder("="))


def _to_hounsfield(stored: np.ndarray, encoding: Encoding) -> np.ndarray:
    slope, intercept, _, _, declared = encoding
    padding = None
    if declared:
        low, high = (end * slope + intercept for end in declared)
        # Lower padding shows by its value. A value that tissue can have is a mistake in the header.
        if -1500 < high <= -1000 or low > 3071:
            padding = (stored >= declared[0]) & (stored <= declared[1])
    if padding is None and stored.dtype == np.uint16 and slope == 1 and stored.max() > 60000:
        padding = stored > 60000  # negative padding in a file that calls itself unsigned
    if padding is not None:
        stored[padding] = 0
    plane = rescale(stored, slope, intercept)
    if padding is not None:
        plane = np.where(padding, np.int16(_UNMEASURED), plane)
    return mark_padding(plane[None])[0]
