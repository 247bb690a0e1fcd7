"""Tell the patient's left from right without a model, by the skull's symmetry."""

import numpy as np
from scipy import ndimage

from neurovasc.image import Grid, Image, reorient

_BAND_MM, _PIXEL_MM = 10.0, 2.0
_TISSUE_HU, _BONE_HU = -300, 300
_ANGLES, _SHIFTS_MM = np.radians(np.arange(-40, 41, 2)), np.arange(-16, 17)


class Midline:
    """The line about which each 10 mm band of axial slices is most nearly its own mirror image.

    A head that lies off centre or turned would put both carotids in one half of the picture.
    """

    def __init__(self, scan: Image) -> None:
        self._scan = reorient(scan)
        self._lines: dict[int, tuple[np.ndarray, float]] = {}

    def is_left(self, points: np.ndarray) -> np.ndarray:
        """Whether each of the points ``(n, 3)`` lies on the patient's left."""
        grid = self._scan.grid
        depths = np.clip(grid.to_indices(points)[:, 0], 0, grid.shape[0] - 1)
        bands = (depths * grid.spacing[0] // _BAND_MM).astype(int)
        left = np.zeros(len(points), bool)
        for band in np.unique(bands).tolist():
            if band not in self._lines:
                self._lines[band] = self._fit(band)
            normal, offset = self._lines[band]
            left[bands == band] = points[bands == band] @ normal > offset
        return left

    def _fit(self, band: int) -> tuple[np.ndarray, float]:
        spacing = self._scan.grid.spacing
        # With 20 mm on either side: the vault alone is too round to show the head's turn.
        start, stop = (np.array([band - 2, band + 3]) * _BAND_MM / spacing[0]).clip(0)
        steps = np.maximum(1, np.round(_PIXEL_MM / spacing)).astype(int).tolist()
        box = slice(int(start), int(stop) + 1, steps[0]), *(slice(0, None, s) for s in steps[1:])
        slab = self._scan.crop(box)
        middle, leftward = _mirror_line(slab.array, slab.grid)
        return leftward, float(middle @ leftward)


def _mirror_line(slab: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """A point on the line, and the direction to the patient's left."""
    pixel = grid.spacing[1:]
    tissue = ndimage.binary_fill_holes((slab > _TISSUE_HU).mean(axis=0) > 0.5)
    labels, count = ndimage.label(tissue)
    if not count:
        return grid.centre, np.array([1.0, 0, 0])
    head = labels == np.bincount(labels[tissue]).argmax()  # not the headrest
    centre = np.argwhere(head).mean(axis=0) * pixel
    bone = ndimage.gaussian_filter((slab > _BONE_HU).mean(axis=0) * head, 1)
    pixels = np.argwhere(bone > 0.1)
    pixels = pixels[:: len(pixels) // 700 + 1]
    weights, places = bone[tuple(pixels.T)], pixels * pixel - centre
    best, normal, shift = 0.0, np.array([0.0, 1.0]), 0.0
    for angle in _ANGLES:
        across = np.array([np.sin(angle), np.cos(angle)])
        mirrored = places - 2 * (places @ across - _SHIFTS_MM[:, None])[..., None] * across
        indices = np.moveaxis((mirrored + centre) / pixel, -1, 0)
        # A slight pull to upright settles a tie.
        scores = ndimage.map_coordinates(bone, indices, order=0) @ weights * (1 - 0.1 * angle**2)
        if scores.max() > best:
            best, normal, shift = scores.max(), across, _SHIFTS_MM[scores.argmax()]
    middle = grid.to_points([(len(slab) - 1) / 2, *((centre + shift * normal) / pixel)])
    return middle, grid.affine[:3, 1:3] / pixel @ normal
