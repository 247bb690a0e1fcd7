"""`neurovasc vessels` on a scan of the paper's size, against the same method on stock libraries.

Each side is a new process that goes from the uncompressed file to mask and report. The input
(3.2 GB) is simulated once and kept in the system's temporary folder; the baseline takes minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import record

from neurovasc.io.mask import read_mask
from neurovasc.io.write import write_image
from neurovasc.metrics.overlap import dice
from neurovasc.resources import MODELS
from neurovasc.simulate.vessels.patients import PAPER_PROTOCOL, simulate_vessels

SMALL = replace(PAPER_PROTOCOL, shape=(64, 200, 200), centre=(0, 16, 15), pixel=1.0, thickness=1.0)
# The two sides register by different means, so voxels on a vessel's wall may differ.
LEAST_AGREEMENT = 0.97


def write_input(small, folder):
    case = simulate_vessels(900_001, SMALL if small else PAPER_PROTOCOL, findings=["occlusion"])
    folder.mkdir(exist_ok=True)
    write_image(case.series, folder / "scan.nii")
    write_image(case.reference, folder / "truth.nii.gz")


def run(*arguments, threads=None):
    """Seconds on the clock, and peak memory in GB, of a Python process."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_THREADS")}
    environment |= {"NUMBA_NUM_THREADS": str(threads)} if threads else {}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick check that stores nothing")
    parser.add_argument("--input-only", action="store_true", help="only simulate the input")
    options = parser.parse_args()
    size = ["--small"] if options.small else []
    kept = Path(tempfile.gettempdir()) / f"neurovasc_speed_vessels{'_small' * options.small}"
    if options.input_only:
        return write_input(options.small, kept)
    if not (kept / "truth.nii.gz").exists():
        run(__file__, "--input-only", *size)  # apart, or its memory would count for both sides

    scan, model = kept / "scan.nii", MODELS / "vessels"
    command = "-m", "neurovasc", "vessels", scan, "--model", model, "-o"
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        # This run also brings the file into memory and compiles, as happens once per installation.
        run(*command, out / "one_thread", threads=1)
        ours, memory = run(*command, out / "ours")
        stock = Path(__file__).with_name("stock_vessels.py")
        baseline, baseline_memory = run(stock, scan, model, out / "stock")
        masks = {p.name: read_mask(p / "mask.nii.gz").array for p in out.iterdir() if p.is_dir()}
        stages = json.loads((out / "stock" / "stages.json").read_text())
        candidates = json.loads((out / "ours" / "result.json").read_text())["candidates"]
    agreement, truth = dice(masks["stock"], masks["ours"]), read_mask(kept / "truth.nii.gz").array
    same = bool((masks["one_thread"] == masks["ours"]).all())
    ratio = {
        "job": "neurovasc vessels, 19 x {2} x {1} x {0}, file to mask and report".format(
            *truth.shape
        ),
        "baseline": "SimpleITK, scikit-image rank filters, SciPy Hessian and scikit-learn",
        "baseline_s": baseline,
        "neurovasc_s": ours,
        "target": 15,
        "agreement": f"Dice {agreement:.3f} between the masks (tolerance {LEAST_AGREEMENT}"
        f"{'' if agreement >= LEAST_AGREEMENT else ', MISSED'}); "
        f"peak memory {memory:.1f} GB against {baseline_memory:.1f} GB",
    }
    results = {
        "ratios": [ratio],
        "peak_memory_gb": {"neurovasc": memory, "baseline": baseline_memory, "target": 3},
        "dice_with_truth": {side: dice(truth, masks[side]) for side in ("ours", "stock")},
        "same_mask_on_one_thread": same,
        "candidates": candidates,
        "baseline_stages_s": stages,
    }
    if options.small:
        print(json.dumps(results, indent=1))
    else:
        record.store("speed_vessels", results)
    # The tolerance is for the paper's voxels: on coarse ones, registration matters more.
    if not same or (agreement < LEAST_AGREEMENT and not options.small):
        raise SystemExit("The masks differ by more than the tolerance.")


if __name__ == "__main__":
    main()
