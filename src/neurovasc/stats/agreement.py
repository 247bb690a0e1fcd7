"""Agreement between raters: ICC(2,1), Spearman's correlation and Bland-Altman limits.

``ratings`` has a row for each participant and a column for each rater. Rows with a NaN are left
out of the statistic but still take part in the resampling. So two agreements on one table, with
one seed, are paired, and each uses all its own complete rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from neurovasc.errors import InputError
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate, resample_counts

MIN_ROWS = 3
Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _complete(ratings: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    ratings = np.asarray(ratings, float)
    if ratings.ndim != 2 or ratings.shape[1] < 2:
        raise InputError("Agreement needs two or more columns of ratings.")
    complete = ~np.isnan(ratings).any(axis=1)
    if complete.sum() < MIN_ROWS:
        raise InputError(
            f"Agreement needs at least {MIN_ROWS} rows with a value from every rater, "
            f"and there are {complete.sum()}."
        )
    return ratings[complete], complete


def _bootstrap(statistic: Statistic, ratings: ArrayLike, replications: int, seed: int) -> Estimate:
    """A statistic on the complete rows, and on each resample if there are ``replications``."""
    ratings, complete = _complete(ratings)
    blocks = resample_counts(len(complete), replications, seed) if replications else ()
    with np.errstate(divide="ignore", invalid="ignore"):
        value = statistic(ratings, np.ones((1, len(ratings))))[0]
        draws = [statistic(ratings, counts[:, complete]) for counts in blocks]
    return Estimate(float(value), np.concatenate(draws or [np.empty(0)]))


def _weighted_mean_squares(ratings: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Mean squares of targets, raters and residuals, for each row of counts."""
    k, n = ratings.shape[1], counts.sum(axis=1)
    ratings = ratings - np.median(ratings)  # sums of squares lose digits far from zero
    target = ratings.mean(axis=1)
    within = ratings - target[:, None]
    targets = k * (counts @ target**2 - (counts @ target) ** 2 / n)
    raters = ((counts @ within) ** 2).sum(axis=1) / n
    residuals = counts @ (within**2).sum(axis=1) - raters
    return [targets / (n - 1), raters / (k - 1), residuals / ((n - 1) * (k - 1))]


def _icc(ratings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    targets, raters, error = _weighted_mean_squares(ratings, counts)
    k, n = ratings.shape[1], counts.sum(axis=1)
    return (targets - error) / (targets + (k - 1) * error + k * (raters - error) / n)


def icc(ratings: ArrayLike, replications: int = REPLICATIONS, seed: int = 0) -> Estimate:
    """ICC(2,1) of Shrout and Fleiss (1979): absolute agreement of single raters.

    The bootstrap resamples participants, so its interval speaks of these raters.
    """
    return _bootstrap(_icc, ratings, replications, seed)


def mean_squares(ratings: ArrayLike) -> pd.DataFrame:
    """The two-way analysis of variance behind the ICC: ``df`` and ``mean_square`` by source.

    statsmodels splits the variance within participants. A dummy for each participant, as the
    textbook model has, would take memory in the square of their number.
    """
    from statsmodels.regression.linear_model import OLS

    ratings, _ = _complete(ratings)
    n, k = ratings.shape
    target = ratings.mean(axis=1)
    fit = OLS((ratings - target[:, None]).ravel(), np.tile(np.eye(k), (n, 1))).fit()
    df = np.array([n - 1, k - 1, (n - 1) * (k - 1)])
    sums = np.array([k * n * target.var(), fit.ess, fit.ssr])
    index = ["participants", "raters", "residual"]
    return pd.DataFrame({"df": df, "mean_square": sums / df}, index=index)


def icc_f_interval(ratings: ArrayLike) -> tuple[float, float]:
    """The 95% interval of Shrout and Fleiss. It assumes normal data, which volumes are not."""
    n, k = _complete(ratings)[0].shape
    targets, raters, error = mean_squares(ratings)["mean_square"]
    rho = icc(ratings, replications=0).value
    if np.isclose(rho, 1, rtol=0, atol=1e-12):
        return 1.0, 1.0
    a, b = k * rho * raters, (n * (1 + (k - 1) * rho) - k * rho) * error
    df = (k - 1) * (n - 1) * (a + b) ** 2 / ((n - 1) * a**2 + b**2)  # Satterthwaite
    rest = k * raters + (k * n - k - n) * error
    scaled = targets / stats.f.ppf(0.975, n - 1, df), targets * stats.f.ppf(0.975, df, n - 1)
    low, high = (float(n * (ms - error) / (rest + n * ms)) for ms in scaled)
    return low, high


def _centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each participant's midrank in each resample, less the mean rank."""
    order = np.argsort(values)
    first = np.searchsorted(values[order], values, side="left")
    after = np.searchsorted(values[order], values, side="right")
    below = np.zeros((len(counts), len(values) + 1))
    np.cumsum(counts.take(order, axis=1), axis=1, out=below[:, 1:])
    return (below.take(first, axis=1) + below.take(after, axis=1) - below[:, -1:]) / 2


def _spearman(ratings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    x, y = (_centred_ranks(column, counts) for column in ratings.T)
    xy, xx, yy = (np.einsum("ij,ij,ij->i", counts, a, b) for a, b in ((x, y), (x, x), (y, y)))
    return xy / np.sqrt(xx * yy)


def spearman(
    first: ArrayLike, second: ArrayLike, replications: int = REPLICATIONS, seed: int = 0
) -> Estimate:
    """Spearman's rank correlation, with midranks for ties such as the many zero volumes."""
    return _bootstrap(_spearman, np.column_stack([first, second]), replications, seed)


@dataclass(frozen=True)
class BlandAltman:
    """Means and differences of the complete pairs (Bland and Altman, 1986)."""

    means: np.ndarray
    differences: np.ndarray

    @property
    def bias(self) -> float:
        """The mean of first minus second."""
        return float(self.differences.mean())

    @property
    def sd(self) -> float:
        """The sample SD of the differences."""
        return float(self.differences.std(ddof=1))

    @property
    def limits(self) -> tuple[float, float]:
        """The 95% limits of agreement: bias ± 1.96 SD."""
        return self.bias - 1.96 * self.sd, self.bias + 1.96 * self.sd


def bland_altman(first: ArrayLike, second: ArrayLike, cube_root: bool = False) -> BlandAltman:
    """First minus second; with ``cube_root``, of the cube roots, which turns mm³ into mm."""
    pairs, _ = _complete(np.column_stack([first, second]))
    pairs = np.cbrt(pairs) if cube_root else pairs
    return BlandAltman(pairs.mean(axis=1), pairs[:, 0] - pairs[:, 1])
