"""The napari window: layers for the open scan, a panel, and the mouse wired to the tools."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import napari
import numpy as np
from magicgui.widgets import ComboBox, Container, Label, PushButton
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QSizePolicy

from neurovasc.annotate.pick import NoPickError
from neurovasc.annotate.work import CohortWork
from neurovasc.errors import InputError
from neurovasc.methods import METHODS
from neurovasc.report.style import PREDICTION

SAVE_EVERY_MS = 2000
_CLICK_PIXELS = 4  # a press that strays no farther is a click, not a drag


class Window:
    """Shows the mask and its volume, saves, and steps through the scans, for any method."""

    def __init__(self, work: CohortWork) -> None:
        self.work = work
        self.viewer = napari.Viewer(title="neurovasc annotate")
        self.panel = METHODS[work.options.method].panel(self.viewer, self.touch)
        self.volumes, self.message = text_label(), text_label()
        scans = [(str(row["id"]), index) for index, row in enumerate(work.store.rows)]
        self.scans = ComboBox(label="Scan", choices=scans)
        self.scans.changed.connect(self.go)
        self.finish = PushButton(text="Finished: save, and open the next")
        self.finish.clicked.connect(self._finish)
        self._pause = QTimer(self.finish.native)
        self._pause.setSingleShot(True)
        self._pause.timeout.connect(lambda: self.finish.native.setEnabled(True))
        undo = PushButton(text="Undo (Ctrl+Z)")
        undo.clicked.connect(lambda: self.mask.undo())
        hint = text_label(self.panel.hint)
        widgets = [self.scans, *self.panel.widgets]
        rest: list[Any] = [*self.panel.buttons, undo, self.finish, self.volumes, self.message, hint]
        self._box = box = Container(widgets=[Container(widgets=widgets), *rest], labels=False)
        box.native.layout().addStretch()
        box.max_width = 340
        # Given the container itself, napari would reset its choices whenever a layer changes.
        self.viewer.window.add_dock_widget(box.native, name="Annotate", area="right")
        room = box.native.screen().availableSize() * 0.9
        self.viewer.window.resize(room.width(), room.height())
        self.panel.tool.changed.connect(self._take_up_tool)
        self.viewer.mouse_drag_callbacks.append(self._on_press)
        self.timer = QTimer()
        self.timer.timeout.connect(self._save)
        self.timer.start(SAVE_EVERY_MS)
        self._show()

    def touch(self, *_: Any) -> None:
        """Note an edit."""
        self.work.changed = True
        self.panel.edited()
        self._show_volumes()

    def go(self, position: int) -> None:
        """Save, and open another scan."""
        with self._reporting():
            self.message.value = "Opening the scan…"
            self.message.native.repaint()
            self.work.go(position)
            self._show()
        with self.scans.changed.blocked():
            self.scans.value = self.work.position

    def _finish(self) -> None:
        # A second click, made while the next scan loads, must not declare that one empty.
        self.finish.enabled = False
        with self._reporting():
            self.work.finish()
            self.message.value = "Saved. This was the last scan: you may close the window."
            if self.work.position + 1 < len(self.work.store.rows):
                self.go(self.work.position + 1)
        self._pause.start(500)

    def _show(self) -> None:
        case = self.work.case
        self.viewer.dims.ndisplay = 2
        self.viewer.layers.clear()
        self.panel.show(case)
        self.mask = self.viewer.add_labels(
            case.mask.array,
            name="mask",
            scale=case.mask.grid.spacing,
            colormap={None: PREDICTION, 0: "transparent"},
            opacity=0.55,
        )
        self._watch(self.mask)
        if "subvolumes" in self.viewer.layers:
            self._watch(self.viewer.layers["subvolumes"])
        marked = np.flatnonzero(case.mask.array.any(axis=(1, 2)))
        depth = marked[len(marked) // 2] if len(marked) else len(case.mask.array) // 2
        self.viewer.dims.set_point(0, depth * case.mask.grid.spacing[0])
        self.viewer.dims.axis_labels = "z", "y", "x"
        self.viewer.reset_view()
        with self.scans.changed.blocked():
            self.scans.value = self.work.position
        self.message.value = case.note
        self._take_up_tool()
        self._show_volumes()

    def _watch(self, layer: Any) -> None:
        """napari announces painting, but neither undo nor redo."""
        layer.events.paint.connect(lambda _: QTimer.singleShot(0, self.touch))
        for name in ("undo", "redo"):
            setattr(layer, name, self._then_touch(getattr(layer, name)))

    def _then_touch(self, action: Callable[[], None]) -> Callable[[], None]:
        def act() -> None:
            action()
            self.touch()

        return act

    def _take_up_tool(self) -> None:
        self.viewer.layers.selection.active = self.mask
        self.mask.mode = "pan_zoom"
        self.mask.mouse_pan = not self.panel.draws

    def _on_press(self, _: Any, event: Any) -> Iterator[None]:
        # napari's own brushes, and the 3D view, keep the mouse to themselves.
        active = self.viewer.layers.selection.active
        if self.viewer.dims.ndisplay == 3 or (active and active.mode != "pan_zoom"):
            return
        remove = event.button == 2 or "Shift" in event.modifiers
        start, dragged = np.array(event.pos), False
        path = [self.mask.world_to_data(event.position)]
        yield
        while event.type == "mouse_move":
            dragged |= np.abs(event.pos - start).max() > _CLICK_PIXELS
            path.append(self.mask.world_to_data(event.position))
            if dragged:
                self.panel.dragging(np.array(path))
            yield
        index = tuple(np.round(path[0]).astype(int).tolist())
        inside = all(0 <= at < n for at, n in zip(index, self.mask.data.shape, strict=True))
        with self._reporting():
            voxels = None
            if dragged:
                voxels = self.panel.dragged(np.array(path), remove)
            elif inside:
                voxels = self.panel.clicked(index, remove)
            if voxels is not None:
                self.mask.data_setitem(voxels, 0 if remove else 1)
            self.message.value = ""

    def _show_volumes(self) -> None:
        self.volumes.value = self.panel.describe(self.work.case.volumes())

    def _save(self) -> None:
        with self._reporting():
            self.work.save()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (NoPickError, InputError) as error:
            self.message.value = str(error)
        except OSError as error:
            self.message.value = f"NOT SAVED: {error}"


def text_label(text: str = "") -> Label:
    """A label that wraps, and shows a user's ids and paths as plain text."""
    label = Label(value=text)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
    return label
