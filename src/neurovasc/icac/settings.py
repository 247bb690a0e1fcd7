"""The settings of the whole calcium method, and its named configurations."""

from typing import Literal, Self, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from neurovasc.icac.network.settings import LOSSES, Loss, NetworkSettings, Shape, TrainingSettings
from neurovasc.image import CONVENTIONAL, Grid
from neurovasc.settings import Settings, choose

#: The paper's crop, 240 x 240 x 100 voxels of 0.5 mm, in the head frame.
PAPER_GRID = Grid.axial((100, 240, 240), 0.5, (0, 5, -4))


class AlignSettings(Settings):
    """How a scan is aligned to the reference head. The defaults are the paper's."""

    #: Where Elastix starts. ``grid``: with the middles of scan and crop together. ``mass``: with
    #: the centres of mass together (appendix E4). ``search``: at the best of many poses.
    start: Literal["grid", "mass", "search"] = "grid"
    #: Elastix's iterations at each resolution.
    iterations: int = Field(default=128, ge=0)
    #: The paper's rule: an alignment with a larger mean absolute error, in HU, has failed.
    max_error_hu: PositiveFloat | None = 300.0
    #: Our rules: it has failed if its skull base correlates less than this with the reference's,
    #: or if it stretches or shrinks any direction by more than this factor.
    min_score: float | None = None
    max_stretch: float | None = Field(default=None, gt=1)


#: Ours, for any field of view and any pose of the head.
SEARCH = AlignSettings(
    start="search", iterations=32, max_error_hu=None, min_score=0.3, max_stretch=1.35
)
#: The paper has one recipe for its scans of the skull base, and one for whole heads.
ALIGNMENTS = {
    "search": SEARCH,
    "skull_base": AlignSettings(),
    "whole_head": AlignSettings(start="mass", iterations=1024),
}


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
        """An array on :meth:`grid` as the networks see it: whole, or as two left halves."""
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


class CoreSettings(Settings):
    """The confidence that lesions need: their highest mean probability. The paper asks for none.

    Each pair is for slices of 1 mm and of 5 mm, and is interpolated between them.
    """

    #: Unless its surest lesion reaches this, a scan has no calcium.
    surest: tuple[float, float] = (0.0, 0.0)
    #: Beside such a lesion, the others need only this.
    others: tuple[float, float] = (0.0, 0.0)

    def keeps(self, confidence: np.ndarray, slice_mm: float) -> np.ndarray:
        """Which of one scan's lesions, with these confidences, are calcium."""
        surest, others = (np.interp(slice_mm, (1, 5), pair) for pair in (self.surest, self.others))
        return (confidence >= min(others, surest)) & (confidence.max(initial=0) >= surest)


class IcacSettings(Settings):
    """Everything that defines a calcium model, but for its weights. Defaults are the paper's."""

    alignment: AlignSettings = AlignSettings()
    crop: CropSettings = CropSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    #: The ensemble has one network for each.
    losses: tuple[Loss, ...] = Field(default=LOSSES, min_length=1)
    #: Epochs for which the networks are one, trained on cross-entropy plus Dice, before each goes
    #: on with its own loss at a fifth of the learning rate. This saves most of the time, and makes
    #: the members more alike.
    shared_epochs: int = Field(default=0, ge=0)
    #: Train on the share of each aligned voxel that is calcium, in place of a yes or no.
    soft_labels: bool = False
    folds: int = Field(default=10, ge=2)
    #: The share of the participants outside the test fold that validate: 500 of 2,090.
    validation_share: float = Field(default=0.24, gt=0, lt=1)
    #: A voxel is calcium where the mean probability is above this.
    cut_off: float = Field(default=0.5, gt=0, lt=1)
    core: CoreSettings = CoreSettings()
    #: The SD of the 2D Gaussian for sharp or noisy scans, in pixels of the aligned grid.
    smoothing_sigma: NonNegativeFloat = 0.6
    #: A scan with more noise is smoothed. Training sets it.
    noise_limit_hu: float | None = None
    #: The same for sharpness.
    sharpness_limit: float | None = None
    #: Thicker slices at the siphons are refused. Training from random weights lowers it to fit.
    thickest_mm: PositiveFloat = 5.0
    #: A scan whose header gives another spectrum, such as "80 kVp" or "40 keV", is refused.
    #: Training adds those of its scans.
    spectra: tuple[str, ...] = (CONVENTIONAL,)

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

    @classmethod
    def preset(cls, name: str) -> "IcacSettings":
        """``paper``; ``siphon``, which a CPU can train; or the toy ``quick``."""
        return choose("preset", name, {"paper": PAPER, "siphon": SIPHON, "quick": QUICK})

    def with_alignment(self, name: str | None) -> "IcacSettings":
        """A copy that aligns by ``search``, ``skull_base`` or ``whole_head``, if one is named."""
        recipe = choose("alignment", name, ALIGNMENTS) if name else self.alignment
        return self.model_copy(update={"alignment": recipe})

    def with_training(self, **changes: object) -> "IcacSettings":
        """A copy with some of the training settings changed."""
        training = self.training.model_dump() | changes
        return IcacSettings.model_validate(self.model_dump() | {"training": training})


#: As published.
PAPER = IcacSettings()

#: A small network on a box round each siphon, which a CPU trains in about an hour.
SIPHON = IcacSettings(
    alignment=SEARCH,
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
    alignment=SEARCH,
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


def fine_tuning(settings: IcacSettings) -> IcacSettings:
    """A trained model's settings with a short, gentle schedule, to go on from its weights."""
    return settings.model_copy(update={"shared_epochs": 0}).with_training(
        epochs=10,
        training_patches=200,
        validation_patches=80,
        optimizer="adam",
        learning_rate=3e-4,
        cosine_decay=True,
        freeze_norm=True,
        calcium_share=0.5,
    )
