"""Write images as NIfTI: quickly, whole or not at all, and the same bytes each time."""

import os
from collections.abc import Iterable
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np
from isal import igzip

from neurovasc.errors import InputError
from neurovasc.image import RAS_TO_LPS, Grid, Image, TimeSeries
from neurovasc.io.formats import ImageLike, open_volume, stem
from neurovasc.io.misplaced import to_record
from neurovasc.io.output import write_json

# Viewers and NIfTI-1 readers do not all know these types.
_STORED = {"bool": "uint8", "float16": "float32", "float64": "float32", "int64": "int32"}


def write_image(image: ImageLike, path: str | Path) -> Path:
    """Write a scan, a mask or a time series as NIfTI, in its own axis order.

    Parameters
    ----------
    image
        Masks become 0 and 1. A time series' exposures and times go to a JSON file beside it.
    path
        A name that ends in ``.nii.gz`` or ``.nii``. Missing folders are made.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.write_image(nv.simulate_icac(1).reference, "calcium.nii.gz").name
    'calcium.nii.gz'
    """
    path = Path(path)
    if isinstance(image, Image) and image.array.ndim == 3:
        return _write(path, image.grid, (), [image.array])
    file = open_volume(image)
    _write(path, file.grid, (file.count,) * (file.count > 1), map(file.load, range(file.count)))
    if isinstance(image, TimeSeries):
        known = {"exposures": image.exposures, "times": image.times}
        sidecar = {key: values for key, values in known.items() if values is not None}
        write_json(path.with_name(f"{stem(path)}.json"), {"format_version": 1, **sidecar})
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
    if record := to_record(grid):  # then an ITK mask can be scored against this file alone
        header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record))
    header.write_to(head := BytesIO())

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            gzipped = path.suffix.lower() == ".gz"
            with igzip.IGzipFile("", "wb", 1, file, mtime=0) if gzipped else file as stream:
                stream.write(head.getvalue())
                for volume in chain([first], volumes):
                    if volume.shape != grid.shape:
                        raise ValueError(
                            f"voxels of shape {volume.shape} on a grid of {grid.shape}"
                        )
                    for plane in volume:
                        stored = plane.astype(dtype, order="C", casting="same_kind", copy=False)
                        stream.write(stored.data.cast("B"))
        partial.replace(path)
    except OSError as error:  # such as a full disk, which names no file by itself
        error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
    return path
