import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn import metrics
from support.brute_force import CUBE, random_mask

from neurovasc.metrics.curves import THRESHOLDS, Curves, sweep_thresholds
from neurovasc.metrics.overlap import count_overlap, dice, ring


@given(st.integers(0, 10**6))
def test_ratios_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    reference, prediction, scored = rng.random((3, 6, 7, 8)) < 0.5
    counts, pair = (
        count_overlap(reference, prediction, scored),
        (reference[scored], prediction[scored]),
    )
    assert counts.dice == pytest.approx(metrics.f1_score(*pair))
    assert counts.sensitivity == pytest.approx(metrics.recall_score(*pair))
    assert counts.precision == pytest.approx(metrics.precision_score(*pair))
    assert counts.specificity == pytest.approx(metrics.recall_score(*pair, pos_label=0))
    assert counts.accuracy == pytest.approx(metrics.accuracy_score(*pair))
    assert counts.avd_percent == pytest.approx(100 * abs(pair[1].sum() / pair[0].sum() - 1))


def test_nothing_against_nothing_is_missing():
    empty = np.zeros((2, 2, 2), bool)
    assert np.isnan(dice(empty, empty))
    assert dice(~empty, empty) == 0
    assert np.isnan(count_overlap(empty, ~empty).avd_percent)


@given(st.integers(0, 10**6))
def test_ring_is_the_dilation_less_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = random_mask(rng, rng.integers(1, 12, 3), 0.1)
    assert np.array_equal(ring(mask), ndimage.binary_dilation(mask, CUBE) & ~mask)


def test_curves_equal_thresholding_each_scan():
    rng = np.random.default_rng(0)
    # Two decimals put many probabilities exactly on a cut-off.
    scans = [
        (rng.random(400) < share, rng.random(400).round(2).astype(np.float32), volume)
        for share, volume in [(0.3, 0.5), (0.1, 2.0), (0, 1.0)]
    ]
    curves = Curves()
    for scan in scans:
        curves.add(sweep_thresholds(*scan))
    for cut, row in zip(THRESHOLDS.tolist(), curves.table().itertuples(), strict=True):
        true, false, drawn = np.transpose(
            [
                [v * (r & (p > cut)).sum(), v * (~r & (p > cut)).sum(), v * r.sum()]
                for r, p, v in scans
            ]
        )
        assert row.recall == pytest.approx(true.sum() / drawn.sum())
        assert row.precision == pytest.approx(true.sum() / (true + false).sum())
        assert row.participant_recall == pytest.approx((true[:2] / drawn[:2]).mean())
        assert row.fpv_mm3 == pytest.approx(false[:2].mean())
