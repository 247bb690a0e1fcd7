"""Train the networks of one ensemble on prepared scans, and write its model card."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.patches import Batch, draw_batch
from neurovasc.icac.network.settings import LOSSES, SHARED_LOSS
from neurovasc.icac.training.dataset import TrainingScan, ViewsOnDisk, fingerprint, load_arrays

# A new scan of the same protocol should seldom count as noisier or sharper.
_TEXTURE_QUANTILE = 0.95
_TEXTURE_ROOM = 1.25, 1.1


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
    from neurovasc.icac.network.loop import fit_network

    settings = start.settings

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
    model = IcacModel(
        settings.model_copy(update=textures),
        {loss: fit.weights for loss, fit in fits.items()},
        start.reference,
        start.course,
    )
    facts = {
        "preset": start.facts.get("preset"),
        "based_on": start.digest if start.weights else None,
        "seed": seed,
        "training_data": {
            "training": [scan.id for scan in training],
            "validation": [scan.id for scan in validation],
        },
        "scan_digests": sorted({*scans_seen(start), *(scan.scan_digest for scan in scans)}),
        "history": {loss: fit.history for loss, fit in fits.items()},
        "accuracy": _accuracy(model, validation),
        "limits": _limits(start, len(scans)),
    }
    return replace(model, facts=facts)


def scans_seen(model: IcacModel) -> list[str]:
    """The digests of the scans that shaped a model, or the models that it builds on."""
    return model.facts.get("scan_digests", [])


def _accuracy(model: IcacModel, scans: Sequence[TrainingScan]) -> dict[str, Any]:
    shared = found = true = 0.0
    for scan in scans:
        image, labels, mask, _ = load_arrays(scan)
        mean = np.mean(list(model.predict(image).values()), axis=0)
        calcium = (mean > model.settings.cut_off) * mask
        shared += float((calcium * labels).sum())
        found += float(calcium.sum())
        true += float((labels * mask).sum())
    return {
        "measured_on": "the validation scans, on the aligned grid; they also chose the weights",
        "scans": len(scans),
        "recall": shared / true if true else None,
        "precision": shared / found if found else None,
        "f1": 2 * shared / (true + found) if true + found else None,
    }


def _limits(start: IcacModel, count: int) -> list[str]:
    origin = f"from the model {(start.digest or '')[:12]} " if start.weights else ""
    limits = [
        "For research only.",
        f"Trained {origin}on {count} annotated scans, and untested on other scanners or people.",
    ]
    if start.facts.get("preset") == "quick":
        limits.append("This is a toy from the quick preset. Do not use its volumes.")
    return limits
