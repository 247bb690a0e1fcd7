"""Annotations on disk. Every file appears whole, and none is replaced without a copy."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from neurovasc.errors import InputError
from neurovasc.image import Image
from neurovasc.io.output import digest
from neurovasc.io.write import write_image
from neurovasc.methods import METHODS
from neurovasc.tables.table import write_table

MASK, REGION = "annotation.nii.gz", "annotation_region.nii.gz"
FACTS, TABLE, SCAN = "annotation.json", "annotations.csv", "annotation_scan.nii.gz"
FINISHED, IN_PROGRESS = "finished", "in progress"

#: What a mask amounts to, under the names of ``results.csv``; None for what is not known.
Measures = dict[str, bool | float | None]


class AnnotationFacts(BaseModel):
    """What ``annotation.json`` says of the mask beside it."""

    format: Literal[1] = 1
    method: str
    #: A digest of the scan's voxels, so that work never resumes on another scan.
    scan: str
    #: How the annotation began: blank, mask or model.
    origin: str
    #: The digest of the mask that was given to start from.
    start: str | None = None
    #: Whether it is a correction, which analyses use in place of the model's result.
    corrects: bool = False
    finished: bool = False
    #: Version 0.1.0 called them ``volumes``.
    measures: Measures = Field(default={}, validation_alias=AliasChoices("measures", "volumes"))
    #: The digest of the mask's file that was measured. Version 0.1.0 has none.
    measured: str | None = None
    #: For calcium: the 4 x 4 transform from the head frame, which tells left from right.
    head_frame: list[list[float]] | None = None

    @property
    def state(self) -> str:
        """The word for it in the table and in the list of scans."""
        return FINISHED if self.finished else IN_PROGRESS


def read_facts(folder: Path) -> AnnotationFacts | None:
    """The facts of the annotation in ``folder``, if there is one."""
    if not (folder / FACTS).is_file() or not (folder / MASK).is_file():
        return None
    try:
        return AnnotationFacts.model_validate_json((folder / FACTS).read_bytes())
    except ValidationError:
        raise InputError(
            f"{folder / FACTS} is damaged, or comes from a later release. Upgrade, or move the "
            f"file away and start from --mask {MASK}."
        ) from None


class AnnotationStore:
    """Writes a cohort's annotations, and ``annotations.csv``, under one folder."""

    def __init__(self, root: Path, cohort: pd.DataFrame, single: bool) -> None:
        if root.is_file():
            raise InputError(f"{root} is a file. Name a folder for the output.")
        self.root, self._single = root.resolve(), single
        self.rows: list[dict[str, Any]] = cohort.to_dict("records")
        self._copied: set[Path] = set()

    def folder(self, row: Mapping[str, Any]) -> Path:
        """Where a row's annotation lies."""
        return self.root if self._single else self.root / row["id"]

    def facts(self) -> list[AnnotationFacts | None]:
        """What is saved for each row."""
        return [read_facts(self.folder(row)) for row in self.rows]

    def write(self, folder: Path, images: Mapping[str, Image], saved: AnnotationFacts) -> None:
        """Save one scan's images and facts. A region without subvolumes is no file."""
        self._keep_earlier(folder, [MASK, REGION, FACTS, SCAN])
        partial = folder / f".partial.{MASK}"
        for name, image in images.items():
            if name == REGION and not image.array.any():
                (folder / name).unlink(missing_ok=True)
            else:
                write_image(image, partial if name == MASK else folder / name)
        # The mask last: work is resumed only from a mask, which must not lack facts or region.
        self.write_facts(folder, saved.model_copy(update={"measured": digest(partial)}))
        partial.replace(folder / MASK)

    def write_facts(self, folder: Path, saved: AnnotationFacts) -> None:
        """Save one scan's facts alone."""
        self._keep_earlier(folder, [FACTS])
        partial = folder / f".{FACTS}.partial"
        partial.write_text(saved.model_dump_json(indent=1), encoding="utf-8")
        partial.replace(folder / FACTS)

    def table_is_behind(self) -> bool:
        """Whether an annotation was saved after the table was last written."""
        files = [self.folder(row) / FACTS for row in self.rows]
        times = [path.stat().st_mtime_ns for path in files if path.is_file()]
        table = self.root / TABLE
        return bool(times) and (not table.is_file() or table.stat().st_mtime_ns < max(times))

    def write_table(self) -> None:
        """Write the cohort's table, with the columns of every annotation that is on disk."""
        table = pd.DataFrame([row | self._cells(row) for row in self.rows])
        self._keep_earlier(self.root, [TABLE])
        partial = self.root / f".{TABLE}.partial"
        write_table(table, partial)
        partial.replace(self.root / TABLE)

    def _cells(self, row: dict[str, Any]) -> dict[str, Any]:
        folder = self.folder(row)
        if (saved := read_facts(folder)) is None:
            return {"reference": row.get("reference"), "annotation": row.get("annotation", "")}
        mask = folder / MASK
        cells: dict[str, Any] = {"reference": row.get("reference")}
        # What is not yet marked would be learnt, and scored, as background. And a correction of
        # the model's result leaves an independent reference as it is.
        if saved.finished and (not saved.corrects or row.get("reference") in (None, mask)):
            cells |= {"reference": mask, "reference_origin": saved.origin}
            if METHODS[saved.method].subvolumes:
                cells["region"] = folder / REGION if (folder / REGION).is_file() else None
        elif row.get("reference") == mask:  # our own table was given back, and the scan reopened
            cells |= {"reference": None, "reference_origin": ""}
        was_reference = row.get("corrected") and row.get("corrected") == row.get("reference")
        prefix = "annotation"
        if saved.corrects or was_reference:
            cells["corrected"], prefix = mask, "corrected"
        cells |= {f"{prefix}_{name}": value for name, value in saved.measures.items()}
        return cells | {"annotation": saved.state}

    def _keep_earlier(self, folder: Path, names: list[str]) -> None:
        """Before this window first replaces files, copy them to ``earlier/<time>/``."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / name for name in names if folder / name not in self._copied]
        if found := [path for path in paths if path.is_file()]:
            (folder / "earlier").mkdir(exist_ok=True)
            stamp = time.strftime("%Y-%m-%d_%H-%M-%S_")
            copies = Path(tempfile.mkdtemp(prefix=stamp, dir=folder / "earlier"))
            shutil.copymode(folder, copies)
            for path in found:
                shutil.copy2(path, copies)
        self._copied.update(paths)
