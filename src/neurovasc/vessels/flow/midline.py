"""The plane between the hemispheres: the one about which the cranial cavity is most symmetric."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from neurovasc.image import Image

_BORDER_POINTS = 1500
#: The hemispheres are compared only if the smaller has this share of the larger's volume in view.
_LEAST_BALANCE = 0.85


@dataclass(frozen=True, eq=False)
class Midline:
    """A plane in patient coordinates."""

    #: The unit vector to the patient's left, and the plane's distance from the origin along it.
    normal: np.ndarray
    offset: float

    def to_left(self, points: np.ndarray) -> np.ndarray:
        """How many mm each point lies to the left of the plane; negative on the right."""
        return points @ self.normal - self.offset

    def mirror(self, points: np.ndarray) -> np.ndarray:
        """The same places in the other hemisphere."""
        return points - 2 * self.to_left(points)[:, None] * self.normal


def find_midline(distance: Image) -> Midline | None:
    """The midline, from the distance to the cavity on an axial grid.

    None unless both hemispheres are in view alike, out to the skull.
    """
    grid, inside = distance.grid, distance.array < 0
    border = np.argwhere(np.abs(distance.array) < 0.75 * grid.spacing.min())
    cut_off = max(inside[..., 0].sum(), inside[..., -1].sum()) > 0.15 * inside.any(axis=2).sum()
    if cut_off or not len(border) or not inside.any():
        return None
    border = np.random.default_rng(0).permutation(border)[:_BORDER_POINTS]
    cavity, points = grid.to_points(np.argwhere(inside)), grid.to_points(border)
    centre, own = cavity.mean(axis=0), distance.array[tuple(border.T)]

    def plane(pose: np.ndarray) -> Midline:
        turn, tilt, shift = pose
        normal = np.array([1, turn, tilt]) / np.linalg.norm([1, turn, tilt])
        return Midline(normal, centre @ normal + 50 * shift)

    def mismatch(pose: np.ndarray) -> np.ndarray:
        at = grid.to_indices(plane(pose).mirror(points)).T
        mirrored = ndimage.map_coordinates(distance.array, at, float, order=1, mode="nearest")
        # A thin slab says little of the tilt, so the last term leans to an upright head.
        return np.r_[mirrored - own, 30 * pose[1]]

    fits = [
        optimize.least_squares(mismatch, [turn, 0, 0], loss="soft_l1", max_nfev=12, xtol=1e-3)
        for turn in (-0.5, 0, 0.5)
    ]
    midline = plane(min(fits, key=lambda fit: fit.cost).x)
    left = np.mean(midline.to_left(cavity) > 0)
    return midline if min(left, 1 - left) > _LEAST_BALANCE * max(left, 1 - left) else None
