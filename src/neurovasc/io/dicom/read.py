"""From a DICOM export to one scan or one time series."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.image import Image, MisplacedSlices, TimeSeries
from neurovasc.io.dicom.choose import choose_stacks, known_kernel
from neurovasc.io.dicom.files import split_key
from neurovasc.io.dicom.header import Damage, Slice
from neurovasc.io.dicom.pixels import damaged, is_packed, read_slices
from neurovasc.io.dicom.stacks import Stack, Study
from neurovasc.io.dicom.studies import find_studies
from neurovasc.io.dicom.time_points import (
    exposures_of,
    find_time_series,
    is_left_over,
    left_out,
    order_in_time,
    times_of,
)
from neurovasc.io.hounsfield import check_values
from neurovasc.io.limits import check_size
from neurovasc.io.misplaced import as_itk_stacks
from neurovasc.io.recycling import Recycler
from neurovasc.io.stacking import lay_out


def open_dicom_scan(path: Path, series: str | int | None = None) -> TimeSeries:
    """The chosen 3D series, as one time point that has yet to be loaded."""
    study, wanted = select_series(path, series)
    return open_stack(path, study, pick_scan(path, study, wanted))


def open_dicom_time_series(path: Path, series: str | int | None = None) -> TimeSeries:
    """The chosen time series, with the exposures and times of its headers."""
    study, wanted = select_series(path, series)
    return open_stacks(path, study, pick_time_series(path, study, wanted))


def pick_scan(path: Path, study: Study, wanted: list[Stack] | None = None) -> list[Stack]:
    """The best 3D stack of the study, or of those that the user named; then its equals."""
    _require_stacks(path, study)
    stacks = wanted or study.stacks
    if still := [stack for stack in _still(study) if stack in stacks]:
        return choose_stacks(path, still)
    raise InputError(
        f"{path}: series {stacks[0].first.series.number} is a 4D scan, in which each position was "
        "scanned more than once, and a 3D scan is needed. Give a non-contrast CT; "
        "`neurovasc vessels` takes 4D scans."
    )


def _still(study: Study) -> list[Stack]:
    """The stacks that belong to no time series."""
    dynamic = {stack for found in find_time_series(study.stacks) for stack in found}
    return [stack for stack in study.stacks if stack not in dynamic]


def pick_time_series(path: Path, study: Study, wanted: list[Stack] | None = None) -> list[Stack]:
    """The stacks of the best time series: not spectral, original, thinnest, with most slices."""
    _require_stacks(path, study)
    found = [
        stacks
        for stacks in find_time_series(study.stacks)
        if wanted is None or set(stacks) & set(wanted)
    ]
    if not found:
        raise InputError(
            f"{path}: this is a 3D scan, and a 4D scan with several time points is needed. "
            "Export the whole CT perfusion or 4D CTA series."
        )
    best = min(
        found,
        key=lambda stacks: (
            stacks[0].first.spectral is not None,
            not stacks[0].first.original,
            np.median(np.diff(stacks[0].heights)).round(2),
            -sum(len(stack.slices) for stack in stacks),
            known_kernel(stacks[0].first.kernel)[1],
        ),
    )
    if any(is_left_over(item, best[0]) for item in study.strays):
        raise InputError(
            f"{path}: series {best[0].first.series.number} has an incomplete time point of one "
            "slice. Export whole time points."
        )
    return best


def open_stack(path: Path, study: Study, equals: list[Stack]) -> TimeSeries:
    """The first of what `pick_scan` gives. Where slabs overlap, the later one's slice is kept."""
    stack, *earlier = equals
    _check(path, [stack])
    scan = _assemble(path, study, stack, [_latest(stack)])
    note = (
        f"Series {_names(earlier)} is as fit as series {stack.name}, which was used as the later "
        "or fuller one: a repeat mostly replaces a scan with motion. `--series` takes another."
    )
    source = replace(
        scan.source,
        series=stack.name,
        contrast=stack.contrast,
        other_series=tuple(other.name for other in _still(study) if other is not stack),
        notes=(note,) if earlier else (),
    )
    return replace(scan, source=source)


def _latest(stack: Stack) -> list[Slice]:
    return [max(level, key=lambda s: [v or 0 for v in s.order]) for level in stack.levels]


def source_slices(path: Path, series: str | int | None, scan: Image | TimeSeries) -> list[Slice]:
    """The slices behind a scan that was read with this ``series``; in 4D, its first time point."""
    study, wanted = select_series(path, series)
    if isinstance(scan, TimeSeries):
        return list(order_in_time(path, pick_time_series(path, study, wanted))[0])
    return _latest(next(stack for stack in study.stacks if stack.name == scan.source.series))


def open_stacks(path: Path, study: Study, stacks: list[Stack]) -> TimeSeries:
    """The stacks of a time series."""
    _check(path, stacks)
    volumes = order_in_time(path, stacks)
    name = str(stacks[0].first.series.number)
    result = _assemble(path, study, stacks[0], volumes)
    if result.source.gaps:
        low, high = result.source.gaps[0]
        raise InputError(
            f"{path}: series {name} has a slice missing between the positions {low:.1f} and "
            f"{high:.1f} mm, or two table positions. Export the whole series again."
        )
    unused = left_out(study.stacks, stacks)
    note = (
        f"Series {_names(unused)} lies on the same grid, but is not among the {len(volumes)} time "
        "points: its time or its protocol is that of another scan or reconstruction."
    )
    contrast, notes = any(stack.contrast for stack in stacks), (note,) if unused else ()
    source = replace(result.source, series=name, contrast=contrast, notes=notes)
    return replace(result, exposures=exposures_of(volumes), times=times_of(volumes), source=source)


