import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from lifelines.datasets import load_rossi
from statsmodels.duration.hazard_regression import PHReg

from neurovasc.simulate import outcomes
from neurovasc.stats.bootstrap import resample_counts
from neurovasc.stats.cox import TIGHT, fit_cox
from neurovasc.stats.cox_bootstrap import CoxResampler, bootstrap_cox
from neurovasc.stats.survival import adjustment_sets, estimate_risk
from neurovasc.tables.survival import FollowUp

ROSSI = load_rossi()


def follow(frame, covariates):
    return FollowUp(
        frame["week"].to_numpy(float), frame["arrest"].to_numpy(bool), frame[covariates]
    )


def test_resamples_equal_lifelines_on_the_repeated_rows():
    counts = next(resample_counts(len(ROSSI), 4, seed=0))
    follow_up = follow(ROSSI, list(ROSSI.columns[2:-1]))
    ours = CoxResampler(follow_up, ROSSI[["prio"]].to_numpy()).refit(counts)[:, 0]
    per_sd = bootstrap_cox(follow_up, ROSSI[["prio"]], replications=4)["prio"].draws
    for row, coefficients, scaled in zip(counts, ours, per_sd, strict=True):
        rows = ROSSI.loc[ROSSI.index.repeat(row.astype(int))].reset_index(drop=True)
        expected = CoxPHFitter().fit(rows, "week", "arrest", fit_options=TIGHT).params_
        np.testing.assert_allclose(coefficients, expected, rtol=0, atol=1e-6)
        assert scaled == pytest.approx(expected["prio"] * rows["prio"].std(), abs=1e-6)


@given(st.integers(0, 10_000), st.integers(2, 200), st.integers(0, 3))
def test_any_pattern_of_ties_equals_statsmodels(seed, times, covariates):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(120, covariates + 1)) * 10.0 ** rng.integers(-1, 3, covariates + 1)
    duration, event = rng.integers(times, size=120).astype(float) + 1, rng.random(120) < 0.6
    counts = next(resample_counts(120, 1, seed))
    ours = CoxResampler(FollowUp(duration, event, pd.DataFrame(x[:, :-1])), x[:, -1:]).refit(counts)
    rows = np.arange(120).repeat(counts[0].astype(int))
    expected = PHReg(duration[rows], x[rows], event[rows], ties="efron").fit().params
    np.testing.assert_allclose(ours[0, 0], expected, rtol=0, atol=1e-6)


def test_a_grid_gives_each_measure_its_own_answer_on_any_number_of_threads(monkeypatch):
    follow_up = follow(ROSSI, ["fin", "race"])
    grid = pd.DataFrame({(0, 0): ROSSI.prio, (0, 1): 0, (1, 0): ROSSI.age, (1, 1): ROSSI.prio})
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    together = bootstrap_cox(follow_up, grid, replications=700)
    assert np.isnan(together[0, 1].value)
    assert together[0, 1].failed == 700
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    for cell in ((1, 0), (1, 1)):
        alone = bootstrap_cox(follow_up, grid[[cell]], replications=700)[cell]
        np.testing.assert_allclose(together[cell].draws, alone.draws, rtol=0, atol=1e-6)


def test_a_looser_tolerance_moves_no_draw_of_a_grid_by_a_ten_thousandth():
    follow_up = follow(ROSSI, ["fin", "race"])
    grid = pd.DataFrame({k: ROSSI.prio.clip(upper=k) for k in range(18, 8, -1)})
    exact, loose = (bootstrap_cox(follow_up, grid, "per_sd", 100, 0, t) for t in (1e-8, 1e-3))
    assert 0 < max(np.abs(exact[k].draws - loose[k].draws).max() for k in grid) < 1e-4


def test_a_rare_group_fails_as_the_measure_but_does_no_harm_as_a_covariate():
    frame = ROSSI.assign(rare=ROSSI.index.isin([0, 3, 4]).astype(float))  # one event, in row 0
    drawn = next(resample_counts(len(frame), 200, seed=0))
    rare = bootstrap_cox(follow(frame, ["age"]), frame[["rare"]], "presence", 200)["rare"]
    np.testing.assert_array_equal(np.isfinite(rare.draws), drawn[:, 0] > 0)
    assert rare.low == -np.inf
    prio = bootstrap_cox(follow(frame, ["rare"]), frame[["prio"]], replications=200)["prio"]
    assert prio.failed == 0


