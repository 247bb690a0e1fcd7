"""Resampling of participants, percentile intervals, and the paired test of a difference."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numba
import numpy as np

from neurovasc.errors import InputError

REPLICATIONS = 10_000  # as in the paper
MAX_REPLICATIONS = 1_000_000
_CELLS_AT_ONCE = 250_000  # keeps a block of resamples in the processor's cache


def resample_counts(n: int, replications: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of resamples: a row says how often each of the ``n`` participants was drawn.

    The same ``n`` and ``seed`` give the same rows, which is what pairs two statistics.
    """
    if not 1 <= replications <= MAX_REPLICATIONS:
        raise InputError(f"replications is {replications}. Give 1 to {MAX_REPLICATIONS:,}.")
    rng = np.random.default_rng(seed)
    block = max(1, _CELLS_AT_ONCE // n)
    for start in range(0, replications, block):
        size = min(block, replications - start)
        drawn = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        yield np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).astype(float)


def map_resamples(
    statistic: Callable[[np.ndarray], np.ndarray], n: int, replications: int, seed: int
) -> np.ndarray:
    """The ``statistic`` of each block of resamples, on all cores, with a row for each resample."""
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    blocks = resample_counts(n, replications, seed)
    draws: list[np.ndarray] = []
    with ThreadPoolExecutor(threads) as pool:
        # A few blocks at a time: all resamples at once would not fit in memory.
        while done := list(pool.map(statistic, itertools.islice(blocks, 8 * threads))):
            draws += done
    return np.concatenate(draws)


@dataclass(frozen=True)
class Estimate:
    """A statistic with its value in each resample.

    A resample that gave no value holds NaN and is left out. One whose value grew without bound
    holds an infinity and stays in its tail: leaving it out would make the interval too narrow.
    """

    value: float
    draws: np.ndarray = field(repr=False)

    @property
    def failed(self) -> int:
        """The number of resamples without a finite value."""
        return int(np.count_nonzero(~np.isfinite(self.draws)))

    @property
    def low(self) -> float:
        """The lower end of the 95% percentile interval."""
        return self._quantile(0.025, "lower")

    @property
    def high(self) -> float:
        """The upper end of the 95% percentile interval."""
        return self._quantile(0.975, "higher")

    def _quantile(self, level: float, method: str) -> float:
        draws = self.draws[~np.isnan(self.draws)]
        if not len(draws):
            return np.nan
        return float(np.quantile(draws, level, method=method))  # type: ignore[call-overload]

    @property
    def p(self) -> float:
        """Two-sided P against a true value of zero: below .05 when the interval excludes it."""
        draws = self.draws[~np.isnan(self.draws)]
        if not len(draws):
            return np.nan
        tail = min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0))
        return min(1.0, 2 * (int(tail) + 1) / (len(draws) + 1))

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference. Both must come from the same resamples."""
        with np.errstate(invalid="ignore"):
            return Estimate(self.value - other.value, self.draws - other.draws)
