"""Seconds for the other things that users call, on small and large simulated input.

Commands start cold, in a process of their own. Functions are called once before they are timed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import record

from neurovasc.icac.evaluation.lesion_risk import follow_up_of, lesion_risk
from neurovasc.icac.evaluation.lesions import PERCENTILES
from neurovasc.image import Segmentation
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.simulate.calcium.lesion_tables import simulate_lesion_tables
from neurovasc.simulate.calcium.patients import WHOLE_HEAD, simulate_icac
from neurovasc.simulate.outcomes import COVARIATES, draw_volumes, simulate_outcomes
from neurovasc.simulate.scanner import Protocol
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.tables.rows import read_rows
from neurovasc.tables.survival import SurvivalSpec
from neurovasc.tables.table import write_table
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.prepare import prepare_scan
from neurovasc.vessels.training.samples import sample_scan
from neurovasc.vessels.training.train import train_on_samples

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def command(*arguments):
    line = [sys.executable, "-m", "neurovasc", *map(str, arguments)]
    return record.timed(subprocess.run, line, check=True, capture_output=True)[1]


def warm(function, *arguments):
    function(*arguments)
    return record.timed(function, *arguments)[1]


def scans(folder):
    from support.dicom import write_dicom

    for case in (simulate_icac(0), simulate_icac(0, protocol=Protocol(0.45), field=WHOLE_HEAD)):
        size = " x ".join(map(str, case.scan.grid.shape[::-1]))
        dicom, nifti = write_dicom(case.scan, folder / size), folder / f"{size}.nii.gz"
        write_image(case.scan, nifti)
        found = Segmentation(case.reference, case.scan, (-385, 465), {"volume_mm3": 0.0})
        yield "Read DICOM", size, record.timed(read_scan, dicom)[1]
        yield "Read `.nii.gz`", size, warm(read_scan, nifti)
        yield "Write a report", size, warm(write_scan_report, folder, found, "Calcium", {})
        yield "`neurovasc inspect`", size, command("inspect", dicom)
        yield "`neurovasc icac`, one scan", size, command("icac", dicom, "-o", f"{dicom} out")


def simulation(folder):
    for method, counts in {"icac": (1, 10), "vessels": (1, 4)}.items():
        for count in counts:
            seconds = command("simulate", method, "-n", count, "-o", folder / f"{method}{count}")
            yield f"`neurovasc simulate {method}`", f"-n {count}", seconds
    seconds = command("vessels", folder / "vessels1/cohort.csv", "-o", folder / "vessels out")
    yield "`neurovasc vessels`, one scan", "the simulator's default", seconds


def forest(folder):
    settings, samples = VesselSettings(), []
    for seed in range(6):
        case = simulate_vessels(seed)
        scan = prepare_scan(case.series, [], case.cavity)
        samples.append(sample_scan(str(seed), scan, case.reference, case.region, settings))
    for count in (3, 6):
        seconds = record.timed(train_on_samples, samples[:count], settings, [])[1]
        yield "Train the forest, leaving each patient out", f"{count} scans", seconds


def statistics(folder):
    for count in (2_319, 23_190):
        volumes, table = draw_volumes(count, 0), folder / f"{count}.csv"
        write_table(simulate_outcomes(volumes, 0).assign(volume_mm3=volumes), table)
        parameters = "-p", "table", table, "-p", "covariates", ",".join(COVARIATES)
        seconds = command("run", "stroke_risk", "-o", folder / f"risk{count}", *parameters)
        yield "`neurovasc run stroke_risk`", f"{count:,} people", seconds

    lesions, outcomes = simulate_lesion_tables(2_319, 0)
    write_table(outcomes, folder / "outcomes.csv")
    spec = SurvivalSpec(duration="years", event="stroke", covariates=COVARIATES)
    data, ids, _ = follow_up_of(read_rows(folder / "outcomes.csv"), spec, outcomes["id"])
    for count in (10, 100):
        seconds = record.timed(lesion_risk, lesions, ids, data.follow_up, PERCENTILES, count, 0)[1]
        yield "The five hazard-ratio grids, 2,319 people", f"{count} resamples", seconds


if __name__ == "__main__":
    rows = [("`neurovasc --help`", "", command("--help"))]
    with tempfile.TemporaryDirectory() as name:
        for part in (scans, simulation, forest, statistics):
            rows += part(Path(name))
    order = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: order.index(row[0]))
    jobs = [dict(zip(("job", "size", "seconds"), row, strict=True)) for row in rows]
    record.store("everyday", {"jobs": jobs})
