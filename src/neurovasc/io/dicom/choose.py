"""The rule that picks one series of a study for the calcium method."""

import re
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.io.dicom.skull_base import covers, find_skull_base
from neurovasc.io.dicom.stacks import Stack, group

_WITH_CONTRAST = re.compile(
    r"\b(cta|ctv|ce|cect|km|angio\w*|arterial|venous|contrast)\b|\+ ?c\b|\bc\+"
)
_WITHOUT = re.compile(r"\b(non?|pre|without|wo|w/o|ohne|sans|nativ\w*|plain|unenhanced)\b")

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


def choose_stack(path: Path, stacks: list[Stack]) -> Stack:
    """The best stack: no contrast, over the skull base, original, axial; then thinnest, softest."""
    least = min(map(_contrast, stacks))
    stacks = sorted((stack for stack in stacks if _contrast(stack) == least), key=_rank)
    if len(stacks) == 1:
        return stacks[0]
    frames = group(stacks, lambda stack: stack.first.series.frame_of_reference)
    bases = [_skull_base(path, frame) for frame in frames]
    doubt: dict[Stack, int] = {}
    for frame, base in zip(frames, bases, strict=True):
        for stack in frame:
            if base is not None:
                doubt[stack] = 0 if covers(stack, base) else 2
            else:  # anonymisers give each series a frame of its own, and leave the positions
                doubt[stack] = not any(b is not None and covers(stack, b) for b in bases)
    return min(stacks, key=lambda stack: (doubt[stack], _is_short(stack)))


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


def _contrast(stack: Stack) -> int:
    """2 if the header records contrast, 1 if only the series' name hints at it, else 0."""
    words = stack.first.series.description.replace("_", " ")
    return (
        2
        if stack.contrast
        else int(bool(_WITH_CONTRAST.search(words)) > bool(_WITHOUT.search(words)))
    )


def _rank(stack: Stack) -> tuple[bool, bool, float, float, int]:
    step = float(np.median(np.diff(stack.heights)))
    thickness = float(np.median([item.thickness or 0 for item in stack.slices]))
    return (
        not stack.first.original,
        not stack.axial,
        round(max(step, thickness), 2),
        known_kernel(stack.first.kernel)[1],
        -len(stack.levels),
    )
