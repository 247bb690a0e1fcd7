"""The model that a calcium training starts from: trained weights, or a preset and none."""

from dataclasses import replace
from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.settings import IcacSettings, fine_tuning


def untrained(preset: str | IcacSettings) -> IcacModel:
    """A model without weights, which aligns scans to the shipped model's reference head."""
    shipped, name = IcacModel.load(), preset if isinstance(preset, str) else None
    settings = IcacSettings.preset(preset) if isinstance(preset, str) else preset
    return IcacModel(settings, {}, shipped.reference, shipped.course, {"preset": name})


def starting_point(
    preset: str | IcacSettings | None = None,
    model: IcacModel | Path | str | None = None,
    *,
    epochs: int | None = None,
    folds: int | None = None,
    alignment: str | None = None,
) -> IcacModel:
    """A model with the schedule to train it by. The arguments are those of ``train_icac``."""
    if epochs is not None and epochs < 1:
        raise InputError(f"epochs is {epochs}. Give 1 or more.")
    if folds is not None and folds < 2:
        raise InputError(f"folds is {folds}. Cross-validation needs 2 or more.")
    if preset and model:
        raise InputError("A preset trains from scratch. Name a preset or a model, not both.")
    start = untrained(preset) if preset else IcacModel.load(model)
    settings = start.settings if preset else fine_tuning(start.settings)
    settings = settings.with_training(epochs=epochs or settings.training.epochs)
    settings = settings.with_alignment(alignment)
    return replace(start, settings=settings.model_copy(update={"folds": folds or settings.folds}))
