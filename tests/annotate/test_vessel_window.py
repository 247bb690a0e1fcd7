"""The vessel window under Xvfb, worked with the mouse and the keys."""

import numpy as np
import pandas as pd
import pytest

import neurovasc as nv
from neurovasc.annotate.open_scan import Options
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.simulate.vessels.patients import write_vessel_cohort
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

pytest.importorskip("qtpy", reason="needs the annotate extra")
from qtpy.QtCore import QPoint
from support.window import RIGHT


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    protocol = PerfusionProtocol(shape=(24, 96, 96), centre=(0, 10, 5), motion_mm=0, jaw_mm=0)
    path = write_vessel_cohort(tmp_path_factory.mktemp("vessels"), 2, 1, protocol)
    table = read_cohort(path, paths=["truth", "true_cavity"])
    names = {"truth": "observer2", "true_cavity": "cavity"}
    write_table(table[["id", "scan", *names]].rename(columns=names), path)
    return path


@pytest.fixture
def user(open_window, cohort, tmp_path):
    return open_window(cohort, tmp_path / "out", Options("vessels"))


def mark_a_vessel(user):
    """Place a subvolume on the brightest vessel and grow that; return the click."""
    case = user.work.case
    truth = read_mask(user.work.row["observer2"], case.grid).array
    strength = np.where(truth, case.pictures["WTV"].array, 0)
    strength[:3] = strength[-3:] = 0
    index = np.unravel_index(strength.argmax(), strength.shape)
    user.keys("U")
    user.click(index)
    user.keys("G")
    user.click(index)
    assert case.mask.array[index] and case.region.array[case.mask.array > 0].all()
    return index


def test_undo_puts_a_moved_subvolume_back_and_keeps_the_vessels(user):
    index, region = mark_a_vessel(user), user.work.case.region.array
    vessels, cube = user.mask.copy(), region.copy()
    user.keys("U")
    user.click((index[0], 8, 8))
    moved = region.copy()
    assert not np.array_equal(moved, cube)
    user.keys("Ctrl+Z")
    assert np.array_equal(region, cube) and np.array_equal(user.mask, vessels)
    user.press(user.sidebar.undo)
    assert np.array_equal(region, cube) and not user.mask.any()
    user.keys("Ctrl+Y", "Ctrl+Y")
    assert np.array_equal(region, moved) and np.array_equal(user.mask, vessels)


def test_supervoxels_both_pictures_components_and_3d(user):
    index, tree = mark_a_vessel(user), user.window.tree
    user.keys("S")
    user.click(index, RIGHT)
    assert not user.mask[index] and len(set(user.colour_at(index))) > 1  # tinted
    user.click(index)
    assert user.mask[index]
    user.screenshot("vessels")
    user.keys("G", "W")
    assert user.sidebar.readout.text().startswith(
        f"{user.work.case.pictures['WTA'].array[index]:.0f} HU"
    )

    plain = user.colour_at(index)
    user.press(user.panel.colour)
    assert user.colour_at(index) != plain
    user.keys("D")
    user.screenshot("tree")
    user.wheel(100)
    assert not user.mask[user.display.index]
    picture = tree.grab().toImage()
    lit = [
        (x, y)
        for x in range(0, picture.width(), 4)
        for y in range(0, picture.height(), 4)
        if (colour := picture.pixelColor(x, y)).blue() > 100 > colour.red()
    ]
    user.press(tree, QPoint(*lit[len(lit) // 2]))
    assert user.mask[user.display.index]


def test_what_the_window_saves_trains_a_forest(user, tmp_path, scheduler):
    mark_a_vessel(user)
    user.press(user.sidebar.finish)
    mark_a_vessel(user)
    user.wait_until_saved()
    table = tmp_path / "out/annotations.csv"
    assert list(pd.read_csv(table)["annotation"]) == ["finished", "in progress"]
    user.press(user.sidebar.finish)
    last = read_cohort(table).iloc[-1]
    assert read_mask(last.reference).array.sum() == user.mask.sum()
    assert read_labels(last.region).array.max() == 1
    assert len(nv.train_vessels(table, tmp_path / "forest", preset="quick").scans()) == 2
