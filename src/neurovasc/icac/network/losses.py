"""The four losses of appendix E2, defined on the voxels above 130 HU only.

All tensors are ``(batch, z, y, x)``. ``labels`` run from 0 to 1, and ``mask`` is 1 above 130 HU and
0 elsewhere; fractions of either are weights.
"""

from neurovasc.icac.network.backend import ops
from neurovasc.icac.network.convolution import Tensor

FOCAL_GAMMA = 2
#: Added above and below the Dice fraction, in voxels, so that a sample without calcium has a loss.
DICE_SMOOTHING = 1.0


def cross_entropy(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The mean of ``-y log p - (1 - y) log(1 - p)``."""
    return _masked_mean(ops.softplus(logits) - labels * logits, mask)


def dice(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """``1 - (2 sum(p y) + 1) / (sum(p) + sum(y) + 1)`` for each sample, then the mean."""
    found = ops.sigmoid(logits) * mask
    shared, total = (ops.sum(x, axis=(1, 2, 3)) for x in (found * labels, found + labels * mask))
    return 1 - ops.mean((2 * shared + DICE_SMOOTHING) / (total + DICE_SMOOTHING))


def focal(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The mean of ``-(1 - q)^2 log q``, where ``q`` is the probability given to the true class."""
    p, minus_log_rest = ops.sigmoid(logits), ops.softplus(logits)
    on_calcium = (1 - p) ** FOCAL_GAMMA * (minus_log_rest - logits)
    return _masked_mean(labels * on_calcium + (1 - labels) * p**FOCAL_GAMMA * minus_log_rest, mask)


def weighted(logits: Tensor, labels: Tensor, mask: Tensor, emphasis: Tensor) -> Tensor:
    """Cross-entropy with each voxel's term times its :func:`~.patches.lesion_emphasis`."""
    return _masked_mean(emphasis * (ops.softplus(logits) - labels * logits), mask)


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return ops.sum(values * mask) / ops.maximum(ops.sum(mask), 1.0)
