"""Sort the slices of a study into stacks of parallel slices."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from pathlib import Path
from typing import TypeVar

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import CONVENTIONAL, name_spectrum
from neurovasc.io.dicom.files import Member
from neurovasc.io.dicom.header import Slice
from neurovasc.io.dicom.kinds import Contrast
from neurovasc.io.dicom.pixels import read_slices

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Stack:
    """Parallel slices of one size from one series. A position may have been scanned many times."""

    slices: list[Slice]
    #: The series number, with a suffix (``3_2``) where stacks share one.
    name: str = ""
    damaged: Member | None = None

    @property
    def first(self) -> Slice:
        return self.slices[0]

    @cached_property
    def pixel(self) -> np.ndarray:
        """The moves in mm to the next row and to the next column (2 x 3)."""
        along_row, down = np.reshape(self.first.orientation, (2, 3))
        # Direction cosines are often rounded.
        along_row = along_row / np.linalg.norm(along_row)
        down = down - along_row * (down @ along_row)
        return np.array([down / np.linalg.norm(down), along_row]) * np.c_[list(self.first.spacing)]

    @cached_property
    def normal(self) -> np.ndarray:
        """The unit normal, which for an axial stack points to the top of the head."""
        normal = np.cross(*self.pixel)
        return normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])

    @property
    def tolerance(self) -> float:
        """Slices within this many mm are at one position. Some scanners round to 0.1 mm."""
        return 0.11 if (self.first.thickness or 0) >= 1 else 0.05

    @cached_property
    def levels(self) -> list[list[Slice]]:
        """The slices at each position, in order along the normal."""
        heights = np.array([item.position for item in self.slices]) @ self.normal
        order = np.argsort(heights, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(heights[order]) > self.tolerance) + 1)
        return [[self.slices[index] for index in part] for part in parts]

    @cached_property
    def heights(self) -> np.ndarray:
        """The position of each level along the normal, in mm."""
        return np.array([level[0].position for level in self.levels]) @ self.normal

    @property
    def repeats(self) -> int:
        """How often it was scanned. Slabs that overlap in a few positions count as once."""
        counts = [len(level) for level in self.levels]
        return 1 if max(counts) == 2 and 2 * counts.count(2) <= len(counts) else max(counts)

    @property
    def axial(self) -> bool:
        return bool(self.normal[2] > 0.7)

    @property
    def contrast(self) -> bool:
        """Whether the attributes record contrast."""
        return any(item.contrast is Contrast.RECORDED for item in self.slices)

    @property
    def spectrum(self) -> str:
        """As `ScanSource.spectrum`, but conventional where the header does not say."""
        return name_spectrum(self.first.kvp, self.first.spectral) or CONVENTIONAL


@dataclass(eq=False, repr=False)
class Study:
    """The stacks of one study of one patient, by series number."""

    key: str
    stacks: list[Stack]
    #: The number of each series that is no CT scan, with the reason.
    ignored: list[tuple[int, str]]
    #: The CT slices of series that have only one position.
    strays: list[Slice]
    members: list[Member]
    #: The frames, rows and columns of its largest file.
    largest: tuple[int, ...]


def group(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items with equal keys together, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def parallel(slices: list[Slice]) -> list[list[Slice]]:
    """Groups of one size, pixel spacing and orientation, to within rounding."""
    groups: list[tuple[np.ndarray, list[Slice]]] = []
    for same in group(slices, lambda item: item.shape + item.spacing + item.orientation):
        values = np.array(same[0].shape + same[0].spacing + same[0].orientation)
        for known, members in groups:
            if np.abs(known - values).max() < 1e-3:
                members.extend(same)
                break
        else:
            groups.append((values, same))
    return [members for _, members in groups]


def sort_study(path: Path, key: str, slices: list[Slice]) -> Study:
    """The stacks among the slices of one study."""
    sizes = Counter(item.series.uid for item in slices)
    flaws = {item: item.series.flaw or _geometry_flaw(item) for item in slices}
    flawed = [item for item in slices if flaws[item]]
    sound = _without_copies(path, [item for item in slices if not flaws[item]], sizes)
    stacks, ignored, strays = [], set(), []
    # Some anonymisers give every file a series UID of its own.
    for series in group(
        sound + flawed, lambda s: (s.series.number, sizes[s.series.uid] > 1 and s.series.uid)
    ):
        usable = [item for item in series if not flaws[item]]
        parts = [stack for part in parallel(usable) for stack in _separate(Stack(part))]
        found = [_once(path, stack) for stack in parts if len(stack.levels) > 1]
        stacks += found
        if not found:
            strays += usable
            ignored.add((series[0].series.number, flaws[series[0]] or "a single slice"))
    stacks.sort(key=lambda s: (s.first.series.number, s.first.series.uid, -len(s.slices)))
    for same in group(stacks, lambda stack: stack.first.series.number):
        for index, stack in enumerate(same, 1):
            stack.name = f"{stack.first.series.number}" + f"_{index}" * (len(same) > 1)
    largest = max(((item.order.frame + 1, *item.shape) for item in slices), key=prod)
    members = [item.member for item in slices]
    return Study(key, stacks, sorted(ignored), strays, members, largest)


def _geometry_flaw(item: Slice) -> str | None:
    if (len(item.position), len(item.orientation), len(item.spacing)) != (3, 6, 2):
        return "pictures without position, orientation or pixel spacing"
    a, b, c, d, e, f = item.orientation
    errors = a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, a * d + b * e + c * f
    if min(item.spacing) <= 0 or max(map(abs, errors)) > 0.04:
        return "pictures with an invalid orientation or pixel spacing"
    return None


def _without_copies(path: Path, slices: list[Slice], sizes: Counter[str]) -> list[Slice]:
    """Drop files that were exported twice. A copy that got new UIDs is known by its pixels."""
    kept = []
    for same in group(slices, _apart_from_uids):
        # Of a series and its copy, the same one must be kept at every position.
        same.sort(key=lambda item: (-sizes[item.series.uid], item.series.uid))
        same = [copies[0] for copies in group(same, lambda s: (s.series.uid, s.uid or s))]
        kept += same[:1] if _are_alike(path, same) else same
    return kept


def _apart_from_uids(s: Slice) -> Hashable:
    return s.position, s.order, s.shape, s.series.description, s.contrast, reconstruction_of(s)


def reconstruction_of(item: Slice) -> Hashable:
    """What differs between images that may share a series and a position, but are not alike."""
    return item.kernel, item.thickness, item.original, item.kvp, item.spectral


def _once(path: Path, stack: Stack) -> Stack:
    """A series that was sent again under new numbers repeats itself, but is no time series."""
    if stack.repeats > 1 and all(_are_alike(path, level) for level in stack.levels):
        return Stack([level[0] for level in stack.levels])
    return stack


def _are_alike(path: Path, slices: list[Slice]) -> bool:
    """Whether the slices were acquired at the same moment, and have the same pixels."""
    if len({item.order[:4] for item in slices}) > 1:
        return False
    try:
        return all(np.array_equal(*read_slices(path, [slices[0], item])) for item in slices[1:])
    except InputError:  # a damaged file matters only if its series is chosen
        return False


def _separate(stack: Stack) -> list[Stack]:
    """Split reconstructions that share a series and a region; never interleave them."""
    twice = max(map(len, stack.levels)) == 2
    parts = [
        Stack(part)
        for part in group(stack.slices, lambda s: (reconstruction_of(s), twice and s.contrast))
    ]
    for one, other in combinations([part.heights for part in parts if len(part.levels) > 1], 2):
        shared = min(one[-1], other[-1]) - max(one[0], other[0])
        if shared > 0.5 * min(np.ptp(one), np.ptp(other)):
            return parts
    return [stack]
