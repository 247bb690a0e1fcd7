"""Alignment of four real heads under random poses, fields of view and slice thicknesses.

    python benchmarks/alignment.py

Needs the public data in NEUROVASC_DATA. The error is the mean distance between the mean head's 24
carotid landmarks, once aligned, and the head's own model-labelled ones: about 2 mm of it is anatomy
and labelling, which no affine removes. ``ge_tilted`` has no labels. Its truth is its alignment as
scanned, which is checked against where its calcium is known to lie.
"""

import argparse
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import record
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurovasc.errors import RefusedError
from neurovasc.icac.settings import ALIGNMENTS
from neurovasc.icac.steps import align
from neurovasc.image import PADDING, Grid, Image, resample, transform_points
from neurovasc.io.scan import read_scan
from neurovasc.registration.pyramid import working_copy
from neurovasc.simulate.head.anatomy import MEAN_CAROTID, TRAINING_HEADS
from neurovasc.simulate.head.model import reference_image

LANDMARKS = np.vstack([MEAN_CAROTID, MEAN_CAROTID * [-1, 1, 1]])
RIGHT_MM = 4.0
# Width and height in mm, and the point of the head frame in the middle before the random shift.
FIELDS = {
    "whole head and neck": (300, 260, (0, 20, -10)),
    "routine head": (230, 150, (0, 20, 32)),
    "skull-base slab": (230, 70, (0, 20, -3)),
    "zoomed to 120 mm": (120, 70, (0, 5, -3)),
}
# Slabs that do not hold both carotids whole: any answer is wrong.
WITHOUT_CAROTIDS = {
    "vault only": (230, 80, (0, 20, 70)),
    "jaw and neck only": (230, 70, (0, 10, -80)),
    "ends in the siphon": (230, 100, (0, 0, 47)),
}


