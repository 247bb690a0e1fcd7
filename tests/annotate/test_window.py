"""The real window under Xvfb, worked with the mouse; then models learn from what it saved."""

import shutil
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
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.write import write_image
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.vessels.patients import write_vessel_cohort
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

needs_napari = pytest.mark.skipif(find_spec("napari") is None, reason="needs the annotate extra")


def _scans_without_references(root):
    rows = []
    for seed in (1, 2):
        case = simulate_icac(seed, volume=300)
        scan = write_image(case.scan, root / f"icac/{seed}.nii")
        truth = write_image(case.reference, root / f"icac/{seed}_truth.nii.gz")
        rows.append({"id": f"p{seed}", "scan": scan, "observer2": truth})
    write_table(pd.DataFrame(rows), root / "icac/cohort.csv")
    protocol = PerfusionProtocol(shape=(24, 96, 96), centre=(0, 10, 5), motion_mm=0, jaw_mm=0)
    path = write_vessel_cohort(root / "vessels", 2, 1, protocol)
    table = read_cohort(path, paths=["truth", "true_cavity"])
    names = {"truth": "observer2", "true_cavity": "cavity"}
    write_table(table[["id", "scan", *names]].rename(columns=names), path)


@needs_napari
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_masks_drawn_with_the_mouse_train_both_models(tmp_path):
    _scans_without_references(tmp_path)
    user = Path(__file__).parents[1] / "support/window.py"
    command = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", sys.executable, user, tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=280)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert "2 finished, 0 in progress" in done.stdout

    calcium = tmp_path / "icac_out/annotations.csv"
    for row in read_cohort(calcium).itertuples():
        mask, scan = sitk.ReadImage(row.reference), sitk.ReadImage(row.scan)
        assert mask.IsCongruentImageGeometry(scan, 1e-6, 1e-6)
        assert sitk.GetArrayFromImage(scan)[sitk.GetArrayFromImage(mask) > 0].min() > 130
        assert (read_mask(row.reference).array & read_mask(row.observer2).array).any()
        assert row.reference_origin == "blank"
    training = nv.train_icac(calcium, tmp_path / "networks", preset=TINY)
    assert (training.scans["reference_mm3"] > 0).all() and len(training.model.weights) == 4

    vessels = tmp_path / "vessels_out/annotations.csv"
    table = read_cohort(vessels)
    assert list(table["annotation"]) == ["finished", "in progress"]
    assert table.iloc[-1].reference is None
    session.start_work(vessels, vessels.parent, Options("vessels")).finish()
    killed = read_cohort(vessels).iloc[-1]
    last_seen = np.load(killed.reference.with_name("last_seen.npy"))
    assert read_mask(killed.reference).array.sum() == last_seen > 0
    assert read_labels(killed.region).array.max() == 1
    assert len(nv.train_vessels(vessels, tmp_path / "forest", preset="quick").scans()) == 2


def test_without_napari_the_command_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"neurovasc\[annotate\]"):
        session.annotate("icac", tmp_path / "scan.nii", tmp_path / "out")


@needs_napari
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_command_says_so(monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="needs a display"):
        session.annotate("icac", tmp_path / "scan.nii", tmp_path / "out")
    assert not (tmp_path / "out").exists()
