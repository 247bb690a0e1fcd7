"""Align a scan to the reference head, check the result, and crop round the carotids."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from neurovasc.errors import RefusedError
from neurovasc.icac.settings import PAPER_GRID, SEARCH, AlignSettings
from neurovasc.image import PADDING, Grid, Image, crop_round, resample, transform_points
from neurovasc.registration.elastix import register_affine
from neurovasc.registration.fit import Probe, fit_affine, make_probe
from neurovasc.registration.pyramid import BONE, shrink, tissue_maps, working_copy
from neurovasc.registration.search import find_head

# The central skull base, on which the alignment is finished and judged.
_BASE = Grid.axial((40, 64, 64), 1.5, (0, 3, -6))
_BASE_SIGMA = 1.5
# Where each carotid leaves the petrous bone, turns in the siphon, and ends: all must be scanned.
_COURSE = np.array([[x * side, y, z] for x, y, z in [(15, 11, -16), (13, -5, 0), (11, 2, 7)]
                    for side in (1, -1)])  # fmt: skip
# One resolution, with no smoothing and small steps, from a start that is already close.
_REFINEMENT: dict[str, object] = {
    "NumberOfResolutions": 1,
    "AutomaticTransformInitialization": "false",
    "FixedImagePyramid": "FixedShrinkingImagePyramid",
    "MovingImagePyramid": "MovingShrinkingImagePyramid",
    "ImageSampler": "RandomSparseMask",
    "NumberOfSpatialSamples": 2000,
    "MaximumStepLength": 0.2,
    "NumberOfSamplesForExactGradient": 5000,
    "NumberOfGradientMeasurements": 2,
    "FinalBSplineInterpolationOrder": 1,
}


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the reference lies in a scan."""

    #: 4 x 4, from the head frame to the scan's points.
    transform: np.ndarray
    #: The paper's check: the mean absolute difference from the reference in the scanned part of
    #: its crop. A wrong alignment can stay under the paper's 300 HU.
    error_hu: float
    #: Our check: the correlation with the reference's fine detail in the central skull base.
    score: float


def align_scan(scan: Image, reference: Image, settings: AlignSettings = SEARCH) -> Alignment:
    """Align ``scan`` to ``reference``, which lies in the head frame.

    Raises :class:`~neurovasc.errors.RefusedError` unless the alignment passes the checks of the
    ``settings``, and the scan covers both carotids.
    """
    coarse = working_copy(scan)
    if not (coarse.array > 200).any():
        raise RefusedError("The scan holds no bone. Give a CT of the head, in Hounsfield units.")
    problem = None
    for wide in (False, True) if settings.start == "search" else (False,):
        if settings.start == "search":
            transform = _search(coarse, reference, settings.iterations, wide)
        else:
            transform = register_as_paper(scan, reference, settings)
        alignment = judge_alignment(coarse, reference, transform)
        problem = find_problem(coarse, alignment, settings)
        if problem is None:
            return alignment
    raise RefusedError(
        f"{problem} Give a CT of an adult head that covers the skull base, from the petrous bones "
        "to above the sella, and whose orientation is recorded correctly."
    )


def register_as_paper(
    scan: Image, reference: Image, settings: AlignSettings, threaded: bool = False
) -> np.ndarray:
    """The transform from Elastix alone, unchecked: four resolutions from a single start."""
    moving = shrink(scan, 1.0)
    if settings.start == "grid":  # the paper's reference was itself a scan of the skull base
        reference = crop_round(reference, PAPER_GRID.corners, 0)
    start = np.eye(4)
    start[:3, 3] = moving.grid.centre - reference.grid.centre
    if settings.start == "mass":
        masses = [
            image.grid.to_points(ndimage.center_of_mass(image.array > 0))
            for image in (moving, reference)
        ]
        start[:2, 3] = (masses[0] - masses[1])[:2]
    moving = Image(moving.array, Grid(moving.grid.shape, np.linalg.inv(start) @ moving.grid.affine))
    changes: dict[str, object] = {
        "AutomaticTransformInitialization": "false",
        "RequiredRatioOfValidSamples": 0.05,  # a skull-base scan covers little of a whole head
    }
    found = register_affine(reference, moving, settings.iterations, changes, threaded)
    return start if found is None else start @ found


def _search(coarse: Image, reference: Image, iterations: int, wide: bool) -> np.ndarray:
    transform = find_head(coarse, reference, wide=wide).transform
    base = crop_round(coarse, transform_points(transform, _BASE.corners), 8)
    maps = tissue_maps(base, _BASE_SIGMA)
    transform = fit_affine(_base_probe(reference), maps, transform, 12, 8.0).transform
    seen = _view(base, _BASE, transform)
    if not iterations or (seen.array > PADDING).mean() < 0.1:
        return transform
    # The scan is the fixed image, so that what it did not cover is simply left out.
    found = register_affine(seen, crop_round(reference, _BASE.corners, 6), iterations, _REFINEMENT)
    return transform if found is None else transform @ np.linalg.inv(found)


