"""The 24 features of a voxel, computed only where they are asked for."""

import numpy as np
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, reorient, resample
from neurovasc.registration.interpolate import sample_points
from neurovasc.vessels.features.columns import FEATURES, SCALES_MM, WINDOWS
from neurovasc.vessels.features.hessian import hessian_eigenvalues
from neurovasc.vessels.features.histogram import histogram_features, to_bins
from neurovasc.vessels.steps.temporal import TemporalImages

_DISTANCE_MM = 2.0


def cavity_distance(cavity: Image, grid: Grid) -> Image:
    """Distance to the cavity's border in mm, negative inside, on a coarse grid over ``grid``.

    The cut face of a cavity that leaves the scan is no border.
    """
    steps = np.maximum(1, np.round(_DISTANCE_MM / grid.spacing.round(4))).astype(int)
    shape = tuple((-(-(np.array(grid.shape) - 1) // steps) + 1).tolist())
    coarse = Grid(shape, grid.affine @ np.diag([*steps, 1.0]))
    # Both grids may end up to a voxel short of each other: continue the mask over that gap.
    cavity = reorient(cavity)
    margin = np.ceil(coarse.spacing.max() / cavity.grid.spacing).astype(int) + 1
    shift = np.eye(4)
    shift[:3, 3] = -margin
    wider = np.pad(cavity.array.astype(bool), np.c_[margin, margin], mode="edge")
    inside = resample(Image(wider, Grid(wider.shape, cavity.grid.affine @ shift)), coarse).array
    if not inside.any() or inside.all():
        raise InputError(
            "The cavity mask has no border inside the scan. Give a mask of this scan's "
            "intracranial cavity, or none so that it is found."
        )
    spacing = coarse.spacing.round(4)
    outward, inward = (ndimage.distance_transform_edt(m, spacing) for m in (~inside, inside))
    # The border lies half a voxel before the nearest centre on its other side.
    distance = outward - inward + np.where(inside, 0.5, -0.5) * spacing.min()
    return Image(distance.astype(np.float32), coarse)


def slab_features(images: TemporalImages, distance: Image, voxels: np.ndarray) -> np.ndarray:
    """The features (n x 24, in the order of ``FEATURES``) at indices (n x 3) a few slices apart."""
    if len(voxels) == 0:
        return np.empty((0, len(FEATURES)), np.float32)
    grid, at = images.wtv.grid, tuple(voxels.T)
    wtv, reach = np.ascontiguousarray(images.wtv.array), max(WINDOWS) // 2
    near = slice(max(voxels[:, 0].min() - reach, 0), voxels[:, 0].max() + reach + 1)
    bins = to_bins(wtv[near], np.ascontiguousarray(images.valid.array[near]))
    in_bins = voxels - (near.start, 0, 0)
    to_distance = (np.linalg.inv(distance.grid.affine) @ grid.affine).round(6)
    columns = [
        *(image.array[at][:, None] for image in (images.wta, images.wtv, images.t0)),
        *(histogram_features(bins, in_bins, width) for width in WINDOWS),
        sample_points(distance.array, to_distance, voxels)[:, None],
        *(hessian_eigenvalues(wtv, grid.spacing.round(4), voxels, scale) for scale in SCALES_MM),
    ]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def slab_voxels(chosen: np.ndarray, slab: slice) -> np.ndarray:
    """Indices (n x 3) in the whole volume of the true voxels of one slab."""
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(chosen), chosen.shape))
    voxels[:, 0] += slab.start
    return voxels
