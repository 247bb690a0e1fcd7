"""Cerebral arteries and veins, 0.5 to 8 mm across, grown in a procedural head.

The named trunks follow textbook courses. The branches grow from the nearest vessel towards random
places on the brain's surface, in its fissure and in its depth, and are as wide as the number of
places that they serve. All coordinates are in the head frame.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from neurovasc.image import Grid
from neurovasc.simulate.head.anatomy import VAULT_CENTRE
from neurovasc.simulate.head.model import Head
from neurovasc.simulate.vessels.contrast import LateFlow, draw_late_flow

_STEP_MM = 1.2
_CLOT_NODES = 8
_THINNEST, _WIDEST = 0.25, 4.0  # radii


@dataclass(frozen=True, eq=False)
class VesselTree:
    """Nodes about a millimetre apart. Each is joined to its parent, which comes before it."""

    points: np.ndarray
    radii: np.ndarray
    #: The first node of a trunk without a parent is its own.
    parents: np.ndarray
    #: See :data:`~neurovasc.simulate.vessels.contrast.MAX_PHASE`.
    phases: np.ndarray
    #: The share of the full enhancement that arrives; 0 in a clot.
    strengths: np.ndarray
    veins: np.ndarray
    #: Where an aneurysm may sit: the ends of the carotids and of the basilar artery.
    forks: np.ndarray
    #: The nodes that fill late, because they lie beyond a clot, and how they fill.
    late: np.ndarray
    late_flow: LateFlow


class _Growth:
    """A tree under construction, and the cavity that bounds it."""

    def __init__(self, head: Head, rng: np.random.Generator) -> None:
        self.head, self.rng = head, rng
        self.grid = Grid.axial((64, 76, 60), 3.0, (0, 20, 30))
        inside = head.cavity(self.grid).array
        depth = ndimage.distance_transform_edt(inside, 3) - ndimage.distance_transform_edt(
            ~inside, 3
        )
        self.depths = ndimage.gaussian_filter(depth - np.where(inside, 1.5, -1.5), 0.7)
        self.points, self.radii = np.empty((0, 3)), np.empty(0)
        self.parents, self.veins = np.empty(0, int), np.empty(0, bool)
        self.sprouts = np.empty(0, bool)

    def depth(self, points: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(
            self.depths, self.grid.to_indices(points).T, order=1, mode="nearest"
        )

    def under_skull(self, directions: np.ndarray, depth: float | np.ndarray) -> np.ndarray:
        """The points at ``depth`` below the inner table, seen from the middle of the vault."""
        directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        rays = VAULT_CENTRE + directions[:, None] * np.arange(10, 110, 0.5)[:, None]
        depths = self.depth(rays.reshape(-1, 3)).reshape(rays.shape[:2])
        return rays[np.arange(len(rays)), (depths < np.reshape(depth, (-1, 1))).argmax(axis=1)]

    def course(self, waypoints: np.ndarray, winding: float) -> np.ndarray:
        """A smooth line through the waypoints that strays about ``winding`` mm between its ends."""
        along = np.r_[0, (np.linalg.norm(np.diff(waypoints, axis=0), axis=1) + 1e-3).cumsum()]
        steps = np.linspace(0, along[-1], max(3, round(along[-1] / _STEP_MM)))
        waves = self.rng.uniform(0.12, 0.5, (3, 3)) * steps[:, None, None]
        stray = np.sin(waves + self.rng.uniform(0, 7, (3, 3))).sum(axis=2)
        fade = np.minimum(np.minimum(steps, steps[::-1]) / 5, 1)[:, None]
        return CubicSpline(along, waypoints, bc_type="natural")(steps) + winding * stray * fade

    def add(
        self, points: np.ndarray, radii: np.ndarray, parent: int | None, vein: bool, sprouts: bool
    ) -> int:
        first, count = len(self.points), len(points)
        parents = np.r_[first if parent is None else parent, np.arange(first, first + count - 1)]
        self.points, self.radii = np.vstack([self.points, points]), np.r_[self.radii, radii]
        self.parents = np.r_[self.parents, parents]
        self.veins = np.r_[self.veins, np.full(count, vein)]
        self.sprouts = np.r_[self.sprouts, np.full(count, sprouts)]
        return first + count - 1

    def trunk(
        self,
        waypoints: list | np.ndarray,
        radii: tuple[float, float],
        parent: int | None = None,
        *,
        side: int = 1,
        vein: bool = False,
        sprouts: bool = True,
    ) -> int:
        """Add a vessel and return its last node. A list is in the mean head's left half."""
        if isinstance(waypoints, list):
            waypoints = self.head.place(np.array(waypoints) * [side, 1, 1])
            waypoints += self.rng.normal(0, 1, waypoints.shape)
        if parent is not None:
            waypoints = np.vstack([self.points[parent], waypoints])
        points = self.course(waypoints, 0.3 if vein or not sprouts else 0.7)
        widths = np.linspace(*radii, len(points)) * self.rng.uniform(0.75, 1.2)
        return self.add(points, widths, parent, vein, sprouts)

    def nearest(self, point: np.ndarray, vein: bool) -> int:
        distances = np.square(self.points - point).sum(axis=1)
        return int(np.where(self.sprouts & (self.veins == vein), distances, np.inf).argmin())

    def branches(self, count: int, vein: bool) -> None:
        directions = self.rng.normal(size=(count, 3))
        place = self.rng.choice(3, count, p=(0.65, 0.15, 0.2))  # surface, fissure, depth
        directions[place == 1, 0] *= 0.04
        depths = np.where(place == 0, self.rng.uniform(1, 6, count), self.rng.uniform(5, 30, count))
        for target in self.under_skull(directions, depths):
            parent = self.nearest(target, vein)
            points = self.course(
                np.array([self.points[parent], target]), self.rng.uniform(0.5, 1.6)
            )
            # Where the winding would enter the skull, the vessel runs along it instead.
            inward = VAULT_CENTRE - points
            push = np.clip(1 - self.depth(points), 0, np.arange(len(points)))
            points += inward * (push / np.linalg.norm(inward, axis=1))[:, None]
            self.add(points[1:], np.zeros(len(points) - 1), parent, vein, True)


