"""The result of a test on another scanner's scans, and its tables (appendix E4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurovasc.icac.evaluation.scores import summarise_scores
from neurovasc.icac.model import IcacModel
from neurovasc.image import Image
from neurovasc.metrics.summary import summary_table
from neurovasc.stats.agreement import MIN_ROWS, icc, spearman
from neurovasc.stats.bootstrap import REPLICATIONS, Estimate
from neurovasc.tables.cases import Cases

TUNING, TEST = "tuning", "test"
WITH, WITHOUT = "With smoothing", "Without smoothing"
RULES = {"original": "Before smoothing", "smoothed": "After smoothing", "both": "Before and after"}


@dataclass(frozen=True)
class Example:
    """One test scan round its carotids, for the figures."""

    id: str
    scan: Image
    smoothed: Image
    manual: Image
    without_smoothing: Image
    with_smoothing: Image


@dataclass(frozen=True)
class ExternalTest:
    """The result of :func:`validate_externally`, with the tables of appendix E4."""

    cases: Cases
    models: Sequence[IcacModel]
    #: A row for each scan that was read: whether it ``aligned``, its ``role`` and its texture.
    scans: pd.DataFrame
    #: The volumes for each ``id``, ``role``, ``ensemble``, ``sigma`` and 130 HU ``rule``.
    scores: pd.DataFrame
    #: The smoothing that the tuning scans chose.
    sigma: float
    #: The test scans with most calcium, by the first ensemble.
    examples: list[Example]

    def sigma_search(self) -> pd.DataFrame:
        """Pooled F1, recall and precision (%) on the tuning scans, for each smoothing."""
        scores = self.scores[(self.scores["role"] == TUNING) & (self.scores["rule"] == "both")]
        rows = [
            {"sigma": sigma} | {row.measure: row.value for row in summarise_scores(part)[:3]}
            for sigma, part in scores.groupby("sigma")
        ]
        return pd.DataFrame(rows)

    def table_e2(self) -> pd.DataFrame:
        """Each ensemble's summary on the test scans, averaged: the mean of means and of SDs."""
        return _averaged(self._conditions())

    def rule_table(self) -> pd.DataFrame:
        """As :meth:`table_e2`, with smoothing, for each place at which 130 HU must be exceeded."""
        scores = self.scores[(self.scores["role"] == TEST) & (self.scores["sigma"] > 0)]
        return _averaged({name: scores[scores["rule"] == rule] for rule, name in RULES.items()})

    def volume_table(self) -> pd.DataFrame:
        """For each test scan and ensemble: the manual volume, and the automatic one both ways."""
        columns = {}
        for name, part in self._conditions().items():
            part = part.set_index(["id", "ensemble"])
            columns["Reference"] = part["tp_mm3"] + part["fn_mm3"]
            columns[name] = part["tp_mm3"] + part["fp_mm3"]
        return pd.DataFrame(columns)

    def agreement_table(self, replications: int = REPLICATIONS, seed: int = 0) -> pd.DataFrame:
        """ICC(2,1) and Spearman's correlation with the manual volume, averaged over the ensembles.

        The interval is the bootstrap's, with the same resampled scans for every ensemble. With
        fewer than three test scans, all is NaN.
        """
        parts = [part for _, part in self.volume_table().groupby("ensemble")]
        statistics = {
            "ICC": lambda part, name: icc(part[["Reference", name]], replications, seed),
            "Spearman": lambda part, name: spearman(
                part["Reference"], part[name], replications, seed
            ),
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

    def _conditions(self) -> dict[str, pd.DataFrame]:
        scores = self.scores[(self.scores["role"] == TEST) & (self.scores["rule"] == "both")]
        return {WITH: scores[scores["sigma"] > 0], WITHOUT: scores[scores["sigma"] == 0]}


def _averaged(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    each = pd.concat(
        summary_table({name: summarise_scores(part)})
        for name, scores in groups.items()
        for _, part in scores.groupby("ensemble")
    )
    # The counts are those of the ensemble for which a measure is missing most often.
    how = {"n": "min", "missing": "max", "value": "mean", "sd": "mean"}
    return each.groupby(["group", "measure"], sort=False).agg(how).reset_index()
