"""Volumes that lie one after another in a file, plain or gzipped, read straight into arrays."""

import weakref
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from neurovasc.errors import InputError
from neurovasc.io.recycling import Recycler

# Deflate cannot shrink anything further than this.
BEST_COMPRESSION = 1032
_CHUNK = 1 << 22


def truncated(path: Path) -> InputError:
    """The error for a file that holds less than its header promises."""
    return InputError(f"{path}: the file is truncated or damaged. Copy or export it again.")


class VoxelStream:
    """Call it with an index to get that volume. In order, a gzipped file is inflated only once.

    ``start`` is where the (gzipped) stream begins in the file, and ``skip`` where the voxels
    begin in the stream. ``data`` is the file that holds them, if ``path`` is only a header.
    """

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        count: int,
        dtype: np.dtype,
        *,
        gzipped: bool,
        start: int = 0,
        skip: int = 0,
        data: Path | None = None,
    ) -> None:
        self.path, self.count, self.dtype = path, count, dtype
        self.gzipped, self.start, self.skip, self.data = gzipped, start, skip, data or path
        self.size = prod(shape) * dtype.itemsize
        room = (self.data.stat().st_size - start) * (BEST_COMPRESSION if gzipped else 1)
        if skip + self.size * count > room:
            raise truncated(path)
        self._lock, self._recycler = Lock(), Recycler(shape, dtype)
        self._stream: Any = None
        self._position = 0

    def __call__(self, index: int) -> np.ndarray:
        if not 0 <= index < self.count:
            raise IndexError(index)
        array = self._recycler.empty()
        with self._lock:
            try:
                self._move_to(self.skip + index * self.size)
                self._fill(array.reshape(-1).view(np.uint8).data)
                if index == self.count - 1:
                    self._stream.read(1)  # reaching the end makes gzip verify its checksum
                    self._close()
            except (OSError, EOFError, IsalError):  # type: ignore[misc]  # a fault in its stub
                self._close()
                raise truncated(self.path) from None
        return array.astype(self.dtype.newbyteorder("="), copy=False)

    def _move_to(self, position: int) -> None:
        if self._stream is None or position < self._position:
            self._close()
            file = self.data.open("rb")
            self._close_file = weakref.finalize(self, file.close)
            file.seek(self.start)
            self._stream = igzip.IGzipFile(fileobj=file) if self.gzipped else file
            self._position = 0
        if not self.gzipped:
            self._stream.seek(self.start + position)
            self._position = position
        while self._position < position:
            self._fill(memoryview(bytearray(min(_CHUNK, position - self._position))))

    def _fill(self, buffer: memoryview) -> None:
        for at in range(0, len(buffer), _CHUNK):
            part = buffer[at : at + _CHUNK]
            if self._stream.readinto(part) != len(part):
                raise EOFError
        self._position += len(buffer)

    def _close(self) -> None:
        if self._stream is not None:
            self._close_file()
            self._stream = None
