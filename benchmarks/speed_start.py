"""`neurovasc icac` on one scan from a cold start, against importing TensorFlow and nothing else.

The scan is a simulated whole head of 0.45 x 0.45 x 1 mm, as DICOM. The two commands take turns.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import record
from record import run_python

SMALL = "--small" in sys.argv


def write_head(folder):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.dicom import write_dicom

    from neurovasc.simulate.calcium.patients import SKULL_BASE, WHOLE_HEAD, simulate_icac
    from neurovasc.simulate.scanner import Protocol

    protocol, field = Protocol(0.8 if SMALL else 0.45, noise=8), SKULL_BASE if SMALL else WHOLE_HEAD
    write_dicom(simulate_icac(0, volume=200, protocol=protocol, field=field).scan, folder)


def main(folder):
    run_python(__file__, *sys.argv[1:], "--write", folder / "head")  # apart, for its memory
    ours, imports = [], []
    for turn in range(2 if SMALL else 4):
        ours.append(
            run_python("-m", "neurovasc", "icac", folder / "head", "-o", folder / str(turn))
        )
        if turn:  # the first run only compiles, as happens once per installation
            imports.append(run_python("-c", "import tensorflow", TF_CPP_MIN_LOG_LEVEL="3")[0])
    seconds, peaks = zip(*ours[1:], strict=True)
    row = {
        "scan": f"{len(list((folder / 'head').iterdir()))} DICOM slices",
        "seconds": median(seconds),
        "import_s": median(imports),
        "ratio": median(seconds) / median(imports),
        "peak_gb": max(peaks),
    }
    print(json.dumps(row)) if SMALL else record.store("speed_start", {"starts": [row]})


if __name__ == "__main__":
    if "--write" in sys.argv:
        write_head(Path(sys.argv[-1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))
