"""What a calcium training starts from: the shipped weights, a user's model, or nothing."""

from dataclasses import replace
from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.presets import PRESETS, IcacSettings, fine_tuning
from neurovasc.pretrained.shipped import shipped_model
from neurovasc.simulate.head import reference_image
from neurovasc.simulate.head_anatomy import MEAN_CAROTID


def untrained(settings: IcacSettings, preset: str | None = None) -> IcacModel:
    """A model without weights, which aligns scans to the mean simulated head."""
    return IcacModel(settings, {}, reference_image(), MEAN_CAROTID, {"preset": preset})


def starting_point(preset: str | None = None, model: Path | None = None) -> IcacModel:
    """The start of a training, with its schedule.

    A ``preset`` trains from random weights. Otherwise training goes on from ``model``, or from
    the shipped model; if there is none, the preset is ``siphon``. It is never ``quick`` unasked.
    """
    if preset is not None:
        if model is not None:
            raise InputError("A preset trains from scratch. Name a preset or a model, not both.")
        if preset not in PRESETS:
            raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
        return untrained(PRESETS[preset], preset)
    try:
        folder = model or shipped_model("icac")
    except InputError:
        return starting_point("siphon")
    trained = IcacModel.load(folder)
    return replace(trained, settings=fine_tuning(trained.settings))
