"""Annotated scans, aligned once and kept on disk, so that memory does not grow with the cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.errors import InputError
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.digest import fingerprint
from neurovasc.icac.model import IcacModel
from neurovasc.icac.network.patches import Sample, lesion_emphasis
from neurovasc.icac.segment import AlignedScan, align
from neurovasc.icac.settings import IcacSettings
from neurovasc.icac.steps.align import Alignment, crop_shares
from neurovasc.icac.steps.texture import Texture
from neurovasc.image import CONVENTIONAL, Image, reorient
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.output import digest
from neurovasc.io.scan import read_scan
from neurovasc.provenance import source_digest

# About 120 MB of the most recently used scans stay in memory.
_CACHED_VOXELS = 8_000_000


@dataclass(frozen=True, eq=False)
class TrainingScan:
    """An annotated scan that has been aligned and stored."""

    id: str
    #: The aligned arrays. Its name is a digest of all that they depend on.
    file: Path
    #: A digest of the scan's voxels, which another file name or format does not change.
    scan_digest: str
    alignment: Alignment
    texture: Texture
    slice_mm: float
    spectrum: str
    #: The reference above 130 HU, and the part of it that lies outside the crop.
    reference_mm3: float
    outside_mm3: float


class ViewsOnDisk(Sequence[Sample]):
    """The views of prepared scans, read from disk when they are asked for."""

    def __init__(self, scans: Sequence[TrainingScan], settings: IcacSettings) -> None:
        self._scans, self._crop = scans, settings.crop
        self._views = 2 if settings.crop.mirror else 1
        self._axes = settings.crop.axes(settings.network.margin)
        kept = _CACHED_VOXELS // int(np.prod(settings.crop.shape))
        self._load = lru_cache(maxsize=kept)(self._read)

    def __len__(self) -> int:
        return len(self._scans) * self._views

    def __getitem__(self, index: Any) -> Any:
        scan, side = divmod(index, self._views)
        return self._load(scan)[side]

    def _read(self, scan: int) -> list[Sample]:
        views = zip(*map(self._crop.views, load_arrays(self._scans[scan])), strict=True)
        return [
            Sample(hu, labels, mask, emphasis, np.argwhere(labels >= 0.5), self._axes)
            for hu, labels, mask, emphasis in views
        ]


def read_row(row: dict[str, Any]) -> Image:
    """The scan of a cohort's row."""
    return read_scan(row["scan"], row.get("series") or None)


def prepare_training_scan(row: dict[str, Any], start: IcacModel, folder: Path) -> TrainingScan:
    """Align a row's scan and reference into ``folder``, unless they are there already."""
    if row["reference"] is None:
        raise InputError("The scan has no reference. Annotate it to train on it.")
    for column in "scan", "reference":
        if row[column] is None or not row[column].exists():
            raise InputError(f"The {column} file is missing. Correct its path in the table.")
    files = [
        digest(row[name]) if row.get(name) else None for name in ("scan", "reference", "region")
    ]
    used = {"alignment", "crop", "network", "soft_labels", "thickest_mm"}
    settings = start.settings.model_dump(mode="json", include=used)
    key = fingerprint(files, row.get("series"), settings, start.reference.array, source_digest())
    path = folder / f"{key[:32]}.npz"
    if not path.exists():
        scan = read_row(row)
        reference = read_mask(row["reference"], scan.grid)
        region = read_labels(row["region"], scan.grid) if row.get("region") else None
        arrays = _arrays(align(scan, start), reference, region, start.settings)
        partial = path.with_name(f"{fingerprint(row['id'])[:32]}.partial.npz")
        np.savez(partial, **arrays)
        partial.replace(path)
    with np.load(path) as stored:
        return TrainingScan(
            row["id"],
            path,
            str(stored["scan_digest"]),
            Alignment(stored["transform"], *stored["fit"].tolist()),
            Texture(*stored["texture"].tolist()),
            float(stored["slice_mm"]),
            str(stored["spectrum"]),
            *stored["volumes"].tolist(),
        )


def load_arrays(scan: TrainingScan) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A scan's HU (with the margin), labels, mask and emphasis on the aligned crop."""
    with np.load(scan.file) as stored:
        mask = stored["mask"] / np.float32(255)
        labels, emphasis = np.zeros_like(mask), np.ones_like(mask)
        labels.flat[stored["at"]], emphasis.flat[stored["at"]] = stored["values"]
        return stored["image"], labels, mask, emphasis


def _arrays(
    aligned: AlignedScan, reference: Image, region: Image | None, settings: IcacSettings
) -> dict[str, Any]:
    grid, margin = settings.crop.grid(), settings.network.margin

    def carried(mask: np.ndarray) -> np.ndarray:
        """The share of each aligned voxel that a mask on the scan's grid fills."""
        part = reorient(aligned.scan.with_array(mask)).crop(aligned.box)
        return crop_shares(part, aligned.alignment, grid)

    above = aligned.scan.array > THRESHOLD_HU
    calcium = reference.array & above
    if reference.array.any() and not calcium.any():
        raise InputError(
            f"Nothing that the reference marks exceeds {THRESHOLD_HU} HU. Check that it belongs to "
            "this scan, and is neither shifted nor mirrored."
        )
    mask = carried(above)
    labels = np.clip(carried(calcium) / np.maximum(mask, 0.01), 0, 1)
    if not settings.soft_labels:
        mask = aligned.crop.array[(slice(margin, -margin or None),) * 3] > THRESHOLD_HU
        labels = mask & (labels >= 0.5)
    emphasis = lesion_emphasis(labels * mask >= 0.5)
    if region is not None:
        mask = mask * carried(region.array > 0)

    in_region = reorient(aligned.scan.with_array(calcium)).array[aligned.box]
    indices = grid.to_indices(aligned.head_points(in_region))
    inside = ((indices > -0.5) & (indices < np.asarray(grid.shape) - 0.5)).all(axis=1).sum()
    total, at = np.count_nonzero(calcium), np.flatnonzero(labels)
    return {
        "image": np.rint(aligned.crop.array).clip(-2000, 30000).astype(np.int16),
        "mask": np.rint(mask * 255.0).astype(np.uint8),
        "at": at,
        "values": np.array([labels.flat[at], emphasis.flat[at]], np.float32),
        "scan_digest": aligned.digest,
        "slice_mm": aligned.slice_mm,
        "spectrum": aligned.scan.source.spectrum or CONVENTIONAL,
        "transform": aligned.alignment.transform,
        "fit": [aligned.alignment.error_hu, aligned.alignment.score],
        "texture": aligned.texture,
        "volumes": np.array([total, total - inside]) * aligned.scan.grid.voxel_volume,
    }
