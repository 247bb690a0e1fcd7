"""Read a CT scan or a time series in Hounsfield units, whatever form it came in.

Arrays keep the file's own axis order, so that a mask can be written on the scan's own grid.
`neurovasc.image.reorient` gives an axial view.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError, Name
from neurovasc.image import Grid, Image, MisplacedSlices, TimeSeries, reorient
from neurovasc.io.dicom.files import holds_dicom, split_key
from neurovasc.io.exposures import (
    Exposures,
    parse_exposures,
    sidecar_exposures,
    sidecar_source,
    sidecar_times,
)
from neurovasc.io.formats import ImageLike, is_volume_file, name_of, open_volume, stem
from neurovasc.io.formats.dcm2niix import corrected_copy, require_corrected, require_square
from neurovasc.io.formats.volume import VolumeFile
from neurovasc.io.hounsfield import check_values, mark_padding, not_ct
from neurovasc.io.limits import check_size
from neurovasc.io.misplaced import as_itk_stacks, slices_of
from neurovasc.io.stacking import lay_out

# Axes closer to square than this cosine (about one degree) are left as the file gives them.
_SQUARE = 0.02


def read_scan(path: ImageLike, series: str | int | None = None) -> Image:
    """Read a 3D CT scan in Hounsfield units, and check that it is one.

    Parameters
    ----------
    path
        A NIfTI, NRRD or MetaImage file; DICOM in a folder, zip or file; or an image in memory.
    series
        The DICOM series, as ``neurovasc inspect`` lists it. By default the best one.

    Returns
    -------
    Image
        The scan in its own axis order. Tilted or uneven slices are put on a regular grid.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.read_scan(nv.simulate_icac(1).scan.to_nibabel()).grid.spacing.round(1)
    array([1. , 0.6, 0.6])
    """
    return next(iter(open_scan(path, series)))


def open_scan(source: ImageLike, series: str | int | None = None) -> TimeSeries:
    """Check a 3D scan's headers, and return it as one time point that has yet to be loaded."""
    path = name_of(source, "the scan")
    if not isinstance(path, Path):
        file = open_volume(source, path)
    elif not (files := _volume_files(path, series)):
        from neurovasc.io.dicom.read import open_dicom_scan

        return open_dicom_scan(path, series)
    elif len(files) > 1:
        raise InputError(
            f"{path}: the folder holds {len(files)} image files, as a 4D scan or a cohort does, "
            "and one 3D scan is needed. Name one file, or draft a table with `neurovasc inspect`."
        )
    else:
        file = _open(path, files[0])
    if file.count > 1:
        raise InputError(
            f"{path}: this is a 4D scan of {file.count} time points, and a 3D scan is needed. "
            "Give a non-contrast CT; `neurovasc vessels` takes 4D scans."
        )
    scan = _in_hounsfield(path, file)
    if isinstance(path, Path):
        return replace(scan, source=sidecar_source(path, files[0], scan.source))
    # An image that was read before keeps what its file said, such as that it holds contrast.
    if isinstance(source, Image) and not scan.source.corrected:
        return replace(scan, source=source.source)
    return scan


def scan_grid(source: ImageLike, series: str | int | None = None) -> Grid:
    """The grid that the readers give a 3D or 4D scan, from its headers. An image keeps its own."""
    path = name_of(source, "the grid")
    if not isinstance(path, Path) or is_volume_file(path):
        file = open_volume(source, str(path))
        is_ours = isinstance(source, Image | TimeSeries)
        return file.grid if is_ours else _squared(path, file.grid, file.count, file.load).grid
    try:
        return open_scan(path, series).grid
    except InputError as error:
        try:
            return read_time_series(path, "equal", series).grid
        except InputError:
            raise error from None


