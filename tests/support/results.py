"""Small results as a cohort run writes them, made without a model."""

import numpy as np
import pandas as pd

from neurovasc.image import Grid, Image, Segmentation
from neurovasc.io.output import write_json
from neurovasc.io.results import STAMP, result_stamp
from neurovasc.io.write import write_image
from neurovasc.metrics.calcium import split_lesions, total_calcium
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

#: Voxels of 3 mm³. The midline lies between columns 19 and 20.
GRID = Grid.axial((10, 32, 40), (3, 1, 1))
#: Lesions 1 to 3, of 72, 27 and 12 mm³: left at 450 HU, right at 250 HU, and left at 150 HU.
LESIONS = {450: np.s_[4:6, 8:11, 30:34], 250: np.s_[5, 8:11, 5:8], 150: np.s_[3, 20:22, 26:28]}


def toy_scan(seed, lesions=LESIONS):
    array = np.random.default_rng(seed).integers(20, 60, GRID.shape, np.int16)
    array[:, -4:] = -1000
    for hu, box in lesions.items():
        array[box] = hu
    return Image(array, GRID)


def toy_result(scan):
    mask = scan.with_array(scan.array > 130)
    lesions = split_lesions(scan, mask, np.eye(4)).table
    values = total_calcium(lesions) | {"head_frame": np.eye(4).tolist()}
    return Segmentation(
        mask, scan, (-385, 465), values, 0.5, ("A note.",), {}, {"lesions": lesions}
    )


def write_results(folder, scans, reports=False):
    """Write a result for each scan by id, and return ``results.csv`` as it is read."""
    rows = []
    for name, scan in scans.items():
        (own := folder / name).mkdir(parents=True, exist_ok=True)
        found = toy_result(scan)
        values = found.values | {STAMP: result_stamp(scan, found)}
        write_json(own / "result.json", values)
        write_table(found.tables["lesions"], own / "lesions.csv")
        if reports:
            write_scan_report(own, found, name, {STAMP: values[STAMP]})
        row = {
            "id": name,
            "scan": write_image(scan, own / "scan.nii"),
            "status": "ok",
            "reason": "",
        }
        row["prediction"] = write_image(found.mask, own / "mask.nii.gz")
        del values["head_frame"]
        rows.append(row | values | {"doubt": found.doubt, "method_notes": found.notes[0]})
    write_table(pd.DataFrame(rows), folder / "results.csv")
    return read_cohort(folder / "results.csv")
