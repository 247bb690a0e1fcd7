"""NRRD files, and 3D Slicer's segmentations among them."""

import io
import re
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from neurovasc.io.formats.volume import (
    VolumeFile,
    checked_grid,
    data_file,
    require_numbers,
    unoriented,
)
from neurovasc.io.formats.voxel_stream import VoxelStream, truncated

_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_NRRD_SIGNS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}


def open_nrrd(path: Path) -> VolumeFile:
    """Read the header of a ``.nrrd`` or ``.nhdr`` file."""
    import nrrd

    with path.open("rb") as file:
        lines = io.BytesIO(file.read(1 << 22))
    header = nrrd.read_header(lines)
    detached = header.get("data file", header.get("datafile"))
    if not detached and lines.tell() == path.stat().st_size:
        raise truncated(path)
    if "space directions" not in header:
        raise unoriented(path)
    sizes = [int(n) for n in header["sizes"]]
    require_numbers(path, not any("color" in kind for kind in header.get("kinds", [])))
    directions = np.asarray(header["space directions"], float)
    axes = np.flatnonzero(np.isfinite(directions).all(axis=1))[:3].tolist()
    others = [axis for axis in range(len(sizes)) if axis not in axes]
    affine = np.eye(4)
    if len(axes) == 3:
        affine[:3, :3] = directions[axes, :3].T
        affine[:3, 3] = header.get("space origin", np.zeros(3))[:3]
    space = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0].strip('"'), 1.0)
    affine[:3] *= unit * np.array(_NRRD_SIGNS.get(space, (1, 1, 1)))[:, None]
    grid = checked_grid(path, [sizes[a] for a in axes], affine, [sizes[a] for a in others])
    count = prod(sizes[a] for a in others)
    segments = [
        (int(layer), int(header[key.replace("_Layer", "_LabelValue")]))
        for key, layer in header.items()
        if re.fullmatch(r"Segment\d+_Layer", key)
    ]
    if not segments and "Segment0_ID" in header:  # before Slicer 4.11, each had its own layer
        segments = [(layer, 0) for layer in range(count)]

    data = data_file(path, detached) if detached else path
    skips = any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip"))
    streamed = header["encoding"] in ("raw", "gzip", "gz") and not skips
    # pynrrd tells the type of the voxels only by reading some, so it is asked to read none.
    empty = {key: header[key] for key in ("type", "endian") if key in header}
    empty |= {"encoding": "raw" if streamed else "text", "dimension": 1, "sizes": np.zeros(1, int)}
    in_order, dtype = axes == [0, 1, 2], nrrd.read_data(empty, io.BytesIO()).dtype
    if streamed:
        stream = VoxelStream(
            path,
            grid.shape if in_order else tuple(sizes[::-1]),
            count if in_order else 1,
            dtype,
            gzipped=header["encoding"] != "raw",
            start=0 if detached else lines.tell(),
            data=data,
        )
        if in_order:
            return VolumeFile(grid, count, stream, dtype.itemsize, segments)

    @cache
    def whole() -> np.ndarray:
        try:
            array = stream(0) if streamed else nrrd.read(str(path), index_order="C")[0]
        except (nrrd.NRRDError, OSError, ValueError, EOFError):
            raise truncated(path) from None
        return array.T.transpose(axes + others).T.reshape(count, *grid.shape)

    return VolumeFile(grid, count, lambda index: whole()[index].copy(), dtype.itemsize, segments)
