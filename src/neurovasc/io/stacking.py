"""Put parallel slices, tilted or unevenly spaced, on a rectangular grid without blurring them.

The grid keeps the plane of the slices. Each slice moves by whole pixels to its place, and each
plane of the grid takes the nearest slice. So every voxel keeps a measured value, and a threshold
such as 130 HU selects what it selected in the scanner's own images.
"""

from dataclasses import dataclass

import numpy as np

from neurovasc.errors import Name
from neurovasc.image import PADDING, Grid, ScanSource
from neurovasc.io.limits import check_size, check_spacing

# This many equal steps in a row are the protocol's, not an accident of the export.
_LASTING = 3


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each acquired slice goes on the grid."""

    grid: Grid
    #: The tilt and the positions of the slices. The reader adds the rest.
    source: ScanSource
    #: For each plane of the grid, the index of its slice.
    planes: np.ndarray
    #: For each slice, the row and column of its first pixel.
    shifts: np.ndarray

    def apply(self, slices: np.ndarray, fill: float = PADDING) -> np.ndarray:
        """The voxels of the grid, from the stacked slices, with ``fill`` where they end."""
        if not self.source.corrected:
            return slices
        rows, columns = slices.shape[1:]
        result = np.full(self.grid.shape, fill, slices.dtype)
        for plane, index in zip(result, self.planes, strict=True):
            row, column = self.shifts[index]
            plane[row : row + rows, column : column + columns] = slices[index]
        return result


def lay_out(path: Name, corners: np.ndarray, pixel: np.ndarray, shape: tuple[int, ...]) -> Layout:
    """The layout of slices whose first pixels lie at ``corners`` (n x 3), in order.

    ``pixel`` (2 x 3) holds the moves in mm to the next row and to the next column.
    """
    normal = np.cross(pixel[1], pixel[0])
    normal /= np.linalg.norm(normal)
    travel = corners[-1] - corners[0]
    normal *= np.sign(travel @ normal)
    positions = corners @ normal
    step, heights, gaps = _lattice(path, positions, shape)
    planes = np.searchsorted((positions[:-1] + positions[1:]) / 2 + 1e-3 * step, heights)

    shifts = np.rint((corners - corners[0]) @ np.linalg.pinv(pixel)).astype(int)
    origin = corners[0] + shifts.min(axis=0) @ pixel + (heights[0] - positions[0]) * normal
    shifts -= shifts.min(axis=0)
    affine = np.eye(4)
    affine[:3] = np.column_stack([normal * step, *pixel, origin])
    grid = Grid((len(planes), *(shifts.max(axis=0) + shape).tolist()), affine)
    check_size(path, grid.shape)
    check_spacing(path, grid.spacing.tolist())
    even = len(heights) == len(positions) and _on_lattice(heights - positions, step).all()
    tilt = np.degrees(np.arccos(min(1.0, travel @ normal / np.linalg.norm(travel))))
    source = ScanSource(
        tilt_degrees=round(float(tilt), 1),
        corrected=bool(shifts.any() or not even),
        normal=tuple(normal.tolist()),
        positions=tuple((heights if even else positions).tolist()),
        gaps=gaps,
    )
    return Layout(grid, source, planes, shifts)


def _on_lattice(error: np.ndarray, step: float) -> np.ndarray:
    # Some scanners round positions to 0.1 mm.
    return np.abs(error) <= min(0.25 * step, max(0.11, 0.02 * step))


def _lattice(
    path: Name, positions: np.ndarray, shape: tuple[int, ...]
) -> tuple[float, np.ndarray, tuple[tuple[float, float], ...]]:
    """The grid's step, the positions of its planes, and the gaps among the slices."""
    steps = np.diff(positions)
    even = np.linspace(positions[0], positions[-1], len(positions))
    if _on_lattice(positions - even, steps.mean()).all():
        return float(steps.mean()), even, ()

    runs, start = [], 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or not _on_lattice(steps[end] - steps[start], steps[start]):
            if end - start >= _LASTING:
                runs.append((start, end, float(steps[start:end].mean())))
            start = end
    usual = float(np.sort(steps)[(len(steps) - 1) // 2])

    gaps = tuple(
        (float(positions[index]), float(positions[index + 1]))
        for index in range(len(steps))
        if _is_gap(steps, index, runs, usual)
    )

    # The planes coincide with the longest run of the finest slices, which is the skull base's
    # in protocols that change step. A short overlap of two slabs does not count as such a run.
    lasting = sum(end - start for start, end, _ in runs)
    if lasting >= len(steps) / 2:
        runs = [run for run in runs if run[1] - run[0] >= 0.1 * len(steps)] or runs
        finest = min(run[2] for run in runs)
        start, _, step = max((r for r in runs if r[2] < 1.1 * finest), key=lambda r: r[1] - r[0])
        anchor = positions[start]
    else:  # with no lattice at all, fine planes give each slice close to its own share
        regular = _is_multiple(steps, usual).all()
        step, anchor = usual if regular else usual / 3, positions[0]
    first, last = (round(float(end - anchor) / step) for end in positions[[0, -1]])
    check_size(path, (last - first + 1, *shape))
    return step, anchor + step * np.arange(first, last + 1), gaps


def _is_multiple(length: np.ndarray, step: float) -> np.ndarray:
    return _on_lattice(length - np.maximum(1, np.rint(length / step)) * step, step)


def _is_gap(
    steps: np.ndarray, index: int, runs: list[tuple[int, int, float]], usual: float
) -> bool:
    """Whether a step is a whole multiple of the steps on both sides, or far longer than they."""
    before = [step for start, _, step in runs if start <= index][-1:]
    after = [step for _, end, step in runs if end > index][:1]
    sides = (before or after or [usual])[0], (after or before or [usual])[0]
    if steps[index] < 1.75 * max(sides):
        return False
    return bool(
        steps[index] > 3 * max(sides)
        or (
            _is_multiple(steps[index], max(sides))
            and _is_multiple(steps[max(index - 1, 0) : index], sides[0]).all()
            and _is_multiple(steps[index + 1 : index + 2], sides[1]).all()
        )
    )
