"""Time clicks in the real annotation window, on scans of the papers' sizes.

A click lasts from the mouse's press until the mask, the volumes and the planes are up to date.
It needs a display: without one, run ``xvfb-run -a python benchmarks/speed_annotate.py``.
The scans are simulated, and enlarged to the papers' voxels.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import record

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.execvp(
        "xvfb-run", ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", sys.executable, *sys.argv]
    )

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from qtpy.QtWidgets import QApplication
from support.window import LEFT, RIGHT, User

from neurovasc.annotate.open_scan import Options, upright
from neurovasc.annotate.pick import box_round
from neurovasc.annotate.session import start_work
from neurovasc.annotate.window.main import Window
from neurovasc.image import Grid, resample
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.vessels.steps.temporal import temporal_images

small = "--small" in sys.argv
CLICKS = 2 if small else 12
# On a busy machine, processor time says more than the clock.
clock = time.process_time if "--cpu" in sys.argv else time.perf_counter


def enlarged(image, shape, spacing):
    return resample(image, Grid.axial(shape, spacing, image.grid.centre), fill=image.array.min())


def open_window(method, folder, image, mask):
    mask = write_image(mask, folder / f"{method}_mask.nii.gz")
    window = Window(start_work(image, folder / method, Options(method, mask=mask)))
    window.timer.stop()  # saving is timed by itself
    return User(window, (1400, 900))


def spots(mask):
    voxels = np.flatnonzero(upright(mask).array)
    chosen = np.random.default_rng(0).choice(voxels, CLICKS)
    return [tuple(map(int, np.unravel_index(at, mask.grid.shape))) for at in chosen]


def measure(user, tool, places, button=LEFT, circle=False):
    starts, seconds, refused = [], [], 0
    for index in places:
        user.display.look_at(index)
        QApplication.processEvents()
        starts.append(clock())
        if circle:  # the drag is the user's time; the answer is due when the button comes up
            user.circle(index, 12, before_release=lambda: starts.append(clock()))
        else:
            user.click(index, button)
        QApplication.processEvents()
        seconds.append(clock() - starts[-1])
        refused += bool(user.message)
        if not user.message:
            user.keys("Ctrl+Z")
    return row(user, tool, seconds) | {"refused": refused}


def repeat(user, tool, action, times=1):
    seconds = []
    for _ in range(times):
        start = clock()
        action()
        QApplication.processEvents()
        seconds.append(clock() - start)
    return row(user, tool, seconds)


def row(user, tool, seconds):
    return {
        "method": user.work.options.method,
        "tool": tool,
        "voxels": " x ".join(map(str, user.mask.shape[::-1])),
        "clicks": len(seconds),
        "median_s": np.median(seconds),
        "slowest_s": max(seconds),
    }


def scroll_and_save(user):
    yield repeat(user, "next slice", lambda: user.wheel(1), CLICKS)
    user.work.case.changed = True
    yield repeat(user, "pause for saving", user.work.save)
    user.work.flush()


def calcium(folder):
    case = simulate_icac(1, volume=400)
    size = ((36, 128, 128), (2, 0.94, 0.94)) if small else ((144, 512, 512), (0.5, 0.234, 0.234))
    scan, truth = enlarged(case.scan, *size), enlarged(case.reference, *size)
    free = np.zeros(scan.grid.shape, bool)  # 6 x 6 x 10 mm, in the brain behind the sella
    free[box_round(scan.grid, scan.grid.to_indices((25, 45, 25)).astype(int), (5, 3, 3))] = True
    scan.array[free] = 400
    path = write_image(scan.with_array(scan.array.astype(np.int16)), folder / "scan.nii")
    user, places = open_window("icac", folder, path, truth), spots(truth)
    yield measure(user, "remove a lesion", places, RIGHT)
    user.press(user.panel.clear_all)
    yield measure(user, "add a lesion, where most join bone", places)
    yield measure(user, "add a free lesion", spots(scan.with_array(free)))
    yield measure(user, "circle", places, circle=True)
    yield from scroll_and_save(user)
    user.window.close()


def vessels(folder):
    case = simulate_vessels(1)
    found = temporal_images(case.series)
    size = ((40, 128, 128), (2, 1.7, 1.7)) if small else ((320, 512, 512), (0.5, 0.43, 0.43))
    images = {name: enlarged(getattr(found, name), *size) for name in ("wta", "wtv", "t0")}
    truth = enlarged(case.reference, *size)
    # Making the WTV of a full scan is the vessel benchmark's matter.
    with (
        patch("neurovasc.io.scan.read_time_series", return_value=SimpleNamespace(grid=truth.grid)),
        patch(
            "neurovasc.vessels.steps.temporal.temporal_images",
            return_value=SimpleNamespace(**images),
        ),
    ):
        user = open_window("vessels", folder, folder / "series.nii", truth)
    panel, places = user.panel, spots(truth)
    yield measure(user, "grow", places)
    yield measure(user, "remove a branch", places, RIGHT)
    user.keys("S")
    for position in range(panel.scale.count()):
        panel.scale.setCurrentIndex(position)
        yield measure(user, f"supervoxel of {panel.scale.currentText()}", places, RIGHT)
    user.keys("U")
    yield measure(user, "place a subvolume", places)
    yield from scroll_and_save(user)
    yield repeat(user, "colour by component (a button)", lambda: user.press(panel.colour))
    yield repeat(user, "show in 3D", lambda: user.keys("D"))
    yield repeat(user, "turn in 3D", user.window.tree.repaint, CLICKS)
    user.screenshot("tree")
    user.window.close()


app = QApplication([])
with tempfile.TemporaryDirectory() as name:
    results = {"clicks": [*calcium(Path(name)), *vessels(Path(name))]}
if small or "--cpu" in sys.argv:
    print(*results["clicks"], sep="\n")
else:
    record.store("speed_annotate", results)
