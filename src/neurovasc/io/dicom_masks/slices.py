"""The slices that a DICOM mask was drawn on. It mostly leaves out those that are empty."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from neurovasc.errors import Name
from neurovasc.image import Grid, Image
from neurovasc.io.limits import check_size
from neurovasc.io.misplaced import slices_of
from neurovasc.io.stacking import Layout, lay_out

#: Positions within this many mm are the same. Some scanners round to 0.1 mm.
SAME_MM = 0.06
#: And points within this many pixels. Coordinates are often saved to 0.01 mm.
SAME_PIXEL = 0.03


@dataclass(frozen=True, eq=False)
class Slices:
    """Parallel slices in order, which may be tilted or unevenly spaced."""

    #: The point of each slice's first pixel (n x 3).
    corners: np.ndarray
    #: The moves in mm to the next row and to the next column (2 x 3).
    pixel: np.ndarray
    shape: tuple[int, ...]

    @cached_property
    def normal(self) -> np.ndarray:
        return normal_of(self.pixel)

    @cached_property
    def heights(self) -> np.ndarray:
        """The position of each slice along the normal, in mm."""
        return self.corners @ self.normal

    @property
    def steps(self) -> np.ndarray:
        """Millimetres from each slice to the next."""
        return np.abs(np.diff(self.heights))

    def nearest(self, point: np.ndarray) -> int:
        """The index of the slice that is closest to a point."""
        return int(np.abs(self.heights - point @ self.normal).argmin())

    def distance_of(self, points: np.ndarray) -> float:
        """How far the points (n x 3) stray from the slice that is closest to the first, in mm."""
        return float(np.abs(points @ self.normal - self.heights[self.nearest(points[0])]).max())

    def holds(self, points: np.ndarray) -> bool:
        """Whether the points all lie on one of the slices."""
        return bool(self.distance_of(points) <= max(SAME_MM, 0.1 * self.steps.min()))

    def are_parallel_to(self, outlines: list[np.ndarray]) -> bool:
        """Whether each outline (n x 3) keeps to one height."""
        return all(np.ptp(points @ self.normal) <= 2 * SAME_MM for points in outlines)

    def to_pixels(self, index: int, points: np.ndarray) -> np.ndarray:
        """Fractional rows and columns of points on one slice."""
        return (points - self.corners[index]) @ np.linalg.pinv(self.pixel)

    def blank(self, name: Name, dtype: np.dtype) -> np.ndarray:
        """An empty picture for each slice."""
        check_size(name, shape := (len(self.corners), *self.shape))
        return np.zeros(shape, dtype)

    def layout(self, name: Name) -> Layout:
        """Their places on the grid that a scan of these slices gets."""
        return lay_out(name, self.corners, self.pixel, self.shape)

    def to_image(self, name: Name, pictures: np.ndarray) -> Image:
        """The pictures on that grid."""
        layout = self.layout(name)
        return Image(layout.apply(pictures, fill=0), layout.grid)


def normal_of(pixel: np.ndarray) -> np.ndarray:
    """The unit normal of slices with these moves to the next row and column."""
    normal = np.cross(pixel[1], pixel[0])
    return normal / np.linalg.norm(normal)


def slices_of_scan(name: Name, scan: Grid) -> list[Slices]:
    """What a mask of this scan may have been drawn on, the likeliest first.

    That is the scan's acquired slices, its planes along each axis, and its study's other series.
    """
    acquired = [Slices(each.corners, each.pixel, each.assumed.shape[1:]) for each in scan.misplaced]
    turns = (scan.transpose(order) for order in ((0, 1, 2), (1, 0, 2), (2, 0, 1)))
    planes = [Slices(*slices_of(grid), grid.shape[1:]) for grid in turns if grid.shape[0] > 1]
    is_own = bool(acquired) and acquired[0].layout(name).grid.matches(scan)
    return [*acquired[:is_own], *planes, *acquired[is_own:]]


def distinct(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """One of the corners at each height, in order along the normal."""
    corners = corners[np.argsort(corners @ normal)]
    return corners[np.diff(corners @ normal, prepend=-np.inf) > SAME_MM]


def are_multiples(lengths: np.ndarray, step: float) -> bool:
    """Whether each length is a whole number of steps."""
    counts = np.maximum(np.rint(lengths / step), 1)
    return bool((np.abs(lengths - counts * step) <= max(2 * SAME_MM, 0.02 * step)).all())


def with_empty_slices(name: Name, drawn: Slices, step: float) -> Slices:
    """The slices with those put back that were left out, where slices lie ``step`` mm apart."""
    counts = np.maximum(np.floor(drawn.steps / step + 0.2), 1).astype(int)
    check_size(name, (counts.sum() + 1, *drawn.shape))
    corners = [
        np.linspace(start, end, count, endpoint=False)
        for (start, end), count in zip(pairwise(drawn.corners), counts, strict=True)
    ]
    last = drawn.corners[-1]
    # A lone slice gets a neighbour, which gives it its thickness.
    ends = [last] if corners else [last, last + step * drawn.normal]
    return replace(drawn, corners=np.vstack([*corners, *ends]))