@lru_cache(maxsize=4)
def _base_probe(reference: Image) -> Probe:
    maps = tissue_maps(shrink(crop_round(reference, _BASE.corners, 0), 1.5), _BASE_SIGMA)
    return make_probe(maps, 8000, lambda p: np.exp(-((p - _BASE.centre) ** 2).sum(1) / (2 * 25**2)))


def judge_alignment(scan: Image, reference: Image, transform: np.ndarray) -> Alignment:
    """Both checks of a transform from any source."""
    crop = PAPER_GRID.with_spacing(1.5)
    hu = _view(scan, crop, transform).array
    differences = np.abs(hu - _view(reference, crop, np.eye(4)).array)
    error = float(differences[hu > PADDING].mean() if (hu > PADDING).any() else differences.mean())

    seen, wanted = (_view(i, _BASE, t) for i, t in [(scan, transform), (reference, np.eye(4))])
    covered = (seen.array > PADDING) & (wanted.array > PADDING)
    if covered.mean() < 0.1:
        return Alignment(transform, error, 0.0)
    # Any part of a head matches any other in the large; only the right part does so in detail.
    details = []
    for image in seen, wanted:
        image = image.with_array(np.where(covered, image.array, PADDING))
        fine = tissue_maps(image, _BASE_SIGMA).array[..., BONE]
        broad, weight = (ndimage.gaussian_filter(a, 3.0) for a in (fine * covered, 1.0 * covered))
        details.append(fine[covered] - broad[covered] / weight[covered])
    a, b = details
    score = (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-9)
    return Alignment(transform, error, float(score))


def find_problem(scan: Image, alignment: Alignment, settings: AlignSettings) -> str | None:
    """Why an alignment cannot be trusted, or None."""
    if alignment.error_hu > (settings.max_error_hu or np.inf):
        return (
            f"The aligned scan differs from the reference by {alignment.error_hu:.0f} HU, and the "
            f"paper's rule allows {settings.max_error_hu:.0f}. Try another alignment."
        )
    if settings.min_score is not None and alignment.score < settings.min_score:
        return (
            f"No skull base was found: the best alignment scores {alignment.score:.2f}, and "
            f"{settings.min_score:.2f} is needed."
        )
    stretch = np.exp(np.abs(np.log(np.linalg.svdvals(alignment.transform[:3, :3]))).max())
    if stretch > (settings.max_stretch or np.inf):
        return f"The skull base differs from an adult's in size or shape, by {stretch - 1:.0%}."
    indices = np.rint(scan.grid.to_indices(transform_points(alignment.transform, _COURSE)))
    inside = ((indices >= 0) & (indices < scan.grid.shape)).all()
    if not inside or (scan.array[tuple(indices.astype(int).T)] <= PADDING).any():
        return "The scan ends within the course of the carotids, so calcium could be missed."
    return None


def crop_scan(scan: Image, alignment: Alignment, grid: Grid = PAPER_GRID) -> Image:
    """The scan on a ``grid`` of the head frame, smoothed first wherever its voxels are finer.

    What the scan did not cover is ``PADDING``.
    """
    transform = alignment.transform
    size = grid.spacing.min() * abs(np.linalg.det(transform)) ** (1 / 3)
    part = crop_round(scan, transform_points(transform, grid.corners), 3 * size)
    return resample(smooth_for(part, size), grid, transform, fill=PADDING)


def crop_shares(mask: Image, alignment: Alignment, grid: Grid = PAPER_GRID) -> np.ndarray:
    """The share of each voxel of the crop that a mask, or a map of probabilities, fills."""
    return np.clip(crop_scan(mask, alignment, grid).array, 0, 1)


def smooth_for(scan: Image, size: float) -> Image:
    """Widen each voxel's response to that of a voxel of ``size`` mm, both at half maximum."""
    sigmas = np.sqrt(np.maximum((size / scan.grid.spacing) ** 2 - 1, 0)) / 2.355
    array = scan.array.astype(np.float32)
    return scan.with_array(ndimage.gaussian_filter(array, sigmas, mode="nearest"))


def _view(image: Image, grid: Grid, transform: np.ndarray) -> Image:
    """``image`` on ``grid``, with ``PADDING`` wherever padding would have been mixed in."""
    part = crop_round(image, transform_points(transform, grid.corners), 0)
    marked = part.with_array(np.where(part.array > PADDING, part.array, -1e9).astype(np.float32))
    seen = resample(marked, grid, transform, fill=PADDING)
    return seen.with_array(np.maximum(seen.array, PADDING))
