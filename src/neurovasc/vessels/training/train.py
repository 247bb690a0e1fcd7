"""Train the forest on a cohort table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.io.exposures import Exposures
from neurovasc.io.output import output_folder
from neurovasc.tables.table import TableLike
from neurovasc.vessels.features.columns import feature_names, forest_input
from neurovasc.vessels.model import Atlases, VesselModel
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.forest import Forest, fit_forest
from neurovasc.vessels.training.samples import ScanSamples, sample_cohort
from neurovasc.vessels.training.start import starting_point
from neurovasc.vessels.training.validation import (
    CUT_OFFS,
    Validation,
    cross_validate,
    predict_scans,
    thick_threshold,
    threshold_baseline,
)

#: The shares of the vote tried for the new trees, when they join a base model.
SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)

RESEARCH_ONLY = "For research only: not a medical device."


@dataclass(frozen=True, eq=False)
class VesselTraining:
    """The result of :func:`train_vessels`."""

    model: VesselModel
    #: The scores of patients while they were left out; its ``summary()`` gives the means.
    validation: Validation
    #: The validation for each share of the vote that the new trees might have had.
    by_share: dict[float, Validation]
    #: Mean decrease in impurity in the new trees, by feature.
    importance: pd.Series

    @property
    def baseline(self) -> Validation:
        """The validation of a threshold on the WTV, without a forest."""
        return threshold_baseline(self.validation.samples)

    def scans(self) -> pd.DataFrame:
        """A row for each scan. ``surviving`` is the share of its reference that are candidates."""
        return pd.DataFrame(
            {
                "id": scan.id,
                "reference_voxels": scan.reference_voxels,
                "surviving": scan.surviving,
                "candidates": round(len(scan.candidate_labels) * scan.candidate_weight),
                "training_samples": len(scan.labels),
            }
            for scan in self.validation.samples
        )

    def without(self, features: Sequence[str], scheduler: str | None = None) -> Validation:
        """Validate the new trees again, without some of their features."""
        samples, seed = self.validation.samples, self.model.facts["seed"]
        return Validation.of(
            samples, cross_validate(samples, self.model.settings, seed, features, scheduler)
        )


def train_vessels(
    cohort: TableLike,
    output_dir: Path | str,
    *,
    preset: str | VesselSettings | None = None,
    model: VesselModel | Path | str | None = None,
    atlases: TableLike | None = None,
    exposures: Exposures = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> VesselTraining:
    """Train the vessel forest on two or more patients. Called again, it keeps finished scans.

    Parameters
    ----------
    cohort
        A table with ``id``, ``scan`` and ``reference``; perhaps also ``region`` (where the scan
        was annotated), ``exposures``, ``participant`` and ``cavity``.
    output_dir
        Gets the folder ``model``.
    preset, model
        Train a forest alone by ``"paper"``, ``"quick"`` or your own settings; or add the paper's
        forest to a model. By default it is added to the shipped model.
    atlases
        A table with ``id``, ``scan`` and ``cavity``, in place of the model's atlases.
    exposures
        The mAs of each time point, for the rows that have none.
    seed, scheduler
        The seed of the samples and trees, and the address of a Dask scheduler.

    Returns
    -------
    VesselTraining

    Examples
    --------
    >>> import neurovasc as nv
    >>> cohort = nv.simulate_cohort("vessels", "patients", count=2)
    >>> nv.train_vessels(cohort, "forest", preset="quick").validation.summary()["dice"] > 0.5
    True
    """
    settings, base, heads = starting_point(preset, model, atlases)
    target, work = Path(output_dir) / "model", Path(output_dir).absolute() / ".vessels_train.work"
    with output_folder(target, "vessels_model", names=["model.json"]) as folder:
        samples = sample_cohort(cohort, settings, heads, work, seed, exposures, scheduler)
        training = train_on_samples(
            samples, settings, heads, base=base, seed=seed, scheduler=scheduler
        )
        training.model.save(folder)
    return replace(training, model=VesselModel.load(target))


def train_on_samples(
    samples: Sequence[ScanSamples],
    settings: VesselSettings,
    atlases: Atlases,
    *,
    base: VesselModel | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> VesselTraining:
    """Train a model on the samples of a cohort.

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
        given = predict_scans(base.forest, [s.candidate_features for s in samples], settings)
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
    return VesselTraining(model, validation, by_share, importance)
