"""Score one vessel mask against a reference, by the measures of Meijs et al."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.image import bounding_box
from neurovasc.io.dicom_masks import from_dicom
from neurovasc.io.formats import ImageLike
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.metrics.distances import Distances, Surface, combine_distances
from neurovasc.metrics.overlap import Overlap, count_overlap, ring
from neurovasc.metrics.space import on_one_grid

#: Averaged over patients.
MEASURES = ("dice", "hd_mm", "mhd_mm", "hd95_mm", "cmd_mm", "avd_percent")
#: Pooled over voxels.
POOLED = ("sensitivity", "specificity", "accuracy")
COUNTS = ("tp", "fp", "fn", "tn")
#: The ending of a measure that leaves out the ring of voxels round the reference.
NO_RING = "_no_ring"
MAX_SUBVOLUMES = 50


@dataclass(frozen=True)
class VesselScores:
    """Each measure and voxel count by name, on all voxels and again ending in ``_no_ring``."""

    overall: dict[str, float]
    #: The same for each label of the region; empty without a region.
    subvolumes: dict[int, dict[str, float]]


def score_vessels(
    reference: ImageLike, prediction: ImageLike, region: ImageLike | None = None
) -> VesselScores:
    """Score one mask against a reference by overlap, distance and volume.

    Parameters
    ----------
    reference, prediction
        Masks as paths or images, compared by position.
    region
        Labels of the annotated subvolumes. Voxels are pooled over them; of their distances, CMD
        is averaged and the others take the largest.

    Returns
    -------
    VesselScores
        Its ``overall`` has ``dice``, ``hd_mm``, ``mhd_mm``, ``hd95_mm``, ``cmd_mm`` and
        ``avd_percent``, each also ending in ``_no_ring``; its ``subvolumes`` has them by label.

    Examples
    --------
    >>> import neurovasc as nv
    >>> truth = nv.simulate_icac(1, volume=200).reference
    >>> nv.score_vessels(truth, truth.to_nibabel()).overall["dice"]
    1.0
    """
    predicted = read_mask(prediction)
    given = {"reference": read_mask(from_dicom(reference, predicted.grid)), "prediction": predicted}
    if region is not None:
        given["region"] = read_labels(from_dicom(region, predicted.grid))
    images = on_one_grid(given)
    drawn, found = images["reference"].array, images["prediction"].array
    grid = images["reference"].grid
    if region is None:
        parts = {0: _score_part(drawn, found, None, grid.spacing)}
    else:
        # One more voxel, for a vessel just outside a subvolume casts its ring into it.
        labels = images["region"].array
        parts = {
            label: _score_part(drawn[box], found[box], labels[box] == label, grid.spacing)
            for label, box in _subvolumes(labels, margin=1).items()
        }
    return VesselScores(
        _combine(list(parts.values()), grid.voxel_volume),
        {label: _combine([part], grid.voxel_volume) for label, part in parts.items() if label},
    )


_Part = dict[str, tuple[Overlap, Distances]]


def _subvolumes(labels: np.ndarray, margin: int) -> dict[int, tuple[slice, ...]]:
    outer = bounding_box(labels)
    inner = labels[outer]
    # Each label starts a run along some row, and the runs are far fewer than the voxels.
    starts = np.ones(inner.shape, bool)
    starts[..., 1:] = inner[..., 1:] != inner[..., :-1]
    present = np.setdiff1d(inner[starts], [0])
    if not 0 < len(present) <= MAX_SUBVOLUMES:
        raise InputError(
            f"The region has {len(present)} labels, where 1 to {MAX_SUBVOLUMES} are expected. "
            "Give a label map of the annotated subvolumes, or leave the region out."
        )
    boxes = ndimage.find_objects(inner, int(present[-1]))
    return {
        int(label): tuple(
            slice(max(o.start + s.start - margin, 0), o.start + s.stop + margin)
            for o, s in zip(outer, boxes[int(label) - 1], strict=True)
        )
        for label in present
    }


def _score_part(
    drawn: np.ndarray, found: np.ndarray, inside: np.ndarray | None, spacing: np.ndarray
) -> _Part:
    border = ring(drawn)
    if inside is not None:
        drawn, found, border = drawn & inside, found & inside, border & inside
    whole = count_overlap(drawn, found, inside)
    shape = Surface(drawn, spacing)
    part = {"": (whole, shape.distances(Surface(found, spacing)))}
    # The ring holds no reference, so it takes away only false positives and true negatives.
    size = int(np.count_nonzero(border))
    kept = np.greater(found, border, out=border)
    false = int(np.count_nonzero(kept)) - whole.tp
    counts = Overlap(whole.tp, false, whole.fn, whole.tn + whole.fp - size - false)
    part[NO_RING] = counts, shape.distances(Surface(kept, spacing))
    return part


def _combine(parts: list[_Part], voxel_volume: float) -> dict[str, float]:
    values: dict[str, float] = {}
    for ending in ("", NO_RING):
        scores = [part[ending] for part in parts]
        total = sum((counts for counts, _ in scores), Overlap())
        distances = combine_distances([d for c, d in scores if c.tp + c.fp + c.fn])._asdict()
        for name in (*MEASURES, *POOLED, *COUNTS):
            values[name + ending] = distances[name] if name in distances else getattr(total, name)
    values["reference_mm3"] = (values["tp"] + values["fn"]) * voxel_volume
    values["prediction_mm3"] = (values["tp"] + values["fp"]) * voxel_volume
    return values
