"""Scan a scene, with far more variety than real scans have. No two patches are the same."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from neurovasc.icac.settings import CropSettings
from neurovasc.icac.steps.align import smooth_for
from neurovasc.image import PADDING, Grid, Image, transform_points
from neurovasc.pretrained.recipes.calcium.anatomy import SITE, smooth_field
from neurovasc.pretrained.recipes.calcium.scenes import Scene
from neurovasc.simulate.artefacts import add_ghost, draw_streaks
from neurovasc.simulate.calcium.deposits import THRESHOLD, label_calcium
from neurovasc.simulate.scanner import Kernel, Protocol, add_noise, blur

_FINE = 0.6  # mm
# The size in mm and the scale of each part of a deformation.
_BENDS = ((1.8, 14), (0.75, 6), (0.22, 2.5))


class Patch(NamedTuple):
    """A part of the left siphon's box, as alignment would cut it from a scan."""

    image: np.ndarray
    #: The share of the counted part of each voxel that is calcium.
    labels: np.ndarray
    #: The share of each voxel that counts: above 130 HU, and not uncertain.
    mask: np.ndarray
    #: The head-frame coordinates along z, y and x, in mm.
    axes: list[np.ndarray]


def draw_protocol(rng: np.random.Generator, thickness: float) -> Protocol:
    """Any protocol with such slices. Thin slices and sharp kernels come with more noise."""
    kernels: list[Kernel] = ["soft", "soft", "medium", "medium", "sharp"]
    kernel = kernels[rng.integers(5)]
    noise = {"soft": 7, "medium": 11, "sharp": 28}[kernel] * np.exp(rng.normal(0, 0.4))
    return Protocol(
        pixel=rng.uniform(0.4, 0.6) if rng.random() < 0.8 else rng.uniform(0.6, 1.0),
        thickness=thickness,
        kernel=kernel,
        noise=noise / np.sqrt(thickness),
        step=max(0.45, thickness * rng.choice([0.5, 0.7, 1, 1, 1, 1, 1, 1.15])),
    )


