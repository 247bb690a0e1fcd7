"""The Cox bootstrap against one lifelines fit for each resample, at the paper's size.

lifelines would take ten minutes for all resamples, so it is timed on the first 100 and scaled.
"""

import sys

import numpy as np
import pandas as pd
import record
from lifelines import CoxPHFitter

from neurovasc.simulate.outcomes import COVARIATES, draw_volumes, simulate_outcomes
from neurovasc.stats.bootstrap import resample_counts
from neurovasc.stats.cox import TIGHT, fit_cox
from neurovasc.stats.cox_bootstrap import CoxResampler, bootstrap_cox
from neurovasc.tables.survival import FollowUp

small = "--small" in sys.argv
people, replications, timed = 2156, 500 if small else 10_000, 5 if small else 100

volumes = draw_volumes(people, seed=0)
table = simulate_outcomes(volumes, seed=0)
covariates = pd.get_dummies(table[COVARIATES], drop_first=True, dtype=float)
follow_up = FollowUp(table["years"].to_numpy(), table["stroke"].to_numpy(bool), covariates)
measure = pd.DataFrame({"volume": volumes / volumes.std(ddof=1)})
frame = covariates.join(measure).join(table[["years", "stroke"]])
counts = next(resample_counts(people, timed, seed=0))
full = fit_cox(follow_up, measure["volume"]).summary()["coefficient"].to_numpy()


def refit_with_lifelines(**options):
    """Each fit starts from the full one, as ours do. From zero, some fail on these volumes."""
    fits = []
    for row in counts:
        rows = frame.loc[frame.index.repeat(row.astype(int))].reset_index(drop=True)
        start = full * rows.iloc[:, :-2].std().to_numpy()
        fit = CoxPHFitter().fit(rows, "years", "stroke", initial_point=start, **options)
        fits.append(fit.params_)
    return np.array(fits)


# Neither side is timed on its first call, which loads or compiles code.
bootstrap_cox(follow_up, measure, replications=2)
converged = refit_with_lifelines(fit_options=TIGHT)
_, baseline_s = record.timed(refit_with_lifelines)
_, neurovasc_s = record.timed(bootstrap_cox, follow_up, measure, "per_sd", replications)

error = np.abs(CoxResampler(follow_up, measure.to_numpy()).refit(counts)[:, 0] - converged).max()
assert error < 1e-6, error
ratio = {
    "job": f"Cox bootstrap: {people:,} people, 10 terms, {replications:,} replications",
    "baseline": f"a lifelines fit each, timed on {len(counts)} and scaled",
    "baseline_s": baseline_s / len(counts) * replications,
    "neurovasc_s": neurovasc_s,
    "agreement": f"coefficients within {error:.0e} of lifelines run to full convergence",
}
if small:
    print(ratio)
else:
    record.store("speed_cox", {"ratios": [ratio]})
