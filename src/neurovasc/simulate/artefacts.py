"""Streaks and motion, drawn into axial slices. They copy the look, and not the physics."""

import numpy as np
from scipy import ndimage

from neurovasc.image import Grid


def draw_streaks(grid: Grid, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Bright and dark rays in one slice, fanning out from metal; ``strength`` is their SD in HU."""
    bearing, distance = rng.uniform(0, 2 * np.pi), rng.uniform(25, 80)
    y, x = (
        (np.arange(n) - n / 2) * step
        for n, step in zip(grid.shape[1:], grid.spacing[1:], strict=True)
    )
    angles = np.arctan2(y[:, None] - distance * np.sin(bearing), x - distance * np.cos(bearing))
    count = 2000
    width = rng.uniform(0.5, 2.0) / distance * count / (2 * np.pi)  # of a ray, 0.5 to 2 mm
    rays = ndimage.gaussian_filter1d(rng.standard_t(5, count), width, mode="wrap")
    which = ((angles + np.pi) / (2 * np.pi) * (count - 1)).astype(int)
    return (strength * rays / rays.std())[which].astype(np.float32)


def add_ghost(slices: np.ndarray, shift: np.ndarray, share: float) -> np.ndarray:
    """Slices of a head that lay elsewhere, by ``shift`` rows and columns, for part of the turn."""
    moved = ndimage.shift(slices, (0, *np.rint(shift)), order=0, mode="nearest")
    return slices + np.float32(share) * (moved - slices)
