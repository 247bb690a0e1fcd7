"""Read each time point into the memory of one that is no longer in use."""

import weakref
from collections import deque
from math import prod

import numpy as np
from numpy.typing import DTypeLike


class Recycler:
    """Gives out arrays of one size. Getting new memory can take longer than reading into it."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._spare: deque[np.ndarray] = deque(maxlen=1)

    def empty(self) -> np.ndarray:
        """Like ``np.empty``. Its memory comes back once the array and all its views are gone."""
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = np.empty(prod(self._shape) * self._dtype.itemsize, np.uint8)
        # An array on a plain buffer is the base of all its views, so they keep it alive.
        flat = np.frombuffer(memory.data, self._dtype)
        weakref.finalize(flat, self._spare.append, memory)
        return flat.reshape(self._shape)
