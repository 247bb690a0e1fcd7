"""4D CT of real vessel trees in real heads, with real contrast curves, for validation only.

The trees were labelled on CTA by the annotators of the TopBrain challenge (non-commercial), and
the curves come from ISLES 2018. Blur, noise, motion and tissue enhancement are simulated.
"""

import os
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, optimize
from scipy.spatial.transform import Rotation

from neurovasc.image import AIR, Grid, Image, bounding_box, resample, transform_points
from neurovasc.io.mask import read_labels
from neurovasc.pretrained.recipes.calcium.heads import load_head
from neurovasc.simulate.head.anatomy import TRAINING_HEADS
from neurovasc.simulate.head.model import make_atlases
from neurovasc.simulate.vessels.contrast import Bolus
from neurovasc.simulate.vessels.lumen import Lumen
from neurovasc.simulate.vessels.perfusion import scan_perfusion
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.steps.cavity import find_cavity

# The first five trees were looked at and used to choose settings; the others only to score.
DEVELOPMENT, TEST = range(5), range(5, 25)
CAROTIDS, VERTEBRALS, FIRST_VEIN, SAGITTAL_SINUS = (4, 6), (23, 24), 35, 40


def data_folder():
    if "NEUROVASC_DATA" not in os.environ:
        raise SystemExit(
            "This needs the public data: set NEUROVASC_DATA and run `neurovasc fetch`."
        )
    return Path(os.environ["NEUROVASC_DATA"])


@cache
def real_head(name):
    """The head in the head frame, its cavity, and the signed distance to that."""
    image = load_head(data_folder(), name).image
    cavity = find_cavity(image, make_atlases(3))
    return image, cavity, cavity_distance(cavity, cavity.grid)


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


def real_bolus(rng):
    """One patient's curves, raised to the lumen values that thin slices show."""
    table = pd.read_csv(data_folder() / "vessels" / "isles2018_contrast_curves.csv")
    curves = table[table["case"] == rng.choice(table["case"].unique())]
    artery, vein = (curves[name].to_numpy() for name in ("artery_hu", "vein_hu"))
    peak = rng.uniform(200, 500)
    vein = vein / vein.max() * peak * rng.uniform(0.8, 1.1)
    return Bolus(curves["second"].to_numpy(float), artery / artery.max() * peak, vein)


def real_case(index, protocol, seed=0):
    """Tree ``index`` in one of the three heads, in turn."""
    rng = np.random.default_rng([index, seed])
    head, cavity, distance = real_head(list(TRAINING_HEADS)[index % 3])
    labels, fine = read_tree(index), protocol.fine_grid
    placed = Grid(labels.grid.shape, fit_tree(labels, distance) @ labels.grid.affine)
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
    hu, inside = resample(head, fine, fill=AIR), resample(cavity, fine).array
    return scan_perfusion(hu, inside, lumen, real_bolus(rng), protocol, rng)


def resample_affine(image, grid):
    """``resample`` for an image whose axes are no longer at right angles."""
    upright = Grid.axial(image.grid.shape, 1.0)
    to_upright = upright.affine @ np.linalg.inv(image.grid.affine)
    return resample(Image(image.array, upright), grid, to_upright).array
