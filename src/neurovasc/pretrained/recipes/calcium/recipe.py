"""How the shipped calcium model is trained. Every stage leaves a checkpoint in the work folder.

A foundation learns from procedural heads and three real ones. The other five real heads form two
groups. For each group, two networks go on from the foundation without it: these pairs are the
models that are measured. All four networks then go on with every head, and are the ensemble that
ships. Each has its own loss, its own scenes and, for the first stage, its own heads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.loop import fit_network
from neurovasc.icac.network.patches import Batch, input_channels, lesion_emphasis
from neurovasc.icac.network.settings import LOSSES, Loss, TrainingSettings
from neurovasc.icac.network.unet import Weights
from neurovasc.icac.settings import SIPHON
from neurovasc.icac.steps.texture import measure_texture
from neurovasc.image import Grid, Image
from neurovasc.pretrained.recipes.calcium.anatomy import Anatomy, cut_site
from neurovasc.pretrained.recipes.calcium.heads import HEADS, load_head
from neurovasc.pretrained.recipes.calcium.samples import scan_patch
from neurovasc.pretrained.recipes.calcium.scenes import Scenes, ScreeningScenes
from neurovasc.settings import Settings
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import reference_image


@dataclass(frozen=True)
class Fold:
    """A group of heads, and the networks that are first trained without them."""

    left_out: tuple[str, ...]
    losses: tuple[Loss, ...]


FOLDS = {
    "first": Fold(("phctqa_head", "cerr_head_neck", "ge_tilted"), ("cross_entropy", "dice")),
    "second": Fold(("onkodicom_rt01", "pcir_98890234"), ("focal", "weighted")),
}
#: The heads that every network learns from.
FOUNDATION_HEADS = tuple(
    head for head in HEADS if not any(head in fold.left_out for fold in FOLDS.values())
)
#: The screening network never learns from these, so that it can be measured on them.
UNSCREENED_HEADS = ("onkodicom_rt01", "cerr_head_neck", "ge_tilted")

#: Under 0.5, because in a skull base that they have not seen the networks take calcium for bone.
CUT_OFF = 0.3
# Dice alone leaves a network sure of everything, its false lesions included.
_STEADIED_DICE: dict[Loss, float] = {"dice": 0.3, "cross_entropy": 1.0}


class Recipe(Settings):
    """The size of each stage."""

    seed: int = 0
    #: Patches in an epoch.
    patches: int = 1000
    #: Epochs of the foundation; of each network without its group of heads, and then with all;
    #: and of the screening network.
    foundation_epochs: int = 172
    left_out_epochs: int = 8
    final_epochs: int = 10
    screening_epochs: int = 18
    #: Patches that are scanned from each scene.
    reuse: int = 20
    #: Whole boxes from which the limits of noise and sharpness are set.
    boxes: int = 200
    #: For measuring: the tilts in degrees at which heads are resliced, and sets of planted calcium.
    tilts: tuple[float, ...] = (-15, 0, 15)
    draws: int = 4

    def schedule(self, epochs: int, learning_rate: float = 3e-3) -> TrainingSettings:
        """The training settings of a stage."""
        return SIPHON.with_training(
            epochs=epochs,
            training_patches=self.patches,
            learning_rate=learning_rate,
            calcium_share=1 / 3,
            added_dice=0.12,
        ).training


@dataclass(frozen=True)
class Trainer:
    """Trains by a recipe, from the public ``data``, and keeps what it has made in ``work``."""

    recipe: Recipe
    data: Path
    work: Path
    #: A network that stands in for the foundation, which takes longest.
    start: Weights | None = None
    _sites: dict[str, Anatomy] = field(default_factory=dict)

    def foundation(self) -> Weights:
        """The network that all others start from."""
        if self.start is not None:
            return self.start
        schedule = self.recipe.schedule(self.recipe.foundation_epochs, 5e-3)
        return self._fit("foundation", FOUNDATION_HEADS, None, "cross_entropy", schedule)

    def left_out_networks(self, fold: str) -> dict[str, Weights]:
        """The networks that never saw a fold's heads."""
        heads = [head for head in HEADS if head not in FOLDS[fold].left_out]
        schedule = self.recipe.schedule(self.recipe.left_out_epochs)
        return {
            loss: self._fit(f"{fold}-{loss}", heads, self.foundation(), loss, schedule)
            for loss in FOLDS[fold].losses
        }

    def final_networks(self) -> dict[str, Weights]:
        """The four networks that ship."""
        starts = {k: v for fold in FOLDS for k, v in self.left_out_networks(fold).items()}
        schedule = self.recipe.schedule(self.recipe.final_epochs)
        return {
            loss: self._fit(f"final-{loss}", list(HEADS), starts[loss], loss, schedule)
            for loss in LOSSES
        }

    def screening_network(self) -> Weights:
        """The network that marks contrast and stents."""
        heads = [head for head in HEADS if head not in UNSCREENED_HEADS]
        schedule = self.recipe.schedule(self.recipe.screening_epochs, 5e-3)
        start = self.foundation()
        return self._fit("screening", heads, start, "cross_entropy", schedule, ScreeningScenes)

    def assemble(self, networks: dict[str, Weights]) -> IcacModel:
        """A model that takes scans up to the noise and sharpness of nearly all training scans."""
        scenes, crop = self._scenes("limits", FOUNDATION_HEADS), SIPHON.crop
        rng, grid = np.random.default_rng(scenes.seed), Grid.axial(crop.view_shape, crop.spacing)
        boxes = (
            scan_patch(scenes.scene(index // 8), crop, crop.view_shape, rng).image
            for index in range(self.recipe.boxes)
        )
        noise, sharpness = np.quantile([measure_texture(Image(b, grid)) for b in boxes], 0.95, 0)
        chosen = {
            "training": self.recipe.schedule(self.recipe.final_epochs),
            "shared_epochs": self.recipe.foundation_epochs,
            "losses": tuple(networks),
            "cut_off": CUT_OFF,
            "noise_limit_hu": round(float(noise), 1),
            "sharpness_limit": round(float(sharpness), 3),
        }
        settings = SIPHON.model_copy(update=chosen)
        screening = self.screening_network()
        return IcacModel(settings, networks, reference_image(), MEAN_CAROTID, screening=screening)

    def _scenes(self, name: str, heads: Sequence[str], kind: type[Scenes] = Scenes) -> Scenes:
        """Scenes of procedural heads and these real ones; each ``name`` has its own."""
        for head in heads:
            if head not in self._sites:
                self._sites[head] = cut_site(load_head(self.data, head))
        seed = int(np.random.default_rng([self.recipe.seed, *name.encode()]).integers(2**31))
        return kind([self._sites[head] for head in heads], [seed])

    def _fit(
        self,
        name: str,
        heads: Sequence[str],
        start: Weights | None,
        loss: Loss,
        schedule: TrainingSettings,
        kind: type[Scenes] = Scenes,
    ) -> Weights:
        scenes = self._scenes(name, heads, kind)

        def draw_patch(rng: np.random.Generator, step: int) -> tuple[np.ndarray, ...]:
            first = step * schedule.batch // self.recipe.reuse
            scene = scenes.scene(first + int(rng.integers(scenes.WINDOW)))
            patch = scan_patch(scene, scenes.crop, schedule.patch, rng, scenes.threshold)
            emphasis = lesion_emphasis(patch.labels * patch.mask > 0.4)
            return input_channels(patch.image, patch.axes), patch.labels, patch.mask, emphasis

        def draw_batch(rng: np.random.Generator, step: int) -> Batch:
            patches = [draw_patch(rng, step) for _ in range(schedule.batch)]
            return Batch(*map(np.stack, zip(*patches, strict=True)))

        return fit_network(
            SIPHON.network,
            schedule,
            _STEADIED_DICE if loss == "dice" else loss,
            draw_batch,
            None,
            seed=scenes.seed[0],
            start=start,
            checkpoint=self.work / "checkpoints" / f"{name}.npz",
        ).weights
