"""The calcium U-Net from stock Keras layers: the tests' oracle and the benchmarks' baseline."""

import keras
from keras import layers


def stock_unet(settings, weights, shape):
    """A functional model from ``(batch, *shape, channels)`` to logits, with the given weights."""

    def block(x, name):
        kernel = weights[f"{name}.kernel"]
        size, normed = kernel.shape[0], settings.batch_norm
        convolution = layers.Conv3D(
            kernel.shape[-1], size, 2 if size == 2 else 1, settings.padding, use_bias=not normed
        )
        x = convolution(x)
        convolution.set_weights([kernel] if normed else [kernel, weights[f"{name}.bias"]])
        if normed:
            norm = layers.BatchNormalization(momentum=0.9)
            x = norm(x)
            parts = "gamma", "beta", "moving_mean", "moving_variance"
            norm.set_weights([weights[f"{name}.{part}"] for part in parts])
        return layers.ReLU()(x)

    def join(skip, coarse):
        up = layers.UpSampling3D()(coarse)
        excess = (skip.shape[1] - up.shape[1]) // 2
        return layers.Concatenate()([layers.Cropping3D(excess)(skip) if excess else skip, up])

    inputs = keras.Input((*shape, settings.channels))
    top = block(inputs, "encode1")
    middle = block(block(block(top, "down2"), "encode2a"), "encode2b")
    bottom = block(block(block(middle, "down3"), "encode3a"), "encode3b")
    x = block(block(join(middle, bottom), "decode2a"), "decode2b")
    x = block(join(top, x), "decode1")
    output = layers.Conv3D(1, 1)
    x = output(x)
    output.set_weights([weights["output.kernel"][None, None, None], weights["output.bias"]])
    return keras.Model(inputs, layers.Reshape(x.shape[1:4])(x))
