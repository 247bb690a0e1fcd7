"""Work the annotation window with real mouse events. Run under Xvfb as a script, it is a user."""

import os
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from neurovasc.annotate import window as module
from neurovasc.annotate.practice import ring_of_points
from neurovasc.annotate.session import annotate
from neurovasc.io.mask import read_mask

LEFT, RIGHT, NONE = (getattr(Qt.MouseButton, f"{name}Button") for name in ("Left", "Right", "No"))


class Mouse:
    def __init__(self, window):
        self.window, self.viewer = window, window.viewer
        self.canvas = window.viewer.window._qt_viewer.canvas

    def look_at(self, index):
        point = np.multiply(index, self.window.mask.scale)
        self.viewer.dims.set_point(0, point[0])
        self.viewer.scene.camera.center, self.viewer.scene.camera.zoom = (0, *point[1:]), 10
        QApplication.processEvents()

    def send(self, kind, index, button, held):
        camera, widget = self.viewer.scene.camera, self.canvas.native
        offset = (np.multiply(index, self.window.mask.scale) - camera.center)[1:] * camera.zoom
        y, x = offset + np.array([widget.height(), widget.width()]) / 2
        at = QPointF(round(x), round(y))
        event = QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.canvas.native, event)

    def hover(self, index):
        self.send(QEvent.Type.MouseMove, index, NONE, NONE)
        QTest.qWait(30)

    def move(self, path, held):
        for index in path:
            self.send(QEvent.Type.MouseMove, index, NONE, held)
            QTest.qWait(12)  # vispy and napari drop moves that come faster

    def drag(self, path, button=LEFT):
        self.send(QEvent.Type.MouseButtonPress, path[0], button, button)
        self.move(path[1:], button)
        self.send(QEvent.Type.MouseButtonRelease, path[-1], button, NONE)
        QApplication.processEvents()

    def click(self, index, button=LEFT):
        self.drag([index], button)

    def press(self, button):
        while not button.enabled:
            QTest.qWait(100)
        QTest.mouseClick(button.native, LEFT)
        QApplication.processEvents()

    def screenshot(self, name):
        if folder := os.environ.get("NEUROVASC_SCREENSHOTS"):
            self.viewer.screenshot(Path(folder) / f"{name}.png", canvas_only=False, flash=False)


def use(method, table, folder, user):
    """Call the command's own function, with ``user(mouse)`` in place of the event loop."""
    windows, real = [], module.Window

    def opened(work):
        windows.append(real(work))
        return windows[0]

    def run():
        QTest.qWait(100)
        user(Mouse(windows[0]))
        windows[0].viewer.close()

    with patch.object(module, "Window", opened), patch("napari.run", run):
        annotate(method, table, folder)


def _truth(window):
    row = window.work.store.rows[window.work.position]
    return read_mask(row["observer2"], window.work.case.mask.grid).array


def mark_calcium(mouse):
    window = mouse.window
    for _ in window.work.store.rows:
        truth, mask = _truth(window), window.work.case.mask.array
        depth = int(truth.sum(axis=(1, 2)).argmax())
        pixels = np.argwhere(truth[depth])
        for edge in (pixels[:, 1].argmin(), pixels[:, 1].argmax()):
            near = pixels[np.abs(pixels - pixels[edge]).max(axis=1) < 8]
            index = depth, *near[len(near) // 2]
            mouse.look_at(index)
            mouse.drag(ring_of_points(depth, np.array(index[1:]), np.array([4, 4]))[::3])
            assert mask[index], window.message.value
        assert np.count_nonzero(mask) == np.count_nonzero(mask[depth])
        shown = window.volumes.value
        mouse.click(index, RIGHT)
        assert not mask[index] and window.volumes.value != shown
        QTest.keyClick(mouse.canvas.native, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
        assert mask[index] and window.volumes.value == shown
        mouse.screenshot("calcium")
        mouse.press(window.finish)


def mark_vessels(mouse):
    window, panel = mouse.window, mouse.window.panel
    for number, _ in enumerate(window.work.store.rows):
        case = window.work.case
        strength = np.where(_truth(window), case.pictures["WTV"].array, 0)
        strength[:3] = strength[-3:] = 0
        index = tuple(map(int, np.unravel_index(strength.argmax(), strength.shape)))
        mouse.look_at(index)
        panel.tool.value, panel.size.value = "Place subvolume", 20
        mouse.click(index)
        assert case.region.array[index] == 1
        panel.tool.value = "Grow"
        mouse.click(index)
        assert case.mask.array[index] and case.region.array[case.mask.array > 0].all()
        if number == 0:
            panel.tool.value = "Supervoxel"
            mouse.hover(index)
            assert mouse.viewer.layers["supervoxels"].visible
            mouse.click(index, RIGHT)
            assert not case.mask.array[index]
            mouse.click(index)
            assert case.mask.array[index]
            mouse.screenshot("vessels")
            QTest.keyClick(mouse.canvas.native, Qt.Key.Key_W)
            assert mouse.viewer.layers["WTA"].visible and not mouse.viewer.layers["WTV"].visible
            mouse.press(panel.colour)
            assert mouse.viewer.layers["components"].data.any()
            mouse.press(panel.turn)
            assert mouse.viewer.dims.ndisplay == 3
            mouse.screenshot("tree")
            panel.picture.value = "WTV"
            mouse.press(window.finish)
    # The last scan is never finished: the window is killed, and only its timer has saved.
    deadline = time.monotonic() + 60
    while not (case.folder / "annotation_region.nii.gz").exists() or window.work.changed:
        assert time.monotonic() < deadline
        QTest.qWait(200)
    window.work._writing.result()
    np.save(case.folder / "last_seen.npy", np.count_nonzero(case.mask.array))
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    use("icac", root / "icac/cohort.csv", root / "icac_out", mark_calcium)
    use("vessels", root / "vessels/cohort.csv", root / "vessels_out", mark_vessels)
    sys.exit("The window should have been killed.")
