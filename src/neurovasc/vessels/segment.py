"""Segment the vessels of one 4D CT: candidates, features, forest, postprocessing, flow."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.image import Image, Segmentation, TimeSeries, reorient
from neurovasc.io.dicom_masks import from_dicom
from neurovasc.io.exposures import Exposures
from neurovasc.io.formats import ImageLike
from neurovasc.io.formats.decode_once import decode_once
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_time_series
from neurovasc.vessels.features.columns import FEATURES, forest_input
from neurovasc.vessels.features.paper import slab_voxels
from neurovasc.vessels.flow.measure import measure_flow
from neurovasc.vessels.flow.tree import Tree
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.outputs import cavity_mask, faceless_wtv, mesh_file
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import Candidates, find_candidates
from neurovasc.vessels.steps.postprocess import drop_small_components, fill_holes, label_components
from neurovasc.vessels.steps.prepare import PreparedScan, prepare_scan
from neurovasc.vessels.steps.slabs import map_slabs, serial_blas
from neurovasc.vessels.steps.temporal import exposure_weights, misfit_limit

_THICK_MM, _IN_CAVITY_MM = 1.5, 2.0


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


@serial_blas()
def segment_vessels(
    series: ImageLike,
    model: VesselModel | Path | str | None = None,
    cavity: ImageLike | None = None,
    *,
    exposures: Exposures = None,
    save_images: bool = False,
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
    save_images
        Also return the images ``wta``, ``wtv`` and ``cavity``, and the mesh ``vessels.stl``. The
        first two show the patient's face.

    Returns
    -------
    Segmentation
        The ``mask`` at the first time point; the ``images`` ``labels`` (1 artery, 2 vein) and
        ``time_to_peak``; the table ``curves``; and among the ``values``, ``volume_mm3``,
        ``artery_mm3``, ``vein_mm3`` and each hemisphere's arterial volume and delay. Volumes and
        delays are None if the scan starts late or ends early. Severe motion, no contrast, or
        voxels that the model was not made for raise ``RefusedError``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> found = nv.segment_vessels(nv.simulate_vessels(1).series)
    >>> found.values["volume_mm3"] > 1000
    True
    """
    series, model = read_time_series(series, exposures), VesselModel.load(model)
    check_header(series, model)
    given = None if cavity is None else read_mask(from_dicom(cavity, series.grid))
    scan = prepare_scan(decode_once(series), model.atlases, given)
    images, candidates = scan.images, find_candidates(scan, model.settings)
    found = classify(scan, model, candidates)
    mask = images.t0.with_array(postprocess(found.mask, images.valid, model.settings))
    voxels = slab_voxels(mask.array, slice(0, None))
    tree = Tree(mask.grid, voxels, candidates.curves(voxels), scan.distance_at(voxels))
    del candidates  # their curves and maps are a few hundred megabytes
    with ThreadPoolExecutor(1) as beside:
        background = beside.submit(faceless_wtv, scan)
        blank = beside.submit(np.full, mask.grid.shape, 0, np.float32)  # new memory comes slowly
        flow = measure_flow(tree, scan)

    def as_scanned(upright: Image) -> Image:
        return Image(reorient(upright, series.grid).array, series.grid, series.source)

    def in_vessels(values: np.ndarray, array: np.ndarray) -> Image:
        array[tuple(voxels.T)] = values
        return mask.with_array(array)

    known = model.facts.get("scan_digests")
    misfit = max(motion.misfit_mm for motion in images.motion)
    values = {
        "volume_mm3": len(voxels) * mask.grid.voxel_volume if flow.covered else None,
        **flow.values,
        "time_points": series.count,
        "candidates": found.candidates,
        "candidate_threshold_hu": found.threshold,
        "peak_enhancement_hu": float(scan.enhancement.max()),
        "motion_mm": max(motion.displacement_mm for motion in images.motion),
        "motion_left_mm": misfit,
        "trained_on": bool(known and scan.digest in known),
    }
    thickness = max(mask.grid.spacing.max(), series.source.slice_thickness or 0)
    notes = {
        "No vessel was found.": not len(voxels),
        "The model was trained on this scan, so evaluations leave it out.": values["trained_on"],
        "The slices are thick: most vessels are thinner than a voxel, and only the large ones are "
        "found.": round(thickness, 4) > _THICK_MM,
        "The jaw or the tongue moved during the scan. Vessels beside it may be false or missing; "
        "the volumes of arteries and veins count only the cranial cavity.": scan.jaw_moved,
        "Much of the mask lies far outside the cranial cavity: check the face and jaw for "
        "motion.": found.outside > 0.3,
    }
    said = (*series.source.notes, *(note for note, holds in notes.items() if holds), *flow.notes)
    failed = float(not (len(voxels) and flow.covered))
    doubt = max(found.uncertain, found.outside, (misfit / misfit_limit(mask.grid)) ** 2, failed)
    maps = {
        "labels": in_vessels(flow.kinds, np.zeros(mask.grid.shape, np.uint8)),
        "time_to_peak": in_vessels(flow.peaks, blank.result()),
    }
    if save_images:
        maps |= {"wta": images.wta, "wtv": images.wtv, "cavity": cavity_mask(scan)}
    return Segmentation(
        as_scanned(mask),
        background.result(),
        (0, 150),
        values,
        doubt,
        said,
        images={name: as_scanned(image) for name, image in maps.items()},
        tables={"curves": flow.curves},
        files={"vessels.stl": mesh_file(mask)} if save_images else {},
    )


