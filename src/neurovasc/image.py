"""Voxels with their geometry. An axial scan has the axes ``(z, y, x)``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from typing import TYPE_CHECKING, Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from neurovasc.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

AIR = -1000
#: The value of a voxel that the scanner did not measure. It behaves as air, and readers clip
#: measured voxels at -1024, so ``array > PADDING`` selects the voxels that statistics may use.
PADDING = -1025

#: NIfTI's x and y run the other way than DICOM's. The matrix is its own inverse.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])

#: The spectrum for which 130 HU is the threshold of calcium: one beam, of this voltage or more.
CONVENTIONAL, LOWEST_CONVENTIONAL_KVP = "conventional", 100

Box = tuple[slice, ...]

# Columns are the directions of an axial array's three axes.
_AXIAL = np.eye(3)[:, ::-1]


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxel centres. ``affine`` (4 x 4) takes an array index to a point.

    Points are ``(x, y, z)`` in mm: x runs to the patient's left, y to the back and z to the top of
    the head, as in DICOM. ``shape`` and ``spacing`` are in the order of the array's axes.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    #: Where other programs misplace the slices of the scan, so that their masks can be put right.
    misplaced: tuple["MisplacedSlices", ...] = field(default=(), repr=False)

    @classmethod
    def axial(
        cls, shape: Sequence[int], spacing: ArrayLike, centre: ArrayLike = (0, 0, 0)
    ) -> "Grid":
        """An upright ``(z, y, x)`` grid whose middle lies at the point ``centre``."""
        affine = np.eye(4)
        affine[:3, :3] = _AXIAL * np.asarray(spacing, float)
        affine[:3, 3] = np.asarray(centre) - affine[:3, :3] @ (np.asarray(shape) - 1) / 2
        return cls(tuple(int(n) for n in shape), affine)

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres between voxels along each array axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_volume(self) -> float:
        """Cubic millimetres in one voxel."""
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def centre(self) -> np.ndarray:
        """The point in the middle of the grid."""
        return self.to_points((np.asarray(self.shape) - 1) / 2)

    @property
    def corners(self) -> np.ndarray:
        """The points of the eight corner voxels."""
        return self.to_points(list(product(*((0, n - 1) for n in self.shape))))

    def to_points(self, indices: ArrayLike) -> np.ndarray:
        """Points for array indices of shape ``(..., 3)``."""
        return transform_points(self.affine, indices)

    def to_indices(self, points: ArrayLike) -> np.ndarray:
        """Fractional array indices for points of shape ``(..., 3)``."""
        return transform_points(np.linalg.inv(self.affine), points)

    def crop(self, box: Box) -> "Grid":
        """The grid of ``array[box]``."""
        axes = [range(n)[part] for n, part in zip(self.shape, box, strict=True)]
        to_parent = np.diag([*(float(axis.step) for axis in axes), 1.0])
        to_parent[:3, 3] = [axis.start for axis in axes]
        return Grid(tuple(len(axis) for axis in axes), self.affine @ to_parent, self.misplaced)

    def transpose(self, order: Sequence[int]) -> "Grid":
        """The grid of ``array.transpose(order)``."""
        shape = tuple(self.shape[axis] for axis in order)
        return Grid(shape, self.affine[:, [*order, 3]], self.misplaced)

    def with_spacing(self, spacing: ArrayLike) -> "Grid":
        """The same extent and orientation at another voxel size."""
        scale = np.asarray(spacing, float) / self.spacing
        shape = np.maximum(1, np.round(np.asarray(self.shape) / scale)).astype(int)
        affine = self.affine @ np.diag([*scale, 1.0])
        affine[:3, 3] = self.centre - affine[:3, :3] @ (shape - 1) / 2
        return Grid(tuple(shape.tolist()), affine, self.misplaced)

    def matches(self, other: "Grid") -> bool:
        """Whether both grids put every index at the same point, to a hundredth of a voxel."""
        if self.shape != other.shape:
            return False
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return bool(np.abs(other.to_indices(self.to_points(corners)) - corners).max() < 0.01)


@dataclass(frozen=True, eq=False)
class MisplacedSlices:
    """The slices of a file, where ITK takes them to be and where they are."""

    #: The grid that ITK gives them. Its first axis runs over the slices.
    assumed: Grid
    #: The true point of each slice's first pixel (n x 3).
    corners: np.ndarray
    #: The true moves in mm to the next row and to the next column (2 x 3).
    pixel: np.ndarray


@dataclass(frozen=True)
class ScanSource:
    """What a scan's file said of its acquisition. Nothing here identifies a patient."""

    series: str | None = None
    kernel: str | None = None
    #: The tube voltage in kV.
    kvp: float | None = None
    #: What kind of spectral image it is, such as ``"40 keV"``; None for conventional CT.
    spectral: str | None = None
    slice_thickness: float | None = None
    tilt_degrees: float = 0.0
    #: Tilted or uneven slices were resampled, so the grid is not the file's own.
    corrected: bool = False
    #: Whether the header records contrast. That is only a hint: scanners keep old entries.
    contrast: bool | None = None
    #: The unit normal of the acquired slices, and their sorted positions along it in mm.
    normal: tuple[float, ...] = (0.0, 0.0, 1.0)
    positions: tuple[float, ...] = ()
    #: The stated thickness of each of those slices in mm, 0 if it has none; empty for NIfTI.
    thicknesses: tuple[float, ...] = ()
    #: The positions of the two slices round each place where slices are missing.
    gaps: tuple[tuple[float, float], ...] = ()
    #: The names of the study's other 3D series.
    other_series: tuple[str, ...] = ()
    #: Sentences for the report on what the reader chose, such as the later of two equal series.
    notes: tuple[str, ...] = ()

    @property
    def spectrum(self) -> str | None:
        """What sets the HU of calcium: ``CONVENTIONAL``, or as in ``"80 kVp"``; None if unknown."""
        return name_spectrum(self.kvp, self.spectral)


