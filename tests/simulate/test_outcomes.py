import numpy as np
import pytest

from neurovasc.simulate.outcomes import draw_volumes, simulate_readings, simulate_study, volume_sd
from neurovasc.stats.agreement import icc

VOLUMES = draw_volumes(400_000, 0)


def test_volumes_are_as_skewed_as_the_papers():
    present = VOLUMES[VOLUMES > 0]
    assert 1 - len(present) / len(VOLUMES) == pytest.approx(0.182, abs=0.003)
    assert (present.mean(), present.std()) == pytest.approx((150.3, 204.6), rel=0.06)
    assert np.quantile(VOLUMES, [0.25, 0.5, 0.75]) == pytest.approx([6.3, 42.9, 139.7], rel=0.1)
    assert VOLUMES.std() == pytest.approx(volume_sd(), rel=0.01)


@pytest.mark.parametrize("truth", [0.7, 0.98])
def test_readings_have_the_icc_asked_for(truth):
    found = icc(simulate_readings(VOLUMES, truth, 3, 0), replications=0).value
    assert 1 - found == pytest.approx(1 - truth, rel=0.05)


def test_a_study_has_the_papers_size_and_follows_its_seed():
    study = simulate_study(1)
    assert list(study[["manual", "automatic", "second_observer"]].count()) == [2319, 2319, 47]
    assert study.equals(simulate_study(1))
    assert not study.equals(simulate_study(2))
