"""Precision-recall and FROC curves, summed scan by scan so that memory does not grow."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

#: The cut-offs. A voxel is predicted where its probability is strictly above one of them.
THRESHOLDS = np.concatenate([[0, 0.001, 0.002, 0.005], np.arange(1, 100) / 100, [0.995, 0.999]])
_zeros = partial(np.zeros, len(THRESHOLDS))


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
    # Volumes over all scans, then recalls and false volumes over those with a reference.
    _true: np.ndarray = field(default_factory=_zeros)
    _false: np.ndarray = field(default_factory=_zeros)
    _recall: np.ndarray = field(default_factory=_zeros)
    _fpv: np.ndarray = field(default_factory=_zeros)

    def add(self, sweep: Sweep) -> None:
        """Take in one scan."""
        self.scans += 1
        self._reference += sweep.reference
        self._true += sweep.true
        self._false += sweep.false
        if sweep.reference:
            self.with_reference += 1
            self._recall += sweep.true / sweep.reference
            self._fpv += sweep.false

    def table(self) -> pd.DataFrame:
        """A row for each cut-off.

        ``recall`` and ``precision`` pool all scans. ``participant_recall`` and ``fpv_mm3``, the
        FROC curve, are means over the scans whose reference is not empty.
        """
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(
                {
                    "threshold": THRESHOLDS,
                    "recall": self._true / self._reference,
                    "precision": self._true / (self._true + self._false),
                    "participant_recall": self._recall / self.with_reference,
                    "fpv_mm3": self._fpv / self.with_reference,
                }
            )
