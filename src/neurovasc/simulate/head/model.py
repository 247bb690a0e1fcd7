"""A procedural head: seeded, in millimetres, and drawn on any grid.

The mean head (see :mod:`neurovasc.simulate.head.anatomy`) is the reference that scans are aligned
to. A seed changes its proportions, moves and resizes every structure on each side apart, bends the
carotids, and draws the bone's thickness, density, spurs and aeration.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from neurovasc.image import Grid, Image
from neurovasc.simulate.head.anatomy import MEAN_CAROTID, Parts, Role, mean_parts, vault_table
from neurovasc.simulate.head.render import ARTERY, NOISE_SIZE, Tissue, draw, pack, to_mean

_JAW_HINGE = np.array([0.0, 11.0, -25.0])
_SIDES = {"left": np.array([1, 1, 1]), "right": np.array([-1, 1, 1])}


@dataclass(frozen=True, eq=False)
class Carotid:
    """One internal carotid artery in the head frame, from the petrous segment up."""

    #: The twelve points that correspond to those of ``MEAN_CAROTID``.
    landmarks: np.ndarray
    #: A spline through them, about every 0.5 mm.
    points: np.ndarray
    #: The artery's radius at each point, in mm.
    radii: np.ndarray

    @classmethod
    def through(cls, landmarks: np.ndarray, radius: float = 2.3) -> "Carotid":
        """An artery that narrows from ``radius`` to four fifths of it above the siphon."""
        along = np.r_[0, np.linalg.norm(np.diff(landmarks, axis=0), axis=1).cumsum()]
        steps = np.linspace(0, along[-1], round(along[-1] / 0.5) + 1)
        radii = radius * np.interp(steps, along[[0, 7, -1]], [1.05, 1.0, 0.8])
        return cls(landmarks, CubicSpline(along, landmarks, bc_type="natural")(steps), radii)


@dataclass(frozen=True, eq=False)
class Head:
    """One head. ``pose`` (4 x 4) always takes the points of a grid to the head frame."""

    carotids: dict[str, Carotid]
    parts: Parts
    tissue: Tissue
    #: A polynomial of second order (3 x 9) from this head's points to the mean head's.
    warp: np.ndarray
    noise: np.ndarray

    def render(self, grid: Grid, pose: np.ndarray | None = None, jaw: float = 0.0) -> Image:
        """HU before the scanner's blur and noise, with the mouth opened by ``jaw`` degrees."""
        return self.render_with_cavity(grid, pose, jaw)[0]

    def cavity(self, grid: Grid, pose: np.ndarray | None = None) -> Image:
        """The cranial cavity, down to the foramen magnum."""
        return self.render_with_cavity(grid, pose)[1]

    def render_with_cavity(
        self, grid: Grid, pose: np.ndarray | None = None, jaw: float = 0.0
    ) -> tuple[Image, Image]:
        """Both pictures for the price of one."""
        hinge = np.eye(4)
        hinge[:3, :3] = Rotation.from_euler("x", -jaw, degrees=True).as_matrix()
        hinge[:3, 3] = _JAW_HINGE - hinge[:3, :3] @ _JAW_HINGE
        arteries = np.vstack([_segments(carotid) for carotid in self.carotids.values()])
        hu, cavity = np.empty(grid.shape, np.float32), np.empty(grid.shape, bool)
        draw(
            hu,
            cavity,
            np.ascontiguousarray(grid.affine if pose is None else pose @ grid.affine),
            float(np.median(grid.spacing)),
            self.warp,
            hinge,
            np.r_[self.parts.roles, np.full(len(arteries), ARTERY)],
            pack(np.vstack([self.parts.shapes, arteries])),
            vault_table(),
            self.noise,
            self.tissue,
        )
        return Image(hu, grid), Image(cavity, grid)

    def place(self, points: np.ndarray) -> np.ndarray:
        """Where points ``(..., 3)`` of the mean head lie in this head."""
        target = np.array(points, float).reshape(-1, 3)
        found = target.copy()
        for _ in range(20):
            found += target - to_mean(self.warp, found)
        return found.reshape(np.shape(points))


def make_head(seed: int | None = None) -> Head:
    """The head with this seed, or the mean head for None."""
    rng = np.random.default_rng(0 if seed is None else seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(NOISE_SIZE,) * 3), 1.0, mode="wrap")
    mean = Head(
        {side: Carotid.through(MEAN_CAROTID * flip) for side, flip in _SIDES.items()},
        mean_parts().both_sides(),
        Tissue(),
        np.eye(3, 9),
        noise / noise.std(),
    )
    if seed is None:
        return mean
    head = replace(mean, tissue=_draw_tissue(rng), warp=_draw_warp(rng))
    courses = _draw_courses(rng)
    radius = rng.uniform(1.9, 2.7)
    carotids = {
        side: Carotid.through(head.place(course), radius * rng.uniform(0.93, 1.07))
        for side, course in courses.items()
    }
    return replace(head, carotids=carotids, parts=_draw_parts(mean.parts, courses, rng))


def reference_image() -> Image:
    """The mean head at 1.5 mm, from the palate to the vertex: what scans are aligned to."""
    image = make_head().render(Grid.axial((116, 148, 116), 1.5, (0, 16, 28)))
    return image.with_array(np.rint(image.array).astype(np.int16))


