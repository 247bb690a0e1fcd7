"""Refuse the scans that the calcium method cannot answer for.

Alignment has its own refusals: no skull base, and carotids that are not covered. So has
screening, which looks at the voxels for contrast, metal and streaks.
"""

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.image import (
    CONVENTIONAL,
    Grid,
    Image,
    ScanSource,
    TimeSeries,
    acquired_step,
    crop_round,
    require_slices,
    transform_points,
)

# Scanners round a 5 mm step to 5.02 or the like.
_STEP_TOLERANCE = 1.02
# Monoenergetic images near 70 keV stand in for 120 kVp, and are all that some scanners give.
_LIKE_120_KVP = tuple(f"{energy} keV" for energy in range(65, 76))
# Scans are often clipped for other networks. Heavy calcium keeps its volume under a ceiling of
# 1,000 HU, and loses an eighth of it under one of 400.
_LOWEST_CEILING_HU = 1000
# A scan is clipped if this share of the bone round the carotids has its highest value.
_CLIPPED_SHARE = 0.02
_BONE_HU = 200  # alignment refuses a scan with nothing above it


def check_scan(scan: Image, transform: np.ndarray, course: np.ndarray, thickest: float) -> float:
    """Raise :class:`RefusedError` for a scan that lacks slices, is too thick, or is clipped.

    ``transform`` takes the head frame to the scan, and ``course`` is the left carotid in the head
    frame. Returns the slice thickness or step at the siphons, whichever is larger, in mm.
    """
    sides = [course, course * [-1, 1, 1]]
    points = transform_points(transform, np.vstack(sides))
    require_slices(scan, points)
    step = max(acquired_step(scan, points), scan.source.slice_thickness or 0)
    _check_thickness(step, thickest)
    _check_ceiling(crop_round(scan, points, 10).array)
    return step


def box_holding(grid: Grid, other: Grid, transform: np.ndarray) -> tuple[slice, ...]:
    """The part of ``grid`` that holds ``other``, whose points ``transform`` takes to its own."""
    corners = np.array(list(np.ndindex(2, 2, 2))) * other.shape - 0.5
    indices = grid.to_indices(transform_points(transform, other.to_points(corners)))
    ends = np.clip([np.floor(indices.min(axis=0)), np.ceil(indices.max(axis=0)) + 1], 0, grid.shape)
    return tuple(slice(int(low), int(high)) for low, high in ends.T)


def check_header(scan: TimeSeries, model: IcacModel) -> None:
    """Refuse what the headers alone rule out, before any voxel is read."""
    source = scan.source
    # Only alignment tells which slices hold the siphons, so the finest speak for the scan.
    steps = np.diff(source.positions) if source.positions else scan.grid.spacing.max()
    finest = max(float(np.quantile(steps, 0.1)), source.slice_thickness or 0)
    _check_thickness(finest, model.settings.thickest_mm)
    check_spectrum(source, model)


def check_spectrum(source: ScanSource, model: IcacModel) -> None:
    """Refuse a low voltage or a spectral image, unless the model was trained on such scans."""
    known = model.settings.spectra
    alike = _LIKE_120_KVP if CONVENTIONAL in known else ()
    if source.spectrum not in (None, *known, *alike):
        raise RefusedError(
            f"The scan is {source.spectrum} CT, and the model is for {' and '.join(known)} CT. "
            "Calcium has other HU there, so its volume would be wrong. Use a series that the "
            "model is for (conventional CT has 100 kVp or more), or train a model on such scans."
        )


def _check_ceiling(hu: np.ndarray) -> None:
    bone = hu[hu > _BONE_HU]
    if bone.size == 0 or (top := round(float(bone.max()))) >= _LOWEST_CEILING_HU:
        return
    if np.mean(bone > top - 1) > _CLIPPED_SHARE:
        raise RefusedError(
            f"The scan's values are cut off at {top} HU, as by a window, so dense calcium cannot "
            "be told from bone or metal. Use the scan as it was before it was clipped."
        )


def _check_thickness(step: float, thickest: float) -> None:
    if step > thickest * _STEP_TOLERANCE:
        raise RefusedError(
            f"The slices at the carotid siphons are {step:.1f} mm thick or apart, and the model "
            f"is for {thickest:g} mm at most. Use a thinner reconstruction."
        )
