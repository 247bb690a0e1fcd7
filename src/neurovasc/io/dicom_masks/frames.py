"""Read a DICOM SEG: one frame for each segment on each slice where it is."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.dicom_masks.slices import (
    Slices,
    are_multiples,
    distinct,
    normal_of,
    slices_of_scan,
    with_empty_slices,
)
from neurovasc.io.limits import check_size


def read_frames(path: Path, seg: Dataset, scan: Grid | None) -> Image:
    """Each voxel's segment number; for a SEG with fractions, its highest fraction."""
    check_size(path, (int(seg.get("NumberOfFrames") or 1), seg.Rows, seg.Columns))
    seg.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
    frames = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    corners, pixel = _geometry(path, seg)
    drawn = Slices(distinct(corners, normal_of(pixel)), pixel, frames.shape[1:])
    slices = _all_slices(path, seg, drawn, corners[frames.any(axis=(1, 2))], scan)

    full = int(seg.get("MaximumFractionalValue") or 1)
    fractional = full > 1 and any(((frame > 0) & (frame < full)).any() for frame in frames)
    top = max(int(segment.SegmentNumber) for segment in seg.SegmentSequence)
    pictures = slices.blank(path, np.dtype(np.float32) if fractional else np.min_scalar_type(top))
    for index, (frame, corner) in enumerate(zip(frames, corners, strict=True)):
        picture = pictures[slices.nearest(corner)]
        if fractional:
            np.maximum(picture, frame / np.float32(full), out=picture)
        elif seg.SegmentationType == "LABELMAP":
            picture[:] = frame * (frame != seg.get("PixelPaddingValue", 0))
        else:
            number = _value(seg, index, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
            picture[frame > 0] = number or 1
    return slices.to_image(path, pictures)


def _value(seg: Dataset, frame: int, group: str, keyword: str) -> Any:
    """An attribute of a functional group: the frame's own, or the one that all frames share."""
    own = seg.PerFrameFunctionalGroupsSequence[frame]
    for groups in (own, *(seg.get("SharedFunctionalGroupsSequence") or ())):
        if (items := groups.get(group)) and (value := items[0].get(keyword)) is not None:
            return value
    return None


def _geometry(path: Path, seg: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The corner of each frame, and the moves to the next row and column that they share."""
    rows = [
        [
            *(_value(seg, frame, "PlanePositionSequence", "ImagePositionPatient") or ()),
            *(_value(seg, frame, "PlaneOrientationSequence", "ImageOrientationPatient") or ()),
            *(_value(seg, frame, "PixelMeasuresSequence", "PixelSpacing") or ()),
        ]
        for frame in range(len(seg.PerFrameFunctionalGroupsSequence))
    ]
    if any(len(row) != 11 for row in rows) or np.ptp(np.array(rows)[:, 3:], axis=0).max() > 1e-3:
        raise InputError(
            f"{path}: the SEG's frames have no position in the patient, or are not parallel and "
            "alike. Export the segmentation of one CT series."
        )
    corners, along_row, down, spacing = np.split(np.array(rows, float), [3, 6, 9], axis=1)
    directions = np.array([down[0], along_row[0]])
    return corners, directions * (spacing[0] / np.linalg.norm(directions, axis=1))[:, None]


def _all_slices(
    path: Path, seg: Dataset, drawn: Slices, marked: np.ndarray, scan: Grid | None
) -> Slices:
    """The slices of the series that was drawn on. ``marked`` are the corners of filled frames."""
    # A writer that keeps an empty slice has left out none.
    if len(drawn.corners) > max(len(distinct(marked, drawn.normal)), 1) and not _step(seg):
        return drawn
    thickness = float(_value(seg, 0, "PixelMeasuresSequence", "SliceThickness") or 0)
    stated = _step(seg) or thickness
    spaced_so = bool(stated and are_multiples(drawn.steps, stated))
    for slices in slices_of_scan(path, scan) if scan else ():
        # The slices of a thicker series may lie on every few of the scan's.
        thicker = spaced_so and stated > 1.5 * slices.steps.max()
        if _are_among(drawn, slices) and not (thicker and (_step(seg) or drawn.steps.size)):
            return slices
    if not stated and not drawn.steps.size:
        raise InputError(f"{path}: the SEG has one slice, and no thickness. Give its scan with it.")
    usual = float(np.median(drawn.steps)) if drawn.steps.size else stated
    return with_empty_slices(path, drawn, stated if spaced_so else min(stated or usual, usual))


def _step(seg: Dataset) -> float:
    """The stated distance between slices in mm; 0 if there is none."""
    return abs(float(_value(seg, 0, "PixelMeasuresSequence", "SpacingBetweenSlices") or 0))


def _are_among(drawn: Slices, slices: Slices) -> bool:
    """Whether each drawn slice has the very pixels of one of the ``slices``."""
    if drawn.shape != slices.shape or not np.allclose(drawn.pixel, slices.pixel, atol=5e-4):
        return False
    return all(
        slices.holds(corner[None])
        and np.abs(slices.to_pixels(slices.nearest(corner), corner)).max() < 0.5
        for corner in drawn.corners
    )
