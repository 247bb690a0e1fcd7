"""Segment the calcium of one scan: align, predict, and go back to the scan's own voxels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.icac import CALCIUM_WINDOW, THRESHOLD_HU
from neurovasc.icac.digest import voxel_digest
from neurovasc.icac.model import IcacModel
from neurovasc.icac.settings import SEARCH, IcacSettings
from neurovasc.icac.steps.align import Alignment, align_scan, crop_scan
from neurovasc.icac.steps.checks import box_holding, check_scan, check_spectrum
from neurovasc.icac.steps.lesion_rule import keep_lesions
from neurovasc.icac.steps.screening import screen_scan
from neurovasc.icac.steps.texture import Texture, measure_texture, smooth
from neurovasc.image import (
    AIR,
    CONVENTIONAL,
    Box,
    Image,
    Segmentation,
    reorient,
    resample,
    transform_points,
)
from neurovasc.io.formats import ImageLike
from neurovasc.io.scan import read_scan
from neurovasc.metrics.calcium import split_lesions, total_calcium

#: Where the output must exceed 130 HU: before smoothing, after it, or both (appendix E4).
Rule = Literal["original", "smoothed", "both"]

# Head-frame y in mm; the eyes and the nose lie in front of it.
_FACE_Y = -40


@dataclass(frozen=True, eq=False)
class AlignedScan:
    """A scan that passed the checks, with the crop that the networks see."""

    #: The scan in its own axis order.
    scan: Image
    alignment: Alignment
    #: The scan resampled in the head frame, with the network's margin.
    crop: Image
    #: The part of the scan that holds the crop, with its axes in axial order.
    region: Image
    #: Where ``region`` lies in the scan, once that is in axial order too.
    box: Box
    texture: Texture
    slice_mm: float
    #: The digest by which a model card knows the scan.
    digest: str

    def to_region(self, image: Image) -> Image:
        """An image of the head frame, interpolated at the voxels of ``region``."""
        return resample(image, self.region.grid, np.linalg.inv(self.alignment.transform))

    def to_scan(self, mask: np.ndarray) -> Image:
        """A mask of ``region``, on the scan's own grid."""
        whole = self.scan.with_array(np.zeros(self.scan.grid.shape, bool))
        reorient(whole).array[self.box] = mask
        return whole

    def head_points(self, mask: np.ndarray) -> np.ndarray:
        """The head-frame points of the voxels in a mask of ``region``."""
        to_head = np.linalg.inv(self.alignment.transform) @ self.region.grid.affine
        return transform_points(to_head, np.argwhere(mask))


@dataclass(frozen=True, eq=False)
class Prediction:
    """The ensemble's probabilities of calcium, in the head frame."""

    aligned: AlignedScan
    #: The smoothing that was applied, in pixels.
    sigma: float
    #: The crop after that smoothing, which is what the networks saw.
    smoothed: Image
    #: Each network's probabilities, under the name of its loss.
    members: dict[str, Image]

    @cached_property
    def mean(self) -> Image:
        """The mean of the members."""
        maps = list(self.members.values())
        return maps[0].with_array(np.mean([image.array for image in maps], axis=0))

    def probability(self, member: str | None = None, rule: Rule = "both") -> Image:
        """The mean, or one member, on the voxels of the scan's region; 0 unless above 130 HU."""
        image = self.aligned.to_region(self.mean if member is None else self.members[member])
        above = np.ones(image.grid.shape, bool)
        if rule != "smoothed" or not self.sigma:
            above &= self.aligned.region.array > THRESHOLD_HU
        if rule != "original" and self.sigma:
            above &= self.aligned.to_region(self.smoothed).array > THRESHOLD_HU
        return Image(image.array * above, image.grid)

    def mask(self, cut_off: float = 0.5, rule: Rule = "both") -> Image:
        """The paper's answer, on the scan's own grid: every voxel above the cut-off."""
        return self.aligned.to_scan(self.probability(rule=rule).array > cut_off)

    def calcium(
        self, settings: IcacSettings, member: str | None = None, rule: Rule = "both"
    ) -> np.ndarray:
        """A model's answer, on the scan's region: the lesions above its cut-off that it keeps."""
        return _decide(self.probability(member, rule).array, settings, self.aligned.slice_mm)


