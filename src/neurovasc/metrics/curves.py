"""Precision-recall and FROC curves, summed scan by scan so that memory does not grow."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

#: The cut-offs. A voxel is predicted where its probability is strictly above one of them.
THRESHOLDS = np.concatenate([[0, 0.001, 0.002, 0.005], np.arange(1, 100) / 100, [0.995, 0.999]])


@dataclass(frozen=True)
class Sweep:
    """One scan's true and false positive volumes at each of :data:`THRESHOLDS`, in mm³."""

    true: np.ndarray
    false: np.ndarray
    reference: float


def sweep_thresholds(reference: np.ndarray, probability: np.ndarray, voxel_volume: float) -> Sweep:
    """Threshold a probability map at every cut-off at once."""
    possible = probability > 0
    # In the map's own precision, or a stored 0.3 would count as above 0.3.
    cuts = THRESHOLDS.astype(probability.dtype)
    passed, truth = np.searchsorted(cuts, probability[possible]), reference[possible]
    true, false = (
        np.bincount(passed[which], minlength=len(cuts) + 1)[::-1].cumsum()[::-1][1:]
        for which in (truth, ~truth)
    )
    return Sweep(
        true * voxel_volume, false * voxel_volume, np.count_nonzero(reference) * voxel_volume
    )


@dataclass
class Curves:
    """Running sums for the two curves of Bortsova et al.'s Figure 3."""

    scans: int = 0
    with_reference: int = 0
    _reference: float = 0.0
    _sums: np.ndarray = field(default_factory=lambda: np.zeros((4, len(THRESHOLDS))))

    def add(self, sweep: Sweep) -> None:
        """Take in one scan."""
        self.scans += 1
        self._reference += sweep.reference
        self._sums[:2] += sweep.true, sweep.false
        if sweep.reference:
            self.with_reference += 1
            self._sums[2:] += sweep.true / sweep.reference, sweep.false

    def table(self) -> pd.DataFrame:
        """A row for each cut-off.

        ``recall`` and ``precision`` pool all scans. ``participant_recall`` and ``fpv_mm3``, the
        FROC curve, are means over the scans whose reference is not empty.
        """
        true, false, recalls, false_with_reference = self._sums
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(
                {
                    "threshold": THRESHOLDS,
                    "recall": true / self._reference,
                    "precision": true / (true + false),
                    "participant_recall": recalls / self.with_reference,
                    "fpv_mm3": false_with_reference / self.with_reference,
                }
            )