def rescan(scan, transform, field, rng, degrees=25.0, shift=40.0):
    """The head scanned again in a random pose, and the map from its old points to the new ones."""
    width, height, middle = field
    thickness = rng.choice([1, 2, 3, 5])
    axis, offset = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    back = np.eye(4)
    back[:3, :3] = Rotation.from_rotvec(axis * rng.uniform(0, degrees), degrees=True).as_matrix()
    # A small field is aimed with more care, or it would miss the carotids.
    room = np.array([width / 2 - 40, width / 2 - 40, height / 2 - 30]) - np.abs(middle)
    offset = np.clip(offset * rng.uniform(0, shift), -room.clip(0), room.clip(0))
    origin = rng.uniform(-500, 500, 3)
    back[:3, 3] = transform_points(transform, middle) + offset - back[:3, :3] @ origin
    fine = Grid.axial((height // thickness * thickness, width, width), 1.0, origin)
    array = resample(scan, fine, back, fill=PADDING).array.reshape(-1, thickness, width, width)
    array = np.where((array > PADDING).all(axis=1), array.mean(axis=1), PADDING)
    line = np.linspace(-1, 1, width) ** 2
    # Some scanners mark what lies outside the reconstructed circle, and others call it air.
    array[:, line[:, None] + line > 1] = rng.choice([PADDING, -1000])
    grid = Grid.axial(array.shape, (thickness, 1, 1), origin)
    order = rng.permutation(3)
    grid = Grid(tuple(grid.shape[k] for k in order), grid.affine[:, [*order, 3]])
    flips = tuple(slice(None, None, int(step)) for step in rng.choice([1, -1], 3))
    image = Image(array.transpose(order).astype(np.int16), grid).crop(flips)
    return image, np.linalg.inv(back), int(thickness)


def error_mm(transform, truth):
    return float(np.linalg.norm(transform_points(transform, LANDMARKS) - truth, axis=1).mean())


def attempt(scan, reference, truth):
    try:
        found = align.align_scan(scan, reference)
    except RefusedError:
        return {"outcome": "refused"}
    error = error_mm(found.transform, truth)
    outcome = "right" if error <= RIGHT_MM else "wrong but accepted"
    return {"outcome": outcome, "error_mm": error, "score": found.score, "error_hu": found.error_hu}


def attempt_as_paper(scan, reference, truth, field):
    """The paper's recipe for this field of view, and what both checks say of its result."""
    recipe = ALIGNMENTS["skull_base" if field.startswith("zoomed") else "whole_head"]
    transform = align.register_as_paper(scan, reference, recipe)
    coarse = working_copy(scan)
    found = align.judge_alignment(coarse, reference, transform)
    return {
        "error_mm": error_mm(transform, truth),
        "score": found.score,
        "error_hu": found.error_hu,
        "accepted": align.find_problem(coarse, found, ALIGNMENTS["search"]) is None,
    }


def known_calcium_mm(scan, transform):
    """The median distance from the aligned left carotid to the calcium listed for ge_tilted."""
    points = []
    with zipfile.ZipFile(scan) as archive:
        for name in archive.namelist():
            if name.endswith(("09.dcm", "10.dcm", "11.dcm")):
                dicom = pydicom.dcmread(io.BytesIO(archive.read(name)))
                hu = dicom.pixel_array * dicom.RescaleSlope + dicom.RescaleIntercept
                pixels = np.argwhere(hu[200:238, 265:281] > 130) + np.array([200, 265])
                steps = np.reshape(dicom.ImageOrientationPatient, (2, 3))[::-1]
                points.append(dicom.ImagePositionPatient + pixels * dicom.PixelSpacing @ steps)
    course = transform_points(transform, ndimage.zoom(MEAN_CAROTID, (8, 1), order=1))
    return float(np.median(np.linalg.norm(np.vstack(points)[:, None] - course, axis=2).min(axis=1)))


def summary(rows):
    counts = {name: int((rows.outcome == name).sum())
              for name in ("right", "refused", "wrong but accepted")}  # fmt: skip
    return counts | {
        "median_error_mm": round(rows.error_mm.median(), 2),
        "largest_error_mm": round(rows.error_mm.max(), 2),
        "lowest_score": round(rows.score.min(), 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--develop", action="store_true", help="other seeds, no test head, no file")
    develop = parser.parse_args().develop
    folder = Path(os.environ["NEUROVASC_DATA"]) / "heads"
    labels = pd.read_csv(folder / "carotid_centrelines.csv").sort_values(["side", "order"])
    reference, results = reference_image(), {"right_within_mm": RIGHT_MM}
    rows, paper, negatives = [], [], []
    for number, name in enumerate([*TRAINING_HEADS, *([] if develop else ["ge_tilted"])]):
        scan = read_scan(folder / f"{name}.zip")
        if name in TRAINING_HEADS:
            transform = TRAINING_HEADS[name]
            truth = labels.loc[labels["head"] == name, ["x_mm", "y_mm", "z_mm"]].to_numpy()
        else:
            transform = align.align_scan(scan, reference).transform
            truth = transform_points(transform, LANDMARKS)
            distance = known_calcium_mm(folder / f"{name}.zip", transform)
            results["ge_tilted_calcium_to_carotid_mm"] = round(distance, 2)
        rng = np.random.default_rng([int(develop), number])
        for case in range(25):
            field = list(FIELDS)[case % len(FIELDS)]
            posed, moved, thickness = rescan(scan, transform, FIELDS[field], rng)
            facts = {"head": name, "field": field, "thickness_mm": thickness}
            rows.append(facts | attempt(posed, reference, transform_points(moved, truth)))
            if case < len(FIELDS):
                paper.append(
                    facts
                    | attempt_as_paper(posed, reference, transform_points(moved, truth), field)
                )
        for field in list(WITHOUT_CAROTIDS) * 2:
            posed, *_ = rescan(scan, transform, WITHOUT_CAROTIDS[field], rng, 10, 3)
            negatives.append(attempt(posed, reference, truth)["outcome"] == "refused")
    rows = pd.DataFrame(rows)
    right = rows[rows.outcome == "right"]
    results |= {
        "all": summary(rows),
        **{f"by_{key}": {str(value): summary(part) for value, part in rows.groupby(key)}
           for key in ("head", "field", "thickness_mm")},
        "without_carotids": {"scans": len(negatives), "refused": sum(negatives)},
        "error_hu_when_right": [round(right.error_hu.min()), round(right.error_hu.max())],
        "paper_recipe": pd.DataFrame(paper).round(2).to_dict("records"),
        "left_out": "The reference image is fitted to the three heads other than ge_tilted, and "
        "the search is tuned on them in other poses, which flatters their rows. The errors of "
        "ge_tilted are distances from its own alignment as scanned, so they show only how steady "
        "the search is.",
    }  # fmt: skip
    if develop:
        print(results)
    else:
        record.store("alignment", results)


if __name__ == "__main__":
    main()
