"""Fit the procedural head's tables to the three training heads, and rewrite them.

    python benchmarks/fit_head.py vault parts

Needs the public data in NEUROVASC_DATA. Models store their own reference and atlases, so those
already trained are not affected.
"""

import csv
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from neurovasc.image import AIR, Grid, resample
from neurovasc.io.scan import read_scan
from neurovasc.simulate.head import anatomy
from neurovasc.simulate.head.anatomy import Role
from neurovasc.simulate.head.model import make_head

GRID = Grid.axial((250, 260, 200), 1.0, (0, 15, 0))
KNOTS = 25


def half_heads():
    """The three heads in the head frame, and their mirror images."""
    folder = Path(os.environ["NEUROVASC_DATA"]) / "heads"
    heads = [
        resample(read_scan(folder / f"{name}.zip"), GRID, transform, fill=AIR).array
        for name, transform in anatomy.TRAINING_HEADS.items()
    ]
    return np.array([*heads, *(head[:, :, ::-1] for head in heads)])


def fit_vault(heads):
    """Follow rays from inside the head through skull and scalp, and fit a spline to each layer."""
    size = 3 * KNOTS
    rays = anatomy.vault_directions(size).reshape(-1, 3)
    radii = np.arange(30, 125, 0.5)
    points = anatomy.VAULT_CENTRE + rays[:, None] * radii[:, None]
    indices = np.moveaxis(GRID.to_indices(points), -1, 0)
    # Rays through the foramen magnum and the orbital fissures meet no bone: stop them there.
    x, y, z = np.moveaxis(points, -1, 0)
    stop = (z < -39) | ((y < -10) & (z < 2) & (x < 24)) | ((y < 15) & (z < -19))
    found = []
    for head in heads:
        hu = ndimage.map_coordinates(head, indices, order=1, cval=AIR)
        inner = ((hu > 250) | stop).argmax(axis=1)
        beyond = np.arange(len(radii)) > inner[:, None] + 2
        outer = (beyond & (hu < 200)).argmax(axis=1)
        skin = (beyond & (hu < -400) & (np.arange(len(radii)) >= outer[:, None])).argmax(axis=1)
        scalp = np.where(skin > outer, radii[skin] - radii[outer], 12)
        skull = np.clip(radii[outer] - radii[inner] - 0.7, 1.5, 11)
        found.append([radii[inner] + 0.2, skull, np.clip(scalp, 4, 12)])
    line = np.array([ndimage.zoom(unit, 3, mode="nearest") for unit in np.eye(KNOTS)]).T
    layers = [np.linalg.pinv(line) @ layer.reshape(size, size) @ np.linalg.pinv(line).T
              for layer in np.median(found, axis=0)]  # fmt: skip
    layers[1:] = [ndimage.gaussian_filter(layer, 0.8) for layer in layers[1:]]
    header = "Inner radius, skull and scalp in mm: three square tables of spline knots"
    np.savetxt(anatomy.VAULT_FILE, np.vstack(layers), "%.1f", ",", header=header)


def look(hu):
    """1 for bone of any density, 0 for soft tissue and -0.5 for air."""
    return np.interp(hu, [-900, -200, 100, 500], [-0.5, 0, 0, 1])


def fit_parts(heads, rounds=(1.5, 1.0, 1.0, 0.5, 0.5)):
    """Move each structure's numbers, one at a time, towards the mean of the heads."""
    target = look(heads).mean(axis=0)
    head, parts = make_head(), anatomy.mean_parts()
    start = parts.shapes.copy()
    # Soft tissue is not fitted: two of the heads are cadavers, whose airways have collapsed.
    # Nor are the small structures round the sella, which were measured on the slices.
    fixed = (Role.FLUID, Role.EYE, Role.AIRWAY, Role.SELLA, Role.PROCESS, Role.HOLE)
    rows = [n for n, role in enumerate(parts.roles) if role not in fixed and start[n, 5] > -100]
    for step in rounds:
        for n in rows:
            shape = parts.shapes[n]
            reach = shape[6:9] * max(shape[9], 1) + 4
            ends = shape[:6].reshape(2, 3)
            low, high = np.maximum(ends.min(0) - reach, [0, -99, -100]), ends.max(0) + reach
            stride = int(np.ceil((np.prod(high - low) / 12000) ** (1 / 3)))
            corners = GRID.to_indices([low, high]).astype(int).clip(0)
            box = tuple(slice(a, b, stride) for a, b in corners.T)

            def cost(box=box, stride=stride, n=n):
                drawn = replace(head, parts=parts.both_sides()).render(GRID.crop(box)).array
                # Smoothed, or thin bone would shrink away wherever the heads disagree on its place.
                error = ndimage.gaussian_filter(look(drawn) - target[box], 1.5 / stride)
                moved = parts.shapes[n] - start[n]
                moved[6:] *= 8 / start[n, 6:]
                return (error**2).sum() * stride**3 + 0.8 * (moved**2).sum()

            best = cost()
            for k in range(10):
                if k in (0, 3) and start[n, k] == 0:
                    continue
                for sign in (1, -1):
                    old = shape[k]
                    shape[k] = old + sign * step if k < 6 else old * (1 + 0.1 * step) ** sign
                    if (tried := cost()) < best:
                        best = tried
                        break
                    shape[k] = old
    header = anatomy.PARTS_FILE.read_text(encoding="utf-8").splitlines()[0].split(",")
    with anatomy.PARTS_FILE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for name, role, shape in zip(parts.names, parts.roles, parts.shapes, strict=True):
            numbers = [f"{value:g}" for value in [*shape[:9].round(1), shape[9].round(2)]]
            writer.writerow([name, Role(role).name.lower(), *numbers])


if __name__ == "__main__":
    measured = half_heads()
    for job in sys.argv[1:]:
        {"vault": fit_vault, "parts": fit_parts}[job](measured)