def _arteries(tree: _Growth) -> tuple[list[int], list[int]]:
    """Add the arterial trunks; return the forks, and the ends of the middle cerebral stems."""
    rng, forks, stems = tree.rng, [], []
    for side, name in ((1, "left"), (-1, "right")):
        carotid = tree.head.carotids[name]
        neck = tree.head.place(
            np.array([[27, 16, -110], [24, 20, -60], [28, 20, -30]]) * [side, 1, 1]
        )
        below = tree.course(np.vstack([neck, carotid.points[0]]), 0.5)
        radii = np.r_[np.full(len(below), carotid.radii[0]), carotid.radii[2::2]]
        end = tree.add(np.vstack([below, carotid.points[2::2]]), 0.9 * radii, None, False, False)
        forks.append(tree.trunk([[14, 3, 13]], (1.8, 1.6), end, side=side, sprouts=False))
        stems.append(tree.trunk([[23, 1, 13], [33, 1, 13]], (1.5, 1.3), forks[-1], side=side))
        for course in (
            [[38, -4, 20], [40, -8, 32], [50, -12, 38], [50, -20, 52]],
            [[39, 6, 20], [39, 16, 34], [52, 20, 40], [53, 24, 60]],
            [[39, 12, 15], [41, 28, 26], [52, 42, 36], [48, 64, 48]],
        ):
            tree.trunk(course, (1.1, 0.55), stems[-1], side=side)
        anterior = [[3, -3, 15], [2, -14, 24], [2, -26, 38], [3, -14, 55], [3, 18, 62], [3, 50, 62]]
        tree.trunk(anterior, (1.2, 0.55), forks[-1], side=side)
        tree.trunk(
            [[14, -16, 2], [19, -32, 4], [16, -48, 8]], (0.6, 0.4), end, side=side, sprouts=False
        )
        scalp = [[40, 5, -100], [50, 8, -50], [64, 8, -15], [70, 2, 15], [66, -15, 45]]
        tree.trunk(scalp, (1.8, 0.5), side=side, sprouts=False)
        spine = [
            [15, 40, -110],
            [22, 42, -65],
            [26, 52, -50],
            [11, 46, -42],
            [6, 35, -33],
            [0, 28, -26],
        ]
        joint = tree.trunk(spine, (rng.uniform(1.2, 2.4), 1.5), side=side, sprouts=False)
        tree.trunk([[9, 36, -24], [12, 50, -28], [10, 66, -20]], (0.7, 0.45), joint, side=side)
    forks.append(tree.trunk([[0, 20, -10], [0, 15, 9]], (1.8, 1.5), joint, sprouts=False))
    for side, carotid_end in zip((1, -1), forks, strict=False):
        posterior = tree.trunk([[9, 15, 11]], (1.2, 1.1), forks[-1], side=side)
        tree.trunk([[19, 27, 12], [14, 48, 19], [8, 78, 26]], (1.1, 0.55), posterior, side=side)
        tree.trunk([[12, 20, 5], [15, 36, 6], [10, 55, 10]], (0.7, 0.4), forks[-1], side=side)
        if rng.random() < 0.6:
            tree.trunk(tree.points[[posterior]], (0.6, 0.6), carotid_end, sprouts=False)
    return forks, stems


