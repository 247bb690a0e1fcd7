"""Split a cohort by participant, so that nobody is both trained and tested on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from neurovasc.errors import InputError


class Split(NamedTuple):
    """Row numbers."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def group_rows(participants: Sequence[str], scans: Sequence[str]) -> np.ndarray:
    """One number for all the rows that share a participant, or a scan's digest under two names."""
    names = [f"participant {name.strip().casefold()}" for name in participants]
    nodes, index = np.unique([*names, *(f"scan {scan}" for scan in scans)], return_inverse=True)
    first, second = index.reshape(2, -1)
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(nodes),) * 2)
    return connected_components(links, directed=False)[1][first]


def make_splits(groups: np.ndarray, folds: int, validation_share: float, seed: int) -> list[Split]:
    """One split for each fold; with ``folds=0``, a single one without test rows.

    There are never more folds than participants.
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
        parts = rest[count:], rest[:count], test
        splits.append(Split(*(np.flatnonzero(np.isin(groups, part)) for part in parts)))
    return splits
