"""Put masks that were drawn in an ITK program on the voxels that were marked.

ITK stacks the slices of a tilted or uneven series evenly along their normal, and may read a NIfTI
file by another of its matrices than we do. A mask drawn there is saved with that wrong geometry.
So a scan's grid remembers the grids that ITK gives it, and a mask on one of those is taken slice by
slice instead of by position.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from neurovasc.errors import InputError, Name
from neurovasc.image import Box, Grid, Image, MisplacedSlices, reorient
from neurovasc.io.limits import check_size
from neurovasc.io.stacking import lay_out

# In voxels. Files keep their geometry in single precision, or in six digits.
_ROUNDING = 0.02
# A tilt of one degree changes the step between slices by 1.5e-4 of itself.
_STEP_ROUNDING = 3e-5
_RECORD_KEY = "neurovasc_misplaced_slices"


def slices_of(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The ``corners`` and ``pixel`` of the planes along a grid's first axis."""
    affine = grid.affine[:3]
    return affine[:, 3] + np.outer(np.arange(grid.shape[0]), affine[:, 0]), affine[:, 1:3].T


def as_itk_stacks(
    corners: np.ndarray, pixel: np.ndarray, shape: tuple[int, ...]
) -> list[MisplacedSlices]:
    """The grids that ITK gives slices, read from either end; none if those grids are right."""
    normal = np.cross(pixel[1], pixel[0])
    normal /= np.linalg.norm(normal)
    travel = corners[-1] - corners[0]
    step = normal * np.sign(travel @ normal) * np.linalg.norm(travel) / (len(corners) - 1)
    found = []
    for origin in (corners[0], corners[-1] - step * (len(corners) - 1)):
        affine = np.eye(4)
        affine[:3] = np.column_stack([step, *pixel, origin])
        assumed = Grid((len(corners), *shape), affine)
        errors = assumed.to_indices(corners) - np.outer(np.arange(len(corners)), [1, 0, 0])
        if np.abs(errors).max() > 0.25:
            found.append(MisplacedSlices(assumed, corners, pixel))
    return found


def with_other_readings(grid: Grid, affines: Iterable[np.ndarray]) -> Grid:
    """The grid of a file, to whose voxels other programs may give one of these ``affines``."""
    others = [Grid(grid.shape, affine) for affine in affines if np.isfinite(affine).all()]
    misplaced = [
        MisplacedSlices(other, *slices_of(grid))
        for other in others
        if other.voxel_volume > 0 and not other.matches(grid)
    ]
    return replace(grid, misplaced=(*grid.misplaced, *misplaced)) if misplaced else grid


def put_right(mask: Image, scan: Grid, name: Name = "A mask") -> Image:
    """The mask in its true place, if it was saved with a geometry that ITK gives the scan."""
    found = _recognise(mask, scan)
    if found is None:
        return mask
    slices, turned, box = found
    check_size(name, slices.assumed.shape)
    layout = lay_out(name, slices.corners, slices.pixel, slices.assumed.shape[1:])
    in_place = reorient(mask, layout.grid)
    if in_place.grid.matches(layout.grid):
        return mask
    stack = np.zeros(slices.assumed.shape, mask.array.dtype)
    stack[box] = turned.array
    result = layout.apply(stack, fill=0)

    # A crop does not say which of two grids it was cut from, if their voxels line up.
    own = _box_in(in_place.grid, layout.grid) if turned.grid.shape != stack.shape else None
    if own and not (
        np.array_equal(result[own], in_place.array)
        and np.count_nonzero(result) == np.count_nonzero(in_place.array)
    ):
        raise InputError(
            f"{name}: it is cropped, and fits the scan in two places, since ITK programs place "
            "this scan differently than others do. Save the mask at the scan's full size."
        )
    return Image(result, replace(layout.grid, misplaced=scan.misplaced), mask.source)


def is_misplaced(mask: Grid, scan: Grid) -> bool:
    """Whether a mask with this grid has a geometry that ITK gives the scan."""
    return _recognise(Image(np.broadcast_to(False, mask.shape), mask), scan) is not None


def _recognise(mask: Image, scan: Grid) -> tuple[MisplacedSlices, Image, Box] | None:
    """The slices that a mask was drawn on, the mask in their axis order, and its box in them."""
    views = [
        (slices, reorient(mask, slices.assumed))
        for slices in scan.misplaced
        # A mask that knows of this misplacement was made on the scan as we read it.
        if not any(_are_same(slices, own) for own in mask.grid.misplaced)
    ]
    for slices, turned in views:
        if box := _box_in(turned.grid, slices.assumed):
            return slices, turned, box
    # Other programs space the slices otherwise, but all start from the first slice that they read.
    whole = [view for view in views if view[1].grid.shape == view[0].assumed.shape]
    for (slices, turned), direction, end in product(whole, (1, -1), (np.s_[:1], np.s_[-1:])):
        turned, plane = turned.crop(np.s_[::direction, :, :]), np.s_[end, :, :]
        offsets = turned.grid.crop(plane).corners - slices.assumed.crop(plane).corners
        if np.abs(offsets).max() < _ROUNDING * slices.assumed.spacing.min():
            return slices, turned, np.s_[:, :, :]
    return None


def _are_same(one: MisplacedSlices, other: MisplacedSlices) -> bool:
    return one.assumed.matches(other.assumed) and np.allclose(one.corners, other.corners, atol=0.01)


def _box_in(part: Grid, whole: Grid) -> Box | None:
    """The box of which ``part`` is the crop, if it is one."""
    to_whole = np.linalg.solve(whole.affine, part.affine)[:3]
    start = np.rint(to_whole[:, 3]).astype(int)
    stop = start + part.shape
    drift = np.abs(to_whole[:, :3] - np.eye(3)) @ part.shape + np.abs(to_whole[:, 3] - start)
    lines_up = drift.max() < _ROUNDING and np.abs(to_whole.diagonal() - 1).max() < _STEP_ROUNDING
    inside = (start >= 0).all() and (stop <= whole.shape).all()
    return tuple(map(slice, start.tolist(), stop.tolist())) if lines_up and inside else None


def to_record(grid: Grid) -> bytes:
    """What a grid knows of misplaced slices, for the header of a file; empty if nothing."""
    entries = [
        {
            "shape": each.assumed.shape,
            "affine": each.assumed.affine.tolist(),
            "corners": each.corners.tolist(),
            "pixel": each.pixel.tolist(),
        }
        for each in grid.misplaced
    ]
    return json.dumps({_RECORD_KEY: entries}).encode() if entries else b""


def with_record(grid: Grid, record: bytes) -> Grid:
    """The grid with what `to_record` wrote. Any other program's text changes nothing."""
    if not record.startswith(b'{"%s"' % _RECORD_KEY.encode()):
        return grid
    misplaced = [
        MisplacedSlices(
            Grid(tuple(entry["shape"]), np.array(entry["affine"])),
            np.array(entry["corners"]),
            np.array(entry["pixel"]),
        )
        for entry in json.JSONDecoder().raw_decode(record.decode("latin-1"))[0][_RECORD_KEY]
    ]
    return replace(grid, misplaced=(*grid.misplaced, *misplaced))