def _veins(tree: _Growth) -> None:
    """Add the sinuses and deep veins, from the confluence outwards."""
    rng = tree.rng
    angles = np.radians(np.linspace(-28, 185, 14))
    arc = np.c_[rng.normal(0, 0.015, 14), np.cos(angles), np.sin(angles)]
    width = rng.uniform(2.4, 3.4)
    radii = np.linspace(width, 0.9, len(arc))
    confluence = len(tree.points)
    tree.trunk(tree.under_skull(arc, radii), (width, 0.9), vein=True)
    for side in (1, -1):
        # Two narrower channels along the skull make the sagittal sinus triangular.
        beside = tree.under_skull(arc, 0.45 * radii) + np.outer(radii, [0.75 * side, 0, 0])
        tree.trunk(beside, (0.5 * width, 0.4), vein=True, sprouts=False)
        wall = np.array([[22, 72, -40], [44, 54, -40], [52, 32, -45], [44, 24, -64]]) * [side, 1, 1]
        radius = rng.uniform(2.0, 3.6)
        sigmoid = tree.trunk(
            tree.under_skull(wall, radius), (radius, radius), confluence, vein=True
        )
        jugular = [[29, 32, -29], [31, 28, -50], [35, 24, -110]]
        tree.trunk(jugular, (radius, 1.1 * radius), sigmoid, side=side, vein=True, sprouts=False)
        # The cavernous sinus: small veins that wind round the carotid siphon.
        siphon = tree.head.carotids["left" if side > 0 else "right"].landmarks[3:8:2]
        for _ in range(rng.integers(0, 3)):
            beside = siphon + np.array([3.5 * side, 0, 0]) + rng.normal(0, 1.2, siphon.shape)
            tree.trunk(beside, (1.0, 0.7), vein=True, sprouts=False)
    galen = tree.trunk([[0, 68, 24], [0, 52, 34], [0, 44, 30]], (2.0, 1.8), confluence, vein=True)
    for side in (1, -1):
        tree.trunk([[3, 34, 35], [3, 20, 39], [4, 6, 36]], (1.1, 0.7), galen, side=side, vein=True)
        tree.trunk(
            [[14, 36, 22], [20, 22, 15], [18, 6, 16]], (1.0, 0.6), galen, side=side, vein=True
        )


def grow_tree(
    head: Head,
    rng: np.random.Generator,
    branches: int = 260,
    calibre: float = 1.0,
    occlusion: bool = False,
) -> VesselTree:
    """The vessels of ``head``; ``occlusion`` puts a clot in one middle cerebral artery."""
    tree = _Growth(head, rng)
    forks, stems = _arteries(tree)
    _veins(tree)
    tree.branches(round(0.55 * branches), vein=False)
    tree.branches(round(0.45 * branches), vein=True)

    count, parents = len(tree.points), tree.parents
    served = np.isin(np.arange(count), parents, invert=True).astype(float)
    for node in range(count - 1, 0, -1):
        served[parents[node]] += served[node] * (parents[node] != node)
    radii, travelled = tree.radii.copy(), np.zeros(count)
    # Murray's law, from twigs whose width differs from branch to branch.
    twig = rng.uniform(0.38, 0.6) * np.exp(0.2 * np.sin(np.arange(count) / 23) + 0.12 * tree.veins)
    clot = rng.choice(stems) - rng.integers(0, 8) if occlusion else -1
    beyond = np.full(count, -1)  # nodes since the clot
    for node, parent in enumerate(parents):
        if not radii[node]:
            radii[node] = min(twig[node] * served[node] ** (1 / 3), 1.03 * radii[parent], 1.8)
        travelled[node] = travelled[parent] + _STEP_MM
        beyond[node] = 0 if node == clot else beyond[parent] + (beyond[parent] >= 0)
    radii *= 1 + 0.07 * np.sin(np.arange(count) * 0.45)
    phases = np.where(
        tree.veins, np.maximum(1 - travelled / 900, 0.7), np.minimum(travelled / 900, 0.4)
    )
    late, late_flow = beyond >= _CLOT_NODES, draw_late_flow(rng)
    strengths = np.where((beyond < 0) | late, 1.0, 0.0)
    strengths *= 1 - rng.uniform(0, 0.3) * np.clip(1.5 - radii, 0, 1)
    radii = np.clip(calibre * radii, _THINNEST, _WIDEST)
    sites = tree.points[forks]
    return VesselTree(
        tree.points, radii, parents, phases, strengths, tree.veins, sites, late, late_flow
    )
