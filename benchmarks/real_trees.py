"""4D CT of real vessel trees in real heads, with real contrast curves, for validation only.

The trees were labelled on CTA by the annotators of the TopBrain challenge (non-commercial), and
the curves come from ISLES 2018. Blur, noise, motion and tissue enhancement are simulated.
"""

import os
import tempfile
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, ndimage, optimize
from scipy.spatial.transform import Rotation

from neurovasc.image import AIR, PADDING, Grid, Image, bounding_box, resample, transform_points
from neurovasc.io.mask import read_labels
from neurovasc.io.scan import read_scan
from neurovasc.registration.pyramid import working_copy
from neurovasc.registration.search import find_head
from neurovasc.simulate.head.model import make_atlases
from neurovasc.simulate.vessels.contrast import Bolus, LateFlow
from neurovasc.simulate.vessels.lumen import Lumen
from neurovasc.simulate.vessels.perfusion import scan_perfusion
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.steps.cavity import find_cavity

# Trees, heads and curves that were looked at while the method was made, and those that only score.
DEVELOPMENT, TEST = range(5), range(5, 25)
DEVELOPMENT_HEADS = ("visible_human_male", "visible_human_female", "pcir_77654033")
TEST_HEADS = ("phctqa_head", "onkodicom_rt01", "cerr_head_neck", "pcir_98890234", "cq500_1")
_DEVELOPMENT_CURVES = 20
CAROTIDS, VERTEBRALS, FIRST_VEIN, SAGITTAL_SINUS = (4, 6), (23, 24), 35, 40
#: The M1, M2 and M3 segments of the right and of the left middle cerebral artery.
MIDDLE_CEREBRAL = ((5, 17, 18), (7, 19, 20))


def data_folder():
    if "NEUROVASC_DATA" not in os.environ:
        raise SystemExit(
            "This needs the public data: set NEUROVASC_DATA and run `neurovasc fetch`."
        )
    return Path(os.environ["NEUROVASC_DATA"])


@cache
def real_head(name):
    """The head, turned into the head frame, and its cavity.

    Many scans stop short of the vertex, so the distance that a tree is fitted to is that to the
    mean head's cavity, stretched to fit this head.
    """
    scan, atlases = read_scan(data_folder() / "heads" / f"{name}.zip"), make_atlases(3)
    to_scan = find_head(working_copy(scan), atlases[0][0]).transform
    pose = to_scan.copy()
    pose[:3, :3] = linalg.polar(pose[:3, :3])[0]
    image = Image(scan.array, Grid(scan.grid.shape, np.linalg.inv(pose) @ scan.grid.affine))
    mean = atlases[0][1]
    stretched = resample(mean, mean.grid, np.linalg.inv(to_scan) @ pose)
    return image, find_cavity(image, atlases), cavity_distance(stretched, stretched.grid)


