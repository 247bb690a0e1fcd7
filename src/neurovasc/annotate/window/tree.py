"""The mask in 3D, to turn with the mouse. It is drawn with NumPy, and so needs no OpenGL."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurovasc.annotate.window.display import Display, Overlay
from neurovasc.annotate.window.planes import ZOOM_STEP, as_qimage
from neurovasc.report.style import YELLOW

_RADIANS_PER_PIXEL = 0.01
# The directions of the upright array's axes, each with the letters of its start and its end.
_ENDS = "SI", "AP", "RL"


class TreeView(QWidget):
    """A drag turns the mask, the wheel zooms, and a click moves the crosshair to a voxel."""

    def __init__(self, display: Display) -> None:
        super().__init__()
        self.display = display
        #: Takes the array's axes to (down, away from the viewer, right): at first, from the front.
        self.turn, self.zoom = np.eye(3), 1.0
        self._voxels, self._colours = np.zeros((0, 3), int), np.zeros((0, 3))
        self._nearest = np.full((1, 1), -1)
        self._pressed = self._last = QPointF()

    def show_labels(self, overlay: Overlay) -> None:
        """Take the voxels of these labels."""
        labels = overlay.labels
        inside = np.unravel_index(np.flatnonzero(labels != 0), labels.shape)
        palette = np.array([QColor(name).getRgb()[:3] for name in overlay.colours])
        self._voxels = np.transpose(inside) + overlay.corner
        self._colours = palette[(labels[inside].astype(int) - 1) % len(palette)]
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        self._pressed = self._last = event.position()

    def mouseMoveEvent(self, event: Any) -> None:
        shift, self._last = (event.position() - self._last) * _RADIANS_PER_PIXEL, event.position()
        self.turn = Rotation.from_rotvec([-shift.x(), 0, shift.y()]).as_matrix() @ self.turn
        self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        at, square, size = event.position(), self._square(), len(self._nearest)
        if (at - self._pressed).manhattanLength() < 5 and square.contains(at):
            at = (at - square.topLeft()) * (size / square.width())
            voxel = self._nearest[min(int(at.y()), size - 1), min(int(at.x()), size - 1)]
            if voxel >= 0:
                self.display.look_at(self._voxels[voxel])

    def wheelEvent(self, event: Any) -> None:
        self.zoom = float(np.clip(self.zoom * ZOOM_STEP ** (event.angleDelta().y() / 120), 0.5, 8))
        self.update()

    def paintEvent(self, _: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            painter.setPen(QColor(YELLOW))
            if not len(self._voxels):
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Nothing is marked.")
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self._square(), as_qimage(self._render()))
            reach = 0.46 * min(self.width(), self.height())
            for letters, (down, _away, right) in zip(_ENDS, self.turn.T, strict=True):
                if np.hypot(down, right) > 0.3:
                    for letter, sign in zip(letters, (-reach, reach), strict=True):
                        offset = QPointF(sign * right, sign * down)
                        painter.drawText(QRectF(self.rect()).center() + offset, letter)

    def _square(self) -> QRectF:
        side = min(self.width(), self.height()) * self.zoom
        return QRectF((self.width() - side) / 2, (self.height() - side) / 2, side, side)

    def _render(self) -> np.ndarray:
        """Colour each pixel by its nearest voxel, darker with depth and on steep surfaces."""
        spacing = self.display.case.grid.spacing
        # Pixels a little larger than the voxels leave no holes between them.
        points = (self._voxels * (spacing / (1.2 * spacing.max()))).astype(np.float32)
        low, high = points.min(axis=0), points.max(axis=0)
        size = int(np.linalg.norm(high - low)) + 4
        down, away, right = self.turn @ (points - (low + high) / 2).T + size / 2
        pixels = down.astype(int) * size + right.astype(int)
        depth = np.full(size * size, float(size))
        np.minimum.at(depth, pixels, away)
        in_front = np.flatnonzero(away == depth[pixels])
        self._nearest = np.full((size, size), -1)
        self._nearest.flat[pixels[in_front]] = in_front

        slope = ndimage.gaussian_gradient_magnitude(depth.reshape(size, size), 0.7)
        light = (1.25 - 0.7 * depth.reshape(size, size) / size) * (0.55 + 0.45 / np.hypot(1, slope))
        shade = np.where(self._nearest < 0, 0, np.minimum(light, 1))[..., None]
        return (self._colours[self._nearest] * shade).astype(int) @ [
            1 << 16,
            1 << 8,
            1,
        ] | 0xFF000000
