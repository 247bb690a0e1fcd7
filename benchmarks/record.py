"""Store a benchmark's results, with its command and machine, where the book reads them."""

import json
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import cpuinfo

from neurovasc.resources import MANIFEST


def timed(function, *args, **kwargs):
    """The function's result and its seconds on the clock."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def run_python(*arguments, **variables):
    """Seconds on the clock, and peak memory in GB, of a new Python process as a user starts it.

    The peak is at least this process's own, so keep that small until all runs are done.
    """
    tuning = "_THREADS", "OMP_WAIT_POLICY", "PYTHONDONTWRITEBYTECODE"
    environment = {k: v for k, v in os.environ.items() if not k.endswith(tuning)} | variables
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def store(name, results):
    """Write ``data_manifest/measured/<name>.json``.

    A speed benchmark gives ``{"ratios": [...]}``, each with ``job``, ``baseline``,
    ``baseline_s``, ``neurovasc_s`` and ``agreement`` (how equal the results were).
    """
    cpu = cpuinfo.get_cpu_info()
    vectors = "AVX-512" if "avx512f" in cpu.get("flags", []) else "no AVX-512"
    machine = cpu.get("brand_raw", "?"), f"{os.cpu_count()} cores", vectors, platform.system()
    record = {
        "command": " ".join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *sys.argv[1:]]),
        "machine": ", ".join(machine),
        "results": results,
    }
    text = json.dumps(record, indent=1, default=lambda value: value.tolist())
    (MANIFEST / "measured" / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    print(text)
