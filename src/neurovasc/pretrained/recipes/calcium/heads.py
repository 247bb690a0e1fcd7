"""The three real heads that the calcium model learns from, made ready to receive calcium."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy import linalg, ndimage
from scipy.spatial import cKDTree

from neurovasc.image import PADDING, Grid, Image, reorient, transform_points
from neurovasc.io.scan import read_scan
from neurovasc.simulate.calcium.deposits import SOFT_TISSUE, fit_wall
from neurovasc.simulate.head.anatomy import TRAINING_HEADS

#: The blur that each scan already has: the SD in mm along (z, y, x), judged from bone edges.
OWN_BLUR = {
    "visible_human_male": (0.6, 0.6, 0.6),
    "visible_human_female": (0.6, 0.6, 0.6),
    "pcir_77654033": (0.6, 0.42, 0.42),
}
HEADS = tuple(OWN_BLUR)
#: The only public scan with plain siphon calcium. It is never trained or tuned on.
TEST_HEAD = "ge_tilted"

#: Probably real calcium (model-labelled), in patient coordinates: kept out of losses and scores.
SPECKS = {"visible_human_female": [(260, 216, 1624.5), (259, 219, 1628), (240.5, 215.5, 1626.5)]}
SPECK_RADIUS = 2.5

# Twelve model-labelled points a side, from the petrous canal up, in the frame of TRAINING_HEADS.
_CAROTIDS = Path(__file__).with_name("carotids.csv")
# The carotid's outer radius in mm at the twelve points of a centreline.
_RADII = np.interp(range(12), (0, 7, 11), (2.7, 2.5, 2.0))


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A head without calcium and the courses of its carotids, all in the head frame."""

    image: Image
    #: Points and radii, right and left.
    carotids: list[tuple[np.ndarray, np.ndarray]]
    #: The SD in mm, along (z, y, x), of the blur that is already in the image.
    blur: np.ndarray
    specks: np.ndarray


def load_head(data: Path, name: str) -> Anatomy:
    """One of :data:`HEADS` from the public data folder, with the gas of death filled."""
    rows = pd.read_csv(_CAROTIDS).query("head == @name")
    courses = [rows[rows["side"] == side][["x_mm", "y_mm", "z_mm"]] for side in ("right", "left")]
    scan = reorient(read_scan(data / "heads" / f"{name}.zip"))
    pose = TRAINING_HEADS[name].copy()
    pose[:3, :3] = linalg.polar(pose[:3, :3])[0]  # a turn only, so that the head keeps its size
    to_head = np.linalg.inv(pose)
    image = Image(
        np.maximum(scan.array, PADDING + 1).astype(np.float32),
        Grid(scan.grid.shape, to_head @ scan.grid.affine),
    )
    carotids = [
        (transform_points(to_head @ TRAINING_HEADS[name], course), _RADII) for course in courses
    ]
    _fill_gas(image, np.vstack([fit_wall(*carotid).centres for carotid in carotids]))
    specks = transform_points(to_head, np.reshape(SPECKS.get(name, []), (-1, 3)))
    return Anatomy(image, carotids, np.array(OWN_BLUR[name]), specks)


def near_specks(grid: Grid, specks: np.ndarray) -> np.ndarray:
    """The voxels of ``grid`` that a suspected speck may reach, also through a thick slice."""
    mask = np.zeros(grid.shape, bool)
    reach = np.maximum(SPECK_RADIUS / grid.spacing, 1)
    axes = np.ogrid[tuple(slice(n) for n in grid.shape)]
    for at in grid.to_indices(specks):
        mask |= sum(((axis - c) / r) ** 2 for axis, c, r in zip(axes, at, reach, strict=True)) <= 1
    return mask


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
    apart[dark] = cKDTree(centreline).query(points)[0]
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
