"""A user of the annotation window, who has only the mouse and the keys.

Events enter at the top-level window, as a display's do, so Qt routes them by place and focus.
"""

import os
from pathlib import Path

import numpy as np
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QKeySequence, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, RIGHT, MIDDLE = (getattr(Qt.MouseButton, f"{n}Button") for n in ("Left", "Right", "Middle"))
PLAIN, SHIFT, CTRL = (
    getattr(Qt.KeyboardModifier, f"{n}Modifier") for n in ("No", "Shift", "Control")
)


class User:
    """Places are indices of the window's arrays, in the plane across ``axis``."""

    def __init__(self, window, size=(1100, 700)):
        self.work, self.window = window.work, window
        self.display, self.panel = self.window.display, self.window.panel
        self.sidebar = self.window.sidebar
        self.window.resize(*size)
        self.window.show()
        self.window.activateWindow()
        assert QTest.qWaitForWindowActive(self.window, 60_000)
        self.handle = self.window.windowHandle()

    @property
    def mask(self):
        return self.work.case.mask.array

    @property
    def message(self):
        return self.sidebar.message.text()

    def point(self, index, axis=0):
        view = self.window.views[axis]
        y, x = np.rint(view.to_screen(index)).astype(int).tolist()
        assert view.rect().contains(x, y), "that is out of sight"
        return view.mapTo(self.window, QPoint(x, y))

    def hover(self, index, axis=0):
        QTest.mouseMove(self.handle, self.point(index, axis))

    def scroll_to(self, index, axis=0):
        if notches := self.display.index[axis] - round(index[axis]):
            self.wheel(notches, axis)

    def wheel(self, notches, axis=0, keys=PLAIN):
        view = self.window.views[axis]
        at = QPointF(view.mapTo(self.window, view.rect().center()))
        turn, none = QPoint(0, int(120 * notches)), Qt.MouseButton.NoButton
        phase, on_screen = Qt.ScrollPhase.NoScrollPhase, self.window.mapToGlobal(at)
        event = QWheelEvent(at, on_screen, QPoint(), turn, none, keys, phase, False)
        QApplication.sendEvent(self.handle, event)

    def drag(self, path, button=LEFT, keys=PLAIN, axis=0, before_release=lambda: None):
        self.scroll_to(path[0], axis)
        points = [self.point(index, axis) for index in path]
        QTest.mouseMove(self.handle, points[0])
        QTest.mousePress(self.handle, button, keys, points[0])
        for point in points[1:]:
            QTest.mouseMove(self.handle, point)
        before_release()
        QTest.mouseRelease(self.handle, button, keys, points[-1])

    def click(self, index, button=LEFT, keys=PLAIN, axis=0):
        self.drag([index], button, keys, axis)

    def circle(self, index, radius, button=LEFT, keys=PLAIN, axis=0, **more):
        angles = np.linspace(0, 2 * np.pi, 13)
        ring = np.insert(radius * np.column_stack([np.sin(angles), np.cos(angles)]), axis, 0, 1)
        self.drag(index + ring, button, keys, axis, **more)

    def keys(self, *names):
        for name in names:
            combination = QKeySequence(name)[0]
            QTest.keyClick(self.handle, combination.key(), combination.keyboardModifiers())

    def hold_space(self, down=True):
        (QTest.keyPress if down else QTest.keyRelease)(self.handle, Qt.Key.Key_Space)

    def press(self, widget, at=None):
        assert widget.isVisible()
        place = widget.mapTo(self.window, at or widget.rect().center())
        QTest.mouseClick(self.handle, LEFT, PLAIN, place)

    def choose(self, rows, position):
        self.press(rows.viewport(), rows.visualItemRect(rows.topLevelItem(position)).center())

    def read(self, rows):
        items = map(rows.topLevelItem, range(rows.topLevelItemCount()))
        return [[item.text(column) for column in range(rows.columnCount())] for item in items]

    def colour_at(self, index, axis=0):
        return self.window.grab().toImage().pixelColor(self.point(index, axis)).getRgb()[:3]

    def wait_until_saved(self):
        for _ in range(1200):
            if not self.work.unsaved:
                return
            QTest.qWait(50)
        raise AssertionError("The window's timer did not save.")

    def screenshot(self, name):
        if folder := os.environ.get("NEUROVASC_SCREENSHOTS"):
            self.window.grab().save(str(Path(folder) / f"{name}.png"))
