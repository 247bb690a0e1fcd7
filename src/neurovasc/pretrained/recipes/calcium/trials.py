"""Scans to measure a model on: a real head as scanned and resliced, with and without calcium."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.steps.checks import box_holding
from neurovasc.image import AIR, Grid, Image, ScanSource, crop_round, resample
from neurovasc.pretrained.recipes.calcium.anatomy import SITE, Anatomy, vary_arteries
from neurovasc.pretrained.recipes.calcium.heads import RealHead
from neurovasc.pretrained.recipes.calcium.planting import render_blurred
from neurovasc.simulate.calcium.deposits import draw_calcium, draw_decoys, label_calcium
from neurovasc.simulate.outcomes import draw_volumes

#: Heads are resliced to these thicknesses in mm, unless their own slices are thicker.
THICKNESSES = (3.0, 5.0)
#: What a trial holds: the head's own calcium; none, in a head that has none; none, since the head's
#: own was erased; or simulated calcium.
REAL, NONE, ERASED, PLANTED = "real", "none", "erased", "planted"

_FIELD = np.array([110.0, 170.0, 150.0])  # mm along (z, y, x)
_FINE_MM = 0.5


class Trial(NamedTuple):
    """One scan, with what is right for it."""

    #: One of ``REAL``, ``NONE``, ``ERASED`` and ``PLANTED``.
    kind: str
    scan: Image
    reference: np.ndarray
    #: False at the spots that may or may not be calcium.
    scored: np.ndarray


@dataclass(frozen=True, eq=False)
class Slicing:
    """One way to slice a head: as it was scanned, or into thicker slices at a tilt."""

    head: RealHead
    thickness_mm: float
    #: Degrees from the head frame's axial plane; None for the scan's own slices.
    tilt: float | None = None

    @property
    def grid(self) -> Grid:
        """The grid of the sliced scan, in the head frame."""
        own = self.head.scan.grid
        if self.tilt is None:
            return own
        spacing = np.array([self.thickness_mm, *own.spacing[1:]])
        upright, turn = Grid.axial(np.round(_FIELD / spacing), spacing, (0, 10, 5)), np.eye(4)
        turn[:3, :3] = Rotation.from_euler("x", self.tilt, degrees=True).as_matrix()
        return Grid(upright.shape, turn @ upright.affine)

    def slice(self, image: Image, fill: float = 0) -> np.ndarray:
        """An image that is as blurred as the head's scan, on :attr:`grid`."""
        grid = self.grid
        if image.grid.matches(grid):
            return image.array
        result = np.full(grid.shape, fill, np.float32)
        box = box_holding(grid, image.grid, np.eye(4))
        # The image's own slices count towards the thickness of the new ones.
        lacking = np.sqrt(self.thickness_mm**2 - self.head.slices.thickness_mm**2)
        count, normal = int(lacking / _FINE_MM / 2) + 1, grid.affine[:3, 0] / grid.spacing[0]
        layers = []
        for offset in (np.arange(count) + 0.5) / count - 0.5:
            shift = np.eye(4)
            shift[:3, 3] = offset * lacking * normal
            layers.append(resample(image, grid.crop(box), shift, fill=fill).array)
        result[box] = np.mean(layers, axis=0)
        return result

    def scan(self, hu: np.ndarray) -> Image:
        """Voxels on :attr:`grid` as a scanner stores them, under a header that tells little."""
        stored = np.rint(hu).clip(-1024, 3071).astype(np.int16)
        return Image(stored, self.grid, ScanSource(slice_thickness=self.thickness_mm))


def slicings(head: RealHead, tilts: Sequence[float]) -> list[Slicing]:
    """A head as scanned, and at each of :data:`THICKNESSES` and ``tilts``."""
    own = head.slices.thickness_mm
    resliced = [Slicing(head, mm, tilt) for mm in THICKNESSES if mm >= own for tilt in tilts]
    return [Slicing(head, own), *resliced]


def make_trials(
    slicing: Slicing, site: Anatomy, draws: int, rng: np.random.Generator
) -> Iterator[Trial]:
    """The head with its own calcium, then without any, then with ``draws`` sets of planted calcium.

    Planted volumes follow the paper's distribution, and come with decoys outside the carotids.
    """
    head = slicing.head

    def sliced(array: np.ndarray) -> np.ndarray:
        return slicing.slice(crop_round(head.scan.with_array(array), SITE.corners, 0))

    hu, own = slicing.slice(head.scan, AIR), sliced(head.calcium_hu())
    scored, bare = sliced(head.uncertain.astype(np.float32)) < 0.15, hu - own
    if head.calcium.any():
        scan = slicing.scan(hu)
        reference = head.calcium if slicing.tilt is None else label_calcium(scan.array, own, bare)
        yield Trial(REAL, scan, reference & (scan.array > THRESHOLD_HU), scored)
    kind = ERASED if head.calcium.any() else NONE
    yield Trial(kind, slicing.scan(bare), np.zeros(hu.shape, bool), scored)

    for volume in draw_volumes(draws, int(rng.integers(2**32))) if site.carotids else []:
        walls = vary_arteries(site, rng)
        calcium, decoys = (
            slicing.slice(replace(site.image, array=render_blurred(part, SITE, site.blur)))
            for part in (draw_calcium(walls, volume, rng), draw_decoys(walls, rng))
        )
        scan = slicing.scan(bare + calcium + decoys)
        yield Trial(PLANTED, scan, label_calcium(scan.array, calcium, bare + decoys), scored)
