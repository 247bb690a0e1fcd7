"""How a head moves during a 4D scan."""

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from neurovasc.image import PADDING
from neurovasc.registration.interpolate import sample_plane, sample_points


def draw_motion(
    count: int, size_mm: float, tremor_mm: float, rng: np.random.Generator
) -> np.ndarray:
    """A drift with one jerk and a tremor, turning about the back of the head, where it rests."""
    steps = rng.normal(0, 0.3 / np.sqrt(count), (count, 6))
    steps[rng.integers(1, count)] += rng.normal(0, 0.3, 6)
    steps[0] = 0
    path, pivot = size_mm * steps.cumsum(axis=0), np.array([0, 80, 0])
    if tremor_mm:
        path[1:] += rng.normal(0, 0.4 * tremor_mm, (count - 1, 6))
    motion = np.tile(np.eye(4), (count, 1, 1))
    motion[:, :3, :3] = Rotation.from_rotvec(path[:, :3] / 80).as_matrix()
    motion[:, :3, 3] = path[:, 3:] + pivot - motion[:, :3, :3] @ pivot
    return motion


def move(scene: np.ndarray, matrix: np.ndarray, smeared: bool = False) -> np.ndarray:
    """The scene as seen through ``matrix`` (index to index), about as sharp as before.

    What enters the field is not known, so the outer voxels are continued. ``smeared`` keeps the
    blur of linear interpolation.
    """
    moved = np.empty_like(scene)
    for z, plane in enumerate(moved):
        sample_plane(scene, matrix, z, plane)
    unknown = np.flatnonzero(np.isnan(moved))
    at = np.column_stack(np.unravel_index(unknown, scene.shape)) @ matrix[:3, :3].T + matrix[:3, 3]
    nearest = np.clip(at, 0, np.array(scene.shape) - 1)
    moved.ravel()[unknown] = sample_points(scene, np.eye(4), nearest)
    return moved if smeared else _sharpen(moved, matrix)


@njit(cache=True, nogil=True, fastmath=True)
def _sharpen(moved: np.ndarray, m: np.ndarray) -> np.ndarray:
    """Undo the blur: a share f of the way between two voxels, its variance is f (1 - f)."""
    out, (nz, ny, nx) = np.empty_like(moved), moved.shape
    left, right = np.empty(nx, np.float32), np.empty(nx, np.float32)
    for z in range(nz):
        for y in range(ny):
            row, result = moved[z, y], out[z, y]
            for x in range(nx):  # assigning slices would take seconds to compile
                left[x], right[x], result[x] = row[max(x - 1, 0)], row[min(x + 1, nx - 1)], row[x]
            pairs = (
                (moved[max(z - 1, 0), y], moved[min(z + 1, nz - 1), y]),
                (moved[z, max(y - 1, 0)], moved[z, min(y + 1, ny - 1)]),
                (left, right),
            )
            for axis in range(3):
                before, after = pairs[axis]
                start = np.float32(m[axis, 0] * z + m[axis, 1] * y + m[axis, 3])
                step = np.float32(m[axis, 2])
                for x in range(nx):
                    f = start + step * np.float32(x)
                    f -= np.floor(f)
                    bend = np.float32(0.5) * (before[x] + after[x]) - row[x]
                    result[x] = max(result[x] - (f - f * f) * bend, np.float32(PADDING + 1))
    return out
