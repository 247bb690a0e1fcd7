"""One list of edits for the mask and the subvolumes, so that undo takes back the last of either."""

import zlib
from dataclasses import dataclass

import numpy as np

from neurovasc.image import Box


@dataclass(frozen=True, eq=False)
class _Edit:
    name: str
    #: A view of the part of the array that changed.
    part: np.ndarray
    #: The exclusive or of its old and new values, compressed: a subvolume has millions of voxels.
    difference: bytes

    def toggle(self) -> None:
        """Turn the old values into the new ones, or the new ones into the old."""
        difference = np.frombuffer(zlib.decompress(self.difference), np.uint8)
        self.part[...] ^= difference.reshape(self.part.shape)


class History:
    """Changes 8-bit arrays in place, and can undo and redo each change."""

    def __init__(self) -> None:
        self._done: list[_Edit] = []
        self._undone: list[_Edit] = []

    def write(self, name: str, array: np.ndarray, box: Box, values: np.ndarray) -> bool:
        """Set ``array[box]`` to the values, and say whether that changed anything."""
        difference = array[box] ^ values
        if not difference.any():
            return False
        array[box] = values
        self._done.append(_Edit(name, array[box], zlib.compress(difference.tobytes(), 1)))
        self._undone.clear()
        return True

    def undo(self) -> str | None:
        """Take back the last edit, and return its name; None if there is none."""
        return _move(self._done, self._undone)

    def redo(self) -> str | None:
        """Repeat the edit that was last undone, and return its name; None if there is none."""
        return _move(self._undone, self._done)


def _move(source: list[_Edit], target: list[_Edit]) -> str | None:
    if not source:
        return None
    target.append(source.pop())
    target[-1].toggle()
    return target[-1].name
