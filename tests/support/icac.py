"""Tiny calcium models for tests."""

import numpy as np

from neurovasc.icac.network.settings import NetworkSettings, TrainingSettings
from neurovasc.icac.settings import SEARCH, CropSettings, IcacSettings

TINY = IcacSettings(
    alignment=SEARCH,
    crop=CropSettings(shape=(32, 32, 56), spacing=1.0, centre=(0, 5, -4), mirror=True),
    network=NetworkSettings(filters=(4, 4, 4), padding="same", position=True),
    training=TrainingSettings(
        patch=(12, 12, 12), epochs=2, training_patches=4, validation_patches=2, calcium_share=0.5
    ),
    soft_labels=True,
    folds=2,
)


def random_weights(network, seed):
    """Weights in which no bias or statistic is left at its neutral value."""
    from neurovasc.icac.network.unet import initial_weights

    rng, weights = np.random.default_rng(seed), initial_weights(network, seed)
    for name, array in weights.items():
        if not name.endswith("kernel"):
            array += rng.uniform(-0.3, 0.3, array.shape).astype("float32")
    return weights | {"output.bias": np.zeros(1, "float32")}
