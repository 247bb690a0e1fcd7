"""The calcium window under Xvfb, worked with the mouse and the keys."""

import json

import numpy as np
import pandas as pd
import pytest

from neurovasc import cli
from neurovasc.annotate.open_scan import Options
from neurovasc.image import Grid, Image
from neurovasc.io.mask import read_mask
from neurovasc.io.write import write_image
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

pytest.importorskip("qtpy", reason="needs the annotate extra")
from support.window import CTRL, MIDDLE, RIGHT, SHIFT

BLANK, FROM_MODEL = Options("icac"), Options("icac", from_model=True)

# Slices from the top down, as the window has them. A voxel is 2 mm³.
GRID = Grid.axial((20, 120, 120), (2, 1, 1)).crop(np.s_[::-1, :, :])
# The head lies 15 mm off centre, so both siphons are in one half of the picture.
FRAME = np.array([[1, 0, 0, 15], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
PLAQUE, ON_PLAQUE = np.s_[9:11, 59:62, 86:89], (9, 60, 87)  # on the left; 18 mm³ a slice
SPECK, ON_SPECK = np.s_[12, 55:57, 62:64], (12, 55, 62)  # on the right; 8 mm³
BONE, ON_BONE = np.s_[:, 72:82, :], (9, 76, 75)


def mask_of(*boxes):
    array = np.zeros(GRID.shape, bool)
    for box in boxes:
        array[box] = True
    return array


@pytest.fixture
def results(tmp_path):
    """The results of three scans, in each of which the model found the plaque and the speck."""
    hu = np.full(GRID.shape, 40, np.int16)
    hu[PLAQUE], hu[SPECK], hu[BONE], hu[ON_PLAQUE] = 600, 250, 1200, 650
    stored = Grid((120, 20, 120), GRID.affine[:, [2, 0, 1, 3]])  # in another axis order
    scan = write_image(Image(hu.transpose(2, 0, 1), stored), tmp_path / "scan.nii")
    found = write_image(Image(mask_of(PLAQUE, SPECK), GRID), tmp_path / "result/mask.nii.gz")
    result = {"made_from": {}, "head_frame": FRAME.tolist()}
    found.with_name("result.json").write_text(json.dumps(result))
    table = pd.DataFrame({"id": ["a", "b", "c"], "scan": scan, "prediction": found})
    write_table(table, tmp_path / "results.csv")
    return tmp_path / "results.csv"


@pytest.fixture
def user(open_window, results, tmp_path):
    return open_window(results, tmp_path / "out", BLANK)


@pytest.fixture
def corrector(open_window, results, tmp_path):
    return open_window(results, tmp_path / "out", FROM_MODEL)


def saved_row(user, position=0):
    return pd.read_csv(user.work.store.root / "annotations.csv").iloc[position]


def test_an_unedited_real_head_has_the_numbers_of_its_result(open_window, real_data, tmp_path):
    scan = real_data / "heads/onkodicom_rt01.zip"
    (tmp_path / "cohort.csv").write_text(f"id,scan\nhead,{scan}\n")
    cli.main(["icac", str(tmp_path / "cohort.csv"), "-o", str(tmp_path / "result")])
    result = pd.read_csv(tmp_path / "result/results.csv").iloc[0]
    assert min(result["left_mm3"], result["right_mm3"]) > 0

    # Without its result.json beside it, the same mask needs a new alignment.
    bare = write_image(read_mask(tmp_path / "result/head/mask.nii.gz"), tmp_path / "bare.nii.gz")
    for prefix, given, options in [
        ("corrected", tmp_path / "result/results.csv", FROM_MODEL),
        ("annotation", scan, Options("icac", mask=bare)),
    ]:
        user = open_window(given, tmp_path / prefix, options)
        sides = f"Right {result['right_mm3']:,.1f}, left {result['left_mm3']:,.1f}"
        assert sides in user.sidebar.measures.text()
        user.press(user.sidebar.finish)
        for name in ("volume_mm3", "left_mm3", "right_mm3", "present", "agatston"):
            assert saved_row(user)[f"{prefix}_{name}"] == pytest.approx(result[name])


def test_left_and_right_are_the_head_frames(corrector):
    corrector.press(corrector.sidebar.finish)
    row = saved_row(corrector).filter(like="corrected_")
    # Agatston: 9 mm² at weight 4 on two slices and 4 mm² at weight 2, for slices of 2 mm.
    assert row.tolist() == pytest.approx([44, 36, 8, True, (2 * 9 * 4 + 4 * 2) * 2 / 3])


@pytest.mark.parametrize("tool", "BTPLM")
def test_a_circle_takes_the_same_after_any_other_tool(user, tool):
    user.keys(tool)
    user.drag([(9, 45, 70), (9, 48, 74), (9, 50, 72)])
    user.press(user.sidebar.tools.buttons.button(0))
    centre = user.window.views[0].centre.copy()
    user.circle(ON_PLAQUE, 4)
    assert np.array_equal(user.mask, mask_of(np.s_[9, 59:62, 86:89]))
    assert np.array_equal(user.window.views[0].centre, centre)
    user.keys(tool, "Ctrl+Z")
    assert not user.mask.any()
    user.keys("Ctrl+Shift+Z")
    assert user.work.case.mask.volume == pytest.approx(18)


@pytest.mark.parametrize("tool", "CB")
def test_the_middle_button_and_space_pan_and_mark_nothing(user, tool):
    view, path = user.window.views[0], [ON_BONE, (9, 80, 72), (9, 73, 66), (9, 74, 70)]
    user.keys(tool)
    before = view.centre.copy()
    user.drag(path, MIDDLE)
    assert view.centre - before == pytest.approx([2, 5], abs=0.3)
    user.hold_space()
    user.drag(path)
    user.hold_space(False)
    assert view.centre - before == pytest.approx([4, 10], abs=0.6)
    user.drag(path, before_release=user.hold_space)  # Space came a moment late
    user.hold_space(False)
    assert not user.mask.any() and not user.work.unsaved
    user.drag(path)
    assert user.mask.any()


def test_a_finished_scan_changes_only_once_it_is_reopened(user, monkeypatch):
    monkeypatch.setattr("neurovasc.annotate.window.main._PAUSE_MS", 60_000)  # for a busy machine
    user.click(ON_PLAQUE)
    user.press(user.sidebar.finish)
    user.press(user.sidebar.finish)  # a double click
    assert user.read(user.sidebar.scans) == [["a", "✓ finished"], ["b", ""], ["c", ""]]
    assert user.work.case.id == "b"

    user.choose(user.sidebar.scans, 0)
    user.circle(ON_BONE, 3)
    assert "Reopen" in user.message
    user.click(ON_PLAQUE, RIGHT)
    user.keys("X", "Ctrl+Z", "R")
    user.press(user.panel.clear_all)
    assert np.array_equal(user.mask, mask_of(PLAQUE)) and not user.work.unsaved

    user.press(user.sidebar.reopen)
    user.circle(ON_BONE, 3)
    assert user.mask[ON_BONE] and user.read(user.sidebar.scans)[0] == ["a", "in progress"]
    assert read_cohort(user.work.store.root / "annotations.csv").at[0, "reference"] is None


def test_a_failed_save_is_shown_until_one_succeeds(user, tmp_path):
    (tmp_path / "out").write_text("in the way")
    user.click(ON_PLAQUE)
    user.choose(user.sidebar.scans, 1)
    assert user.message.startswith("NOT SAVED") and user.work.case.id == "a"
    (tmp_path / "out").unlink()
    user.wait_until_saved()
    assert user.message == "" and saved_row(user)["annotation_volume_mm3"] == pytest.approx(36)


def test_delete_does_nothing(corrector):
    corrector.click(ON_SPECK, keys=CTRL)
    corrector.keys("Del", "Backspace", "Ctrl+Del")
    assert np.array_equal(corrector.mask, mask_of(PLAQUE, SPECK)) and not corrector.work.unsaved
    red, _, blue = corrector.colour_at((12, 55.5, 62.5))
    assert red > blue  # the mask is still drawn on the grey scan
    corrector.keys("H")
    assert len(set(corrector.colour_at((12, 55.5, 62.5)))) == 1
    corrector.circle(ON_BONE, 3)
    assert len(set(corrector.colour_at(ON_BONE))) > 1  # no edit is made unseen


def test_three_upright_planes_open_on_the_siphons_and_share_a_crosshair(user):
    for view in user.window.views:
        middle = GRID.to_points(view.to_index(view.extent / 2))
        assert np.linalg.norm(middle - FRAME[:3, 3]) < 15 and view.field_mm < 80
    user.click(ON_PLAQUE, keys=CTRL)
    assert user.display.index == ON_PLAQUE and not user.mask.any()
    assert [user.colour_at(ON_PLAQUE, axis) for axis in range(3)] == [(255, 255, 255)] * 3

    # 10 mm to the patient's left, back and top, as (right, down) on the screen.
    here = GRID.to_points(ON_PLAQUE)
    expected = [[(1, 0), (0, 1), (0, 0)], [(1, 0), (0, 0), (0, -1)], [(0, 0), (1, 0), (0, -1)]]
    for view, directions in zip(user.window.views, expected, strict=True):
        moved = view.to_screen(GRID.to_indices(here + 10 * np.eye(3))) - view.to_screen(ON_PLAQUE)
        assert moved[:, ::-1] == pytest.approx(10 * view.pixels_per_mm * np.array(directions))

    user.circle((9.5, 60, 87), 3, axis=1)
    assert np.array_equal(user.mask, mask_of(np.s_[9:11, 60, 86:89]))


def test_the_wheel_and_the_arrows_go_through_slices_and_never_through_scans(user):
    user.choose(user.sidebar.scans, 1)
    z, y, x = user.display.index
    user.keys("Up", "Up", "Down")
    user.wheel(2)
    assert (user.work.case.id, user.display.index) == ("b", (z - 3, y, x))
    user.hover(user.display.index, axis=1)
    user.keys("PgDown")
    for _ in range(4):
        user.wheel(0.25, axis=2)  # a touchpad
    assert user.display.index == (z - 3, y + 5, x - 1)
    user.wheel(100)
    assert user.display.slice_number(0) == 20

    field = user.window.views[1].field_mm
    user.wheel(1, keys=CTRL)
    assert user.window.views[1].field_mm < field
    user.keys("Home")
    user.circle(ON_PLAQUE, 4, before_release=lambda: user.wheel(-1))
    assert user.mask[9].any() and not user.mask[10].any()


def test_a_preset_tells_calcium_from_bone_and_the_hu_follow_the_pointer(user):
    user.click(ON_PLAQUE, keys=CTRL)
    user.keys("H")
    assert user.colour_at(ON_PLAQUE) == user.colour_at(ON_BONE)
    user.keys("3")
    assert user.colour_at(ON_BONE)[0] - user.colour_at(ON_PLAQUE)[0] > 60
    for tool in "CBT":
        user.keys(tool)
        for index, hu in [(ON_BONE, 1200), (ON_PLAQUE, 650)]:
            user.hover(index)
            assert user.sidebar.readout.text() == f"{hu} HU at the pointer"
    before = user.colour_at(ON_BONE)
    user.drag([(9, 50, 70), (9, 55, 70)])
    assert user.colour_at(ON_BONE) < before


def test_the_list_visits_and_removes_lesions_and_the_models_mask_comes_back(corrector):
    user, panel = corrector, corrector.panel
    assert user.read(panel.list) == [["left", "36.0", "650", "10–11"], ["right", "8.0", "250", "8"]]
    assert user.display.index == ON_PLAQUE
    user.press(panel.next)
    assert user.display.index == ON_SPECK
    user.choose(panel.list, 0)
    user.wheel(5)  # the lesion stays chosen
    user.press(panel.remove)
    assert np.array_equal(user.mask, mask_of(SPECK)) and user.display.index == ON_SPECK
    user.press(panel.clear_all)
    user.circle(ON_BONE, 3)
    user.press(user.sidebar.restore)
    assert np.array_equal(user.mask, mask_of(PLAQUE, SPECK))
    user.keys("Ctrl+Z", "Ctrl+Z", "N", "X")
    assert not user.mask.any() and user.read(panel.list) == []


def test_who_began_from_a_blank_is_not_offered_the_models_mask(user):
    assert not user.sidebar.restore.isVisible()


def test_brush_polygon_and_a_repeated_outline_keep_to_130_hu(user):
    user.keys("B", "]", "]", "]", "]")
    user.drag([(9, 60, 80), (9, 60, 94)])
    assert np.array_equal(user.mask, mask_of(np.s_[9, 59:62, 86:89]))
    user.keys("P")
    for corner in [(9, 57, 84), (9, 57, 91), (9, 64, 91), (9, 64, 84), (9, 57, 84)]:
        user.click(corner, keys=SHIFT)
    assert not user.mask.any()
    user.keys("C")
    user.circle(ON_PLAQUE, 4)
    user.keys("Down", "R", "Down", "R")
    assert np.array_equal(user.mask, mask_of(PLAQUE)) and "130 HU" in user.message
    user.drag([ON_BONE, (9, 76, 90)])  # a stray straight drag
    user.circle(ON_BONE, 3, before_release=lambda: user.keys("Esc"))
    user.click(ON_BONE)
    assert np.array_equal(user.mask, mask_of(PLAQUE)) and "bone" in user.message
