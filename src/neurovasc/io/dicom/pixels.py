"""The pixels of DICOM slices, in Hounsfield units."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from pydicom.uid import UID

from neurovasc.errors import InputError
from neurovasc.io.dicom.files import Member
from neurovasc.io.dicom.header import Encoding, Slice
from neurovasc.io.dicom.storage import (
    MAX_INFLATED_BYTES,
    UNCOMPRESSED,
    UndecodableError,
    inflates_too_far,
    stored_frames,
)
from neurovasc.io.formats.volume import rescale
from neurovasc.io.hounsfield import mark_padding
from neurovasc.parallel import thread_count

_UNMEASURED = -2000


def damaged(path: Path, member: Member) -> InputError:
    """The error for a DICOM file that cannot be read in full."""
    with suppress(Exception):  # the damage may be such that it cannot even be opened
        if inflates_too_far(member):
            return InputError(
                f"{path}: {member.describe()} inflates to over the limit of "
                f"{MAX_INFLATED_BYTES / 1e6:.0f} MB, far more than CT does from {member.size:,} "
                "bytes. Remove the file, or export the series uncompressed."
            )
    return InputError(
        f"{path}: {member.describe()} is truncated or damaged. Copy or export the series again."
    )


def read_slices(path: Path, slices: Sequence[Slice], out: np.ndarray | None = None) -> np.ndarray:
    """The slices stacked as given, each with its own slope and intercept, and padding marked.

    ``out`` is an int16 array to fill. A new one is returned if some HU are not whole.
    """
    result = np.empty((len(slices), *slices[0].shape), np.int16) if out is None else out
    fractional = {}

    def read(part: Sequence[int]) -> None:
        for _, in_file in groupby(part, lambda index: slices[index].member.name):
            indices = list(in_file)
            frames = [slices[index] for index in indices]
            for index, stored in zip(indices, _stored(path, frames), strict=True):
                plane = _to_hounsfield(stored, slices[index].encoding)
                if plane.dtype == result.dtype:
                    result[index] = plane
                else:
                    fractional[index] = plane

    order = sorted(range(len(slices)), key=lambda i: (slices[i].member.name, slices[i].order.frame))
    # Reading and decoding let other threads run. pydicom, which reads the rare forms, does not.
    if not slices[0].storage.is_rare:
        with ThreadPoolExecutor(threads := thread_count()) as pool:
            list(pool.map(read, np.array_split(order, threads)))
    else:
        read(order)
    if not fractional:
        return result
    return np.stack([fractional.get(i, plane) for i, plane in enumerate(result)], dtype=np.float32)


def is_packed(item: Slice) -> bool:
    """Whether its pixels have to be decoded, or inflated from a zip."""
    return item.storage.syntax not in UNCOMPRESSED or item.member.archive is not None


def _stored(path: Path, frames: list[Slice]) -> Iterator[np.ndarray]:
    """The stored values of frames of one file."""
    first, indices = frames[0], [frame.order.frame for frame in frames]
    member, bits, signed = first.member, first.encoding.bits, first.encoding.signed
    try:
        with member.open_whole() as file:
            yield from stored_frames(file, first.storage, indices, first.shape, bits, signed)
    except UndecodableError:
        raise InputError(
            f"{path}: {member.describe()} is damaged, or its compression "
            f"({UID(first.storage.syntax).name}) cannot be decoded. Export the series uncompressed."
        ) from None
    except MemoryError:
        raise
    except Exception:  # zipfile and pydicom have their own errors
        raise damaged(path, member) from None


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