def make_atlases(count: int) -> list[tuple[Image, Image]]:
    """Pairs of a head (HU) and its cavity at 2 mm. The first is the mean head."""
    grid = Grid.axial((92, 116, 92), 2.0, (0, 18, 32))
    # Far from the small seeds that simulated cohorts use: no test case is its own atlas.
    seeds = [None, *range(2**40, 2**40 + count - 1)]
    pairs = (make_head(seed).render_with_cavity(grid) for seed in seeds[:count])
    return [(hu.with_array(np.rint(hu.array).astype(np.int16)), mask) for hu, mask in pairs]


def _segments(carotid: Carotid) -> np.ndarray:
    keep = np.linspace(0, len(carotid.points) - 1, 20).round().astype(int)
    points, radii = carotid.points[keep], carotid.radii[keep]
    return np.c_[points[:-1], points[1:], np.tile(radii[:-1, None], 3), radii[1:] / radii[:-1]]


def _draw_warp(rng: np.random.Generator) -> np.ndarray:
    # The measured heads are narrow and on the small side, so the draw leans to wider ones.
    size = np.exp(rng.normal(0.01, 0.025) + rng.normal([0.02, -0.01, 0], [0.035, 0.03, 0.03]))
    shear = np.triu(rng.normal(0, 0.012, (3, 3)), 1)
    bend = rng.normal(0, 1.3e-4, (3, 6))
    return np.c_[np.diag(1 / size) + shear + shear.T, bend]


def _draw_tissue(rng: np.random.Generator) -> Tissue:
    return Tissue(
        cortex_hu=rng.uniform(1000, 1650),
        base_marrow_hu=rng.uniform(120, 520),
        vault_marrow_hu=rng.uniform(500, 1150),
        cortex_mm=rng.uniform(0.6, 1.4),
        skull=rng.uniform(0.75, 1.25),
        scalp=rng.uniform(0.7, 1.4),
        wall_mm=rng.uniform(0.45, 1.2),
        gap_mm=rng.uniform(0.1, 0.9),
        fluid_mm=rng.uniform(0.5, 3.0),
        roughness=rng.uniform(0.6, 1.5),
        secretion_y=rng.uniform(-25, 5) if rng.random() < 0.12 else 200.0,
        lining_mm=rng.uniform(0.5, 3) if rng.random() < 0.2 else 0.0,
    )


def _draw_courses(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Landmarks in the mean head: a smooth change that both sides share, and one of their own."""

    def change(size: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter1d(rng.normal(size=(24, 3)), 1.5, axis=0)[6:18]
        return size * smooth / 0.43  # the SD that this filter leaves of unit noise

    shared = MEAN_CAROTID + change(1.0) + [rng.normal(0.3, 0.9), 0, 0]
    courses = {side: shared + change(0.7) for side in _SIDES}
    for course in courses.values():
        course[:, 0] = np.maximum(course[:, 0], 5.5)
    return {side: course * _SIDES[side] for side, course in courses.items()}


def _draw_parts(mean: Parts, courses: dict[str, np.ndarray], rng: np.random.Generator) -> Parts:
    shapes = mean.shapes.copy()
    count = len(shapes)
    shapes[:, :6] += rng.normal(0, 0.5, (count, 6)) + np.tile(rng.normal(0, 0.4, (count, 3)), 2)
    spread = np.where(np.isin(mean.roles, [Role.SKIN, Role.ORBIT, Role.EYE]), 0.025, 0.09)[:, None]
    shapes[:, 6:9] *= np.exp(spread * rng.normal(size=(count, 3)))
    for name, low, high in [
        ("sphenoid sinus", 0.6, 1.2),
        ("frontal sinus", 0.4, 1.15),
        ("mastoid cells", 0.6, 1.1),
        ("anterior clinoid", 0.8, 1.3),
        ("posterior clinoid", 0.7, 1.5),
        ("frontal horn", 0.7, 1.7),
        ("ventricle body", 0.7, 1.7),
    ]:
        shapes[mean.names == name, 6:9] *= rng.uniform(low, high)
    # However far it spreads, the sphenoid sinus stays under the floor of the skull.
    sinus = mean.names == "sphenoid sinus"
    shapes[sinus, 6:9] = np.minimum(shapes[sinus, 6:9], mean.shapes[sinus, 6:9] * [1.3, 1.15, 1.03])

    extra: list[tuple[str, Role, list[float]]] = []
    for side, course in courses.items():
        flip = _SIDES[side]
        if rng.random() < 0.3:
            ends = np.array([[8, -8, -12], [rng.uniform(14, 26), -6, -16]]) * flip
            extra.append(("lateral recess", Role.SINUS, [*ends.ravel(), 6, 6, 5, 0.7]))
        if rng.random() < 0.2:
            ends = np.array([[14.5, -2, 5], [6.5, 7.5, 4] if rng.random() < 0.4 else [6, -2, 0]])
            ends = ends * flip
            extra.append(("clinoid bridge", Role.PROCESS, [*ends.ravel(), 1.1, 1.1, 1.1, 1]))
        # Spurs and thickenings grow from the sphenoid towards the artery, which then grooves them.
        for _ in range(rng.poisson(2.5)):
            tip = course[rng.integers(2, 8)]
            root = tip + np.array([-4, -1, -3.5]) * flip + rng.normal(0, 1, 3)
            tip = (root + tip) / 2 + rng.normal(0, 1.5, 3)
            radii = rng.uniform(1.0, 2.6, 3)
            extra.append(("spur", Role.PROCESS, [*root, *tip, *radii, rng.uniform(0.4, 1)]))
    return Parts(
        np.array([*mean.names, *(name for name, _, _ in extra)]),
        np.array([*mean.roles, *(role for _, role, _ in extra)]),
        np.vstack([shapes, *(shape for _, _, shape in extra)]),
    )
