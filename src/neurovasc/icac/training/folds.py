"""Split a cohort by participant, so that nobody is both trained and tested on."""

from typing import NamedTuple

import numpy as np

from neurovasc.errors import InputError


class Split(NamedTuple):
    """Row numbers."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def make_splits(
    groups: np.ndarray,
    folds: int,
    validation_share: float,
    seed: int,
    calcified: np.ndarray | None = None,
) -> list[Split]:
    """One split for each fold; with ``folds=0``, a single one without test rows.

    There are never more folds than participants. Given which rows are ``calcified``, training
    gets some calcium, and so does validation if there is more: without any, the epoch that marks
    least would win.
    """
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.unique(groups))
    needed = 2 if not folds else 4 if folds == 2 else 3
    if len(people) < needed:
        raise InputError(
            f"{'Cross-validation' if folds else 'Training'} needs usable scans of at least "
            f"{needed} participants, and the cohort has {len(people)}. Add annotated scans."
        )
    splits = []
    for test in np.array_split(people, min(folds, len(people))) if folds else [people[:0]]:
        rest = rng.permutation(np.setdiff1d(people, test))
        count = min(max(round(validation_share * len(rest)), 1), len(rest) - 1)
        if calcified is not None:
            _share_calcium(rest, count, groups[calcified])
        parts = rest[count:], rest[:count], test
        splits.append(Split(*(np.flatnonzero(np.isin(groups, part)) for part in parts)))
    return splits


def _share_calcium(people: np.ndarray, count: int, calcified: np.ndarray) -> None:
    """Swap one pair, in place, if the first ``count`` or the others lack calcium."""
    places = np.flatnonzero(np.isin(people, calcified))
    if len(places) and places[-1] < count:
        people[[places[-1], -1]] = people[[-1, places[-1]]]
    elif len(places) > 1 and places[0] >= count:
        people[[0, places[0]]] = people[[places[0], 0]]
