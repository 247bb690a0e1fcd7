"""The calcium model: an ensemble of U-Nets, with the reference that scans are aligned to."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from neurovasc.errors import InputError
from neurovasc.icac.network.apply import predict_crop
from neurovasc.icac.settings import IcacSettings
from neurovasc.image import Grid, Image
from neurovasc.io.model import read_model, write_model


@dataclass(frozen=True, eq=False)
class IcacModel:
    """A calcium model: the settings, the networks' weights, and the reference head."""

    settings: IcacSettings
    #: Each network's arrays, under the name of its loss.
    weights: dict[str, dict[str, np.ndarray]]
    #: The head that scans are aligned to. Its points are the "head frame".
    reference: Image
    #: ``(n, 3)`` points along the reference's left carotid, from the petrous segment up, in mm.
    course: np.ndarray
    #: The model card: training data, seed, measured accuracy, and ``limits`` as sentences.
    facts: dict[str, Any] = field(default_factory=dict)
    #: SHA-256 of the model's card; None for a model that was never saved.
    digest: str | None = None
    #: The weights of the network that looks for contrast and stents; None uses the shipped one.
    screening: dict[str, np.ndarray] | None = None

    @classmethod
    def load(cls, folder: "IcacModel | Path | str | None" = None) -> "IcacModel":
        """Open a model folder, by default the shipped one. A model is returned as it is."""
        if isinstance(folder, IcacModel):
            return folder
        stored = read_model(folder, "icac")
        # Models of version 0.1.0 lack this setting, and never applied the paper's 300 HU rule.
        stored.card["settings"].get("alignment", {}).setdefault("max_error_hu", None)
        try:
            settings = IcacSettings.model_validate(stored.card["settings"])
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{stored.folder / 'model.json'} has settings that this release cannot use "
                f"({'.'.join(map(str, first['loc']))}: {first['msg']}). "
                "Restore the file, or upgrade neurovasc."
            ) from None
        arrays = stored.arrays("reference")
        reference = Image(arrays["hu"], Grid(arrays["hu"].shape, arrays["affine"]))
        weights: dict[str, Any] = {loss: stored.arrays(loss) for loss in settings.losses}
        has_own = (stored.folder / "screening.npz").is_file()
        course, screening = arrays["course"], stored.arrays("screening") if has_own else None
        return cls(settings, weights, reference, course, stored.card, stored.digest, screening)

    def save(self, folder: Path | str) -> None:
        """Write ``model.json``, the reference and one ``.npz`` for each network."""
        image = self.reference
        reference = {"hu": image.array, "affine": image.grid.affine, "course": self.course}
        facts = {k: v for k, v in self.facts.items() if k not in ("method", "settings")}
        arrays = {"reference": reference, **self.weights}
        if self.screening:
            arrays["screening"] = self.screening
        write_model(folder, "icac", self.settings.model_dump(mode="json"), arrays, **facts)

    def predict(self, hu: np.ndarray) -> dict[str, np.ndarray]:
        """Each network's probabilities on the crop, from HU on the crop with its margin."""
        losses = self.settings.losses
        return {loss: predict_crop(self.settings, self.weights[loss], hu) for loss in losses}

    @property
    def scans_seen(self) -> list[str]:
        """The digests of the scans that shaped this model, or the models that it builds on."""
        return self.facts.get("scan_digests", [])
