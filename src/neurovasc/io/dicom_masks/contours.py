"""Read an RTSTRUCT: outlines in the patient's coordinates, which are filled on a scan's pixels."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom.dataset import Dataset

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.dicom_masks.restacked import in_true_place, is_from_rt_utils
from neurovasc.io.dicom_masks.slices import (
    SAME_MM,
    SAME_PIXEL,
    Slices,
    are_multiples,
    distinct,
    slices_of_scan,
    with_empty_slices,
)

#: Structures of these types belong to a radiotherapy plan, and enclose or surround the head.
_OF_A_PLAN = {"EXTERNAL", "SUPPORT", "FIXATION", "BOLUS"}


class Contour(NamedTuple):
    """A closed outline on one slice."""

    #: The place of its structure in the file, from 1.
    label: int
    points: np.ndarray


def read_contours(path: Path, structures: Dataset, scan: Grid | None) -> Image:
    """Each voxel's structure. A pixel belongs to it if its centre is inside or on the outline."""
    if scan is None:
        raise InputError(
            f"{path}: an RTSTRUCT holds outlines, which have no volume without their scan. "
            "Give the scan with it."
        )
    contours = _contours(path, structures, scan)
    slices = _widened(_slices_drawn_on(path, contours, scan), contours)
    outlines = defaultdict(list)
    for label, points in contours:
        index = slices.nearest(points[0])
        outlines[index, label].append(slices.to_pixels(index, points))
    pictures = slices.blank(path, np.min_scalar_type(len(structures.ROIContourSequence)))
    for (index, label), polygons in outlines.items():
        pictures[index][fill_polygons(polygons, slices.shape)] = label
    return slices.to_image(path, pictures)


def _contours(path: Path, structures: Dataset, scan: Grid) -> list[Contour]:
    # The observations are required and come last, so a file that was cut short lacks them.
    kinds = {str(each.get("RTROIInterpretedType")) for each in structures.RTROIObservationsSequence}
    if planned := sorted(kinds & _OF_A_PLAN):
        raise InputError(
            f"{path}: every structure counts as part of the mask, and this file holds one of the "
            f"type {planned[0]}, such as the body's outline. Export only the structures you drew."
        )
    contours = []
    for label, structure in enumerate(structures.ROIContourSequence, 1):
        outlines = []
        for contour in structure.get("ContourSequence") or ():
            if contour.ContourGeometricType.startswith("OPEN"):
                raise InputError(
                    f"{path}: it holds an open line, which encloses nothing. Close or delete it."
                )
            if contour.ContourGeometricType != "POINT":  # a marker
                outlines.append(np.array(contour.ContourData, float).reshape(-1, 3))
        outlines = in_true_place(path, outlines, scan, is_from_rt_utils(structures, structure))
        contours += [Contour(label, points) for points in outlines]
    return contours


def _slices_drawn_on(path: Path, contours: list[Contour], scan: Grid) -> Slices:
    """The scan's slices; or, for outlines of another series, its pixels at their heights."""
    if not contours:
        return slices_of_scan(path, scan)[0]
    firsts = np.array([contour.points[0] for contour in contours])
    outlines = [contour.points for contour in contours]
    parallel = [each for each in slices_of_scan(path, scan) if each.are_parallel_to(outlines)]
    for slices in parallel:
        if all(slices.holds(contour.points) for contour in contours):
            # Outlines on every few slices, all the way, are those of a thicker series.
            skips = np.diff(np.unique([slices.nearest(point) for point in firsts]))
            if not (len(skips) >= 3 and skips.min() == skips.max() > 1):
                return slices
    for slices in parallel[:1]:
        points = distinct(firsts, slices.normal)
        corners = slices.corners[[slices.nearest(point) for point in points]]
        corners = corners + np.outer((points - corners) @ slices.normal, slices.normal)
        drawn = replace(slices, corners=corners)
        # Only a step that repeats tells how thick that series' slices were.
        steps = np.sort(drawn.steps)
        if len(steps) >= 2 and steps[1] - steps[0] < 2 * SAME_MM and are_multiples(steps, steps[0]):
            return with_empty_slices(path, drawn, float(steps[0]))
    raise InputError(
        f"{path}: its outlines do not lie on the scan's slices. Check that it belongs to this "
        "scan, and name the series that it was drawn on."
    )


def _widened(slices: Slices, contours: list[Contour]) -> Slices:
    """The slices with more pixels where an outline leaves them, as it may leave a cropped grid."""
    reached = [slices.to_pixels(slices.nearest(points[0]), points) for _, points in contours]
    pixels = np.vstack([(0, 0), np.subtract(slices.shape, 1), *reached])
    low, high = np.ceil(pixels.min(axis=0) - SAME_PIXEL), pixels.max(axis=0) + SAME_PIXEL
    shape = tuple((high - low + 1).astype(int).tolist())
    return Slices(slices.corners + low @ slices.pixel, slices.pixel, shape)


def fill_polygons(polygons: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels inside an odd number of polygons (rows and columns), or on one's outline.

    So an outline within another is a hole. Some programs trace the edges of the outermost pixels
    and others their centres, and both get their own pixels back.
    """
    starts = np.vstack(polygons)
    ends = np.vstack([np.roll(polygon, -1, axis=0) for polygon in polygons])
    low = np.clip(np.floor(starts.min(axis=0)), 0, shape).astype(int)
    high = np.clip(np.ceil(starts.max(axis=0)) + 1, 0, shape).astype(int)
    columns, filled = np.arange(low[1], high[1]), np.zeros(shape, bool)
    top, bottom = np.minimum(starts, ends)[:, 0], np.maximum(starts, ends)[:, 0]
    for row in range(low[0], high[0]):
        near = (top <= row + SAME_PIXEL) & (bottom >= row - SAME_PIXEL)
        start, move = starts[near], (ends - starts)[near]
        crosses = (top[near] <= row) & (row < bottom[near])
        share = (row - start[crosses, 0]) / move[crosses, 0]
        crossings = np.sort(start[crosses, 1] + share * move[crosses, 1])
        inside = np.searchsorted(crossings, columns) % 2 == 1

        # From each pixel of the row to the closest point of each edge.
        offsets = np.column_stack([np.full(len(columns), row), columns])[:, None] - start
        along = (offsets * move).sum(axis=2) / np.maximum((move**2).sum(axis=1), 1e-12)
        distances = np.linalg.norm(offsets - along.clip(0, 1)[..., None] * move, axis=2)
        filled[row, low[1] : high[1]] = inside | (distances < SAME_PIXEL).any(axis=1)
    return filled
