"""Masks, label maps and probability maps, placed on a scan's grid by position."""

from itertools import product
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError, Name
from neurovasc.image import Box, Grid, Image, bounding_box, reorient, resample
from neurovasc.io.dicom_masks import from_dicom
from neurovasc.io.formats import ImageLike, name_of, open_volume
from neurovasc.io.misplaced import is_misplaced, put_right
from neurovasc.io.scan import scan_grid


def read_mask(path: ImageLike, grid: Grid | ImageLike | None = None) -> Image:
    """Read a mask. Every label counts, and a map with fractions is cut at half its full value.

    Parameters
    ----------
    path
        A NIfTI, NRRD or MetaImage file, a 3D Slicer segmentation, a DICOM SEG or RTSTRUCT, or an
        image in memory. An RTSTRUCT needs the ``grid``.
    grid
        A ``Grid``, or a scan with one, on which the mask is then placed by position.

    Returns
    -------
    Image
        Booleans, on ``grid`` or else on the mask's own.

    Examples
    --------
    >>> import neurovasc as nv
    >>> patient = nv.simulate_icac(1, volume=200)
    >>> nv.read_mask(patient.reference.to_sitk(), patient.scan).array.shape
    (72, 200, 200)
    """
    name = name_of(path, "the mask")
    if grid is not None and not isinstance(grid, Grid):
        grid = scan_grid(grid)
    if isinstance(path, Image) and path.array.dtype == bool:
        return _place(name, path, grid, nearest=True)
    stored = _voxels(name, path, grid)
    return _place(
        name, stored.with_array(stored.array > _cut(name, stored.array)), grid, nearest=True
    )


def _cut(path: Name, array: np.ndarray) -> float:
    """The value above which a voxel is in the mask."""
    top = float(array.max())
    if array.dtype.kind != "f" or _is_whole(array):
        # Many levels up to 255 are the greys of a soft edge, not so many labels.
        if 250 <= top <= 255 and len(np.unique(array[array > 0])) > 16:
            return 127.5
        return 0.5 if array.dtype.kind == "f" else 0
    if top < 1.5 or 200 < top < 320:  # splines overshoot
        return 0.5 if top < 1.5 else 127.5
    raise InputError(
        f"{path}: it has fractions and reaches {top:.4g}, so it is neither a label map nor a map "
        "from 0 to 1. Save the mask without interpolation."
    )


def read_labels(source: ImageLike, grid: Grid | None = None) -> Image:
    """A map of whole numbers, on ``grid`` if one is given. A 0/255 mask becomes label 1."""
    path = name_of(source, "the label map")
    stored = _voxels(path, source, grid)
    array = stored.array
    if array.dtype.kind == "f":
        if not _is_whole(array):
            raise InputError(
                f"{path}: labels must be whole numbers, and these have fractions. "
                "Save the label map without interpolation."
            )
        array = np.rint(array)
    top = int(array.max())
    if top == 255 and np.count_nonzero(array) == np.count_nonzero(array == 255):
        array = array > 0
    labels = array.astype(np.min_scalar_type(top), copy=False)
    return _place(path, stored.with_array(labels), grid, nearest=True)


def read_probability(path: str | Path, grid: Grid | None = None) -> Image:
    """Values from 0 to 1 as float32, on ``grid`` if one is given. 8-bit maps may run to 255."""
    path = Path(path)
    stored = _voxels(path, path, grid)
    array, top = stored.array.astype(np.float32, copy=False), float(stored.array.max())
    if stored.array.dtype == np.uint8 and top > 1:
        array /= 255
    elif top > 1.001:
        raise InputError(
            f"{path}: probabilities run from 0 to 1, and these reach {top:.4g}. "
            "Check that this is the right file."
        )
    return _place(path, stored.with_array(array.clip(0, 1, out=array)), grid, nearest=False)


