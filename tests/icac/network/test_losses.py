import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from neurovasc.icac.network import losses
from neurovasc.icac.network.backend import keras
from neurovasc.icac.network.patches import lesion_emphasis

RNG = np.random.default_rng(0)
SHAPE = (2, 4, 5, 6)
LOGITS = RNG.normal(0, 3, SHAPE).astype("float32")
LABELS = (RNG.random(SHAPE) < 0.3).astype("float32")
ABOVE = RNG.random(SHAPE) < 0.6
MASK = ABOVE.astype("float32")
EMPHASIS = RNG.uniform(1, 10, SHAPE).astype("float32")
P, Y = expit(LOGITS.astype(float))[ABOVE], LABELS[ABOVE]


def all_four(logits, labels, mask):
    plain = (
        loss(logits, labels, mask) for loss in (losses.cross_entropy, losses.dice, losses.focal)
    )
    return [*map(float, plain), float(losses.weighted(logits, labels, mask, EMPHASIS))]


def test_each_loss_equals_an_independent_calculation():
    found = all_four(LOGITS, LABELS, MASK)
    dice = []
    for logits, labels, above in zip(LOGITS, LABELS, ABOVE, strict=True):
        p, y = expit(logits[above]), labels[above]
        dice.append((2 * p @ y + 1) / (p.sum() + y.sum() + 1))
    focal = keras.losses.binary_focal_crossentropy(Y, P, apply_class_balancing=False, gamma=2)
    weighted = log_loss(Y, P, sample_weight=EMPHASIS[ABOVE], normalize=False) / ABOVE.sum()
    expected = [log_loss(Y, P), 1 - np.mean(dice), float(focal), weighted]
    assert found == pytest.approx(expected, rel=1e-4)


def test_voxels_at_or_under_the_threshold_count_for_nothing():
    other = all_four(np.where(ABOVE, LOGITS, -LOGITS), np.where(ABOVE, LABELS, 1 - LABELS), MASK)
    assert other == pytest.approx(all_four(LOGITS, LABELS, MASK))
    assert all_four(LOGITS, LABELS, 0 * MASK) == [0, 0, 0, 0]


def test_certain_answers_give_finite_losses():
    right = 200 * (2 * LABELS - 1)
    assert all_four(right, LABELS, MASK) == pytest.approx([0, 0, 0, 0], abs=1e-6)
    assert np.isfinite(all_four(-right, LABELS, MASK)).all()


@pytest.mark.parametrize(("size", "weight"), [(9, 1), (10, 10), (55, 5.5), (100, 1), (101, 1)])
def test_lesion_weights_are_as_printed(size, weight):
    calcium = np.zeros((2, 2, 102), bool)
    steps = np.arange(size)
    calcium[steps % 2, steps % 2, steps] = True  # joined at corners only
    np.testing.assert_allclose(lesion_emphasis(calcium), np.where(calcium, weight, 1))
