"""One scan, opened for annotation: its pictures, and the mask to start from."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.annotate.calcium import side_volumes
from neurovasc.annotate.store import MASK, REGION, AnnotationFacts, read_facts
from neurovasc.errors import InputError, RefusedError
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.steps.midline import Midline
from neurovasc.image import Grid, Image, TimeSeries, reorient
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.output import digest
from neurovasc.methods import METHODS


@dataclass(frozen=True)
class Options:
    """The options of ``neurovasc annotate``."""

    method: str
    mask: Path | None = None
    from_model: bool = False
    model: Path | None = None
    exposures: str | None = None
    series: str | None = None


class OpenScan:
    """The arrays that the window shows and edits, all upright on one grid."""

    # These are set by `open_row`.
    id: str
    folder: Path
    mask: Image
    saved: AnnotationFacts
    note: str
    #: The numbered subvolumes, for a method that has them.
    region: Image | None = None

    def __init__(self, original: Image, pictures: dict[str, Image]) -> None:
        #: The scan, or its first time point, on the file's own grid, on which masks are saved.
        self.original = original
        self.pictures = {name: upright(image) for name, image in pictures.items()}
        self.grid = upright(original).grid

    def marked(self) -> np.ndarray:
        """The voxels that count as marked."""
        return self.mask.array != 0

    def volumes(self) -> dict[str, float]:
        """The marked volumes in mm³, by name."""
        return {"volume_mm3": self.mask.volume}

    def snapshot(self) -> dict[str, Image]:
        """Copies of what is to be saved, by file name, on the scan's own grid."""
        arrays = {MASK: self.marked()}
        if self.region is not None:
            arrays[REGION] = self.region.array.copy()
        own = self.original.grid
        turned = {name: reorient(self.mask.with_array(a), own) for name, a in arrays.items()}
        return {name: Image(image.array, own) for name, image in turned.items()}


class CalciumScan(OpenScan):
    """A plain CT, in which only voxels above 130 HU count."""

    def __init__(self, scan: Image) -> None:
        super().__init__(scan, {"scan": scan})
        self.midline = Midline(scan)

    def marked(self) -> np.ndarray:
        """A brush knows nothing of the 130 HU rule, so it is applied here."""
        return super().marked() & (self.pictures["scan"].array > THRESHOLD_HU)

    def volumes(self) -> dict[str, float]:
        """The volume on each side."""
        return side_volumes(self.mask, self.pictures["scan"], self.midline)


class VesselScan(OpenScan):
    """A 4D CT, shown as its WTA and WTV."""

    def __init__(self, series: TimeSeries) -> None:
        from neurovasc.vessels.steps.temporal import temporal_images

        images = temporal_images(series)
        super().__init__(reorient(images.t0, series.grid), {"WTA": images.wta, "WTV": images.wtv})


def open_row(row: dict[str, Any], folder: Path, options: Options) -> OpenScan:
    """Read a row's scan, and resume the work saved in ``folder`` or else make a start.

    A start is the ``mask`` option, the model's result, the row's ``reference``, or nothing.
    """
    if row["scan"] is None:
        raise InputError(f"The scan column is empty for {row['id']!r}. Name its scan.")
    method = METHODS[options.method]
    source = method.read(row["scan"], row)
    opened: OpenScan = method.annotation(source)
    grid = opened.grid

    saved, scan = read_facts(folder), _fingerprint(opened.original)
    if saved and (saved.method, saved.scan) != (options.method, scan):
        raise InputError(
            f"{folder} holds the annotation of another scan or method. Name another output folder."
        )
    given = digest(options.mask) if options.mask else None
    is_ours = options.mask is not None and options.mask.resolve() == folder / MASK
    region_file = row.get("region")
    if saved:  # no file then means that the subvolumes were removed
        region_file = folder / REGION if (folder / REGION).is_file() else None
    mask: Image | None
    if saved and (is_ours or given in (None, saved.start)):
        mask, note = read_mask(folder / MASK, grid), "Resumed from the saved annotation."
    else:
        mask, origin, note = _start(row, source, grid, options)
        corrects = options.from_model or (given is not None and origin == "model")
        saved = AnnotationFacts(
            method=options.method, scan=scan, origin=origin, start=given, corrects=corrects
        )
    if method.subvolumes:
        opened.region = _editable(read_labels(region_file, grid) if region_file else None, grid)
    opened.id, opened.folder, opened.mask = row["id"], folder, _editable(mask, grid)
    opened.saved, opened.note = saved, note
    return opened


def _start(
    row: dict[str, Any], source: Any, grid: Grid, options: Options
) -> tuple[Image | None, str, str]:
    if options.from_model:
        earlier = row.get("corrected") or (None if options.model else row.get("prediction"))
        method = METHODS[options.method]
        try:
            mask = earlier or method.segment(source, method.load_model(options.model), row).mask
        except RefusedError as error:
            return None, "blank", f"Started from nothing, for the model refused the scan: {error}"
        return read_mask(mask, grid), "model", "Started from the model's result."
    path = options.mask or row.get("reference")
    if path is None:
        return None, "blank", "Started from nothing."
    declared = options.mask is None and row.get("reference_origin") == "model"
    if declared or path == row.get("prediction") or _came_from_model(path):
        return read_mask(path, grid), "model", "Started from a mask that the model made."
    return read_mask(path, grid), "mask", "Started from the given mask."


def _came_from_model(mask: Path) -> bool:
    """Whether the files beside a mask say so: --mask must not pass the model off as an observer."""
    if mask.name == MASK and (saved := read_facts(mask.parent)):
        return saved.origin == "model"
    result = mask.with_name("result.json")
    return (
        mask.name == "mask.nii.gz"
        and result.is_file()
        and "made_from" in json.loads(result.read_bytes())
    )


def upright(image: Image) -> Image:
    """Axial, from the top down: napari then shows all three planes, and 3D, unmirrored."""
    return reorient(image).crop((slice(None, None, -1), slice(None), slice(None)))


def _editable(image: Image | None, grid: Grid) -> Image:
    array = np.zeros(grid.shape, np.uint8) if image is None else image.array
    return Image(np.ascontiguousarray(array, np.uint8), grid)


def _fingerprint(scan: Image) -> str:
    """The same for one scan in any file format or axis order."""
    sample = np.rint(reorient(scan).array[::2, ::4, ::4]).astype(np.int16)
    return hashlib.sha256(sample.tobytes()).hexdigest()
