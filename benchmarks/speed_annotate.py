"""Time clicks in the real annotation window, on scans of the papers' sizes.

A click lasts from the mouse's press until the mask, the volumes and the canvas are up to date.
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
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication
from support.window import LEFT, NONE, RIGHT, Mouse

from neurovasc.annotate.open_scan import Options, upright
from neurovasc.annotate.pick import box_round
from neurovasc.annotate.practice import ring_of_points
from neurovasc.annotate.session import start_work
from neurovasc.annotate.window import Window
from neurovasc.image import Grid, resample
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.vessels.steps.temporal import temporal_images

small = "--small" in sys.argv
CLICKS, TARGET_S = 2 if small else 12, 0.3
# On a busy machine, processor time says more than the clock.
clock = time.process_time if "--cpu" in sys.argv else time.perf_counter


def enlarged(image, shape, spacing):
    return resample(image, Grid.axial(shape, spacing, image.grid.centre), fill=image.array.min())


def open_window(method, folder, image, mask):
    mask = write_image(mask, folder / f"{method}_mask.nii.gz")
    window = Window(start_work(image, folder / method, Options(method, mask=mask)))
    window.timer.stop()  # saving is timed by itself
    return window


def spots(mask):
    voxels = np.flatnonzero(upright(mask).array)
    chosen = np.random.default_rng(0).choice(voxels, CLICKS)
    return [tuple(map(int, np.unravel_index(at, mask.grid.shape))) for at in chosen]


def measure(window, tool, places, button=LEFT, circle=False):
    mouse, seconds, refused = Mouse(window), [], 0
    for index in places:
        mouse.look_at(index)
        before = window.volumes.value
        start = clock()
        if circle:  # the drag is the user's time; the answer is due when the button comes up
            path = ring_of_points(index[0], np.array(index[1:]), np.array([12, 12]))[::4]
            mouse.send(QEvent.Type.MouseButtonPress, path[0], button, button)
            mouse.move(path[1:], button)
            start = clock()
            mouse.send(QEvent.Type.MouseButtonRelease, path[-1], button, NONE)
        else:
            mouse.click(index, button)
        QApplication.processEvents()
        mouse.canvas.native.repaint()
        seconds.append(clock() - start)
        refused += bool(window.message.value)
        if window.volumes.value != before and tool != "place a subvolume":
            window.mask.undo()
    return row(window, tool, seconds) | {"refused": refused}


def once(window, tool, action):
    start = clock()
    action()
    QApplication.processEvents()
    return row(window, tool, [clock() - start])


def row(window, tool, seconds):
    return {
        "method": window.work.options.method,
        "tool": tool,
        "voxels": " x ".join(map(str, window.mask.data.shape[::-1])),
        "clicks": len(seconds),
        "median_s": np.median(seconds),
        "slowest_s": max(seconds),
    }


def save(window):
    window.work.changed = True
    window.work.save()


def calcium(folder):
    case = simulate_icac(1, volume=400)
    size = ((36, 128, 128), (2, 0.94, 0.94)) if small else ((144, 512, 512), (0.5, 0.234, 0.234))
    scan, truth = enlarged(case.scan, *size), enlarged(case.reference, *size)
    free = np.zeros(scan.grid.shape, bool)  # 6 x 6 x 10 mm, in the brain behind the sella
    free[box_round(scan.grid, scan.grid.to_indices((25, 45, 25)).astype(int), (5, 3, 3))] = True
    scan.array[free] = 400
    path = write_image(scan.with_array(scan.array.astype(np.int16)), folder / "scan.nii")
    window, places = open_window("icac", folder, path, truth), spots(truth)
    yield measure(window, "remove a lesion", places, RIGHT)
    window.mask.data[:] = 0
    yield measure(window, "add a lesion, where most join bone", places)
    yield measure(window, "add a free lesion", spots(scan.with_array(free)))
    yield measure(window, "circle", places, circle=True)
    yield once(window, "pause for saving", lambda: save(window))
    window.work.flush()
    window.viewer.close()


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
        window = open_window("vessels", folder, folder / "series.nii", truth)
    panel, places = window.panel, spots(truth)
    yield measure(window, "grow", places)
    yield measure(window, "remove a branch", places, RIGHT)
    panel.tool.value = "Supervoxel"
    for scale in panel.scale.choices:
        panel.scale.value = scale
        yield measure(window, f"supervoxel of {scale:g} mm", places, RIGHT)
    panel.tool.value = "Place subvolume"
    yield measure(window, "place a subvolume", places)
    yield once(window, "pause for saving", lambda: save(window))
    window.work.flush()
    yield once(window, "colour by component (a button)", panel.colour.native.click)
    window.viewer.close()


with tempfile.TemporaryDirectory() as name:
    results = {"target_s": TARGET_S, "clicks": [*calcium(Path(name)), *vessels(Path(name))]}
if small or "--cpu" in sys.argv:
    print(*results["clicks"], sep="\n")
else:
    record.store("speed_annotate", results)
