"""How far two masks on one grid cover the same voxels.

A ratio with nothing in its denominator is NaN, never 0 or 1.
"""

from dataclasses import dataclass

import numba
import numpy as np


@dataclass(frozen=True)
class Overlap:
    """A confusion matrix, in voxels or in mm³. Adding two pools them."""

    tp: float = 0
    fp: float = 0
    fn: float = 0
    tn: float = 0

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(
            self.tp + other.tp, self.fp + other.fp, self.fn + other.fn, self.tn + other.tn
        )

    def scaled(self, voxel_volume: float) -> "Overlap":
        """Voxel counts as volumes."""
        return Overlap(*(n * voxel_volume for n in (self.tp, self.fp, self.fn, self.tn)))

    @property
    def dice(self) -> float:
        """The Dice coefficient, which is also the F1 score."""
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def sensitivity(self) -> float:
        """The share of the reference that was found, also called recall."""
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def precision(self) -> float:
        """The share of the prediction that is right."""
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def specificity(self) -> float:
        """The share of the background that was left alone."""
        return _ratio(self.tn, self.tn + self.fp)

    @property
    def accuracy(self) -> float:
        """The share of all voxels that is right."""
        return _ratio(self.tp + self.tn, self.tp + self.fp + self.fn + self.tn)

    @property
    def avd_percent(self) -> float:
        """The absolute volume difference, as a percentage of the reference."""
        return 100 * _ratio(abs(self.fp - self.fn), self.tp + self.fn)


def count_overlap(
    reference: np.ndarray, prediction: np.ndarray, scored: np.ndarray | None = None
) -> Overlap:
    """Count the voxels of two masks, inside the mask ``scored`` if there is one."""
    reference, prediction = as_masks(reference, prediction)
    total = reference.size
    if scored is not None:
        scored = as_masks(reference, scored)[1]
        reference, prediction = reference & scored, prediction & scored
        total = int(np.count_nonzero(scored))
    drawn, found = int(np.count_nonzero(reference)), int(np.count_nonzero(prediction))
    tp = int(np.count_nonzero(prediction[reference]))
    return Overlap(tp, found - tp, drawn - tp, total - drawn - found + tp)


def dice(reference: np.ndarray, prediction: np.ndarray) -> float:
    """The Dice coefficient of two masks; NaN if both are empty."""
    return count_overlap(reference, prediction).dice


def ring(reference: np.ndarray) -> np.ndarray:
    """The voxels that Meijs et al. do not score: a 3 x 3 x 3 dilation, less the reference."""
    reference = np.ascontiguousarray(reference, bool)
    result = np.zeros(reference.shape, bool)
    _mark_neighbours(reference, np.flatnonzero(reference), result)
    return result


def as_masks(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays as contiguous masks; shapes that differ are an error, never broadcast."""
    if first.shape != second.shape:
        raise ValueError(f"The masks have shapes {first.shape} and {second.shape}: use one grid.")
    return np.ascontiguousarray(first, bool), np.ascontiguousarray(second, bool)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")


@numba.njit(cache=True, nogil=True)
def _mark_neighbours(mask: np.ndarray, voxels: np.ndarray, result: np.ndarray) -> None:
    # Vessels fill a hundredth of a scan, so visiting their runs beats a dense dilation.
    depth, height, width = mask.shape
    n = 0
    while n < len(voxels):
        row, start = divmod(voxels[n], width)
        z, y = divmod(row, height)
        stop = start + 1
        while stop < width and mask[z, y, stop]:
            stop += 1
        n += stop - start
        for i in range(max(z - 1, 0), min(z + 2, depth)):
            for j in range(max(y - 1, 0), min(y + 2, height)):
                for k in range(max(start - 1, 0), min(stop + 1, width)):
                    result[i, j, k] = not mask[i, j, k]
