"""How the shipped calcium model is trained. Every stage leaves a checkpoint in the work folder.

One trunk learns from procedural heads. For each real head, a copy goes on with the other two;
these models are the ones that are measured. The shipped model goes on from one of them with all
three. Last, each model branches into the four losses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.loop import fit_network
from neurovasc.icac.network.patches import (
    Batch,
    Sample,
    draw_batch,
    input_channels,
    lesion_emphasis,
)
from neurovasc.icac.network.settings import LOSSES, SHARED_LOSS, Loss
from neurovasc.icac.network.unet import UNet, Weights
from neurovasc.icac.settings import SIPHON
from neurovasc.icac.steps.texture import measure_texture
from neurovasc.image import Grid, Image
from neurovasc.pretrained.recipes.calcium.anatomy import cut_site
from neurovasc.pretrained.recipes.calcium.heads import HEADS, load_head
from neurovasc.pretrained.recipes.calcium.samples import Patch, scan_patch
from neurovasc.pretrained.recipes.calcium.scenes import Scenes
from neurovasc.settings import Settings
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import reference_image

SETTINGS = SIPHON.with_training(training_patches=1000, learning_rate=5e-3, calcium_share=1)
#: Under 0.5, because in a skull base that they have not seen the networks take calcium for bone.
CUT_OFF = 0.3


class Recipe(Settings):
    """The size of each stage. An epoch is 1,000 patches."""

    seed: int = 0
    #: For the trunk, the left-out models and the shipped model.
    epochs: tuple[int, int, int] = (48, 36, 88)
    #: Epochs of each loss after the branching.
    branch_epochs: int = 1
    #: Scans of each scene.
    reuse: int = 48
    #: Whole boxes that are searched for false positives, and set the limits of texture.
    boxes: int = 400
    #: For measuring: poses of each head at each slice thickness, and sets of calcium in each.
    poses: int = 3
    draws: int = 4


@dataclass(frozen=True)
class Workshop:
    """Trains by a recipe, from the public ``data``, and keeps what it has made in ``work``."""

    recipe: Recipe
    data: Path
    work: Path

    def model(self, left_out: str | None = None) -> IcacModel:
        """The ensemble that never saw the head ``left_out``, or for None the one that ships."""
        name, heads = left_out or "all", [head for head in HEADS if head != left_out]
        folder = self.work / "models" / name
        if not (folder / "model.json").exists():
            stem, scenes = self.stem(left_out), self.scenes(heads, f"{name}-branches")
            boxes = self.boxes(scenes)
            hard = mine_false_positives(stem, boxes)
            gentle = {"learning_rate": 2e-4, "freeze_norm": True}
            gentle["epochs"] = self.recipe.branch_epochs
            weights: dict[str, Weights] = {
                loss: self._fit(f"{name}-{loss}", scenes, stem, loss, hard, **gentle)
                for loss in LOSSES
            }
            assemble(weights, boxes).save(folder)
        return IcacModel.load(folder)

    def trunk(self) -> Weights:
        """The network that has seen procedural heads only. Its learning rate does not fall."""
        scenes, epochs = self.scenes([], "trunk"), self.recipe.epochs[0]
        return self._fit("trunk", scenes, None, SHARED_LOSS, epochs=epochs, cosine_decay=False)

    def stem(self, left_out: str | None) -> Weights:
        """One network for a model's heads, before it branches."""
        name, heads = left_out or "all", [head for head in HEADS if head != left_out]
        stage, start = (1, self.trunk()) if left_out else (2, self.stem(HEADS[0]))
        epochs = self.recipe.epochs[stage]
        return self._fit(name, self.scenes(heads, name), start, SHARED_LOSS, epochs=epochs)

    def scenes(self, heads: Sequence[str], name: str) -> Scenes:
        """Scenes of procedural heads and these real ones; each ``name`` has its own."""
        sites = [cut_site(load_head(self.data, head)) for head in heads]
        return Scenes(sites, [self._seed(name)])

    def boxes(self, scenes: Scenes) -> list[Patch]:
        """Whole boxes, as the networks get them in use; four from each scene."""
        rng, crop = np.random.default_rng([*scenes.seed, 2]), SETTINGS.crop
        return [
            scan_patch(scenes.scene(index // 4), crop, crop.view_shape, rng)
            for index in range(self.recipe.boxes)
        ]

    def _seed(self, name: str) -> int:
        return int(np.random.default_rng([self.recipe.seed, *name.encode()]).integers(2**31))

    def _fit(
        self,
        name: str,
        scenes: Scenes,
        start: Weights | None,
        loss: Loss | Mapping[Loss, float],
        hard: Sequence[Sample] = (),
        **changes: object,
    ) -> Weights:
        training = SETTINGS.with_training(**changes).training
        single = training.model_copy(update={"batch": 1})

        def draw_one(rng: np.random.Generator, step: int) -> Batch:
            if hard and rng.random() < 0.15:
                return draw_batch(hard, SETTINGS.network, single, rng)
            first = step * training.batch // self.recipe.reuse
            scene = scenes.scene(first + int(rng.integers(scenes.WINDOW)))
            patch = scan_patch(scene, SETTINGS.crop, training.patch, rng)
            # Finding lesions takes time, and one loss alone uses them.
            emphasis = _emphasis(patch) if loss == "weighted" else np.ones_like(patch.mask)
            parts = input_channels(patch.image, patch.axes), patch.labels, patch.mask, emphasis
            return Batch(*(part[None] for part in parts))

        def draw(rng: np.random.Generator, step: int) -> Batch:
            patches = [draw_one(rng, step) for _ in range(training.batch)]
            return Batch(*map(np.concatenate, zip(*patches, strict=True)))

        checkpoint, seed = self.work / "checkpoints" / f"{name}.npz", self._seed(name)
        return fit_network(
            SETTINGS.network,
            training,
            loss,
            draw,
            None,
            seed=seed,
            start=start,
            checkpoint=checkpoint,
        ).weights


def mine_false_positives(weights: Weights, boxes: Sequence[Patch]) -> list[Sample]:
    """The quarter of the boxes with the most false calcium; patches will be placed on it."""
    network, samples = UNet(SETTINGS.network, weights), []
    for box in boxes:
        found = network.probability(input_channels(box.image, box.axes)[None])[0]
        false = np.argwhere((found > 0.5) & (box.labels == 0) & (box.mask > 0.5))
        samples.append(Sample(box.image, box.labels, box.mask, _emphasis(box), false, box.axes))
    return sorted(samples, key=lambda sample: -len(sample.calcium))[: len(boxes) // 4]


def assemble(weights: dict[str, Weights], boxes: Sequence[Patch]) -> IcacModel:
    """A model that takes scans up to the noise and sharpness of nearly all these boxes."""
    grid = Grid.axial(SETTINGS.crop.view_shape, SETTINGS.crop.spacing)
    noise, sharpness = np.quantile([measure_texture(Image(b.image, grid)) for b in boxes], 0.95, 0)
    chosen = {
        "cut_off": CUT_OFF,
        "noise_limit_hu": round(float(noise), 1),
        "sharpness_limit": round(float(sharpness), 3),
    }
    return IcacModel(SETTINGS.model_copy(update=chosen), weights, reference_image(), MEAN_CAROTID)


def _emphasis(patch: Patch) -> np.ndarray:
    return lesion_emphasis(patch.labels * patch.mask > 0.4)
