"""Decode a compressed 4D scan once, for a method that goes through its time points twice."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from neurovasc.image import TimeSeries


def decode_once(series: TimeSeries) -> TimeSeries:
    """The same scan, which keeps what it decodes in a temporary file. Do not modify its arrays.

    A scan of the paper's size is 3.2 GB, too much to keep in memory. Where the disk lacks room,
    time points are decoded again instead.
    """
    needed, folder = 2 * prod(series.grid.shape) * series.count, _folder()
    if not series.compressed or shutil.disk_usage(folder).free < 2 * needed:
        return series
    return replace(series, load=_Keeper(series.load, folder), compressed=False)


def _folder() -> str:
    """The user's choice; or else /var/tmp, since many systems hold /tmp in memory."""
    on_disk = "TMPDIR" not in os.environ and Path("/var/tmp").is_dir()
    return "/var/tmp" if on_disk and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()


class _Kept(NamedTuple):
    """Where a time point lies in the file."""

    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class _Keeper:
    """A ``load`` function that copies each time point to the file while its caller works on."""

    def __init__(self, decode: Callable[[int], np.ndarray], folder: str) -> None:
        self._decode = decode
        # The file has no name and goes with the process, so no patient's scan is left behind.
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._writer = ThreadPoolExecutor(1)
        self._kept: dict[int, Future[_Kept | None]] = {}

    def __call__(self, index: int) -> np.ndarray:
        if index in self._kept:
            wait(self._kept.values())  # mapping the file moves its position
            if kept := self._kept[index].result():
                return np.asarray(np.memmap(self._file, kept.dtype, "c", kept.offset, kept.shape))
            return self._decode(index)
        array = self._decode(index)
        wait(self._kept.values())  # so that at most one time point waits in memory
        self._kept[index] = self._writer.submit(_append, self._file, array)
        return array


def _append(file: IO[bytes], array: np.ndarray) -> _Kept | None:
    """Write an array at the file's end; None if the disk has filled up."""
    offset, left = file.seek(0, os.SEEK_END), np.ascontiguousarray(array).data.cast("B")
    try:
        while left:
            left = left[file.write(left) :]
    except OSError:
        file.truncate(offset)  # the results need that room
        return None
    return _Kept(offset, array.dtype, array.shape)
