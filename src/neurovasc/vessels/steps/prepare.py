"""From a 4D scan to what the forest needs, for training and segmenting alike."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from neurovasc.errors import RefusedError
from neurovasc.image import Grid, Image, TimeSeries
from neurovasc.io.misplaced import put_right
from neurovasc.registration.interpolate import sample_points
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.model import Atlases
from neurovasc.vessels.steps.cavity import find_cavity
from neurovasc.vessels.steps.temporal import TemporalImages, load_axial, temporal_images

#: The least peak enhancement that counts as a contrast passage.
MIN_ENHANCEMENT_HU = 10.0
_MARGIN = 1.2
_BONE_HU, _DARKER_HU, _JAW_FROM_CAVITY_MM = 300, 300, 20


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """The temporal images with axial ``(z, y, x)`` axes, and the distance to the cavity."""

    images: TemporalImages
    distance: Image
    #: For each time point, the HU that the brightest part of the brain has gained.
    enhancement: np.ndarray
    series: TimeSeries

    def distance_at(self, voxels: np.ndarray) -> np.ndarray:
        """Millimetres to the cavity's border, negative inside, at indices (n x 3) of the scan."""
        to_distance = np.linalg.inv(self.distance.grid.affine) @ self.images.t0.grid.affine
        return sample_points(self.distance.array, to_distance.round(6), voxels)

    @property
    def digest(self) -> str:
        """SHA-256 of the first time point's voxels, which no file name or format changes."""
        return hashlib.sha256(np.ascontiguousarray(self.images.t0.array, np.int16).data).hexdigest()

    @property
    def jaw_moved(self) -> bool:
        """Whether much of the face darkens, as only motion can make it, while the skull does not.

        What the correction leaves at the skull shows how much is due to the head's own motion.
        """
        images, to_index = self.images, np.linalg.inv(self.distance.grid.affine)
        distance = sample_points(self.distance.array, to_index, images.probes)
        darkens = images.curves[0] - images.curves.min(axis=0) > _DARKER_HU
        bone, far = images.curves[0] > _BONE_HU, distance > _JAW_FROM_CAVITY_MM
        jaw, skull = darkens[bone & far], darkens[bone & ~far]
        return bool(jaw.sum() >= 20 and skull.size and jaw.mean() > 0.2 + 2 * skull.mean())


def prepare_scan(series: TimeSeries, atlases: Atlases, cavity: Image | None = None) -> PreparedScan:
    """Correct the motion, find the cavity unless given, and refuse a scan without contrast."""
    t0 = load_axial(series, 0)
    if cavity is None:
        # The search keeps only one core busy, and needs no more than the first time point.
        with ThreadPoolExecutor(1) as beside:
            search = beside.submit(_find_distance, t0, atlases)
            images = temporal_images(series, t0)
        distance = search.result()
    else:
        images = temporal_images(series, t0)
        distance = cavity_distance(put_right(cavity, series.grid), images.t0.grid)
    enhancement = enhancement_curve(images, distance)
    if enhancement.max() < MIN_ENHANCEMENT_HU:
        raise RefusedError(
            f"No contrast passes through the brain: it brightens by {enhancement.max():.0f} "
            f"HU beyond the noise, and vessels need {MIN_ENHANCEMENT_HU:.0f}. Give a 4D CT whose "
            "first time point comes before the contrast arrives, and whose later ones follow it."
        )
    return PreparedScan(images, distance, enhancement, series)


def _find_distance(t0: Image, atlases: Atlases) -> Image:
    # Files of one scan in different axis orders differ in the last digits of their geometry.
    # On a rounded and centred grid, they all get the same cavity.
    affine = t0.grid.affine.round(5) + 0.0
    affine[:3, 3] = -affine[:3, :3] @ (np.array(t0.grid.shape) - 1) / 2
    plain = Grid(t0.grid.shape, affine)
    distance = cavity_distance(find_cavity(Image(t0.array, plain), atlases), plain)
    back = t0.grid.affine @ np.linalg.inv(affine) @ distance.grid.affine
    return Image(distance.array, Grid(distance.grid.shape, back))


def enhancement_curve(images: TemporalImages, distance: Image) -> np.ndarray:
    """For each time point, by how many HU the brightest 0.2% of the brain exceed the first.

    Noise, streaks and motion darken as many voxels as they brighten, so the darkest 0.2% are
    set off against them, with a margin. Only contrast is left.
    """
    depth = sample_points(distance.array, np.linalg.inv(distance.grid.affine), images.probes)
    brain = (depth < -2) & np.isfinite(images.curves).all(axis=0)
    # Beside metal, calcium or gas the least motion changes a voxel, and mostly in one direction.
    t0 = images.t0
    at = np.rint(t0.grid.to_indices(images.probes[brain])).astype(int)
    steps = np.diag(np.maximum(1, np.rint(1.5 / t0.grid.spacing.round(4)))).astype(int)
    around = np.clip(
        at[:, None] + np.vstack([steps, -steps, 0 * steps[0]]), 0, np.array(t0.grid.shape) - 1
    )
    hu = t0.array[tuple(around.T)]
    brain[brain] = (hu.min(axis=0) > -100) & (hu.max(axis=0) < 200)
    if brain.sum() < 500:
        raise RefusedError(
            "Too little of the brain is in view at every time point. Give a 4D CT of the head."
        )
    change = np.sort(images.curves[:, brain] - images.curves[0, brain], axis=1)
    tail = max(10, brain.sum() // 500)
    return change[:, -tail:].mean(axis=1) + _MARGIN * change[:, :tail].mean(axis=1)
