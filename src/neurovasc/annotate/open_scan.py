"""One scan, opened for annotation: its pictures, its mask, and the only ways to edit that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from neurovasc.annotate.history import History
from neurovasc.annotate.lesions import MarkedLesions
from neurovasc.annotate.pick import Index, NoPickError, Voxels, box_of, within
from neurovasc.annotate.store import MASK, REGION, AnnotationFacts, Measures
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.head_frame import find_head_frame
from neurovasc.image import Box, Image, TimeSeries, bounding_box, reorient
from neurovasc.metrics.calcium import is_left


@dataclass(frozen=True)
class Options:
    """The options of ``neurovasc annotate``."""

    method: str
    mask: Path | None = None
    from_model: bool = False
    model: Path | None = None
    exposures: str | None = None
    series: str | None = None
    decisions: Path | None = None
    #: By id, the lesions that those decisions removed from the model's result.
    removed: Mapping[str, list[int]] = field(default_factory=dict)


class OpenScan:
    """The arrays that the window shows and edits, all upright on one grid."""

    # These are set by `open_row`.
    id: str
    folder: Path
    saved: AnnotationFacts
    note: str
    #: The numbered subvolumes, for a method that has them.
    region: Image | None = None
    #: The model's result, once it has been read or made.
    prediction: Image | None = None

    def __init__(self, original: Image, pictures: dict[str, Image]) -> None:
        #: The scan, or its first time point, on the file's own grid, on which masks are saved.
        self.original = original
        self.pictures = {name: upright(image) for name, image in pictures.items()}
        self.grid = upright(original).grid
        self.mask = Image(np.zeros(self.grid.shape, np.uint8), self.grid)
        #: Whether there is something to save.
        self.changed = False
        #: How often it has been edited, undo and redo included.
        self.edits = 0
        self._history = History()

    def markable(self, where: Box | Voxels) -> np.ndarray | bool:
        """Which of these voxels the method allows to be marked."""
        return True

    def tell_sides(self, prediction: Path | None) -> None:
        """Put the head frame in the ``saved`` facts, if the method needs one and they lack it."""

    def side_of(self, index: Index) -> str | None:
        """Whether a voxel lies on the patient's left or right; None without a head frame."""
        if self.saved.head_frame is None:
            return None
        return "left" if is_left(self.grid.to_points(index), self.saved.head_frame) else "right"

    def measures(self) -> Measures:
        """What the mask amounts to, under the names of ``results.csv``."""
        return {"volume_mm3": self.mask.volume}

    def mark(self, name: str, voxels: Voxels, remove: bool = False) -> None:
        """Add voxels to the mask, or remove them, as one edit of this name."""
        self.require_unfinished()
        if not len(voxels[0]):
            raise NoPickError("That lies outside the scan.")
        box = box_of(voxels)
        values = self.mask.array[box].copy()
        values[within(box, voxels)] = False if remove else self.markable(voxels)
        if not remove and not values[within(box, voxels)].any():
            raise NoPickError(f"Nothing there exceeds {THRESHOLD_HU} HU.")
        self._note(self._history.write(name, self.mask.array, box, values))

    def replace(self, name: str, image: Image, array: np.ndarray) -> None:
        """Give the ``mask`` or the ``region`` other values throughout, as one edit of this name."""
        self.require_unfinished()
        box = bounding_box(image.array != array)
        self._note(self._history.write(name, image.array, box, array[box]))

    def undo(self) -> str:
        """Take back the last edit, and say which that was."""
        self.require_unfinished()
        name = self._history.undo()
        self._note(name is not None)
        return f"Undone: {name}." if name else "There is nothing to undo."

    def redo(self) -> str:
        """Repeat the edit that was last undone, and say which that was."""
        self.require_unfinished()
        name = self._history.redo()
        self._note(name is not None)
        return f"Redone: {name}." if name else "There is nothing to redo."

    def require_unfinished(self) -> None:
        """A finished mask is a reference, which no slip of the hand may change."""
        if self.saved.finished:
            raise NoPickError("This scan is finished. Press Reopen to change it.")

    def snapshot(self) -> dict[str, Image]:
        """Copies of what is to be saved, by file name, on the scan's own grid."""
        arrays = {MASK: self.mask.array != 0}
        if self.region is not None:
            arrays[REGION] = self.region.array.copy()
        own = self.original.grid
        turned = {name: reorient(self.mask.with_array(a), own) for name, a in arrays.items()}
        return {name: Image(image.array, own) for name, image in turned.items()}

    def _note(self, edited: bool) -> None:
        self.changed |= edited
        self.edits += edited


class CalciumScan(OpenScan):
    """A plain CT, in which only voxels above 130 HU can be marked."""

    def __init__(self, scan: Image) -> None:
        super().__init__(scan, {"scan": scan})
        self._lesions: MarkedLesions | None = None

    def markable(self, where: Box | Voxels) -> np.ndarray:
        return self.pictures["scan"].array[where] > THRESHOLD_HU

    def tell_sides(self, prediction: Path | None) -> None:
        if self.saved.head_frame is not None:
            return
        if (frame := find_head_frame(self.original, prediction)) is None:
            self.note += " No whole skull base was found, so left and right are not measured."
        else:
            self.saved.head_frame = frame.tolist()

    @property
    def lesions(self) -> MarkedLesions:
        """The mask's lesions, which are found anew after each edit."""
        if self._lesions is None:
            self._lesions = MarkedLesions(self.pictures["scan"], self.mask, self.saved.head_frame)
        return self._lesions

    def measures(self) -> Measures:
        return self.lesions.totals

    def _note(self, edited: bool) -> None:
        super()._note(edited)
        if edited:
            self._lesions = None


class VesselScan(OpenScan):
    """A 4D CT, shown as its WTV and WTA."""

    def __init__(self, series: TimeSeries) -> None:
        from neurovasc.vessels.steps.temporal import temporal_images

        images = temporal_images(series)
        super().__init__(reorient(images.t0, series.grid), {"WTV": images.wtv, "WTA": images.wta})


def upright(image: Image) -> Image:
    """Axial, from the top down: a cut across any axis then lies as radiologists view it."""
    return reorient(image).crop((slice(None, None, -1), slice(None), slice(None)))
