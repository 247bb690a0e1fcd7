"""Outlines from programs that take a tilted or uneven series for a straight, even stack.

rt-utils computes all coordinates from the first slice and the mean step along its normal. Its
outlines pass through the centres of that stack's pixels, so they can be put back on the pixels that
were marked. Another program's outlines on such a stack may be as wrong, or rightly drawn on a
resampled scan, and nothing in the file tells which.
"""

from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.dicom_masks.slices import SAME_MM, SAME_PIXEL, Slices, slices_of_scan
from neurovasc.io.misplaced import slices_of

# rt-utils describes each of its structures so, also when it adds one to another program's file.
_RT_UTILS_DESCRIPTION = "Type:Soft,Range:*/*,Fill:0,Opacity:0.0,Thickness:1,LineThickness:2"
_WAY_OUT = "save the mask as a DICOM SEG or a NIfTI file."


def is_from_rt_utils(structures: Dataset, structure: Dataset) -> bool:
    """Whether the file says that rt-utils wrote this item of its ``ROIContourSequence``."""
    return structures.get("ManufacturerModelName") == "rt-utils" or any(
        each.get("ReferencedROINumber") == structure.get("ReferencedROINumber")
        and str(each.get("ROIObservationDescription")).startswith(_RT_UTILS_DESCRIPTION)
        for each in structures.RTROIObservationsSequence
    )


def in_true_place(
    path: Path, outlines: list[np.ndarray], scan: Grid, from_rt_utils: bool
) -> list[np.ndarray]:
    """One structure's outlines where they were drawn; stops if that cannot be told."""
    parallel = [each for each in slices_of_scan(path, scan) if each.are_parallel_to(outlines)]
    if not outlines or not parallel:
        return outlines
    if from_rt_utils:
        for slices in map(_along_normal, parallel):
            stack = _as_rt_utils_stacks(slices)
            if _on_centres(outlines, stack) and not _may_be_straightened(slices):
                return [_moved(points, stack, slices) for points in outlines]
        if _on_centres(outlines, parallel[0]) and not _may_be_straightened(parallel[0]):
            return outlines  # a later program has put them right
        raise InputError(
            f"{path}: rt-utils wrote it, whose coordinates are wrong if its series is tilted or "
            "unevenly spaced, and this scan does not show that series' own slices. Give that "
            f"DICOM series as the scan, or {_WAY_OUT}"
        )
    if not _on_centres(outlines, parallel[0]) and _on_wrong_stack(outlines, parallel, scan):
        raise InputError(
            f"{path}: the series is tilted or unevenly spaced, and the outlines lie on a straight, "
            "even stack of its slices. Their program either ignored that or resampled the scan, "
            f"and the two give different places. Instead, {_WAY_OUT}"
        )
    return outlines


def _along_normal(slices: Slices) -> Slices:
    """The slices in the order in which rt-utils sorts them."""
    return Slices(slices.corners[np.argsort(slices.heights)], slices.pixel, slices.shape)


def _as_rt_utils_stacks(slices: Slices) -> Slices:
    """Where rt-utils takes sorted slices to be. It also swaps the two sides of a pixel."""
    heights = np.linspace(0, np.ptp(slices.heights), len(slices.corners))
    sides = np.linalg.norm(slices.pixel, axis=1, keepdims=True)
    corners = slices.corners[0] + np.outer(heights, slices.normal)
    return Slices(corners, slices.pixel / sides * sides[::-1], slices.shape)


def _is_stacked_right(slices: Slices) -> bool:
    slices = _along_normal(slices)
    stack = _as_rt_utils_stacks(slices)
    same_pixels = np.allclose(stack.pixel, slices.pixel, atol=1e-4)
    return same_pixels and np.allclose(stack.corners, slices.corners, rtol=0, atol=2 * SAME_MM)


def _may_be_straightened(slices: Slices) -> bool:
    """Whether these may be a tilted series after correction, as by dcm2niix.

    That keeps the oblique planes and adds rows, so its pixels can be those of rt-utils' stack.
    """
    is_oblique = np.abs(slices.normal).max() < np.cos(np.radians(0.25))
    return is_oblique and slices.shape[0] != slices.shape[1] and _is_stacked_right(slices)


def _on_wrong_stack(outlines: list[np.ndarray], parallel: list[Slices], scan: Grid) -> bool:
    """Whether the outlines fit a stack that ignores tilt or uneven steps, and not the scan."""
    stacks = [
        _as_rt_utils_stacks(_along_normal(slices))
        for slices in parallel
        if not _is_stacked_right(slices)
    ]
    # With tilt alone, rt-utils' planes are the true ones, and only its pixels give it away.
    if any(_on_centres(outlines, stack) for stack in stacks):
        return True
    stacks += [Slices(*slices_of(each.assumed), each.assumed.shape[1:]) for each in scan.misplaced]
    if any(_on_planes(outlines, slices) for slices in parallel):
        return False
    return any(_on_planes(outlines, stack) for stack in stacks)


def _on_planes(outlines: list[np.ndarray], slices: Slices) -> bool:
    return all(slices.distance_of(points) <= SAME_MM for points in outlines)


def _on_centres(outlines: list[np.ndarray], slices: Slices) -> bool:
    """Whether every point is the centre of one of the slices' pixels."""
    pixels = (slices.to_pixels(slices.nearest(points[0]), points) for points in outlines)
    on_centres = all(np.abs(at - np.rint(at)).max() < SAME_PIXEL for at in pixels)
    return on_centres and _on_planes(outlines, slices)


def _moved(points: np.ndarray, stack: Slices, slices: Slices) -> np.ndarray:
    """Points on the centres of a stack's pixels, on the same pixels of the true slices."""
    index = stack.nearest(points[0])
    return slices.corners[index] + np.rint(stack.to_pixels(index, points)) @ slices.pixel
