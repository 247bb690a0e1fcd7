"""Turn aligned voxels into patches for the networks, and join their answers again."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.network.settings import NetworkSettings, TrainingSettings


class Batch(NamedTuple):
    """Patches for one step. All but ``inputs`` are ``(batch, z, y, x)`` at the output's size."""

    #: ``(batch, z, y, x, channel)``, from :func:`input_channels`.
    inputs: np.ndarray
    #: 1 on calcium and 0 elsewhere, or fractions.
    labels: np.ndarray
    #: 1 where the losses count (above 130 HU) and 0 elsewhere, or fractions.
    mask: np.ndarray
    #: Each voxel's weight in the weighted loss, from :func:`lesion_emphasis`.
    emphasis: np.ndarray


class Sample(NamedTuple):
    """One aligned volume to draw patches from. Its arrays may be memory maps."""

    #: HU, with the network's margin on every side.
    image: np.ndarray
    #: These three are as in :class:`Batch`, and have no margin.
    labels: np.ndarray
    mask: np.ndarray
    emphasis: np.ndarray
    #: ``(n, 3)`` indices of the voxels of ``labels`` that are calcium.
    calcium: np.ndarray
    #: The head-frame coordinates of ``image`` along z, y and x, in mm.
    axes: Sequence[np.ndarray]


def input_channels(hu: np.ndarray, axes: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """What a network sees of ``(z, y, x)`` voxels: a wide and a narrow window round 130 HU.

    ``axes`` holds the head-frame coordinates along z, y and x in mm, and adds the channels
    ``abs(x)``, ``y`` and ``z`` in units of 20 mm.
    """
    excess = hu.astype(np.float32) - THRESHOLD_HU
    channels = np.empty((*hu.shape, 2 if axes is None else 5), np.float32)
    channels[..., 0] = np.clip(excess / 500, -2, 3)
    channels[..., 1] = np.clip(excess / 150, -1, 1)
    if axes is not None:
        z, y, x = (np.asarray(axis) / 20 for axis in axes)
        channels[..., 2], channels[..., 3], channels[..., 4] = abs(x), y[:, None], z[:, None, None]
    return channels


def lesion_emphasis(calcium: np.ndarray) -> np.ndarray:
    """The weighted loss's weights: from 10 to 1 over lesions of 10 to 100 voxels, else 1.

    Lesions are 26-connected. Give the whole reference: a patch may cut a lesion short.
    """
    lesions, _ = ndimage.label(calcium, np.ones((3, 3, 3)))
    sizes = np.bincount(lesions.ravel())
    weights = np.interp(sizes, [10, 100], [10, 1], left=1).astype(np.float32)
    weights[0] = 1
    return weights[lesions]


def draw_batch(
    samples: Sequence[Sample],
    network: NetworkSettings,
    training: TrainingSettings,
    rng: np.random.Generator,
) -> Batch:
    """Random patches of random samples."""
    size = np.asarray(training.patch) - 2 * network.margin
    patches = []
    for _ in range(training.batch):
        sample = samples[int(rng.integers(len(samples)))]
        room = np.asarray(sample.labels.shape) - size
        if rng.random() < training.calcium_share and len(sample.calcium):
            corner = np.clip(rng.choice(sample.calcium) - rng.integers(size), 0, room)
        else:
            corner = rng.integers(room + 1)
        inner, outer = _box(corner, size), _box(corner, training.patch)
        axes = [axis[part] for axis, part in zip(sample.axes, outer, strict=True)]
        inputs = input_channels(sample.image[outer], axes if network.position else None)
        patches.append((inputs, sample.labels[inner], sample.mask[inner], sample.emphasis[inner]))
    return Batch(*(np.stack(part).astype(np.float32) for part in zip(*patches, strict=True)))


def apply_in_patches(
    function: Callable[[np.ndarray], np.ndarray],
    inputs: np.ndarray,
    patch: Sequence[int],
    margin: int,
) -> np.ndarray:
    """Split ``(z, y, x, channel)`` inputs into patches, apply ``function``, and join the results.

    ``function`` takes a batch of patches to ``(batch, z, y, x)``, less ``margin`` on every side.
    Patches start at multiples of four, so an unpadded U-Net gives what it would give in one pass.
    """
    shape, size = np.asarray(inputs.shape[:3]) - 2 * margin, np.asarray(patch) - 2 * margin
    step = np.maximum(size // 4 * 4, 1)
    counts = np.maximum(-((size - shape) // step), 0) + 1
    covered = (counts - 1) * step + size
    inputs = np.pad(inputs, [*((0, extra) for extra in covered - shape), (0, 0)], "edge")
    joined = np.empty(covered, np.float32)
    for index in product(*map(range, counts)):
        joined[_box(index * step, size)] = function(inputs[_box(index * step, patch)][None])[0]
    return joined[_box((0, 0, 0), shape)]


def _box(corner: Sequence[int] | np.ndarray, size: Sequence[int] | np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(at, at + n) for at, n in zip(corner, size, strict=True))
