"""Find the scans in a file, zip or folder, and ask of each whether the methods can use it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from os.path import commonpath
from pathlib import Path
from typing import Any

from neurovasc.errors import InputError
from neurovasc.image import TimeSeries
from neurovasc.io.dicom import read as dicom
from neurovasc.io.dicom.files import list_members
from neurovasc.io.dicom.stacks import Stack, Study, group
from neurovasc.io.dicom.studies import find_studies
from neurovasc.io.formats import is_volume_file, open_volume, stem
from neurovasc.io.scan import open_scan, read_time_series
from neurovasc.methods import METHODS, Method
from neurovasc.progress import track

_MASK_NAME = re.compile(
    r"mask|segment|(?<![a-z])(segs?(?![a-z])|label)|reference|observer|region|cavity|truth|probab"
)
_PATIENT_NAME = re.compile(r"p|id|.*(pat|patient|participant|sub|subject|case|sim|scan|head)")


@dataclass
class Finding:
    """One study or image file. Each method has what it would read, a problem, or both."""

    path: Path
    #: What a table's ``series`` cell must hold to select it.
    series: str = ""
    study: Study | None = None
    scans: dict[str, TimeSeries] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def methods(self) -> list[str]:
        """The methods that can use it."""
        return [method for method in self.scans if method not in self.problems]

    def attempt(self, method: Method, read: Callable[[], TimeSeries]) -> None:
        """Record what ``read`` gives, and why the method's shipped model cannot use it, if so."""
        try:
            self.scans[method.name] = read()
            method.check_header(self.scans[method.name], _shipped(method))
        except InputError as error:
            self.problems[method.name] = without_path(error, self.path)


@cache
def _shipped(method: Method) -> Any:
    return method.load_model(None)


def without_path(error: InputError, path: Path) -> str:
    """A reader's message less the path, whose folders may be named after the patient."""
    return re.sub(rf"^{re.escape(str(path))}[^:]*: ", "", str(error))


def examine(path: Path, options: Mapping[str, Any] | None = None) -> Finding:
    """Open a path as each method would, with the ``options`` of a cohort's row."""
    finding = Finding(path)
    for method in METHODS.values():
        reader = read_time_series if method.time_series else open_scan
        finding.attempt(method, partial(reader, path, **method.keywords("read", options or {})))
    return finding


def survey(path: Path) -> list[Finding]:
    """Every DICOM study and every image file that is no mask, in zips and subfolders too."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [examine(path)] if is_volume_file(path) else list(_studies(path))
    files = [path / member.name for member in list_members(path)]
    findings: list[Finding] = []
    studies, damages = find_studies(path)
    if studies or damages:
        findings += _studies(path)
    for archive in track([file for file in files if file.suffix.lower() == ".zip"], "zips"):
        try:
            findings += _studies(archive)
        except InputError:
            findings.append(examine(archive))
    images = [file for file in files if is_volume_file(file) and not _is_mask(file)]
    for together in track(group(images, lambda file: file.parent), "folders"):
        whole = examine(together[0].parent) if _may_be_time_points(together) else None
        if whole and any(scan.count > 1 for scan in whole.scans.values()):
            findings.append(whole)
        else:
            findings += [examine(file) for file in together]
    return findings or list(_studies(path))  # which stops, saying that nothing is here


def _is_mask(file: Path) -> bool:
    try:
        return bool(_MASK_NAME.search(file.name.lower())) or open_volume(file).itemsize == 1
    except InputError:  # its row will say what is wrong
        return False


def _may_be_time_points(files: list[Path]) -> bool:
    # Numbered files on one grid are time points, unless they are named as patients are.
    return len(files) > 2 and not _PATIENT_NAME.fullmatch(
        re.sub(r"[\W_]*\d+$", "", stem(files[0]).lower())
    )


def _studies(path: Path) -> Iterator[Finding]:
    studies = dicom.studies_in(path)
    folders = [{str(Path(member.name).parent) for member in study.members} for study in studies]
    # How many studies have files in or under each folder.
    under = Counter(
        above for own in folders for above in {p for f in own for p in (Path(f), *Path(f).parents)}
    )
    for study, own in track(list(zip(studies, folders, strict=True)), "studies"):
        home = Path(commonpath(own)) if path.is_dir() else Path()
        finding = Finding(path, study=study)
        chosen: list[Stack] = []
        for method in METHODS.values():
            reader = _open_time_series if method.time_series else _open_scan
            finding.attempt(method, partial(reader, path, study, chosen))
        key = study.key if under[home] > 1 else ""
        finding.series = "-".join(filter(None, [key, "+".join(stack.name for stack in chosen)]))
        finding.path = path / home
        yield finding


def _open_scan(path: Path, study: Study, chosen: list[Stack]) -> TimeSeries:
    equals = dicom.pick_scan(path, study)
    chosen.append(equals[0])
    return dicom.open_stack(path, study, equals)


def _open_time_series(path: Path, study: Study, chosen: list[Stack]) -> TimeSeries:
    stacks = dicom.pick_time_series(path, study)
    chosen.append(stacks[0])
    return dicom.open_stacks(path, study, stacks)
