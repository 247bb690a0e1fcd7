"""NRRD files, and 3D Slicer's segmentations among them."""

import io
import re
from functools import cache
from itertools import takewhile
from math import prod
from pathlib import Path
from typing import Any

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
# From each anatomical space to ours. ITK names none for a 4D image, and means DICOM's.
_NRRD_SIGNS = {
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
    **dict.fromkeys(["left-posterior-superior", "lps", ""], (1, 1, 1)),
}


def open_nrrd(path: Path) -> VolumeFile:
    """Read the header of a ``.nrrd`` or ``.nhdr`` file."""
    import nrrd

    header, start, files = _read_header(path)
    if not files and start == path.stat().st_size:
        raise truncated(path)
    space = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    if "space directions" not in header or space not in _NRRD_SIGNS:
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
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0].strip('"'), 1.0)
    affine[:3] *= unit * np.array(_NRRD_SIGNS[space])[:, None]
    grid = checked_grid(path, [sizes[a] for a in axes], affine, [sizes[a] for a in others])
    count = prod(sizes[a] for a in others)
    segments = [
        (int(layer), int(header.get(key.replace("_Layer", "_LabelValue"), 0)))
        for key, layer in header.items()
        if re.fullmatch(r"Segment\d+_Layer", key)
    ]
    if not segments and "Segment0_ID" in header:  # before Slicer 4.11, each had its own layer
        segments = [(layer, 0) for layer in range(count)]

    skips = any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip"))
    streamed = header["encoding"] in ("raw", "gzip", "gz") and not skips and len(files) < 2
    # pynrrd tells the type of the voxels only by reading some, so it is asked to read none.
    empty: dict[str, Any] = {key: header[key] for key in ("type", "endian") if key in header}
    empty |= {"encoding": "raw" if streamed else "text", "dimension": 1, "sizes": np.zeros(1, int)}
    in_order, dtype = axes == [0, 1, 2], nrrd.read_data(empty, io.BytesIO()).dtype
    if streamed:
        stream = VoxelStream(
            path,
            grid.shape if in_order else tuple(sizes[::-1]),
            count if in_order else 1,
            dtype,
            gzipped=header["encoding"] != "raw",
            start=0 if files else start,
            data=files[0] if files else path,
        )
        if in_order:
            return VolumeFile(grid, count, stream, dtype.itemsize, segments)

    @cache
    def whole() -> np.ndarray:
        try:
            array = stream(0) if streamed else _read_whole(path, header, start, files)
        except (nrrd.NRRDError, OSError, ValueError, EOFError):
            raise truncated(path) from None
        return array.T.transpose(axes + others).T.reshape(count, *grid.shape)

    return VolumeFile(grid, count, lambda index: whole()[index].copy(), dtype.itemsize, segments)


def _read_header(path: Path) -> tuple[dict[str, Any], int, list[Path]]:
    """The fields, where the header ends, and the files that hold the voxels if it does not."""
    import nrrd

    with path.open("rb") as file:
        block = io.BytesIO(file.read(1 << 22))
    lines = [line.rstrip() for line in takewhile(bytes.strip, block)]
    names: list[str] = []
    for index, line in enumerate(lines):
        if line.startswith((b"space", b"measurement")):  # pynrrd takes no blanks within a vector
            lines[index] = re.sub(rb"\([^)]*\)", lambda found: b"".join(found[0].split()), line)
        elif re.match(rb"data ?file: *LIST", line):  # the rest of the header is the list
            names = [name.decode() for name in lines[index + 1 :]]
            del lines[index:]
            break
    header = nrrd.read_header(lines)
    named = header.pop("data file", None) or header.pop("datafile", "")
    if pattern := re.fullmatch(r"(\S*%\d*d\S*) +(-?\d+) +(-?\d+) +(-?\d+)( +\d)?", named):
        first, last, step = map(int, pattern.groups()[1:4])
        numbers = range(first, last + (1 if step > 0 else -1), step)
        return header, 0, [data_file(path, pattern[1] % number) for number in numbers]
    return header, block.tell(), [data_file(path, name) for name in names or [named] if name]


def _read_whole(path: Path, header: dict[str, Any], start: int, files: list[Path]) -> np.ndarray:
    """All voxels, from the header's own file or in equal parts from its ``files``."""
    import nrrd

    sizes = header["sizes"].tolist()
    part = header | {"dimension": 1, "sizes": np.array([prod(sizes) // max(len(files), 1)])}
    parts = []
    for each in files or [path]:
        with each.open("rb") as file:
            file.seek(0 if files else start)
            parts.append(nrrd.read_data(part, file))
    return np.concatenate(parts).reshape(sizes[::-1])
