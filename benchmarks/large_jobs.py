"""Seconds and peak memory of the long jobs, at the usual size and at ten times that.

    python benchmarks/large_jobs.py [PART ...] [--small | --inputs]

Each part is stored when it ends. ``--small`` tries the parts on little input, and ``--inputs``
only makes their input; neither stores anything. After an installation, run ``--small`` first, so
that numba has compiled. Every timing has a new process, as a user's call has. A command or a
notebook calls the same function, so the large size is timed in one way only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import large_calls as calls
import large_inputs as inputs
import psutil
import record

from neurovasc.simulate.outcomes import COVARIATES
from neurovasc.stats.bootstrap import REPLICATIONS

ADJUSTED_FOR = ",".join(COVARIATES)


class Timing(NamedTuple):
    job: str
    size: str
    #: function, command or notebook.
    way: str
    #: Python's arguments. The process starts in an empty folder.
    arguments: tuple


def function(job, size, call, *arguments):
    return Timing(job, size, "function", (calls.__file__, call.__name__, *arguments))


def command(job, size, *arguments):
    return Timing(job, size, "command", ("-m", "neurovasc", *arguments))


def notebook(job, size, name, **parameters):
    named = [part for item in parameters.items() for part in ("-p", *item)]
    return Timing(job, size, "notebook", ("-m", "neurovasc", "run", name, "-o", "out", *named))


def cohort(small):
    for count in (2,) if small else (20, 200):
        arguments = "icac", inputs.scans(count) / "cohort.csv", "-o", "out"
        yield command("Segment calcium", f"{count} scans", *arguments)


def quality(small):
    jobs = {
        "Write `quality.html`": calls.write_page,
        "Open it in Chromium": calls.open_page,
        "Press a key in it": calls.press_key,
    }
    for job, call in jobs.items():
        for count in (40,) if small else (200, 2_000):
            yield function(job, f"{count:,} cards", call, inputs.results("icac", count))


def inspect(small):
    job, usual = "Inspect an export", 2 if small else 20
    yield function(job, f"{usual} studies", calls.inspect, inputs.export(usual), usual)
    for count in (usual,) if small else (usual, 200):
        yield command(job, f"{count} studies", "inspect", inputs.export(count), "-o", "draft.csv")


def evaluate(small):
    for method, job in {"icac": "Evaluate calcium", "vessels": "Evaluate vessels"}.items():
        for index, count in enumerate((3,) if small else (200, 2_000)):
            size, table = f"{count:,} scans", inputs.results(method, count) / "results.csv"
            yield function(job, size, calls.evaluate, method, table)
            if index == 0:
                yield notebook(job, size, f"{method}_evaluate", cohort=table)


def adapt_icac(small):
    """Nearly all the time goes to a fixed number of steps, so each size takes one way."""
    job, short = "Adapt the calcium model", {"epochs": 1} if small else {}
    counts = (3, 3) if small else (5, 50)
    usual, large = (inputs.annotated("icac", count) / "cohort.csv" for count in counts)
    yield notebook(job, f"{counts[0]} scans", "icac_train", cohort=usual, **short)
    yield function(job, f"{counts[1]} scans", calls.adapt_icac, large, *short.values())


def adapt_vessels(small):
    job = "Adapt the vessel model"
    for index, count in enumerate((2,) if small else (5, 50)):
        table = inputs.annotated("vessels", count) / "cohort.csv"
        yield function(job, f"{count} scans", calls.adapt_vessels, table)
        if index == 0:
            yield notebook(job, f"{count} scans", "vessels_train", cohort=table)


def risk(small):
    resamples = 20 if small else REPLICATIONS
    job = f"Stroke risk, {resamples:,} resamples"
    for index, people in enumerate((2_319,) if small else (2_319, 23_190)):
        size, table = f"{people:,} people", inputs.study(people) / "study.csv"
        yield function(job, size, calls.risk, table, ADJUSTED_FOR, resamples)
        if index == 0:
            given = {"table": table, "covariates": ADJUSTED_FOR, "replications": resamples}
            yield notebook(job, size, "stroke_risk", **given)


def grids(small):
    resamples = 5 if small else 1_000  # the notebook's default
    job = f"Hazard-ratio grids, {resamples:,} resamples"
    for people in (2_319,) if small else (2_319, 23_190):
        yield function(job, f"{people:,} people", calls.grids, inputs.lesions(people), resamples)
    people, covariates = (300, "age,sex") if small else (2_319, ADJUSTED_FOR)
    table = inputs.followed(people) / "cohort.csv"
    given = {"cohort": table, "covariates": covariates, "replications": resamples}
    yield notebook(job, f"{people:,} people", "icac_lesions", **given)


PARTS = {
    part.__name__: part
    for part in (inspect, cohort, quality, evaluate, adapt_icac, adapt_vessels, risk, grids)
}


def measure(timing):
    """Seconds on the clock, and the peak memory of the process and its children together."""
    line = [sys.executable, *map(str, timing.arguments)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(line, cwd=folder, env=_as_a_user(), stdout=output)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [watched, *watched.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read().decode()
    if process.returncode:
        raise SystemExit(f"{printed}{' '.join(line)} failed.")
    if timing.way == "function":
        seconds = float(printed.split()[-1])
    row = {"job": timing.job, "size": timing.size, "way": timing.way}
    return row | {"seconds": seconds, "peak_gb": peak / 1e9}


def _as_a_user():
    tuning = "_THREADS", "OMP_WAIT_POLICY"
    return {name: value for name, value in os.environ.items() if not name.endswith(tuning)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--inputs", action="store_true")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        timings = list(PARTS[name](options.small))
        if options.small and not options.inputs:
            print(*map(measure, timings), sep="\n", flush=True)
        elif not options.inputs:
            record.store(f"large_{name}", {"timings": list(map(measure, timings))})
