"""Bring voxels to the package's convention for HU, and stop on values that are not CT."""

import numpy as np

from neurovasc.errors import InputError, Name
from neurovasc.image import PADDING, Grid

# Noise takes air a little below -1024 on scanners with an extended scale. Padding starts at -1500.
_LOWEST_MEASURED = -1400
# A field of view this wide holds air and skull; a narrower one may be a crop that holds neither.
_WHOLE_HEAD_MM = 160


def mark_padding(array: np.ndarray) -> np.ndarray:
    """HU as int16 or float32, with ``PADDING`` where nothing was measured. May work in place."""
    if array.dtype != np.int16:
        whole = array.dtype.kind in "iu" and array.min() >= -32768 and array.max() <= 32767
        array = array.astype(np.int16 if whole else np.float32, copy=False)
    floor = np.full(array.shape[1:], PADDING + 1, array.dtype)  # faster than a scalar
    for plane in array:  # one plane stays in the processor's cache
        if plane.dtype != np.int16 and not np.isfinite(plane).all():
            plane[~np.isfinite(plane)] = PADDING
        if plane.min() < PADDING:
            padding = plane < _LOWEST_MEASURED
            np.maximum(plane, floor, out=plane)
            plane -= padding
    return array


def check_values(path: Name, array: np.ndarray, grid: Grid) -> None:
    """Stop unless a sample of the voxels is distributed as CT of a head, or of a part of one."""
    if array.size < 100:  # too few to have a distribution
        return
    stride = max(1, round((array.size / 100_000) ** (1 / 3)))
    sample = array[tuple(slice(None, None, stride if n > 32 else 1) for n in array.shape)]
    values = sample[sample > PADDING]
    if values.size == 0:
        raise not_ct(path, "it holds nothing but padding")

    def share(low: float, high: float) -> float:
        return np.count_nonzero((values >= low) & (values <= high)) / values.size

    lowest, highest = float(values.min()), float(values.max())
    wide = np.sort(grid.spacing * grid.shape)[1] > _WHOLE_HEAD_MM
    # The lowest value alone proves no air, since padding may have been offset with the rest.
    dark = share(lowest + 0.5, -150)
    peak = share(1000, 1120) > max(0.05, 3 * share(1140, 1260))
    if lowest <= -990 and peak:  # without noise, air looks like that padding and bone like tissue
        middle = sample[tuple(slice(n // 3, n - n // 3) for n in sample.shape)]
        peak = bool(np.mean(abs(middle - 1010) < 110) > np.mean(abs(middle) < 110))
    if share(30_000, np.inf) > 0.001 and lowest >= 0:
        raise not_ct(
            path,
            f"it reaches {highest:.0f}, as when negative values are saved as unsigned integers",
            "Save it as signed 16-bit integers or as floats.",
        )
    if dark < 0.01 and peak and share(1300, np.inf) > 0.005:
        raise not_ct(
            path,
            "soft tissue lies near 1050, so the values look offset by 1024",
            "Subtract 1024, or convert the DICOM files again with their rescale intercept.",
        )
    if -1024 <= lowest <= -990 or dark > 0.0005:
        # With 1024 subtracted twice, air passes for padding, tissue for air and bone for tissue.
        suspect = wide and values.size < 0.65 * sample.size
        little = share(-200, 200) < (0.5 if suspect else 0.05) * share(-500, np.inf)
        # Tissue makes a peak near 0 HU; bone that has slid down there spreads evenly.
        flat = share(-150, 150) < 1.5 * share(-600, -300)
        # A phantom drawn in a few values, with one for air, need hold no tissue.
        drawn = lowest <= -1000 and not peak and share(lowest + 0.5, -900) == 0
        if (little or flat) and not (drawn and len(np.unique(values)) <= 8):
            raise not_ct(path, "it holds too little soft tissue near 0 HU, as after an offset")
    elif (
        (wide and values.size == sample.size)
        or (peak and share(1000, 1120) > 0.25)
        or (lowest >= 0 and share(0, 3) > 0.005)
        or share(-5, 5) > 0.3
        or share(-150, 120) < 0.15
    ):
        raise not_ct(
            path,
            f"its values run from {lowest:.4g} to {highest:.4g} with no air near -1000, as in MR, "
            "a perfusion map or a windowed 8-bit export",
        )
    if wide and highest < 200 and array.max() < 200:
        raise not_ct(path, "it holds no bone, as in a perfusion map or a windowed export")


def not_ct(path: Name, cause: str, way: str = "Export the original CT series.") -> InputError:
    """The error for an image that is not CT."""
    return InputError(f"{path}: this is not CT in Hounsfield units: {cause}. {way}")
