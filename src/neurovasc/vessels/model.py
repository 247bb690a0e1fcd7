"""A trained vessel model: the forest, its operating point, and the atlases for the cavity."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.errors import InputError, RefusedError
from neurovasc.image import Grid, Image
from neurovasc.io.model import read_model, write_model
from neurovasc.vessels.features.columns import feature_names
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.forest import Forest

Atlases = list[tuple[Image, Image]]

#: A model accepts voxel sides up to this factor beyond those that it was trained on.
VOXEL_TOLERANCE = 1.2


@dataclass(frozen=True, eq=False)
class VesselModel:
    """A vessel model: the settings, the forest, its operating point and the atlases."""

    settings: VesselSettings
    forest: Forest
    #: The operating point: a candidate whose probability exceeds it is vessel.
    threshold: float
    #: The smallest and the largest voxel trained on (2 x 3), each with its sides in rising order.
    voxel_range: np.ndarray
    #: Pairs of a head in HU and its cavity.
    atlases: Atlases
    #: The model card: training data, accuracy and ``limits``; once saved, also its ``digest``.
    facts: dict[str, Any] = field(default_factory=dict)
    #: The operating point for slices over ``settings.thick_mm``.
    thick_threshold: float | None = None

    def threshold_for(self, grid: Grid) -> float:
        """The operating point for a scan with these voxels."""
        thick = grid.spacing.round(4).max() > (self.settings.thick_mm or np.inf)
        return self.thick_threshold if thick and self.thick_threshold else self.threshold

    def accepts(self, spacing: np.ndarray) -> bool:
        """Whether the model was made for voxels of this size."""
        sides, (low, high) = np.sort(spacing), self.voxel_range
        return bool(np.all((sides >= low / VOXEL_TOLERANCE) & (sides <= high * VOXEL_TOLERANCE)))

    def check_voxels(self, grid: Grid, thickness: float | None = None) -> None:
        """Refuse other voxel sizes, for which the features mean something else.

        ``thickness`` is that of the acquired slices in mm, which may overlap.
        """
        if not self.accepts(grid.spacing):
            own, low, high = (
                " x ".join(f"{side:.2f}" for side in sides)
                for sides in (np.sort(grid.spacing), *self.voxel_range)
            )
            raise RefusedError(
                f"The scan's voxels are {own} mm, and the model was made for {low} to {high} mm. "
                "Reconstruct the scan in that range, or train a model with vessels_train."
            )
        slices = max(grid.spacing.max(), thickness or 0)
        if round(slices, 1) > (self.settings.thickest_mm or np.inf):
            raise RefusedError(
                f"The scan's slices are {slices:.2f} mm, and the model was tested up to "
                f"{self.settings.thickest_mm:g} mm. Use a thinner reconstruction, or annotate "
                "parts of a few such scans and train on them with vessels_train."
            )

    def save(self, folder: Path | str) -> None:
        """Write the model folder."""
        atlases: dict[str, np.ndarray] = {}
        for index, (head, cavity) in enumerate(self.atlases):
            atlases |= {
                f"head{index}": head.array,
                f"cavity{index}": cavity.array,
                f"affine{index}": head.grid.affine,
            }
        own = {
            "features": feature_names(self.settings),
            "threshold": self.threshold,
            "thick_threshold": self.thick_threshold,
            "voxel_range_mm": self.voxel_range,
        }
        arrays = {
            "forest": {f.name: getattr(self.forest, f.name) for f in fields(Forest)},
            "atlases": atlases,
        }
        facts = {k: v for k, v in self.facts.items() if k not in ("method", "settings", "digest")}
        write_model(folder, "vessels", self.settings.model_dump(), arrays, **facts | own)

    @classmethod
    def load(cls, folder: "VesselModel | Path | str | None" = None) -> "VesselModel":
        """Open a model folder, by default the shipped one. A model is returned as it is."""
        if isinstance(folder, VesselModel):
            return folder
        stored = read_model(folder, "vessels")
        try:
            nodes, arrays, card = stored.arrays("forest"), stored.arrays("atlases"), stored.card
            atlases = []
            for index in range(len(arrays) // 3):
                grid = Grid(arrays[f"head{index}"].shape, arrays[f"affine{index}"])
                atlases.append(
                    (Image(arrays[f"head{index}"], grid), Image(arrays[f"cavity{index}"], grid))
                )
            model = cls(
                VesselSettings(**card["settings"]),
                Forest(*(nodes[part.name] for part in fields(Forest))),
                float(card["threshold"]),
                np.array(card["voxel_range_mm"], float).reshape(2, 3),
                atlases,
                card | {"digest": stored.digest},
                card.get("thick_threshold"),
            )
            names = feature_names(model.settings)
            sound = tuple(card["features"]) == names and model.forest.is_sound(len(names))
        except (OSError, KeyError, TypeError, ValueError):
            sound = False
        if not sound or not 0 <= model.threshold <= 1:
            raise InputError(f"{stored.folder} is not a whole vessel model. Copy it again.")
        return model
