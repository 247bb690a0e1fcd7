"""A simulated user, who knows the truth and clicks where the mask is most wrong."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from neurovasc.annotate import calcium, vessels
from neurovasc.annotate.pick import Index, NoPickError, Voxels
from neurovasc.image import Image
from neurovasc.metrics.calcium import NEIGHBOURS
from neurovasc.metrics.overlap import dice

#: Takes a click and whether it removes, and returns the voxels that it picks.
Tool = Callable[[Index, bool], Voxels]


def practise(
    truth: np.ndarray,
    tools: Sequence[Tool],
    clicks: int,
    seed: int = 0,
) -> list[float]:
    """Dice before the first click and after each one.

    The user clicks in the thickest part of the largest error, give or take chance, with each tool
    in turn until one helps. A click that makes the mask worse is undone, and still counts.
    """
    rng = np.random.default_rng(seed)
    mask, given_up = np.zeros((2, *truth.shape), bool)
    scores = [dice(truth, mask)]
    while len(scores) <= clicks and (wrong := (mask != truth) & ~given_up).any():
        index = aim(wrong, rng)
        remove = bool(mask[index])
        for tool in tools:
            trial = mask.copy()
            try:
                trial[tool(index, remove)] = not remove
            except NoPickError:
                trial = mask
            helped = (trial != truth).sum() < (mask != truth).sum()
            mask = trial if helped else mask
            scores.append(dice(truth, mask))
            if helped:
                break
        else:
            given_up[tuple(slice(max(at - 1, 0), at + 2) for at in index)] = True
    return (scores + scores[-1:] * clicks)[: clicks + 1]


def aim(wrong: np.ndarray, rng: np.random.Generator | None = None) -> Index:
    """The thickest place in a mask's largest component; with ``rng``, a place about as thick."""
    labels, _ = ndimage.label(wrong, NEIGHBOURS)
    largest = np.nonzero(labels == np.bincount(labels[wrong]).argmax())
    thickness = ndimage.gaussian_filter(wrong.astype(np.float32), 1)[largest]
    chosen = (thickness + (rng.normal(0, 0.05, len(thickness)) if rng else 0)).argmax()
    return tuple(int(axis[chosen]) for axis in largest)


def as_mask(image: Image, voxels: Voxels) -> Image:
    """The picked voxels as a mask on the image's grid."""
    mask = np.zeros(image.grid.shape, bool)
    mask[voxels] = True
    return image.with_array(mask)


def supervoxel_tools(image: Image) -> list[Tool]:
    """Supervoxels, from the largest to the smallest."""

    def tool(scale: float) -> Tool:
        return lambda index, _: vessels.supervoxel(image, index, scale)

    return [tool(scale) for scale in reversed(vessels.SCALES_MM)]


def growing_tool(image: Image, t0: np.ndarray | None = None) -> Tool:
    """Region growing with the panel's first settings."""
    return lambda index, _: vessels.grow(image, index, t0=t0)


def lesion_tool(scan: Image) -> Tool:
    """A click on a whole lesion."""
    return lambda index, _: calcium.bright_lesion(scan, index)


def circling_tool(scan: Image, truth: np.ndarray, radius_mm: float = 2.5) -> Tool:
    """A plain circle round the click, nudged to the middle of the true calcium near it."""

    def tool(index: Index, remove: bool) -> Voxels:
        radius = (radius_mm / 2 if remove else radius_mm) / scan.grid.spacing[1:]
        centre = np.array(index[1:], float)
        if not remove:
            near = np.argwhere(truth[index[0]])
            centre = near[np.linalg.norm((near - centre) / radius, axis=1) < 1].mean(axis=0)
        return calcium.circle(scan, ring_of_points(index[0], centre, radius))

    return tool


def ring_of_points(depth: int, centre: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """An outline for :func:`~neurovasc.annotate.calcium.circle`, in indices of an axial scan."""
    angles = np.linspace(0, 2 * np.pi, 33)
    ring = centre + radius * np.column_stack([np.sin(angles), np.cos(angles)])
    return np.insert(ring, 0, depth, axis=1)
