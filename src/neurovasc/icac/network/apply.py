"""Run one network on an aligned crop."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from neurovasc.icac.network.patches import apply_in_patches, input_channels
from neurovasc.icac.network.settings import NetworkSettings
from neurovasc.icac.settings import IcacSettings

if TYPE_CHECKING:
    from neurovasc.icac.network.unet import UNet

_IN_USE = threading.Lock()


def predict_crop(
    settings: IcacSettings, weights: dict[str, np.ndarray], hu: np.ndarray
) -> np.ndarray:
    """A network's probabilities on the crop, from HU on the crop with its margin."""
    crop, network = settings.crop, settings.network
    axes = crop.axes(network.margin) if network.position else None
    inputs = [input_channels(view, axes) for view in crop.views(hu)]
    with _IN_USE:
        unet = _unet(network)
        unet.assign(weights)
        if network.margin:
            patch = settings.training.patch
            views = [apply_in_patches(unet.probability, v, patch, network.margin) for v in inputs]
        else:  # a padded network's answer depends on where its input ends, so it gets whole views
            views = list(unet.probability(np.stack(inputs)))
    return crop.join(views)


@lru_cache(maxsize=2)  # a model's own architecture, and that of the screening network
def _unet(network: NetworkSettings) -> "UNet":
    """Sets of weights take turns in one network, so that it is traced only once."""
    from neurovasc.icac.network.unet import UNet, initial_weights

    return UNet(network, initial_weights(network, 0))
