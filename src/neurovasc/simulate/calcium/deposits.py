"""Calcium in the wall of the carotid siphons, and the calcium that is mistaken for it.

Deposits are clouds of points in the head frame, each with a mass in HU mm^3. Spreading that mass
over any grid gives the right partial volume, however thin the deposit or coarse the grid.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from neurovasc.image import Grid, Image, transform_points

THRESHOLD = 130
SOFT_TISSUE = 40

_STEP = 0.3  # mm between the points of a deposit
_ANGLES = 56
_NOMINAL_BLUR = 0.6  # mm; volumes are aimed at for a scan this sharp

# How readily each part calcifies, from the petrous canal (0) to the circle of Willis (1). Our
# choice: the cavernous and clinoid parts come first, and the canal only in heavy disease.
_READINESS = ((0.0, 0.25, 0.45, 0.85, 1.0), (-1.9, -1.0, 0.0, 0.1, -1.3))


@dataclass(frozen=True, eq=False)
class Deposits:
    """Points ``(n, 3)`` in mm, and the mass of each in HU mm^3 above soft tissue."""

    points: np.ndarray
    mass: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Deposits"]) -> "Deposits":
        """Join any number of sets of deposits into one."""
        every = [cls(np.zeros((0, 3)), np.zeros(0)), *parts]
        return cls(np.vstack([p.points for p in every]), np.concatenate([p.mass for p in every]))

    def render(self, grid: Grid, pose: np.ndarray | None = None) -> Image:
        """HU above soft tissue before the scanner. ``pose`` takes the grid to the head frame."""
        points = self.points if pose is None else transform_points(np.linalg.inv(pose), self.points)
        at = grid.to_indices(points)
        inside = ((at >= 0) & (at < np.subtract(grid.shape, 1))).all(axis=1)
        low = at[inside].astype(int)
        share = at[inside] - low
        density = self.mass[inside] / grid.voxel_volume
        array = np.zeros(grid.shape, np.float32)
        for corner in product((0, 1), repeat=3):
            weight = density * np.where(corner, share, 1 - share).prod(axis=1)
            where = np.ravel_multi_index(tuple((low + corner).T), grid.shape)
            np.add.at(array.reshape(-1), where, weight.astype(np.float32))
        return Image(array, grid)


@dataclass(frozen=True, eq=False)
class Wall:
    """An artery's outer wall: ``centres + radii * directions``, by place and angle."""

    centres: np.ndarray  # (places, 3)
    directions: np.ndarray  # (places, angles, 3)
    radii: np.ndarray  # (places, angles)

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Roughly how far points ``(n, 3)`` lie outside the wall, in mm; negative inside."""
        apart = np.linalg.norm(points[:, None] - self.centres[::3], axis=-1)
        return (apart - self.radii[::3].mean(axis=1)).min(axis=1)


def fit_wall(points: np.ndarray, radii: np.ndarray, head: Image | None = None) -> Wall:
    """The wall round a centreline that runs from the petrous canal upwards.

    Given the ``head`` (HU, in the frame of the points), the artery gives way to bone and air: it
    moves aside where it can and is flattened where it cannot.
    """
    centres, radius = _even_steps(points, radii, 1.5)
    if head is not None:
        for _ in range(5):
            directions = _directions(centres, 12)
            overlap = radius[:, None] - _free_length(head, centres, directions, radius)
            push = -2.5 * (overlap[..., None] * directions).mean(axis=1)
            centres = centres + ndimage.gaussian_filter1d(push, 1.0, axis=0, mode="nearest")
    centres, radius = _even_steps(centres, radius, _STEP)
    directions = _directions(centres, _ANGLES)
    reach = np.repeat(radius[:, None], _ANGLES, axis=1)
    if head is not None:
        free = _free_length(head, centres[::2], directions[::2, ::2], radius[::2])
        free = free.repeat(2, axis=0).repeat(2, axis=1)[: len(centres)]
        free = ndimage.gaussian_filter(free, (3, 2), mode=("nearest", "wrap"))
        reach = np.maximum(free, 0.6 * reach)
    return Wall(centres, directions, reach)


def draw_calcium(walls: Sequence[Wall], volume: float, rng: np.random.Generator) -> Deposits:
    """Deposits that a thin-slice scan shows as about ``volume`` mm^3 above 130 HU.

    The volume is shared unevenly between the walls. Little calcium comes as specks, more as arcs
    and plates, and much as rings.
    """
    shares = rng.dirichlet(np.full(len(walls), 0.7 + volume / 40))
    thin = rng.random() < 0.5  # medial calcium is thin and circular, intimal calcium lumpy
    return Deposits.join(
        _calcify(wall, volume * share, thin, rng)
        for wall, share in zip(walls, shares, strict=True)
        if volume * share > 0.2
    )


def draw_decoys(walls: Sequence[Wall], rng: np.random.Generator) -> Deposits:
    """Calcium that is not in the carotids: in dura, in other arteries and in glands."""

    def near(*point: float, by: float = 2.0) -> np.ndarray:
        return np.asarray(point) + rng.normal(0, by, 3)

    def other_artery(*course: np.ndarray) -> Deposits:
        wall = fit_wall(np.array(course), np.full(len(course), rng.uniform(1.3, 2.0)))
        return _calcify(wall, rng.uniform(3, 50), False, rng)

    parts = []
    for x in (-1, 1):
        if rng.random() < 0.5:  # petroclinoid ligament
            parts.append(draw_strand(near(8 * x, 12, 3), near(16 * x, 24, -2, by=3), rng))
        if rng.random() < 0.2:  # interclinoid ligament
            parts.append(draw_strand(near(13 * x, 2, 8), near(7 * x, 9, 6), rng))
        if rng.random() < 0.3:  # edge of the tentorium
            parts.append(draw_strand(near(19 * x, 10, 4), near(21 * x, 30, 4, by=3), rng))
        if rng.random() < 0.25:  # vertebral artery
            parts.append(
                other_artery(near(10 * x, 36, -42), near(6 * x, 30, -32), near(0, 25, -22))
            )
    if rng.random() < 0.2:  # basilar artery
        parts.append(other_artery(near(0, 25, -20), near(0, 20, -8, by=3), near(0, 17, 6)))
    if rng.random() < 0.6:  # pineal gland
        pineal = near(0, 48, 24)
        parts.append(draw_strand(pineal, pineal + rng.normal(0, 2, 3), rng, width=1.5))
    return keep_clear(Deposits.join(parts), walls, 2.0)


def draw_strand(
    start: np.ndarray, end: np.ndarray, rng: np.random.Generator, width: float = 0.5
) -> Deposits:
    """A bent, broken strand about ``width`` mm in radius, such as a ligament or a bony spur."""
    length = float(np.linalg.norm(end - start))
    along = rng.random(60 + int(40 * length))
    bend = np.outer(along * (1 - along), rng.normal(0, 0.2 * length, 3))
    radius = width * rng.uniform(0.6, 1.6)
    scatter = rng.normal(0, radius * rng.uniform(0.3, 0.9, 3), (len(along), 3))
    lumps = np.interp(along, np.linspace(0, 1, 7), rng.normal(1, 0.8, 7)).clip(0)
    mass = rng.uniform(500, 1200) * np.pi * radius**2 * (length + radius) / len(along)
    return Deposits(start + np.outer(along, end - start) + bend + scatter, mass * lumps)


def keep_clear(deposits: Deposits, walls: Sequence[Wall], gap: float) -> Deposits:
    """The part of the deposits that lies more than ``gap`` mm outside every wall."""
    keep = np.all([wall.clearance(deposits.points) > gap for wall in walls], axis=0)
    return Deposits(deposits.points[keep], deposits.mass[keep])


def label_calcium(
    scan: np.ndarray, calcium: np.ndarray, rest: np.ndarray, threshold: float = THRESHOLD
) -> np.ndarray:
    """The reference: voxels strictly above 130 HU that owe more to calcium than to bone.

    ``calcium`` and ``rest`` are the two parts of the ``scan``, blurred but without noise.
    """
    return (scan > threshold) & (calcium > np.maximum(rest - SOFT_TISSUE, 30))


def _calcify(wall: Wall, volume: float, thin: bool, rng: np.random.Generator) -> Deposits:
    """Flood a random landscape on the wall until the deposits would show as ``volume``."""
    shape = wall.radii.shape

    def landscape(along: float, around: float) -> np.ndarray:
        field = ndimage.gaussian_filter(
            rng.normal(size=shape), (along / _STEP, around / _STEP), mode="wrap"
        )
        return (field - field.mean()) / field.std()

    around = rng.uniform(1.2, 4.0) if thin else rng.uniform(0.8, 2.0)
    height = landscape(rng.uniform(0.9, 3.0), around) + rng.uniform(0.1, 0.6) * landscape(0.6, 0.6)
    height += 1.5 * np.interp(np.linspace(0, 1, shape[0]), *_READINESS)[:, None]
    limit = (rng.uniform(0.3, 0.7) if thin else rng.uniform(0.6, 1.5)) * (1 + volume / 500)
    limit = np.minimum(limit * np.exp(0.3 * landscape(1.2, 1.2)), 0.75 * wall.radii)
    density = rng.uniform(550, 1300) * np.exp(0.15 * landscape(1.0, 1.0))
    edge = rng.uniform(0.1, 0.7)
    area = _STEP * 2 * np.pi * (wall.radii - limit / 2) / _ANGLES

    low, high = height.min() - edge, height.max()
    for _ in range(12):
        level = (low + high) / 2
        thickness = limit * np.sqrt(((height - level) / edge).clip(0, 1))
        if (_apparent_thickness(thickness, density) * area).sum() > volume:
            low = level
        else:
            high = level

    place, angle = np.nonzero(thickness)
    depth = np.outer([1 / 6, 1 / 2, 5 / 6], thickness[place, angle])
    points = wall.centres[place] + (
        (wall.radii[place, angle] - depth)[..., None] * wall.directions[place, angle]
    )
    return Deposits(
        points.reshape(-1, 3), np.tile((thickness * density * area)[place, angle] / 3, 3)
    )


def _apparent_thickness(thickness: np.ndarray, density: np.ndarray) -> np.ndarray:
    """How thick a sheet looks above 130 HU: the width of its Gaussian profile at that level."""
    mass = ndimage.gaussian_filter(thickness * density, _NOMINAL_BLUR / _STEP, mode="wrap")
    sigma = np.sqrt(_NOMINAL_BLUR**2 + thickness**2 / 12)
    peak = mass / (sigma * np.sqrt(2 * np.pi)) / (THRESHOLD - SOFT_TISSUE)
    return 2 * sigma * np.sqrt(2 * np.log(np.maximum(peak, 1)))


def _even_steps(
    points: np.ndarray, radii: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    at = np.linspace(0, along[-1], max(round(along[-1] / step), 2) + 1)
    return CubicSpline(along, points, bc_type="natural")(at), np.interp(at, along, radii)


def _directions(centres: np.ndarray, count: int) -> np.ndarray:
    """Unit vectors round the centreline, carried along it without twisting."""
    tangents = np.gradient(centres, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    normals = np.empty_like(tangents)
    normal = np.eye(3)[np.abs(tangents[0]).argmin()]
    for place, tangent in enumerate(tangents):
        normal = normal - (normal @ tangent) * tangent
        normals[place] = normal = normal / np.sqrt(normal @ normal)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return np.cos(angles) * normals[:, None] + np.sin(angles) * np.cross(tangents, normals)[:, None]


def _free_length(
    head: Image, centres: np.ndarray, directions: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """How far each ray runs, up to the radius, before it meets bone or air."""
    steps = np.linspace(0.3, 1, 8)
    lengths = radius[:, None, None, None] * steps[:, None]
    at = head.grid.to_indices(centres[:, None, None] + lengths * directions[:, :, None])
    values = ndimage.map_coordinates(head.array, np.moveaxis(at, -1, 0), order=1, mode="nearest")
    free = ((values < 250) & (values > -150)).cumprod(axis=-1).sum(axis=-1)
    return radius[:, None] * (0.2 + 0.1 * free)
