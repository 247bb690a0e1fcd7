"""What a CT scanner does to a head: blur, partial volume and correlated noise.

Images are axial: array axis 0 runs across the slices. This is a model of the reconstructed image,
so it has no streaks and no beam hardening.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from neurovasc.image import Grid, Image, ScanSource

Kernel = Literal["soft", "medium", "sharp"]

# The in-plane point spread: a Gaussian's SD in mm, and the weight of its edge enhancement.
_KERNELS = {"soft": (0.5, 0.0), "medium": (0.4, 0.25), "sharp": (0.3, 0.8)}
# Filtered back-projection leaves little noise at low frequencies.
_NOISE_HIGH_PASS = 0.6
# The SD across slices, in mm, that focal spot and detector row add to the nominal thickness.
_ROW_BLUR = 0.25


@dataclass(frozen=True)
class Protocol:
    """How a scan is acquired and reconstructed."""

    #: The in-plane voxel size in mm.
    pixel: float = 0.5
    #: The slice thickness in mm.
    thickness: float = 1.0
    #: ``"soft"``, ``"medium"`` or ``"sharp"``.
    kernel: Kernel = "soft"
    #: The noise's SD in HU in the finished image, at an exposure of 1.
    noise: float = 8.0
    #: Millimetres between slices; by default the thickness.
    step: float | None = None

    @property
    def spacing(self) -> tuple[float, float, float]:
        """The voxel size in array order."""
        return (self.step or self.thickness, self.pixel, self.pixel)


def blur(image: Image, protocol: Protocol, grid: Grid | None = None) -> Image:
    """The noiseless scan. It is linear, so parts of a scene may be blurred apart and added.

    The result covers ``image`` with the protocol's voxels, or lies on ``grid``, whose axes must be
    parallel to the image's.
    """
    grid = grid or image.grid.with_spacing(protocol.spacing)
    to_input = np.linalg.inv(image.grid.affine) @ grid.affine
    if not np.allclose(to_input[:3, :3], np.diag(np.diag(to_input)[:3]), atol=1e-6):
        raise ValueError("The scan's grid must be parallel to the image's.")
    centres = [to_input[k, 3] + to_input[k, k] * np.arange(grid.shape[k]) for k in range(3)]
    sizes, spacing = image.grid.shape, image.grid.spacing
    across = _weights(centres[0], sizes[0], _ROW_BLUR / spacing[0], protocol.thickness / spacing[0])
    slices = np.tensordot(across, image.array.astype(np.float32, copy=False), axes=1)

    def in_plane(sigma: float) -> np.ndarray:
        rows, columns = (
            _weights(centres[k], sizes[k], sigma / spacing[k], protocol.pixel / spacing[k])
            for k in (1, 2)
        )
        return rows @ slices @ columns.T

    sigma, edge = _KERNELS[protocol.kernel]
    array = in_plane(sigma)
    if edge:
        array += edge * (array - in_plane(2 * sigma))
    source = ScanSource(kernel=protocol.kernel, slice_thickness=protocol.thickness)
    return Image(array, grid, source)


def add_noise(
    image: Image, protocol: Protocol, rng: np.random.Generator, exposure: float = 1.0
) -> Image:
    """Add noise with the kernel's grain and an SD of ``protocol.noise / sqrt(exposure)``."""
    spacing = image.grid.spacing
    sigma = _KERNELS[protocol.kernel][0] / spacing[1:]
    across = np.hypot(_ROW_BLUR, protocol.thickness / np.sqrt(12)) / spacing[0]

    def grain(white: np.ndarray) -> np.ndarray:
        fine = ndimage.gaussian_filter(white, (across, *sigma), mode="wrap", truncate=3)
        wide = ndimage.gaussian_filter(fine, (0, *1.5 * sigma), mode="wrap", truncate=3)
        return fine - _NOISE_HIGH_PASS * wide

    impulse = np.zeros(2 * np.ceil(8 * np.r_[across, sigma]).astype(int) + 1, np.float32)
    impulse[0, 0, 0] = 1
    gain = float(protocol.noise / np.sqrt(exposure) / np.linalg.norm(grain(impulse)))
    noise = grain(rng.standard_normal(image.grid.shape, dtype=np.float32))
    return image.with_array(image.array + gain * noise)


def _weights(centres: np.ndarray, size: int, sigma: float, width: float) -> np.ndarray:
    """A matrix that samples a line through a Gaussian and a box; all lengths in input voxels."""
    # An input voxel is itself a box of width 1, which counts towards the wanted one.
    width = np.sqrt(max(width**2 - 1, 0))
    taps = np.linspace(-0.5, 0.5, 2 * int(np.ceil(width)) + 1)
    taps *= width * (1 - 1 / len(taps))
    nearest = np.clip(centres[:, None] + taps, 0, size - 1)
    offsets = np.arange(size) - nearest[..., None]
    # Under a third of a voxel, a sampled Gaussian would only pick the nearest voxel.
    gauss = np.exp(-0.5 * (offsets / max(sigma, 0.35)) ** 2)
    weights = (gauss / gauss.sum(axis=-1, keepdims=True)).mean(axis=1)
    return np.where(weights > 1e-7, weights, 0).astype(np.float32)
