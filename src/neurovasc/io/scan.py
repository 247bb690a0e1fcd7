"""Read a CT scan or a time series in Hounsfield units, whatever form it came in.

Arrays keep the file's own axis order, so that a mask can be written on the scan's own grid.
`neurovasc.image.reorient` gives an axial view.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, Source, TimeSeries, reorient
from neurovasc.io.exposures import Exposures, parse_exposures, sidecar_exposures, sidecar_times
from neurovasc.io.formats import VolumeFile, is_volume_file, open_volume, stem
from neurovasc.io.hounsfield import check_values, mark_padding, not_ct
from neurovasc.io.limits import check_size
from neurovasc.io.stacking import lay_out

# Axes closer to square than this cosine (about one degree) are left as the file gives them.
_SQUARE = 0.02


def read_scan(path: str | Path, series: str | int | None = None) -> Image:
    """A 3D scan from a NIfTI, NRRD or MetaImage file, or from DICOM in a folder, zip or file.

    ``series`` overrides the choice among DICOM series. Slices that are missing are listed in the
    result's ``source``: whoever measures a region calls `neurovasc.image.require_slices` on it.
    """
    return next(iter(open_scan(path, series)))


def open_scan(path: str | Path, series: str | int | None = None) -> TimeSeries:
    """`read_scan` up to the voxels: the scan as one time point that has yet to be loaded."""
    path = Path(path)
    files = _volume_files(path)
    if not files:
        from neurovasc.io.dicom.read import open_dicom_scan

        return open_dicom_scan(path, series)
    if len(files) > 1:
        raise InputError(
            f"{path}: the folder holds {len(files)} image files, as a 4D scan or a cohort does, "
            "and one 3D scan is needed. Name one file, or draft a table with `neurovasc inspect`."
        )
    file = open_volume(files[0])
    if file.count > 1:
        raise InputError(
            f"{path}: this is a 4D scan of {file.count} time points, and a 3D scan is needed. "
            "Give a non-contrast CT; `neurovasc vessels` takes 4D scans."
        )
    return _in_hounsfield(path, file)


def read_time_series(
    path: str | Path, exposures: Exposures = None, series: str | int | None = None
) -> TimeSeries:
    """A 4D scan from one file, a folder of 3D files, or DICOM. Only headers are read here.

    ``exposures`` (numbers, ``"200,100,..."`` or ``"equal"``) override those of the DICOM headers
    or the JSON sidecar. Loading the time points in order is fastest.
    """
    path = Path(path)
    given = exposures is not None and not (isinstance(exposures, str) and not exposures.strip())
    if files := _volume_files(path):
        files = _time_points(path, files)
        file = open_volume(files[0]) if len(files) == 1 else _join(path, files)
        if file.count < 2:
            raise InputError(
                f"{path}: this is a 3D scan, and a 4D scan with several time points is needed. "
                "Give the whole CT perfusion or 4D CTA series."
            )
        result = replace(
            _in_hounsfield(path, file),
            exposures=None if given else sidecar_exposures(path, files, file.count),
            times=sidecar_times(path, files, file.count),
        )
    else:
        from neurovasc.io.dicom.read import open_dicom_time_series

        result = open_dicom_time_series(path, series)
    if given:
        return replace(result, exposures=parse_exposures(path, exposures, result.count))
    return result


def _volume_files(path: Path) -> list[Path]:
    """The image files that ``path`` stands for; none if it is to be read as DICOM."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [path] if is_volume_file(path) else []
    files = sorted(file for file in path.iterdir() if is_volume_file(file))
    if files:
        from neurovasc.io.dicom.files import holds_dicom

        if holds_dicom(path):  # the files beside it are masks or conversions
            return []
    return files


def _time_points(path: Path, files: list[Path]) -> list[Path]:
    """The files whose names differ only in their numbers, in the order of those numbers."""
    number = re.compile(r"(?<![\d.])\d+\.\d+(?!\.?\d)|\d+")
    alike = defaultdict(list)
    for file in files:
        alike[number.sub("#", file.name.lower())].append(file)
    best, *others = sorted(alike.values(), key=len, reverse=True)
    if others and 2 * len(others[0]) > len(best):
        raise InputError(
            f"{path}: the names of the image files do not form one series such as t1, t2, ... "
            "Name one 4D file, keep only the time points here, or run `neurovasc inspect`."
        )
    return sorted(best, key=lambda file: [float(n) for n in number.findall(stem(file))])


@contextmanager
def _numbered(path: Path, file: Path) -> Iterator[None]:
    """Let errors name a time point's file by its number: the rest may be the patient's name."""
    try:
        yield
    except InputError as error:
        number = (re.findall(r"\d{1,4}", stem(file)) or ["0"])[-1]
        cause = str(error).removeprefix(f"{file}: ")
        raise InputError(f"{path}: in the file numbered {number}, {cause}") from None


def _join(path: Path, files: list[Path]) -> VolumeFile:
    volumes: list[VolumeFile] = []
    for file in files:
        with _numbered(path, file):
            volumes.append(volume := open_volume(file))
            grid, nothing = (
                volumes[0].grid,
                Image(np.broadcast_to(0, volume.grid.shape), volume.grid),
            )
            if volume.count > 1 or not reorient(nothing, grid).grid.matches(grid):
                raise InputError(
                    "the image is not a 3D volume on the first file's grid: an incomplete time "
                    "point, another table position or another scan. Keep only whole time points "
                    "of one scan here; for a cohort, run `neurovasc inspect`."
                )
        check_size(path, grid.shape, len(files))

    def load(index: int) -> np.ndarray:
        with _numbered(path, files[index]):
            volume = open_volume(files[index])  # afresh, since some formats keep their voxels
            return np.ascontiguousarray(reorient(Image(volume.load(0), volume.grid), grid).array)

    return VolumeFile(grid, len(files), load, volumes[0].itemsize)


def _in_hounsfield(path: Path, file: VolumeFile) -> TimeSeries:
    grid = file.grid
    if file.itemsize == 1:
        raise not_ct(path, "it is an 8-bit export or a mask")
    if min(grid.shape) < 2:
        raise InputError(f"{path}: this is a single slice. Export the whole 3D scan.")

    def load(index: int) -> np.ndarray:
        array = mark_padding(file.load(index))
        check_values(path, array, grid)
        return array

    directions = grid.affine[:3, :3] / grid.spacing
    skew = np.abs(directions.T @ directions - np.eye(3))
    if skew.max() <= _SQUARE:
        return TimeSeries(grid, file.count, load, source=Source(largest_step=_step(grid)))

    # Converters keep gantry tilt as a shear. The slices are spanned by two axes that are square.
    pairs = [skew[1, 2], skew[0, 2], skew[0, 1]]
    square = [axis for axis in range(3) if pairs[axis] <= _SQUARE]
    if not square:
        raise InputError(
            f"{path}: no two axes of the image are at right angles, which no scanner gives. "
            "Use the scan as it was before registration, or the DICOM files."
        )
    axis = max(square, key=lambda a: abs(directions[2, a]))
    plane = [other for other in range(3) if other != axis]
    corners = grid.affine[:3, 3] + np.outer(np.arange(grid.shape[axis]), grid.affine[:3, axis])
    layout = lay_out(path, corners, grid.affine[:3, plane].T, tuple(grid.shape[a] for a in plane))
    return TimeSeries(
        layout.grid,
        file.count,
        lambda index: layout.apply(np.moveaxis(load(index), axis, 0)),
        source=layout.source,
    )


def _step(grid: Grid) -> float:
    return round(float(grid.spacing.max()), 4)
