"""Vessels as voxels: how much of each is flowing blood, and when the contrast gets there."""

from dataclasses import dataclass, field

import numpy as np
from numba import njit

from neurovasc.image import Grid, transform_points
from neurovasc.simulate.vessels.contrast import LateFlow
from neurovasc.simulate.vessels.tree import VesselTree


@dataclass(frozen=True, eq=False)
class Lumen:
    """Arrays on one grid."""

    #: The share of the voxel that lies in a vessel.
    fraction: np.ndarray
    #: These describe that vessel, as in :class:`~neurovasc.simulate.vessels.tree.VesselTree`.
    phase: np.ndarray
    strength: np.ndarray
    #: The voxels that fill late, if any do, and how they fill.
    late: np.ndarray | None = None
    late_flow: LateFlow = field(default_factory=LateFlow)


def draw_lumen(tree: VesselTree, grid: Grid, pose: np.ndarray | None = None) -> Lumen:
    """Sample the tree 27 times in each voxel. ``pose`` takes grid points to the tree's frame."""
    points = tree.points if pose is None else transform_points(np.linalg.inv(pose), tree.points)
    hits, owner = np.zeros((2, *grid.shape), np.uint32)
    nodes = tree.radii, tree.parents, tree.strengths
    _draw(grid.to_indices(points) * grid.spacing, *nodes, grid.spacing, hits, owner)
    inside = np.flatnonzero(hits)

    def of_owner(values: np.ndarray, kind: type) -> np.ndarray:
        array: np.ndarray = np.zeros(grid.shape, kind)
        array.ravel()[inside] = values[owner.ravel()[inside]]
        return array

    return Lumen(
        np.bitwise_count(hits) / np.float32(27),
        of_owner(tree.phases, np.float32),
        of_owner(tree.strengths, np.float32),
        of_owner(tree.late, bool) if tree.late.any() else None,
        tree.late_flow,
    )


@njit(cache=True, inline="always")
def _outside(z: float, y: float, x: float, axis: tuple[float, ...]) -> float:
    """Distance to the surface of a tapering capsule that starts at the origin."""
    dz, dy, dx, square, radius, growth = axis
    t = min(max((z * dz + y * dy + x * dx) / square, 0.0), 1.0)
    return np.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2) - radius - t * growth


@njit(cache=True, fastmath=True)
def _draw(
    points: np.ndarray,
    radii: np.ndarray,
    parents: np.ndarray,
    strengths: np.ndarray,
    spacing: np.ndarray,
    hits: np.ndarray,
    owner: np.ndarray,
) -> None:
    """Set a bit of ``hits`` for each of a voxel's 27 points in a vessel, and note its node."""
    full, margin = (1 << 27) - 1, np.sqrt((spacing**2).sum()) / 3
    hz, hy, hx = spacing
    for node in range(len(points)):
        if strengths[node] == 0:
            continue
        a, b = points[node], points[parents[node]]
        # A branch keeps its own width up to the wider vessel that it leaves.
        growth = min(radii[parents[node]] - radii[node], 0.1)
        d = b - a
        axis = (d[0], d[1], d[2], (d * d).sum() + 1e-9, radii[node], growth)
        reach = radii[node] + 0.1 + margin
        low = np.ceil((np.minimum(a, b) - reach) / spacing).astype(np.int64)
        high = np.floor((np.maximum(a, b) + reach) / spacing).astype(np.int64) + 1
        for k in range(max(low[0], 0), min(high[0], hits.shape[0])):
            for j in range(max(low[1], 0), min(high[1], hits.shape[1])):
                for i in range(max(low[2], 0), min(high[2], hits.shape[2])):
                    z, y, x = k * hz - a[0], j * hy - a[1], i * hx - a[2]
                    distance = _outside(z, y, x, axis)
                    if distance > margin or hits[k, j, i] == full:
                        continue
                    inside = full
                    if distance > -margin:
                        inside = 0
                        for bit in range(27):
                            u, v, w = (bit // 9 - 1) / 3, (bit // 3 % 3 - 1) / 3, (bit % 3 - 1) / 3
                            inside |= (
                                _outside(z + u * hz, y + v * hy, x + w * hx, axis) < 0
                            ) << bit
                    if inside:
                        hits[k, j, i] |= inside
                        owner[k, j, i] = node
