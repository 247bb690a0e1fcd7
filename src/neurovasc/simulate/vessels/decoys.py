"""What changes over time and is no vessel: tissue, the jaw and eyes, and streaks from metal."""

from dataclasses import dataclass

import numpy as np

from neurovasc.image import Box, Grid, Image, transform_points
from neurovasc.simulate.vessels.movement import move

IMPLANTS = ("clip", "coil", "shunt")


@dataclass(frozen=True, eq=False)
class Flicker:
    """A pattern in HU that is added to part of the scan, with a factor for each time point."""

    box: Box
    pattern: np.ndarray
    factors: np.ndarray

    def change(self, index: int) -> np.ndarray:
        """The HU that time point ``index`` gains in the ``box``."""
        return np.float32(self.factors[index]) * self.pattern


@dataclass(frozen=True, eq=False)
class MovingPart:
    """Part of the scan that slides on its own."""

    box: Box
    #: The HU in the box at rest, and how far each voxel belongs to the part, from 0 to 1.
    rest: np.ndarray
    weight: np.ndarray
    #: Its shift in voxels at each time point.
    shifts: np.ndarray

    def change(self, index: int) -> np.ndarray | float:
        """The HU that time point ``index`` gains in the ``box``."""
        if np.abs(self.shifts[index]).max() < 0.01:
            return 0.0
        back = np.eye(4)
        back[:3, 3] = -self.shifts[index]
        return self.weight * (move(self.rest, back) - self.rest)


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
    grid: Grid, pose: np.ndarray, centre: np.ndarray, reach_mm: float | np.ndarray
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
) -> list[MovingPart]:
    """The jaw with the tongue, which moves ``jaw_mm``, and the eyes, which move up to 2 mm."""
    parts = []
    jaw, eye = np.array([46.0, 46, 66]), np.full(3, 14.0)
    for centre, reach in [([0, -40, -72], jaw), ([-31, -58, -2], eye), ([31, -58, -2], eye)]:
        box, offsets = _near(scan.grid, pose, np.array(centre), reach)
        rest, size_mm = np.array(scan.array[box], np.float32), jaw_mm
        if rest.size and jaw_mm:
            if reach is eye:  # it turns in an orbit that stays
                rest, size_mm = np.minimum(rest, 100), min(jaw_mm, 2)
            out = np.sqrt(
                sum((o / np.float32(r)) ** 2 for o, r in zip(offsets, reach, strict=True))
            )
            weight = np.clip((1 - out) * np.float32(reach.min() / 5), 0, 1)
            direction = rng.normal([-1, 0, 0], 0.7)
            shift = size_mm * direction / np.linalg.norm(direction) / scan.grid.spacing
            parts.append(MovingPart(box, rest, weight, np.outer(_course(count, rng), shift)))
    return parts


def _course(count: int, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1 over time: a swallow that can mimic the bolus, a sag that stays, or chewing."""
    time, start = np.linspace(0, 1, count), rng.uniform(0.15, 0.75)
    width = max(rng.uniform(0.03, 0.2), 1 / count)
    swallow = np.exp(-0.5 * ((time - start) / width) ** 2)
    sag = np.clip((time - start) / width, 0, 1)
    chewing = rng.random(count) * (time > start)
    course = (swallow, sag, chewing)[rng.choice(3, p=(0.5, 0.25, 0.25))]
    return (course - course[0]) / max(np.abs(course - course[0]).max(), 1e-6)
