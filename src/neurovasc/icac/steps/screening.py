"""Look for what would pass for calcium at the siphons: contrast, metal and streaks.

Metal and streaks are told by their HU. Contrast is not: faint contrast in thick slices is as bright
as the rim of any bone. A U-Net of the shipped ensemble's size therefore marks enhanced blood in the
carotids, the cavernous sinuses, the pituitary, the basilar artery and the circle of Willis, and
the even tube of a stent. A model without such a network of its own uses the shipped one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from neurovasc.errors import RefusedError
from neurovasc.icac.network.apply import predict_crop
from neurovasc.icac.settings import SIPHON
from neurovasc.icac.steps.align import Alignment, crop_scan
from neurovasc.image import Image, transform_points
from neurovasc.resources import MODELS

#: The ensemble's box, moved back to take in the basilar artery.
SCREENING = SIPHON.model_copy(
    update={"crop": SIPHON.crop.model_copy(update={"centre": (0, 8, -2)})}
)
#: The network answers for the voxels above this many HU.
BLOOD_HU = 50
SCREENING_FILE = MODELS / "icac" / "screening.npz"

_SURE = 0.8  # the probability from which a voxel counts as filled
# Contrast fills both sides. Heavy calcium in thick slices can look a little like it.
_CONTRAST_MM3 = 130
# Where the header records contrast, a trace of it is enough.
_RECORDED_CONTRAST_MM3 = 30
# A stent fills one side, and is denser than blood.
_STENT_MM3, _STENT_HU = 100, 400
# Neither bone nor calcium comes near the top of a scanner's usual scale, 3,071 HU.
_METAL_HU = 2800
# Brain and the fluid round it never fall under 0 HU, but for the dark bands of a streak.
_STREAK_HU, _STREAK_MM3 = -30, 60
_AIR_HU = -400


class Findings(NamedTuple):
    """What screening measured. Volumes are in mm3 of the head frame."""

    #: The volume that the network marks, on the side that has less of it.
    filled_mm3: float
    #: The part of the marked volume that is too dense for blood.
    dense_mm3: float
    #: The brightest spot round the siphons.
    peak_hu: float
    #: The volume of the brain beside the siphons that streaks have blackened.
    dark_mm3: float

    def problem(self, contrast_recorded: bool = False) -> str | None:
        """Why the calcium cannot be measured, or None."""
        if self.peak_hu >= _METAL_HU:
            return (
                f"There is metal at the carotid siphons ({self.peak_hu:.0f} HU), such as a coil, "
                "a clip or a stent, which cannot be told from calcium. Use a scan from before the "
                "procedure."
            )
        if self.filled_mm3 >= (_RECORDED_CONTRAST_MM3 if contrast_recorded else _CONTRAST_MM3):
            return (
                "The scan was made with contrast, which cannot be told from calcium at 130 HU. "
                "The vessels round the sella are filled with it. Use the series without contrast."
            )
        if self.dense_mm3 >= _STENT_MM3:
            return (
                "One carotid siphon holds an even, dense tube, such as a metal stent, which cannot "
                "be told from calcium. Use a scan from before the procedure, or outline the "
                "calcium with `neurovasc annotate icac`."
            )
        if self.dark_mm3 >= _STREAK_MM3:
            return (
                "Streaks from metal or from motion cross the carotid siphons, and their bright "
                "bands cannot be told from calcium. Use a repeat scan, if there is one."
            )
        return None


def screen_scan(scan: Image, alignment: Alignment, weights: dict[str, np.ndarray] | None) -> None:
    """Raise :class:`RefusedError` for contrast, metal or streaks at the siphons."""
    if problem := examine(scan, alignment, weights).problem(bool(scan.source.contrast)):
        raise RefusedError(problem)


def examine(scan: Image, alignment: Alignment, weights: dict[str, np.ndarray] | None) -> Findings:
    """Measure the signs in an aligned scan, by the shipped network unless given other weights."""
    crop = crop_scan(scan, alignment, SCREENING.crop.grid())
    hu, voxel = crop.array, crop.grid.voxel_volume
    filled = (predict_crop(SCREENING, weights or _shipped_weights(), hu) > _SURE) & (hu > BLOOD_HU)
    less = min(half.sum() * voxel for half in SCREENING.crop.views(filled))
    siphons, brain = _regions()
    # Averaging keeps noise from passing for a streak, and the rim of any air is dark too.
    near_air = ndimage.maximum_filter(hu < _AIR_HU, 5)
    dark = brain & (ndimage.uniform_filter(hu, 3) < _STREAK_HU) & ~near_air
    return Findings(
        float(less),
        float((filled & (hu > _STENT_HU)).sum() * voxel),
        _peak(scan, transform_points(alignment.transform, crop.grid.to_points(siphons))),
        float(dark.sum() * voxel),
    )


def _peak(scan: Image, points: np.ndarray) -> float:
    """The third highest of the scan's own voxels at these points, lest a speck of noise win."""
    nearest = np.rint(scan.grid.to_indices(points)).astype(int)
    values = scan.array[tuple(nearest.clip(0, np.subtract(scan.grid.shape, 1)).T)]
    return float(np.partition(values, -3)[-3])


@cache
def _regions() -> tuple[np.ndarray, np.ndarray]:
    """The indices of the voxels round the siphons, and a mask of brain that holds no sinus."""
    grid = SCREENING.crop.grid()
    x, y, z = np.moveaxis(grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    siphons = (abs(x) < 21) & (y < 13) & (z > -10) & (z < 14)
    temporal_lobes, brainstem = (abs(x) > 19) & (y > 5) & (y < 18), (abs(x) < 14) & (y > 20)
    return np.argwhere(siphons), (temporal_lobes | brainstem) & (z > -3) & (z < 10)


@cache
def _shipped_weights() -> dict[str, np.ndarray]:
    with np.load(SCREENING_FILE) as stored:
        return dict(stored)
