"""Find a head anywhere in a scan: many cheap starts, of which the best few are followed."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from neurovasc.image import Image, crop_round, transform_points
from neurovasc.registration.fit import AffineFit, Probe, fit_affine, make_probe
from neurovasc.registration.pyramid import BONE, shrink, tissue_maps

#: The smoothing of the coarse and the fine level, in mm.
COARSE, FINE = 5.5, 2.8

# Pitch, roll and yaw in degrees. Each start finds a head within about 20 degrees of it.
_USUAL = list(product((-25, 0, 25), (0,), (-25, 0, 25)))
_UNUSUAL = list(product((-45, -15, 15, 45), (-25, 0, 25), (-70, -40, -13, 13, 40, 70)))
_LEVEL_STEP = 20.0


@dataclass(frozen=True, eq=False)
class Probes:
    """A reference's sample points, for each stage of the search."""

    sparse: Probe
    coarse: Probe
    fine: Probe
    #: The point that lies in the middle of the head at the height of the origin.
    middle: np.ndarray


@lru_cache(maxsize=16)
def probes_of(reference: Image) -> Probes:
    """The probes of a reference, whose origin must lie in the skull base and which is upright."""
    hu = shrink(reference, 1.5)
    coarse, fine = tissue_maps(hu, COARSE), tissue_maps(hu, FINE)

    def central(points: np.ndarray) -> np.ndarray:
        # Enough points must remain in a scan of the skull base alone.
        return 0.3 + np.exp(-(points**2).sum(axis=1) / (2 * 45**2))

    return Probes(
        make_probe(coarse, 600, central, rigid=True),
        make_probe(coarse, 2000, central, rigid=True),
        make_probe(fine, 5000, central),
        _middles(coarse, np.zeros(1))[0],
    )


def find_head(scan: Image, reference: Image, *, wide: bool = False) -> AffineFit:
    """The best affine from ``reference`` to ``scan``, a ``working_copy``.

    The head may lie at any height, and be turned by about 40 degrees; ``wide`` tries eight times
    as many poses, up to a head on its side. The result may be wrong: callers check it.
    """
    probes, coarse = probes_of(reference), tissue_maps(scan, COARSE)
    starts = _starts(coarse, probes.middle, _UNUSUAL if wide else _USUAL)
    fits = [fit_affine(probes.sparse, coarse, start, 7, 6.0) for start in starts]
    fits = [fit_affine(probes.coarse, coarse, f.transform, 12, 2.0) for f in _best(fits, 14)]
    fits = _best(fits, 4)
    reached = np.vstack([transform_points(fit.transform, probes.sparse.points) for fit in fits])
    fine = tissue_maps(crop_round(scan, reached, 20), FINE)
    return _best([fit_affine(probes.fine, fine, f.transform, 12, 1.5) for f in fits], 1)[0]


def _middles(maps: Image, heights: np.ndarray) -> np.ndarray:
    """The centre of the bone round each height. A table or a pillow is too light to count."""
    bone = np.maximum(maps.array[..., BONE] - 0.05, 0).ravel() + 1e-9
    points = maps.grid.to_points(np.indices(maps.grid.shape).reshape(3, -1).T)
    middles = np.empty((len(heights), 3))
    for row, height in enumerate(heights):
        weights = bone * (np.abs(points[:, 2] - height) < 25) + 1e-12
        middles[row] = *np.average(points[:, :2], axis=0, weights=weights), height
    return middles


def _starts(maps: Image, middle: np.ndarray, angles: list[tuple[int, int, int]]) -> np.ndarray:
    _, _, z = maps.grid.corners.T
    low, high = z.min(), z.max()
    # A slab through the top of the head has its skull base below it.
    low -= 2 * _LEVEL_STEP if high - low < 120 else 0
    heights = np.linspace(low, high, int((high - low) / _LEVEL_STEP) + 3)[1:-1]
    turns = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    starts = []
    # A zoomed scan is centred on the skull base, not on the middle of the head.
    for target, turn, anchor in product(_middles(maps, heights), turns, (middle, np.zeros(3))):
        start = np.eye(4)
        start[:3, :3], start[:3, 3] = turn, target - turn @ anchor
        starts.append(start)
    return np.array(starts)


def _best(fits: list[AffineFit], count: int) -> list[AffineFit]:
    """The best fits that differ from each other by 6 mm or 6 degrees."""
    kept: list[AffineFit] = []
    units = np.array([0.1, 0.1, 0.1, 6.0])
    for fit in sorted(fits, key=lambda fit: -fit.merit):
        if all(np.abs((fit.transform - other.transform) / units).max() > 1 for other in kept):
            kept.append(fit)
        if len(kept) == count:
            break
    return kept
