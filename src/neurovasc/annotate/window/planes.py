"""One of the three planes: it draws a slice, and hands the mouse to a gesture."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QTransform
from qtpy.QtWidgets import QWidget

from neurovasc.annotate.pick import Index
from neurovasc.annotate.window.display import Display, Overlay
from neurovasc.annotate.window.gestures import Gesture, Polygon, begin_gesture
from neurovasc.report.cuts import EDGES, PLANES, outline
from neurovasc.report.style import GREEN, YELLOW

ZOOM_STEP = 1.25
_FIELD_LIMITS_MM = 8.0, 1000.0
_NOTCH = 120  # what Qt reports for one step of a wheel; a touchpad reports parts of it
_CROSSHAIR_GAP_MM = 3.0  # a speck at the crosshair must stay visible


class PlaneView(QWidget):
    """The slice across one ``axis`` that holds the crosshair.

    Places on the screen are ``(row, column)`` in pixels, in the order of the array's axes.
    ``attempt`` runs an edit and reports on it, and ``zoom_all`` zooms all planes by a factor.
    """

    def __init__(
        self,
        display: Display,
        axis: int,
        attempt: Callable[[Callable[[], str | None]], None],
        zoom_all: Callable[[float], None],
    ) -> None:
        super().__init__()
        self.display, self.axis, self.attempt, self._zoom_all = display, axis, attempt, zoom_all
        #: The array's axes that run down and across the screen.
        self.axes = [other for other in range(3) if other != axis]
        #: The array index in the middle of the view, and the width of the view's shorter side.
        self.centre, self.field_mm = np.zeros(2), 100.0
        self.gesture: Gesture | None = None
        self._followed, self._wheel = np.zeros(2), 0
        self.setMouseTracking(True)
        self.setMinimumSize(120, 120)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)

    @property
    def pointer(self) -> np.ndarray | None:
        """Where the pointer is, while it is in this view."""
        pointed = self.display.pointed
        return pointed[1] if pointed and pointed[0] == self.axis else None

    @property
    def pixels_per_mm(self) -> float:
        """How much the view enlarges."""
        return min(self.width(), self.height()) / self.field_mm

    @property
    def pixels_per_voxel(self) -> np.ndarray:
        """A voxel's height and width on the screen."""
        return self.display.case.grid.spacing[self.axes] * self.pixels_per_mm

    @property
    def extent(self) -> np.ndarray:
        """The view's height and width."""
        return np.array([self.height(), self.width()])

    def to_screen(self, index: Any) -> np.ndarray:
        """The place of array indices ``(..., 3)``."""
        in_plane = np.asarray(index)[..., self.axes]
        return (in_plane - self.centre) * self.pixels_per_voxel + self.extent / 2

    def to_index(self, place: np.ndarray) -> np.ndarray:
        """The fractional array index of a place."""
        index = np.array(self.display.index, float)
        index[self.axes] = self.centre + (place - self.extent / 2) / self.pixels_per_voxel
        return index

    def voxel_at(self, place: np.ndarray) -> Index | None:
        """The voxel at a place; None outside the scan."""
        index = np.rint(self.to_index(place)).astype(int)
        inside = ((index >= 0) & (index < self.display.case.grid.shape)).all()
        return tuple(index.tolist()) if inside else None

    def frame(self, centre: Any, field_mm: float) -> None:
        """Show so many millimetres round an array index."""
        self.centre, self.field_mm = np.array(centre, float)[self.axes], field_mm
        self.update()

    def zoom(self, factor: float) -> None:
        """Enlarge about the pointer, or about the crosshair if the pointer is elsewhere."""
        fixed = np.array(
            self.display.index if self.pointer is None else self.to_index(self.pointer)
        )
        field = float(np.clip(self.field_mm / factor, *_FIELD_LIMITS_MM))
        self.centre = fixed[self.axes] + (self.centre - fixed[self.axes]) * field / self.field_mm
        self.field_mm = field
        self.update()

    def step(self, slices: int) -> None:
        """Go through the slices. Positive is towards the top, the front or the patient's right."""
        if not (self.gesture and self.gesture.held):
            self.display.look_at(self.display.index - slices * (np.arange(3) == self.axis))

    def follow(self) -> None:
        """Draw again, and bring the crosshair back if it has just moved out of sight."""
        at, place = np.array(self.display.index)[self.axes], self.to_screen(self.display.index)
        lost = np.abs(place - self.extent / 2) > (self.extent + self.pixels_per_voxel) / 2
        self.centre = np.where(lost & (at != self._followed), at, self.centre)
        self._followed = at
        if self.gesture and self.gesture.start[self.axis] != self.display.index[self.axis]:
            self.gesture = None  # a polygon that was begun on another slice
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        if self.gesture and self.gesture.held:  # a second button
            return
        begun = begin_gesture(self, _place(event), event.button(), event.modifiers())
        if not (isinstance(self.gesture, Polygon) and isinstance(begun, Polygon)):
            self.gesture = begun
        if self.gesture:
            self.gesture.held = event.button()

    def mouseMoveEvent(self, event: Any) -> None:
        self.setFocus()  # the keys act on the plane under the pointer
        self.display.pointed = self.axis, _place(event)
        if self.gesture and self.gesture.held:
            if event.buttons() & self.gesture.held:
                self.gesture.move(_place(event))
            else:  # another window got the release
                self.gesture = None
        self.display.refresh()

    def mouseReleaseEvent(self, event: Any) -> None:
        if self.gesture and self.gesture.held == event.button():
            self.gesture.held = None
            if self.gesture.release(_place(event)):
                self.end_gesture()
        self.update()

    def end_gesture(self) -> None:
        """Apply the gesture that is under way."""
        gesture, self.gesture = self.gesture, None
        if gesture and gesture.edits:
            self.attempt(gesture.apply)

    def leaveEvent(self, _: Any) -> None:
        self.display.pointed = None
        self.display.refresh()

    def wheelEvent(self, event: Any) -> None:
        self.display.pointed = self.axis, _place(event)
        turned = event.angleDelta().y()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._zoom_all(ZOOM_STEP ** (turned / _NOTCH))
            return
        self._wheel += turned
        slices = int(self._wheel / _NOTCH)
        self._wheel -= slices * _NOTCH
        self.step(slices)

    def paintEvent(self, _: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            # In these coordinates, voxel (i, j) of the slice spans i to i + 1 and j to j + 1.
            (top, left), (height, width) = self.to_screen([-0.5] * 3), self.pixels_per_voxel
            painter.setTransform(QTransform(width, 0, 0, height, left, top))
            self._draw_scan(painter)
            if self.display.show_overlays:
                for overlay in self.display.overlays:
                    self._draw_overlay(painter, overlay)
            painter.resetTransform()
            if self.display.show_overlays:
                self._draw_crosshair(painter)
            self._draw_letters(painter)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            (self.gesture or self.display.tool.gesture).draw_pointer(self, painter)
            if self.gesture:
                self.gesture.draw(painter)

    def _cut(self, array: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is in sight of an array that begins at ``corner``, and where that part begins."""
        depth = self.display.index[self.axis] - corner[self.axis]
        if not 0 <= depth < array.shape[self.axis]:
            return np.zeros((0, 0), np.uint8), np.zeros(2, int)
        reach, middle = self.extent / 2 / self.pixels_per_voxel + 2, self.centre - corner[self.axes]
        low, high = np.maximum([middle - reach, middle + reach + 1], 0).astype(int)
        part = np.moveaxis(array, self.axis, 0)[depth, low[0] : high[0], low[1] : high[1]]
        return part, low + corner[self.axes]

    def _draw_scan(self, painter: QPainter) -> None:
        hu, corner = self._cut(self.display.image.array, np.zeros(3, int))
        black, white = self.display.windows[self.display.picture]
        grey = np.clip((hu.astype(np.float32) - black) * (255 / (white - black)), 0, 255)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.display.smooth)
        _draw_pixels(painter, grey.astype(np.uint32) * 0x010101 | 0xFF000000, corner)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)

    def _draw_overlay(self, painter: QPainter, overlay: Overlay) -> None:
        labels, corner = self._cut(overlay.labels, overlay.corner)
        if not labels.any():
            return
        count = len(overlay.colours)
        turns = np.where(labels > 0, (labels.astype(int) - 1) % count, count)
        if overlay.opacity:
            colours = np.array([*(QColor(name).rgba() for name in overlay.colours), 0], np.uint32)
            painter.setOpacity(overlay.opacity)
            _draw_pixels(painter, colours[turns], corner)
            painter.setOpacity(1)
        for turn, colour in enumerate(overlay.colours if overlay.outlined else []):
            edges = (outline(turns == turn) + corner)[..., ::-1].reshape(-1, 4)
            if len(edges):
                pen = QPen(QColor(colour), 2)
                pen.setCosmetic(True)  # as wide at any zoom
                painter.setPen(pen)
                painter.drawLines([QLineF(*edge) for edge in edges.tolist()])

    def _draw_crosshair(self, painter: QPainter) -> None:
        y, x = self.to_screen(self.display.index)
        gap, far = _CROSSHAIR_GAP_MM * self.pixels_per_mm + 4, self.extent.max() + abs(x) + abs(y)
        painter.setPen(QPen(QColor(GREEN), 0))
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            painter.drawLine(QLineF(x + dx * gap, y + dy * gap, x + dx * far, y + dy * far))

    def _draw_letters(self, painter: QPainter) -> None:
        plane, side = PLANES[self.axis], Qt.AlignmentFlag
        number, count = self.display.slice_number(self.axis), self.display.case.grid.shape
        caption = plane.capitalize()
        if plane == "sagittal" and (where := self.display.case.side_of(self.display.index)):
            caption += f", {where}"
        top, bottom = "AP" if plane == "axial" else "SI"
        texts = [
            (EDGES[plane][0], side.AlignLeft | side.AlignVCenter),
            (EDGES[plane][1], side.AlignRight | side.AlignVCenter),
            (top, side.AlignTop | side.AlignHCenter),
            (bottom, side.AlignBottom | side.AlignHCenter),
            (f"{caption}\n{number} of {count[self.axis]}", side.AlignTop | side.AlignLeft),
        ]
        painter.setPen(QColor(YELLOW))
        for text, where_to in texts:
            # On a black ground, since bone is white.
            box = painter.boundingRect(QRectF(self.rect()).adjusted(4, 2, -4, -2), where_to, text)
            painter.fillRect(box.adjusted(-4, -2, 4, 2), QColor(0, 0, 0, 190))
            painter.drawText(box, where_to, text)


def as_qimage(argb: np.ndarray) -> QImage:
    """A picture of 32-bit colours."""
    height, width = argb.shape
    pixels = argb.astype(np.uint32).tobytes()
    return QImage(pixels, width, height, 4 * width, QImage.Format.Format_ARGB32).copy()


def _draw_pixels(painter: QPainter, argb: np.ndarray, corner: np.ndarray) -> None:
    if argb.size:
        painter.drawImage(QPointF(*corner[::-1].tolist()), as_qimage(argb))


def _place(event: Any) -> np.ndarray:
    return np.array([event.position().y(), event.position().x()])
