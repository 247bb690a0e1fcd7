"""Did training help? Score the new model, and the one it started from, on the same scans."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.evaluation.scores import overlap_volumes
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import AlignedScan, predict
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.metrics.overlap import Overlap

#: The rows of a comparison.
BEFORE, AFTER = "Starting model", "Trained model"


def score_both(
    row: dict[str, Any], aligned: AlignedScan, start: IcacModel, trained: IcacModel
) -> dict[str, Overlap]:
    """Each model's overlap in mm3 with a row's reference. A start without weights has none."""
    scan, models = aligned.scan, {BEFORE: start, AFTER: trained}
    annotated = read_labels(row["region"], scan.grid).array > 0 if row.get("region") else True
    drawn = read_mask(row["reference"], scan.grid).array
    reference = scan.with_array(drawn & annotated & (scan.array > THRESHOLD_HU))
    scores = {}
    for name, model in models.items():
        if model.weights:
            found = aligned.to_scan(predict(aligned, model).calcium(model.settings))
            scores[name] = Overlap(*overlap_volumes(reference, found.array & annotated).values())
    return scores


def compare(scores: Iterable[dict[str, Overlap]]) -> pd.DataFrame:
    """A row for each model, with its pooled scores and its mean errors in mm3 a scan."""
    rows = {}
    for name, scans in pd.DataFrame(list(scores)).items():
        pooled = sum(scans, Overlap())
        rows[name] = {
            "scans": len(scans),
            "f1": pooled.dice,
            "recall": pooled.sensitivity,
            "precision": pooled.precision,
            "false_mm3": pooled.fp / len(scans),
            "missed_mm3": pooled.fn / len(scans),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def describe_gain(comparison: pd.DataFrame) -> str:
    """One sentence on whether the trained model is better than the one that it started from."""
    if BEFORE not in comparison.index:
        return "There is no starting model to compare with on scans that neither was trained on."
    before, after = comparison.loc[[BEFORE, AFTER], ["false_mm3", "missed_mm3"]].sum(axis=1)
    verdict = "helped" if after < before else "did not help, so keep to the starting model"
    return (
        f"Training {verdict}: on {comparison['scans'][AFTER]} scans that it did not train on, the "
        f"false and missed calcium went from {before:.1f} to {after:.1f} mm³ a scan."
    )
