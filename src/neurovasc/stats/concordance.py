"""Harrell's C-statistic of several risk scores, on shared resamples."""

import numba
import numpy as np

from neurovasc.stats.bootstrap import REPLICATIONS, Estimate, map_resamples
from neurovasc.tables.survival import FollowUp


def bootstrap_concordance(
    follow_up: FollowUp, scores: np.ndarray, replications: int = REPLICATIONS, seed: int = 0
) -> list[Estimate]:
    """For each column of ``scores``: how often the first of a pair to have the event scores higher.

    Equal scores count half, and two events at one time are no pair. The scores stay as they are
    in the resamples, and a difference of two estimates is paired.
    """
    order = np.lexsort((follow_up.event, -follow_up.duration))
    duration, event = follow_up.duration[order], follow_up.event[order].astype(bool)
    # With the longest times first, and events last among equals, an event is paired with all rows
    # before the first event of its time.
    opens = event & np.append(True, (duration[1:] != duration[:-1]) | ~event[:-1])
    ranks = np.array([_ranks_among_events(column[order], event) for column in scores.T])

    def concordances(counts: np.ndarray) -> np.ndarray:
        return _concordances(np.ascontiguousarray(counts.T[order]), ranks, event, opens).T

    values = concordances(np.ones((1, len(order))))[0]
    draws = map_resamples(concordances, len(order), replications, seed)
    return [Estimate(float(value), own) for value, own in zip(values, draws.T, strict=True)]


def _ranks_among_events(scores: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Ranks from 1, in which all scores between those of two events are one."""
    levels = np.unique(scores[event])
    return 1 + np.searchsorted(levels, scores, "left") + np.searchsorted(levels, scores, "right")


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _concordances(
    counts: np.ndarray, ranks: np.ndarray, event: np.ndarray, opens: np.ndarray
) -> np.ndarray:
    """Shape (scores, resamples). A Fenwick tree counts the rows so far, for all resamples."""
    n, resamples = counts.shape
    result = np.empty((len(ranks), resamples))
    for k, rank in enumerate(ranks):
        top = rank.max()
        tree = np.zeros((top + 1, resamples))
        agreeing, pairs, entered = np.zeros(resamples), np.zeros(resamples), 0
        for i in range(n):
            while opens[i] and entered < i:
                node = rank[entered]
                while node <= top:
                    for b in range(resamples):
                        tree[node, b] += counts[entered, b]
                    node += node & -node
                entered += 1
            if event[i]:
                _add_up_to(tree, rank[i] - 1, counts[i], agreeing)
                _add_up_to(tree, rank[i], counts[i], agreeing)
                _add_up_to(tree, top, counts[i], pairs)
        result[k] = agreeing / (2 * pairs)
    return result


@numba.njit(cache=True, nogil=True)
def _add_up_to(tree: np.ndarray, node: int, weight: np.ndarray, total: np.ndarray) -> None:
    while node > 0:
        for b in range(len(total)):
            total[b] += weight[b] * tree[node, b]
        node -= node & -node
