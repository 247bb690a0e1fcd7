"""All that is reported of a calcium mask, whoever drew it: volumes, presence, score and lesions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from neurovasc.image import Image, bounding_box, reorient, transform_points

#: Calcium is strictly above this attenuation, as Agatston defined it.
CALCIUM_HU = 130
#: Voxels that touch at a face, an edge or a corner belong to one lesion.
NEIGHBOURS = np.ones((3, 3, 3), bool)
LESION_COLUMNS = (
    *("lesion", "side", "volume_mm3", "peak_hu", "median_hu", "confidence", "agatston"),
    *("x_mm", "y_mm", "z_mm"),
)

# Agatston's weight is 1 from the first of these peaks, and rises by 1 at each of the others.
_AGATSTON_PEAKS_HU = (CALCIUM_HU, 200, 300, 400)
_AGATSTON_LEAST_MM2 = 1.0
_AGATSTON_STEP_MM = 3.0


@dataclass(frozen=True, eq=False)
class Lesions:
    """The separate lesions of a mask."""

    #: A row for each, largest first, with the :data:`LESION_COLUMNS`.
    table: pd.DataFrame
    #: Each voxel's ``lesion`` number or 0, in the smallest axial box that holds the mask.
    labels: Image


def split_lesions(
    scan: Image, mask: Image, head_frame: ArrayLike, probability: Image | None = None
) -> Lesions:
    """Measure each lesion of a mask that lies on the scan's grid.

    ``head_frame`` is the alignment's 4 x 4 transform, whose midline tells left from right. A lesion
    that crosses the midline is two. Its confidence is its highest ``probability``, if given.
    """
    box = bounding_box(reorient(mask).array)
    scan, mask = reorient(scan).crop(box), reorient(mask).crop(box)
    labels, rows = number_lesions(mask, head_frame), []
    for number, part in enumerate(ndimage.find_objects(labels) if labels.size else [], 1):
        inside, piece = labels[part] == number, scan.crop(part)
        centre = piece.grid.to_points(np.argwhere(inside).mean(axis=0))
        chances = np.nan if probability is None else reorient(probability).array[box][part][inside]
        rows.append(
            {
                "lesion": number,
                "side": "left" if is_left(centre, head_frame) else "right",
                "volume_mm3": piece.with_array(inside).volume,
                "peak_hu": float(piece.array[inside].max()),
                "median_hu": float(np.median(piece.array[inside])),
                "confidence": float(np.max(chances)),
                "agatston": agatston_score(piece, inside),
                **dict(zip(("x_mm", "y_mm", "z_mm"), centre.round(1), strict=True)),
            }
        )
    table = pd.DataFrame(rows, columns=list(LESION_COLUMNS))
    # Without rows, pandas would not know that the columns hold numbers.
    types = dict.fromkeys(LESION_COLUMNS, float) | {"lesion": int, "side": str}
    return Lesions(table.astype(types), mask.with_array(labels))


def total_calcium(lesions: pd.DataFrame) -> dict[str, Any]:
    """A scan's volumes, ``present`` and ``agatston``, from some or all of its lesions' rows."""
    volumes = lesions["volume_mm3"]
    return {
        "volume_mm3": float(volumes.sum()),
        "left_mm3": float(volumes[lesions["side"] == "left"].sum()),
        "right_mm3": float(volumes[lesions["side"] == "right"].sum()),
        "present": len(lesions) > 0,
        "agatston": float(lesions["agatston"].sum()),
    }


def is_left(points: ArrayLike, head_frame: ArrayLike) -> np.ndarray:
    """Whether points of a scan lie on the patient's left, by the midline of the head frame."""
    return transform_points(np.linalg.inv(np.asarray(head_frame, float)), points)[..., 0] > 0


def agatston_score(scan: Image, mask: np.ndarray) -> float:
    """The Agatston score of a mask on an axial scan, scaled to a step of 3 mm between slices."""
    in_plane = NEIGHBOURS & (np.arange(3) == 1)[:, None, None]
    islands, count = ndimage.label(mask & (scan.array > CALCIUM_HU), in_plane)
    step, pixel = scan.grid.spacing[0], scan.grid.spacing[1:].prod()
    areas = np.bincount(islands.ravel())[1:] * pixel
    peaks = ndimage.maximum(scan.array, islands, np.arange(1, count + 1))
    scores = areas * np.digitize(peaks, _AGATSTON_PEAKS_HU)
    return float(scores[areas.round(6) >= _AGATSTON_LEAST_MM2].sum() * step / _AGATSTON_STEP_MM)


def number_lesions(mask: Image, head_frame: ArrayLike) -> np.ndarray:
    """Each voxel's lesion in an axial mask, numbered from 1 by falling size; 0 outside."""
    marked = mask.array.astype(bool)
    if not marked.any():
        return np.zeros(marked.shape, np.int32)
    left = marked.copy()
    left[marked] = is_left(mask.grid.to_points(np.argwhere(marked)), head_frame)
    on_left, count = ndimage.label(left, NEIGHBOURS)
    on_right, _ = ndimage.label(marked & ~left, NEIGHBOURS)
    labels = np.where(on_right > 0, on_right + count, on_left)
    by_size = np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")
    return np.r_[0, np.argsort(by_size) + 1].astype(np.int32)[labels]