def name_spectrum(kvp: float | None, spectral: str | None) -> str | None:
    """See `ScanSource.spectrum`."""
    if spectral or not kvp:
        return spectral
    return CONVENTIONAL if kvp >= LOWEST_CONVENTIONAL_KVP else f"{kvp:g} kVp"


@dataclass(frozen=True, eq=False)
class Image:
    """A 3D scan (HU), mask (bool), label map or probability map on a grid."""

    array: np.ndarray
    grid: Grid
    source: ScanSource = field(default_factory=ScanSource)

    def with_array(self, array: np.ndarray) -> "Image":
        """Other voxels on the same grid."""
        return replace(self, array=array)

    def crop(self, box: Box) -> "Image":
        """``array[box]``, in its place."""
        return replace(self, array=self.array[box], grid=self.grid.crop(box))

    @property
    def volume(self) -> float:
        """Cubic millimetres of non-zero voxels."""
        return int(np.count_nonzero(self.array)) * self.grid.voxel_volume

    def to_sitk(self) -> sitk.Image:
        """A SimpleITK copy; masks become 8-bit."""
        result = sitk.GetImageFromArray(_as_numbers(self.array))
        origin, spacing, direction = _sitk_geometry(self.grid)
        result.SetOrigin(origin)
        result.SetSpacing(spacing)
        result.SetDirection(direction)
        return result

    def to_nibabel(self) -> Any:
        """A nibabel image that shares the voxels, with the array's axes reversed."""
        from nibabel import Nifti1Image

        array = _as_numbers(self.array).T
        return Nifti1Image(array, RAS_TO_LPS @ self.grid.affine[:, [2, 1, 0, 3]], dtype=array.dtype)


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """A 4D scan whose time points are loaded one at a time, in HU."""

    grid: Grid
    count: int
    load: Callable[[int], np.ndarray]
    #: One per time point, in mAs or any proportional unit; None where unknown.
    exposures: tuple[float, ...] | None = None
    #: Seconds since the first time point; None where unknown.
    times: tuple[float, ...] | None = None
    source: ScanSource = field(default_factory=ScanSource)
    #: Whether ``load`` has to decompress, which is worth doing only once.
    compressed: bool = False

    def __iter__(self) -> Iterator[Image]:
        return (Image(self.load(index), self.grid, self.source) for index in range(self.count))


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of a method for one scan."""

    #: What was found, as booleans on the scan's own grid.
    mask: Image
    #: The picture that reports draw the mask on: in the scan's frame, and without the face.
    background: Image
    #: The grey range for ``background``.
    window: tuple[float, float]
    #: The entries of ``result.json``; ``volume_mm3`` is always among them, and is None if the
    #: scan does not cover all that it measures.
    values: dict[str, Any]
    #: How much the result needs a look, from 0 to 1. Quality control shows the highest first.
    doubt: float = 0.0
    #: Sentences for the report, such as that the scan was smoothed.
    notes: tuple[str, ...] = ()
    #: Further images by name. The commands write them as ``<name>.nii.gz``.
    images: dict[str, Image] = field(default_factory=dict)
    #: Tables by name, such as ``lesions``. The commands write them as ``<name>.csv``.
    tables: dict[str, "DataFrame"] = field(default_factory=dict)
    #: Outputs of any other kind, such as a mesh, by file name.
    files: dict[str, bytes] = field(default_factory=dict)


def transform_points(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a 4 x 4 affine matrix to points of shape ``(..., 3)``."""
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]


