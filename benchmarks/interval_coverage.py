"""How often each 95% interval holds the truth, on simulated cohorts as skewed as the paper's."""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
import record
from statsmodels.stats.proportion import proportion_confint

from neurovasc.manifest.published import published, published_table
from neurovasc.progress import track
from neurovasc.simulate import outcomes
from neurovasc.stats.agreement import icc, icc_f_interval, spearman
from neurovasc.stats.cox import fit_cox
from neurovasc.stats.cox_bootstrap import bootstrap_cox, in_form
from neurovasc.tables.survival import FollowUp

ALL, TWICE = published_table("bortsova.table2", 0).loc["n"].astype(int).iloc[:2]
STROKE = int(published_table("bortsova.table1", 0).loc["Sample size", "Value"])
ICC, OBSERVER_ICC = published("bortsova.icc").value, published("bortsova.observer_icc").value
PER_SD = published("bortsova.hr_per_sd_manual").value
PRESENCE = published("bortsova.hr_presence_manual").value

# Truths without a closed form come from a population far larger than any cohort.
POPULATION = outcomes.draw_volumes(1_000_000, seed=10**6)
LOG_SD = np.log1p(POPULATION).std()
RHO = {
    truth: spearman(*outcomes.simulate_readings(POPULATION, truth, 2, 10**6).T, 0).value
    for truth in (ICC, OBSERVER_ICC)
}


def agreement_intervals(seed, replications):
    """(statistic, interval, n, truth) and the interval's ends, for one simulated cohort."""
    for n, truth in ((ALL, ICC), (TWICE, OBSERVER_ICC)):
        ratings = outcomes.simulate_readings(outcomes.draw_volumes(n, seed), truth, 2, seed)
        found, rho = icc(ratings, replications, seed), spearman(*ratings.T, replications, seed)
        yield ("ICC(2,1)", "bootstrap", n, truth), found.low, found.high
        yield ("ICC(2,1)", "F", n, truth), *icc_f_interval(ratings)
        yield ("Spearman", "bootstrap", n, RHO[truth]), rho.low, rho.high
    ratings = outcomes.simulate_readings(outcomes.draw_volumes(ALL, seed), ICC, 3, seed)
    for n in (ALL, TWICE):
        ratings[n:, 2] = np.nan
        gap = icc(ratings[:, :2], replications, seed) - icc(ratings[:, ::2], replications, seed)
        yield ("Difference of two ICCs", "bootstrap", n, 0), gap.low, gap.high


def follow(volumes, seed, **risks):
    table = outcomes.simulate_outcomes(volumes, seed, **risks)
    covariates = pd.get_dummies(table[outcomes.COVARIATES], drop_first=True, dtype=float)
    return FollowUp(table["years"].to_numpy(), table["stroke"].to_numpy(bool), covariates)


def cox_intervals(seed, replications):
    volumes = outcomes.draw_volumes(STROKE, seed)
    linear = follow(volumes, seed, per_sd=PER_SD)
    logged = np.log1p(volumes) / LOG_SD * outcomes.volume_sd()
    for name, form, truth, follow_up in (
        ("per SD", "per_sd", PER_SD, linear),
        ("of presence", "presence", PRESENCE, follow(volumes, seed, per_sd=1, presence=PRESENCE)),
        ("per SD of log", "log_per_sd", PER_SD, follow(logged, seed, per_sd=PER_SD)),
    ):
        name = f"Hazard ratio {name}"
        found = bootstrap_cox(follow_up, pd.DataFrame({0: volumes}), form, replications, seed)[0]
        yield (name, "bootstrap", STROKE, truth), *np.exp([found.low, found.high])
        if form != "log_per_sd":
            fit = fit_cox(follow_up, pd.Series(in_form(volumes, form))).summary().iloc[-1]
            yield (name, "Wald", STROKE, truth), fit.wald_low, fit.wald_high
    readings = pd.DataFrame(outcomes.simulate_readings(volumes, ICC, 2, seed))
    first, second = bootstrap_cox(linear, readings, "per_sd", replications, seed).values()
    ends = np.exp([(first - second).low, (first - second).high])
    yield ("Ratio of two hazard ratios", "bootstrap", STROKE, 1), *ends


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--small", action="store_true", help="two cohorts; stores nothing")
    options = parser.parse_args()
    cohorts, covered = 2 if options.small else options.cohorts, defaultdict(int)
    for seed in track(range(cohorts), "cohorts"):
        for intervals in (agreement_intervals, cox_intervals):
            for key, low, high in intervals(seed, options.replications):
                covered[key] += bool(low <= key[-1] <= high)
    rows = []
    for key, count in covered.items():
        low, high = proportion_confint(count, cohorts, method="wilson")
        names = dict(zip(("statistic", "interval", "n", "truth"), key, strict=True))
        rows.append({**names, "coverage": count / cohorts, "low": low, "high": high})
    if options.small:
        print(pd.DataFrame(rows))
    else:
        results = {"cohorts": cohorts, "replications": options.replications, "intervals": rows}
        record.store("interval_coverage", results)


if __name__ == "__main__":
    main()
