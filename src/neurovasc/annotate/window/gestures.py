"""What the mouse does from a press to its release. One gesture has it, so none does two things."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF

from neurovasc.annotate.pick import Index, NoPickError, Voxels, inside_outline, under_brush
from neurovasc.report.cuts import PLANES
from neurovasc.report.style import SKY, VERMILION

if TYPE_CHECKING:
    from neurovasc.annotate.window.planes import PlaneView

_CLICK_PIXELS = 4  # a press that strays no farther is a click, not a drag
_CONTRAST_PIXELS = 200  # a drag this long doubles the width, or moves the level by one width


@dataclass(frozen=True)
class Tool:
    """What the left button does, and the right one in reverse."""

    name: str
    key: str
    hint: str
    gesture: type["Gesture"]
    #: Takes a voxel and whether to remove, and edits the scan.
    click: Callable[[Index, bool], None] | None = None


class Gesture:
    """The path of the mouse in one view. Nothing is edited before :meth:`apply`."""

    #: Whether :meth:`apply` may change the annotation.
    edits = False

    def __init__(self, view: "PlaneView", place: np.ndarray, remove: bool) -> None:
        self.view, self.display, self.remove = view, view.display, remove
        self.tool, self.start = view.display.tool, view.to_index(place)
        self.first = self.last = place
        self.path, self.dragged = [self.start], False
        #: The mouse button that is down.
        self.held: Qt.MouseButton | None = None

    def move(self, place: np.ndarray) -> None:
        """Follow the mouse while its button is down."""
        self.dragged |= bool(np.abs(place - self.first).max() > _CLICK_PIXELS)
        self.path.append(self.view.to_index(place))
        self.last = place

    def release(self, place: np.ndarray) -> bool:
        """Follow the release of the button, and say whether the gesture is complete."""
        self.move(place)
        return True

    def apply(self) -> None:
        """Make the edit."""

    def draw(self, painter: QPainter) -> None:
        """Show the path so far."""

    @staticmethod
    def draw_pointer(view: "PlaneView", painter: QPainter) -> None:
        """Show what a press would cover."""

    def mark_inside(self) -> None:
        """Mark what the path encloses, on the slice that its view now shows."""
        path, axis = np.array(self.path), self.view.axis
        path[:, axis] = self.display.index[axis]
        # A stray straight drag encloses nothing, and so marks nothing.
        y, x = self.view.to_screen(path).T
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        voxels = inside_outline(self.display.case.grid, path)
        if area < _CLICK_PIXELS * max(np.ptp(x), np.ptp(y)) or not len(voxels[0]):
            raise NoPickError("That outline encloses nothing. Go all the way round.")
        self.display.last_outline = self
        self._mark(voxels)

    def _click(self) -> None:
        index = self.view.voxel_at(self.first)
        if index is not None and self.tool.click:
            self.display.look_at(index)
            self.tool.click(index, self.remove)

    def _mark(self, voxels: Voxels) -> None:
        axis, case = self.view.axis, self.display.case
        place = f"{PLANES[axis]} slice {self.display.slice_number(axis)}"
        case.mark(f"{self.tool.name.lower()} on {place}", voxels, self.remove)
        # The other two planes then show the edit.
        shown = np.transpose(voxels)[case.mask.array[voxels] != self.remove]
        self.display.look_at(shown[np.abs(shown - shown.mean(axis=0)).sum(axis=1).argmin()])

    def _draw_path(self, painter: QPainter, path: list[np.ndarray], width: float) -> None:
        pen = QPen(QColor(VERMILION if self.remove else SKY), width)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.setPen(pen)
        points = [QPointF(x, y) for y, x in self.view.to_screen(path).tolist()]
        painter.drawPolyline(QPolygonF(points))


class Pan(Gesture):
    """Move the slice with the mouse."""

    def move(self, place: np.ndarray) -> None:
        was_dragged, before = self.dragged, self.last
        super().move(place)
        if self.dragged:
            shift = place - (before if was_dragged else self.first)
            self.view.centre = self.view.centre - shift / self.view.pixels_per_voxel


class Click(Pan):
    """A click uses the tool, and a drag pans."""

    edits = True

    def apply(self) -> None:
        if not self.dragged:
            self._click()


class Look(Gesture):
    """Move the crosshair."""

    def move(self, place: np.ndarray) -> None:
        self.display.look_at(self.view.to_index(np.clip(place, 0, self.view.extent)))


class Contrast(Gesture):
    """Down darkens, and to the right widens the grey range."""

    def move(self, place: np.ndarray) -> None:
        down, across = (place - self.last) / _CONTRAST_PIXELS
        black, white = self.display.windows[self.display.picture]
        level = (black + white) / 2 + down * (white - black)
        width = float(np.clip((white - black) * 2**across, 10, 8000))
        self.display.windows[self.display.picture] = level - width / 2, level + width / 2
        self.last = place


class Circle(Gesture):
    """A drag takes what it encloses, and a click uses the tool."""

    edits = True

    def apply(self) -> None:
        if self.dragged:
            self.mark_inside()
        else:
            self._click()

    def draw(self, painter: QPainter) -> None:
        if self.dragged:
            self._draw_path(painter, [*self.path, self.start], 1.5)


class Polygon(Gesture):
    """Each click is a corner. A click on the first or on the last corner closes it."""

    edits = True

    def move(self, place: np.ndarray) -> None:
        """Only releases count."""

    def release(self, place: np.ndarray) -> bool:
        ends = self.view.to_screen([self.path[0], self.path[-1]])
        if np.abs(ends - place).max(axis=1).min() > _CLICK_PIXELS:
            self.path.append(self.view.to_index(place))
            return False
        return len(self.path) > 2

    def apply(self) -> None:
        self.mark_inside()

    def draw(self, painter: QPainter) -> None:
        ahead = [] if self.view.pointer is None else [self.view.to_index(self.view.pointer)]
        self._draw_path(painter, [*self.path, *ahead, self.start], 1.5)


class Brush(Gesture):
    """Paint along the path."""

    edits = True

    def apply(self) -> None:
        grid, path = self.display.case.grid, np.array(self.path)
        self._mark(under_brush(grid, path, self.view.axis, self.display.brush_mm))

    def draw(self, painter: QPainter) -> None:
        painter.setOpacity(0.4)
        self._draw_path(painter, self.path, self.display.brush_mm * self.view.pixels_per_mm)

    @staticmethod
    def draw_pointer(view: "PlaneView", painter: QPainter) -> None:
        if view.pointer is not None:
            radius = view.display.brush_mm / 2 * view.pixels_per_mm
            painter.setPen(QColor(SKY))
            painter.drawEllipse(QPointF(*view.pointer[::-1]), radius, radius)


def begin_gesture(view: "PlaneView", place: np.ndarray, button: Any, keys: Any) -> Gesture | None:
    """The gesture that a press of this button begins, with these modifier keys down."""
    left, right = button == Qt.MouseButton.LeftButton, button == Qt.MouseButton.RightButton
    kind: type[Gesture]
    if button == Qt.MouseButton.MiddleButton or view.display.space_is_down:
        kind = Pan
    elif not (left or right):
        return None
    elif keys & Qt.KeyboardModifier.ControlModifier:
        kind = Look if left else Contrast
    else:
        kind = view.display.tool.gesture
    return kind(view, place, right or bool(keys & Qt.KeyboardModifier.ShiftModifier))


#: The tools of every method.
COMMON_TOOLS = (
    Tool("Brush", "B", "Drag to paint on this slice.", Brush),
    Tool("Polygon", "P", "Click each corner, then the first again, or press Enter.", Polygon),
    Tool("Crosshair", "L", "Click or drag to look at a place in all three planes.", Look),
    Tool("Contrast", "T", "Drag down to darken, and to the right to widen.", Contrast),
)
