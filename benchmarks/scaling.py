"""Time for each scan and peak memory of `neurovasc icac`, on cohorts of 20 and 200 scans."""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from record import store

from neurovasc.resources import MODELS
from neurovasc.simulate.calcium.patients import write_icac_cohort
from neurovasc.tables.cohort import read_cohort


def run(scans, count, folder):
    table = folder / f"{count}.csv"
    rows = [{"id": f"p{n}", "scan": scans[n % len(scans)]} for n in range(count)]
    pd.DataFrame(rows).to_csv(table, index=False)
    command = ["icac", table, "-o", folder / str(count), "--model", MODELS / "icac"]
    start, peak = time.perf_counter(), 0
    child = psutil.Popen([sys.executable, "-m", "neurovasc", *command])
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [child, *child.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.25)
    assert child.returncode == 0
    seconds = time.perf_counter() - start
    return {"scans": count, "seconds_per_scan": seconds / count, "peak_gb": peak / 1e9}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scans = read_cohort(write_icac_cohort(Path(name), 10, seed=11))["scan"].tolist()
        store("scaling", {"cohorts": [run(scans, count, Path(name)) for count in (20, 200)]})