def _decide(probability: np.ndarray, settings: IcacSettings, slice_mm: float) -> np.ndarray:
    """The voxels above the cut-off, in the lesions that the model's rule keeps."""
    return keep_lesions(probability > settings.cut_off, probability, settings.core, slice_mm)


def segment_icac(
    scan: ImageLike, model: IcacModel | Path | str | None = None, *, alignment: str | None = None
) -> Segmentation:
    """Find the calcium in both intracranial carotid arteries of a plain head CT.

    Parameters
    ----------
    scan
        A path or a 3D image in Hounsfield units, in any orientation.
    model
        A model or its folder. By default the shipped model.
    alignment
        ``"search"``, or the paper's ``"skull_base"`` or ``"whole_head"``. By default the model's.

    Returns
    -------
    Segmentation
        The ``mask``; ``volume_mm3``, ``left_mm3``, ``right_mm3``, ``present`` and ``agatston``
        among its ``values``; and ``tables["lesions"]``. A scan with contrast, with metal or streaks
        at the siphons, with too thick slices, with no skull base, or of a spectrum that the model
        was not trained on raises ``RefusedError``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> found = nv.segment_icac(nv.simulate_icac(1, volume=200).scan.to_sitk())
    >>> 100 < found.values["volume_mm3"] < 400
    True
    """
    model = IcacModel.load(model)
    model = replace(model, settings=model.settings.with_alignment(alignment))
    image = read_scan(scan)
    try:
        check_spectrum(image.source, model)  # not in `align`, which training uses too
        aligned = align(image, model)
    except RefusedError as error:
        if others := ", ".join(image.source.other_series):
            way = f"This was series {image.source.series}; `--series` takes another: {others}."
            raise RefusedError(f"{error} {way}") from None
        raise
    return measure_calcium(predict(aligned, model), model)


def align(scan: Image, model: IcacModel, alignment: Alignment | None = None) -> AlignedScan:
    """Align (unless ``alignment`` is known), check and crop a scan."""
    settings, axial = model.settings, reorient(scan)
    with ThreadPoolExecutor(1) as beside:  # alignment keeps only one core busy
        digest = beside.submit(voxel_digest, axial)
        alignment = alignment or align_scan(axial, model.reference, settings.alignment)
    step = check_scan(axial, alignment.transform, model.course, settings.thickest_mm)
    screen_scan(axial, alignment, model.screening)
    crop = crop_scan(axial, alignment, settings.crop.grid(settings.network.margin))
    box = box_holding(axial.grid, settings.crop.grid(), alignment.transform)
    region, texture = axial.crop(box), measure_texture(crop)
    return AlignedScan(scan, alignment, crop, region, box, texture, step, digest.result())


def predict(aligned: AlignedScan, model: IcacModel, sigma: float | None = None) -> Prediction:
    """Run the networks, after a 2D Gaussian of ``sigma`` pixels.

    By default a scan is smoothed only if it is noisier or sharper than the model's own.
    """
    settings = model.settings
    if sigma is None:
        sigma = settings.smoothing_sigma if aligned.texture.exceeds(settings) else 0.0
    smoothed = smooth(aligned.crop, sigma)
    grid = settings.crop.grid()
    members = {loss: Image(array, grid) for loss, array in model.predict(smoothed.array).items()}
    return Prediction(aligned, sigma, smoothed, members)


def threshold_baseline(aligned: AlignedScan, model: IcacModel, radius: float = 4.0) -> Image:
    """What a threshold alone finds: all above 130 HU within ``radius`` mm of the mean carotid."""
    from scipy.spatial import KDTree

    along = np.arange(0, len(model.course) - 1, 0.05)
    line = np.column_stack([np.interp(along, range(len(model.course)), c) for c in model.course.T])
    mask = aligned.region.array > THRESHOLD_HU
    points = aligned.head_points(mask)
    points[:, 0] = abs(points[:, 0])
    mask[mask.copy()] = KDTree(line).query(points, distance_upper_bound=radius)[0] <= radius
    return aligned.to_scan(mask)


