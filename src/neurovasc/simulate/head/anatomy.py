"""Measurements of the mean head, in the head frame.

The head frame is the patient frame with its origin midway between the two carotid siphons and the
hard palate level. The mean head is symmetric, so the tables hold its left half (x >= 0):

``head_parts.csv``
    Named structures. Each is an ellipsoid (radii ``rx, ry, rz``) swept from one point to another
    while it grows by the factor ``taper``.
``head_vault.csv``
    The distance from :data:`VAULT_CENTRE` to the inner table of the skull, and the thickness of
    skull and scalp, at the knots of a spline over the directions.

The numbers were fitted by ``benchmarks/fit_head.py`` to three public scans: the Visible Human Male
and Female (courtesy of the U.S. National Library of Medicine) and PCIR 77654033. The structures
and the carotid courses are model-labelled.
"""

import csv
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

PARTS_FILE = Path(__file__).with_name("head_parts.csv")
VAULT_FILE = Path(__file__).with_name("head_vault.csv")

#: Twelve points of the left carotid, from the petrous segment up; mirror x for the right one.
MEAN_CAROTID = np.array(
    [
        [24.5, 17.4, -19.0],
        [19.2, 13.4, -17.7],
        [13.7, 10.0, -15.5],
        [10.9, 8.0, -11.4],
        [10.5, 6.7, -7.1],
        [11.3, 3.9, -3.8],
        [13.0, -0.7, -2.3],
        [13.1, -4.7, 0.0],
        [11.0, -5.0, 2.6],
        [9.3, -1.9, 4.4],
        [9.7, 1.7, 6.2],
        [11.8, 2.9, 8.7],
    ]
)

#: For each measured head, the affine from the head frame to its DICOM points. They come from
#: aligning the three heads and their mirror images to their common mean.
TRAINING_HEADS = {
    name: np.array([*rows, [0, 0, 0, 1]])
    for name, rows in {
        "visible_human_male": [
            [0.9888, -0.0177, 0.0406, 253.8809],
            [0.0211, 1.0077, 0.0649, 222.9054],
            [-0.0551, -0.0648, 1.0081, 1150.1329],
        ],
        "visible_human_female": [
            [1.0015, -0.0511, 0.0031, 249.5262],
            [0.0574, 0.9718, 0.0171, 216.7943],
            [-0.0108, 0.0173, 0.9958, 1624.8589],
        ],
        "pcir_77654033": [
            [1.0058, -0.0335, 0.0009, 5.2297],
            [0.0266, 0.9908, -0.2539, -21.4766],
            [0.0168, 0.2267, 0.9605, 3.7819],
        ],
    }.items()
}

#: A point from which nearly all of the inner table can be seen.
VAULT_CENTRE = np.array([0.0, 20.0, 45.0])
#: Directions map to the unit disc (see :func:`vault_directions`); tables span a little more.
VAULT_SPAN = 1.05


class Role(IntEnum):
    """What a structure does to the picture."""

    SKIN = 0  # soft tissue of the face and neck
    FOSSA = 1  # more cranial cavity
    BONE = 2  # bone that gives way to the cavity
    PROCESS = 3  # bone that stands in the cavity
    DENSE = 4  # bone without marrow
    SINUS = 5  # air in a wall of bone
    CELLS = 6  # the same, divided
    ORBIT = 7  # fat in a wall of bone
    EYE = 8
    SELLA = 9  # a pit in the sphenoid, lined with bone
    HOLE = 10  # soft tissue through bone
    AIRWAY = 11
    FLUID = 12
    JAW = 13
    TEETH = 14  # those that move with the jaw


@dataclass(frozen=True, eq=False)
class Parts:
    """Structures, one per row of ``shapes``: start, end, radii (mm) and taper."""

    names: np.ndarray
    roles: np.ndarray
    shapes: np.ndarray

    def both_sides(self) -> "Parts":
        """These structures and the mirror images of those that lie off the midline."""
        paired = np.flatnonzero(self.shapes[:, [0, 3]].any(axis=1))
        rows = np.r_[np.arange(len(self.names)), paired]
        shapes = self.shapes[rows]
        shapes[len(self.names) :, [0, 3]] *= -1
        return Parts(self.names[rows], self.roles[rows], shapes)


@cache
def mean_parts() -> Parts:
    """The structures of the mean head's left half."""
    _, *rows = csv.reader(PARTS_FILE.read_text(encoding="utf-8").splitlines())
    return Parts(
        np.array([row[0] for row in rows]),
        np.array([Role[row[1].upper()] for row in rows]),
        np.array([row[2:] for row in rows], float),
    )


def vault_directions(size: int) -> np.ndarray:
    """Unit vectors ``(size, size, 3)`` of a table: the left hemisphere, seen stereographically."""
    u, v = np.meshgrid(*[np.linspace(-VAULT_SPAN, VAULT_SPAN, size)] * 2, indexing="ij")
    square = u**2 + v**2
    return np.stack([np.abs(1 - square), 2 * u, 2 * v], axis=-1) / (1 + square)[..., None]


@cache
def vault_table(size: int = 161) -> np.ndarray:
    """Per direction: inner radius, skull, scalp (mm), and the cosine between ray and normal."""
    knots = np.loadtxt(VAULT_FILE, delimiter=",")
    count = knots.shape[1]
    radius, skull, scalp = (
        ndimage.zoom(layer, size / count, mode="nearest") for layer in knots.reshape(3, count, -1)
    )
    axis = np.linspace(-VAULT_SPAN, VAULT_SPAN, size)
    per_radian = (1 + axis[:, None] ** 2 + axis**2) / 2
    slope = np.hypot(*np.gradient(radius, axis, axis)) * per_radian / radius
    cosine = ndimage.gaussian_filter(1 / np.hypot(1, slope), 1.5)
    return np.stack([radius, skull, scalp, cosine], axis=-1)
