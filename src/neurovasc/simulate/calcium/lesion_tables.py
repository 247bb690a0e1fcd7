"""Lesions and strokes of thousands of people, simulated as tables without any scan."""

import numpy as np
import pandas as pd

from neurovasc.simulate.outcomes import draw_volumes, simulate_outcomes


def simulate_lesion_tables(count: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A lesion table as ``icac.evaluation.lesions`` describes it, and a table of outcomes.

    Risk follows the reference volume, by construction. The automatic mask misses some lesions, the
    small ones most, errs in the size of the others, and adds small, faint false ones.
    """
    rng = np.random.default_rng([seed, 4])
    totals = draw_volumes(count, seed)
    ids = np.array([f"s{n:05d}" for n in range(count)])
    owner = np.repeat(np.arange(count), np.where(totals > 0, 1 + rng.poisson(np.cbrt(totals)), 0))
    shares = rng.gamma(0.5, size=len(owner))
    volume = totals[owner] * shares / np.bincount(owner, shares, count)[owner]
    found = rng.random(len(volume)) > 0.07 + 0.4 * np.exp(-volume / 5)
    automatic = volume * rng.lognormal(0, 0.2, len(volume))
    shared = found * np.minimum(volume, automatic) * rng.uniform(0.85, 1, len(volume))
    hu = 131 + 42 * volume**0.28 * rng.lognormal(0, 0.4, len(volume))
    false_owner = np.repeat(np.arange(count), rng.poisson(rng.gamma(0.7, 3, count)))
    false_volume = rng.lognormal(0.3, 1.2, len(false_owner))
    false_hu = 131 + 22 * false_volume**0.28 * rng.lognormal(0, 0.5, len(false_owner))
    parts = [
        (ids[owner], "reference", volume, hu, shared),
        (ids[owner[found]], "automatic", automatic[found], hu[found], shared[found]),
        (ids[false_owner], "automatic", false_volume, false_hu, 0.0),
    ]
    columns = "id", "source", "volume_mm3", "median_hu", "shared_mm3"
    lesions = [pd.DataFrame(dict(zip(columns, part, strict=True))) for part in parts]
    return pd.concat(lesions, ignore_index=True), simulate_outcomes(totals, seed).assign(id=ids)
