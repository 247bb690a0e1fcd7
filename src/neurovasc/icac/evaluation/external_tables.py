"""The tables of appendix E4, from the scores of :func:`~.external.validate_externally`."""

import numpy as np
import pandas as pd

from neurovasc.icac.evaluation.external import TEST, TUNING, ExternalTest
from neurovasc.icac.evaluation.scores import summarise
from neurovasc.metrics.summary import stack
from neurovasc.stats.agreement import MIN_ROWS, icc, spearman
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate

WITH, WITHOUT = "With smoothing", "Without smoothing"
RULES = {"original": "Before smoothing", "smoothed": "After smoothing", "both": "Before and after"}


def sigma_search(test: ExternalTest) -> pd.DataFrame:
    """Pooled F1, recall and precision (%) on the tuning scans, for each smoothing."""
    scores = test.scores[(test.scores["role"] == TUNING) & (test.scores["rule"] == "both")]
    rows = [
        {"sigma": sigma} | {row.measure: row.value for row in summarise(part)[:3]}
        for sigma, part in scores.groupby("sigma")
    ]
    return pd.DataFrame(rows)


def table_e2(test: ExternalTest) -> pd.DataFrame:
    """Each ensemble's summary on the test scans, averaged: the mean of means and of SDs."""
    return _averaged(_conditions(test))


def rule_table(test: ExternalTest) -> pd.DataFrame:
    """As :func:`table_e2`, with smoothing, for each place at which 130 HU must be exceeded."""
    scores = test.scores[(test.scores["role"] == TEST) & (test.scores["sigma"] > 0)]
    return _averaged({name: scores[scores["rule"] == rule] for rule, name in RULES.items()})


def volume_table(test: ExternalTest) -> pd.DataFrame:
    """For each test scan and ensemble: the manual volume, and the automatic one both ways."""
    columns = {}
    for name, part in _conditions(test).items():
        part = part.set_index(["id", "ensemble"])
        columns["Reference"] = part["tp_mm3"] + part["fn_mm3"]
        columns[name] = part["tp_mm3"] + part["fp_mm3"]
    return pd.DataFrame(columns)


def agreement_table(
    test: ExternalTest, replications: int = REPLICATIONS, seed: int = 0
) -> pd.DataFrame:
    """ICC(2,1) and Spearman's correlation with the manual volume, averaged over the ensembles.

    The interval is the bootstrap's, with the same resampled scans for every ensemble. With fewer
    than three test scans, all is NaN.
    """
    parts = [part for _, part in volume_table(test).groupby("ensemble")]
    statistics = {
        "ICC": lambda part, name: icc(part[["Reference", name]], replications, seed),
        "Spearman": lambda part, name: spearman(part["Reference"], part[name], replications, seed),
    }
    rows = []
    for name in (WITH, WITHOUT):
        for label, statistic in statistics.items():
            mean = Estimate(np.nan, np.empty(0))
            if len(parts[0]) >= MIN_ROWS:
                each = [statistic(part, name) for part in parts]
                value = float(np.mean([estimate.value for estimate in each]))
                mean = Estimate(value, np.mean([estimate.draws for estimate in each], axis=0))
            rows.append((name, label, mean.value, mean.low, mean.high, mean.failed))
    columns = ["condition", "statistic", "value", "low", "high", "failed_resamples"]
    return pd.DataFrame(rows, columns=columns)


def _conditions(test: ExternalTest) -> dict[str, pd.DataFrame]:
    scores = test.scores[(test.scores["role"] == TEST) & (test.scores["rule"] == "both")]
    return {WITH: scores[scores["sigma"] > 0], WITHOUT: scores[scores["sigma"] == 0]}


def _averaged(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    each = pd.concat(
        stack({name: summarise(part)})
        for name, scores in groups.items()
        for _, part in scores.groupby("ensemble")
    )
    # The counts are those of the ensemble for which a measure is missing most often.
    how = {"n": "min", "missing": "max", "value": "mean", "sd": "mean"}
    return each.groupby(["group", "measure"], sort=False).agg(how).reset_index()
