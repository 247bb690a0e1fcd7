"""What a person changed in a result: a mask drawn in its place, or lesions removed from it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, bounding_box, reorient, resample
from neurovasc.io.mask import read_mask
from neurovasc.io.results import STAMP, read_result, sample_digest
from neurovasc.io.scan import read_scan, scan_grid
from neurovasc.metrics.calcium import (
    CALCIUM_HU,
    is_left,
    number_lesions,
    split_lesions,
    total_calcium,
)

T = TypeVar("T")

_CALCIUM = ("left_mm3", "right_mm3", "present", "agatston")
# The least share of a corrected mask that must be calcium in its scan, and the least share of
# the smaller of two vessel masks that they must have in common. Another head's mask has far less.
_LEAST_CALCIUM, _LEAST_SHARED = 0.5, 0.25


@dataclass(frozen=True)
class Correction:
    """A result as a person left it."""

    #: The new measures by column. Those that it lacks are unknown.
    values: dict[str, Any]
    #: The file of a corrected mask; None where lesions were removed.
    path: Path | None = None
    #: Makes the mask, where no file holds it as it counts.
    mask: Callable[[], Image] | None = None
    #: Whether it was seen to belong to the row's scan.
    checked: bool = True


def correct_mask(
    row: Mapping[str, Any], path: Path, stated: dict[str, float], removed: Sequence[int] = ()
) -> Correction:
    """Measure a corrected mask, and stop unless it belongs to the ``row``'s scan.

    ``stated`` has the measures that the annotation window gave it. They stand in for what cannot
    be measured here, as long as the mask is as the window left it. It stops too if the mask
    still holds a lesion that was ``removed`` from the row's result.
    """
    result = read_result(row.get("prediction"))
    is_calcium = any(name in columns for name in _CALCIUM for columns in (row, result, stated))
    make, values, frame = None, {}, result.get("head_frame")
    scan = _read_of(row, read_scan) if is_calcium else None
    # The method's own mask lies on the scan's grid, so it can stand in for the scan.
    own = read_mask(row["prediction"]) if result and scan is None else None
    like = scan or own
    mask = read_mask(path, like.grid if like else _read_of(row, scan_grid))
    if scan:
        mask = _calcium_in(scan, mask, path)
        make = partial(_from_voxels, mask.grid, np.flatnonzero(mask.array))
        lesions = split_lesions(scan, mask, frame or np.eye(4)).table  # the score needs no sides
        values["agatston"] = total_calcium(lesions)["agatston"]
    elif own and not is_calcium:
        _require_overlap(mask.array, own.array)
    if removed and frame:
        _require_removed(mask, row["prediction"], removed)
    if frame:
        left = is_left(mask.grid.to_points(np.argwhere(mask.array)), frame)
        values["left_mm3"], values["right_mm3"] = (
            np.bincount(~left, minlength=2) * mask.grid.voxel_volume
        )
    checked = bool(scan if is_calcium else own)
    total = stated.get("volume_mm3", stated.get("left_mm3", np.nan) + stated.get("right_mm3", 0))
    unchanged = np.isclose(total, mask.volume, rtol=1e-4, atol=0.01)
    values |= {"volume_mm3": mask.volume, "present": mask.volume > 0}
    return Correction((stated if unchanged else {}) | values, path, make, checked)


def remove_lesions(
    row: Mapping[str, Any], removed: list[int], stated: dict[str, float]
) -> Correction:
    """The ``row``'s result without some of the lesions in its ``lesions.csv``.

    Where the table has come without the scans' folders, the measures are those ``stated`` by the
    quality-control page.
    """
    prediction = row.get("prediction")
    result = read_result(prediction)
    if not result and not _exists(prediction) and "volume_mm3" in stated:
        return Correction(stated | {"present": stated["volume_mm3"] > 0})
    lesions = _lesions_of(prediction, removed)
    values = total_calcium(lesions[~lesions["lesion"].isin(removed)])
    return Correction(values, mask=partial(without_lesions, row["prediction"], removed))


def without_lesions(prediction: Any, removed: Sequence[int]) -> Image:
    """A result's mask without some of the lesions in its ``lesions.csv``."""
    _lesions_of(prediction, removed)
    mask = read_mask(prediction)
    part, numbers = _numbered(mask, prediction)
    part.array[np.isin(numbers, removed)] = False
    return mask


def _lesions_of(prediction: Any, removed: Sequence[int]) -> pd.DataFrame:
    """A result's table of lesions, which must hold the ``removed`` ones."""
    if not {STAMP, "head_frame"} <= read_result(prediction).keys():
        raise InputError(
            "lesions were removed, but the row's prediction is not a result with a lesions.csv."
        )
    lesions = pd.read_csv(prediction.with_name("lesions.csv"))
    if unknown := set(removed) - set(lesions["lesion"]):
        raise InputError(f"lesion {min(unknown)} was removed, but it has {len(lesions)} lesions.")
    return lesions


def _numbered(mask: Image, prediction: Path) -> tuple[Image, np.ndarray]:
    """A view of the part of a result's mask that holds its lesions, and their numbers there."""
    axial = reorient(mask)
    part = axial.crop(bounding_box(axial.array))
    return part, number_lesions(part, read_result(prediction)["head_frame"])


def _require_removed(corrected: Image, prediction: Path, removed: Sequence[int]) -> None:
    """Stop if a removed lesion is whole in the corrected mask. A part was left on purpose."""
    _lesions_of(prediction, removed)
    part, numbers = _numbered(read_mask(prediction), prediction)
    marked = resample(corrected, part.grid, nearest=True).array
    if whole := [str(number) for number in removed if marked[numbers == number].all()]:
        raise InputError(
            f"its corrected mask still holds lesion {', '.join(whole)}, which was removed in "
            "quality control. Remove it in the annotation window too, or put it back in "
            "quality.html."
        )


def _exists(cell: object) -> bool:
    return isinstance(cell, Path) and cell.exists()


def _read_of(row: Mapping[str, Any], read: Callable[[Path, str | None], T]) -> T | None:
    """What ``read`` gives of the row's scan, if that is at hand and can be read."""
    try:
        return read(row["scan"], row.get("series") or None) if _exists(row.get("scan")) else None
    except InputError:  # the row may have failed for this very reason
        return None


def _calcium_in(scan: Image, mask: Image, path: Path) -> Image:
    """The part of a corrected mask that is calcium, as in the annotation window."""
    calcium = mask.with_array(mask.array & (scan.array > CALCIUM_HU))
    facts = path.with_name("annotation.json")
    if path.name == "annotation.nii.gz" and facts.is_file():
        if json.loads(facts.read_bytes())["scan"] != sample_digest(scan):
            raise InputError("its corrected mask was drawn on another scan.")
    elif calcium.volume < _LEAST_CALCIUM * mask.volume:
        raise InputError(
            f"only {calcium.volume / mask.volume:.0%} of its corrected mask is above {CALCIUM_HU} "
            "HU, so it seems to belong to another scan. If it is a loose outline, open it with "
            "`neurovasc annotate icac SCAN --mask FILE`, and use the mask that this saves."
        )
    return calcium


def _require_overlap(mask: np.ndarray, own: np.ndarray) -> None:
    smaller = min(np.count_nonzero(mask), np.count_nonzero(own))
    if np.count_nonzero(mask & own) < _LEAST_SHARED * smaller:
        raise InputError(
            "its corrected mask hardly overlaps the method's, so it seems to be another scan's."
        )


def _from_voxels(grid: Grid, voxels: np.ndarray) -> Image:
    array = np.zeros(grid.shape, bool)
    array.flat[voxels] = True
    return Image(array, grid)
