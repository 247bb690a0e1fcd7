"""What the window asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from qtpy.QtWidgets import QWidget

from neurovasc.annotate.pick import Index
from neurovasc.annotate.window.display import Display, Overlay, Preset
from neurovasc.annotate.window.gestures import COMMON_TOOLS, Tool
from neurovasc.report.style import PREDICTION

#: Runs an edit, and has the window show its answer and its effect.
Attempt = Callable[[Callable[[], str | None]], None]
#: The array index in the middle of a view, and the view's width in mm.
Framing = tuple[np.ndarray, float]


class Panel(ABC):
    """A method's tools and controls. The window opens with the first tool and preset."""

    presets: Sequence[Preset]

    def __init__(self, display: Display, attempt: Attempt, tools: Sequence[Tool]) -> None:
        self.display, self.attempt = display, attempt
        self.tools = [*tools, *COMMON_TOOLS]
        #: The tools' named settings, the controls beside the volumes, and the method's own keys.
        self.settings: list[tuple[str, QWidget]] = []
        self.widgets: list[QWidget] = []
        self.keys: dict[str, Callable[[], object]] = {}
        display.tool, display.picture = self.tools[0], self.presets[0].picture
        for preset in self.presets:
            display.windows.setdefault(preset.picture, preset.window)

    @abstractmethod
    def open_scan(self) -> Index:
        """Take up the display's new scan, and return where its crosshair starts."""

    @abstractmethod
    def edited(self) -> None:
        """Follow a change of the mask or the subvolumes."""

    @abstractmethod
    def follow(self) -> None:
        """Follow the crosshair and the pointer."""

    @abstractmethod
    def overlays(self) -> list[Overlay]:
        """What to draw on the scan, from the bottom up."""

    @abstractmethod
    def describe(self) -> str:
        """What is marked, in words."""

    def home(self) -> Framing:
        """The view in which a scan opens."""
        return self.whole()

    def whole(self) -> Framing:
        """The view of the whole field."""
        grid = self.display.case.grid
        return (np.array(grid.shape) - 1) / 2, float(np.multiply(grid.shape, grid.spacing).max())

    def mask_overlay(self) -> Overlay:
        """The mask, as the planes and the 3D view show it."""
        return Overlay(self.display.case.mask.array, [PREDICTION], opacity=0.15)

    def clear(self) -> None:
        """Empty the mask, as one edit that can be undone."""
        case = self.display.case
        self.attempt(lambda: case.replace("clear all", case.mask, np.zeros_like(case.mask.array)))
