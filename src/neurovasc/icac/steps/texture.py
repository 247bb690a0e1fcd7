"""How noisy and how sharp an aligned scan is, and the smoothing of appendix E4."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from neurovasc.icac.settings import IcacSettings
from neurovasc.image import PADDING, Image

_SD_PER_MEDIAN_DEVIATION = 1.4826


class Texture(NamedTuple):
    """Measured in the axial planes of the aligned crop, which is what the networks see."""

    #: The SD in soft tissue of a pixel's difference from its neighbours, scaled as white noise.
    noise_hu: float
    #: The RMS Laplacian over the RMS gradient round bone and air, per mm.
    sharpness: float

    def exceeds(self, settings: IcacSettings) -> bool:
        """Whether the scan is noisier or sharper than the model was trained for."""
        limits = settings.noise_limit_hu, settings.sharpness_limit
        return any(top is not None and own > top for own, top in zip(self, limits, strict=True))


def measure_texture(aligned: Image) -> Texture:
    """The noise and sharpness of an aligned crop."""
    hu = aligned.array.astype(np.float32)
    above, below, left, right = hu[:, :-2, 1:-1], hu[:, 2:, 1:-1], hu[:, 1:-1, :-2], hu[:, 1:-1, 2:]
    laplacian = above + below + left + right - 4 * hu[:, 1:-1, 1:-1]
    gradient = np.hypot(below - above, right - left) / 2
    inner = np.s_[:, 1:-1, 1:-1]
    measured = ~ndimage.maximum_filter(hu <= PADDING, 5)[inner]
    other = abs(ndimage.uniform_filter(hu, (1, 5, 5)) - 30) > 70
    tissue = measured & ~ndimage.maximum_filter(other, (1, 3, 3))[inner]
    edges = measured & other[inner]
    if not tissue.any() or not edges.any():
        return Texture(0.0, 0.0)
    noise = _SD_PER_MEDIAN_DEVIATION * np.median(abs(laplacian[tissue])) / np.sqrt(20)
    ratio = np.linalg.norm(laplacian[edges]) / max(float(np.linalg.norm(gradient[edges])), 1.0)
    return Texture(float(noise), float(ratio / aligned.grid.spacing[2]))


def smooth(aligned: Image, sigma: float) -> Image:
    """A 2D Gaussian of ``sigma`` pixels in every axial plane."""
    return aligned.with_array(ndimage.gaussian_filter(aligned.array, (0, sigma, sigma)))
