"""The settings of the whole calcium method, and its named configurations."""

from typing import Self, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from neurovasc.icac.network.settings import LOSSES, Loss, NetworkSettings, Shape, TrainingSettings
from neurovasc.icac.steps.align import PAPER_GRID, AlignSettings
from neurovasc.image import Grid
from neurovasc.settings import Settings


class CropSettings(Settings):
    """The part of the head frame that the networks answer for."""

    #: ``(z, y, x)`` voxels.
    shape: Shape = cast(Shape, PAPER_GRID.shape)
    spacing: PositiveFloat = float(PAPER_GRID.spacing[0])
    #: ``(x, y, z)`` in mm.
    centre: tuple[float, float, float] = tuple(PAPER_GRID.centre.tolist())
    #: Split the crop at the midline and mirror its right half: a network sees only left siphons.
    mirror: bool = False

    def grid(self, margin: int = 0) -> Grid:
        """The crop's grid, with ``margin`` more voxels on every side."""
        return Grid.axial([n + 2 * margin for n in self.shape], self.spacing, self.centre)

    @property
    def view_shape(self) -> tuple[int, int, int]:
        """The shape of each of :meth:`views`, without a margin."""
        return (*self.shape[:2], self.shape[2] // 2 if self.mirror else self.shape[2])

    def views(self, array: np.ndarray) -> list[np.ndarray]:
        """What the networks see of an array on :meth:`grid`: the whole, or its two halves."""
        half = self.shape[2] // 2
        return [array[:, :, half:], array[:, :, ::-1][:, :, half:]] if self.mirror else [array]

    def join(self, views: list[np.ndarray]) -> np.ndarray:
        """The inverse of :meth:`views`, for arrays without a margin."""
        return np.concatenate([views[1][:, :, ::-1], views[0]], 2) if self.mirror else views[0]

    def axes(self, margin: int = 0) -> list[np.ndarray]:
        """A view's head-frame coordinates along z, y and x, in mm."""
        grid = self.grid(margin)
        z, y, x = (
            first + self.spacing * np.arange(count)
            for first, count in zip(grid.affine[2::-1, 3], grid.shape, strict=True)
        )
        return [z, y, x[self.shape[2] // 2 :] if self.mirror else x]


class IcacSettings(Settings):
    """Everything that defines a calcium model, but for its weights. Defaults are the paper's."""

    alignment: AlignSettings = AlignSettings()
    crop: CropSettings = CropSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    #: The ensemble has one network for each.
    losses: tuple[Loss, ...] = Field(default=LOSSES, min_length=1)
    #: Epochs for which the networks are one, trained on cross-entropy plus Dice, before each goes
    #: on with its own loss. This saves most of the time, and makes the members more alike.
    shared_epochs: int = Field(default=0, ge=0)
    #: Train on the share of each aligned voxel that is calcium, in place of a yes or no.
    soft_labels: bool = False
    folds: int = Field(default=10, ge=2)
    #: Of the participants outside the test fold: 500 of 2,090 in the paper.
    validation_share: float = Field(default=0.24, gt=0, lt=1)
    #: A voxel is calcium where the mean probability is above this.
    cut_off: float = Field(default=0.5, gt=0, lt=1)
    #: The SD of the 2D Gaussian for sharp or noisy scans, in pixels of the aligned grid.
    smoothing_sigma: NonNegativeFloat = 0.6
    #: A scan above either limit is smoothed (see :mod:`.texture`). Training sets them.
    noise_limit_hu: float | None = None
    sharpness_limit: float | None = None
    #: Thicker slices at the siphons are refused.
    thickest_mm: PositiveFloat = 5.0

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        crop, network, patch = self.crop, self.network, self.training.patch
        view = tuple(n + 2 * network.margin for n in crop.view_shape)
        if crop.mirror and (crop.centre[0] != 0 or crop.shape[2] % 2):
            raise ValueError("A mirrored crop must be centred on the midline, with an even width.")
        if not network.fits(patch) or any(np.greater(patch, view)):
            raise ValueError(f"A patch of {patch} must fit the network, and lie within {view}.")
        if not network.margin and not network.fits(view):
            raise ValueError(f"A padded network needs multiples of 4, and would be given {view}.")
        return self

    def with_training(self, **changes: object) -> "IcacSettings":
        """A copy with some of the training settings changed."""
        training = self.training.model_dump() | changes
        return IcacSettings.model_validate(self.model_dump() | {"training": training})


#: The published sizes and schedule. Elastix starts from our search, as in every preset.
PAPER = IcacSettings(alignment=AlignSettings(iterations=128))

#: A small network on a box round each siphon, which a CPU trains in about an hour.
SIPHON = IcacSettings(
    crop=CropSettings(shape=(48, 48, 80), spacing=0.8, centre=(0, 3, -2), mirror=True),
    network=NetworkSettings(filters=(8, 32, 64), padding="same", position=True),
    training=TrainingSettings(
        patch=(32, 32, 24),
        batch=4,
        epochs=8,
        training_patches=800,
        validation_patches=200,
        optimizer="muon",
        learning_rate=6e-3,
        cosine_decay=True,
        bfloat16=True,
        calcium_share=0.5,
    ),
    shared_epochs=50,
    soft_labels=True,
)

#: A toy that trains in seconds, for the book and for classes.
QUICK = IcacSettings(
    crop=CropSettings(shape=(48, 48, 80), spacing=0.75, centre=(0, 5, -4), mirror=True),
    network=NetworkSettings(filters=(8, 16, 16), padding="same", position=True),
    training=TrainingSettings(
        patch=(20, 20, 20),
        batch=4,
        epochs=4,
        training_patches=60,
        validation_patches=24,
        optimizer="muon",
        learning_rate=1e-2,
        cosine_decay=True,
        calcium_share=0.5,
    ),
    soft_labels=True,
    shared_epochs=40,
    folds=3,
    validation_share=0.15,
)

PRESETS = {"paper": PAPER, "siphon": SIPHON, "quick": QUICK}


def fine_tuning(settings: IcacSettings) -> IcacSettings:
    """A trained model's settings with a short, gentle schedule, to go on from its weights."""
    return settings.with_training(
        epochs=10,
        training_patches=200,
        validation_patches=80,
        optimizer="adam",
        learning_rate=3e-4,
        cosine_decay=True,
        freeze_norm=True,
        calcium_share=0.5,
    )
