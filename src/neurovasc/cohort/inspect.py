"""Say what an input holds and which method can use it, and draft a cohort table from it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.cohort.survey import Finding, examine, survey, without_path
from neurovasc.errors import InputError
from neurovasc.image import TimeSeries
from neurovasc.io.dicom.choose import known_kernel
from neurovasc.io.dicom.stacks import Stack, Study
from neurovasc.io.dicom.time_points import find_time_series
from neurovasc.io.formats import open_volume
from neurovasc.io.mask import check_place
from neurovasc.methods import METHODS
from neurovasc.progress import track
from neurovasc.tables.cohort import is_table, read_cohort

_CAVEAT = "Anatomy is judged only when a method runs, so it may still refuse a scan."


@dataclass(frozen=True, eq=False)
class Inspection:
    """The report on an input, and the cohort table drafted from it."""

    #: Plain text, without paths or anything that identifies a patient.
    summary: str
    #: The draft cohort table, one row a study; None when the input was a table.
    table: pd.DataFrame | None
    #: Whether a method can use something here; for a table, whether all its rows passed.
    usable: bool


def inspect_input(path: str | Path) -> Inspection:
    """Inspect one scan, a folder or zip of many, or every row of a cohort table.

    Many scans are judged from their headers; of a single one the voxels are checked too.
    """
    path = Path(path).absolute()
    if is_table(path):
        return _check_table(path)
    findings = survey(path)
    digits = max(3, len(str(len(findings))))
    named = {f"scan{number:0{digits}}": found for number, found in enumerate(findings, 1)}
    if len(findings) == 1:
        _check_voxels(findings[0])
        lines = _describe(findings[0])
    else:
        lines = [f"{len(findings)} studies or image files."]
        for name, found in named.items():
            lines += ["", name, *(f"  {line}" for line in _describe(found))]
        counts = Counter(method for found in findings for method in found.methods)
        lines += ["", *(f"{m} can use {counts[m]} of {len(findings)}." for m in METHODS)]
    table = pd.DataFrame([_draft_row(name, found) for name, found in named.items()])
    usable = any(found.methods for found in findings)
    return Inspection("\n".join(lines + [_CAVEAT] * usable), table, usable)


def _check_voxels(found: Finding) -> None:
    for method, scan in found.scans.items():
        try:
            scan.load(0)
        except InputError as error:
            found.problems[method] = without_path(error, found.path)


def _describe(found: Finding) -> list[str]:
    lines = _list_series(found.study) if found.study else []
    for method in METHODS:
        problem = found.problems.get(method)
        lines.append(f"{method}: no: {problem}" if problem else f"{method}: yes")
        if method in found.scans:
            lines += [f"  {line}" for line in _describe_scan(found.scans[method])]
    return lines


def _list_series(study: Study) -> list[str]:
    dynamic = find_time_series(study.stacks)
    taken = {stack for stacks in dynamic for stack in stacks}
    entries = dynamic + [[stack] for stack in study.stacks if stack not in taken]
    lines = [(stacks[0].first.series.number, _describe_stacks(stacks)) for stacks in entries]
    lines += [(number, f"series {number}: ignored: {flaw}") for number, flaw in study.ignored]
    return [line for _, line in sorted(lines)]


def _describe_stacks(stacks: list[Stack]) -> str:
    stack, count = stacks[0], sum(stack.repeats for stack in stacks)
    kernel = known_kernel(stack.first.kernel)[0]
    facts = [
        f"{len(stack.levels)} slices over {np.ptp(stack.heights):.0f} mm",
        f"{count} time points" * (count > 1),
        f"{stack.first.thickness:g} mm thick" if stack.first.thickness else "",
        f"kernel {kernel}" if kernel else "",
        "original" if stack.first.original else "derived",
        "axial" if stack.axial else "not axial",
        "with contrast" * stack.contrast,
    ]
    return f"series {stack.name}: " + ", ".join(filter(None, facts))


def _describe_scan(scan: TimeSeries) -> list[str]:
    source = scan.source
    lines = [
        f"series {source.series}: " * bool(source.series)
        + "{} voxels of {} mm".format(*_size(scan))
    ]
    if source.corrected:
        steps = np.diff(source.positions)
        spread = " to ".join(dict.fromkeys(f"{step:.2f}" for step in (steps.min(), steps.max())))
        lines.append(
            f"corrected for a tilt of {source.tilt_degrees:g} degrees and steps of {spread} mm"
        )
    else:
        lines.append("no tilt, even steps")
    lines += [
        f"a slice is missing from {low:.1f} to {high:.1f} mm: icac stops if the siphons lie there"
        for low, high in source.gaps
    ]
    if scan.count > 1:
        lines.append(
            f"{scan.count} time points" + (f" in {scan.times[-1]:g} s" if scan.times else "")
        )
        if scan.exposures:
            lines.append("exposures " + ", ".join(f"{value:g}" for value in scan.exposures))
    return lines


def _size(scan: TimeSeries) -> tuple[str, str]:
    shape, spacing = scan.grid.shape[::-1], scan.grid.spacing[::-1]
    return " x ".join(map(str, shape)), " x ".join(f"{step:.3g}" for step in spacing)


def _draft_row(name: str, found: Finding) -> dict[str, Any]:
    scan = next(iter([found.scans[method] for method in [*found.methods, *found.scans]]), None)
    size, spacing = _size(scan) if scan else ("", "")
    return {
        "id": name,
        "scan": found.path,
        "series": found.series,
        "usable_for": " ".join(found.methods),
        "voxels": size,
        "spacing_mm": spacing,
        "tilt_degrees": scan.source.tilt_degrees if scan else None,
        "note": "" if found.methods else _why_not(found),
    }


def _why_not(found: Finding) -> str:
    """The problem of the method that the scan was meant for, as far as that can be told."""
    problems = [found.problems[method] for method in found.scans or METHODS]
    telling = [
        text for text in problems if "scan is needed" not in text and "points is needed" not in text
    ]
    return " ".join(dict.fromkeys(telling or problems))


def _check_table(path: Path) -> Inspection:
    table = read_cohort(path)
    lines, failed, counts = [], 0, Counter[str]()
    for row in track(table.to_dict("records"), "rows"):
        methods, problems, notes = _check_row(row)
        counts.update(methods)
        failed += bool(problems)
        verdict = (
            "FAILS: " + " ".join(problems)
            if problems
            else "ok" + f" for {' and '.join(methods)}" * bool(methods)
        )
        lines.append(f"{row['id']}: " + "; ".join([verdict, *notes]))
    lines += ["", f"{len(table) - failed} of {len(table)} rows pass, judged from their headers."]
    if "scan" in table:
        lines += [*(f"{method} can use {counts[method]}." for method in METHODS), _CAVEAT]
    return Inspection("\n".join(lines), None, not failed)


def _check_row(row: dict[str, Any]) -> tuple[list[str], list[str], list[str]]:
    """The methods that can use the row, its problems, and remarks."""
    methods, problems, notes, grid = [], [], [], None
    if row.get("scan"):
        found = examine(row["scan"], row)
        methods = found.methods
        problems += [] if methods else [f"scan: {_why_not(found)}"]
        # A study may hold a scan for each method, and then a mask may belong to either.
        grid = found.scans[methods[0]].grid if len(methods) == 1 else None
        if any(scan.source.gaps for scan in found.scans.values()):
            notes.append("a slice is missing, and icac stops if that is at the siphons")
    elif "scan" in row:
        problems.append("scan: the cell is empty.")
    for column, cell in row.items():
        if column != "scan" and isinstance(cell, Path):
            try:
                own = open_volume(cell).grid
                if grid is not None:
                    check_place(cell, own, grid)
            except InputError as error:
                problems.append(f"{column}: {without_path(error, cell)}")
    return methods, problems, notes
