"""Cox's model on resamples, compiled.

A resample is a vector of counts on rows that were sorted once, longest duration first, so each
risk set is a prefix. Efron's correction treats a person drawn twice as two tied events.
"""

import numba
import numpy as np

_FAST = {"reassoc", "contract", "nsz", "arcp"}  # lets sums be vectorised, and keeps NaN and inf
_compiled = numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")

MAX_ITERATIONS = 50
# Newton's decrement is the squared length of the step, in standard errors. The error that is left
# after a step is about the square of its length; with an older Hessian it is larger.
CONVERGED = 1e-8
_NEAR = 0.05  # below this decrement the Hessian of the step before serves once more
_SERIES_LIMIT = 16
_RUNAWAY = 10  # a coefficient, per SD, that no real association has
_DIVERGING = 0.01  # a step, in SDs of the column, that goes on when the likelihood no longer rises


@_compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_compiled
def _exponentiate(values: np.ndarray) -> None:
    """``exp`` in place. numba's own takes one value at a time, and this loop is vectorised.

    Taylor's series of exp(x / 64), squared six times, has 12 digits up to ``_SERIES_LIMIT``.
    """
    beyond = 0
    for i in range(len(values)):
        beyond += not abs(values[i]) < _SERIES_LIMIT
    if beyond:
        values[:] = np.exp(values)
        return
    for i in range(len(values)):
        total = 1.0
        for order in range(10, 0, -1):
            total = 1 + total * values[i] * (1 / (64 * order))
        for _ in range(6):
            total *= total
        values[i] = total


@_compiled
def _sum(values: np.ndarray, start: int, end: int) -> float:
    total = 0.0
    for i in range(np.uintp(start), np.uintp(end)):  # unsigned: no check for negative indices
        total += values[i]
    return total


