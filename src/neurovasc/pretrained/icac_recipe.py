"""How the shipped calcium model is trained. Every stage leaves a checkpoint in the work folder.

One trunk learns from procedural heads. For each real head, a copy goes on with the other two;
these models are the ones that are measured. The shipped model goes on from one of them with all
three. Last, each model branches into the four losses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from neurovasc.icac.loop import fit_network
from neurovasc.icac.model import IcacModel
from neurovasc.icac.network import UNet, Weights
from neurovasc.icac.patches import Batch, Sample, draw_batch, input_channels
from neurovasc.icac.presets import IcacSettings
from neurovasc.icac.settings import LOSSES, THRESHOLD_HU, Loss, NetworkSettings, TrainingSettings
from neurovasc.icac.texture import measure_texture
from neurovasc.image import Grid, Image
from neurovasc.pretrained.icac_anatomy import cut_site
from neurovasc.pretrained.icac_heads import HEADS, load_head
from neurovasc.pretrained.icac_samples import CROP, FULL, make_samples, read_samples
from neurovasc.settings import Settings
from neurovasc.simulate.head import reference_image
from neurovasc.simulate.head_anatomy import MEAN_CAROTID

PROCEDURAL = "procedural"
SOURCES = (PROCEDURAL, *HEADS)

SETTINGS = IcacSettings(
    crop=CROP,
    network=NetworkSettings(filters=(8, 32, 48), padding="same", position=True),
    training=TrainingSettings(
        patch=(32, 32, 32),
        batch=2,
        training_patches=500,
        optimizer="muon",
        learning_rate=6e-3,
        cosine_decay=True,
        bfloat16=True,
        calcium_share=0.5,
    ),
    soft_labels=True,
)
_TRUNK_LOSS: dict[Loss, float] = {"cross_entropy": 1.0, "dice": 0.3}
_CUT_OFFS = np.arange(0.2, 0.81, 0.05).round(2)


class Recipe(Settings):
    """The size of each stage. An epoch is 250 steps of two patches."""

    seed: int = 0
    #: Simulated scans in one lot. The first lot of each source validates, and the others train.
    lot: int = 50
    #: Training lots of each source: for the trunk, the left-out models and the shipped model.
    lots: tuple[int, int, int] = (6, 8, 14)
    #: Epochs, likewise.
    epochs: tuple[int, int, int] = (12, 28, 64)
    #: Epochs of each loss after the branching.
    branch_epochs: int = 2
    #: Training boxes that are searched for false positives before the branching.
    mined: int = 400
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
        folder = self.work / "models" / (left_out or "all")
        if not (folder / "model.json").exists():
            sources = [source for source in SOURCES if source != left_out]
            weights = self._branch(self.stem(left_out), sources, folder.name)
            calibrate(weights, self.boxes(sources, [0])).save(folder)
        return IcacModel.load(folder)

    def trunk(self) -> Weights:
        """The network that has seen procedural heads only."""
        boxes = self.boxes([PROCEDURAL], range(1, 1 + self.recipe.lots[0]))
        return self._fit("trunk", boxes, None, _TRUNK_LOSS, epochs=self.recipe.epochs[0])

    def stem(self, left_out: str | None) -> Weights:
        """One network for a model's heads, before it branches."""
        stage, start = (1, self.trunk()) if left_out else (2, self.stem(HEADS[0]))
        sources = [source for source in SOURCES if source != left_out]
        boxes = self.boxes(sources, range(1, 1 + self.recipe.lots[stage]))
        epochs = self.recipe.epochs[stage]
        return self._fit(left_out or "all", boxes, start, _TRUNK_LOSS, epochs=epochs)

    def boxes(self, sources: Sequence[str], lots: Sequence[int]) -> list[Sample]:
        """The boxes of these lots, which are simulated when first needed."""
        boxes = []
        for source in sources:
            site = cache(lambda name=source: cut_site(load_head(self.data, name)))
            for lot in lots:
                folder = self.work / "boxes" / f"{source}-{lot}"
                if not folder.exists():
                    seed = [self.recipe.seed, SOURCES.index(source), lot]
                    head = None if source == PROCEDURAL else site()
                    make_samples(folder, head, self.recipe.lot, seed)
                boxes += read_samples(folder)
        return boxes

    def _branch(self, stem: Weights, sources: list[str], name: str) -> dict[str, Weights]:
        boxes = self.boxes(sources, range(1, 1 + self.recipe.lots[1]))
        searched = boxes[:: max(len(boxes) // self.recipe.mined, 1)]
        hard = mine_false_positives(stem, searched)
        boxes += hard * (len(boxes) // (4 * max(len(hard), 1)))  # a fifth of all draws
        gentle = {"epochs": self.recipe.branch_epochs, "learning_rate": 3e-4, "freeze_norm": True}
        return {loss: self._fit(f"{name}-{loss}", boxes, stem, loss, **gentle) for loss in LOSSES}

    def _fit(
        self,
        name: str,
        boxes: list[Sample],
        start: Weights | None,
        loss: Loss | Mapping[Loss, float],
        **changes: object,
    ) -> Weights:
        training = SETTINGS.with_training(**changes).training
        return fit_network(
            SETTINGS.network,
            training,
            loss,
            partial(_draw, boxes, training),
            None,
            seed=int(np.random.default_rng([self.recipe.seed, *name.encode()]).integers(2**31)),
            start=start,
            checkpoint=self.work / "checkpoints" / f"{name}.npz",
        ).weights


def mine_false_positives(weights: Weights, boxes: Sequence[Sample]) -> list[Sample]:
    """The quarter of the boxes with the most false calcium; patches will be placed on it."""
    network = UNet(SETTINGS.network, weights)
    errors = [
        np.argwhere((_predict(network, box) > 0.5) & (box.labels == 0) & (box.mask > FULL // 2))
        for box in boxes
    ]
    worst = np.argsort([-len(voxels) for voxels in errors])[: len(boxes) // 4]
    return [boxes[index]._replace(calcium=errors[index]) for index in worst]


def calibrate(weights: dict[str, Weights], boxes: Sequence[Sample]) -> IcacModel:
    """A model with the cut-off of the best F1 on these validation boxes, and their texture."""
    networks = [UNet(SETTINGS.network, member) for member in weights.values()]
    shared, total = np.zeros((2, len(_CUT_OFFS)))
    for box in boxes:
        counted = box.mask > 0
        mean = np.mean([_predict(network, box)[counted] for network in networks], axis=0)
        found, weight = mean > _CUT_OFFS[:, None], box.mask[counted] / FULL
        calcium = weight * box.labels[counted] / FULL
        shared += found @ calcium
        total += found @ weight + calcium.sum()
    grid = Grid.axial(CROP.view_shape, CROP.spacing)
    noise, sharpness = np.quantile([measure_texture(Image(b.image, grid)) for b in boxes], 0.95, 0)
    chosen = {
        "cut_off": float(_CUT_OFFS[np.argmax(shared / total)]),
        "noise_limit_hu": round(float(noise), 1),
        "sharpness_limit": round(float(sharpness), 3),
    }
    facts = {"validation_f1": round(float(np.max(2 * shared / total)), 3)}
    return IcacModel(
        SETTINGS.model_copy(update=chosen), weights, reference_image(), MEAN_CAROTID, facts
    )


def _predict(network: UNet, box: Sample) -> np.ndarray:
    return network.probability(input_channels(box.image, box.axes)[None])[0]


def _draw(boxes: list[Sample], training: TrainingSettings, rng: np.random.Generator) -> Batch:
    """Patches with another density and place each time, since every box is drawn often."""
    chosen = []
    for index in rng.integers(len(boxes), size=training.batch):
        box, gain = boxes[index], np.float32(np.exp(rng.normal(0, 0.15)))
        image = box.image + (gain - 1) * np.maximum(box.image - THRESHOLD_HU, 0)
        chosen.append(box._replace(image=image, axes=[axis + rng.normal() for axis in box.axes]))
    single = training.model_copy(update={"batch": 1})
    patches = [draw_batch([box], SETTINGS.network, single, rng) for box in chosen]
    inputs, labels, mask, emphasis = map(np.concatenate, zip(*patches, strict=True))
    return Batch(inputs, labels / FULL, mask / FULL, emphasis)
