"""Judge a forest on patients that were left out, and choose its operating point."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.parallel import parallel_map, require_all
from neurovasc.progress import track
from neurovasc.tables.participants import group_rows
from neurovasc.vessels.features.columns import FEATURES, feature_names, forest_input
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.forest import Forest, fit_forest
from neurovasc.vessels.steps.slabs import THREADS
from neurovasc.vessels.training.samples import MEMORY_GB, ScanSamples

#: The cut-offs tried; they lie between the values that 100 pure trees can give.
CUT_OFFS = np.arange(0.005, 1, 0.01).round(3)


@dataclass(frozen=True, eq=False)
class Validation:
    """Counts of left-out candidates above each cut-off (scans x cut-offs)."""

    samples: Sequence[ScanSamples]
    cut_offs: np.ndarray
    true: np.ndarray
    false: np.ndarray
    miss_cost: float = 1.0

    @classmethod
    def of(
        cls,
        samples: Sequence[ScanSamples],
        scores: Sequence[np.ndarray],
        miss_cost: float = 1.0,
        cut_offs: np.ndarray = CUT_OFFS,
    ) -> "Validation":
        """Count each scan's candidates by their score."""

        def above(scan: ScanSamples, values: np.ndarray) -> np.ndarray:
            under = np.searchsorted(np.sort(values), cut_offs, side="right")
            return scan.candidate_weight * (len(values) - under)

        pairs = list(zip(samples, scores, strict=True))
        true = [above(scan, score[scan.candidate_labels]) for scan, score in pairs]
        false = [above(scan, score[~scan.candidate_labels]) for scan, score in pairs]
        return cls(samples, cut_offs, np.array(true), np.array(false), miss_cost)

    def roc(self) -> pd.DataFrame:
        """Sensitivity, specificity and accuracy over the pooled candidates, by cut-off."""
        vessels = sum(s.candidate_weight * s.candidate_labels.sum() for s in self.samples)
        others = sum(s.candidate_weight * (~s.candidate_labels).sum() for s in self.samples)
        true, false = self.true.sum(axis=0), self.false.sum(axis=0)
        columns = {
            "cut_off": self.cut_offs,
            "sensitivity": true / max(vessels, 1),
            "specificity": 1 - false / max(others, 1),
            "accuracy": (true + others - false) / (vessels + others),
        }
        return pd.DataFrame(columns)

    @property
    def gain(self) -> np.ndarray:
        """Found minus false voxels by cut-off. With a ``miss_cost`` of 1 it peaks with accuracy."""
        return (self.miss_cost * self.true - self.false).sum(axis=0)

    @property
    def best(self) -> int:
        """The row of highest gain; of several, the middle one."""
        rows = np.flatnonzero(self.gain == self.gain.max())
        return int(rows[len(rows) // 2])

    def dice_by_cut_off(self) -> np.ndarray:
        """Each scan's Dice against its whole reference, before postprocessing."""
        reference = np.array([scan.reference_voxels for scan in self.samples])
        return 2 * self.true / (self.true + self.false + reference[:, None])

    @property
    def dice(self) -> np.ndarray:
        """Each scan's Dice at the best cut-off."""
        return self.dice_by_cut_off()[:, self.best]

    def summary(self) -> dict[str, float]:
        """The best row of the ROC curve, and the mean Dice there."""
        return self.roc().iloc[self.best].to_dict() | {"dice": float(self.dice.mean())}


class DiceValidation(Validation):
    """The same counts, with another rule for the operating point."""

    @property
    def best(self) -> int:
        """The row of highest mean Dice. By accuracy, finding nothing at all could win."""
        return int(self.dice_by_cut_off().mean(axis=0).argmax())


def threshold_baseline(samples: Sequence[ScanSamples]) -> Validation:
    """How well a threshold on the WTV does, without a forest. Its cut-offs are in HU."""
    wtv = [scan.candidate_features[:, FEATURES.index("wtv")] for scan in samples]
    return DiceValidation.of(samples, wtv, cut_offs=np.arange(0.0, 300))


def cross_validate(
    samples: Sequence[ScanSamples],
    settings: VesselSettings,
    seed: int = 0,
    without: Sequence[str] = (),
    scheduler: str | None = None,
) -> list[np.ndarray]:
    """For each scan's candidates, the probabilities from a forest that never saw its patient."""
    names = _patients(samples)
    patients = list(dict.fromkeys(names))
    if len(patients) < 2:
        raise InputError(
            "The operating point is chosen on a patient who was left out of training, so training "
            "needs at least two. Annotate a part of another patient's scan."
        )
    count = min(settings.folds, len(patients))
    folds = np.array([patients.index(patient) % count for patient in names])
    columns = [index for index, name in enumerate(feature_names(settings)) if name not in without]
    jobs = [
        (
            [(s.features, s.labels) for s, own in zip(samples, folds, strict=True) if own != fold],
            [s.candidate_features for s, own in zip(samples, folds, strict=True) if own == fold],
        )
        for fold in range(count)
    ]
    smaller = settings.model_copy(update={"trees": settings.fold_trees or settings.trees})
    job = partial(_predict_fold, smaller, seed, columns)
    if scheduler:
        results = require_all(parallel_map(job, jobs, MEMORY_GB, "Folds", scheduler))
    else:  # one forest already keeps all of this machine's cores busy
        results = [job(fold) for fold in track(jobs, "Folds")]
    scores: dict[int, np.ndarray] = {}
    for fold, result in enumerate(results):
        scores.update(zip(np.flatnonzero(folds == fold), result, strict=True))
    return [scores[index] for index in range(len(samples))]


def _patients(samples: Sequence[ScanSamples]) -> list[int]:
    """A number for each row's patient. One scan may stand in several rows."""
    scans = [scan.scan_digest or scan.id for scan in samples]
    return group_rows([scan.patient for scan in samples], scans).tolist()


def _predict_fold(
    settings: VesselSettings, seed: int, columns: list[int], job: tuple[list, list]
) -> list[np.ndarray]:
    training, left_out = job
    features, labels = (np.concatenate(part) for part in zip(*training, strict=True))
    classifier = fit_forest(forest_input(features, settings)[:, columns], labels, settings, seed)
    return predict_scans(Forest.from_sklearn(classifier), left_out, settings, columns)


def predict_scans(
    forest: Forest,
    scans: Sequence[np.ndarray],
    settings: VesselSettings,
    columns: list[int] | slice = slice(None),
) -> list[np.ndarray]:
    """The probabilities for the features of each scan, several scans at a time."""

    def predict(features: np.ndarray) -> np.ndarray:
        return forest.probability(forest_input(features, settings)[:, columns])

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(predict, scans))


def thick_threshold(
    samples: Sequence[ScanSamples], scores: Sequence[np.ndarray], settings: VesselSettings
) -> float | None:
    """The operating point of the scans with slices over ``settings.thick_mm``, if any."""
    thick = [i for i, s in enumerate(samples) if s.spacing.max() > (settings.thick_mm or np.inf)]
    if not thick:
        return None
    cost = settings.thick_miss_cost
    rule = Validation if cost else DiceValidation
    validation = rule.of([samples[i] for i in thick], [scores[i] for i in thick], cost or 1.0)
    return float(CUT_OFFS[validation.best])
