"""A labelled vessel tree as points in space, and its time to peak in three projections."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from neurovasc.image import Segmentation
from neurovasc.report.cuts import Plane

ARTERY_COLOUR, VEIN_COLOUR = "#ff5a3c", "#4da3ff"
#: From early to late, after Meijs et al. (2019): red at the arteries' peak, blue at the veins'.
TIME_COLOURS = ("#e8202a", "#ffa12b", "#f3f06a", "#4fd6c8", "#3f7dff", "#a05cff", "#f5b8ff")
#: Where each lies, from 0 at the arterial input's peak to 1 at the venous output's.
TIME_STOPS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2)
NO_TIME_COLOUR = "#808080"

#: For each plane, the signed patient axes of the depth, rows and columns of its picture.
_VIEWS = {
    "axial": np.array([(0, 0, -1), (0, 1, 0), (1, 0, 0)]),
    "coronal": np.array([(0, 1, 0), (0, 0, -1), (1, 0, 0)]),
    "sagittal": np.array([(-1, 0, 0), (0, 0, -1), (0, 1, 0)]),
}


@dataclass(frozen=True, eq=False)
class TreePoints:
    """The vessels as points, in patient coordinates, no further apart than ``pitch`` mm."""

    points: np.ndarray
    pitch: float
    #: For each point: 1 for artery and 2 for vein, and the time to peak, or 0 if it has none.
    kinds: np.ndarray
    peaks: np.ndarray
    #: The times that are red and blue, and the unit of all times.
    scale: tuple[float, float]
    unit: str

    @classmethod
    def of(cls, found: Segmentation) -> "TreePoints":
        """The points of a result of ``segment_vessels``. A thick voxel gives several."""
        grid, labels = found.mask.grid, found.images["labels"].array
        at = np.unravel_index(np.flatnonzero(found.mask.array), grid.shape)
        splits = np.ceil(grid.spacing / np.median(grid.spacing) - 0.25).astype(int)
        within = (np.indices(splits).reshape(3, -1).T + 0.5) / splits - 0.5
        points = grid.to_points((np.column_stack(at)[:, None] + within).reshape(-1, 3))
        kinds, peaks = (
            np.repeat(array[at], len(within))
            for array in (labels, found.images["time_to_peak"].array)
        )
        unit = "time_points" if "arterial_peak_time_points" in found.values else "s"
        early, late = (found.values[f"{kind}_peak_{unit}"] for kind in ("arterial", "venous"))
        if early is None or late is None or late <= early:
            early, late = np.quantile(peaks[peaks > 0], [0.05, 0.9]) if peaks.any() else (0, 1)
        scale = float(early), float(max(late, early + 0.1))
        pitch = float((grid.spacing / splits).max())
        return cls(points, pitch, kinds, peaks, scale, unit.replace("_", " "))

    @property
    def stop_times(self) -> np.ndarray:
        """The time of each of the ``TIME_COLOURS``."""
        return self.scale[0] + np.array(TIME_STOPS) * (self.scale[1] - self.scale[0])

    def colours(self, by: str, chosen: np.ndarray) -> np.ndarray:
        """RGB (n x 3) of the ``chosen`` points, ``by`` ``"kind"`` or ``"time"``."""
        if by == "kind":
            return _rgb(ARTERY_COLOUR, VEIN_COLOUR)[self.kinds[chosen] - 1]
        peaks = self.peaks[chosen]
        rgb = np.transpose([np.interp(peaks, self.stop_times, c) for c in _rgb(*TIME_COLOURS).T])
        return np.where(peaks[:, None] > 0, rgb.round(), _rgb(NO_TIME_COLOUR)).astype(np.uint8)

    def projection(self, plane: Plane, by: str, kind: int | None = None) -> np.ndarray:
        """A square RGB picture of the nearest vessel at each place, of one ``kind`` or of all.

        Nearest is to the top, the front or the left, and the picture is laid out as the cuts are.
        """
        # A pixel a little wider than the pitch is hit by some point, however the grid is turned.
        pixel, low, high = 1.2 * self.pitch, self.points.min(axis=0), self.points.max(axis=0)
        side = int((high - low).max() / pixel * 1.12) + 3
        chosen = np.flatnonzero(self.kinds == kind) if kind else np.arange(len(self.kinds))
        depth, row, column = _VIEWS[plane] @ (self.points[chosen] - (low + high) / 2).T / pixel
        pixels = (row + side / 2).astype(int) * side + (column + side / 2).astype(int)
        nearest = np.full(side * side, np.inf)
        np.minimum.at(nearest, pixels, depth)
        seen = depth == nearest[pixels]
        picture = np.zeros((side * side, 3), np.uint8)
        picture[pixels[seen]] = self.colours(by, chosen[seen])
        return picture.reshape(side, side, 3)


def _rgb(*colours: str) -> np.ndarray:
    return np.array([ImageColor.getrgb(colour) for colour in colours], np.uint8)