def measure_calcium(prediction: Prediction, model: IcacModel) -> Segmentation:
    """The mask, its volumes, and what a reader should know about them."""
    aligned, settings = prediction.aligned, model.settings
    probability, transform = prediction.probability(), aligned.alignment.transform
    found = _decide(probability.array, settings, aligned.slice_mm)
    region, source = aligned.region, aligned.scan.source
    lesions = split_lesions(region, region.with_array(found), transform, probability)

    # The paper counts voxels of the aligned grid, which the affine transform has scaled.
    inner = tuple(slice(settings.network.margin, -settings.network.margin or None) for _ in "zyx")
    above = np.minimum(aligned.crop.array, prediction.smoothed.array)[inner] > THRESHOLD_HU
    kept = _decide(prediction.mean.array * above, settings, aligned.slice_mm)
    votes = np.sum([m.array[above] > settings.cut_off for m in prediction.members.values()], axis=0)
    aligned_voxel = settings.crop.spacing**3
    disputed = float(((votes > 0) & (votes < len(prediction.members))).sum() * aligned_voxel)
    values = total_calcium(lesions.table) | {
        "aligned_mm3": int(kept.sum()) * aligned_voxel,
        "disputed_mm3": disputed,
        "slice_mm": round(aligned.slice_mm, 3),
        "kvp": source.kvp,
        "kernel": source.kernel,
        "noise_hu": aligned.texture.noise_hu,
        "sharpness": aligned.texture.sharpness,
        "smoothing_sigma": prediction.sigma,
        "alignment_error_hu": float(aligned.alignment.error_hu),
        "alignment_score": float(aligned.alignment.score),
        "head_frame": transform.tolist(),
        "trained_on": aligned.digest in model.scans_seen,
    }
    # The 20 mm3 keep a dispute over one speck from the top of the list.
    doubt, notes = disputed / (float((votes > 0).sum()) * aligned_voxel + 20), [*source.notes]
    if source.spectrum not in (None, CONVENTIONAL):
        notes.append(f"The scan is {source.spectrum} CT. Compare it only with scans of that kind.")
    if source.contrast:
        doubt = max(doubt, 0.5)
        notes.append(
            "The header records contrast, but the vessels round the sella show none, so the scan "
            "was measured. Scanners keep the entries of other series."
        )
    if values["trained_on"]:
        notes.append("The model was trained on this scan, so evaluations leave it out.")
    if prediction.sigma:
        notes.append(
            "The scan is sharper or noisier than those the model was trained on, so it was "
            f"smoothed (2D Gaussian, sigma {prediction.sigma * settings.crop.spacing:.2f} mm)."
        )
        if measure_texture(prediction.smoothed).exceeds(settings):
            doubt = max(doubt, 0.8)
            notes.append("It still is after smoothing. A softer reconstruction would be better.")
    if aligned.alignment.score < (SEARCH.min_score or 0):  # the paper's rule lets this pass
        doubt = 1.0
        notes.append("The skull base hardly matches the reference: the alignment may have failed.")
    mask, tables = aligned.to_scan(found), {"lesions": lesions.table}
    background = _without_face(aligned)
    return Segmentation(
        mask, background, CALCIUM_WINDOW, values, doubt, tuple(notes), tables=tables
    )


def _without_face(aligned: AlignedScan) -> Image:
    region = aligned.region
    to_y = (np.linalg.inv(aligned.alignment.transform) @ region.grid.affine)[1].astype(np.float32)
    k, j, i = np.indices(region.grid.shape, np.float32, sparse=True)
    y = to_y[0] * k + to_y[1] * j + (to_y[2] * i + to_y[3])
    return region.with_array(np.where(y < _FACE_Y, AIR, region.array))
