"""The vessel window: subvolumes, region growing and supervoxels, on the WTV or the WTA."""

import numpy as np

from neurovasc.annotate import vessels
from neurovasc.annotate.open_scan import upright
from neurovasc.annotate.panels.panel import Attempt, Panel
from neurovasc.annotate.pick import Index, NoPickError
from neurovasc.annotate.window.display import Display, Overlay, Preset
from neurovasc.annotate.window.gestures import Circle, Click, Tool
from neurovasc.annotate.window.widgets import button, menu, number
from neurovasc.image import Image
from neurovasc.report.style import BLUE, GREEN, PALETTE, PURPLE, SKY, VERMILION

_SUBVOLUME_COLOURS = SKY, PURPLE, GREEN, VERMILION, BLUE


class VesselPanel(Panel):
    """The tools work on the picture in view."""

    presets = (
        Preset("WTV", "WTV", (0, 100)),
        Preset("WTV, wide", "WTV", (0, 300)),
        Preset("WTA", "WTA", (0, 300)),
        Preset("WTA, bone", "WTA", (-300, 1700)),
    )

    def __init__(self, display: Display, attempt: Attempt) -> None:
        self._supervoxel = Tool(
            "Supervoxel", "S", "Click one of the tinted clusters.", Click, self._take_supervoxel
        )
        placing = "Click to place the cube, or to move it. Then mark every vessel in it."
        tools = [
            Tool("Grow", "G", "Click in the middle of a vessel.", Click, self._grow),
            self._supervoxel,
            Tool("Subvolume", "U", placing, Click, self._place_subvolume),
            Tool("Circle", "C", "Drag round all that is to be marked on this slice.", Circle),
        ]
        super().__init__(display, attempt, tools)
        self.level, self.reach = number(50, 10, 100, 5, "% of click"), number(15, 1, 25, 1, "mm")
        self.scale = menu((f"{scale:g} mm", scale) for scale in vessels.SCALES_MM)
        self.scale.setCurrentIndex(1)
        self.number = menu((f"{n}: {name}", n) for n, name in vessels.SUBVOLUMES.items())
        self.size = number(40, 5, 120, 5, "mm")
        self.settings = [
            ("Grow from", self.level),
            ("Grow at most", self.reach),
            ("Supervoxel", self.scale),
            ("Subvolume", self.number),
            ("Its side", self.size),
        ]
        self.switch = button("WTV or WTA (W)", self._switch)
        self.colour = button("Colour by connected component", lambda: attempt(self._toggle_colours))
        self.clear_all = button("Clear all", self.clear)
        self.widgets = [self.switch, self.colour, self.clear_all]
        self.keys = {"W": self._switch}
        self._components: Overlay | None = None
        self._coloured_at = 0
        self._cells: Overlay | None = None
        self._cells_of: object = None

    @property
    def region(self) -> Image:
        """The open scan's subvolumes."""
        assert self.display.case.region is not None
        return self.display.case.region

    def open_scan(self) -> Index:
        self._components = self._cells = self._cells_of = None
        case = self.display.case
        marked = np.flatnonzero(case.mask.array.any(axis=(1, 2)))
        depth, *middle = (n // 2 for n in case.grid.shape)
        return int(marked[len(marked) // 2]) if len(marked) else depth, *middle

    def edited(self) -> None:
        """Colouring takes seconds on a whole head, so it lasts only until the next edit."""
        if self.display.case.edits != self._coloured_at:
            self._components = None

    def follow(self) -> None:
        """Divide the block under the pointer into supervoxels, once."""
        display, scale = self.display, self.scale.currentData()
        if display.tool is not self._supervoxel or display.pointer is None:
            self._cells = self._cells_of = None
            return
        wanted = vessels.block_of(display.image, display.pointer), display.picture, scale
        if wanted != self._cells_of:
            box, labels = vessels.supervoxel_block(display.image, display.pointer, scale)
            self._cells = Overlay(labels, PALETTE, box, opacity=0.25, outlined=False)
            self._cells_of = wanted

    def overlays(self) -> list[Overlay]:
        cells = [self._cells] if self._cells else []
        return [*cells, Overlay(self.region.array, _SUBVOLUME_COLOURS), self.mask_overlay()]

    def mask_overlay(self) -> Overlay:
        return self._components or super().mask_overlay()

    def describe(self) -> str:
        text = f"{self.display.case.mask.volume:,.1f} mm³"
        if self.region.array.any():
            return text
        return f"{text}. No subvolume is placed, so the whole scan will count as annotated."

    def _grow(self, index: Index, remove: bool) -> None:
        case, reach, region = self.display.case, self.reach.value(), self.region.array
        if remove:
            case.mark(
                "remove a branch", vessels.marked_branch(case.mask, index, reach, region), True
            )
        else:
            level, t0 = self.level.value() / 100, upright(case.original).array
            case.mark("grow", vessels.grow(self.display.image, index, level, reach, region, t0))

    def _take_supervoxel(self, index: Index, remove: bool) -> None:
        voxels = vessels.supervoxel(self.display.image, index, self.scale.currentData())
        self.display.case.mark("supervoxel", voxels, remove)

    def _place_subvolume(self, index: Index, remove: bool) -> None:
        after = self.region.with_array(self.region.array.copy())
        chosen = int(after.array[index]) if remove else self.number.currentData()
        if not chosen:
            raise NoPickError("There is no subvolume there.")
        if remove:
            vessels.remove_subvolume(after, chosen)
        else:
            vessels.place_subvolume(after, chosen, index, self.size.value())
        name = f"{'remove' if remove else 'place'} subvolume {chosen}"
        self.display.case.replace(name, self.region, after.array)

    def _switch(self) -> None:
        self.display.picture = "WTA" if self.display.picture == "WTV" else "WTV"
        self.display.refresh()

    def _toggle_colours(self) -> None:
        case = self.display.case
        if self._components:
            self._components = None
        elif not case.mask.array.any():
            raise NoPickError("Nothing is marked yet.")
        else:
            box, labels = vessels.components(case.mask.array)
            self._components = Overlay(labels, PALETTE, box, opacity=0.8, outlined=False)
            self._coloured_at = case.edits
