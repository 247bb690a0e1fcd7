"""The pictures of a segmented scan: for the report, and for ``--save-images``."""

import numpy as np

from neurovasc.image import Image, bounding_box
from neurovasc.registration.interpolate import sample_plane
from neurovasc.vessels.steps.prepare import PreparedScan

# The records of a binary STL file.
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def faceless_wtv(scan: PreparedScan) -> Image:
    """The WTV, in which skin shows as an outline, blanked in front of and below the cavity."""
    wtv, coarse = scan.images.wtv, scan.distance
    y = coarse.grid.to_points(np.moveaxis(np.indices(coarse.grid.shape), 0, -1))[..., 1]
    inside = y[coarse.array < 0]
    behind_face = y > inside.min() + 0.35 * np.ptp(inside)
    shown = (coarse.array < 4) | (behind_face & (coarse.array < 45))
    steps = np.round(coarse.grid.spacing / wtv.grid.spacing).astype(int)
    box = tuple(
        slice(part.start * step, min(part.stop * step, size))
        for part, step, size in zip(bounding_box(shown), steps, wtv.grid.shape, strict=True)
    )
    z, rows, columns = (
        np.arange(part.start, part.stop) // step for part, step in zip(box, steps, strict=True)
    )
    part = wtv.crop(box)
    picture = np.empty(part.grid.shape, np.uint8)
    for at in np.unique(z):
        slices = slice(*np.searchsorted(z, [at, at + 1]))
        picture[slices] = np.minimum(
            part.array[slices], shown[at][rows][:, columns] * np.float32(255)
        )
    return part.with_array(picture)


def cavity_mask(scan: PreparedScan) -> Image:
    """The cavity in which the arteries and veins were measured, on the scan's voxels."""
    grid, distance = scan.images.t0.grid, scan.distance
    to_distance = (np.linalg.inv(distance.grid.affine) @ grid.affine).round(6)
    inside, plane = np.empty(grid.shape, bool), np.empty(grid.shape[1:], np.float32)
    for z, own in enumerate(inside):
        sample_plane(distance.array, to_distance, z, plane)
        np.less(plane, 0, out=own)
    return scan.images.t0.with_array(inside)


def mesh_file(mask: Image) -> bytes:
    """The surface of a mask as binary STL, in DICOM's patient coordinates (mm)."""
    from skimage.measure import marching_cubes

    part, triangles = mask.crop(bounding_box(mask.array)), np.zeros(0, _TRIANGLE)
    if part.array.size:
        indices, faces, *_ = marching_cubes(np.pad(part.array, 1), 0.5)
        corners = part.grid.to_points(indices - 1)[faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        # The faces must turn outwards, which they do if they enclose a positive volume.
        if np.sum(normals * corners[:, 0]) < 0:
            corners, normals = corners[:, ::-1], -normals
        triangles = np.zeros(len(faces), _TRIANGLE)
        triangles["corners"] = corners
        triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    # 3D Slicer reads the coordinate system from the header.
    header = b"neurovasc vessels. SPACE=LPS".ljust(80)
    return header + len(triangles).to_bytes(4, "little") + triangles.tobytes()
