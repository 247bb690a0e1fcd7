"""The Muon optimiser for 3D kernels: momentum, made orthogonal before each step.

Keras's own applies it to matrices only, and would leave every convolution to Adam.
"""

import math

from neurovasc.icac.network.backend import keras, ops
from neurovasc.icac.network.convolution import Tensor


class Muon(keras.optimizers.Muon):
    """Treats a kernel as a matrix with a column for each filter; Adam takes the other weights."""

    def __init__(self) -> None:
        super().__init__(weight_decay=0.03)

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) != 5

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        """The nearest orthogonal matrix, roughly, in the kernel's shape."""
        matrix = ops.reshape(x, (-1, x.shape[-1]))
        return ops.reshape(super().zeropower_via_newtonschulz5(matrix, steps), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        """Give the step the size of Adam's, so that one learning rate serves both."""
        return x * self.rms_rate * math.sqrt(max(math.prod(x.shape[:-1]), x.shape[-1]))
