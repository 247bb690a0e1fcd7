"""Cumulative incidence, with or without a competing event, and tests between groups.

Ties are counted exactly. lifelines' Aalen-Johansen estimate would move tied times at random.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from neurovasc.tables.survival import FollowUp


@dataclass(frozen=True)
class _LifeTable:
    """Counts and estimates with a row for each group, and a column for each distinct time."""

    times: np.ndarray
    leaving: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    competing: np.ndarray
    #: The share free of both events, just before each time and after it.
    free_before: np.ndarray
    free: np.ndarray
    incidence: np.ndarray


def _life_table(follow_up: FollowUp, groups: np.ndarray) -> _LifeTable:
    times = np.union1d(0.0, follow_up.duration)
    shape = groups.max() + 1, len(times)
    cell = np.ravel_multi_index((groups, np.searchsorted(times, follow_up.duration)), shape)

    def count(chosen: np.ndarray | None) -> np.ndarray:
        return np.bincount(cell, chosen, shape[0] * shape[1]).reshape(shape).astype(float)

    leaving, events = count(None), count(follow_up.event)
    competing = np.zeros(shape) if follow_up.competing is None else count(follow_up.competing)
    at_risk = leaving[:, ::-1].cumsum(axis=1)[:, ::-1]
    free = np.cumprod(1 - _ratio(events + competing, at_risk), axis=1)
    before = _before(free, 1.0)
    incidence = np.cumsum(before * _ratio(events, at_risk), axis=1)
    return _LifeTable(times, leaving, at_risk, events, competing, before, free, incidence)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Zero where nobody is left to divide by."""
    shape = np.broadcast_shapes(above.shape, below.shape)
    return np.divide(above, below, out=np.zeros(shape), where=below != 0)


def _before(steps: np.ndarray, start: float) -> np.ndarray:
    """A step function's value just before each time."""
    return np.insert(steps[..., :-1], 0, start, axis=-1)


def cumulative_incidence(follow_up: FollowUp, groups: np.ndarray) -> pd.DataFrame:
    """The Aalen-Johansen estimate for each group (numbered from 0), at each of its times.

    Without a competing event it is one minus the Kaplan-Meier estimate. ``low`` and ``high`` are
    a 95% interval from the delta method, on the log-log scale.
    """
    table = _life_table(follow_up, groups)
    n, events, incidence = table.at_risk, table.events, table.incidence
    either = events + table.competing
    greenwood = _ratio(either, n * (n - either))
    cross = table.free_before * _ratio(events, n**2)
    own = table.free_before * cross * _ratio(n - events, n)
    # The sum over earlier times of (F(t) - F)² greenwood - 2 (F(t) - F) cross + own.
    variance = (
        incidence**2 * greenwood.cumsum(axis=1)
        - 2 * incidence * (incidence * greenwood + cross).cumsum(axis=1)
        + (incidence**2 * greenwood + 2 * incidence * cross + own).cumsum(axis=1)
    )
    inside = np.where((incidence > 0) & (incidence < 1 - 1e-12), incidence, np.nan)
    reach = stats.norm.ppf(0.975) * np.sqrt(variance.clip(0)) / -(inside * np.log(inside))
    group, time = np.nonzero((table.leaving > 0) | (table.times == 0))
    columns = {"group": group, "time": table.times[time], "incidence": incidence[group, time]}
    for name, sign in (("low", 1), ("high", -1)):
        columns[name] = (inside ** np.exp(sign * reach))[group, time]
    return pd.DataFrame(columns | {"at_risk": n[group, time].astype(int)})


def incidence_at(curve: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """One group's curve at the given times. After its last time nobody is at risk, and the
    incidence is not known."""
    own = curve["time"].to_numpy()
    values = curve[["incidence", "low", "high"]].iloc[np.searchsorted(own, times, "right") - 1]
    values = values.set_axis(pd.Index(times, name="time"))
    values.loc[times > own[-1]] = np.nan
    return values.assign(at_risk=np.append(curve["at_risk"], 0)[np.searchsorted(own, times)])


def compare_groups(follow_up: FollowUp, groups: np.ndarray) -> float:
    """P that the groups share one curve: Gray's test with a competing event, else the log-rank."""
    if not groups.any():
        return np.nan
    if follow_up.competing is not None:
        return _gray(_life_table(follow_up, groups))
    from lifelines.statistics import multivariate_logrank_test

    return float(multivariate_logrank_test(follow_up.duration, groups, follow_up.event).p_value)


def _gray(table: _LifeTable) -> float:
    """The test of Gray (1988), with equal weight on all times."""
    # Each group's size had nobody been censored, and the part of that still without the event.
    size = _ratio(table.at_risk, table.free_before)
    without = size * (1 - _before(table.incidence, 0.0))
    events, total = table.events.sum(axis=0), size.sum(axis=0)
    score = (table.events - events * _ratio(without, without.sum(axis=0))).sum(axis=1)

    # Under the null hypothesis all groups follow the pooled incidence.
    step = _ratio(events, total)
    left = 1 - step.cumsum()
    hazard = _ratio(step, _before(left, 1.0))
    variance = np.zeros((len(size), len(size)))
    for group, (before, free, n, others) in enumerate(
        zip(table.free_before, table.free, table.at_risk, table.competing, strict=True)
    ):
        # How much an event in this group, and a competing one, moves each group's score.
        now = size * ((np.arange(len(size)) == group)[:, None] - _ratio(size[group], total))
        later = (now * hazard).sum(axis=1, keepdims=True) - (now * hazard).cumsum(axis=1)
        by_competing = -_ratio(left, free) * later
        by_event = now + later + by_competing
        of_event = _ratio(step, size[group]) * (1 - _ratio(events - 1, total * before - 1))
        of_competing = _ratio(others, size[group] ** 2) * (1 - _ratio(others - 1, n - 1))
        variance += (by_event * of_event) @ by_event.T
        variance += (by_competing * of_competing) @ by_competing.T
    statistic = score[1:] @ np.linalg.pinv(variance[1:, 1:], hermitian=True) @ score[1:]
    return float(stats.chi2.sf(statistic, len(size) - 1))
