"""Train the forest, and choose its operating point on patients that were left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.parallel import spread
from neurovasc.progress import track
from neurovasc.tables.participants import group_rows
from neurovasc.vessels.features.paper import FEATURES, feature_names, forest_input
from neurovasc.vessels.model import Atlases, VesselModel
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.forest import Forest, fit_forest
from neurovasc.vessels.training.samples import MEMORY_GB, Samples

#: The cut-offs tried; they lie between the values that 100 pure trees can give.
CUT_OFFS = np.arange(0.005, 1, 0.01).round(3)
#: The shares of the vote tried for the new trees, when they join a base model.
SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)

RESEARCH_ONLY = "For research only: not a medical device."


@dataclass(frozen=True, eq=False)
class Validation:
    """Counts of left-out candidates above each cut-off (scans x cut-offs)."""

    samples: Sequence[Samples]
    cut_offs: np.ndarray
    true: np.ndarray
    false: np.ndarray
    miss_cost: float = 1.0

    @classmethod
    def of(
        cls,
        samples: Sequence[Samples],
        scores: Sequence[np.ndarray],
        miss_cost: float = 1.0,
        cut_offs: np.ndarray = CUT_OFFS,
    ) -> "Validation":
        """Count each scan's candidates by their score."""

        def above(scan: Samples, values: np.ndarray) -> np.ndarray:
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
        """What the operating point maximises. With a ``miss_cost`` of 1, so does accuracy."""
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


@dataclass(frozen=True, eq=False)
class Training:
    """A model, and what was learnt while making it."""

    model: VesselModel
    validation: Validation
    #: The validation for each share of the vote that the new trees might have had.
    by_share: dict[float, Validation]
    #: Mean decrease in impurity in the new trees, by feature.
    importance: pd.Series


class DiceValidation(Validation):
    """The same counts, with another rule for the operating point."""

    @property
    def best(self) -> int:
        """The row of highest mean Dice. By accuracy, finding nothing at all could win."""
        return int(self.dice_by_cut_off().mean(axis=0).argmax())


def threshold_baseline(samples: Sequence[Samples]) -> Validation:
    """How well a threshold on the WTV does, without a forest. Its cut-offs are in HU."""
    wtv = [scan.candidate_features[:, FEATURES.index("wtv")] for scan in samples]
    return DiceValidation.of(samples, wtv, cut_offs=np.arange(0.0, 300))


def cross_validate(
    samples: Sequence[Samples],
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
        results = dict(spread(job, jobs, memory_gb=MEMORY_GB, scheduler=scheduler, label="Folds"))
    else:  # one forest already keeps all of this machine's cores busy
        results = dict(enumerate(map(job, track(jobs, "Folds"))))
    scores: dict[int, np.ndarray] = {}
    for fold, result in results.items():
        if isinstance(result, Exception):
            raise result
        scores.update(zip(np.flatnonzero(folds == fold), result, strict=True))
    return [scores[index] for index in range(len(samples))]


def _patients(samples: Sequence[Samples]) -> list[int]:
    """One scan may stand in several rows, such as one for each subvolume or observer."""
    scans = [scan.scan_digest or scan.id for scan in samples]
    return group_rows([scan.patient for scan in samples], scans).tolist()


def _predict_fold(
    settings: VesselSettings, seed: int, columns: list[int], job: tuple[list, list]
) -> list[np.ndarray]:
    features, labels = (np.concatenate(part) for part in zip(*job[0], strict=True))
    classifier = fit_forest(forest_input(features, settings)[:, columns], labels, settings, seed)
    forest = Forest.from_sklearn(classifier)
    return [forest.probability(forest_input(rows, settings)[:, columns]) for rows in job[1]]


def thick_threshold(
    samples: Sequence[Samples], scores: Sequence[np.ndarray], settings: VesselSettings
) -> float | None:
    """The operating point of the scans with slices over ``settings.thick_mm``, if any."""
    thick = [i for i, s in enumerate(samples) if s.spacing.max() > (settings.thick_mm or np.inf)]
    if not thick:
        return None
    rule, cost = (
        Validation if settings.thick_miss_cost else DiceValidation,
        settings.thick_miss_cost,
    )
    validation = rule.of([samples[i] for i in thick], [scores[i] for i in thick], cost or 1.0)
    return float(CUT_OFFS[validation.best])


def train_vessels(
    samples: Sequence[Samples],
    settings: VesselSettings,
    atlases: Atlases,
    *,
    base: VesselModel | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Training:
    """Train a model on the samples of :func:`~neurovasc.vessels.training.samples.sample_cohort`.

    With a ``base`` that was made for these voxel sizes, the new trees join its trees. Their share
    of the vote is chosen together with the operating point, by the same rule.
    """
    if base and not all(base.accepts(scan.spacing) for scan in samples):
        base = None
    known = set(base.facts.get("scan_digests", [])) if base else set()
    if seen := [scan.id for scan in samples if scan.scan_digest in known]:
        raise InputError(
            f"The model to build on was trained on {len(seen)} of these scans (such as {seen[0]}), "
            "so they cannot judge it. Train on all your scans without naming that model."
        )
    if base:
        settings = settings.joining(base.settings)
    if any(scan.features.shape[1] != len(feature_names(settings)) for scan in samples):
        raise InputError(
            "The samples hold other features than this training needs. Draw them with the same "
            "settings; to build on a model, with settings.joining(model.settings)."
        )
    own = cross_validate(samples, settings, seed, scheduler=scheduler)
    scores = {1.0: own}
    if base:
        given = [
            base.forest.probability(forest_input(s.candidate_features, settings)) for s in samples
        ]
        for share in SHARES[1:]:
            mixed = [share * new + (1 - share) * old for new, old in zip(own, given, strict=True)]
            scores[share] = mixed
    by_share = {share: Validation.of(samples, s, settings.miss_cost) for share, s in scores.items()}
    share = max(by_share, key=lambda share: by_share[share].gain.max())
    validation = by_share[share]

    features = forest_input(np.concatenate([scan.features for scan in samples]), settings)
    classifier = fit_forest(features, np.concatenate([s.labels for s in samples]), settings, seed)
    forest = Forest.from_sklearn(classifier)
    baseline = threshold_baseline(samples).summary()
    limits = [
        RESEARCH_ONLY,
        f"Checked on {len(samples)} scans: other scanners and protocols are untested.",
    ]
    if base and share < 1:
        theirs = [limit for limit in base.facts.get("limits", []) if limit != RESEARCH_ONLY]
        start = f"The model that it builds on has {1 - share:.0%} of the vote, and these limits:"
        limits.append(" ".join([start, *theirs]))
    facts = {
        "seed": seed,
        "training_data": [{"id": scan.id, "sha256": scan.digests} for scan in samples],
        "scan_digests": sorted(known | {s.scan_digest for s in samples if s.scan_digest}),
        "training_samples": len(features),
        "base_model": base and base.facts.get("digest"),
        "share_of_new_trees": share,
        "left_out": validation.summary(),
        "threshold_baseline": baseline,
        "limits": limits,
    }
    sides = np.sort([scan.spacing for scan in samples], axis=1).round(4)
    model = VesselModel(
        settings,
        base.forest.blend(forest, share) if base else forest,
        float(CUT_OFFS[validation.best]),
        np.array([sides.min(axis=0), sides.max(axis=0)]),
        atlases,
        facts,
        thick_threshold(samples, scores[share], settings),
    )
    importance = pd.Series(classifier.feature_importances_, feature_names(settings))
    return Training(model, validation, by_share, importance)