def _names(stacks: list[Stack]) -> str:
    return ", ".join(stack.name for stack in stacks)


def _check(path: Path, stacks: list[Stack]) -> None:
    for stack in stacks:
        check_size(path, (len(stack.levels), *stack.first.shape))
        if stack.damaged:
            raise damaged(path, stack.damaged)


def _assemble(
    path: Path, study: Study, stack: Stack, volumes: Sequence[Sequence[Slice]]
) -> TimeSeries:
    corners = np.array([item.position for item in volumes[0]])
    layout = lay_out(path, corners, stack.pixel, stack.first.shape)
    check_size(path, layout.grid.shape, len(volumes))
    source = replace(
        layout.source,
        kernel=known_kernel(volumes[0][0].kernel)[0],
        kvp=volumes[0][0].kvp,
        slice_thickness=min((s.thickness for s in volumes[0] if s.thickness), default=None),
        thicknesses=tuple(item.thickness or 0.0 for item in volumes[0]),
        spectral=stack.first.spectral,
    )

    recycler = Recycler((len(corners), *stack.first.shape), np.int16)

    def load(index: int) -> np.ndarray:
        array = read_slices(path, volumes[index], recycler.empty())
        check_values(path, array, layout.grid)
        return layout.apply(array)

    grid = replace(layout.grid, misplaced=_misplaced(study, stack))
    return TimeSeries(grid, len(volumes), load, source=source, compressed=is_packed(stack.first))


def _misplaced(study: Study, stack: Stack) -> tuple[MisplacedSlices, ...]:
    """Where ITK puts each stack in the frame, since a mask may have been drawn on any of them."""
    frame = stack.first.series.frame_of_reference
    found: dict[tuple, list[MisplacedSlices]] = {}
    for each in [stack, *study.stacks]:
        if each.first.series.frame_of_reference == frame:
            corners = tuple(level[0].position for level in each.levels)
            key = corners, each.first.orientation, each.first.spacing, each.first.shape
            if key not in found:
                found[key] = as_itk_stacks(np.array(corners), each.pixel, each.first.shape)
    return tuple(slices for both in found.values() for slices in both)


def with_scans(path: Path, studies: list[Study], damages: list[Damage]) -> list[Study]:
    """The studies that hold more than stray pictures; stops if there is no DICOM image at all."""
    if damages and not any(study.stacks for study in studies):
        for study in studies:  # a header that claims too much is no mere truncation
            check_size(path, study.largest)
        raise damaged(path, damages[0].member)
    if not studies:
        raise InputError(
            f"{path}: no DICOM images were found. Give a NIfTI, NRRD or MetaImage file, or DICOM "
            "in a folder or zip; unpack any other archive, or run `neurovasc inspect` on a cohort."
        )
    found = [study for study in studies if study.stacks or len(study.members) > 2]
    if not found and sum(len(study.strays) for study in studies) > 2:
        raise InputError(
            f"{path}: each slice claims a study or a patient of its own, so none form a scan. "
            "Anonymise again, with one patient id and one study UID for the whole study."
        )
    return found or studies[:1]


def select_series(path: Path, series: str | int | None) -> tuple[Study, list[Stack] | None]:
    """The study, and the stacks that ``series`` names.

    That is a number or a UID. `inspect` may put a study's key in front (``s1a2b3c4d5e-2``), and
    join the series for both methods (``2+8``).
    """
    key, name = split_key(series)
    studies = with_scans(path, *find_studies(path, key))
    if key and studies[0].key != key:
        raise InputError(
            f"{path}: the study that the series column names is not here. "
            "Draft the table again with `neurovasc inspect`."
        )
    by_uid = [s for s in studies if name and any(t.first.series.uid == name for t in s.stacks)]
    if len(studies := by_uid or studies) > 1:
        raise InputError(
            f"{path}: it holds {len(studies)} studies, of one or several patients, and one is "
            "needed. Run `neurovasc inspect` on it with `-o cohort.csv`, and give that table."
        )
    study = studies[0]
    if not name:
        return study, None
    names = set(name.split("+"))
    wanted = [
        stack
        for stack in study.stacks
        if names & {stack.name, str(stack.first.series.number), stack.first.series.uid}
    ]
    if not wanted:
        flaw = next((flaw for number, flaw in study.ignored if str(number) == name), None)
        usable = ", ".join(dict.fromkeys(str(s.first.series.number) for s in study.stacks))
        asked = f"series {name}" if re.fullmatch(r"[\d_]{1,9}", name) else "the series asked for"
        raise InputError(
            f"{path}: {asked} is {flaw or 'not here'}. The CT series are: {usable or 'none'}; "
            "`neurovasc inspect` describes them."
        )
    return study, wanted


def _require_stacks(path: Path, study: Study) -> None:
    if not study.stacks:
        found = "; ".join(f"series {number} is {flaw}" for number, flaw in study.ignored[:6])
        raise InputError(
            f"{path}: it holds no CT scan: {found}. "
            "Give the folder or zip with all slices of the original CT series."
        )
