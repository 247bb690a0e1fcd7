"""Find the skull base roughly, from a few slices, to tell which series of a study cover it.

Headers cannot tell: they give table positions, and nothing says where the head lay.
"""

from pathlib import Path

import numpy as np

from neurovasc.io.dicom.pixels import read_slices
from neurovasc.io.dicom.stacks import Stack
from neurovasc.io.limits import check_size

_EVERY_MM = 4.0
_MIDDLE_MM = 22.0


def find_skull_base(path: Path, stack: Stack) -> np.ndarray | None:
    """The highest point in the middle of the head with bone, and only brain above it.

    That is the dorsum sellae or a petrous ridge, within about 10 mm of the siphons' level.
    """
    check_size(path, (len(stack.levels), *stack.first.shape))
    _, chosen = np.unique((stack.heights - stack.heights[0]) // _EVERY_MM, return_index=True)
    stride = np.maximum(1, np.rint(1.5 / np.array(stack.first.spacing))).astype(int)
    pixel = stack.pixel * stride[:, None]
    sizes = np.linalg.norm(pixel, axis=1)
    area = sizes.prod()
    brain_top = None
    for index in chosen[::-1]:
        item = stack.levels[index][0]
        plane = read_slices(path, [item])[0, :: stride[0], :: stride[1]]
        tissue = np.argwhere((plane > -30) & (plane < 100))
        if not 4_000 < len(tissue) * area < 35_000:  # in mm2: neither the crown nor the trunk
            brain_top = None
            continue
        centre = np.median(tissue, axis=0)
        rows, columns = np.arange(plane.shape[0])[:, None], np.arange(plane.shape[1])
        down, across = (rows - centre[0]) * sizes[0], (columns - centre[1]) * sizes[1]
        middle = plane[down**2 + across**2 < _MIDDLE_MM**2]
        height = stack.heights[index]
        if np.mean((middle > 200) | (middle < -200)) < 0.04:
            brain_top = height if brain_top is None else brain_top
        elif brain_top is not None and brain_top - height >= 12:
            return np.array(item.position) + centre @ pixel
        else:
            brain_top = None
    return None


def covers(stack: Stack, base: np.ndarray) -> bool:
    """Whether the stack holds 8 mm below and above ``base``, and 20 mm to either side."""
    points = base + np.array([[x, 0, z] for x in (-20, 20) for z in (-8, 8)])
    heights, margin = points @ stack.normal, np.median(np.diff(stack.heights))
    if heights.min() < stack.heights[0] - margin or heights.max() > stack.heights[-1] + margin:
        return False
    nearest = stack.levels[np.abs(stack.heights - heights.mean()).argmin()][0]
    at = (points - nearest.position) @ np.linalg.pinv(stack.pixel)
    return bool(((at >= 0) & (at < nearest.shape)).all())
