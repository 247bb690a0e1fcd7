import numpy as np
import pytest
from scipy import ndimage
from support.brute_force import CUBE, random_mask

from neurovasc.image import Grid, Image
from neurovasc.metrics.overlap import dice
from neurovasc.simulate.observers import observe_calcium, observe_vessels

GRID = Grid.axial((24, 40, 40), (0.5, 0.5, 0.5))
TRUTH = Image(random_mask(np.random.default_rng(0), GRID.shape, 0.03), GRID)
SCAN = Image(np.where(TRUTH.array | (np.arange(40) < 20), 400, 130), GRID)


@pytest.mark.parametrize(
    "observe", [observe_vessels, lambda truth, *rest: observe_calcium(truth, SCAN, *rest)]
)
def test_observers_are_seeded_and_err_as_much_as_asked(observe):
    scores = [
        np.mean([dice(TRUTH.array, observe(TRUTH, seed, amount).array) for seed in range(3)])
        for amount in (0, 0.5, 1)
    ]
    assert 1 == scores[0] > scores[1] > scores[2] > 0.4
    assert np.array_equal(observe(TRUTH, 1).array, observe(TRUTH, 1).array)
    assert not (observe(TRUTH, 1).array & ~ndimage.binary_dilation(TRUTH.array, CUBE)).any()
    assert not observe(TRUTH.with_array(np.zeros(GRID.shape, bool)), 1).array.any()


def test_circled_calcium_is_above_130_hu():
    assert SCAN.array[observe_calcium(TRUTH, SCAN, 0).array].min() > 130
