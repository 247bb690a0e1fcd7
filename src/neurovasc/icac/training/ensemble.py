"""Train the networks of one ensemble on prepared scans, and write its model card."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from neurovasc.icac.digest import fingerprint
from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.patches import Batch, draw_batch
from neurovasc.icac.network.settings import LOSSES, SHARED_LOSS
from neurovasc.icac.training.dataset import TrainingScan, ViewsOnDisk

# A new scan of the same protocol should seldom count as noisier or sharper.
_TEXTURE_QUANTILE = 0.95
_TEXTURE_ROOM = 1.25, 1.1
# A model takes slices this much thicker than the thickest that it was trained on.
_THICKNESS_ROOM = 1.5


def fit_ensemble(
    start: IcacModel,
    training: Sequence[TrainingScan],
    validation: Sequence[TrainingScan],
    seed: int,
    work: Path,
) -> IcacModel:
    """Train one network for each loss, from the weights of ``start`` if it has any.

    Checkpoints in ``work`` are named after all that they depend on, so a changed scan or setting
    never resumes an old run.
    """
    from neurovasc.icac.network.backend import has_bfloat16
    from neurovasc.icac.network.loop import fit_network

    settings = start.settings.with_training(
        bfloat16=start.settings.training.bfloat16 and has_bfloat16()
    )

    def draw(samples: ViewsOnDisk, rng: np.random.Generator, _: int) -> Batch:
        return draw_batch(samples, settings.network, settings.training, rng)

    sources = [partial(draw, ViewsOnDisk(scans, settings)) for scans in (training, validation)]
    files = [[scan.file.name for scan in scans] for scans in (training, validation)]
    key = fingerprint(files, settings.model_dump(mode="json"), start.weights, seed)[:32]
    weights, schedule = start.weights, settings.training
    if settings.shared_epochs and not weights:
        shared = fit_network(
            settings.network,
            schedule.model_copy(update={"epochs": settings.shared_epochs}),
            SHARED_LOSS,
            sources[0],
            None,
            seed=seed,
            checkpoint=work / f"{key}-shared.npz",
        )
        weights = dict.fromkeys(settings.losses, shared.weights)
        schedule = schedule.model_copy(update={"learning_rate": schedule.learning_rate / 5})
    fits = {
        loss: fit_network(
            settings.network,
            schedule,
            loss,
            sources[0],
            sources[1],
            seed=seed * len(LOSSES) + LOSSES.index(loss) + 1,
            start=weights.get(loss),
            checkpoint=work / f"{key}-{loss}.npz",
        )
        for loss in settings.losses
    }
    scans = [*training, *validation]
    limits = (
        np.quantile([scan.texture for scan in scans], _TEXTURE_QUANTILE, axis=0) * _TEXTURE_ROOM
    )
    textures = {
        name: max(float(limit), getattr(settings, name) or 0.0)
        for name, limit in zip(("noise_limit_hu", "sharpness_limit"), limits, strict=True)
    }
    spectra = {scan.spectrum for scan in scans} | set(settings.spectra if start.weights else ())
    run: dict[str, object] = {**textures, "spectra": tuple(sorted(spectra))}
    if start.weights:
        run["shared_epochs"] = 0
    else:
        thickest = round(_THICKNESS_ROOM * max(scan.slice_mm for scan in scans), 2)
        run["thickest_mm"] = min(settings.thickest_mm, thickest)
    settings = settings.model_copy(update=run)
    facts = {
        "preset": start.facts.get("preset"),
        "based_on": start.digest if start.weights else None,
        "seed": seed,
        "training_data": {
            "training": [scan.id for scan in training],
            "validation": [scan.id for scan in validation],
        },
        "scan_digests": sorted({*start.scans_seen, *(scan.scan_digest for scan in scans)}),
        "history": {loss: fit.history for loss, fit in fits.items()},
        "limits": _limits(start, len(scans), settings.thickest_mm),
    }
    weights = {loss: fit.weights for loss, fit in fits.items()}
    return replace(start, settings=settings, weights=weights, facts=facts, digest=None)


def _limits(start: IcacModel, count: int, thickest_mm: float) -> list[str]:
    """The new model's own limits, then those of the model that it builds on."""
    trained = f"on a cohort of {count} scans, and untested on other scanners or people."
    if start.weights:
        inherited = start.facts.get("limits", [])
        base = f"Adapted from the model {(start.digest or '')[:12]} {trained}"
        return [f"{base} That model's limits follow, and still hold.", *inherited]
    limits = [
        "For research only.",
        f"Trained {trained}",
        f"It refuses slices over {thickest_mm:g} mm.",
    ]
    if start.facts.get("preset") == "quick":
        limits.append("This is a toy from the quick preset. Do not use its volumes.")
    return limits
