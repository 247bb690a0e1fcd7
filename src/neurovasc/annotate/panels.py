"""Each method's controls and layers, and which tool a click or a drag calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, PushButton, RadioButtons, SpinBox
from napari.utils.notifications import show_info

from neurovasc.annotate import calcium, vessels
from neurovasc.annotate.open_scan import OpenScan, upright
from neurovasc.annotate.pick import Index, NoPickError, Voxels
from neurovasc.icac import CALCIUM_WINDOW
from neurovasc.image import Box, Image

_SIDES = "The patient's right is on the left of an axial slice."


def _one_of(label: str, choices: list[str]) -> RadioButtons:
    buttons = RadioButtons(label=label, choices=choices)
    buttons.value = choices[0]
    return buttons


class Panel:
    """A method's controls in the window. ``touch`` reports an edit that napari cannot see."""

    hint: str
    tool: RadioButtons
    widgets: list[Any]
    buttons: tuple[PushButton, ...] = ()

    def __init__(self, viewer: Any, touch: Callable[[], None]) -> None:
        self.viewer, self.touch = viewer, touch

    @property
    def draws(self) -> bool:
        """Whether a drag draws, and so does not pan."""
        return False

    def show(self, case: OpenScan) -> None:
        """Add the layers that lie under the mask."""
        self.case = case

    def clicked(self, index: Index, remove: bool) -> Voxels | None:
        """The voxels that a click adds or removes."""

    def dragging(self, path: np.ndarray) -> None:
        """Follow a drag."""

    def dragged(self, path: np.ndarray, remove: bool) -> Voxels | None:
        """The voxels that a finished drag adds or removes."""

    def edited(self) -> None:
        """Drop what an edit has made stale."""

    def describe(self, volumes: dict[str, float]) -> str:
        """The volumes in words."""
        return ", ".join(f"{name[:-4]} {value:,.1f} mm³" for name, value in volumes.items())


class CalciumPanel(Panel):
    """Circle calcium, or click a whole lesion."""

    hint = (
        "Click a lesion to add all of it. With Circle, drag round calcium on a slice; only what "
        f"exceeds 130 HU is taken. The right button, or Shift, removes. {_SIDES}"
    )

    def __init__(self, viewer: Any, touch: Callable[[], None]) -> None:
        super().__init__(viewer, touch)
        self.tool = _one_of("A drag", ["Circle", "Pan"])
        self.widgets = [self.tool]

    @property
    def draws(self) -> bool:
        return self.tool.value == "Circle"

    def show(self, case: OpenScan) -> None:
        super().show(case)
        scan, scale = case.pictures["scan"], case.mask.grid.spacing
        self.viewer.add_image(scan.array, name="scan", scale=scale, contrast_limits=CALCIUM_WINDOW)
        self.viewer.layers["scan"].contrast_limits_range = (-1024, 3071)
        self._trail = self.viewer.add_points(
            ndim=3, name="outline", scale=scale, size=1, face_color="cyan", border_width=0
        )

    def clicked(self, index: Index, remove: bool) -> Voxels:
        if remove:
            return calcium.marked_lesion(self.case.mask, index)
        return calcium.bright_lesion(self.case.pictures["scan"], index)

    def dragging(self, path: np.ndarray) -> None:
        if self.draws:
            self._trail.data = path

    def dragged(self, path: np.ndarray, remove: bool) -> Voxels | None:
        if not self.draws:
            return None
        self._trail.data = np.empty((0, 3))
        return calcium.circle(self.case.pictures["scan"], path)


