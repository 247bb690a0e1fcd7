import numpy as np
import pytest
from support.icac import TINY

from neurovasc.icac.network.loop import fit_network, make_learner
from neurovasc.icac.network.patches import Batch

NETWORK, TRAINING = TINY.network, TINY.training


def source(rng, step, sign=1):
    """Calcium wherever the first channel is high; with ``sign=-1``, wherever it is low."""
    inputs = rng.normal(size=(2, 12, 12, 12, 5)).astype("float32")
    ones = np.ones(inputs.shape[:4], "float32")
    return Batch(inputs, sign * inputs[..., 0] > 0.5, ones, ones)


def test_adadelta_learns_and_the_best_validation_weights_are_kept():
    training = TRAINING.model_copy(update={"epochs": 6, "training_patches": 60})
    batch = source(np.random.default_rng(1), 0, -1)
    # Learning the training task must end by harming the opposite one.
    fit = fit_network(NETWORK, training, "cross_entropy", source, lambda *_: batch)
    assert fit.history[-1]["training_loss"] < fit.history[0]["training_loss"] / 3
    scores = [row["validation_loss"] for row in fit.history]
    kept = make_learner(NETWORK, training, fit.weights).step(batch, "cross_entropy", learn=False)
    assert kept == pytest.approx(min(scores))
    assert kept < scores[-1]


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path):
    training, calls = TRAINING.model_copy(update={"epochs": 3, "cosine_decay": True}), []

    def failing_once(rng, step):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return source(rng, step)

    def run():
        path = tmp_path / "dice.npz"
        return fit_network(NETWORK, training, "dice", failing_once, source, checkpoint=path)

    with pytest.raises(KeyboardInterrupt):
        run()
    unbroken, resumed = fit_network(NETWORK, training, "dice", source, source), run()
    assert len(calls) == 4 + 2 * training.steps  # the first epoch was not done again
    assert resumed.history == unbroken.history
    np.testing.assert_equal(resumed.weights, unbroken.weights)
