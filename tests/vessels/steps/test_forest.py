from dataclasses import replace

import numpy as np
import pytest

from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.forest import Forest, fit_forest


def fitted(seed, **settings):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(600, 24)).astype(np.float32)
    labels = features[:, 0] * features[:, 5] + rng.normal(0, 0.3, 600) > 0
    return fit_forest(features, labels, VesselSettings(trees=12, **settings), seed)


@pytest.mark.parametrize("settings", [{}, {"leaf_samples": 7}, {"leaf_samples": 600}])
def test_equals_scikit_learn_even_on_the_thresholds(settings):
    classifier = fitted(0, **settings)
    forest, rng = Forest.from_sklearn(classifier), np.random.default_rng(1)
    rows = rng.normal(size=(5000, 24)).astype(np.float32)
    for row, tree in zip(rows, classifier.estimators_, strict=False):
        row[max(tree.tree_.feature[0], 0)] = tree.tree_.threshold[0]
    expected = classifier.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(forest.probability(rows), expected, atol=1e-6)
    for threshold in (0.005, 0.305, 0.5, 0.905):
        assert np.array_equal(forest.exceeds(rows, threshold), forest.probability(rows) > threshold)
    assert forest.is_sound(24)


def test_a_blend_is_the_weighted_mean():
    first, second = (Forest.from_sklearn(fitted(seed)) for seed in (0, 1))
    rows = np.random.default_rng(2).normal(size=(300, 24))
    expected = 0.75 * first.probability(rows) + 0.25 * second.probability(rows)
    blend = first.blend(second, 0.25)
    np.testing.assert_allclose(blend.probability(rows), expected)
    assert np.array_equal(blend.exceeds(rows, 0.505), expected > 0.505)


def test_nodes_that_would_leave_the_arrays_are_noticed():
    forest = Forest.from_sklearn(fitted(0))
    assert not forest.is_sound(3)
    for change in (
        {"right": forest.right * 50},
        {"right": -forest.right},
        {"roots": forest.roots + 10**6},
        {"value": forest.value[:-1]},
        {"weights": forest.weights[:-1]},
    ):
        assert not replace(forest, **change).is_sound(24)
