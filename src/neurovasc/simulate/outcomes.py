"""Simulated calcium volumes, readings of them, and strokes, with known true answers."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurovasc.manifest.published import published, published_table

# A generalised gamma distribution for those with calcium. It meets the median, mean and SD of
# Bortsova's Tables 1 and 2 within 6%, and the quartiles within 10%.
_SHAPE, _POWER, _SCALE_MM3 = 2.28, 0.485, 17.5

# Each risk factor's row in Table 1, which gives its prevalence, and our own hazard ratio for it.
_RISK_FACTORS = {
    "obesity": ("Obesity", 1.1),
    "hypertension": ("Hypertension", 1.5),
    "diabetes": ("Diabetes", 1.4),
    "hypercholesterolemia": ("Hypercholesterolemia", 1.0),
    "low_hdl": ("Low high-density lipoprotein", 1.2),
    "smoking": ("Past or current smokers", 1.3),
}
COVARIATES = ["age", "sex", "scanner", *_RISK_FACTORS]
#: What a page calls the columns of :func:`simulate_study`.
LABELS = [
    "manual=Manual volume (mm³)",
    "automatic=Automatic volume (mm³)",
    "second_observer=Second observer's volume (mm³)",
    "age=Age (years)",
]


def _share_without_calcium() -> float:
    return published("bortsova.without_icac").numbers[1] / 100


def _moment(order: int) -> float:
    ratio = math.gamma(_SHAPE + order / _POWER) / math.gamma(_SHAPE)
    return (1 - _share_without_calcium()) * _SCALE_MM3**order * ratio


def volume_sd() -> float:
    """The SD, in mm³, of the population that :func:`draw_volumes` draws from."""
    return math.sqrt(_moment(2) - _moment(1) ** 2)


def draw_volumes(n: int, seed: int) -> np.ndarray:
    """Calcium volumes in mm³, as skewed as the paper's and as often zero."""
    rng = np.random.default_rng([seed, 1])
    volumes = _SCALE_MM3 * rng.gamma(_SHAPE, size=n) ** (1 / _POWER)
    return np.where(rng.random(n) < _share_without_calcium(), 0.0, volumes)


def simulate_readings(volumes: ArrayLike, icc: float, raters: int, seed: int) -> np.ndarray:
    """Volumes as read by simulated raters, one column each, whose true ICC(2,1) is ``icc``.

    Each reading is the volume times a factor with mean 1, so errors grow with the volume.
    """
    volumes = np.asarray(volumes, float)
    # ICC = Var(V) / (Var(V) + Var(factor) E[V²]), solved for the factor's variance
    variance = (1 / icc - 1) * volume_sd() ** 2 / _moment(2)
    rng = np.random.default_rng([seed, 2])
    return volumes[:, None] * rng.gamma(1 / variance, variance, (len(volumes), raters))


def simulate_outcomes(
    volumes: ArrayLike,
    seed: int,
    *,
    per_sd: float = 1.48,
    presence: float = 1.0,
    yearly_risk: float = 0.004,
) -> pd.DataFrame:
    """The paper's nine covariates, ``prior_stroke``, ``years`` followed, ``stroke`` and ``died``.

    The true adjusted hazard ratio is ``per_sd`` for each :func:`volume_sd` of volume, times
    ``presence`` for having any. Age rises with volume, and so confounds it. ``yearly_risk`` is the
    hazard of an average person without calcium. The paper does not print its number of strokes;
    the default gives one in about 5%. A small cohort needs a higher risk to have any.
    Death, which counts only before a stroke, does not depend on anything.
    """
    volumes = np.asarray(volumes, float)
    n, rng = len(volumes), np.random.default_rng([seed, 3])
    share = published_table("bortsova.table1", 1)["Value"] / 100
    age = np.clip(64.6 + 1.4 * np.log1p(volumes) + rng.normal(0, 6.4, n), 55, 100).round(1)
    woman = rng.random(n) < share["Women"]
    table = pd.DataFrame(
        {
            "age": age,
            "sex": np.where(woman, "female", "male"),
            "scanner": np.where(
                rng.random(n) < share["64-section scanner"], "64-slice", "16-slice"
            ),
        }
    )
    log_hazard = 0.06 * (age - 69.3) - 0.1 * woman
    log_hazard += math.log(per_sd) * volumes / volume_sd() + math.log(presence) * (volumes > 0)
    for name, (row, ratio) in _RISK_FACTORS.items():
        table[name] = (rng.random(n) < share[row]).astype(int)
        log_hazard += math.log(ratio) * (table[name].to_numpy() - share[row])
    stroke = rng.exponential(1 / yearly_risk, n) * np.exp(-log_hazard)
    end, death = rng.uniform(9.5, 12.5, n), rng.exponential(40, n)
    censoring = np.minimum(end, death)
    table["prior_stroke"] = (rng.random(n) < 0.04).astype(int)
    table["years"] = (np.ceil(np.minimum(stroke, censoring) * 365.25) / 365.25).round(4)
    table["stroke"] = (stroke <= censoring).astype(int)
    table["died"] = (death < np.minimum(stroke, end)).astype(int)
    return table


def simulate_study(seed: int) -> pd.DataFrame:
    """A table the size of the paper's: ``id``, three simulated readings in mm³, and outcomes.

    ``manual`` and ``automatic`` are there for all, ``second_observer`` for as many as the paper
    had read twice. The readings' true ICCs are set close to the published ones.
    """
    n, twice = published_table("bortsova.table2", 0).loc["n"].astype(int).iloc[:2]
    volumes = draw_volumes(n, seed)
    manual, automatic = simulate_readings(volumes, published("bortsova.icc").value, 2, seed).T
    # A method also finds specks where there are none, and misses the smallest.
    rng = np.random.default_rng([seed, 4])
    automatic = automatic * (automatic > 1) + (rng.random(n) < 0.15) * rng.exponential(6, n)
    # A pair's error variance is the mean of its two raters'.
    spare = 2 / published("bortsova.observer_icc").value - 1 / published("bortsova.icc").value
    second = simulate_readings(volumes, 1 / spare, 1, seed + 1)[:, 0]
    second[twice:] = np.nan
    readings = {"manual": manual, "automatic": automatic, "second_observer": second}
    table = pd.DataFrame({"id": [f"S{number:04}" for number in range(1, n + 1)], **readings})
    return table.round(2).join(simulate_outcomes(volumes, seed))
