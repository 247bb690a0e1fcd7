"""What all views of the open scan share: the crosshair, the grey range and the chosen tool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from neurovasc.annotate.open_scan import OpenScan
from neurovasc.annotate.pick import Index
from neurovasc.image import Box, Image

if TYPE_CHECKING:
    from neurovasc.annotate.window.gestures import Gesture, Tool


@dataclass(frozen=True, eq=False)
class Overlay:
    """Labels to draw on the scan. They take the colours in turn, and 0 is clear."""

    labels: np.ndarray
    colours: Sequence[str]
    #: Where they lie in the scan; None if they cover all of it.
    box: Box | None = None
    opacity: float = 0.0
    outlined: bool = True

    @property
    def corner(self) -> np.ndarray:
        """The scan's index of the first label."""
        return np.array([part.start for part in self.box] if self.box else [0, 0, 0])


@dataclass(frozen=True)
class Preset:
    """A named grey range, from black to white in HU, for one of the scan's pictures."""

    name: str
    picture: str
    window: tuple[float, float]


class Display:
    """The state that the views draw. ``refresh`` has them, and the panel, follow a change."""

    case: OpenScan
    #: The voxel at the crosshair, through which all three planes run.
    index: Index
    #: The name of the picture in view.
    picture: str
    tool: "Tool"

    def __init__(self, refresh: Callable[[], None]) -> None:
        self.refresh = refresh
        #: The grey range of each picture.
        self.windows: dict[str, tuple[float, float]] = {}
        self.overlays: list[Overlay] = []
        #: The axis of the view that the pointer is in, and its place there.
        self.pointed: tuple[int, np.ndarray] | None = None
        #: The voxel under the pointer, while that is on the scan.
        self.pointer: Index | None = None
        #: The last circle or polygon on this scan, which can be repeated on another slice.
        self.last_outline: Gesture | None = None
        self.brush_mm = 2.0
        self.show_overlays = self.smooth = True
        self.space_is_down = False

    @property
    def image(self) -> Image:
        """The picture in view, on which the tools work."""
        return self.case.pictures[self.picture]

    def look_at(self, index: ArrayLike) -> None:
        """Move the crosshair to the nearest voxel of the scan."""
        last = np.subtract(self.case.grid.shape, 1)
        self.index = tuple(np.clip(np.rint(index), 0, last).astype(int).tolist())
        self.refresh()

    def slice_number(self, axis: int) -> int:
        """The crosshair's slice across an axis, from 1. Axial slices count from the feet."""
        return self.case.grid.shape[0] - self.index[0] if axis == 0 else self.index[axis] + 1
