"""Segment the vessels of one 4D CT: candidates, features, forest, postprocessing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.image import Image, Segmentation, TimeSeries, bounding_box, reorient
from neurovasc.io.exposures import Exposures
from neurovasc.io.formats import ImageLike
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_time_series
from neurovasc.vessels.features.columns import FEATURES, forest_input
from neurovasc.vessels.features.paper import slab_voxels
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import Candidates, find_candidates
from neurovasc.vessels.steps.postprocess import drop_small_components, fill_holes
from neurovasc.vessels.steps.prepare import PreparedScan, prepare_scan
from neurovasc.vessels.steps.slabs import map_slabs
from neurovasc.vessels.steps.temporal import exposure_weights, misfit_limit

_THICK_MM = 1.5


@dataclass(frozen=True, eq=False)
class Classified:
    """The forest's verdict on the candidates."""

    mask: np.ndarray
    #: How many candidates there were, and the WTV in HU that they exceed.
    candidates: int
    threshold: float
    #: The shares of the vessel voxels that were close calls, and that lie far outside the cavity.
    uncertain: float
    outside: float


def segment_vessels(
    series: ImageLike,
    model: VesselModel | Path | str | None = None,
    cavity: ImageLike | None = None,
    *,
    exposures: Exposures = None,
) -> Segmentation:
    """Find the cerebral vessels in a 4D CT of the head.

    Parameters
    ----------
    series
        A path or a 4D image in Hounsfield units, in any orientation.
    model
        A model or its folder. By default the shipped model.
    cavity
        A mask of the cranial cavity. By default the model's atlases find it.
    exposures
        The mAs of each time point, or ``"equal"``. Needed unless the scan's files record them.

    Returns
    -------
    Segmentation
        The ``mask`` at the first time point, and ``volume_mm3`` among its ``values``. Severe
        motion, no contrast, or voxels that the model was not made for raise ``RefusedError``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> found = nv.segment_vessels(nv.simulate_vessels(1).series)
    >>> found.values["volume_mm3"] > 1000
    True
    """
    series, model = read_time_series(series, exposures), VesselModel.load(model)
    check_header(series, model)
    scan = prepare_scan(series, model.atlases, None if cavity is None else read_mask(cavity))
    images, found = scan.images, classify(scan, model)
    upright = images.t0.with_array(postprocess(found.mask, images.valid, model.settings))
    mask = Image(reorient(upright, series.grid).array, series.grid, series.source)

    grid = images.t0.grid
    misfit = max(motion.misfit_mm for motion in images.motion)
    values = {
        "volume_mm3": upright.volume,
        "time_points": series.count,
        "candidates": found.candidates,
        "candidate_threshold_hu": found.threshold,
        "peak_enhancement_hu": float(scan.enhancement.max()),
        "motion_mm": max(motion.displacement_mm for motion in images.motion),
        "motion_left_mm": misfit,
    }
    thickness = max(grid.spacing.max(), series.source.slice_thickness or 0)
    empty = not values["volume_mm3"]
    notes = {
        "No vessel was found.": empty,
        "The slices are thick: most vessels are thinner than a voxel, and only the large ones are "
        "found.": round(thickness, 4) > _THICK_MM,
        "The contrast is still rising at the last time point, so veins may be missing.": (
            scan.enhancement.argmax() == series.count - 1
        ),
        "Much of the mask lies far outside the cranial cavity: check the face and jaw for "
        "motion.": found.outside > 0.3,
    }
    doubt = max(found.uncertain, found.outside, (misfit / misfit_limit(grid)) ** 2, float(empty))
    said = tuple(note for note, holds in notes.items() if holds)
    return Segmentation(mask, faceless_wtv(scan), (0, 150), values, doubt, said)


def check_header(series: TimeSeries, model: VesselModel) -> None:
    """Refuse what the headers alone rule out, before any voxel is read."""
    model.check_voxels(series.grid, series.source.slice_thickness)
    exposure_weights(series)


def classify(
    scan: PreparedScan, model: VesselModel, candidates: Candidates | None = None
) -> Classified:
    """Apply the forest to the candidates, slab by slab, so that memory does not grow with them.

    ``candidates`` saves finding them again.
    """
    _check_thick_slices(scan, model.settings)
    grid, candidates = scan.images.wtv.grid, candidates or find_candidates(scan, model.settings)
    mask, cut_off = np.zeros(grid.shape, bool), model.threshold_for(grid)

    def classify_slab(slab: slice) -> tuple[int, int, int, int]:
        voxels = slab_voxels(candidates.mask(slab), slab)
        features = forest_input(candidates.slab_features(voxels), model.settings)
        vessel = model.forest.exceeds(features, cut_off)
        mask[tuple(voxels[vessel].T)] = True
        sample = features[np.flatnonzero(vessel)[::50]]
        close = model.forest.probability(sample) < cut_off + 0.25 * (1 - cut_off)
        outside = sample[:, FEATURES.index("distance")] > 25
        return len(voxels), len(sample), close.sum(), outside.sum()

    count, sampled, close, outside = np.sum(map_slabs(classify_slab, len(mask)), axis=0).tolist()
    sampled = max(sampled, 1)
    return Classified(mask, count, candidates.threshold, close / sampled, outside / sampled)


def _check_thick_slices(scan: PreparedScan, settings: VesselSettings) -> None:
    thickness = scan.images.wtv.grid.spacing.round(4).max()
    across = np.sqrt(np.mean([motion.across_mm**2 for motion in scan.images.motion]))
    if thickness > _THICK_MM and across > (settings.max_across_mm or np.inf):
        raise RefusedError(
            f"Severe motion for slices of {thickness:.1f} mm: the head moved {across:.2f} mm "
            f"across them, and this model holds up to {settings.max_across_mm}. Use "
            "slices of 1 mm or less, or leave out the time points that moved."
        )


def postprocess(mask: np.ndarray, valid: Image, settings: VesselSettings) -> np.ndarray:
    """Drop the small components, then fill holes where the scan is valid."""
    fewest = np.ceil(round(settings.smallest_component_mm3 / valid.grid.voxel_volume, 3))
    filled = fill_holes(drop_small_components(mask, int(fewest)), settings.filling_iterations)
    return np.logical_and(filled, valid.array, out=filled)


def faceless_wtv(scan: PreparedScan) -> Image:
    """The WTV, in which skin shows as an outline, blanked in front of and below the cavity."""
    wtv, coarse = scan.images.wtv, scan.distance
    y = coarse.grid.to_points(np.moveaxis(np.indices(coarse.grid.shape), 0, -1))[..., 1]
    inside = y[coarse.array < 0]
    behind_face = y > inside.min() + 0.35 * np.ptp(inside)
    shown = (coarse.array < 4) | (behind_face & (coarse.array < 45))
    steps = np.round(coarse.grid.spacing / wtv.grid.spacing).astype(int)
    box = tuple(
        slice(part.start * step, min(part.stop * step, size))
        for part, step, size in zip(bounding_box(shown), steps, wtv.grid.shape, strict=True)
    )
    z, rows, columns = (
        np.arange(part.start, part.stop) // step for part, step in zip(box, steps, strict=True)
    )
    part = wtv.crop(box)
    picture = np.empty(part.grid.shape, np.uint8)
    for at in np.unique(z):
        slices = slice(*np.searchsorted(z, [at, at + 1]))
        picture[slices] = np.minimum(
            part.array[slices], shown[at][rows][:, columns] * np.float32(255)
        )
    return part.with_array(picture)
