"""The public real heads, with their model-labelled calcium and carotid courses.

A model looked at every slice round the siphons, from a blank, and gave the boxes that hold calcium
(``calcium.csv``) and twelve points along each carotid (``carotids.csv``), in patient coordinates.
No radiologist has checked them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy import linalg, ndimage
from scipy.spatial import KDTree

from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.digest import voxel_digest
from neurovasc.icac.steps.align import align_scan
from neurovasc.image import PADDING, Grid, Image, bounding_box, reorient, transform_points
from neurovasc.io.scan import read_scan
from neurovasc.simulate.calcium.deposits import SOFT_TISSUE, fit_wall
from neurovasc.simulate.head.model import reference_image


class Slices(NamedTuple):
    """How sharp a scan is."""

    thickness_mm: float
    #: The SD of its blur in mm along (z, y, x), judged from the edges of bone.
    blur_mm: tuple[float, float, float]


#: The heads that a shipped model may learn from.
HEADS = {
    "visible_human_male": Slices(1.0, (0.6, 0.6, 0.6)),
    "visible_human_female": Slices(1.0, (0.6, 0.6, 0.6)),
    "pcir_77654033": Slices(1.25, (0.6, 0.42, 0.42)),
    "phctqa_head": Slices(1.25, (0.6, 0.42, 0.42)),
    "onkodicom_rt01": Slices(2.0, (0.95, 0.7, 0.7)),
    "cerr_head_neck": Slices(3.0, (1.6, 0.8, 0.8)),
    "ge_tilted": Slices(4.0, (1.6, 0.42, 0.42)),
    "pcir_98890234": Slices(5.0, (2.0, 0.55, 0.55)),
}
#: Their licence allows testing only. The second was made with contrast.
PLAIN_TEST_HEAD, CONTRAST_TEST_HEAD = "cq500_1", "cq500_0_contrast"
TEST_HEADS = {
    PLAIN_TEST_HEAD: Slices(5.0, (2.0, 0.6, 0.6)),
    CONTRAST_TEST_HEAD: Slices(0.625, (0.5, 0.42, 0.42)),
}

#: The right and the left carotid, each as points and radii in mm, from the petrous canal up.
Carotids = list[tuple[np.ndarray, np.ndarray]]

# The carotid's outer radius in mm at the twelve points of a centreline.
_RADII = np.interp(range(12), (0, 7, 11), (2.7, 2.5, 2.0))


@dataclass(frozen=True, eq=False)
class RealHead:
    """A real scan with its own voxels, turned and moved so that it lies in the head frame."""

    name: str
    #: The scan, with any gas of death in the arteries filled.
    scan: Image
    slices: Slices
    #: Masks on the scan's grid: calcium, and spots that may or may not be calcium.
    calcium: np.ndarray
    uncertain: np.ndarray
    #: Empty for the test heads.
    carotids: Carotids
    #: The digest by which a model card knows the scan.
    digest: str

    def calcium_hu(self) -> np.ndarray:
        """The HU that the calcium adds to each voxel: the scan less this has no calcium."""
        added = np.zeros(self.calcium.shape, np.float32)
        box = bounding_box(self.calcium, 10)
        hu, calcium = self.scan.array[box], self.calcium[box]
        if not calcium.any():
            return added
        sigma = np.divide(self.slices.blur_mm, self.scan.grid.spacing)
        # Blur spreads calcium into a faint rim, which goes with it. Bone beside it stays.
        rim = (ndimage.distance_transform_edt(~calcium, 1 / sigma) < 3) & (hu <= THRESHOLD_HU)
        inside = calcium | (rim & (hu > SOFT_TISSUE))
        glow_of_bone = ndimage.gaussian_filter(np.where(inside, 0, hu - SOFT_TISSUE), sigma)
        behind = SOFT_TISSUE + glow_of_bone.clip(0, 80)
        added[box] = np.where(inside, hu - behind, 0).clip(0)
        return added


def read_labels(name: str, scan: Image) -> tuple[Image, Image]:
    """A public head's calcium and its uncertain spots, as masks on the grid of its ``scan``.

    Calcium is what exceeds 130 HU in the labelled boxes, whose corners are voxel centres.
    """
    boxes = pd.read_csv(Path(__file__).with_name("calcium.csv")).query("head == @name")
    masks = {kind: np.zeros(scan.grid.shape, bool) for kind in ("calcium", "uncertain")}
    for kind, corners in zip(boxes["kind"], boxes.filter(like="_mm").to_numpy(), strict=True):
        low, high = np.sort(np.rint(scan.grid.to_indices(corners.reshape(2, 3))).astype(int), 0)
        masks[kind][tuple(map(slice, low, high + 1))] = True
    calcium = masks["calcium"] & (scan.array > THRESHOLD_HU)
    return scan.with_array(calcium), scan.with_array(masks["uncertain"] & ~calcium)


def load_head(data: Path, name: str) -> RealHead:
    """One of the public heads, from the folder that ``neurovasc fetch`` fills."""
    scan = reorient(read_scan(data / "heads" / f"{name}.zip"))
    calcium, uncertain = read_labels(name, scan)
    pose = align_scan(scan, reference_image()).transform.copy()
    pose[:3, :3] = linalg.polar(pose[:3, :3])[0]  # a turn only, so that the head keeps its size
    to_head = np.linalg.inv(pose)
    image = Image(
        np.maximum(scan.array, PADDING + 1).astype(np.float32),
        Grid(scan.grid.shape, to_head @ scan.grid.affine),
    )
    points = pd.read_csv(Path(__file__).with_name("carotids.csv")).query("head == @name")
    carotids = [
        (transform_points(to_head, course.filter(like="_mm")), _RADII)
        for _, course in points.groupby("side", sort=False)
    ]
    if carotids:
        _fill_gas(image, np.vstack([fit_wall(*carotid).centres for carotid in carotids]))
    slices = (HEADS | TEST_HEADS)[name]
    return RealHead(
        name, image, slices, calcium.array, uncertain.array, carotids, voxel_digest(scan)
    )


def _fill_gas(image: Image, centreline: np.ndarray) -> None:
    """Turn gas in and round the arteries into soft tissue, in place; the sinuses keep their air."""
    middle, reach = image.grid.to_indices((0, 0, 0)), 48 / image.grid.spacing
    part = image.crop(
        tuple(slice(max(int(m - r), 0), int(m + r)) for m, r in zip(middle, reach, strict=True))
    )
    dark = part.array < SOFT_TISSUE - 25
    on_line = tuple(part.grid.to_indices(centreline).round().astype(int).T)
    if (part.array[on_line] < -500).mean() < 0.1:
        return
    points = part.grid.to_points(np.argwhere(dark))
    apart = np.full(dark.shape, np.inf)
    apart[dark] = KDTree(centreline).query(points)[0]
    # Air is a space that is wide, black and away from the artery; any other dark spot is gas.
    wide = ndimage.binary_erosion(part.array < -700, iterations=2) & (apart > 4.5)
    markers = np.where(wide, 1, np.where((apart < 1.5) & (part.array < -300), 2, 0))
    basins = sitk.GetArrayFromImage(
        sitk.MorphologicalWatershedFromMarkers(
            sitk.GetImageFromArray(part.array),
            sitk.GetImageFromArray(markers.astype(np.uint8)),
            markWatershedLine=False,
        )
    )
    air = ndimage.binary_propagation(wide, mask=(basins == 1) & (part.array < -400))
    gas = (part.array < -130) & ~ndimage.binary_dilation(air, iterations=2)
    gas |= (basins == 2) & (apart < 3.5)
    part.array[dark & ndimage.binary_dilation(gas) & ~air] = SOFT_TISSUE
