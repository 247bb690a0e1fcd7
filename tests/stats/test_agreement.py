import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from neurovasc.stats.agreement import bland_altman, icc, icc_f_interval, mean_squares, spearman
from neurovasc.stats.bootstrap import Estimate, resample_counts
from neurovasc.stats.raters import measure_agreement

JUDGES = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def skewed(seed, n=40, k=2):
    rng = np.random.default_rng(seed)
    return (rng.gamma(0.5, 20, (n, 1)) * rng.gamma(9, 1 / 9, (n, k))).round()  # with ties


def test_shrout_and_fleiss():
    assert icc(JUDGES, 0).value == pytest.approx(0.2898, abs=5e-5)
    assert list(mean_squares(JUDGES)["mean_square"].round(2)) == [11.24, 32.49, 1.02]
    assert icc_f_interval(JUDGES) == pytest.approx((0.019, 0.761), abs=5e-4)


def test_the_public_tables(real_data):
    judges = pd.read_csv(real_data / "tables" / "shrout_fleiss_1979.csv", index_col=0)
    assert measure_agreement(judges, list(judges), replications=10).results()[
        "icc"
    ] == pytest.approx(0.2898, abs=5e-5)
    flow = pd.read_csv(real_data / "tables" / "bland_altman_1986.csv", index_col=0)
    results = measure_agreement(flow, list(flow), replications=10).results()
    assert (results["bias"], results["sd"]) == pytest.approx((-2.1176, 38.7651), abs=5e-5)


def test_mean_squares_equal_the_full_two_way_model():
    ratings = skewed(0, k=3)
    long = pd.DataFrame(ratings).stack().rename_axis(["target", "rater"]).reset_index(name="y")
    expected = anova_lm(ols("y ~ C(target) + C(rater)", long).fit())["mean_sq"]
    np.testing.assert_allclose(mean_squares(ratings)["mean_square"], expected)


@given(st.integers(0, 1000), st.integers(2, 4))
def test_each_draw_is_the_statistic_of_its_repeated_rows(seed, k):
    ratings = skewed(seed, k=k)
    ratings[:5, 1] = np.nan
    intraclass, ranks = icc(ratings, 2, seed), spearman(*ratings.T[:2], 2, seed)
    for draw, counts in enumerate(next(resample_counts(len(ratings), 2, seed))):
        rows = pd.DataFrame(ratings.repeat(counts.astype(int), axis=0)).dropna().to_numpy()
        p, r, e = mean_squares(rows)["mean_square"]
        expected = (p - e) / (p + (k - 1) * e + k * (r - e) / len(rows))
        assert intraclass.draws[draw] == pytest.approx(expected)
        assert ranks.draws[draw] == pytest.approx(stats.spearmanr(*rows.T[:2]).statistic)


def test_an_offset_lowers_the_icc_only_if_one_rater_has_it():
    ratings = skewed(1)
    plain = icc(ratings, 0).value
    assert icc(ratings + 1e9, 0).value == pytest.approx(plain)
    assert icc(ratings + np.array([0, 30]), 0).value < plain - 0.2


def test_identical_raters():
    ratings = skewed(2)[:, [0, 0]]
    assert (icc(ratings, 50).low, *icc_f_interval(ratings)) == pytest.approx((1, 1, 1))


def test_bland_altman_of_cube_roots():
    result = bland_altman([8, 27, 64, np.nan], [1, 1, 1, 1], cube_root=True)
    assert (result.bias, result.sd, *result.limits) == pytest.approx((2, 1, 0.04, 3.96))


def test_two_agreements_each_use_their_own_pairs_on_shared_draws():
    table = pd.DataFrame(skewed(3, n=400), columns=["a", "b"])
    table["noisy"] = (table["a"] * np.random.default_rng(0).gamma(1, 1, 400))[:60]
    first, same = (measure_agreement(table, "a,b", c, replications=400) for c in ("a,noisy", "a,b"))
    assert (first.results()["n"], first.second.results()["n"]) == (400, 60)
    assert (first.comparison()["p"] < 0.05).all()
    assert (same.comparison()[["low", "high", "p"]] == [0, 0, 1]).all(axis=None)


def test_resamples_have_the_size_of_the_sample_and_do_not_depend_on_their_number():
    many = np.concatenate(list(resample_counts(100_000, 5, seed=0)))
    assert list(many.sum(axis=1)) == [100_000] * 5
    np.testing.assert_array_equal(next(resample_counts(100_000, 1, seed=0))[0], many[0])


def test_interval_and_p_of_normal_draws():
    estimate = Estimate(1.96, stats.norm.ppf(np.arange(1, 10_000) / 10_000, loc=1.96))
    assert (estimate.low, estimate.high, estimate.p) == pytest.approx((0, 3.92, 0.05), abs=3e-3)


def test_unbounded_draws_stay_in_their_tail():
    estimate = Estimate(1, np.array([1.0] * 90 + [np.inf] * 5 + [np.nan] * 5))
    assert (estimate.low, estimate.high, estimate.failed) == (1, np.inf, 10)
