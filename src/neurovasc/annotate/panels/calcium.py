"""The calcium window: circle or click a lesion, and go through the list of lesions."""

from typing import cast

import numpy as np

from neurovasc.annotate.calcium import bright_lesion
from neurovasc.annotate.open_scan import CalciumScan
from neurovasc.annotate.panels.panel import Attempt, Framing, Panel
from neurovasc.annotate.pick import Index, NoPickError
from neurovasc.annotate.window.display import Display, Overlay, Preset
from neurovasc.annotate.window.gestures import Circle, Pan, Tool
from neurovasc.annotate.window.widgets import Rows, button, row
from neurovasc.icac import CALCIUM_WINDOW, THRESHOLD_HU
from neurovasc.image import transform_points
from neurovasc.report.style import SKY

# In the head frame: the middle between both siphons, and a point in the left one.
_BETWEEN_SIPHONS, _LEFT_SIPHON = (0, 0, -2), (12, 2, -1)
_FIELD_MM = 70.0


class CalciumPanel(Panel):
    """One lesion is the chosen one: the last that the crosshair lay on."""

    presets = (
        Preset("Paper", "scan", CALCIUM_WINDOW),
        Preset("Faint calcium", "scan", (0, 2 * THRESHOLD_HU)),
        Preset("Dense, bone", "scan", (-300, 1700)),
        Preset("Brain", "scan", (0, 80)),
    )

    def __init__(self, display: Display, attempt: Attempt) -> None:
        hint = f"Drag round calcium, or click a whole lesion. Only what exceeds {THRESHOLD_HU} HU."
        circle = Tool("Circle", "C", hint, Circle, self._click)
        super().__init__(display, attempt, [circle, Tool("Pan", "M", "Drag the slice.", Pan)])
        self.list = Rows(["Side", "mm³", "Peak HU", "Slices"], lambda at: self._go_to(at + 1))
        self.next = button("Next (N)", self._go_to_next)
        self.remove = button("Remove (X)", self._remove_chosen)
        self.clear_all = button("Clear all", self.clear)
        self.widgets = [self.list, row(self.next, self.remove, self.clear_all)]
        self.keys = {"N": self._go_to_next, "X": self._remove_chosen}
        #: A voxel of the chosen lesion. Its number would change as lesions grow and shrink.
        self._anchor: Index | None = None

    @property
    def case(self) -> CalciumScan:
        """The open scan."""
        return cast(CalciumScan, self.display.case)

    @property
    def chosen(self) -> int:
        """The number of the chosen lesion, or 0."""
        return self.case.lesions.number_at(self._anchor)

    def open_scan(self) -> Index:
        self._anchor = None
        if self.case.lesions:
            return self.case.lesions.brightest(1)
        start = self.whole()[0] if self.case.saved.head_frame is None else self._at(_LEFT_SIPHON)
        last = np.subtract(self.case.grid.shape, 1)
        return tuple(np.clip(np.rint(start), 0, last).astype(int).tolist())

    def home(self) -> Framing:
        if self.case.saved.head_frame is None:
            return self.whole()
        return self._at(_BETWEEN_SIPHONS), _FIELD_MM

    def edited(self) -> None:
        rows = []
        for lesion in self.case.lesions.table.itertuples():
            depths = self.case.grid.shape[0] - self.case.lesions.voxels(lesion.lesion)[0]
            slices = "–".join(map(str, sorted({depths.min(), depths.max()})))
            rows.append([lesion.side, f"{lesion.volume_mm3:.1f}", f"{lesion.peak_hu:.0f}", slices])
        self.list.show_rows(rows)

    def follow(self) -> None:
        if self.case.lesions.number_at(self.display.index):
            self._anchor = self.display.index
        self.list.show_chosen(self.chosen - 1 if self.chosen else None)

    def overlays(self) -> list[Overlay]:
        if not self.chosen:
            return [self.mask_overlay()]
        lesions = self.case.lesions
        return [self.mask_overlay(), Overlay(lesions.labels == self.chosen, [SKY], lesions.box)]

    def describe(self) -> str:
        found = self.case.measures()
        text = f"{found['volume_mm3']:,.1f} mm³, Agatston {found['agatston']:,.0f}\n"
        if found["left_mm3"] is None:
            return text + "The sides are not known."
        return text + f"Right {found['right_mm3']:,.1f}, left {found['left_mm3']:,.1f} mm³"

    def _click(self, index: Index, remove: bool) -> None:
        number = self.case.lesions.number_at(index)
        if remove:
            self._remove(number, "Nothing is marked there.")
        elif not number:  # a marked lesion may have been cut from bone by hand: only choose it
            self.case.mark("add a lesion", bright_lesion(self.display.image, index))

    def _remove(self, number: int, if_none: str) -> None:
        if not number:
            raise NoPickError(if_none)
        self.case.mark("remove a lesion", self.case.lesions.voxels(number), remove=True)

    def _go_to(self, number: int) -> None:
        self.display.look_at(self.case.lesions.brightest(number))

    def _go_to_next(self) -> None:
        if self.case.lesions:
            self._go_to(self.chosen % len(self.case.lesions) + 1)

    def _remove_chosen(self) -> None:
        """Remove the chosen lesion, and go to the one that takes its place in the list."""
        number, count = self.chosen, len(self.case.lesions)
        self.attempt(lambda: self._remove(number, "Choose a lesion in the list first."))
        if 0 < len(self.case.lesions) < count:
            self._go_to(min(number, len(self.case.lesions)))

    def _at(self, head_point: tuple[int, int, int]) -> np.ndarray:
        frame = np.array(self.case.saved.head_frame)
        return self.case.grid.to_indices(transform_points(frame, head_point))
