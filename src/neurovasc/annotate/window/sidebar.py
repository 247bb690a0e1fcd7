"""The controls on either side of the planes: tools and keys, and the scans with their results."""

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QFormLayout,
    QFrame,
    QLabel,
    QScrollArea,
    QScrollBar,
    QVBoxLayout,
    QWidget,
)

from neurovasc.annotate.store import FINISHED
from neurovasc.annotate.window.widgets import Choices, Rows, button, group, label, number, row

if TYPE_CHECKING:
    from neurovasc.annotate.window.main import Window

#: The keys that no button names.
KEYS = (
    ("Right button, Shift", "remove"),
    ("Wheel, ↑ ↓", "next slice"),
    ("PgUp, PgDown", "five slices"),
    ("Ctrl+wheel, + −", "zoom"),
    ("Middle button", "pan"),
    ("Space+drag", "pan"),
    ("Ctrl+click", "crosshair"),
    ("Ctrl+right drag", "contrast"),
    ("Home", "opening view"),
    ("F", "whole field"),
    ("V", "other large plane"),
    ("D", "3D"),
    ("H", "hide the mask"),
    ("I", "show the pixels"),
    ("R", "repeat the outline"),
    ("Esc", "drop an outline"),
)


class Sidebar:
    """Two columns of controls, ``left`` and ``right``, that act on the window."""

    def __init__(self, window: "Window") -> None:
        self._window, self._display, self._panel = window, window.display, window.panel
        panel = window.panel
        self.tools = Choices([f"{t.name} ({t.key})" for t in panel.tools], self.choose_tool)
        names = [f"{preset.name} ({n})" for n, preset in enumerate(panel.presets, 1)]
        self.presets = Choices(names, self.choose_preset)
        self.brush = number(self._display.brush_mm, 0.5, 20, 0.5, "mm")
        self.brush.valueChanged.connect(self._set_brush)
        self.hint, self.grey, self.readout = label(), label(), label()
        self.hint.setMinimumHeight(3 * self.hint.fontMetrics().lineSpacing())
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        settings = _form([*panel.settings, ("Brush ([, ])", self.brush)])
        keys = _form([(key, QLabel(effect)) for key, effect in KEYS])
        self.left = _column(
            group("Tool", self.tools, self.hint, settings),
            group("Window", self.presets, self.grey, self.readout),
            group("Keys", keys),
        )

        self.scans = Rows(["Scan", "State"], window.go)
        self.scans.show_rows((str(r["id"]), "") for r in window.work.store.rows)
        self._listed = [""] * len(window.work.states)
        self.finish = button("Finished", window.finish)
        self.reopen = button("Reopen", window.reopen)
        self.undo = button("Undo (Ctrl+Z)", window.undo)
        self.redo = button("Redo (Ctrl+Y)", window.redo)
        self.restore = button("Back to the model's mask", window.restore)
        self.measures, self.message, self.progress = label(), label(), label()
        self.message.setMinimumHeight(4 * self.message.fontMetrics().lineSpacing())
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.message.setStyleSheet("font-weight: bold")
        edits = row(self.undo, self.redo), self.restore
        self.right = _column(
            group("Mask", self.measures, *panel.widgets, *edits),
            self.message,
            group("Scans", self.scans, self.progress, row(self.finish, self.reopen)),
        )

    def choose_tool(self, position: int) -> None:
        """Give the mouse to a tool."""
        self._display.tool = self._panel.tools[position]
        self._window.cancel_gestures()
        self._display.refresh()

    def choose_preset(self, position: int) -> None:
        """Show a preset's picture in its grey range."""
        preset = self._panel.presets[position]
        self._display.picture, self._display.windows[preset.picture] = preset.picture, preset.window
        self._display.refresh()

    def show_display(self) -> None:
        """Follow the tool, the grey range and the pointer."""
        display = self._display
        self.tools.show_chosen(self._panel.tools.index(display.tool))
        self.hint.setText(display.tool.hint)
        black, white = display.windows[display.picture]
        presets = [(preset.picture, preset.window) for preset in self._panel.presets]
        shown = display.picture, (black, white)
        self.presets.show_chosen(presets.index(shown) if shown in presets else None)
        self.grey.setText(f"Level {(black + white) / 2:.0f}, width {white - black:.0f} HU")
        place = "pointer" if display.pointer else "crosshair"
        value = display.image.array[display.pointer or display.index]
        self.readout.setText(f"{value:.0f} HU at the {place}")

    def show_progress(self) -> None:
        """Follow the state of the scans, and whether the open one is saved."""
        work = self._window.work
        for position, state in enumerate(work.states):
            if state != self._listed[position]:
                text = f"✓ {state}" if state == FINISHED else state
                self.scans.show_cell(position, 1, text)
        self._listed = list(work.states)
        if self.scans.currentIndex().row() != work.position:
            self.scans.show_chosen(work.position)
        saving = " Saving…" if work.unsaved else " Saved." if work.states[work.position] else ""
        self.progress.setText(
            f"{work.states.count(FINISHED)} of {len(work.states)} finished.{saving}"
        )
        facts = work.case.saved
        self.finish.setEnabled(not facts.finished)
        self.reopen.setEnabled(facts.finished)
        # Who began without the model must not see its result: their mask counts as independent.
        self.restore.setVisible(facts.origin == "model")

    def _set_brush(self, width_mm: float) -> None:
        self._display.brush_mm = width_mm
        self._display.refresh()


def _form(rows: list[tuple[str, QWidget]]) -> QWidget:
    box = QWidget()
    layout = QFormLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(2)
    for name, widget in rows:
        layout.addRow(name, widget)
    return box


def _column(*widgets: QWidget) -> QScrollArea:
    """Widgets under each other at their least width, which scroll on a small screen."""
    box = QWidget()
    layout = QVBoxLayout(box)
    layout.setContentsMargins(4, 4, 4, 4)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch()
    area = QScrollArea()
    area.setWidget(box)
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setFixedWidth(box.minimumSizeHint().width() + QScrollBar().sizeHint().width())
    return area
