"""Bootstrap of adjusted hazard ratios, for any number of measures on the same resamples."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from neurovasc.stats.bootstrap import REPLICATIONS, Estimate, map_resamples
from neurovasc.stats.cox_kernel import CONVERGED, fit_resamples, resampled_sds
from neurovasc.tables.survival import FollowUp

Form = Literal["presence", "per_sd", "log_per_sd", "tertiles"]


def in_form(values: np.ndarray, form: Form) -> np.ndarray:
    """Measures (one a column) as they enter the model: above zero or not; in sample SDs; or
    log(1 + value) in its SDs."""
    if form == "presence":
        return (values > 0).astype(float)
    values = np.log1p(values) if form == "log_per_sd" else values
    return values / _spread(values)


def _spread(values: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), 1.0)


class CoxResampler:
    """One Cox model for each column of ``measures``, sorted and scaled once for many refits."""

    def __init__(self, follow_up: FollowUp, measures: np.ndarray) -> None:
        self._order = np.lexsort((follow_up.event, -follow_up.duration))
        duration = follow_up.duration[self._order]
        # In place, for the grids of a large cohort take hundreds of megabytes.
        scaled = np.vstack([follow_up.covariates.to_numpy(float).T, measures.T])
        scaled, spread = np.ascontiguousarray(scaled), _spread(scaled.T)
        for row, own in zip(scaled, spread, strict=True):
            row[:] = (row[self._order] - row.mean()) / own
        p = follow_up.covariates.shape[1]
        last = np.append(duration[1:] != duration[:-1], True)
        self._data = scaled[:p], scaled[p:], follow_up.event[self._order].astype(bool), last
        self._spread = np.array([[*spread[:p], own] for own in spread[p:]])
        everyone = np.ones((1, len(duration)))
        full = fit_resamples(*self._data, everyone, np.zeros_like(self._spread), CONVERGED)
        self._start = np.where(np.isfinite(full[0]), full[0], 0.0)
        #: The fit on the whole sample, (measures, covariates + 1); the measure's comes last.
        self.coefficients = full[0] / self._spread

    def refit(self, counts: np.ndarray, tolerance: float = CONVERGED) -> np.ndarray:
        """The coefficients for each row of ``counts``, which says how often each person counts."""
        counts = counts.take(self._order, 1)
        return fit_resamples(*self._data, counts, self._start, tolerance) / self._spread

    def sds(self, counts: np.ndarray) -> np.ndarray:
        """The SD of each measure, for each row of ``counts``."""
        return resampled_sds(self._data[1], counts.take(self._order, 1)) * self._spread[:, -1]


def bootstrap_cox(
    follow_up: FollowUp,
    measures: pd.DataFrame,
    form: Form = "per_sd",
    replications: int = REPLICATIONS,
    seed: int = 0,
    tolerance: float = CONVERGED,
) -> dict[Hashable, Estimate]:
    """The adjusted **log** hazard ratio of each column of ``measures``, on shared resamples.

    ``(result[a] - result[b]).p`` is the paired test of two measures. The SD is taken anew in each
    resample, as it is part of the estimate. A measure that does not vary gives NaN. Put similar
    measures next to each other: each fit starts from the one before. A refit ends with a step whose
    squared length, in standard errors, is below ``tolerance``, and its error is less than that.
    """
    values = in_form(measures.to_numpy(float), form)
    # The cells of a grid often hold the same volumes; each distinct column is fitted once.
    slot, _ = pd.factorize(pd.Series([column.tobytes() for column in values.T]))
    values = values[:, np.unique(slot, return_index=True)[1]]
    resampler, n = CoxResampler(follow_up, values), len(values)

    def log_ratios(counts: np.ndarray) -> np.ndarray:
        coefficients = resampler.refit(counts, tolerance)[:, :, -1]
        if form == "presence":
            return coefficients
        with np.errstate(invalid="ignore"):
            return coefficients * resampler.sds(counts)

    draws, full = map_resamples(log_ratios, n, replications, seed), resampler.coefficients[:, -1]
    return {
        name: Estimate(float(full[k]), draws[:, k])
        for name, k in zip(measures.columns, slot, strict=True)
    }


def bootstrap_groups(
    follow_up: FollowUp, groups: pd.DataFrame, replications: int = REPLICATIONS, seed: int = 0
) -> list[Estimate]:
    """The adjusted **log** hazard ratio of each 0/1 column of ``groups``, all in one model."""
    columns = np.column_stack([follow_up.covariates, groups]).astype(float)
    others = replace(follow_up, covariates=pd.DataFrame(columns[:, :-1]))
    resampler = CoxResampler(others, columns[:, -1:])
    draws = map_resamples(resampler.refit, len(columns), replications, seed)[:, 0]
    return [
        Estimate(float(resampler.coefficients[0, k]), draws[:, k])
        for k in range(-groups.shape[1], 0)
    ]
