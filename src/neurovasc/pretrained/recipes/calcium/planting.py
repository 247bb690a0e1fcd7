"""Put calcium into a skull base: simulated deposits, or the real lesions of another head."""

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from neurovasc.image import Grid, bounding_box
from neurovasc.pretrained.recipes.calcium.anatomy import SITE, Anatomy
from neurovasc.simulate.calcium.deposits import Deposits, Wall, draw_calcium


def simulated_calcium(walls: list[Wall], volume: float, rng: np.random.Generator) -> Deposits:
    """Simulated deposits, often fainter than the simulator's own, as real calcium is."""
    deposits = draw_calcium(walls, volume, rng)
    return Deposits(deposits.points, deposits.mass * rng.uniform(0.6, 1.1))


def transplant(donor: Anatomy, host: Anatomy, rng: np.random.Generator) -> np.ndarray:
    """The HU that the donor's real calcium adds, once moved to the host's arteries."""
    assert donor.calcium is not None
    voxels = np.argwhere(donor.calcium > 5)
    points, mass = SITE.to_points(voxels), donor.calcium[tuple(voxels.T)] * SITE.voxel_volume
    before, after = (np.vstack([course for course, _ in s.carotids]) for s in (donor, host))
    # Each voxel follows the points of the centreline that are nearest to it.
    nearness = softmax(-((points[:, None] - before) ** 2).sum(axis=-1) / (2 * 4.0**2), axis=1)
    points = points + nearness @ (after - before) + rng.normal(0, 0.5, 3)
    missing_blur = np.sqrt((host.blur**2 - donor.blur**2).clip(0))
    added = render_blurred(Deposits(points, mass), SITE, missing_blur)
    # Calcium lies beside bone and air, not in them.
    return added * ((400 - abs(host.image.array - 40)) / 250).clip(0, 1)


def render_blurred(deposits: Deposits, grid: Grid, blur: np.ndarray) -> np.ndarray:
    """Deposits with a blur of this SD in mm: sharper than their head, they would stand out."""
    array = deposits.render(grid).array
    # Spreading points over a grid blurs by a sixth of a squared voxel already.
    sigma = np.sqrt(np.maximum((blur / grid.spacing) ** 2 - 1 / 6, 0))
    near = bounding_box(array > 0, 3 * sigma + 1)
    array[near] = ndimage.gaussian_filter(array[near], sigma, truncate=3)
    return array
