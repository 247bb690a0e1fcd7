"""Simulated inputs for ``large_jobs.py``. Each is made once, and kept in the temporary folder."""

import shutil
import sys
import tempfile
from dataclasses import replace
from functools import wraps
from io import BytesIO
from pathlib import Path

import numpy as np

import neurovasc as nv
from neurovasc.simulate.calcium.lesion_tables import simulate_lesion_tables
from neurovasc.simulate.outcomes import draw_volumes, simulate_outcomes
from neurovasc.tables.table import write_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))

FOLDER = Path(tempfile.gettempdir()) / "neurovasc_large_jobs"
#: Larger cohorts repeat this many simulated patients.
PATIENTS = 10


def kept(make):
    """Call ``make(folder, *arguments)`` unless it has filled its folder before; return that."""

    @wraps(make)
    def folder_of(*arguments):
        folder = FOLDER / "_".join(map(str, (make.__name__, *arguments)))
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder, *arguments)
            (folder / ".complete").touch()
        return folder

    return folder_of


def repeated(table, count):
    """``count`` rows, taken from a table in turn, each with an id of its own."""
    rows = table.iloc[np.arange(count) % len(table)].reset_index(drop=True)
    return rows.assign(id=[f"p{number:05d}" for number in range(count)])


@kept
def patients(folder, method):
    nv.simulate_cohort(method, folder / "simulated", PATIENTS, seed=11)


def simulated(method):
    return nv.read_cohort(patients(method) / "simulated/cohort.csv")


@kept
def scans(folder, count):
    write_table(repeated(simulated("icac"), count)[["id", "scan"]], folder / "cohort.csv")


@kept
def segmented(folder, method):
    nv.apply_method(method, simulated(method), folder / "results")


@kept
def results(folder, method, count):
    """``results.csv`` of a cohort, with a folder for each row that links to a patient's files."""
    table = repeated(nv.read_cohort(segmented(method) / "results/results.csv"), count)
    for row in table.itertuples():
        shutil.copytree(row.prediction.parent, folder / row.id, copy_function=_link)
    masks = [folder / name / "mask.nii.gz" for name in table["id"]]
    write_table(table.assign(prediction=masks), folder / "results.csv")


def _link(source, target):
    Path(target).hardlink_to(source)


@kept
def annotated(folder, method, count):
    """``cohort.csv`` to train on. Training would know a repeated scan, so each gets more noise."""
    table = repeated(simulated(method), count)
    for index in range(PATIENTS, count):
        source, rng = table.at[index, "scan"], np.random.default_rng(index)
        scan = nv.read_scan(source) if method == "icac" else nv.read_time_series(source)
        noisy = _with_noise(scan, rng)
        table.at[index, "scan"] = nv.write_image(noisy, folder / f"{index}_{source.name}")
    write_table(table, folder / "cohort.csv")


def _with_noise(scan, rng):
    def add(array):
        return array + rng.integers(-2, 3, array.shape, np.int16)

    if isinstance(scan, nv.Image):
        return scan.with_array(add(scan.array))
    return replace(scan, load=lambda index: add(scan.load(index)))


@kept
def export(folder, studies):
    """Head CTs as an archive exports them: 160 thin and 32 thick slices of 512 x 512 each.

    The pixels are left as holes in the files, which read as zeros and take no room.
    """
    from support.dicom import IDENTIFIERS, slices_of

    files, uid = {}, IDENTIFIERS["StudyInstanceUID"].encode()
    for number, (count, mm) in enumerate([(160, 1.0), (32, 5.0)], 2):
        grid = nv.Grid.axial((count, 512, 512), (mm, 0.45, 0.45))
        blank = nv.Image(np.zeros(grid.shape, np.int16), grid)
        for dataset in slices_of(blank, number, ConvolutionKernel="H31s", KVP=120):
            dataset.SOPInstanceUID = f"{dataset.SeriesInstanceUID}.{dataset.InstanceNumber}"
            dataset.save_as(stream := BytesIO(), enforce_file_format=True)
            header = stream.getvalue()[: -len(dataset.PixelData)]
            files[f"{number}/IM{dataset.InstanceNumber:04d}"] = header, stream.tell()
    for study in range(studies):
        for name, (header, size) in files.items():
            path = folder / f"study{study}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.write(header.replace(uid, uid[:-4] + b"%d" % (1000 + study)))
                file.truncate(size)


@kept
def lesions(folder, people):
    for name, table in zip(("lesions", "outcomes"), simulate_lesion_tables(people, 0), strict=True):
        write_table(table, folder / f"{name}.csv")


@kept
def followed(folder, people):
    """``cohort.csv`` with scans, masks and strokes.

    Equal cells of a grid are fitted once, so ten patients' lesions would make it too easy. Each
    of 200 pairs of masks therefore keeps only the voxels above thresholds of its own.
    """
    table = repeated(simulated("icac"), min(people, 200)).assign(prediction=None, volume=0.0)
    rng = np.random.default_rng(0)
    for index, row in table.iterrows():
        hu, truth = nv.read_scan(row["scan"]).array, nv.read_mask(row["reference"])
        for column in "prediction", "reference":
            mask = truth.with_array(truth.array & (hu > rng.integers(130, 260)))
            table.at[index, column] = nv.write_image(mask, folder / f"{column}{index}.nii.gz")
        table.at[index, "volume"] = mask.volume
    table = repeated(table, people)
    outcomes = simulate_outcomes(table["volume"], 0, yearly_risk=0.006)
    write_table(
        table[["id", "scan", "reference", "prediction"]].join(outcomes), folder / "cohort.csv"
    )


@kept
def study(folder, people):
    volumes = draw_volumes(people, 0)
    write_table(simulate_outcomes(volumes, 0).assign(volume_mm3=volumes), folder / "study.csv")