def test_forms_of_positive_binary_and_skewed_measures():
    found = estimate_risk(ROSSI, "week", "arrest", "age,fin,prio", ["race"], replications=300)
    assert found.skipped == {("age", "presence"): "is present in everyone"}
    table = found.hazard_ratios().set_index(["measure", "form"])
    for (name, form), row in table.iterrows():
        x = ROSSI[name] > 0 if form == "presence" else ROSSI[name] / ROSSI[name].std()
        fit = PHReg(ROSSI.week, np.column_stack([ROSSI.race, x]), ROSSI.arrest, ties="efron").fit()
        assert row.hazard_ratio == pytest.approx(np.exp(fit.params[1]))
        assert np.log(row.high / row.low) == pytest.approx(3.92 * fit.bse[1], rel=0.35)
    gap = found.differences().set_index(["first", "second", "form"]).loc["age", "prio", "per_sd"]
    ratios = table["hazard_ratio"]
    assert gap.ratio == pytest.approx(ratios["age", "per_sd"] / ratios["prio", "per_sd"])
    assert gap.p < 0.01


def test_presence_is_left_out_with_a_note_if_too_few_lack_the_measure():
    table = ROSSI.copy()
    table.loc[[3, 4], "age"] = 0  # neither has an event
    found = estimate_risk(table, "week", "arrest", "age", replications=10, missing="none")
    assert list(found.hazard_ratios()["form"]) == ["per_sd"]
    assert "no event among the 2 without it" in found.cautions()[0]


def test_the_check_of_proportional_hazards_finds_the_term_that_drifts():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers(2, size=(600, 12)), dtype=float).add_prefix("event ")
    duration = rng.weibull(np.where(x["event 10"], 3, 0.7))
    model = fit_cox(FollowUp(duration, np.ones(600, bool), x.iloc[:, :-1]), x["event 11"])
    p = model.proportional_hazards()
    assert list(p.index[p < 1e-4]) == ["event 10"]


@pytest.mark.parametrize(
    ("given", "sets"),
    [
        ("a,b;a,b,c", [["a", "b"], ["a", "b", "c"]]),
        (["a", "b; a", "c;"], [["a", "b"], ["a", "c"]]),
        (";a", [[], ["a"]]),
        (["Age, years"], [["Age, years"]]),
        ((), [[]]),
    ],
)
def test_sets_of_covariates(given, sets):
    assert adjustment_sets(given) == sets


def test_presence_and_the_lowest_group_follow_the_tables_own_column():
    present = ROSSI["prio"] > 1
    table = ROSSI.assign(volume_mm3=ROSSI["prio"] + 0.5, present=present)
    found = estimate_risk(table, "week", "arrest", forms="presence,tertiles", replications=10)
    presence, lowest = found.hazard_ratios().head(2).itertuples()
    fit = PHReg(ROSSI.week, present.astype(float), ROSSI.arrest, ties="efron").fit()
    assert presence.hazard_ratio == pytest.approx(np.exp(fit.params[0]))
    assert (lowest.level, lowest.n) == ("zero", (~present).sum())


def test_tertiles_without_an_event_are_left_out_with_the_reason():
    table = ROSSI.assign(arrest=ROSSI["arrest"] * (ROSSI["age"] <= 25))
    found = estimate_risk(table, "week", "arrest", "age", forms="per_sd,tertiles", replications=10)
    assert list(found.hazard_ratios()["form"]) == ["per_sd"]
    assert "in group T3" in found.cautions()[0]


def test_the_simulated_hazard_ratio_is_recovered():
    volumes = outcomes.draw_volumes(40_000, 0)
    table = outcomes.simulate_outcomes(volumes, 0, per_sd=1.48, yearly_risk=0.02)
    covariates = pd.get_dummies(table[outcomes.COVARIATES], drop_first=True, dtype=float)
    follow_up = FollowUp(table["years"].to_numpy(), table["stroke"].to_numpy(bool), covariates)
    slope = CoxResampler(follow_up, volumes[:, None]).coefficients[0, -1]
    assert np.exp(slope * outcomes.volume_sd()) == pytest.approx(1.48, abs=0.03)