def read_tree(index):
    with (
        zipfile.ZipFile(data_folder() / "vessels" / "topbrain_cta_labels.zip") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        labels = read_labels(archive.extract(sorted(archive.namelist())[index], folder))
    return labels.crop(bounding_box(labels.array, 2))


def fit_tree(labels, distance):
    """The affine that puts the carotids at the siphons and the sagittal sinus under the skull."""
    at = np.argwhere(labels.array)[::25]
    points, names = labels.grid.to_points(at), labels.array[tuple(at.T)]
    anchor = points[np.isin(names, CAROTIDS)].mean(axis=0)
    anchor[0] = np.median(points[names >= FIRST_VEIN, 0])
    sinus, inner = names == SAGITTAL_SINUS, ~np.isin(names, CAROTIDS + VERTEBRALS)

    def affine(p):
        matrix = np.eye(4)
        matrix[:3, :3] = np.exp(p[6:])[:, None] * Rotation.from_rotvec(p[:3]).as_matrix()
        matrix[:3, 3] = p[3:6] + np.array([0, 0, 6]) - matrix[:3, :3] @ anchor
        return matrix

    def cost(p):
        placed = transform_points(affine(p), points)
        d = ndimage.map_coordinates(
            distance.array, distance.grid.to_indices(placed).T, order=1, mode="nearest"
        )
        under = (d[sinus] + 3) / np.sqrt(sinus.sum())
        middle = placed[sinus, 0] / 3 / np.sqrt(sinus.sum())
        within = 3 * np.maximum(d[inner] + 1, 0) / np.sqrt(inner.sum())
        return np.r_[under, middle, within, p[3:6] / 3, p[6:] * 10]

    starts = [np.r_[pitch, np.zeros(8)] for pitch in (-0.4, 0, 0.4)]
    fits = [optimize.least_squares(cost, p, x_scale="jac", max_nfev=30) for p in starts]
    return affine(min(fits, key=lambda fit: fit.cost).x)


def real_bolus(rng, scoring):
    """One patient's curves, raised to the lumen values that thin slices show."""
    table = pd.read_csv(data_folder() / "vessels" / "isles2018_contrast_curves.csv")
    cases = np.split(table["case"].unique(), [_DEVELOPMENT_CURVES])[scoring]
    curves = table[table["case"] == rng.choice(cases)]
    artery, vein = (curves[name].to_numpy() for name in ("artery_hu", "vein_hu"))
    peak = rng.uniform(200, 500)
    vein = vein / vein.max() * peak * rng.uniform(0.8, 1.1)
    return Bolus(curves["second"].to_numpy(float), artery / artery.max() * peak, vein)


def covered(protocol, head):
    """The protocol without the slices whose middle lies above or below the scanned head."""
    grid = protocol.grid
    middles = grid.to_points(
        [[z, grid.shape[1] / 2, grid.shape[2] / 2] for z in range(grid.shape[0])]
    )
    at = head.grid.to_indices(middles)
    middles = middles[np.all((at >= 0) & (at <= np.array(head.grid.shape) - 1), axis=1)]
    centre = (*protocol.centre[:2], middles[:, 2].mean())
    return replace(protocol, shape=(len(middles), *grid.shape[1:]), centre=centre)


def real_case(index, protocol, late_flow: LateFlow | None = None, head_name=None):
    """Tree ``index`` in one of its heads, in turn, and in a pose of its own.

    With ``late_flow``, the larger middle cerebral artery fills late, from its M1 segment on.
    """
    rng, scoring = np.random.default_rng([index, 1]), index in TEST
    names = TEST_HEADS if scoring else DEVELOPMENT_HEADS
    head, cavity, distance = real_head(head_name or names[index % len(names)])
    protocol, labels = covered(protocol, head), read_tree(index)
    fine, pose = protocol.fine_grid, np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rng.normal(0, [3, 3, 6]), degrees=True).as_matrix()
    pose[:3, 3] = protocol.centre - pose[:3, :3] @ protocol.centre
    to_scan = np.linalg.inv(pose) @ fit_tree(labels, distance)
    placed = Grid(labels.grid.shape, to_scan @ labels.grid.affine)
    # Where two slices of the tree fall in one of the scan, both must count.
    sigma = np.sqrt(np.maximum(fine.spacing**2 - placed.spacing**2, 0) / 12) / placed.spacing

    def on_grid(mask):
        smooth = ndimage.gaussian_filter(mask.astype(np.float32), sigma)
        return resample_affine(Image(smooth, placed), fine)

    fraction, veins = on_grid(labels.array > 0), on_grid(labels.array >= FIRST_VEIN)
    height = fine.to_points(np.c_[np.arange(fine.shape[0]), np.zeros((fine.shape[0], 2))])[:, 2]
    arterial = np.clip(height / 250, 0, 0.3).astype(np.float32)[:, None, None]
    phase = arterial + (1 - arterial) * veins / np.maximum(fraction, np.float32(1e-6))
    lumen = Lumen(fraction, phase, np.broadcast_to(np.float32(1), fine.shape))
    if late_flow:
        larger = max((np.isin(labels.array, side) for side in MIDDLE_CEREBRAL), key=np.sum)
        lumen = replace(lumen, late=on_grid(larger) > fraction / 2, late_flow=late_flow)
    hu, inside = resample(head, fine, pose, fill=AIR), resample(cavity, fine, pose).array
    case = scan_perfusion(hu, inside, lumen, real_bolus(rng, scoring), protocol, rng, pose)
    return padded(case, head, pose)


def padded(case, head, pose):
    """The case with padding where the real head was not scanned, and within 4 mm of that."""
    grid, load = case.series.grid, case.series.load
    scanned = resample(head.with_array(head.array > PADDING), grid, pose).array
    reach = 2 * np.ceil(4 / grid.spacing).astype(int) + 1
    scanned = ndimage.minimum_filter(scanned, reach, mode="nearest")
    series = replace(case.series, load=lambda index: np.where(scanned, load(index), PADDING))
    return replace(case, series=series)


def resample_affine(image, grid):
    """``resample`` for an image whose axes are no longer at right angles."""
    upright = Grid.axial(image.grid.shape, 1.0)
    to_upright = upright.affine @ np.linalg.inv(image.grid.affine)
    return resample(Image(image.array, upright), grid, to_upright).array
