"""The rule that picks one series of a study for the calcium method."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import CONVENTIONAL
from neurovasc.io.dicom.attributes import seconds_since
from neurovasc.io.dicom.kinds import Contrast, contrast_in_name
from neurovasc.io.dicom.skull_base import covers, find_skull_base
from neurovasc.io.dicom.stacks import Stack, group

# Series that start within this many seconds are reconstructions of one acquisition.
_SAME_ACQUISITION_S = 20
# A repeat replaces a scan only if it is at least this share as long.
_FULL_REPEAT = 0.75

# Only the order within one maker matters. The scale is that of Siemens' numbers.
_SHARPNESS = {
    **{"SOFT": 20, "STANDARD": 35, "STD": 35, "STND": 35, "DETAIL": 45, "CHEST": 50},
    **{"LUNG": 65, "BONE": 70, "BONEPLUS": 75, "EDGE": 80, "ULTRA": 85, "SHARP": 70},
    **{"SMOOTH": 20, "BRAIN": 30, "MEDIUM": 45},
    **{"A": 20, "B": 35, "C": 45, "D": 70, "E": 75, "L": 65, "UA": 20, "UB": 30, "UC": 40},
    **{"EB": 35, "EC": 45, "YA": 60, "YB": 65, "YC": 70, "YD": 75, "YE": 80, "YF": 85},
}


def known_kernel(text: str) -> tuple[str | None, float]:
    """A kernel's name, if it is a maker's and so no free text, and a sharpness to rank it by."""
    name = text.split("\\")[0].strip()
    if canon := re.fullmatch(r"FC(\d\d)(-H)?", name):
        number = int(canon[1])
        sharp = number // 10 in (3, 5, 8)  # bone, lung and inner ear
        return name, (70 if sharp else 30) + number % 10
    if siemens := re.fullmatch(r"[BCDHIJQSTU][a-z]?(\d\d)[a-z]{0,2}", name):
        return name, int(siemens[1])
    word = re.sub(r"[ +#2]", "", name.upper())
    return (name, _SHARPNESS[word]) if word in _SHARPNESS else (None, 50)


def choose_stacks(path: Path, stacks: list[Stack]) -> list[Stack]:
    """The best stack, followed by any that are as good but were scanned earlier.

    The best is conventional, without contrast, over the skull base, original and axial; then the
    thinnest and the softest.
    """
    stacks = _without_contrast(_least(stacks, lambda stack: stack.spectrum != CONVENTIONAL))
    if len(stacks) > 1:
        doubt = _doubts_of_cover(path, sorted(stacks, key=_rank))
        stacks = _least(stacks, lambda stack: (doubt[stack], _is_short(stack), _rank(stack)))
    longest = max(np.ptp(stack.heights) for stack in stacks)
    stacks = [stack for stack in stacks if np.ptp(stack.heights) >= _FULL_REPEAT * longest]
    starts = _starts(stacks)
    latest = max(starts.values())

    def lateness(stack: Stack) -> tuple[float, ...]:
        # Of one acquisition's reconstructions, the fullest counts as the last.
        order, is_last = stack.first.order, latest - starts[stack] < _SAME_ACQUISITION_S
        fullness = len(stack.levels) if order.acquired else 0
        return is_last, fullness, starts[stack], order.series, order.acquisition or 0

    return sorted(stacks, key=lateness, reverse=True)


def _least(stacks: list[Stack], key: Callable[[Stack], Any]) -> list[Stack]:
    values = [key(stack) for stack in stacks]
    least = min(values)
    return [stack for stack, value in zip(stacks, values, strict=True) if value == least]


def _starts(stacks: list[Stack]) -> dict[Stack, float]:
    """When each was begun, in seconds from a common moment; all 0 unless all have a time."""
    clocks = [stack.first.order.acquired for stack in stacks]
    if None in clocks:
        return dict.fromkeys(stacks, 0.0)
    return {
        stack: min(seconds_since(item.order.acquired, clocks[0]) for item in stack.slices)
        for stack in stacks
    }


def _without_contrast(stacks: list[Stack]) -> list[Stack]:
    """Those with the fewest signs of contrast; of these, those scanned before it was given."""
    signs, starts = {stack: _signs_of_contrast(stack) for stack in stacks}, _starts(stacks)
    best = _least(stacks, signs.get)
    first = min(starts[stack] for stack in best)
    # Scanners copy the agent to all series, or leave it out of some that have it in their blood.
    injections = [
        starts[stack] - _SAME_ACQUISITION_S
        for stack in stacks
        if signs[stack] >= Contrast.RECORDED and starts[stack] > first + _SAME_ACQUISITION_S
    ]
    return [stack for stack in best if starts[stack] < min(injections, default=np.inf)]


def _signs_of_contrast(stack: Stack) -> int:
    """From 0 for none. The name is typed for the series, and so weighs more than the attributes."""
    recorded = max(item.contrast for item in stack.slices)
    named = contrast_in_name(stack.first.series.description)
    return recorded + 3 if named else recorded if named is None else max(recorded - 1, 0)


def _doubts_of_cover(path: Path, stacks: list[Stack]) -> dict[Stack, int]:
    """0 for a stack that covers the skull base, 2 for one that does not, and 1 if unknown."""
    frames = group(stacks, lambda stack: stack.first.series.frame_of_reference)
    bases = [_skull_base(path, frame) for frame in frames]
    doubt: dict[Stack, int] = {}
    for frame, base in zip(frames, bases, strict=True):
        for stack in frame:
            if base is not None:
                doubt[stack] = 0 if covers(stack, base) else 2
            else:  # anonymisers give each series a frame of its own, and leave the positions
                doubt[stack] = not any(b is not None and covers(stack, b) for b in bases)
    return doubt


def _skull_base(path: Path, stacks: list[Stack]) -> np.ndarray | None:
    for stack in sorted(stacks, key=lambda stack: -np.ptp(stack.heights)):
        try:
            if stack.axial and (base := find_skull_base(path, stack)) is not None:
                return base
        except InputError:  # a damaged series matters only if it is chosen
            continue
    return None


def _is_short(stack: Stack) -> bool:
    """Too short to hold the siphons, wherever it lies."""
    return bool(np.ptp(stack.heights) < 15)


def _rank(stack: Stack) -> tuple[float, ...]:
    step = float(np.median(np.diff(stack.heights)))
    thickness = float(np.median([item.thickness or 0 for item in stack.slices]))
    return (
        _strangeness(stack.spectrum),
        not stack.first.original,
        not stack.axial,
        round(max(step, thickness), 2),
        known_kernel(stack.first.kernel)[1],
        abs((stack.first.kvp or 120) - 120),
    )


def _strangeness(spectrum: str) -> float:
    """Roughly how far calcium's HU are from those at 120 kVp, which resembles 70 keV."""
    number, _, unit = spectrum.partition(" ")
    if unit in ("keV", "kVp"):
        return abs(float(number) - 70) if unit == "keV" else (120 - float(number)) / 3
    return 0 if spectrum == CONVENTIONAL else np.inf
