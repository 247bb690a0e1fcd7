import numpy as np
import pytest
from support.icac import random_weights

from neurovasc.icac.network.backend import ops
from neurovasc.icac.network.patches import apply_in_patches
from neurovasc.icac.network.settings import NetworkSettings
from neurovasc.icac.network.unet import UNet
from neurovasc.icac.settings import PAPER

SMALL = (3, 4, 5)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize(
    ("padding", "batch_norm", "shape"),
    [("valid", True, (42, 46, 38)), ("same", True, (8, 12, 16)), ("same", False, (8, 4, 12))],
)
def test_both_forms_equal_stock_keras_layers(padding, batch_norm, shape):
    from support.stock_unet import stock_unet

    settings = NetworkSettings(filters=SMALL, padding=padding, batch_norm=batch_norm)
    weights, inputs = random_weights(settings, 1), noise(2, *shape, 2)
    stock = stock_unet(settings, weights, shape)
    for training in False, True:
        expected = ops.convert_to_numpy(stock(inputs, training=training))
        assert expected.std() > 0.01
        for planar in False, True:
            found = UNet(settings, weights, planar=planar)(inputs, training=training)
            np.testing.assert_allclose(found, expected, atol=3e-4)


def test_the_papers_patch_gives_142_by_142_by_62():
    unet = UNet(PAPER.network, random_weights(PAPER.network, 0))
    tf = pytest.importorskip("tensorflow")
    traced = tf.function(unet, autograph=False).get_concrete_function(
        tf.TensorSpec((2, *PAPER.training.patch, 2))
    )
    assert traced.output_shapes == (2, 62, 142, 142)


def test_an_unpadded_network_gives_the_same_in_patches_as_in_one_pass():
    settings = NetworkSettings(filters=SMALL)
    unet, inputs = UNet(settings, random_weights(settings, 2)), noise(50, 42, 46, 2)
    joined = apply_in_patches(unet.probability, inputs, (42, 42, 42), settings.margin)
    np.testing.assert_allclose(joined, unet.probability(inputs[None])[0], atol=1e-5)
