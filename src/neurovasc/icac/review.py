"""Sample regions for the blinded visual comparison (Bortsova et al. 2021, appendix E3)."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac.midline import Midline
from neurovasc.icac.settings import THRESHOLD_HU
from neurovasc.image import AIR, Image, reorient
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.progress import track
from neurovasc.settings import Settings


class ReviewSettings(Settings):
    """The sizes of appendix E3."""

    regions: int = 300
    #: The least area of false-positive plus false-negative pixels, in mm².
    difference_mm2: float = 2.0
    size_mm: float = 50.0
    #: Slices on each side of the target slice.
    neighbours: int = 5


@dataclass(frozen=True)
class Candidate:
    """The left or right half of one axial slice, with the areas on which the masks differ."""

    slice: int
    side: str
    false_positive_mm2: float
    false_negative_mm2: float
    #: The row and column of the middle of the calcifications.
    middle: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Region:
    """What a reader is shown of a candidate: squares of its slice and its neighbours."""

    id: str
    candidate: Candidate
    scan: np.ndarray
    manual: np.ndarray
    automatic: np.ndarray
    #: The candidate's own slice among the squares.
    target: int

    @property
    def automatic_is_red(self) -> bool:
        """A coin toss that the same data repeats, and that the page cannot reveal.

        It is seeded with the id and the exact HU, which the page does not hold. A plain seed
        would give every study with the default seed the same sequence of colours.
        """
        return hashlib.sha256(self.id.encode() + self.scan.tobytes()).digest()[0] < 128


def find_candidates(
    manual: Image, automatic: Image, midline: Midline, least_mm2: float = 2.0
) -> Iterator[Candidate]:
    """The half slices of two axial masks on one grid that differ by ``least_mm2`` or more."""
    grid = manual.grid
    pixel_mm2 = float(np.linalg.norm(np.cross(*grid.affine[:3, 1:3].T)))
    for depth in np.flatnonzero((manual.array != automatic.array).any(axis=(1, 2))).tolist():
        pixels = np.argwhere(manual.array[depth] | automatic.array[depth])
        left = midline.is_left(grid.to_points(np.insert(pixels, 0, depth, axis=1)))
        for side, half in (("left", pixels[left]), ("right", pixels[~left])):
            extra, missed = (
                int((~m.array[depth][tuple(half.T)]).sum()) for m in (manual, automatic)
            )
            if extra + missed and (extra + missed) * pixel_mm2 >= least_mm2 - 1e-6:
                row, column = ((half.min(axis=0) + half.max(axis=0)) // 2).tolist()
                yield Candidate(depth, side, extra * pixel_mm2, missed * pixel_mm2, (row, column))


def sample_regions(
    cohort: pd.DataFrame, settings: ReviewSettings | None = None, seed: int = 0
) -> tuple[list[Region], dict[str, str]]:
    """Regions drawn uniformly, at most one a participant; and the unreadable ids with reasons.

    ``cohort`` has ``id``, ``scan``, ``reference``, ``prediction`` and perhaps ``participant``.
    Every candidate draws a random number and the lowest are kept. That is a shuffle of them all
    in which each participant's later regions are passed over, but it holds one scan at a time.
    """
    settings = settings or ReviewSettings()
    if settings.regions < 1:
        raise InputError(f"Cannot sample {settings.regions} regions. Ask for one or more.")
    rng = np.random.default_rng(seed)
    kept: dict[tuple[str, str], tuple[float, Region]] = {}
    unreadable = {}
    for row in track(cohort.to_dict("records"), "scans"):
        try:
            scan, manual, automatic = _read(row)
        except InputError as error:
            unreadable[row["id"]] = str(error)
            continue
        found = list(find_candidates(manual, automatic, Midline(scan), settings.difference_mm2))
        draws = rng.random(len(found))
        person = (
            ("participant", row["participant"]) if row.get("participant") else ("id", row["id"])
        )
        if found and (person not in kept or draws.min() < kept[person][0]):
            chosen = found[draws.argmin()]
            kept[person] = draws.min(), _cut(row["id"], chosen, scan, manual, automatic, settings)
        if len(kept) > settings.regions:
            del kept[max(kept, key=lambda name: kept[name][0])]
    regions = [region for _, region in kept.values()]
    # The draws favour heavy calcification, so their order would put those regions first.
    return [regions[index] for index in rng.permutation(len(regions))], unreadable


def _read(row: dict[str, Any]) -> tuple[Image, Image, Image]:
    for column in ("scan", "reference", "prediction"):
        if row[column] is None:
            raise InputError(f"The {column} column is empty in this row.")
    scan = reorient(read_scan(row["scan"], series=row.get("series") or None))
    manual, automatic = (read_mask(row[name], scan.grid) for name in ("reference", "prediction"))
    return scan, manual.with_array(manual.array & (scan.array > THRESHOLD_HU)), automatic


def _cut(
    name: str, chosen: Candidate, scan: Image, manual: Image, auto: Image, settings: ReviewSettings
) -> Region:
    first = max(chosen.slice - settings.neighbours, 0)
    size = np.maximum(1, np.round(settings.size_mm / scan.grid.spacing[1:])).astype(int)
    start = np.array(chosen.middle) - size // 2
    inside = np.clip([start, start + size], 0, scan.grid.shape[1:])
    box = slice(first, chosen.slice + settings.neighbours + 1), *map(slice, *inside)
    margins = [(0, 0), *zip(inside[0] - start, start + size - inside[1], strict=True)]
    squares = [
        np.pad(image.array[box], margins, constant_values=fill)
        for image, fill in ((scan, AIR), (manual, False), (auto, False))
    ]
    return Region(name, chosen, squares[0], squares[1], squares[2], chosen.slice - first)
