"""The cranial cavity: multi-atlas registration, label fusion and a geodesic active contour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import SimpleITK as sitk
from pydantic import Field
from scipy import ndimage

from neurovasc.errors import InputError, RefusedError
from neurovasc.image import PADDING, Grid, Image, bounding_box, reorient, resample
from neurovasc.registration.fit import fit_affine
from neurovasc.registration.pyramid import tissue_maps, working_copy
from neurovasc.registration.search import COARSE, FINE, find_head, probes_of
from neurovasc.settings import Settings

Atlas = tuple[Image, Image]
_RIM = 4


class CavitySettings(Settings):
    """How the cavity is found."""

    #: The voxel size of the result, in mm.
    spacing: float = Field(default=2.0, gt=0)
    #: The contour starts this far inside the fused labels, in mm.
    margin: float = Field(default=4.0, ge=0)
    #: The HU at which the contour slows to half its speed. Outside the fused labels it is low,
    #: so that thin bone holds; inside it is high, so that contrast in the dural sinuses does not.
    edge_hu: tuple[float, float] = (200.0, 450.0)
    #: The weight of smoothness against growth.
    curvature: float = Field(default=1.5, ge=0)
    iterations: int = Field(default=50, ge=0)
    #: A scan whose best atlas correlates less than this is refused.
    min_correlation: float = 0.55


@dataclass(frozen=True, eq=False)
class CavitySteps:
    """The cavity, and the pictures on the way to it."""

    #: The weighted share of atlases that put each voxel in the cavity.
    votes: Image
    #: How fast the contour may move, from 0 at bone and air to 1.
    speed: Image
    cavity: Image


def find_cavity(
    image: Image, atlases: Sequence[Atlas], settings: CavitySettings | None = None
) -> Image:
    """The cavity of a CT, with or without contrast, on a coarse grid that covers the scan.

    Each atlas is a head in HU and its cavity, upright and in any position.
    """
    return trace_cavity(image, atlases, settings).cavity


def trace_cavity(
    image: Image, atlases: Sequence[Atlas], settings: CavitySettings | None = None
) -> CavitySteps:
    """:func:`find_cavity`, with its intermediate pictures."""
    settings = settings or CavitySettings()
    coarse = working_copy(image)
    grid = reorient(image).grid.with_spacing(settings.spacing)
    votes = fuse_labels(coarse, atlases, grid, settings)
    box = bounding_box(votes.array > 0.5, int(16 / settings.spacing))
    speed, cavity = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, bool)
    if box[0].stop:
        hu = resample(coarse, grid.crop(box), fill=PADDING)
        speed[box], cavity[box] = _refine(hu, votes.array[box] > 0.5, settings)
    if not cavity.any():
        raise RefusedError("The scan holds no cranial cavity. Give a CT that covers the brain.")
    return CavitySteps(votes, Image(speed, grid), Image(cavity, grid))


def fuse_labels(
    coarse: Image, atlases: Sequence[Atlas], grid: Grid, settings: CavitySettings
) -> Image:
    """Register each atlas to a ``working_copy``, and average their labels by how well they fit."""
    if not atlases:
        raise InputError("No atlas was given. Give at least one head with its cavity mask.")
    first, *others = (_centred(*atlas) for atlas in atlases)
    found = find_head(coarse, first[0])
    if found.correlation < settings.min_correlation + 0.2:
        found = max(found, find_head(coarse, first[0], wide=True), key=lambda fit: fit.merit)
    broad, fine = tissue_maps(coarse, COARSE), tissue_maps(coarse, FINE)
    fits = []
    for head, _ in (first, *others):
        probes = probes_of(head)
        start = fit_affine(probes.coarse, broad, found.transform, 12, 2.0).transform
        fits.append(fit_affine(probes.fine, fine, start, 12, 0.7))
    correlations = np.array([fit.correlation for fit in fits])
    if correlations.max() < settings.min_correlation:
        raise RefusedError(
            f"No head was found: the best atlas correlates {correlations.max():.2f} with the scan, "
            f"and {settings.min_correlation:.2f} is needed. Give a CT of an adult head whose "
            "orientation is recorded correctly, or give a cavity mask."
        )
    weights = 1 / np.maximum(1 - correlations, 0.01) ** 2
    votes = np.zeros(grid.shape, np.float32)
    for (_, mask), fit, weight in zip((first, *others), fits, weights / weights.sum(), strict=True):
        label = mask.with_array(mask.array.astype(np.float32))
        votes += weight * resample(label, grid, np.linalg.inv(fit.transform)).array
    return Image(votes, grid)


@lru_cache(maxsize=16)
def _centred(head: Image, mask: Image) -> Atlas:
    """The atlas moved so that its origin lies near the sella, as the search needs."""
    if not mask.array.any():
        raise InputError("An atlas has an empty cavity mask. Draw its cavity, or leave it out.")
    shift = np.eye(4)
    shift[:3, 3] = (0, 26, 33) - mask.grid.to_points(np.argwhere(mask.array).mean(axis=0))
    head, mask = (Image(i.array, Grid(i.grid.shape, shift @ i.grid.affine)) for i in (head, mask))
    return head, mask


def _refine(
    hu: Image, fused: np.ndarray, settings: CavitySettings
) -> tuple[np.ndarray, np.ndarray]:
    """Grow a contour from inside the fused labels until bone stops it; also return its speed."""
    # Distances to real borders only: where a slab cuts the cavity there is none.
    depth = -_signed_distance(hu.with_array(fused))
    edge = np.interp(depth, (-3, 1), settings.edge_hu)
    soft = np.clip(1.5 - hu.array / edge, 0, 1) * np.clip(hu.array / 100 + 1.5, 0, 1)
    # Deep inside, what is bright is a vessel, a clip or calcium. Outside, the atlases alone close
    # the foramina, where no bone would.
    soft = np.maximum(soft, np.clip((depth - 2 * settings.margin) / 3, 0, 1))
    speed = (soft * np.clip(1 + depth / (3 * settings.margin + 1e-6), 0, 1)).astype(np.float32)
    # The seed keeps off marrow, which is no brighter than a vessel.
    brain = (np.abs(hu.array) < 120) | (depth > 2 * settings.margin + 3)
    seed = _largest(ndimage.binary_erosion(brain, border_value=1) & (depth > settings.margin))
    if not seed.any():
        return speed, seed
    contour = sitk.GeodesicActiveContourLevelSetImageFilter()
    contour.SetPropagationScaling(1.0)
    contour.SetCurvatureScaling(settings.curvature)
    contour.SetAdvectionScaling(0.3)
    contour.SetMaximumRMSError(0.0)
    contour.SetNumberOfIterations(settings.iterations)
    # ITK holds a contour still at the image's faces, which is where a slab cuts it: move them out.
    grid = Grid.axial([n + 2 * _RIM for n in seed.shape], hu.grid.spacing)
    start, pace = (Image(np.pad(array, _RIM, mode="edge"), grid) for array in (seed, speed))
    level = contour.Execute(start.with_array(_signed_distance(start)).to_sitk(), pace.to_sitk())
    inside = sitk.GetArrayFromImage(level)[(slice(_RIM, -_RIM),) * 3] < 0
    return speed, ndimage.binary_fill_holes(_largest(inside))


def _signed_distance(mask: Image) -> np.ndarray:
    """Millimetres to the mask's border, negative inside."""
    distance = sitk.SignedMaurerDistanceMap(mask.to_sitk(), False, False, True)
    return np.clip(sitk.GetArrayFromImage(distance), -99, 99) - np.float32(mask.grid.spacing[1] / 2)


def _largest(mask: np.ndarray) -> np.ndarray:
    """The largest component, and any a twentieth its size: a slab may cut the fossae apart."""
    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return (sizes > sizes.max() / 20)[labels]
