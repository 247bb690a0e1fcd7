"""Training boxes for the shipped calcium model, with far more variety than real scans have."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurovasc.icac.patches import Sample, lesion_emphasis
from neurovasc.icac.presets import CropSettings
from neurovasc.image import Grid, Image, bounding_box, resample, transform_points
from neurovasc.pretrained.icac_anatomy import SITE, draw_spurs, vary_arteries, vary_bone, warp
from neurovasc.pretrained.icac_heads import Anatomy, near_specks
from neurovasc.progress import track
from neurovasc.simulate.calcium import (
    THRESHOLD,
    Deposits,
    draw_calcium,
    draw_decoys,
    label_calcium,
)
from neurovasc.simulate.head import make_head
from neurovasc.simulate.scanner import Kernel, Protocol, add_noise, blur

#: A box round each siphon.
CROP = CropSettings(shape=(56, 56, 88), spacing=0.7, centre=(0, 4, -2), mirror=True)
#: Labels and loss weights are stored as whole numbers up to this.
FULL = 255

_GRID_BLUR = 0.25  # mm; what drawing on SITE costs


def draw_protocol(rng: np.random.Generator, thickness: float | None = None) -> Protocol:
    """Any clinical protocol. Thin slices and sharp kernels come with more noise."""
    thickness = thickness or float(np.exp(rng.uniform(np.log(0.5), np.log(5.8))))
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


def procedural_site(rng: np.random.Generator) -> Anatomy:
    """The skull base of a new procedural head."""
    head = make_head(int(rng.integers(2**41, 2**42)))
    carotids = [
        (c.landmarks, np.interp(range(12), (0, 7, 11), c.radii[[0, len(c.radii) // 2, -1]]))
        for c in (head.carotids["right"], head.carotids["left"])
    ]
    return Anatomy(head.render(SITE), carotids, np.full(3, _GRID_BLUR), np.zeros((0, 3)))


def draw_boxes(site: Anatomy, rng: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
    """One random scan of the site with new calcium, as its two boxes."""
    scene = _draw_scene(site, rng)
    # From the box to the scanner: how the patient lies. From the box to the site: how this head
    # differs from the mean one, and how far alignment errs.
    lying, misfit = np.eye(4), np.eye(4)
    lying[:3, :3] = _turn(rng.uniform(-1, 1, 3) * (28, 8, 10))
    stretch = np.exp(rng.normal(-0.02, 0.07, 3))
    misfit[:3, :3] = _turn(rng.normal(0, (6, 2.5, 2.5))) * stretch * (rng.choice([-1, 1]), 1, 1)
    misfit[:3, 3] = rng.normal(0, (1.2, 2.2, 2.2))

    grid = CROP.grid()
    corners = transform_points(lying, grid.to_points(list(product(*((0, n) for n in grid.shape)))))
    size = np.ptp(corners, axis=0)[::-1] + rng.uniform(2, 4, 3)
    fine = Grid.axial(np.ceil(size / 0.6), 0.6, corners.mean(axis=0) + rng.uniform(-1, 1, 3))
    parts = warp(scene, fine, misfit @ np.linalg.inv(lying), rng.uniform(0.3, 1.3), rng)

    protocol = draw_protocol(rng)
    rest, calcium, *specks = (blur(Image(part, fine), protocol) for part in parts)
    scan = add_noise(rest.with_array(rest.array + calcium.array), protocol, rng)
    counted = scan.array > THRESHOLD
    if specks:
        counted &= specks[0].array < 0.2
    reference = counted & label_calcium(scan.array, calcium.array, rest.array)
    aligned = (
        resample(scan.with_array(array.astype(np.float32)), grid, lying, fill=fill).array
        for array, fill in ((scan.array, 40), (reference, 0), (counted, 0))
    )
    for image, labels, mask in zip(*map(CROP.views, aligned), strict=True):
        yield {
            "image": image.round().astype(np.int16),
            "labels": (FULL * labels / mask.clip(1e-3)).round().astype(np.uint8),
            "mask": (FULL * mask).round().astype(np.uint8),
            "emphasis": lesion_emphasis(labels > 0.4).round().astype(np.uint8),
        }


def make_samples(folder: Path, site: Anatomy | None, scans: int, seed: list[int]) -> None:
    """Write two boxes for each of ``scans`` scans of the site, or of procedural heads for None."""
    rng = np.random.default_rng(seed)
    boxes: list[dict[str, np.ndarray]] = []
    for index in track(range(scans), f"Simulating {folder.name}"):
        if index % 3 == 0:
            head = procedural_site(rng) if site is None else site
        varied = vary_bone(head, rng) if rng.random() < (0.5 if site is None else 0.85) else head
        boxes += draw_boxes(varied, rng)
    partial = folder.with_name(f"{folder.name}.partial")
    partial.mkdir(parents=True, exist_ok=True)
    for name in Sample._fields[:4]:
        np.save(partial / f"{name}.npy", [box[name] for box in boxes])
    partial.rename(folder)


def read_samples(folder: Path) -> list[Sample]:
    """The boxes that :func:`make_samples` wrote, mapped from disk."""
    arrays = [np.load(folder / f"{name}.npy", mmap_mode="r") for name in Sample._fields[:4]]
    axes = CROP.axes()
    return [
        Sample(image, labels, mask, emphasis, np.argwhere(labels > FULL // 2)[::5], axes)
        for image, labels, mask, emphasis in zip(*arrays, strict=True)
    ]


def render_like(deposits: Deposits, head: Anatomy, factor: float = 1.0) -> np.ndarray:
    """Deposits with ``factor`` times the head's own blur, or sharpness would give them away."""
    grid = head.image.grid
    array = deposits.render(grid).array
    # Spreading points over a grid blurs by a sixth of a squared voxel already.
    sigma = factor * np.sqrt(np.maximum((head.blur / grid.spacing) ** 2 - 1 / 6, 0))
    near = bounding_box(array > 0, 4)
    array[near] = ndimage.gaussian_filter(array[near], sigma, truncate=3)
    return array


def sharpen(array: np.ndarray, head: Anatomy, amount: float) -> np.ndarray:
    """Undo the head's own blur, roughly so at an ``amount`` of 1: the scanner will blur again."""
    sigma, near = head.blur / head.image.grid.spacing, bounding_box(array != 0, 3)
    array = array.copy()
    array[near] += amount * (array[near] - ndimage.gaussian_filter(array[near], sigma, truncate=3))
    return array


def _draw_scene(site: Anatomy, rng: np.random.Generator) -> np.ndarray:
    """The head with its decoys, the carotid calcium and, if there are any, the suspected specks."""
    walls = vary_arteries(site, rng)
    volume = 0 if rng.random() < 0.12 else np.exp(rng.uniform(np.log(20), np.log(1500)))
    calcium = draw_calcium(walls, volume, rng)
    others = Deposits.join([draw_decoys(walls, rng), draw_spurs(site, walls, rng)])
    jitter, amount = rng.uniform(0.75, 1.15), rng.uniform(0.3, 2.2)
    rest = sharpen(site.image.array + render_like(others, site, jitter), site, amount)
    excess = sharpen(render_like(calcium, site, jitter), site, amount)
    specks = [near_specks(SITE, site.specks)] if len(site.specks) else []
    return np.array([rest.clip(-1024), excess, *specks], np.float32)


def _turn(degrees: np.ndarray) -> np.ndarray:
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
