"""Masks and cohort tables as another tool would write them."""

import nibabel
import numpy as np
import pandas as pd

SPACING = np.array([0.4, 0.5, 1.5])
VOXEL = SPACING.prod()


def block(*box, shape=(30, 30, 12)):
    mask = np.zeros(shape, bool)
    mask[box or np.s_[:0]] = True
    return mask


def save_volume(path, array, crop=False):
    start = np.zeros(3, int)
    if crop:
        start, stop = np.argwhere(array).min(axis=0), np.argwhere(array).max(axis=0) + 1
        array = array[tuple(map(slice, start, stop))]
    affine = np.diag([*SPACING, 1])
    affine[:3, 3] = (10, -20, 30) + start * SPACING
    array = array.astype(np.uint8) if array.dtype == bool else array
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path.name


def write_cohort(folder, rows, name="cohort.csv"):
    """``rows`` maps an id to its cells; an array becomes a file."""
    table = [
        {"id": case}
        | {
            column: save_volume(folder / f"{case}_{column}.nii.gz", cell)
            if isinstance(cell, np.ndarray)
            else cell
            for column, cell in cells.items()
        }
        for case, cells in rows.items()
    ]
    pd.DataFrame(table).to_csv(folder / name, index=False)
    return folder / name


def scan_with(dense):
    """Soft tissue with some air and bone at one edge, and 400 HU where ``dense``."""
    hu = np.where(dense, 400, 40).astype(np.int16)
    hu[-1], hu[-2] = -1000, 900
    return hu
