"""What changes over time and is no vessel: tissue, the jaw and eyes, and streaks from metal."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurovasc.image import Box, Grid, Image, transform_points

IMPLANTS = ("clip", "coil", "shunt")


@dataclass(frozen=True, eq=False)
class Flicker:
    """A pattern in HU that is added to part of the scan, with a factor for each time point."""

    box: Box
    pattern: np.ndarray
    factors: np.ndarray


def smooth_field(grid: Grid, scale_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Random values with an SD near 0.6 that vary over ``scale_mm``."""
    knots = np.ceil(np.array(grid.shape) * grid.spacing / scale_mm).astype(int) + 2
    field = rng.standard_normal(knots, np.float32)
    for axis in (2, 1, 0):
        at = np.arange(grid.shape[axis]) * grid.spacing[axis] / scale_mm + rng.random()
        weight = (at % 1).astype(np.float32).reshape([-1] + [1] * (2 - axis))
        low = field.take(at.astype(int), axis)
        field = low + weight * (field.take(at.astype(int) + 1, axis) - low)
    return field


def _near(
    grid: Grid, pose: np.ndarray, centre: np.ndarray, reach_mm: float
) -> tuple[Box, list[np.ndarray]]:
    """The box round a point of the head frame, and its offsets in mm along each array axis."""
    at = grid.to_indices(transform_points(np.linalg.inv(pose), centre))
    low = np.clip(np.ceil(at - reach_mm / grid.spacing), 0, grid.shape).astype(int)
    high = np.clip(np.ceil(at + reach_mm / grid.spacing), 0, grid.shape).astype(int)
    box = tuple(slice(a, b) for a, b in zip(low, high, strict=True))
    offsets = zip(np.ogrid[box], at, grid.spacing, strict=True)
    return box, [((index - middle) * step).astype(np.float32) for index, middle, step in offsets]


def tissue_enhancement(
    head: Image, cavity: np.ndarray, pose: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The tissue's share of the lumen's enhancement, and its phase.

    Brain takes a few per cent; scalp and mucosa fill late and in patches; the choroid plexus,
    the pituitary and now and then a tumour are as bright as a small vessel.
    """
    grid, soft = head.grid, (head.array > -20) & (head.array < 120)
    patches = smooth_field(grid, 7, rng)
    brain = rng.uniform(0.01, 0.04) * np.maximum(1 + 0.8 * patches, 0.2)
    outer = rng.uniform(0.01, 0.1) * np.maximum(0.3 + patches, 0.1)
    share = np.where(cavity, brain, outer).astype(np.float32)
    lumps = [([x, 34, 30], 5.0, 0.25) for x in (-22, 22)] + [([0, 3, 0], 4.0, 0.25)]
    lumps += [([x, -45, -15], 9.0, 0.2) for x in (-8, 8)]
    for _ in range(rng.poisson(1.0)):
        lumps.append((list(rng.normal([0, 20, 25], [25, 30, 20])), rng.uniform(4, 12), 0.3))
    for centre, radius, most in lumps:
        box, (z, y, x) = _near(grid, pose, np.array(centre), 1.6 * radius)
        edge = radius * (1 + 0.4 * patches[box]) - np.sqrt(z * z + y * y + x * x)
        share[box] += np.clip(edge / 1.5, 0, 1) * most * rng.uniform(0.3, 1)
    return share * soft, np.where(cavity, np.float32(0.55), np.float32(1.6))


def place_implant(
    kind: str, head: Image, pose: np.ndarray, site: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[Flicker]]:
    """Put a clip, coil or shunt at ``site`` into ``head``, for a scan of ``count`` time points.

    Returns the share of each voxel that it fills, and its streaks, which turn with the tube's
    starting angle and so differ between time points.
    """
    radius, length, hu, streak = {
        "clip": (0.8, 6.0, 5000, 120),
        "coil": (rng.uniform(2, 4), 0.5, 8000, 260),
        "shunt": (1.3, 35.0, 1300, 25),
    }[kind]
    direction = rng.normal(size=3) + ([3, -1, 0] if kind == "shunt" else 0)
    dz, dy, dx = (direction / np.linalg.norm(direction)).tolist()
    box, (z, y, x) = _near(head.grid, pose, site, 45)
    along = np.clip(z * dz + y * dy + x * dx, -length, length)
    distance = np.sqrt((z - along * dz) ** 2 + (y - along * dy) ** 2 + (x - along * dx) ** 2)
    filled = np.zeros(head.grid.shape, np.float32)
    filled[box] = np.clip(0.5 + (radius - distance) / head.grid.spacing.max(), 0, 1)
    head.array[box] += filled[box] * (hu - head.array[box])

    # In each slice that holds metal, rays leave from where it lies.
    along = np.clip(z / (dz + 1e-6), -length, length)
    y, x = y - along * dy, x - along * dx
    reach = np.hypot(y, x)
    fade = np.clip(1 + radius - np.abs(z - along * dz), 0, 1) * np.clip(1 - reach / 45, 0, 1)
    fade *= streak * rng.uniform(0.5, 1.3) * 6 / (6 + reach)
    angle, flickers = np.arctan2(y, x), []
    for rays in 2 * rng.integers(3, 14, 2):
        pattern = fade * np.cos(int(rays) * angle + rng.uniform(0, 7))
        flickers.append(Flicker(box, pattern.astype(np.float32), rng.normal(0.7, 0.7, count)))
    return filled, flickers


def moving_parts(
    scan: Image, pose: np.ndarray, count: int, jaw_mm: float, rng: np.random.Generator
) -> list[Flicker]:
    """The jaw and eyes, each blended between its place and one up to ``jaw_mm`` away."""
    flickers = []
    for centre, reach in [([0, -35, -68], 42.0), ([-31, -58, -2], 14.0), ([31, -58, -2], 14.0)]:
        box, (z, y, x) = _near(scan.grid, pose, np.array(centre), reach)
        part = scan.array[box]
        if part.size:
            if reach < 20:  # the eye turns in an orbit that stays
                part = np.minimum(part, 100)
            shift = rng.normal(0, 0.6 * jaw_mm, 3) / scan.grid.spacing
            weight = np.clip((reach - np.sqrt(z * z + y * y + x * x)) / 5, 0, 1)
            moved = ndimage.shift(part, np.round(shift), order=0, mode="nearest")
            factors = rng.random(count) * (np.arange(count) >= rng.integers(1, count))
            flickers.append(Flicker(box, weight * (moved - part), factors))
    return flickers
