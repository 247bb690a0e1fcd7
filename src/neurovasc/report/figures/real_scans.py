"""Figures of the shipped models on real heads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from neurovasc.image import Image, crop_round
from neurovasc.report.cuts import telling_points
from neurovasc.report.figures.slices import PLANES, image_grid, level_with, three_kinds, tile

_BONE_WINDOW = (-200.0, 800.0)
_BRAIN_WINDOW = (-100.0, 300.0)
_SIZE_MM = 50


@dataclass(frozen=True, eq=False)
class ScoredHead:
    """The siphons of a real head, with a model's mask sorted against the labels."""

    name: str
    scan: Image
    #: The false, missed, found and uncertain voxels.
    kinds: dict[str, Image]
    #: The point between the siphons.
    middle: np.ndarray

    @classmethod
    def compare(
        cls, name: str, scan: Image, mask: Image, calcium: Image, unsure: Image, middle: np.ndarray
    ) -> "ScoredHead":
        """What the model marks on an ``unsure`` spot is neither right nor wrong."""
        scan, mask, calcium, unsure = (
            crop_round(image, middle[None], _SIZE_MM) for image in (scan, mask, calcium, unsure)
        )
        kinds = three_kinds(calcium, mask.with_array(mask.array & ~unsure.array))
        kinds["uncertain"] = mask.with_array(mask.array & unsure.array)
        return cls(name, scan, kinds, middle)


def heads_figure(heads: Sequence[ScoredHead], kinds: Mapping[str, int]) -> Figure:
    """For each kind of voxel, the given number of heads that have most of it.

    Each shows its fullest slice: bare above, and marked below.
    """
    chosen: list[tuple[ScoredHead, str]] = []
    for kind, count in kinds.items():
        ranked = sorted(heads, key=lambda head: -head.kinds[kind].volume)
        chosen += [(head, kind) for head in ranked[:count] if head.kinds[kind].volume]
    bare, marked = [], []
    for head, kind in chosen or [(heads[0], "found")]:
        fullest, *_ = *telling_points(head.kinds[kind], "axial"), head.middle
        at = level_with(head.scan, head.middle, fullest)
        bare.append(tile(head.scan, head.name, at=at))
        marked.append(tile(head.scan, at=at, contours=head.kinds, filled=True))
    return image_grid([bare, marked], window=_BONE_WINDOW, size_mm=_SIZE_MM)


def cavities_figure(rows: Mapping[str, tuple[Image, Image]]) -> Figure:
    """Three planes through each named ``(scan, cavity)``."""
    tiles: list[list] = [[] for _ in PLANES]
    for name, (scan, cavity) in rows.items():
        at = cavity.grid.to_points(np.argwhere(cavity.array).mean(axis=0))
        for row, plane, title in zip(tiles, PLANES, (name, None, None), strict=True):
            row.append(tile(scan, title, plane=plane, at=at, contours={"cavity": cavity}))
    return image_grid(tiles, window=_BRAIN_WINDOW, size_mm=230)
