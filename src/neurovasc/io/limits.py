"""The largest input that is read. Each limit is checked from headers, before memory is taken."""

from collections.abc import Sequence
from math import prod

from neurovasc.errors import InputError, Name

#: The most voxels in one volume: twelve times a 512 x 512 x 320 scan.
MAX_VOXELS = 1_000_000_000
MAX_TIME_POINTS = 500
#: The most voxels in all time points together.
MAX_SERIES_VOXELS = 20_000_000_000
#: The most files in one folder or zip.
MAX_FILES = 1_000_000
MAX_UNZIPPED_BYTES = 40_000_000_000
#: The voxel sizes, in mm, outside which a header's unit must be wrong.
SPACING_MM = (0.02, 50.0)


def check_size(path: Name, shape: Sequence[int], count: int = 1) -> None:
    """Stop unless ``count`` volumes of this shape are within the limits."""
    size = " x ".join(str(n) for n in shape[::-1])
    voxels = prod(int(n) for n in shape)
    if min(*shape, count) < 1:
        raise InputError(f"{path}: the header gives an empty image ({size}). Export it again.")
    if voxels > MAX_VOXELS:
        raise InputError(
            f"{path}: an image of {size} voxels is over the limit of {MAX_VOXELS:,} voxels. "
            "If the header is right, crop the scan to the head."
        )
    if count > MAX_TIME_POINTS or voxels * count > MAX_SERIES_VOXELS:
        raise InputError(
            f"{path}: {count} time points of {size} voxels are over the limit of "
            f"{MAX_TIME_POINTS} time points and {MAX_SERIES_VOXELS:,} voxels in all. "
            "If the header is right, export one acquisition of the head."
        )


def check_spacing(path: Name, spacing: Sequence[float]) -> None:
    """Stop unless each voxel size is one that a scan can have."""
    if not all(SPACING_MM[0] <= step <= SPACING_MM[1] for step in spacing):
        size = " x ".join(f"{step:.3g}" for step in spacing[::-1])
        raise InputError(
            f"{path}: the header gives voxels of {size} mm, outside {SPACING_MM[0]:g} to "
            f"{SPACING_MM[1]:g} mm. Correct its spacing or its unit, or use the DICOM files."
        )
