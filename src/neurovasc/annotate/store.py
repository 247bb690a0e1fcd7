"""Annotations on disk. Every file appears whole, and none is replaced without a copy."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ValidationError

from neurovasc.errors import InputError
from neurovasc.image import Image
from neurovasc.io.write import write_image
from neurovasc.methods import METHODS
from neurovasc.tables.table import write_table

MASK, REGION = "annotation.nii.gz", "annotation_region.nii.gz"
FACTS, TABLE, SCAN = "annotation.json", "annotations.csv", "annotation_scan.nii.gz"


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
    volumes: dict[str, float] = {}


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

    def first_unfinished(self) -> int:
        """The row at which to take up the work."""
        facts = (read_facts(self.folder(row)) for row in self.rows)
        return next((i for i, saved in enumerate(facts) if not (saved and saved.finished)), 0)

    def write(self, folder: Path, images: Mapping[str, Image], saved: AnnotationFacts) -> None:
        """Save one scan's images and facts. A region without subvolumes is no file."""
        self._keep_earlier(folder, [MASK, REGION, FACTS, SCAN])
        # The mask last: work is resumed only from a mask, which must not lack facts or region.
        partial = folder / f".{FACTS}.partial"
        partial.write_text(saved.model_dump_json(indent=1), encoding="utf-8")
        partial.replace(folder / FACTS)
        for name, image in sorted(images.items(), key=lambda item: item[0] == MASK):
            if name == REGION and not image.array.any():
                (folder / name).unlink(missing_ok=True)
            else:
                write_image(image, folder / name)

    def write_table(self) -> pd.DataFrame:
        """Write the cohort's table, with the columns of every annotation that is on disk."""
        table = pd.DataFrame([row | self._cells(row) for row in self.rows])
        self._keep_earlier(self.root, [TABLE])
        partial = self.root / f".{TABLE}.partial"
        write_table(table, partial)
        partial.replace(self.root / TABLE)
        return table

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
        was_reference = row.get("corrected") and row.get("corrected") == row.get("reference")
        if saved.corrects or was_reference:
            cells["corrected"] = mask
            cells |= {f"corrected_{name}": value for name, value in saved.volumes.items()}
        return cells | {"annotation": "finished" if saved.finished else "in progress"}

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
