"""The command as a whole: a window that is killed, training on its work, and what it needs."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from support.icac import TINY

import neurovasc as nv
from neurovasc.annotate import session
from neurovasc.annotate.open_scan import Options
from neurovasc.errors import InputError
from neurovasc.io.mask import read_mask
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

# The command, with a user who removes two lesions, waiting after each, and then kills it.
KILLED = """
import os, signal, sys
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication
from neurovasc import cli
from neurovasc.annotate.window.main import Window
from support.window import User

def work():
    user = User(next(w for w in app.topLevelWidgets() if isinstance(w, Window)))
    for _ in range(2):
        user.keys("X")
        user.wait_until_saved()
    os.kill(os.getpid(), signal.SIGKILL)

app = QApplication([])
QTimer.singleShot(0, work)
cli.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("icac"), []
    for seed in (1, 2):
        case = simulate_icac(seed, volume=300)
        scan = write_image(case.scan, root / f"{seed}.nii")
        truth = write_image(case.reference, root / f"{seed}_truth.nii.gz")
        rows.append({"id": f"p{seed}", "scan": scan, "observer2": truth})
    write_table(pd.DataFrame(rows), root / "cohort.csv")
    return root / "cohort.csv"


def test_the_table_agrees_with_the_mask_after_the_process_is_killed(
    display, open_window, cohort, tmp_path
):
    row = read_cohort(cohort).iloc[0]
    specks = read_mask(row.observer2)
    specks.array[1::2] = specks.array[:, ::2] = False  # many lesions
    start = write_image(specks, tmp_path / "start.nii.gz")
    arguments = ["annotate", "icac", row.scan, "-o", tmp_path / "out", "--mask", start]
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    variables = os.environ | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", KILLED, *arguments], env=variables, timeout=280)
    assert done.returncode == -signal.SIGKILL

    volume = read_mask(tmp_path / "out/annotation.nii.gz").volume
    saved = pd.read_csv(tmp_path / "out/annotations.csv").iloc[0]
    assert 0 < volume < specks.volume
    assert saved["annotation_left_mm3"] + saved["annotation_right_mm3"] == pytest.approx(volume)
    user = open_window(row.scan, tmp_path / "out", Options("icac"))
    assert user.sidebar.measures.text().startswith(f"{volume:,.1f} mm³")


def test_masks_drawn_with_the_mouse_train_the_networks(open_window, cohort, tmp_path, scheduler):
    user = open_window(cohort, tmp_path / "out", Options("icac"))
    for _ in range(2):
        truth = read_mask(user.work.row["observer2"], user.work.case.grid).array
        voxels = np.argwhere(truth)
        for edge in (voxels[:, 2].argmin(), voxels[:, 2].argmax()):
            user.circle(voxels[edge], 4)
        user.wait_until_saved()
        user.press(user.sidebar.finish)
    assert session.summary(user.work.store).startswith("2 finished, 0 in progress")

    table = tmp_path / "out/annotations.csv"
    for row in read_cohort(table).itertuples():
        mask, scan = sitk.ReadImage(row.reference), sitk.ReadImage(row.scan)
        assert mask.IsCongruentImageGeometry(scan, 1e-6, 1e-6)
        assert sitk.GetArrayFromImage(scan)[sitk.GetArrayFromImage(mask) > 0].min() > 130
        assert (read_mask(row.reference).array & read_mask(row.observer2).array).any()
        assert row.reference_origin == "blank"
    training = nv.train_icac(table, tmp_path / "networks", preset=TINY)
    assert (training.scans["reference_mm3"] > 0).all() and len(training.model.weights) == 4


def test_without_qt_the_command_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"neurovasc\[annotate\]"):
        session.annotate("icac", tmp_path / "scan.nii", tmp_path / "out")


@pytest.mark.skipif(find_spec("qtpy") is None, reason="needs the annotate extra")
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_command_says_so(monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="needs a display"):
        session.annotate("icac", tmp_path / "scan.nii", tmp_path / "out")
    assert not (tmp_path / "out").exists()
