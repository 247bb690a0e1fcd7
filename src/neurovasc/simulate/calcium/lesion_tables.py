"""Lesions and strokes of thousands of people, simulated as tables without any scan."""

import numpy as np
import pandas as pd

from neurovasc.simulate.outcomes import draw_volumes, simulate_outcomes

_COLUMNS = "id", "source", "volume_mm3", "median_hu", "shared_mm3"
_NOISY_SCANS, _BONY_SCANS = 0.12, 0.3


def simulate_lesion_tables(count: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A lesion table as ``icac.evaluation.lesions`` describes it, and a table of outcomes.

    Risk follows the reference volume, by construction. The automatic mask errs in the size of each
    lesion, and has two faults that are large enough to dilute its hazard ratio. In noisy scans it
    adds many lesions, mostly small and faint. In scans whose calcium lies against bone it misses
    most lesions, the dense ones above all.
    """
    rng = np.random.default_rng([seed, 4])
    totals = draw_volumes(count, seed)
    ids = np.array([f"s{n:05d}" for n in range(count)])
    owner = np.repeat(np.arange(count), np.where(totals > 0, 1 + rng.poisson(np.cbrt(totals)), 0))
    shares = rng.gamma(0.5, size=len(owner))
    volume = totals[owner] * shares / np.bincount(owner, shares, count)[owner]
    hu = 131 + 42 * volume**0.28 * rng.lognormal(0, 0.4, len(volume))

    bony = (rng.random(count) < _BONY_SCANS)[owner]
    missed = np.where(bony, np.interp(hu, [130, 260], [0.5, 0.95]), 0.4 * np.exp(-volume / 5))
    found = rng.random(len(volume)) > missed
    automatic = volume * rng.lognormal(0, 0.2, len(volume))
    shared = found * np.minimum(volume, automatic) * rng.uniform(0.85, 1, len(volume))

    specks = np.where(rng.random(count) < _NOISY_SCANS, rng.gamma(2, 15, count), 1)
    false_owner = np.repeat(np.arange(count), rng.poisson(specks))
    false_volume = rng.lognormal(2.0, 1.1, len(false_owner))
    false_hu = 131 + 26 * false_volume**0.28 * rng.lognormal(0, 0.5, len(false_owner))
    parts = [
        (ids[owner], "reference", volume, hu, shared),
        (ids[owner[found]], "automatic", automatic[found], hu[found], shared[found]),
        (ids[false_owner], "automatic", false_volume, false_hu, 0.0),
    ]
    lesions = [pd.DataFrame(dict(zip(_COLUMNS, part, strict=True))) for part in parts]
    outcomes = simulate_outcomes(totals, seed, per_sd=1.6, yearly_risk=0.006).assign(id=ids)
    return pd.concat(lesions, ignore_index=True), outcomes