def acquired_step(scan: Image, points: ArrayLike) -> float:
    """The largest step or thickness, in mm, of the acquired slices that span ``points``.

    A corrected scan's grid is as fine as its finest slices, so its spacing does not tell.
    """
    positions = np.asarray(scan.source.positions)
    if len(positions) < 2:
        return float(scan.grid.spacing.max())
    heights = np.asarray(points, float) @ scan.source.normal
    ends = np.searchsorted(positions, [heights.min(), heights.max()]) - 1
    first, last = np.clip(ends, 0, len(positions) - 2).tolist()
    steps = np.diff(positions)[first : last + 1].tolist()
    return max([*steps, *scan.source.thicknesses[first + 1 : last + 1]])


def require_slices(scan: Image, points: ArrayLike) -> None:
    """Stop if a slice is missing anywhere between the lowest and highest of ``points``."""
    heights = np.asarray(points, float) @ scan.source.normal
    for low, high in scan.source.gaps:
        if low < heights.max() and high > heights.min():
            raise InputError(
                f"Series {scan.source.series} has a slice missing inside the region measured, "
                f"between the positions {low:.1f} and {high:.1f} mm. Export the whole series again."
            )


def bounding_box(mask: np.ndarray, margin: ArrayLike = 0) -> Box:
    """The smallest box round the non-zero voxels plus a margin; an empty box if there are none."""
    plane = np.asarray(mask.any(axis=0))
    lines = mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)
    if not lines[0].any():
        return (slice(0, 0),) * 3
    found = [np.flatnonzero(line) for line in lines]
    return tuple(
        slice(max(int(at[0] - extra), 0), min(int(at[-1] + extra) + 1, size))
        for at, extra, size in zip(found, np.broadcast_to(margin, 3), mask.shape, strict=True)
    )


def reorient(image: Image, like: Grid | None = None) -> Image:
    """A view with axes swapped and flipped to lie closest to ``like``, or to ``(z, y, x)``."""
    target = _AXIAL if like is None else like.affine[:3, :3] / like.spacing
    cosines = target.T @ (image.grid.affine[:3, :3] / image.grid.spacing)
    order = list(max(permutations(range(3)), key=lambda p: np.abs(cosines[range(3), p]).sum()))
    grid = image.grid.transpose(order)
    flips = tuple(slice(None, None, -1 if c < 0 else 1) for c in cosines[range(3), order])
    return Image(image.array.transpose(order), grid, image.source).crop(flips)


def resample(
    image: Image,
    grid: Grid,
    transform: np.ndarray | None = None,
    *,
    nearest: bool = False,
    fill: float = 0,
) -> Image:
    """Sample ``image`` on ``grid`` by position, without smoothing.

    ``transform`` (4 x 4) takes points of ``grid`` to points of ``image``. Linear interpolation
    gives float32; ``nearest``, which masks always get, keeps the type.
    """
    is_mask = image.array.dtype == bool
    nearest = nearest or is_mask
    matrix = np.eye(4) if transform is None else np.asarray(transform, float)
    moving = image.to_sitk()
    result = sitk.Resample(
        moving,
        grid.shape[::-1],
        sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist()),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        *_sitk_geometry(grid),
        float(fill),
        moving.GetPixelID() if nearest else sitk.sitkFloat32,
    )
    array = sitk.GetArrayFromImage(result)
    return Image(array.view(bool) if is_mask else array, grid, image.source)


def _as_numbers(array: np.ndarray) -> np.ndarray:
    return array.view(np.uint8) if array.dtype == bool else array


def _sitk_geometry(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    direction = (grid.affine[:3, :3] / grid.spacing)[:, ::-1]
    return grid.affine[:3, 3].tolist(), grid.spacing[::-1].tolist(), direction.ravel().tolist()


def crop_round(image: Image, points: np.ndarray, margin: float) -> Image:
    """The part of ``image`` within ``margin`` mm of the box round ``points``; never empty."""
    indices, extra = image.grid.to_indices(points), margin / image.grid.spacing
    last = np.asarray(image.grid.shape) - 1
    low = np.clip(np.floor(indices.min(axis=0) - extra), 0, last).astype(int)
    high = np.clip(np.ceil(indices.max(axis=0) + extra), 0, last).astype(int)
    return image.crop(tuple(slice(a, b + 1) for a, b in zip(low, high, strict=True)))
