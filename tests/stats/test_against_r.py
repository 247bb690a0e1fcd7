"""The values that against_r.R printed, with R 4.5.3, survival 3.8.12 and cmprsk 2.2.12.

The data are a breast cancer trial's, in whole months for many ties. The competing event is made up.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.datasets import load_gbsg2
from lifelines.utils import concordance_index
from scipy import stats

from neurovasc.stats.bootstrap import resample_counts
from neurovasc.stats.concordance import bootstrap_concordance
from neurovasc.stats.groups import group_measure
from neurovasc.stats.incidence import incidence_at
from neurovasc.stats.survival import estimate_risk
from neurovasc.tables.survival import FollowUp


def analyse(covariates, **options):
    table = load_gbsg2()
    table["months"], table["nodes"] = np.ceil(table["time"] / 30), table["pnodes"] - 1
    table["status"] = np.where(table["cens"] == 1, 1, 2 * (table["tsize"] % 2 == 0))
    return estimate_risk(table, "months", "status", "nodes", covariates, event_value="1", **options)


@pytest.fixture(scope="module")
def risk():
    forms = "presence,per_sd,log_per_sd,tertiles"
    return analyse("age;age,horTh,tgrade", forms=forms, competing_value="2", replications=1000)


def close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours, float), theirs, rtol=2e-6)


def test_hazard_ratios_of_every_form_and_model(risk):
    first, second = (part for _, part in risk.hazard_ratios().groupby("model"))
    assert list(second["level"]) == ["", "", "", "zero", "T1", "T2", "T3"]
    assert list(second["n"]) == [686, 686, 686, 187, 189, 167, 143]
    assert list(second["events"]) == [299, 299, 299, 59, 60, 85, 95]
    close(first.hazard_ratio, [1.7397792, 1.3768998, 1.6617689, 1, 0.9264998, 1.944312, 3.274763])
    close(second.hazard_ratio, [1.7489864, 1.3517896, 1.6320601, 1, 0.9441339, 1.95845, 3.219425])
    close(second["wald_p"][:3], [1.2134629e-4, 4.7792463e-16, 1.1788512e-16])
    close(second["wald_p"][4:], [0.75408818, 7.6675016e-05, 2.7350135e-12])
    close([first["p_trend"].iloc[-1], second["p_trend"].iloc[-1]], [3.4825004e-16, 1.1771705e-15])
    tertiles = second.tail(3)
    np.testing.assert_allclose(tertiles[["low", "high"]], tertiles[["wald_low", "wald_high"]], 0.08)


def test_proportional_hazards_as_cox_zph(risk):
    tests = risk.proportional_hazards().query("form == 'tertiles' and model == 2")
    assert list(tests["variable"]) == ["age", "horTh", "tgrade", "(the measure)", "(all terms)"]
    close(tests["p"], [0.0083517567, 0.6905684645, 0.0027562695, 0.3218541961, 0.0027511542])


def test_the_c_statistic_and_the_spread_of_its_difference(risk):
    row = risk.concordance().iloc[-1]
    close(row[["c_without", "c_with"]], [0.590747894, 0.675957926])
    assert (row["high"] - row["low"]) / 3.92 == pytest.approx(0.017790971, rel=0.1)


def test_cumulative_incidence_and_grays_test(risk):
    curves = risk.cumulative_incidence().groupby("group", sort=False)
    found = pd.concat(incidence_at(curve, np.array([24, 60])) for _, curve in curves)
    assert list(found["at_risk"]) == [145, 38, 149, 54, 105, 28, 73, 17]
    close(found.iloc[0, :3], [0.14846455, 0.10132525, 0.20410096])
    close(found.iloc[3, :3], [0.29232358, 0.22599250, 0.36165346])
    close(found.iloc[7, :3], [0.66167809, 0.57368561, 0.73570696])
    close(stats.chi2.isf(risk.group_tests()["nodes"], 3), 71.236575)


def test_kaplan_meier_and_the_log_rank_test():
    risk = analyse("", forms="per_sd", replications=1)
    curves = risk.cumulative_incidence().groupby("group", sort=False)
    found = [incidence_at(curve, np.array([60]))["incidence"].item() for _, curve in curves]
    close(found, [0.42754432, 0.31586411, 0.56912011, 0.72762564])
    close(stats.chi2.isf(risk.group_tests()["nodes"], 3), 86.518441)


@given(st.integers(0, 10_000), st.integers(3, 50), st.integers(2, 50))
def test_resampled_concordance_equals_lifelines_with_any_ties(seed, times, levels):
    rng = np.random.default_rng(seed)
    time, score = rng.integers(times, size=60) + 1.0, rng.integers(levels, size=60) + 0.0
    event = rng.random(60) < 0.6
    (ours,) = bootstrap_concordance(FollowUp(time, event, pd.DataFrame()), score[:, None], 1, seed)
    rows = np.arange(60).repeat(next(resample_counts(60, 1, seed))[0].astype(int))
    assert ours.draws[0] == pytest.approx(concordance_index(time[rows], -score[rows], event[rows]))


@pytest.mark.parametrize(("zeros", "sizes"), [(6, [6, 8, 8, 8]), (5, [10, 10, 10])])
def test_a_fifth_without_the_measure_are_a_group_of_their_own(zeros, sizes):
    values = np.append(np.zeros(zeros), np.arange(1, 31 - zeros))
    assert list(np.bincount(group_measure(values, values > 0).codes)) == sizes
