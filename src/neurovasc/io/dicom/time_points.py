"""Find the time series in a study, and put its slices in order of time."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.io.dicom.attributes import seconds_since
from neurovasc.io.dicom.header import Slice
from neurovasc.io.dicom.stacks import Stack, group, parallel, reconstruction_of

# After a pause this long come late time points, or another injection.
_PAUSE_S = 150
# A scan that comes this long after the last time point is no part of the series.
_LATEST_S = 600


def find_time_series(stacks: list[Stack]) -> list[list[Stack]]:
    """The groups of stacks that are time series, whether each has one time point or many."""
    owner = {stack.first: stack for stack in stacks}
    found = []
    for firsts in parallel(list(owner)):
        for alike in group(firsts, _protocol):
            for burst in _join_late_points(_bursts([owner[first] for first in alike])):
                found += _series_in(burst)
    return found


def is_left_over(item: Slice, stack: Stack) -> bool:
    """Whether a slice that formed no stack is what remains of a time point like ``stack``."""
    there = any(item.position == level[0].position for level in stack.levels)
    return (
        there and item.spacing == stack.first.spacing and _protocol(item) == _protocol(stack.first)
    )


def _protocol(item: Slice) -> tuple:
    # Descriptions of time points may differ in their number or time.
    words = re.sub(r"[\W\d_]+", "", item.series.description.lower())
    return reconstruction_of(item), words


def _bursts(stacks: list[Stack]) -> list[list[Stack]]:
    start = stacks[0].first.order.acquired
    times = {
        stack: [seconds_since(s.order.acquired, start) for s in stack.slices] for stack in stacks
    }
    bursts: list[list[Stack]] = []
    end = -np.inf
    for stack in sorted(stacks, key=lambda stack: min(times[stack])):
        if min(times[stack]) > end + _PAUSE_S:
            bursts.append([])
        bursts[-1].append(stack)
        end = max(end, *times[stack])
    return bursts


def _join_late_points(bursts: list[list[Stack]]) -> list[list[Stack]]:
    """Join to a time series the few time points that follow it after a pause.

    Another injection shows by being scanned about as often as the first.
    """
    joined = bursts[:1]
    for burst in bursts[1:]:
        before = joined[-1]
        last = [item.order.acquired for item in before[-1].slices]
        pause = min(seconds_since(burst[0].first.order.acquired, clock) for clock in last)
        counts = [sum(stack.repeats for stack in stacks) for stacks in (before, burst)]
        is_late = (
            pause < _LATEST_S
            and 2 * counts[1] < counts[0]
            and all(_same_place(stack, before[0]) for stack in burst)
            and _series_in(before)
        )
        if is_late:
            joined[-1] = before + burst
        else:
            joined.append(burst)
    return joined


def left_out(stacks: list[Stack], chosen: list[Stack]) -> list[Stack]:
    """The stacks that could pass for further time points of the ``chosen`` ones."""
    first = chosen[0].first
    return [
        stack
        for stack in stacks
        if stack not in chosen
        and (stack.first.kernel, stack.first.thickness) == (first.kernel, first.thickness)
        and len(parallel([stack.first, first])) == 1
        and _same_place(stack, chosen[0])
    ]


def _series_in(stacks: list[Stack]) -> list[list[Stack]]:
    repeated = [stack for stack in stacks if stack.repeats > 1]
    if repeated:
        # Two reconstructions of one acquisition start at the same moment, and stay apart.
        starts = {_start(stack) for stack in stacks}
        if len(starts) < len(stacks):
            return [[stack] for stack in repeated]
        return [[s for s in stacks if s.repeats > 1 or any(_same_place(s, r) for r in repeated)]]
    # A scan that was repeated once, or reconstructed a few times, is not a time series.
    most = max(sum(_same_place(one, other) for other in stacks) for one in stacks)
    timed = len({_start(stack) for stack in stacks}) > 2
    if most < (3 if timed else 5):
        return []
    return _reconstructions(stacks) if timed else [stacks]


def _reconstructions(stacks: list[Stack]) -> list[list[Stack]]:
    """Tell apart time points that were reconstructed or exported more than once.

    Twins start at the same moment in the same place. So do time points under a coarse clock, but
    then the series numbers run through time only once.
    """
    zero = stacks[0].first.order.acquired
    twins = group(stacks, lambda stack: (_start(stack), round(stack.heights[0])))
    twins.sort(
        key=lambda same: (seconds_since(same[0].first.order.acquired, zero), _start(same[0]))
    )
    numbers = [stack.first.series.number for same in twins for stack in same]
    if numbers == sorted(numbers):
        return [stacks]
    most = max(map(len, twins))
    return [[same[index] for same in twins if index < len(same)] for index in range(most)]


def _start(stack: Stack) -> tuple[float, ...]:
    return tuple(min(item.order[field] or 0 for item in stack.slices) for field in range(3))


def _same_place(one: Stack, other: Stack) -> bool:
    return len(one.heights) == len(other.heights) and abs(one.heights[0] - other.heights[0]) < 0.11


def order_in_time(path: Path, stacks: list[Stack]) -> list[tuple[Slice, ...]]:
    """The slices of each time point, in order along the normal."""
    levels = Stack([item for stack in stacks for item in stack.slices]).levels
    name = f"{path}: series {stacks[0].first.series.number}"
    counts = [len(level) for level in levels]
    shuttle = InputError(
        f"{name} moves between table positions (shuttle mode), so no time point covers the whole "
        "volume. Export one table position, or volumes that the scanner has put together."
    )
    if min(counts) != max(counts):
        raise InputError(
            f"{name} has an incomplete time point, or several table positions (shuttle mode): "
            f"some positions were scanned {max(counts)} times and others {min(counts)}. "
            "Export whole time points of one table position."
        )
    zero = levels[0][0].order

    def moment(item: Slice) -> tuple[float, ...]:
        order = item.order._replace(
            acquired=seconds_since(item.order.acquired, zero.acquired),
            content=seconds_since(item.order.content, zero.content),
        )
        return tuple(value or 0 for value in order)

    ordered = []
    for level in levels:
        moments = {moment(item): item for item in level}
        if len(moments) < len(level):
            raise InputError(
                f"{name} has no times or numbers that put its time points in order. "
                "Export it again with the acquisition times kept."
            )
        ordered.append([moments[key] for key in sorted(moments)])
    volumes = list(zip(*ordered, strict=True))

    owner = {item: stack for stack in stacks for item in stack.slices}
    times = np.array([[seconds_since(s.order.acquired, zero.acquired) for s in v] for v in volumes])
    numbers = np.array([[item.order.acquisition or 0 for item in volume] for volume in volumes])
    mixed = any(len({owner[item] for item in volume}) > 1 for volume in volumes)
    if mixed or _alternates(times if np.ptp(times) else numbers):
        raise shuttle
    places = np.array([[item.position for item in volume] for volume in volumes])
    if np.abs(places - places[0]).max() > 0.5 * min(levels[0][0].spacing):
        raise InputError(
            f"{name} has time points with different fields of view. "
            "Reconstruct them all with the same centre."
        )
    return volumes


def _alternates(times: np.ndarray) -> bool:
    """Whether the same two groups of slices were scanned in turn. One row is a time point."""
    period = np.median(np.diff(times.mean(axis=1)))
    jumps = np.diff(np.sort(times, axis=1), axis=1).max(axis=1)
    spread = np.ptp(times, axis=1)
    late = times > (times.min(axis=1) + spread / 2)[:, None]
    apart = (jumps > 0.2 * period) & (jumps > 0.6 * spread)
    return bool(period > 0 and apart.mean() > 0.75 and (late == late[0]).all(axis=1).mean() > 0.75)


def exposures_of(volumes: list[tuple[Slice, ...]]) -> tuple[float, ...] | None:
    """Each time point's mean exposure, all from one attribute so that they compare."""
    for way in range(2):
        values = np.array([[item.exposures[way] or 0 for item in volume] for volume in volumes])
        if (values > 0).all():
            return tuple(values.mean(axis=1).tolist())
    return None


def times_of(volumes: list[tuple[Slice, ...]]) -> tuple[float, ...] | None:
    """Seconds since the first time point, if the acquisition times tell them apart."""
    start = volumes[0][0].order.acquired
    times = [
        float(np.mean([seconds_since(item.order.acquired, start) for item in v])) for v in volumes
    ]
    if all(later > earlier for earlier, later in pairwise(times)):
        return tuple(round(time - times[0], 6) for time in times)
    return None
