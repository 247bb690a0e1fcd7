"""One scan, opened for annotation: its pictures, and the mask to start from."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from neurovasc.annotate.calcium import side_volumes
from neurovasc.annotate.store import MASK, REGION, Saved, read_saved
from neurovasc.errors import InputError, RefusedError
from neurovasc.icac.network.settings import THRESHOLD_HU
from neurovasc.icac.steps.midline import Midline
from neurovasc.image import Grid, Image, reorient
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.output import digest
from neurovasc.io.scan import read_scan, read_time_series
from neurovasc.pretrained.load import load_model
from neurovasc.pretrained.shipped import choose_model

Method = Literal["vessels", "icac"]


@dataclass(frozen=True)
class Options:
    """What the command was asked for."""

    method: Method
    mask: Path | None = None
    from_model: bool = False
    model: Path | None = None
    exposures: str | None = None
    series: str | None = None


@dataclass(eq=False)
class Case:
    """The arrays that the window shows and edits, all upright on one grid."""

    id: str
    folder: Path
    #: The scan, for calcium; the WTV and the WTA, for vessels.
    pictures: dict[str, Image]
    mask: Image
    #: Subvolumes, for vessels.
    region: Image | None
    #: The scan, or its first time point, in the file's axis order, in which masks are saved.
    original: Image
    saved: Saved
    note: str = ""
    midline: Midline = field(init=False)

    def __post_init__(self) -> None:
        self.midline = Midline(self.original)

    def volumes(self) -> dict[str, float]:
        """Cubic millimetres marked; for calcium, on each side."""
        if self.saved.method == "vessels":
            return {"volume_mm3": self.mask.volume}
        return side_volumes(self.mask, self.pictures["scan"], self.midline)

    def snapshot(self) -> dict[str, Image]:
        """Copies of what is to be saved, by file name, on the scan's own grid."""
        marked = self.mask.array != 0
        if self.saved.method == "icac":  # a brush knows nothing of the 130 HU rule
            marked &= self.pictures["scan"].array > THRESHOLD_HU
        arrays = {MASK: marked}
        if self.region is not None:
            arrays[REGION] = self.region.array.copy()
        own = self.original.grid
        turned = {name: reorient(self.mask.with_array(a), own) for name, a in arrays.items()}
        return {name: Image(image.array, own) for name, image in turned.items()}


def open_case(row: dict[str, Any], folder: Path, options: Options) -> Case:
    """Read a row's scan, and resume the work saved in ``folder`` or else make a start.

    A start is the ``mask`` option, the model's result, the row's ``reference``, or nothing.
    """
    if row["scan"] is None:
        raise InputError(f"The scan column is empty for {row['id']!r}. Name its scan.")
    series = row.get("series") or options.series
    if options.method == "icac":
        source: Any = read_scan(row["scan"], series=series)
        original, pictures = source, {"scan": source}
    else:
        from neurovasc.vessels.steps.temporal import temporal_images

        exposures = row.get("exposures") or options.exposures
        source = read_time_series(row["scan"], exposures=exposures, series=series)
        temporal = temporal_images(source)
        original, pictures = temporal.t0, {"WTA": temporal.wta, "WTV": temporal.wtv}
    pictures = {name: upright(image) for name, image in pictures.items()}
    grid = next(iter(pictures.values())).grid

    saved, scan = read_saved(folder), _fingerprint(original)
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
        saved = Saved(
            method=options.method, scan=scan, origin=origin, start=given, corrects=corrects
        )
    region = None
    if options.method == "vessels":
        region = _editable(read_labels(region_file, grid) if region_file else None, grid)
    return Case(row["id"], folder, pictures, _editable(mask, grid), region, original, saved, note)


def _start(
    row: dict[str, Any], source: Any, grid: Grid, options: Options
) -> tuple[Image | None, str, str]:
    if options.from_model:
        earlier = row.get("corrected") or (None if options.model else row.get("prediction"))
        try:
            mask = read_mask(earlier, grid) if earlier else upright(_segment(row, source, options))
        except RefusedError as error:
            return None, "blank", f"Started from nothing, for the model refused the scan: {error}"
        return mask, "model", "Started from the model's result."
    path = options.mask or row.get("reference")
    if path is None:
        return None, "blank", "Started from nothing."
    declared = options.mask is None and row.get("reference_origin") == "model"
    if declared or path == row.get("prediction") or _came_from_model(path):
        return read_mask(path, grid), "model", "Started from a mask that the model made."
    return read_mask(path, grid), "mask", "Started from the given mask."


def _came_from_model(mask: Path) -> bool:
    """Whether the files beside a mask say so: --mask must not pass the model off as an observer."""
    if mask.name == MASK and (saved := read_saved(mask.parent)):
        return saved.origin == "model"
    result = mask.with_name("result.json")
    return (
        mask.name == "mask.nii.gz"
        and result.is_file()
        and "made_from" in json.loads(result.read_bytes())
    )


def _segment(row: dict[str, Any], source: Any, options: Options) -> Image:
    model = load_model(options.method, choose_model(options.method, options.model))
    if options.method == "icac":
        from neurovasc.icac.segment import segment_icac

        return segment_icac(source, model).mask

    from neurovasc.vessels.segment import segment_vessels

    cavity = read_mask(row["cavity"]) if row.get("cavity") else None
    return segment_vessels(source, model, cavity=cavity).mask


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
