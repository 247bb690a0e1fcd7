"""`neurovasc vessels` on a scan of the paper's size, against the same method on stock libraries.

Each side is a new process that goes from the uncompressed file to mask and report. The input
(3.2 GB) is simulated once and kept: see vessel_inputs.py. The baseline takes minutes.
"""

import argparse
import json
import tempfile
from pathlib import Path

import record
from record import run_python
from vessel_inputs import folder_of

from neurovasc.io.mask import read_mask
from neurovasc.metrics.overlap import dice
from neurovasc.resources import MODELS

HERE = Path(__file__).parent
# The two sides register by different means, so voxels on a vessel's wall may differ.
LEAST_AGREEMENT = 0.97


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick check that stores nothing")
    options = parser.parse_args()
    run_python(HERE / "vessel_inputs.py", "--nii-only", *["--small"] * options.small)

    kept = folder_of(options.small)
    scan, model = kept / "scan.nii", MODELS / "vessels"
    command = "-m", "neurovasc", "vessels", scan, "--model", model, "-o"
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        # This run also brings the file into memory and compiles, as happens once per installation.
        run_python(*command, out / "one_thread", NUMBA_NUM_THREADS="1")
        ours, memory = run_python(*command, out / "ours")
        baseline, baseline_memory = run_python(
            HERE / "stock_vessels.py", scan, model, out / "stock"
        )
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
        "agreement": f"Dice {agreement:.3f} between the masks; "
        f"peak memory {memory:.1f} GB against {baseline_memory:.1f} GB",
    }
    results = {
        "ratios": [ratio],
        "peak_memory_gb": {"neurovasc": memory, "baseline": baseline_memory},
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
