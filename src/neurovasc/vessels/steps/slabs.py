"""Work on a volume slab by slab, on all threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numba
from threadpoolctl import threadpool_limits

T = TypeVar("T")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_SLICES = 16


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread. Between small products, its others spin on the slabs' cores."""
    with threadpool_limits(1, "blas"):
        yield


def map_slabs(function: Callable[[slice], T], slices: int) -> list[T]:
    """Call ``function`` on each slab of a volume, and return the results in order.

    The slabs do not depend on the number of threads, so neither does any result.
    """
    slabs = [slice(start, min(start + _SLICES, slices)) for start in range(0, slices, _SLICES)]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, slabs))
