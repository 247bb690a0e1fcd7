"""The training loop of one network. It needs arrays and Keras alone, on any back end."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.icac.network import losses
from neurovasc.icac.network.backend import has_bfloat16, keras, ops, trains_faster_in_planes
from neurovasc.icac.network.convolution import Tensor
from neurovasc.icac.network.patches import Batch
from neurovasc.icac.network.settings import LOSSES, Loss, NetworkSettings, TrainingSettings
from neurovasc.icac.network.unet import UNet, Weights, initial_weights
from neurovasc.progress import track

#: Makes the batch of a step, counted from 0, from these random numbers and from no others.
BatchMaker = Callable[[np.random.Generator, int], Batch]


@dataclass(frozen=True)
class TrainedNetwork:
    """A trained network."""

    #: The weights of the epoch with the lowest validation loss.
    weights: Weights
    #: ``epoch``, ``training_loss`` and ``validation_loss``. Epoch 0 is the given starting point.
    history: list[dict[str, float | None]]


class Learner(UNet):
    """A U-Net with its loss: a weighted sum of the four, so that one compiled step serves all."""

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """Called by Keras; ``y`` is as :meth:`step` packs it."""
        labels, mask, emphasis, shares = y
        terms = [
            losses.cross_entropy(y_pred, labels, mask),
            losses.dice(y_pred, labels, mask),
            losses.focal(y_pred, labels, mask),
            losses.weighted(y_pred, labels, mask, emphasis),
        ]
        return ops.sum(ops.stack(terms) * shares[0])

    def step(self, batch: Batch, loss: Loss | Mapping[Loss, float], learn: bool = True) -> float:
        """The batch's loss, and with ``learn`` one update of the weights."""
        mix = {loss: 1.0} if isinstance(loss, str) else loss
        shares = np.tile([mix.get(name, 0.0) for name in LOSSES], (len(batch.inputs), 1))
        inputs, *targets = (np.asarray(part, np.float32) for part in (*batch, shares))
        self.reset_metrics()
        run = self.train_on_batch if learn else self.test_on_batch
        return float(run(inputs, tuple(targets)))


def make_learner(network: NetworkSettings, training: TrainingSettings, weights: Weights) -> Learner:
    """A learner with these weights and a fresh optimiser. It replaces the previous one."""
    bfloat16 = training.bfloat16 and has_bfloat16()
    learner = _compiled(network, training.optimizer, training.freeze_norm, bfloat16, training.patch)
    learner.assign(weights)
    for variable in learner.optimizer.variables:
        variable.assign(np.zeros(variable.shape, variable.dtype))
    learner.optimizer.learning_rate = training.learning_rate
    return learner


def fit_network(
    network: NetworkSettings,
    training: TrainingSettings,
    loss: Loss | Mapping[Loss, float],
    source: BatchMaker,
    validation: BatchMaker | None,
    *,
    seed: int = 0,
    start: Weights | None = None,
    checkpoint: Path | None = None,
) -> TrainedNetwork:
    """Train one network, and keep the weights with the lowest validation loss.

    ``loss`` is a name, or weights by name. Every epoch is validated on the same patches; without
    ``validation`` the last weights are kept. The file ``checkpoint`` is rewritten after every
    epoch, and a call that finds it goes on from there to the result of an unbroken run.
    """
    label = f"Training ({loss if isinstance(loss, str) else ' and '.join(loss)})"
    if isinstance(loss, str) and loss != "dice" and training.added_dice:
        loss = {loss: 1.0, "dice": training.added_dice}
    best = initial_weights(network, seed) if start is None else start
    learner = make_learner(network, training, best)
    history: list[dict[str, float | None]] = []

    def validate() -> float | None:
        if validation is None:
            return None
        rng = np.random.default_rng([seed, 0])
        count = -(-training.validation_patches // training.batch)
        batches = (validation(rng, index) for index in range(count))
        return float(np.mean([learner.step(batch, loss, False) for batch in batches]))

    if checkpoint is not None and checkpoint.exists():
        best, history = _restore(checkpoint, learner)
    elif start is not None and validation is not None:
        # Training on a few scans can make good weights worse; then they are kept as they came.
        history.append({"epoch": 0, "training_loss": None, "validation_loss": validate()})

    done = sum(row["epoch"] != 0 for row in history)
    steps = range(done * training.steps, training.epochs * training.steps)
    seen = []
    for step in track(steps, label):
        learner.optimizer.learning_rate = learning_rate(training, step)
        seen.append(learner.step(source(np.random.default_rng([seed, 1, step]), step), loss))
        if not math.isfinite(seen[-1]):
            raise InputError(f"Training diverged at step {step}. Lower the learning rate.")
        if len(seen) < training.steps:
            continue
        score, earlier = validate(), [row["validation_loss"] for row in history]
        if score is None or all(other is None or score < other for other in earlier):
            best = learner.export()
        epoch = (step + 1) // training.steps
        history.append(
            {"epoch": epoch, "training_loss": float(np.mean(seen)), "validation_loss": score}
        )
        seen = []
        if checkpoint is not None:
            _store(checkpoint, learner, best, history)
    return TrainedNetwork(best, history)


def learning_rate(training: TrainingSettings, step: int) -> float:
    """The rate at a step, counted from 0."""
    if not training.cosine_decay:
        return training.learning_rate
    total = training.epochs * training.steps
    warm = min(1.0, (step + 1) / (0.03 * total))
    return training.learning_rate * warm * (1 + math.cos(math.pi * step / total)) / 2


# Tracing a step takes seconds, so the losses and folds of one process share a learner.
@lru_cache(maxsize=1)
def _compiled(
    network: NetworkSettings, optimizer: str, freeze: bool, bfloat16: bool, patch: tuple[int, ...]
) -> Learner:
    learner = Learner(
        network,
        initial_weights(network, 0),
        planar=trains_faster_in_planes(),
        dtype="mixed_bfloat16" if bfloat16 else "float32",
        freeze_norm=freeze,
    )
    chosen = keras.optimizers.Muon(weight_decay=0.03) if optimizer == "muon" else optimizer
    learner.compile(optimizer=chosen, auto_scale_loss=False)
    learner.optimizer.build(learner.trainable_variables)
    return learner


def _store(path: Path, learner: Learner, best: Weights, history: list[dict]) -> None:
    arrays: dict = {f"now/{name}": array for name, array in learner.export().items()}
    arrays |= {f"best/{name}": array for name, array in best.items()}
    arrays |= {f"optimizer/{i}": v.numpy() for i, v in enumerate(learner.optimizer.variables)}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, history=json.dumps(history), **arrays)
    partial.replace(path)


def _restore(path: Path, learner: Learner) -> tuple[Weights, list[dict]]:
    names = list(learner.export())
    with np.load(path) as stored:
        learner.assign({name: stored[f"now/{name}"] for name in names})
        for index, variable in enumerate(learner.optimizer.variables):
            variable.assign(stored[f"optimizer/{index}"])
        return {name: stored[f"best/{name}"] for name in names}, json.loads(str(stored["history"]))
