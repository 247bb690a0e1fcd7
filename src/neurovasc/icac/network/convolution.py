"""3D convolutions, rearranged for speed. Each gives the same sums as the plain form.

Tensors are ``(batch, z, y, x, channel)`` and kernels ``(z, y, x, in, out)``. With ``planar`` the
work is done by 2D convolutions on slices whose neighbours are stacked as channels.
"""

from typing import Any

import numpy as np

from neurovasc.icac.network.backend import ops

Tensor = Any

# After doubling by repetition, neighbouring taps of a 3-tap kernel see the same coarse voxel.
# Row t says which taps carry coarse voxel i to fine voxel 2i - 1 + t.
_TAPS = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], "float32")
_MERGED_TAPS = np.kron(np.kron(_TAPS, _TAPS), _TAPS)


def convolve(x: Tensor, kernel: Tensor, stride: int, padding: str, planar: bool) -> Tensor:
    """A 3D convolution with a cubic kernel, in the type of ``x``."""
    kernel = ops.cast(kernel, x.dtype)
    if not planar:
        return ops.conv(x, kernel, stride, padding)
    size = kernel.shape[0]
    if padding == "same" and stride == 1:
        x = _pad_slices(x, size // 2)
    reach = x.shape[1] - size + 1
    planes = _planes([x[:, shift : shift + reach : stride] for shift in range(size)])
    flat = ops.concatenate(ops.unstack(kernel), axis=2)
    result = ops.conv(planes, flat, stride, padding)
    return ops.reshape(result, (-1, -(-reach // stride), *result.shape[1:]))


def convolve_doubled(x: Tensor, kernel: Tensor, padding: str, planar: bool) -> Tensor:
    """Repeat every voxel twice along each axis, then convolve with a 3^3 kernel.

    This is one transposed convolution of the coarse tensor, with 8 products for every 27.
    """
    inputs, outputs = kernel.shape[3:]
    merged = ops.matmul(_MERGED_TAPS, ops.reshape(kernel, (27, -1)))
    merged = ops.swapaxes(ops.reshape(merged, (4, 4, 4, inputs, outputs)), 3, 4)
    merged = ops.cast(merged, x.dtype)
    if planar:
        depth, padded = x.shape[1], _pad_slices(x, 1)
        phases = [
            ops.conv_transpose(
                _planes([padded[:, odd : odd + depth], padded[:, odd + 1 : odd + 1 + depth]]),
                ops.concatenate([merged[3 - odd], merged[1 - odd]], axis=3),
                2,
                "same",
            )
            for odd in (0, 1)
        ]
        result = ops.reshape(ops.stack(phases, axis=1), (-1, 2 * depth, *phases[0].shape[1:]))
    else:
        result = ops.conv_transpose(x, merged, 2, "same")
    return result if padding == "same" else trim(result, 1)


def trim(x: Tensor, margin: int) -> Tensor:
    """Drop ``margin`` voxels from every side."""
    return x[:, margin:-margin, margin:-margin, margin:-margin] if margin else x


def _pad_slices(x: Tensor, count: int) -> Tensor:
    return ops.pad(x, [(0, 0), (count, count), (0, 0), (0, 0), (0, 0)]) if count else x


def _planes(shifted: list[Tensor]) -> Tensor:
    stacked = ops.concatenate(shifted, axis=-1)
    return ops.reshape(stacked, (-1, *stacked.shape[2:]))