def read_time_series(
    path: ImageLike, exposures: Exposures = None, series: str | int | None = None
) -> TimeSeries:
    """Open a 4D CT scan. Its time points are loaded one at a time, when they are needed.

    Parameters
    ----------
    path
        A 4D file, a folder of 3D files, DICOM in a folder or zip, or a 4D image in memory.
    exposures
        The mAs of each time point, as numbers, ``"200,100,..."`` or ``"equal"``. By default
        those of the DICOM headers or of a JSON file beside the scan.
    series
        The DICOM series, as ``neurovasc inspect`` lists it. By default the best one.

    Returns
    -------
    TimeSeries
        The scan in Hounsfield units, in its own axis order.

    Examples
    --------
    >>> import neurovasc as nv
    >>> path = nv.write_image(nv.simulate_vessels(1).series, "perfusion.nii")
    >>> nv.read_time_series(path).count
    19
    """
    name = name_of(path, "the scan")
    given = exposures is not None and not (isinstance(exposures, str) and not exposures.strip())
    if isinstance(path, TimeSeries):
        result = path
    elif not isinstance(name, Path):
        result = _as_time_series(name, open_volume(path, name))
    elif files := _volume_files(name, series):
        files = time_point_files(name, files)
        file = _open(name, files[0]) if len(files) == 1 else _join(name, files)
        result = _as_time_series(name, file)
        result = replace(
            result,
            source=sidecar_source(name, files[0], result.source),
            exposures=None if given else sidecar_exposures(name, files, file.count),
            times=sidecar_times(name, files, file.count),
            compressed=sum(each.stat().st_size for each in files)
            < file.count * file.itemsize * prod(file.grid.shape),
        )
    else:
        from neurovasc.io.dicom.read import open_dicom_time_series

        result = open_dicom_time_series(name, series)
    if given:
        return replace(result, exposures=parse_exposures(name, exposures, result.count))
    return result


def _as_time_series(name: Name, file: VolumeFile) -> TimeSeries:
    if file.count < 2:
        raise InputError(
            f"{name}: this is a 3D scan, and a 4D scan with several time points is needed. "
            "Give the whole CT perfusion or 4D CTA series."
        )
    return _in_hounsfield(name, file)


def _volume_files(path: Path, series: str | int | None) -> list[Path]:
    """The image files that ``path`` stands for; none if it is to be read as DICOM."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if path.suffix.lower() in (".hdr", ".img") and path.with_suffix(".hdr").is_file():
        raise InputError(f"{path}: pairs of .hdr and .img are not read. Save it as one .nii file.")
    if not path.is_dir():
        require_corrected(path)
        return [path] if is_volume_file(path) else []
    if split_key(series)[0]:  # a cohort's rows share this folder, and must not each list it
        return []
    files = sorted(
        file for file in path.iterdir() if is_volume_file(file) and not corrected_copy(file)
    )
    # Beside DICOM, such files are masks or conversions.
    return [] if files and holds_dicom(path) else files


def time_point_files(path: Path, files: list[Path]) -> list[Path]:
    """The files whose names differ only in their numbers, in the order of those numbers."""
    alike = defaultdict(list)
    for file in files:
        alike[re.sub(r"\d+(\.\d+)*", "#", stem(file).lower())].append(file)
    best, *others = sorted(alike.values(), key=len, reverse=True)
    if others and 2 * len(others[0]) > len(best):
        raise InputError(
            f"{path}: the names of the image files do not form one series such as t1, t2, ... "
            "Name one 4D file, keep only the time points here, or run `neurovasc inspect`."
        )
    # t1.5 comes before t2.25, but head7.2 before head7.10: seconds do not all share a whole part.
    wholes = {re.sub(r"(?<=\d)\.\d+", "", stem(file)) for file in best}
    number = r"(?<![\d.])\d+\.\d+(?!\.?\d)|\d+" if len(wholes) > 1 else r"\d+"
    # A file that was unpacked may lie beside its original.
    by_name = {stem(file): file for file in best}
    return [
        by_name[name]
        for name in sorted(by_name, key=lambda name: [float(n) for n in re.findall(number, name)])
    ]


@contextmanager
def _within(path: Path, file: Path) -> Iterator[None]:
    """Let errors name a file in a folder by its number: the rest may be the patient's name."""
    try:
        yield
    except InputError as error:
        if file == path:
            raise
        numbers = re.findall(r"(?<!\d)\d{1,4}(?!\d)", stem(file))
        which = f"the file numbered {numbers[-1]}" if numbers else "an image file"
        raise InputError(f"{path}: in {which}, {str(error).removeprefix(f'{file}: ')}") from None