def check_header(series: TimeSeries, model: VesselModel) -> None:
    """Refuse what the headers alone rule out, before any voxel is read."""
    model.check_voxels(series.grid, series.source.slice_thickness)
    exposure_weights(series)


def classify(
    scan: PreparedScan, model: VesselModel, candidates: Candidates | None = None
) -> Classified:
    """Apply the forest to the candidates, slab by slab, and keep only the vessels' features.

    ``candidates`` saves finding them again.
    """
    _check_thick_slices(scan, model.settings)
    grid, candidates = scan.images.wtv.grid, candidates or find_candidates(scan, model.settings)
    mask, cut_off = np.zeros(grid.shape, bool), model.threshold_for(grid)

    def classify_slab(slab: slice) -> tuple[np.ndarray, np.ndarray, int]:
        voxels = slab_voxels(candidates.mask(slab), slab)
        features = forest_input(candidates.slab_features(voxels), model.settings)
        vessel = model.forest.exceeds(features, cut_off)
        return (
            np.ravel_multi_index(tuple(voxels[vessel].T), grid.shape),
            features[vessel],
            len(voxels),
        )

    flats, rows, counts = zip(*map_slabs(classify_slab, len(mask)), strict=True)
    flat, features = np.concatenate(flats), np.concatenate(rows)
    mask.ravel()[flat] = True
    kept = _sure_or_in_cavity(mask, features, model)
    mask.ravel()[flat] = kept
    every_fiftieth = np.concatenate([np.arange(len(part)) % 50 == 0 for part in flats])
    sample = features[kept & every_fiftieth]
    close = model.forest.probability(sample) < cut_off + 0.25 * (1 - cut_off)
    far = sample[:, FEATURES.index("distance")] > 25
    shares = np.array([close.sum(), far.sum()]) / max(len(sample), 1)
    return Classified(mask, sum(counts), candidates.threshold, *shares.tolist())


def _sure_or_in_cavity(mask: np.ndarray, features: np.ndarray, model: VesselModel) -> np.ndarray:
    """Which of the mask's voxels, with these ``features``, the setting ``sure_outside`` keeps."""
    if not model.settings.sure_outside:
        return np.ones(len(features), bool)
    voxels, components = label_components(mask)
    components = components[np.argsort(voxels)]
    deep = features[:, FEATURES.index("distance")] < -_IN_CAVITY_MM
    kept = np.bincount(components, deep)[components] > 0
    outside = components[~kept]
    margins = model.forest.probability(features[~kept]) - model.settings.sure_outside
    kept[~kept] = np.bincount(outside, margins)[outside] > 0
    return kept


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