def scan_patch(
    scene: Scene,
    crop: CropSettings,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    threshold: float = THRESHOLD,
) -> Patch:
    """Deform, pose and scan a scene, and cut a patch of ``shape`` from one of the crop's views."""
    # From the box to the scanner: how the patient lies. From the box to the site: how this head
    # differs from the mean one, and how far alignment errs.
    place, lying, misfit = rng.choice(scene.places), np.eye(4), np.eye(4)
    lying[:3, :3] = _turn(rng.uniform(-1, 1, 3) * (28, 8, 10))
    stretch = np.exp(rng.normal(-0.01, 0.07, 3)) * (np.copysign(1, place[0]), 1, 1)
    misfit[:3, :3] = _turn(rng.normal(0, (6, 2.5, 2.5))) * stretch
    misfit[:3, 3] = rng.normal(0, (1.2, 2.0, 2.0))

    view = crop.grid().crop(np.s_[:, :, crop.shape[2] // 2 :])
    middle = view.to_indices(transform_points(np.linalg.inv(misfit), place))
    corner = np.rint(middle - rng.uniform(0.1, 0.9, 3) * shape).astype(int)
    corner = corner.clip(0, np.subtract(view.shape, shape))
    box = tuple(slice(at, at + n) for at, n in zip(corner, shape, strict=True))
    grid = view.crop(box)

    protocol = _protocol_for(scene, rng)
    corners = transform_points(lying, grid.to_points(list(product(*((0, n - 1) for n in shape)))))
    size = np.ptp(corners, axis=0)[::-1] + np.array([1 + protocol.thickness, 1.5, 1.5])
    centre = corners.mean(axis=0) + rng.uniform(-0.5, 0.5, 3) * (0.5, 0.5, protocol.spacing[0])
    fine = Grid.axial(np.ceil(size / _FINE), _FINE, centre)
    parts = _warp(scene.parts, fine, misfit @ np.linalg.inv(lying), rng)

    rest, calcium, *uncertain = (blur(Image(part, fine), protocol) for part in parts)
    # The same bone is seen with its calcium denser, fainter and gone.
    excess = calcium.array * np.float32(np.exp(rng.normal(0, 0.22)) * (rng.random() > 0.22))
    base = rest.array + np.float32(rng.normal(0, 0.1)) * (rest.array - 60).clip(0)
    spoilt = _add_artefacts(rest.with_array(base + excess), rng)
    scan = add_noise(spoilt, protocol, rng)
    counted = scan.array > threshold
    if uncertain:
        counted &= uncertain[0].array < 150
    reference = counted & label_calcium(scan.array, excess, base, threshold)
    stack = np.stack([smooth_for(scan, crop.spacing).array, reference, counted], axis=-1)
    to_scan = np.linalg.inv(scan.grid.affine) @ lying @ grid.affine
    image, labels, mask = _sample(stack, to_scan, np.zeros((3, *shape), np.float32))
    if rng.random() < 0.04:  # a scan that ends inside the box
        height = transform_points(lying, grid.to_points(np.moveaxis(np.indices(shape), 0, -1)))
        beyond = rng.choice([-1, 1]) * (height[..., 2] + 4) > rng.uniform(13, 20)
        image[beyond], labels[beyond], mask[beyond] = PADDING, 0, 0
    axes = [axis[part] for axis, part in zip(crop.axes(), box, strict=True)]
    return Patch(image, labels / mask.clip(1e-3), mask, axes)


def _protocol_for(scene: Scene, rng: np.random.Generator) -> Protocol:
    """Any protocol. A scene from thick slices gets only the thickness that it lacks."""
    thickness = rng.uniform(0.5**0.5, 5.6**0.5) ** 2
    if scene.thickness < 2:
        return draw_protocol(rng, thickness)
    protocol = draw_protocol(rng, max(thickness, scene.thickness))
    lacking = max(np.sqrt(protocol.thickness**2 - scene.thickness**2), _FINE)
    return replace(protocol, thickness=lacking, step=lacking)


def _add_artefacts(scan: Image, rng: np.random.Generator) -> Image:
    """Now and then, the streaks of metal or the ghost of a moving head, in a run of slices."""
    first = rng.integers(scan.grid.shape[0])
    run = slice(first, first + 1 + int(rng.uniform(2, 20) / scan.grid.spacing[0]))
    if rng.random() < 0.12:
        scan.array[run] += draw_streaks(scan.grid, rng.uniform(15, 110), rng)
    if rng.random() < 0.1:
        shift = rng.normal(0, 1.5, 2) / scan.grid.spacing[1:]
        scan.array[run] = add_ghost(scan.array[run], shift, rng.uniform(0.15, 0.5))
    return scan


def _warp(parts: np.ndarray, grid: Grid, pose: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample a scene on ``grid`` through ``pose`` and a random deformation."""
    bends = _bends()
    corner = rng.integers(np.subtract(bends.shape[1:], grid.shape))
    z, y, x = (slice(at, at + n) for at, n in zip(corner, grid.shape, strict=True))
    strength = rng.choice([-1, 1], (3, 1, 1, 1)) * rng.uniform(0.3, 1.3) / SITE.spacing[0]
    shifts = bends[rng.permutation(3), z, y, x] * strength.astype(np.float32)
    return _sample(parts, np.linalg.inv(SITE.affine) @ pose @ grid.affine, shifts)


@cache
def _bends() -> np.ndarray:
    """One large deformation in mm; cutting a piece of it is quicker than drawing a new one."""
    grid, rng = Grid.axial((224, 224, 192), _FINE), np.random.default_rng(0)
    return np.array(
        [sum(size * smooth_field(grid, scale, rng) for size, scale in _BENDS) for _ in range(3)]
    )


def _turn(degrees: np.ndarray) -> np.ndarray:
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _sample(stack: np.ndarray, matrix: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Interpolate ``(z, y, x, n)`` linearly at ``matrix @ index + shifts``, to ``(n, z, y, x)``.

    scipy takes over ten times as long.
    """
    count, (_, depth, height, width) = stack.shape[3], shifts.shape
    result = np.empty((count, depth, height, width), np.float32)
    flat, m, one = stack.reshape(-1), matrix.astype(np.float32), np.float32(1)
    last = (np.array(stack.shape[:3]) - 1.001).astype(np.float32)
    dx = np.uint64(count)
    dy = dx * np.uint64(stack.shape[2])
    dz = dy * np.uint64(stack.shape[1])
    at, whole = np.empty((3, width), np.float32), np.empty((3, width), np.uint32)
    for i, j in np.ndindex(depth, height):
        for axis in range(3):
            start = np.float32(m[axis, 0] * i + m[axis, 1] * j + m[axis, 3])
            for k in range(width):
                value = start + m[axis, 2] * np.float32(k) + shifts[axis, i, j, k]
                value = min(max(value, np.float32(0)), last[axis])
                whole[axis, k] = value
                at[axis, k] = value - np.float32(whole[axis, k])
        for k in range(width):
            corner = whole[0, k] * dz + whole[1, k] * dy + whole[2, k] * dx
            z, y, x = at[0, k], at[1, k], at[2, k]
            for n in range(dx):
                total = np.float32(0)
                for step, weight in (
                    (n, (one - z) * (one - y)),
                    (n + dy, (one - z) * y),
                    (n + dz, z * (one - y)),
                    (n + dz + dy, z * y),
                ):
                    low = np.float32(flat[corner + step])
                    high = np.float32(flat[corner + step + dx])
                    total += weight * (low + x * (high - low))
                result[n, i, j, k] = total
    return result