def _open(path: Path, file: Path) -> VolumeFile:
    """The one file that ``path`` is or holds."""
    with _within(path, file):
        volume = open_volume(file)

    def load(index: int) -> np.ndarray:
        with _within(path, file):
            return volume.load(index)

    return replace(volume, load=load)


def _join(path: Path, files: list[Path]) -> VolumeFile:
    volumes: list[VolumeFile] = []
    for file in files:
        with _within(path, file):
            volumes.append(volume := open_volume(file))
            grid = volumes[0].grid
            nothing = Image(np.broadcast_to(0, volume.grid.shape), volume.grid)
            if volume.count > 1 or not reorient(nothing, grid).grid.matches(grid):
                raise InputError(
                    "the image is not a 3D volume on the first file's grid: an incomplete time "
                    "point, another table position or another scan. Keep only whole time points "
                    "of one scan here; for a cohort, run `neurovasc inspect`."
                )
        check_size(path, grid.shape, len(files))

    def load(index: int) -> np.ndarray:
        with _within(path, files[index]):
            volume = open_volume(files[index])  # afresh, since some formats keep their voxels
            return np.ascontiguousarray(reorient(Image(volume.load(0), volume.grid), grid).array)

    return VolumeFile(
        grid, len(files), load, volumes[0].itemsize, description=volumes[0].description
    )


def _in_hounsfield(path: Name, file: VolumeFile) -> TimeSeries:
    grid = file.grid
    if file.itemsize == 1:
        raise not_ct(path, "it is an 8-bit export or a mask")
    if min(grid.shape) < 2:
        raise InputError(f"{path}: this is a single slice. Export the whole 3D scan.")

    def load(index: int) -> np.ndarray:
        array = mark_padding(file.load(index))
        check_values(path, array, grid)
        return array

    scan = _squared(path, grid, file.count, load)
    if scan.source.corrected:
        require_square(path, file.description)
    return scan


def _squared(path: Name, grid: Grid, count: int, load: Callable[[int], np.ndarray]) -> TimeSeries:
    """The volumes of a file on a grid whose axes are at right angles."""
    directions = grid.affine[:3, :3] / grid.spacing
    skew = np.abs(directions.T @ directions - np.eye(3))
    if skew.max() <= _SQUARE:
        return TimeSeries(grid, count, load)

    # Converters keep gantry tilt as a shear. The slices are spanned by two axes that are square.
    pairs = [skew[1, 2], skew[0, 2], skew[0, 1]]
    square = [axis for axis in range(3) if pairs[axis] <= _SQUARE]
    if not square:
        raise InputError(
            f"{path}: no two axes of the image are at right angles, which no scanner gives. "
            "Use the scan as it was before registration, or the DICOM files."
        )
    axis = max(square, key=lambda a: abs(directions[2, a]))
    order = [axis, *(other for other in range(3) if other != axis)]
    slices = grid.transpose(order)
    corners, pixel = slices_of(slices)
    layout = lay_out(path, corners, pixel, slices.shape[1:])
    # ITK reads such a file by its qform, or makes its axes square.
    assumed = [each.assumed.transpose(order) for each in grid.misplaced]
    misplaced = [MisplacedSlices(each, corners, pixel) for each in assumed]
    misplaced += as_itk_stacks(corners, pixel, slices.shape[1:])
    return TimeSeries(
        replace(layout.grid, misplaced=tuple(misplaced)),
        count,
        lambda index: layout.apply(load(index).transpose(order)),
        source=layout.source,
    )
