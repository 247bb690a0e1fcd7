"""The window: three planes beside a panel. It edits, saves and steps through the scans."""

import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtGui import QColor, QKeySequence, QPalette
from qtpy.QtWidgets import QApplication, QGridLayout, QHBoxLayout, QMessageBox, QWidget

from neurovasc.annotate.pick import NoPickError
from neurovasc.annotate.start import restore_model_mask
from neurovasc.annotate.window.display import Display
from neurovasc.annotate.window.gestures import Polygon
from neurovasc.annotate.window.planes import ZOOM_STEP, PlaneView
from neurovasc.annotate.window.sidebar import Sidebar
from neurovasc.annotate.window.tree import TreeView
from neurovasc.annotate.work import CohortWork
from neurovasc.errors import InputError
from neurovasc.methods import METHODS

SAVE_EVERY_MS = 1000
_NOT_SAVED = "NOT SAVED"
_PAUSE_MS = 500  # after Finished: a double click must not declare the next scan empty


class Window(QWidget):
    """Shows the open scan of a cohort, for any method. Every edit goes through :meth:`attempt`."""

    def __init__(self, work: CohortWork) -> None:
        super().__init__()
        # Dark on every system, as in a reading room.
        QApplication.setStyle("Fusion")
        QApplication.setPalette(QPalette(QColor("#404040"), QColor("#2b2b2b")))
        self.work, self.display = work, Display(self._refresh)
        self.panel = METHODS[work.options.method].panel(self.display, self.attempt)
        self.views = [PlaneView(self.display, axis, self.attempt, self.zoom) for axis in range(3)]
        self.tree = TreeView(self.display)
        self.sidebar = Sidebar(self)
        self._keys = self._bind_keys()
        self._large, self._in_3d = 0, False

        self._planes = QGridLayout()
        self._planes.setSpacing(2)
        self._planes.setColumnStretch(0, 5)
        self._planes.setColumnStretch(1, 3)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.sidebar.left)
        layout.addLayout(self._planes, 1)
        layout.addWidget(self.sidebar.right)
        self._arrange()
        if screen := self.screen():
            self.resize(screen.availableSize() * 0.95)

        self.timer = QTimer(self)
        self.timer.timeout.connect(self._save)
        self.timer.start(SAVE_EVERY_MS)
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._show_scan()
        self.views[0].setFocus()

    def attempt(self, action: Callable[[], str | None]) -> None:
        """Run an edit, show its answer or why it was refused, and bring all views up to date."""
        self.cancel_gestures()
        with self._reporting():
            self.sidebar.message.setText(action() or "")
            self.display.show_overlays = True  # no edit is made unseen
        self._show_mask()

    def cancel_gestures(self) -> None:
        """Drop any outline that is being drawn."""
        for view in self.views:
            view.gesture = None
            view.update()

    def undo(self) -> None:
        """Take back the last edit, be it of the mask or of a subvolume."""
        self.attempt(self.work.case.undo)

    def redo(self) -> None:
        """Repeat the edit that was last undone."""
        self.attempt(self.work.case.redo)

    def restore(self) -> None:
        """Go back to the model's mask."""
        with self._waiting("Fetching the model's mask…"):
            self.attempt(
                lambda: restore_model_mask(self.work.case, self.work.row, self.work.options)
            )

    def go(self, position: int) -> None:
        """Save, and open another scan."""
        if position != self.work.position:
            with self._waiting("Opening the scan…"), self._reporting():
                self.work.go(position)
                self._show_scan()
        self.sidebar.show_progress()

    def finish(self) -> None:
        """Mark the scan as finished, and open the next that is not."""
        if self._pause.isActive():
            return
        self.cancel_gestures()
        with self._reporting():
            self.work.finish()
            following = self.work.next_unfinished(self.work.position)
            if following is None:
                following = self.work.next_unfinished(0)
            if following is None:
                self.sidebar.message.setText("Saved. All are finished: you may close the window.")
            else:
                self.go(following)
        self.sidebar.show_progress()
        self._pause.start(_PAUSE_MS)

    def reopen(self) -> None:
        """Allow edits to a finished scan."""
        self.attempt(self.work.reopen)

    def zoom(self, factor: float) -> None:
        """Enlarge all three planes."""
        for view in self.views:
            view.zoom(factor)

    def go_home(self) -> None:
        """Show what the method is about: the siphons, or the subvolume."""
        for view in self.views:
            view.frame(*self.panel.home())

    def show_whole(self) -> None:
        """Show the whole field."""
        for view in self.views:
            view.frame(*self.panel.whole())

    def toggle_3d(self) -> None:
        """Put the mask in 3D in the place of the large plane, or that plane back."""
        self._in_3d = not self._in_3d
        self._arrange()
        self._show_mask()

    def keyPressEvent(self, event: Any) -> None:
        name, held = QKeySequence(event.key()).toString(), event.modifiers()
        if held & Qt.KeyboardModifier.ControlModifier:
            name = (
                f"Ctrl+Shift+{name}" if held & Qt.KeyboardModifier.ShiftModifier else f"Ctrl+{name}"
            )
        if name == "Space":
            if not self.display.space_is_down:  # the button may have gone down a moment too soon
                self.cancel_gestures()
            self.display.space_is_down = True
        elif name in self._keys:
            self._keys[name]()

    def keyReleaseEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.display.space_is_down = False

    def changeEvent(self, event: Any) -> None:
        if event.type() == QEvent.Type.ActivationChange:  # another window may get the release
            self.display.space_is_down = False

    def closeEvent(self, event: Any) -> None:
        try:
            self.work.flush()
        except OSError as error:
            choices = QMessageBox.StandardButton.Discard | QMessageBox.StandardButton.Cancel
            question = f"Not saved: {error.strerror}. Close, and lose the last edits?"
            answer = QMessageBox.warning(
                self, "Not saved", question, choices, QMessageBox.StandardButton.Cancel
            )
            if answer != QMessageBox.StandardButton.Discard:
                event.ignore()
                return
        self.timer.stop()

    def _bind_keys(self) -> dict[str, Callable[[], object]]:
        sidebar = self.sidebar
        steps = {"Up": 1, "Down": -1, "PgUp": 5, "PgDown": -5}
        return {
            **{key: partial(self._step, slices) for key, slices in steps.items()},
            **{
                tool.key: partial(sidebar.choose_tool, n) for n, tool in enumerate(self.panel.tools)
            },
            **{
                str(n + 1): partial(sidebar.choose_preset, n)
                for n in range(len(self.panel.presets))
            },
            **dict.fromkeys(["+", "="], partial(self.zoom, ZOOM_STEP)),
            "-": partial(self.zoom, 1 / ZOOM_STEP),
            "Home": self.go_home,
            "F": self.show_whole,
            "V": self._enlarge_next,
            "D": self.toggle_3d,
            "H": partial(self._toggle, "show_overlays"),
            "I": partial(self._toggle, "smooth"),
            "[": sidebar.brush.stepDown,
            "]": sidebar.brush.stepUp,
            "R": self._repeat_outline,
            "Esc": self.cancel_gestures,
            **dict.fromkeys(["Return", "Enter"], self._close_polygon),
            "Ctrl+Z": self.undo,
            **dict.fromkeys(["Ctrl+Shift+Z", "Ctrl+Y"], self.redo),
            **self.panel.keys,
        }

    def _step(self, slices: int) -> None:
        pointed = self.display.pointed
        self.views[pointed[0] if pointed else self._large].step(slices)

    def _toggle(self, setting: str) -> None:
        setattr(self.display, setting, not getattr(self.display, setting))
        self._refresh()

    def _repeat_outline(self) -> None:
        if self.display.last_outline:
            self.attempt(self.display.last_outline.mark_inside)

    def _close_polygon(self) -> None:
        for view in self.views:
            if isinstance(view.gesture, Polygon):
                view.end_gesture()

    def _enlarge_next(self) -> None:
        self._large = (self._large + 1) % 3
        self._arrange()

    def _arrange(self) -> None:
        """One large pane, and two small ones beside it."""
        self.cancel_gestures()
        small = [view for view in self.views if view.axis != self._large]
        large: QWidget = self.views[self._large]
        hidden: QWidget = self.tree
        if self._in_3d:  # beside the axial plane and one other
            large, hidden, small = self.tree, self.views[2], self.views[:2]
        for pane in (*self.views, self.tree):
            self._planes.removeWidget(pane)
        self.display.pointed = None
        self._planes.addWidget(large, 0, 0, 2, 1)
        for position, view in enumerate(small):
            self._planes.addWidget(view, position, 1)
        for pane in (large, *small):
            pane.show()
        hidden.hide()
        small[0].setFocus()

    def _show_scan(self) -> None:
        case = self.display.case = self.work.case
        self.setWindowTitle(f"{case.id}: neurovasc annotate")
        self.cancel_gestures()
        self.display.index = self.panel.open_scan()
        self.display.show_overlays, self.display.last_outline = True, None
        self.go_home()
        self.sidebar.message.setText(case.note)
        self._show_mask()

    def _show_mask(self) -> None:
        self.panel.edited()
        if self._in_3d:
            self.tree.show_labels(self.panel.mask_overlay())
        self.sidebar.measures.setText(self.panel.describe())
        self.sidebar.show_progress()
        self._refresh()

    def _refresh(self) -> None:
        pointed = self.display.pointed
        self.display.pointer = self.views[pointed[0]].voxel_at(pointed[1]) if pointed else None
        self.panel.follow()
        self.display.overlays = self.panel.overlays()
        for view in self.views:
            view.follow()
        self.sidebar.show_display()

    def _save(self) -> None:
        if self.work.unsaved:
            with self._reporting():
                self.work.save()
                if not self.work.unsaved and self.sidebar.message.text().startswith(_NOT_SAVED):
                    self.sidebar.message.clear()
            self.sidebar.show_progress()

    @contextmanager
    def _waiting(self, message: str) -> Iterator[None]:
        """Drop the clicks made during long work: they were not meant for what it shows."""
        self.sidebar.message.setText(message)
        self.sidebar.message.repaint()
        try:
            yield
        finally:
            self.setEnabled(False)
            QApplication.processEvents()
            self.setEnabled(True)
            self.display.space_is_down = False
            self.views[0].setFocus()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (NoPickError, InputError) as error:
            self.sidebar.message.setText(str(error))
        except OSError as error:
            self.sidebar.message.setText(f"{_NOT_SAVED}: {error}")


def run_window(work: CohortWork) -> None:
    """Open the window, and return when it is closed."""
    app = QApplication.instance() or QApplication(["neurovasc"])
    window = Window(work)

    def report(kind: Any, error: BaseException, trace: Any) -> None:
        traceback.print_exception(kind, error, trace)
        window.sidebar.message.setText(f"That failed: {error!r}")

    # By default Qt ends the process at an exception, with edits unsaved, and ignores Ctrl+C.
    hook, sys.excepthook = sys.excepthook, report
    interrupt = signal.signal(signal.SIGINT, lambda *_: window.close())
    try:
        window.show()
        app.exec()
    finally:
        sys.excepthook = hook
        signal.signal(signal.SIGINT, interrupt)
