"""Say what an input holds and which method can use it, and draft a cohort table from it."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.cohort.link import Link
from neurovasc.cohort.survey import Finding, examine, survey, without_path
from neurovasc.errors import InputError
from neurovasc.image import TimeSeries
from neurovasc.io.dicom.choose import known_kernel
from neurovasc.io.dicom.kinds import contrast_in_name
from neurovasc.io.dicom.read import select_series
from neurovasc.io.dicom.stacks import Stack, Study
from neurovasc.io.dicom.time_points import find_time_series
from neurovasc.io.dicom_masks import from_dicom, is_dicom_file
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


def inspect_input(path: str | Path, link: str | Path | None = None) -> Inspection:
    """Inspect one scan, a folder or zip of many, or every row of a cohort table.

    Many scans are judged from their headers; of a single one the voxels are checked too. ``link``
    names a new CSV file for each id's patient id, accession number and study date.
    """
    path = Path(path).absolute()
    linked = None if link is None else Link(Path(link))
    found = _check_table(path, linked) if is_table(path) else _draft(path, linked)
    return replace(found, summary=f"{found.summary}\n{linked.write()}") if linked else found


def _draft(path: Path, link: Link | None) -> Inspection:
    left_out, counts = Counter[str](), Counter[str]()
    findings = survey(path, left_out)
    first = list(islice(findings, 2))
    if len(first) == 1:
        _check_voxels(first[0])
    lines, rows = [], []
    for found in chain(first, findings):
        said = _describe(found)
        lines += said if len(first) == 1 else ["", found.id, *(f"  {line}" for line in said)]
        rows.append(_draft_row(found))
        counts.update(found.methods)
        if link:
            link.add(found.id, found.study)
    omitted = [f"Left out, as {reason}: {n}." for reason, n in left_out.items() if n]
    if not rows:
        raise InputError(f"{path}: it holds no scan. {' '.join(omitted)} Give the CT scans.")
    if len(rows) > 1:
        totals = [f"{method} can use {counts[method]} of {len(rows)}." for method in METHODS]
        lines = [f"{len(rows)} studies or image files.", *lines, "", *totals]
    lines += [*omitted, *[_CAVEAT] * bool(counts)]
    return Inspection("\n".join(lines), pd.DataFrame(rows), bool(counts))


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
    return lines + [found.remark] * bool(found.remark)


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
        f"{stack.first.kvp:g} kVp" if stack.first.kvp else "",
        f"spectral ({stack.first.spectral})" if stack.first.spectral else "",
        "original" if stack.first.original else "derived",
        "axial" if stack.axial else "not axial",
        "with contrast"
        * (stack.contrast or bool(contrast_in_name(stack.first.series.description))),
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
    lines += _remarks(scan)
    if scan.count > 1:
        lines.append(
            f"{scan.count} time points" + (f" in {scan.times[-1]:g} s" if scan.times else "")
        )
        if scan.exposures:
            lines.append("exposures " + ", ".join(f"{value:g}" for value in scan.exposures))
    return lines


def _remarks(scan: TimeSeries) -> list[str]:
    """What the reader chose, and what only the voxels can settle."""
    hint = "The header records contrast: icac stops if the vessels show it."
    return [*scan.source.notes, *[hint] * bool(scan.source.contrast and scan.count == 1)]


def _size(scan: TimeSeries) -> tuple[str, str]:
    shape, spacing = scan.grid.shape[::-1], scan.grid.spacing[::-1]
    return " x ".join(map(str, shape)), " x ".join(f"{step:.3g}" for step in spacing)


def _draft_row(found: Finding) -> dict[str, Any]:
    scan = next(iter([found.scans[method] for method in [*found.methods, *found.scans]]), None)
    size, spacing = _size(scan) if scan else ("", "")
    return {
        "id": found.id,
        "scan": found.path,
        "series": found.series,
        "usable_for": " ".join(found.methods),
        "voxels": size,
        "spacing_mm": spacing,
        "tilt_degrees": scan.source.tilt_degrees if scan else None,
        "note": " ".join(_notes(found)) if found.methods else _why_not(found),
    }


def _notes(found: Finding) -> list[str]:
    remarks = [text for method in found.methods for text in _remarks(found.scans[method])]
    return remarks + [found.remark] * bool(found.remark)


def _why_not(found: Finding) -> str:
    """The problem of the method that the scan was meant for, as far as that can be told."""
    problems = [found.problems[method] for method in found.scans or METHODS]
    telling = [
        text for text in problems if "scan is needed" not in text and "points is needed" not in text
    ]
    return " ".join(dict.fromkeys(telling or problems))


def _check_table(path: Path, link: Link | None) -> Inspection:
    table = read_cohort(path)
    lines, failed, counts = [], 0, Counter[str]()
    for row in track(table.to_dict("records"), "rows"):
        methods, problems, notes = _check_row(row)
        counts.update(methods)
        failed += bool(problems)
        if link:
            link.add(row["id"], _study_of(row))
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


def _study_of(row: dict[str, Any]) -> Study | None:
    scan = row.get("scan")
    try:
        return select_series(scan, row.get("series"))[0] if scan and scan.exists() else None
    except InputError:  # an image file, or a row that fails
        return None


def _check_row(row: dict[str, Any]) -> tuple[list[str], list[str], list[str]]:
    """The methods that can use the row, its problems, and remarks."""
    methods, problems, notes, grid = [], [], [], None
    if row.get("scan"):
        found = examine(row["scan"], row)
        methods = found.methods
        problems += [] if methods else [f"scan: {_why_not(found)}"]
        # A study may hold a scan for each method, and then a mask may belong to either.
        grid = found.scans[methods[0]].grid if len(methods) == 1 else None
        notes += [text.rstrip(".") for text in _notes(found)]
        if any(scan.source.gaps for scan in found.scans.values()):
            notes.append("a slice is missing, and icac stops if that is at the siphons")
    elif "scan" in row:
        problems.append("scan: the cell is empty.")
    for column, cell in row.items():
        if column != "scan" and isinstance(cell, Path):
            try:
                if grid is None and is_dicom_file(cell):  # outlines cannot be read without it
                    continue
                own = open_volume(from_dicom(cell, grid)).grid
                if grid is not None:
                    check_place(cell, own, grid)
            except InputError as error:
                problems.append(f"{column}: {without_path(error, cell)}")
    return methods, problems, notes
