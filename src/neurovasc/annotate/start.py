"""Where an annotation starts: from saved work, a given mask, the model's result, or nothing."""

from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.annotate.open_scan import OpenScan, Options
from neurovasc.annotate.store import MASK, REGION, AnnotationFacts, read_facts
from neurovasc.errors import InputError, RefusedError
from neurovasc.image import Image, bounding_box
from neurovasc.io.corrections import without_lesions
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.output import digest
from neurovasc.io.results import read_result, sample_digest
from neurovasc.methods import METHODS

Row = dict[str, Any]


def open_row(row: Row, folder: Path, options: Options) -> OpenScan:
    """Read a row's scan, and resume the work saved in ``folder`` or else make a start.

    A start is the ``mask`` option, the model's result, the row's ``reference``, or nothing.
    """
    if row["scan"] is None:
        raise InputError(f"The scan column is empty for {row['id']!r}. Name its scan.")
    method = METHODS[options.method]
    source = method.read(row["scan"], row)
    case: OpenScan = method.annotation(source)
    case.id, case.folder = row["id"], folder

    saved, scan = read_facts(folder), sample_digest(case.original)
    if saved and (saved.method, saved.scan) != (options.method, scan):
        raise InputError(
            f"{folder} holds the annotation of another scan or method. Name another output folder."
        )
    given = digest(options.mask) if options.mask else None
    is_ours = options.mask is not None and options.mask.resolve() == folder / MASK
    if saved and (is_ours or given in (None, saved.start)):
        case.saved, case.note = saved, f"Resumed from the saved annotation, which is {saved.state}."
        case.mask.array[...] = _allowed(case, read_mask(folder / MASK, case.grid))
    else:
        case.saved = AnnotationFacts(method=options.method, scan=scan, origin="blank", start=given)
        _start(case, row, source, options)

    if method.subvolumes:
        region_file = row.get("region")
        if saved:  # no file then means that the subvolumes were removed
            region_file = folder / REGION if (folder / REGION).is_file() else None
        case.region = Image(np.zeros(case.grid.shape, np.uint8), case.grid)
        if region_file:
            case.region.array[...] = read_labels(region_file, case.grid).array
    case.tell_sides(_stored_result(row, options))
    return case


def restore_model_mask(case: OpenScan, row: Row, options: Options) -> None:
    """Replace the mask by the model's result, as one edit that can be undone."""
    case.require_unfinished()
    if case.prediction is None:
        case.prediction = _predict(case, row, None, options)
    case.replace("back to the model's mask", case.mask, _allowed(case, case.prediction))


def _start(case: OpenScan, row: Row, source: Any, options: Options) -> None:
    facts, path = case.saved, options.mask or row.get("reference")
    facts.corrects = options.from_model
    if options.from_model:
        case.note = "Started from the model's result."
        if row.get("corrected"):
            mask = read_mask(row["corrected"], case.grid)
        elif removed := options.removed.get(row["id"]):
            mask = read_mask(without_lesions(row.get("prediction"), removed), case.grid)
            case.note += f" Lesions removed in quality control: {len(removed)}."
        else:
            try:
                mask = case.prediction = _predict(case, row, source, options)
            except RefusedError as error:
                case.note = f"Started from nothing, for the model refused the scan: {error}"
                return
        facts.origin = "model"
    elif path is None:
        case.note = "Started from nothing."
        return
    else:
        mask = read_mask(path, case.grid)
        declared = options.mask is None and row.get("reference_origin") == "model"
        if declared or path == row.get("prediction") or _came_from_model(path):
            facts.origin, case.note = "model", "Started from a mask that the model made."
            facts.corrects = options.mask is not None
        else:
            facts.origin, case.note = "mask", "Started from the given mask."
    case.mask.array[...] = _allowed(case, mask)


def _predict(case: OpenScan, row: Row, source: Any, options: Options) -> Image:
    """The model's stored result if there is one, or else a new run of the model."""
    stored = _stored_result(row, options)
    if stored and not options.model:
        return read_mask(stored, case.grid)
    method = METHODS[options.method]
    source = source or method.read(row["scan"], row)
    found = method.segment(source, method.load_model(options.model), row)
    case.saved.head_frame = case.saved.head_frame or found.values.get("head_frame")
    return read_mask(found.mask, case.grid)


def _allowed(case: OpenScan, mask: Image) -> np.ndarray:
    """A mask without the voxels that cannot be marked, so that what is seen is what is saved."""
    array, box = mask.array.astype(np.uint8), bounding_box(mask.array)
    array[box] &= case.markable(box)
    return array


def _came_from_model(mask: Path) -> bool:
    """Whether the files beside a mask say so: --mask must not pass the model off as an observer."""
    if mask.name == MASK and (saved := read_facts(mask.parent)):
        return saved.origin == "model"
    return "made_from" in read_result(mask)


def _stored_result(row: Row, options: Options) -> Path | None:
    """The mask that the model made of this scan, if the user named one."""
    return options.mask if read_result(options.mask) else row.get("prediction")