@_compiled
def _risk_sets(
    counts: np.ndarray, event: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows drawn; and for each time with events, the end of its risk set, its first event and
    the number of events. Among equal durations the events come last."""
    n = len(counts)
    rows, ends, firsts = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    tied = np.empty(n, np.int64)
    m = times = deaths = 0
    for i in range(n):
        rows[m] = i
        if event[i] and counts[i] > 0:
            if deaths == 0:
                firsts[times] = m
            deaths += int(counts[i])
        m += counts[i] > 0
        if deaths and last[i]:
            ends[times], tied[times] = m, deaths
            times += 1
            deaths = 0
    m = ends[times - 1] if times else 0  # who left before the first event is in no risk set
    return rows[:m], ends[:times], firsts[:times], tied[:times]


@_compiled
def _score(
    x: np.ndarray,
    weight: np.ndarray,
    sets: tuple[np.ndarray, np.ndarray, np.ndarray],
    beta: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    with_hessian: bool,
) -> float:
    """The log partial likelihood. Fills in its gradient and the lower half of minus its Hessian."""
    ends, firsts, tied = sets
    p, m = x.shape
    risk = np.zeros(m)
    for j in range(p):
        column, coefficient = x[j], beta[j]
        for i in range(m):
            risk[i] += coefficient * column[i]
    likelihood = 0.0
    for t in range(len(ends)):
        for i in range(firsts[t], ends[t]):
            likelihood += weight[i] * risk[i]
    _exponentiate(risk)
    risk *= weight

    # Sums over Efron's denominators D, with f = 0, 1/d, ...: 1/D, f/D, 1/D², f/D² and f²/D².
    sums = np.zeros((5, len(ends)))
    at_risk, start = 0.0, 0
    for t in range(len(ends)):
        dying = _sum(risk, firsts[t], ends[t])
        at_risk += _sum(risk, start, ends[t])
        start = ends[t]
        for k in range(tied[t]):
            f = k / tied[t]
            inverse = 1 / (at_risk - f * dying)
            likelihood += np.log(inverse)
            sums[0, t] += inverse
            sums[1, t] += f * inverse
            sums[2, t] += inverse * inverse
            sums[3, t] += f * inverse * inverse
            sums[4, t] += f * f * inverse * inverse

    # With each row's expected number of events, what remains are plain products of columns.
    expected, residual = np.empty(m), np.empty(m)
    hazard = 0.0
    for t in range(len(ends) - 1, -1, -1):
        hazard += sums[0, t]
        for i in range(ends[t - 1] if t else 0, firsts[t]):
            expected[i] = risk[i] * hazard
            residual[i] = -expected[i]
        for i in range(firsts[t], ends[t]):
            expected[i] = risk[i] * (hazard - sums[1, t])
            residual[i] = weight[i] - expected[i]
    for j in range(p):
        gradient[j] = _dot(x[j], residual)
    if with_hessian:
        _information(x, risk, expected, ends, firsts, sums, hessian)
    return likelihood


@_compiled
def _information(
    x: np.ndarray,
    risk: np.ndarray,
    expected: np.ndarray,
    ends: np.ndarray,
    firsts: np.ndarray,
    sums: np.ndarray,
    hessian: np.ndarray,
) -> None:
    p, m = x.shape
    times = len(ends)
    at_risk, dying = np.empty((p, times)), np.empty((p, times))
    scaled = np.empty(m)
    left, right = np.empty(times), np.empty(times)
    for j in range(p):
        column, total = x[j], 0.0
        for i in range(m):
            scaled[i] = risk[i] * column[i]
        for t in range(times):
            dying[j, t] = _sum(scaled, firsts[t], ends[t])
            total += _sum(scaled, ends[t - 1] if t else 0, firsts[t]) + dying[j, t]
            at_risk[j, t] = total
        for i in range(m):
            scaled[i] = expected[i] * column[i]
        for t in range(times):
            left[t] = sums[2, t] * at_risk[j, t] - sums[3, t] * dying[j, t]
            right[t] = sums[4, t] * dying[j, t] - sums[3, t] * at_risk[j, t]
        for k in range(j + 1):
            hessian[j, k] = _dot(scaled, x[k]) - _dot(left, at_risk[k]) - _dot(right, dying[k])


@_compiled
def _solve(hessian: np.ndarray, gradient: np.ndarray, step: np.ndarray, lost: np.ndarray) -> None:
    """Newton's step by Cholesky. A column that the earlier ones explain is ``lost`` and stays."""
    p = len(gradient)
    lower = np.zeros((p, p))
    for j in range(p):
        pivot = hessian[j, j] - _dot(lower[j, :j], lower[j, :j])
        lost[j] = not pivot > 1e-11 + 1e-10 * hessian[j, j]
        step[j] = 0.0
        if not lost[j]:
            lower[j, j] = np.sqrt(pivot)
            for k in range(j + 1, p):
                lower[k, j] = (hessian[k, j] - _dot(lower[k, :j], lower[j, :j])) / lower[j, j]
            step[j] = (gradient[j] - _dot(lower[j, :j], step[:j])) / lower[j, j]
    for j in range(p - 1, -1, -1):
        if not lost[j]:
            for k in range(j + 1, p):
                step[j] -= lower[k, j] * step[k]
            step[j] /= lower[j, j]


@_compiled
def _fit(
    x: np.ndarray,
    weight: np.ndarray,
    sets: tuple[np.ndarray, np.ndarray, np.ndarray],
    beta: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Newton's method from ``beta``, with step halving, until the decrement is below tolerance."""
    p = len(beta)
    gradient, step, hessian = np.zeros(p), np.zeros(p), np.zeros((p, p))
    lost, heading = np.zeros(p, np.bool_), np.zeros(p)
    best, fresh = -np.inf, True
    for _ in range(MAX_ITERATIONS):
        likelihood = _score(x, weight, sets, beta, gradient, hessian, fresh)
        if not (np.isfinite(likelihood) and likelihood >= best - 1e-9 * abs(likelihood)):
            step /= 2
            beta -= step
            fresh = True
            continue
        best = likelihood
        _solve(hessian, gradient, step, lost)
        decrement = _dot(step, gradient)
        step /= max(1.0, np.abs(step).max() / 2)  # a far leap can land where all is flat
        beta += step
        for j in range(p):
            if not lost[j]:
                heading[j] = step[j]
        # A coefficient that runs away takes long steps for little gain, and needs the strict test.
        limit = tolerance if np.abs(heading).max() <= _DIVERGING else CONVERGED
        if decrement < (limit if fresh else max(1e-5, limit) * limit):
            for j in range(p):
                if abs(heading[j]) > _DIVERGING:
                    beta[j] = np.sign(heading[j]) * np.inf
                elif lost[j]:
                    beta[j] = np.nan
            return beta
        fresh = not (fresh and decrement < _NEAR)
    # Still climbing, or stopped by overflow: the largest coefficient is the one that runs away.
    fit, largest = np.full(p, np.nan), np.argmax(np.abs(beta))
    if abs(beta[largest]) > _RUNAWAY:
        fit[largest] = np.sign(beta[largest]) * np.inf
    return fit


@_compiled
def fit_resamples(
    covariates: np.ndarray,
    measures: np.ndarray,
    event: np.ndarray,
    last: np.ndarray,
    counts: np.ndarray,
    start: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Coefficients of shape (resamples, measures, covariates + 1): one model for each measure.

    ``covariates`` and ``measures`` have a standardised column in each row. ``last`` marks the last
    of equal durations. A coefficient is infinite if it has no maximum, and NaN if it is undefined.
    """
    p = len(covariates) + 1
    fits = np.full((len(counts), len(measures), p), np.nan)
    for b in range(len(counts)):
        rows, ends, firsts, tied = _risk_sets(counts[b], event, last)
        if not len(rows):
            continue
        x, weight = np.empty((p, len(rows))), counts[b][rows]
        shift = np.zeros(p)
        for k in range(len(measures)):
            for j in range(p - 1 if k else 0, p):
                source = measures[k] if j == p - 1 else covariates[j]
                for i in range(len(rows)):
                    x[j, i] = source[rows[i]]
            fits[b, k] = _fit(x, weight, (ends, firsts, tied), start[k] + shift, tolerance)
            # A resample moves the fits of similar measures alike, so the next one starts nearby.
            shift = fits[b, k] - start[k]
            if not np.abs(shift).max() < 1:
                shift = np.zeros(p)
    return fits


@_compiled
def resampled_sds(measures: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The SD of each row of ``measures`` in each resample, as (resamples, measures)."""
    sds, n = np.empty((len(counts), len(measures))), counts.shape[1]
    for k, values in enumerate(measures):
        for b, weight in enumerate(counts):
            first = second = 0.0
            for i in range(n):
                first += weight[i] * values[i]
                second += weight[i] * values[i] * values[i]
            sds[b, k] = np.sqrt((second - first**2 / n) / (n - 1))
    return sds
