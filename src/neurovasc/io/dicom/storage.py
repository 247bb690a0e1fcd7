"""How pixels lie in a DICOM file, plain or compressed, and their stored values."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, BinaryIO, NamedTuple, cast

import imagecodecs
import numpy as np
import pydicom
from isal import isal_zlib
from isal.igzip_lib import IsalError
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import iter_pixels
from pydicom.pixels.utils import get_j2k_parameters

from neurovasc.io.dicom.files import Member

#: A deflated file may grow to this many bytes, or to this many times its size if that is more.
#: CT deflates about threefold.
MAX_INFLATED_BYTES, MAX_INFLATION = 100_000_000, 20

#: Files without a transfer syntax are little-endian too.
UNCOMPRESSED = ("", uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
DEFLATED = uid.DeflatedExplicitVRLittleEndian
_PIXEL_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")
_CHUNK = 1 << 14


class Storage(NamedTuple):
    """Where and how the frames of one file are stored."""

    #: The transfer syntax.
    syntax: str
    #: Where the value of the pixel data starts; None in a deflated file.
    start: int | None
    frames: int
    bits_allocated: int

    @property
    def is_rare(self) -> bool:
        """Whether the file is deflated, or its pixels are not of 16 bits."""
        return self.start is None or self.bits_allocated != 16


class UndecodableError(Exception):
    """A frame that is there in full, but that its decoder does not take."""


def pixel_data_start(stream: IO[bytes]) -> int | None:
    """Where the value starts, if the stream stands at the pixel data's element.

    The element's own bytes say how long its head is, since some writers put implicit VR under an
    explicit transfer syntax, or the reverse. Read as a length, each of these VRs would be odd.
    """
    at, head = stream.tell(), stream.read(12)
    if len(head) < 12 or head[:4] not in _PIXEL_TAGS:
        return None
    return at + (12 if head[4:6] in (b"OW", b"OB", b"UN") else 8)


def inflates_too_far(member: Member) -> bool:
    """Whether the file is deflated and over the limit. pydicom would inflate it all at once."""
    with member.open() as file:
        if DEFLATED.encode() not in file.read(_CHUNK):
            return False
        file.seek(0)
        read_preamble(cast(BinaryIO, file), force=True)
        read_dataset(cast(BinaryIO, file), False, True, stop_when=lambda tag, *_: tag.group != 2)
        inflater = isal_zlib.decompressobj(-15)
        room = max(MAX_INFLATED_BYTES, MAX_INFLATION * member.size)
        try:
            while room >= 0 and not inflater.eof and (block := file.read(_CHUNK)):
                room -= len(inflater.decompress(block))
        except IsalError:  # type: ignore[misc]  # a fault in its stub
            return False  # it is damaged, or only mentions the syntax
    return room < 0


def stored_frames(
    file: IO[bytes],
    storage: Storage,
    indices: Sequence[int],
    shape: tuple[int, int],
    bits: int,
    signed: bool,
) -> Iterator[np.ndarray]:
    """The frames with these rising ``indices``, of which ``bits`` in each pixel are in use."""
    dtype = np.dtype(np.int16 if signed else np.uint16)
    if storage.start is None or storage.is_rare:
        yield from _through_pydicom(file, indices)
    elif storage.syntax in UNCOMPRESSED:
        as_stored = dtype.newbyteorder(">" if storage.syntax == uid.ExplicitVRBigEndian else "<")
        for index in indices:
            plane = np.empty(shape, as_stored)
            file.seek(storage.start + index * plane.nbytes)
            if file.readinto(plane.view(np.uint8).data.cast("B")) != plane.nbytes:  # type: ignore[attr-defined]
                raise EOFError
            yield _keep_bits(plane.astype(dtype, copy=False), bits)
    else:
        file.seek(storage.start)
        frames, passed = generate_frames(file, number_of_frames=storage.frames), 0
        for index in indices:
            data, passed = next(islice(frames, index - passed, None)), index + 1
            # Given half a JPEG, a decoder may return half a picture. A delimiter must follow it.
            if index == indices[-1] and not file.read(1):
                raise EOFError
            try:
                plane = _decode(data, storage.syntax, dtype, bits).reshape(shape)
            except (RuntimeError, ValueError):
                raise UndecodableError from None
            yield plane


def _decode(data: bytes, syntax: str, dtype: np.dtype, bits: int) -> np.ndarray:
    """One compressed frame. These decoders let other threads run meanwhile."""
    if syntax in uid.JPEGTransferSyntaxes:
        plane = imagecodecs.jpeg_decode(data)
    elif syntax == uid.RLELossless:
        plane = np.frombuffer(bytearray(imagecodecs.dicomrle_decode(data, dtype)), dtype)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        plane = imagecodecs.jpegls_decode(data)
        bits = data[data.index(b"\xff\xf7") + 4]  # the precision in its start-of-frame marker
    elif syntax in uid.JPEG2000TransferSyntaxes:
        plane = imagecodecs.jpeg2k_decode(data, numthreads=1)
        # The stream has a sign and a precision of its own, and some writers leave the sign out.
        agree = plane.dtype.kind == dtype.kind
        bits = 16 if agree else int(get_j2k_parameters(data).get("precision", bits))
    else:
        raise UndecodableError
    return _keep_bits(plane.view(dtype) if plane.itemsize == 2 else plane.astype(dtype), bits)


def _keep_bits(plane: np.ndarray, bits: int) -> np.ndarray:
    """Extend the sign, and clear the spare bits, in which old files keep overlays."""
    if unused := 16 - bits:
        plane <<= unused
        plane >>= unused
    return plane


def _through_pydicom(file: IO[bytes], indices: Sequence[int]) -> Iterator[np.ndarray]:
    with warnings.catch_warnings(action="ignore"):
        planes = list(iter_pixels(pydicom.dcmread(file, force=True), indices=indices))
    return (plane.astype(plane.dtype.newbyteorder("=")) for plane in planes)
