"""The 3D U-Net of Bortsova et al. (2021), in ``keras.ops`` alone.

From the authors' earlier paper (arXiv 1706.01148): strided convolutions in place of pooling,
upsampling, cropped and concatenated skips, batch normalisation with ReLU, and a sigmoid output.
Assumed: the three levels, the convolutions on each, and the numbers of filters. Unpadded, it takes
the paper's patch of 178 x 178 x 98 voxels to 142 x 142 x 62.
"""

import math

import numpy as np
from scipy.special import expit

from neurovasc.icac.network.backend import keras, ops
from neurovasc.icac.network.convolution import Tensor, convolve, convolve_doubled, trim
from neurovasc.icac.network.settings import NetworkSettings

#: A network's arrays by name, as a model folder stores them.
Weights = dict[str, np.ndarray]

_NORM_PARTS = "gamma", "beta", "moving_mean", "moving_variance"


class Block(keras.layers.Layer):
    """Convolution, batch normalisation and ReLU. A kernel of size 2 downsamples."""

    def __init__(
        self, name: str, shape: tuple[int, ...], settings: NetworkSettings, planar: bool, dtype: str
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self.padding, self.planar = settings.padding, planar
        self.kernel_shape, filters = shape, shape[-1]
        # Held as a matrix with a column for each filter: Keras's Muon takes on matrices only.
        matrix = math.prod(shape[:-1]), filters
        self.kernel = self.add_weight(matrix, "zeros", autocast=False, name="kernel")
        if settings.batch_norm:
            self.norm = keras.layers.BatchNormalization(momentum=0.9, dtype=dtype)
            self.norm.build((None, None, None, None, filters))
        else:
            self.norm = None
            self.bias = self.add_weight((filters,), "zeros", autocast=False, name="bias")
        self.built = True

    def call(self, x: Tensor, coarse: Tensor | None = None, training: bool = False) -> Tensor:
        """``coarse``, from the level below, is upsampled and concatenated after ``x``."""
        kernel = ops.reshape(self.kernel, self.kernel_shape)
        if self.norm is None:
            bias = self.bias
        elif training:
            return ops.relu(self.norm(self._convolve(x, coarse, kernel), training=True))
        else:
            # Fixed statistics fold into the kernel, which saves two passes over the voxels.
            scale = self.norm.gamma * ops.rsqrt(self.norm.moving_variance + self.norm.epsilon)
            kernel, bias = kernel * scale, self.norm.beta - self.norm.moving_mean * scale
        return ops.relu(ops.add(self._convolve(x, coarse, kernel), ops.cast(bias, x.dtype)))

    def _convolve(self, x: Tensor, coarse: Tensor | None, kernel: Tensor) -> Tensor:
        if coarse is None:
            return convolve(x, kernel, 2 if kernel.shape[0] == 2 else 1, self.padding, self.planar)
        split = x.shape[-1]
        skip = trim(x, (x.shape[1] - 2 * coarse.shape[1]) // 2)
        from_skip = convolve(skip, kernel[..., :split, :], 1, self.padding, self.planar)
        from_below = convolve_doubled(coarse, kernel[..., split:, :], self.padding, self.planar)
        return from_skip + from_below

    def named_variables(self) -> dict[str, keras.Variable]:
        """The variables under their stored names."""
        if self.norm is None:
            parts = {"bias": self.bias}
        else:
            parts = {part: getattr(self.norm, part) for part in _NORM_PARTS}
        return {f"{self.name}.{k}": v for k, v in {"kernel": self.kernel, **parts}.items()}


class UNet(keras.Model):
    """Takes ``(batch, z, y, x, channel)`` inputs to ``(batch, z, y, x)`` logits.

    ``planar`` and ``dtype`` choose how the sums are computed, and leave the weights as they are.
    ``freeze_norm`` keeps the stored batch statistics while training.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        weights: Weights,
        *,
        planar: bool = False,
        dtype: str = "float32",
        freeze_norm: bool = False,
    ) -> None:
        super().__init__(name="unet", dtype=dtype)
        self.freeze_norm = freeze_norm
        self.shapes = {name: array.shape for name, array in weights.items()}
        self.traced_shape: tuple[int, ...] = ()
        self.blocks = {
            name: Block(name, shape, settings, planar, dtype)
            for name, shape in kernel_shapes(settings).items()
        }
        self.out_kernel = self.add_weight(settings.filters[:1], "zeros", autocast=False)
        self.out_bias = self.add_weight((1,), "zeros", autocast=False)
        self.built = True
        self.assign(weights)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        """The logits."""

        def through(names: str, x: Tensor, coarse: Tensor | None = None) -> Tensor:
            for name in names.split():
                x = self.blocks[name](x, coarse, training=training and not self.freeze_norm)
                coarse = None
            return x

        top = through("encode1", x)
        middle = through("down2 encode2a encode2b", top)
        bottom = through("down3 encode3a encode3b", middle)
        x = through("decode1", top, through("decode2a decode2b", middle, bottom))
        column = ops.cast(ops.expand_dims(self.out_kernel, 1), x.dtype)
        flat = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), column)
        return ops.reshape(ops.cast(flat, "float32") + self.out_bias, (-1, *x.shape[1:4]))

    def export(self) -> Weights:
        """A copy of the weights."""
        variables = self._named_variables().items()
        return {name: np.array(v.numpy()).reshape(self.shapes[name]) for name, v in variables}

    def assign(self, weights: Weights) -> None:
        """Take over these weights."""
        for name, variable in self._named_variables().items():
            variable.assign(weights[name].reshape(variable.shape))

    def probability(self, inputs: np.ndarray) -> np.ndarray:
        """Each voxel's probability of calcium, for a batch of inputs."""
        # Given a second size, Keras would trace for unknown sizes, which the reshapes cannot take.
        self.make_predict_function(force=inputs.shape != self.traced_shape)
        self.traced_shape = inputs.shape
        return expit(self.predict_on_batch(inputs))

    def _named_variables(self) -> dict[str, keras.Variable]:
        named = {"output.kernel": self.out_kernel, "output.bias": self.out_bias}
        for block in self.blocks.values():
            named |= block.named_variables()
        return named


def kernel_shapes(settings: NetworkSettings) -> dict[str, tuple[int, ...]]:
    """Every block's kernel as ``(z, y, x, in, out)``, in the order in which they are applied."""
    top, middle, bottom = settings.filters
    blocks = {
        "encode1": (3, settings.channels, top),
        "down2": (2, top, middle),
        "encode2a": (3, middle, middle),
        "encode2b": (3, middle, middle),
        "down3": (2, middle, bottom),
        "encode3a": (3, bottom, bottom),
        "encode3b": (3, bottom, bottom),
        "decode2a": (3, middle + bottom, middle),
        "decode2b": (3, middle, middle),
        "decode1": (3, top + middle, top),
    }
    return {name: (k, k, k, inputs, outputs) for name, (k, inputs, outputs) in blocks.items()}


def initial_weights(settings: NetworkSettings, seed: int) -> Weights:
    """He-normal kernels, and an output that starts near the share of voxels that are calcium."""
    rng = np.random.default_rng(seed)
    weights = {
        "output.kernel": rng.normal(0, settings.filters[0] ** -0.5, (settings.filters[0], 1)),
        "output.bias": np.array([-4.0]),
    }
    for name, shape in kernel_shapes(settings).items():
        weights[f"{name}.kernel"] = rng.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape)
        parts = (
            zip(_NORM_PARTS, (1, 0, 0, 1), strict=True) if settings.batch_norm else [("bias", 0)]
        )
        weights |= {f"{name}.{part}": np.full(shape[-1], value) for part, value in parts}
    return {name: array.astype("float32") for name, array in weights.items()}
