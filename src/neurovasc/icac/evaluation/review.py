"""Sample regions for the blinded visual comparison (Bortsova et al. 2021, appendix E3)."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from neurovasc.errors import InputError
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.head_frame import find_head_frame
from neurovasc.image import AIR, Image, reorient
from neurovasc.io.mask import read_mask
from neurovasc.io.results import sample_digest, stamp_of
from neurovasc.metrics.calcium import is_left
from neurovasc.settings import Settings
from neurovasc.tables.cases import OK, Case, Cases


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
    #: The frame whose midline split the slice, and the :func:`case_stamp` of the scan and masks.
    head_frame: np.ndarray = field(default_factory=lambda: np.eye(4))
    stamp: str = ""

    @property
    def automatic_is_red(self) -> bool:
        """A coin toss that the same data repeats, and that the page cannot reveal.

        It is seeded with the id and the exact HU, which the page does not hold. A plain seed
        would give every study with the default seed the same sequence of colours.
        """
        return hashlib.sha256(self.id.encode() + self.scan.tobytes()).digest()[0] < 128

    def by_colour(self) -> tuple[np.ndarray, np.ndarray]:
        """The red mask and the blue one."""
        masks = self.automatic, self.manual
        return masks if self.automatic_is_red else masks[::-1]


def find_candidates(
    manual: Image, automatic: Image, head_frame: np.ndarray, least_mm2: float = 2.0
) -> Iterator[Candidate]:
    """The half slices of two axial masks on one grid that differ by ``least_mm2`` or more."""
    grid = manual.grid
    pixel_mm2 = float(np.linalg.norm(np.cross(*grid.affine[:3, 1:3].T)))
    for depth in np.flatnonzero((manual.array != automatic.array).any(axis=(1, 2))).tolist():
        pixels = np.argwhere(manual.array[depth] | automatic.array[depth])
        left = is_left(grid.to_points(np.insert(pixels, 0, depth, axis=1)), head_frame)
        for side, half in (("left", pixels[left]), ("right", pixels[~left])):
            extra, missed = (
                int((~m.array[depth][tuple(half.T)]).sum()) for m in (manual, automatic)
            )
            if extra + missed and (extra + missed) * pixel_mm2 >= least_mm2 - 1e-6:
                row, column = ((half.min(axis=0) + half.max(axis=0)) // 2).tolist()
                yield Candidate(depth, side, extra * pixel_mm2, missed * pixel_mm2, (row, column))


def sample_regions(
    cases: Cases, settings: ReviewSettings | None = None, seed: int = 0
) -> list[Region]:
    """Regions drawn uniformly from the usable cases, at most one for each participant.

    The table has ``scan``, ``reference``, ``prediction`` and perhaps ``participant``. Every
    candidate draws a random number and the lowest are kept. That is a shuffle of them all in
    which each participant's later regions are passed over, but it holds one scan at a time.
    """
    settings = settings or ReviewSettings()
    if settings.regions < 1:
        raise InputError(f"Cannot sample {settings.regions} regions. Ask for one or more.")
    rng = np.random.default_rng(seed)
    kept: dict[tuple[bool, str], tuple[float, Region]] = {}
    for case, (scan, manual, automatic) in cases.score(read_case, "scans", [OK]):
        head_frame = _frame_for_halves(scan, case)
        found = list(find_candidates(manual, automatic, head_frame, settings.difference_mm2))
        draws = rng.random(len(found))
        named = case.row.get("participant")
        person = bool(named), named or case.row["id"]
        if found and (person not in kept or draws.min() < kept[person][0]):
            chosen = found[draws.argmin()]
            region = Region(
                case.row["id"],
                chosen,
                squares(scan, chosen, settings),
                squares(one_side(manual, head_frame, chosen.side), chosen, settings),
                squares(one_side(automatic, head_frame, chosen.side), chosen, settings),
                target=min(chosen.slice, settings.neighbours),
                head_frame=head_frame,
                stamp=case_stamp(scan, manual, automatic),
            )
            kept[person] = draws.min(), region
        if len(kept) > settings.regions:
            del kept[max(kept, key=lambda name: kept[name][0])]
    regions = [region for _, region in kept.values()]
    return [regions[index] for index in rng.permutation(len(regions))]


def read_case(case: Case) -> tuple[Image, Image, Image]:
    """The scan made axial, and on its grid the manual mask above 130 HU and the automatic one."""
    scan = reorient(case.read_scan())
    reader = partial(read_mask, grid=scan.grid)
    manual, automatic = (case.read(name, reader) for name in ("reference", "prediction"))
    return scan, manual.with_array(manual.array & (scan.array > THRESHOLD_HU)), automatic


def case_stamp(scan: Image, manual: Image, automatic: Image) -> str:
    """The stamp of what :func:`read_case` gave, by which a key knows what was graded."""
    voxels = (np.flatnonzero(mask.array).tolist() for mask in (manual, automatic))
    return stamp_of(sample_digest(scan), *voxels)


def _frame_for_halves(scan: Image, case: Case) -> np.ndarray:
    """The head frame. A scan without a skull base is halved down its middle, as in the paper."""
    head_frame = find_head_frame(scan, case.row["uncorrected"])
    if head_frame is None:
        head_frame = np.eye(4)
        head_frame[:3, 3] = scan.grid.centre
    return head_frame


def one_side(mask: Image, head_frame: np.ndarray, side: str) -> Image:
    """The left or right part of a mask. The other carotid is in view, but is not to be graded."""
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(mask.array), mask.grid.shape))
    own = is_left(mask.grid.to_points(voxels), head_frame) == (side == "left")
    array = np.zeros(mask.grid.shape, bool)
    array[tuple(voxels[own].T)] = True
    return mask.with_array(array)


def squares(image: Image, chosen: Candidate, settings: ReviewSettings) -> np.ndarray:
    """The square round a candidate, in its slice and the neighbours; air beyond the scan."""
    size = np.maximum(1, np.round(settings.size_mm / image.grid.spacing[1:])).astype(int)
    start = np.array(chosen.middle) - size // 2
    inside = np.clip([start, start + size], 0, image.grid.shape[1:])
    near = slice(max(chosen.slice - settings.neighbours, 0), chosen.slice + settings.neighbours + 1)
    margins = [(0, 0), *zip(inside[0] - start, start + size - inside[1], strict=True)]
    fill = False if image.array.dtype == bool else AIR
    return np.pad(image.array[near, *map(slice, *inside)], margins, constant_values=fill)
