"""Seconds for the short jobs, on small and large simulated input.

Commands start cold, in a process of their own. Functions are called once before they are timed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import record

from neurovasc.image import Segmentation
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.simulate.calcium.patients import WHOLE_HEAD, simulate_icac
from neurovasc.simulate.scanner import Protocol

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


def simulation(folder):
    for method, counts in {"icac": (1, 10), "vessels": (1, 4)}.items():
        for count in counts:
            seconds = command("simulate", method, "-n", count, "-o", folder / f"{method}{count}")
            yield f"`neurovasc simulate {method}`", f"-n {count}", seconds
    seconds = command("vessels", folder / "vessels1/cohort.csv", "-o", folder / "vessels out")
    yield "`neurovasc vessels`, one scan", "the simulator's default", seconds


if __name__ == "__main__":
    rows = [("`neurovasc --help`", "", command("--help"))]
    with tempfile.TemporaryDirectory() as name:
        for part in (scans, simulation):
            rows += part(Path(name))
    order = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: order.index(row[0]))
    jobs = [dict(zip(("job", "size", "seconds"), row, strict=True)) for row in rows]
    record.store("everyday", {"jobs": jobs})
