"""What a calcium training starts from: the shipped weights, a user's model, or nothing."""

from dataclasses import replace
from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.settings import PRESETS, IcacSettings, fine_tuning
from neurovasc.pretrained.shipped import choose_model
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import reference_image


def untrained(settings: IcacSettings, preset: str | None = None) -> IcacModel:
    """A model without weights, which aligns scans to the mean simulated head."""
    return IcacModel(settings, {}, reference_image(), MEAN_CAROTID, {"preset": preset})


def starting_point(
    preset: str | None = None,
    model: Path | None = None,
    *,
    epochs: int | None = None,
    folds: int | None = None,
) -> IcacModel:
    """The start of a training, with its schedule; ``epochs`` and ``folds`` override that.

    A ``preset`` trains from random weights. Otherwise training goes on from ``model``, or from
    the shipped model; if there is none, the preset is ``siphon``. It is never ``quick`` unasked.
    """
    if epochs is not None and epochs < 1:
        raise InputError(f"epochs is {epochs}. Give 1 or more.")
    if folds is not None and folds < 2:
        raise InputError(f"folds is {folds}. Cross-validation needs 2 or more.")
    start = _choose(preset, model)
    settings = start.settings.with_training(epochs=epochs or start.settings.training.epochs)
    return replace(start, settings=settings.model_copy(update={"folds": folds or settings.folds}))


def _choose(preset: str | None, model: Path | None) -> IcacModel:
    if preset is not None:
        if model is not None:
            raise InputError("A preset trains from scratch. Name a preset or a model, not both.")
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
        return untrained(PRESETS[preset], preset)
    # Weights that missed an accuracy floor are still a better start than random ones.
    folder = choose_model("icac", model or "shipped")
    if model is None and not (folder / "model.json").is_file():
        return _choose("siphon", None)
    trained = IcacModel.load(folder)
    return replace(trained, settings=fine_tuning(trained.settings))
