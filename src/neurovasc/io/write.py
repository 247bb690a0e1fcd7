"""Write images as NIfTI: quickly, whole or not at all, and the same bytes each time."""

import json
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from isal import igzip

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, TimeSeries
from neurovasc.io.formats import RAS_TO_LPS, stem

# Viewers and NIfTI-1 readers do not all know these types.
_STORED = {"bool": "uint8", "float16": "float32", "float64": "float32", "int64": "int32"}


def write_image(image: Image, path: str | Path) -> Path:
    """Write a ``.nii.gz`` or ``.nii`` file in the image's own axis order. Masks become 0 and 1."""
    return _write(Path(path), image.grid, (), [image.array])


def write_time_series(series: TimeSeries, path: str | Path) -> Path:
    """Write a 4D NIfTI file, and beside it a JSON file with the known exposures and times."""
    path = _write(Path(path), series.grid, (series.count,), (image.array for image in series))
    known = {"exposures": series.exposures, "times": series.times}
    sidecar = {
        key: [float(v) for v in values] for key, values in known.items() if values is not None
    }
    text = json.dumps({"format_version": 1, **sidecar}, indent=1)
    path.with_name(f"{stem(path)}.json").write_text(text + "\n", encoding="utf-8")
    return path


def _write(path: Path, grid: Grid, more: tuple[int, ...], volumes: Iterable[np.ndarray]) -> Path:
    import nibabel

    if not path.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"{path}: images are written as NIfTI. End the name with .nii.gz or .nii.")
    volumes = iter(volumes)
    first = next(volumes)
    dtype = np.dtype(_STORED.get(first.dtype.name, first.dtype.name))
    header = nibabel.Nifti1Header()
    header.set_data_shape(grid.shape[::-1] + more)
    header.set_data_dtype(dtype)
    affine = RAS_TO_LPS @ grid.affine[:, [2, 1, 0, 3]]
    # ITK turns to the qform when the sform is not quite orthogonal.
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm", "sec")
    header.set_data_offset(header.single_vox_offset)

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            gzipped = path.suffix.lower() == ".gz"
            with igzip.IGzipFile("", "wb", 1, file, mtime=0) if gzipped else file as stream:
                stream.write(header.binaryblock + bytes(4))
                for volume in chain([first], volumes):
                    if volume.shape != grid.shape:
                        raise ValueError(
                            f"voxels of shape {volume.shape} on a grid of {grid.shape}"
                        )
                    for plane in volume:
                        stored = plane.astype(dtype, order="C", casting="same_kind", copy=False)
                        stream.write(stored.data.cast("B"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path