def _voxels(path: Name, source: ImageLike, grid: Grid | None) -> Image:
    file = open_volume(from_dicom(source, grid), str(path))
    if file.count > 1:
        if not file.segments:
            raise InputError(
                f"{path}: a mask is one 3D volume, and this file holds {file.count}. "
                "Save it as a 3D label map."
            )
        # Slicer puts overlapping segments in layers, whose label values repeat.
        array = np.zeros(file.grid.shape, np.min_scalar_type(len(file.segments)))
        for number, (layer, value) in enumerate(file.segments, 1):
            array[file.load(layer) == value if value else file.load(layer) > 0] = number
        return Image(array, file.grid)
    array = file.load(0)
    if array.dtype.kind == "f":
        np.nan_to_num(array, copy=False, posinf=0, neginf=0)
    if has_values_of_scan(array):
        raise InputError(
            f"{path}: values from {array.min():.4g} to {array.max():.4g} are those of a scan, not "
            "of a mask. Check that scan and mask have not changed places."
        )
    return Image(array, file.grid)


def has_values_of_scan(array: np.ndarray) -> bool:
    """Whether the values are too low, or too many, for a mask or a map."""
    low, high = float(np.nanmin(array)), float(np.nanmax(array))
    if low < -0.5 * max(high, 1) or low < -100:
        return True
    return high > 255 and len(np.unique(np.rint(array[::2, ::4, ::4]))) > 256


def _is_whole(array: np.ndarray) -> bool:
    return all(np.abs(plane - np.rint(plane)).max() < 1e-3 for plane in array)


def _place(path: Name, image: Image, grid: Grid | None, *, nearest: bool) -> Image:
    if grid is None:
        return image
    image = put_right(image, grid, path)
    turned = reorient(image, grid)
    if turned.grid.matches(grid):
        return Image(np.ascontiguousarray(turned.array), grid)

    check_place(path, image.grid, grid)
    array = np.zeros(grid.shape, image.array.dtype)
    if not image.array.any():
        return Image(array, grid)
    part = image.crop(bounding_box(image.array, 1))
    box = _shared_box(path, part.grid, grid)
    array[box] = resample(part, grid.crop(box), nearest=nearest).array
    if not array.any():  # specks may fall between the voxels of a coarser grid
        at = grid.to_indices(part.grid.to_points(np.argwhere(part.array)[::7]))
        if not ((at >= -0.5) & (at <= np.array(grid.shape) - 0.5)).all(axis=1).any():
            raise _apart(path, part.grid, grid)
    return Image(array, grid)


def check_place(path: Name, own: Grid, grid: Grid) -> None:
    """Stop unless a mask's ``own`` grid has a position, and reaches a scan's ``grid``."""
    if is_misplaced(own, grid):
        return
    # Saved with the identity for its affine, it may still overlap the scan, in the wrong place.
    bare = np.allclose(abs(own.affine[:3]), abs(Grid.axial((1, 1, 1), 1).affine[:3]))
    elsewhere = np.linalg.norm(own.centre - grid.centre) > 0.5 * grid.spacing.min()
    if bare and elsewhere and sorted(own.shape) == sorted(grid.shape):
        raise InputError(
            f"{path}: the mask has the scan's size, but was saved without its position and voxel "
            "size, so it does not overlap the scan as it should. Save it with the scan's affine."
        )
    if max(own.shape) > 1:  # an empty segmentation may be saved as one voxel, anywhere
        _shared_box(path, own, grid)


def _shared_box(path: Name, own: Grid, grid: Grid) -> Box:
    """The part of a scan's ``grid`` that a mask's ``own`` grid reaches; stops if there is none."""
    corners = list(product(*[(-0.5, n - 0.5) for n in own.shape]))
    reach = grid.to_indices(own.to_points(corners))
    low = np.maximum(np.floor(reach.min(axis=0) + 0.5), 0).astype(int).tolist()
    high = np.minimum(np.ceil(reach.max(axis=0) + 0.5), grid.shape).astype(int).tolist()
    if any(a >= b for a, b in zip(low, high, strict=True)):
        raise _apart(path, own, grid)
    return tuple(map(slice, low, high))


def _apart(path: Name, own: Grid, grid: Grid) -> InputError:
    distance = np.linalg.norm(own.centre - grid.centre)
    return InputError(
        f"{path}: the mask does not overlap the scan; their centres are {distance:.0f} mm apart. "
        "Check that it belongs to this scan and was saved with the scan's position."
    )