class VesselPanel(Panel):
    """Supervoxels, region growing and subvolumes, on the WTV or the WTA."""

    hint = (
        "Place a subvolume, then mark every vessel in it. A click adds; the right button, or "
        f"Shift, removes. W switches between WTV and WTA. {_SIDES}"
    )

    def __init__(self, viewer: Any, touch: Callable[[], None]) -> None:
        super().__init__(viewer, touch)
        self.picture = _one_of("Picture", ["WTV", "WTA"])
        self.tool = _one_of("A click", ["Grow", "Supervoxel", "Place subvolume"])
        self.level = SpinBox(label="Grow from, % of click", value=50, min=10, max=100, step=5)
        self.reach = SpinBox(label="Grow at most, mm", value=15, min=1, max=25)
        self.scale = ComboBox(label="Supervoxel, mm", choices=vessels.SCALES_MM, value=4.0)
        names = [(f"{number}: {name}", number) for number, name in vessels.SUBVOLUMES.items()]
        self.number = ComboBox(label="Subvolume", choices=names)
        self.size = SpinBox(label="Its side, mm", value=40, min=5, max=120, step=5)
        self.widgets = [self.picture, self.tool, self.level, self.reach, self.scale]
        self.widgets += [self.number, self.size]
        self.colour = PushButton(text="Colour by connected component")
        self.turn = PushButton(text="3D, or back to slices")
        self.buttons = self.colour, self.turn

        self.picture.changed.connect(self._show_picture)
        self.colour.clicked.connect(self._colour)
        self.turn.clicked.connect(self._turn)
        for widget in (self.picture, self.tool, self.scale):
            widget.changed.connect(self._forget_block)
        viewer.dims.events.ndisplay.connect(self._show_picture)
        viewer.mouse_move_callbacks.append(self._hover)
        viewer.bind_key("W", lambda _: self._switch(), overwrite=True)
        self._block: Box | None = None

    @property
    def image(self) -> Image:
        """The picture in view, on which the tools work."""
        return self.case.pictures[self.picture.value]

    def show(self, case: OpenScan) -> None:
        super().show(case)
        assert case.region is not None
        scale = case.mask.grid.spacing
        for name, window in (("WTA", (0, 300)), ("WTV", (0, 100))):
            layer = self.viewer.add_image(
                case.pictures[name].array, name=name, scale=scale, contrast_limits=window
            )
            layer.contrast_limits_range = (-200, 1000)
        self.viewer.add_labels(case.region.array, name="subvolumes", scale=scale).contour = 1
        self._grid = self.viewer.add_labels(
            np.zeros((1, 1, 1), np.uint16), name="supervoxels", scale=scale, opacity=0.25
        )
        self._forget_block()
        self._show_picture()

    def clicked(self, index: Index, remove: bool) -> Voxels | None:
        assert self.case.region is not None
        region = self.case.region.array
        if self.tool.value == "Supervoxel":
            return vessels.supervoxel(self.image, index, self.scale.value)
        if self.tool.value == "Grow":
            if remove:
                return vessels.marked_branch(self.case.mask, index, self.reach.value, region)
            level, t0 = self.level.value / 100, upright(self.case.original).array
            return vessels.grow(self.image, index, level, self.reach.value, region, t0)
        if not remove:
            vessels.place_subvolume(self.case.region, self.number.value, index, self.size.value)
        elif region[index]:
            vessels.remove_subvolume(self.case.region, region[index])
        else:
            raise NoPickError("There is no subvolume there.")
        self.viewer.layers["subvolumes"].refresh()
        self.touch()
        return None

    def edited(self) -> None:
        if "components" in self.viewer.layers:
            self.viewer.layers.remove("components")
            self.viewer.layers["mask"].visible = True

    def describe(self, volumes: dict[str, float]) -> str:
        assert self.case.region is not None
        warning = " No subvolume is placed, so the whole scan will count as annotated."
        placed = any(layer.any() for layer in self.case.region.array[::2])
        return f"{super().describe(volumes)}.{'' if placed else warning}"

    def _switch(self) -> None:
        self.picture.value = "WTA" if self.picture.value == "WTV" else "WTV"

    def _show_picture(self) -> None:
        flat = self.viewer.dims.ndisplay == 2
        shown = {name: name == self.picture.value for name in self.picture.choices}
        for name, visible in (shown | {"subvolumes": True}).items():
            if name in self.viewer.layers:
                self.viewer.layers[name].visible = visible and flat

    def _turn(self) -> None:
        for name in (*self.picture.choices, "subvolumes", "supervoxels"):
            self.viewer.layers[name].visible = False  # before napari loads them whole
        self.viewer.dims.ndisplay = 5 - self.viewer.dims.ndisplay

    def _colour(self) -> None:
        if "components" in self.viewer.layers:
            self.edited()
        elif not self.case.mask.array.any():
            show_info("Nothing is marked yet.")
        else:
            box, labels = vessels.components(self.case.mask.array)
            mask = self.viewer.layers["mask"]
            place = {"scale": mask.scale, "translate": self._corner(box)}
            self.viewer.add_labels(labels, name="components", **place)
            mask.visible = False
            self.viewer.layers.selection.active = mask

    def _hover(self, viewer: Any, event: Any) -> None:
        """Tint the supervoxels round the pointer."""
        if self.tool.value != "Supervoxel" or viewer.dims.ndisplay == 3 or event.is_dragging:
            return
        grid = self.image.grid
        at = np.clip(np.round(event.position / grid.spacing), 0, np.subtract(grid.shape, 1))
        index = tuple(at.astype(int).tolist())
        if vessels.block_of(self.image, index) != self._block:
            self._block, labels = vessels.supervoxel_block(self.image, index, self.scale.value)
            self._grid.translate = self._corner(self._block)
            self._grid.data = labels.astype(np.uint16)
        self._grid.visible = True

    def _forget_block(self) -> None:
        self._block = None
        if "supervoxels" in self.viewer.layers:
            self._grid.visible = False

    def _corner(self, box: Box) -> np.ndarray:
        return np.array([part.start for part in box]) * self.image.grid.spacing
