"""A random forest as plain node arrays: trained by scikit-learn, applied without it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from neurovasc.errors import InputError
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.slabs import THREADS

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier

_BLOCK = 2048  # samples that pass a tree together, so that both stay in the cache


@dataclass(frozen=True, eq=False)
class Forest:
    """All trees' nodes in depth-first order: a split's left child is the node after it."""

    #: The feature that a node tests, or -1 at a leaf.
    feature: np.ndarray
    #: A split goes left up to and including this value; at a leaf, the probability of vessel.
    value: np.ndarray
    #: How many nodes further on the right child lies.
    right: np.ndarray
    #: Each tree's first node, and its share of the vote.
    roots: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_sklearn(cls, classifier: "RandomForestClassifier") -> "Forest":
        """The nodes of a fitted two-class forest."""
        trees = [estimator.tree_ for estimator in classifier.estimators_]
        leaf = np.concatenate([tree.children_left < 0 for tree in trees])
        exact = np.concatenate([tree.threshold for tree in trees])
        # Rounded down, a float32 threshold splits float32 features just as the exact one does.
        threshold = exact.astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        vessel = np.concatenate([tree.value[:, 0, 1] for tree in trees])
        right = np.concatenate([tree.children_right - np.arange(tree.node_count) for tree in trees])
        return cls(
            np.where(leaf, -1, np.concatenate([tree.feature for tree in trees])).astype(np.int8),
            np.where(leaf, vessel, threshold).astype(np.float32),
            np.where(leaf, 0, right).astype(np.int32),
            np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int64),
            np.full(len(trees), 1 / len(trees)),
        )

    def is_sound(self, features: int) -> bool:
        """Whether every path stays inside the arrays and ends at a leaf."""
        arrays = self.feature, self.value, self.right, self.roots, self.weights
        kinds = np.int8, np.float32, np.int32, np.int64, np.float64
        if any(a.dtype != kind or a.ndim != 1 for a, kind in zip(arrays, kinds, strict=True)):
            return False
        size = len(self.feature)
        if not (
            len(self.value) == len(self.right) == size and len(self.roots) == len(self.weights)
        ):
            return False
        splits, leaves = np.flatnonzero(self.feature >= 0), self.value[self.feature < 0]
        return bool(
            np.all(self.feature < features)
            and np.all((self.right[splits] > 1) & (splits + self.right[splits] < size))
            and np.all(self.right < 2**24)
            and np.all((self.roots >= 0) & (self.roots < size))
            and np.all((leaves >= 0) & (leaves <= 1))
            and np.all(self.weights >= 0)
            and np.isclose(self.weights.sum(), 1)
        )

    def blend(self, other: "Forest", share: float) -> "Forest":
        """One forest in which ``other`` has ``share`` of the vote."""
        if share in (0, 1):
            return other if share else self
        return Forest(
            np.r_[self.feature, other.feature],
            np.r_[self.value, other.value],
            np.r_[self.right, other.right],
            np.r_[self.roots, other.roots + len(self.feature)],
            np.r_[self.weights * (1 - share), other.weights * share],
        )

    def probability(self, features: np.ndarray) -> np.ndarray:
        """The probability of vessel for each row."""
        return self._vote(features, -np.inf, np.inf)

    def exceeds(self, features: np.ndarray, threshold: float) -> np.ndarray:
        """``probability > threshold``, but a row stops once the other trees cannot change that."""
        return self._vote(features, threshold, threshold) > threshold

    @cached_property
    def _packed(self) -> np.ndarray:
        """The nodes packed into 8 bytes each. A leaf fails its test, and is its own right child."""
        nodes, leaf = np.empty(len(self.value), [("split", "f4"), ("link", "u4")]), self.feature < 0
        nodes["split"] = np.where(leaf, np.nan, self.value)
        nodes["link"] = np.where(leaf, 0, self.right.astype(np.int64) << 8 | self.feature)
        return nodes

    def _vote(self, features: np.ndarray, low: float, high: float) -> np.ndarray:
        remaining = self.weights.sum() - np.cumsum(self.weights) + 1e-9
        nodes = self._packed, self.value, self.roots, self.weights
        return _vote(np.ascontiguousarray(features, np.float32), *nodes, low - remaining, high)


def fit_forest(
    features: np.ndarray, labels: np.ndarray, settings: VesselSettings, seed: int
) -> "RandomForestClassifier":
    """Train scikit-learn's random forest."""
    from sklearn.ensemble import RandomForestClassifier

    if labels.all() or not labels.any():
        raise InputError(
            "The samples of a forest are all vessel, or all background. Annotate larger regions "
            "or more patients, and draw the vessels no wider than they are."
        )
    return RandomForestClassifier(
        settings.trees,
        max_depth=settings.depth,
        min_samples_leaf=settings.leaf_samples,
        max_features=settings.split_features,
        max_samples=min(settings.tree_samples or len(labels), len(labels)),
        random_state=seed,
        n_jobs=THREADS,
    ).fit(features, labels)


@njit(cache=True, nogil=True)
def _vote(
    features: np.ndarray,
    nodes: np.ndarray,
    value: np.ndarray,
    roots: np.ndarray,
    weights: np.ndarray,
    hopeless: np.ndarray,
    certain: float,
) -> np.ndarray:
    votes, width = np.zeros(len(features)), np.uint32(features.shape[1])
    undecided, rows = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    places, leaves = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(features), _BLOCK):
        block, total = features[start : start + _BLOCK].ravel(), votes[start : start + _BLOCK]
        count = len(total)
        for i in range(count):  # assigning a slice would take seconds to compile
            undecided[i] = i
        for tree in range(len(roots)):
            for i in range(count):
                rows[i], places[i] = undecided[i], roots[tree]
            # All rows descend a level at a time, with no branch that could be mispredicted, and
            # every few levels those that have reached a leaf are set aside.
            descending = count
            while descending:
                for _ in range(4):
                    for i in range(descending):
                        node = nodes[places[i]]
                        left = block[rows[i] * width + (node.link & np.uint32(255))] <= node.split
                        right = node.link >> np.uint32(8)
                        places[i] += right + left * (1 - right)
                kept = 0
                for i in range(descending):
                    row, place = rows[i], places[i]
                    leaves[row] = places[np.uint32(kept)] = place
                    rows[np.uint32(kept)] = row
                    kept += nodes[place].link != 0
                descending = kept
            kept = 0
            for i in range(count):
                row = undecided[i]
                total[row] += weights[tree] * value[leaves[row]]
                undecided[np.uint32(kept)] = row
                kept += (total[row] >= hopeless[tree]) & (total[row] <= certain)
            count = kept
    return votes
