"""Find the scans in a file, zip or folder, and ask of each whether the methods can use it."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from os.path import commonpath
from pathlib import Path
from posixpath import dirname
from typing import Any

from neurovasc.errors import InputError
from neurovasc.image import TimeSeries
from neurovasc.io.dicom import read as dicom
from neurovasc.io.dicom.files import Member, list_members
from neurovasc.io.dicom.stacks import Stack, Study, group
from neurovasc.io.dicom.studies import find_studies
from neurovasc.io.formats import SUFFIXES, is_volume_file, open_volume, stem
from neurovasc.io.formats.dcm2niix import corrected_copy
from neurovasc.io.mask import has_values_of_scan
from neurovasc.io.scan import open_scan, read_time_series, time_point_files
from neurovasc.methods import METHODS, Method
from neurovasc.progress import track

_MASK_NAME = re.compile(r"mask|seg|label|ref|observer|region|roi|cavity|truth|probab|annot|predict")
_PATIENT_NAME = re.compile(r"p|id|.*(pat|patient|participant|sub|subject|case|sim|scan|head)")
_TIME_NAME = re.compile(r"(?<![a-z])(tp?(?![a-z])|time|phase|frame|vol|dyn|perf|ctp|4d)")
# Files that may hold a scan in a form that no reader takes.
_UNREAD = (".hdr", ".mgz", ".mgh", ".mnc", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".iso")


@dataclass
class Finding:
    """One study or image file. Each method has what it would read, a problem, or both."""

    path: Path
    #: An id that depends on this scan alone, and tells nothing of the patient.
    id: str = ""
    #: What a table's ``series`` cell must hold to select it.
    series: str = ""
    study: Study | None = None
    scans: dict[str, TimeSeries] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    #: A doubt about what it is, for the draft's note.
    remark: str = ""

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
    return re.sub(rf"^{re.escape(str(path))}.*?: ", "", str(error))


def examine(path: Path, options: Mapping[str, Any] | None = None) -> Finding:
    """Open a path as each method would, with the ``options`` of a cohort's row."""
    finding = Finding(path)
    for method in METHODS.values():
        reader = read_time_series if method.time_series else open_scan
        finding.attempt(method, partial(reader, path, **method.keywords("read", options or {})))
    return finding


def survey(path: Path, left_out: Counter[str]) -> Iterator[Finding]:
    """Every DICOM study and every image file, in zips and subfolders too.

    Images that get no finding are counted in ``left_out``, under the reason. Findings come one at
    a time, since each holds its zip open.
    """
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if is_volume_file(path) and path.is_file():
        yield _examine_file(path.parent, path)
        return
    members = list_members(path)
    images, archives, unread = (
        [path / name for name in _named(members, endings) if path.is_dir()]
        for endings in (SUFFIXES, (".zip",), _UNREAD)
    )
    try:
        yield from _studies(path, members, left_out)
    except InputError:
        if not (images or archives or unread):
            raise
        if any(
            find_studies(path, members=members)
        ):  # DICOM is here, but is damaged or forms no scan
            yield _examine_file(path, path)
    for archive in track(archives, "zips"):
        try:
            for finding in _studies(archive, list_members(archive), left_out):
                yield replace(finding, id=_draft_id(path, archive, finding.id.encode()))
        except InputError:
            yield _examine_file(path, archive)
    scans = []
    for file in track(images, "image files"):
        if reason := _why_no_scan(file):
            left_out[reason] += 1
        else:
            scans.append(file)
    for together in group(scans, lambda file: file.parent):
        yield from _image_files(path, together)
    for file in unread:
        problem = "this form is not read. Unpack it, or convert it to one .nii file."
        yield Finding(file, _file_id(path, file), problems=dict.fromkeys(METHODS, problem))


def _named(members: Iterable[Member], endings: tuple[str, ...]) -> list[str]:
    return [member.name for member in members if member.name.lower().endswith(endings)]


def _draft_id(root: Path, file: Path, content: bytes) -> str:
    """A digest of a file's place in the export. The ``content`` keeps names from being guessed."""
    place = os.fsencode(file.relative_to(root).as_posix())
    return "s" + hashlib.sha256(place + b"\0" + content).hexdigest()[:10]


def _file_id(root: Path, file: Path) -> str:
    content = b""
    with suppress(OSError), file.open("rb") as stream:  # its row will say what is wrong
        stream.seek(file.stat().st_size // 2)
        content = stream.read(4096)
    return _draft_id(root, file, content)


def _examine_file(root: Path, file: Path) -> Finding:
    return replace(examine(file), id=_file_id(root, file))


def _why_no_scan(file: Path) -> str | None:
    """A name only raises the suspicion of a mask. The voxels decide."""
    if corrected_copy(file):
        return "uncorrected files of dcm2niix, beside their corrected copies"
    with suppress(InputError):  # its row will say what is wrong
        volume, named = open_volume(file), _MASK_NAME.search(file.name.lower())
        if volume.itemsize == 1 or (named and not has_values_of_scan(volume.load(0))):
            return "masks, maps or 8-bit pictures"
    return None


def _image_files(root: Path, files: list[Path]) -> Iterator[Finding]:
    """The scans among the files of one folder, where numbered files may be time points."""
    folder, numbered = files[0].parent, []
    with suppress(InputError):
        numbered = time_point_files(folder, files)
    name = re.sub(r"[\W_]*\d+$", "", stem(numbered[0]).lower()) if len(numbered) > 2 else None
    whole = Finding(folder) if name is None or _PATIENT_NAME.fullmatch(name) else examine(folder)
    dynamic = [scan for scan in whole.scans.values() if scan.count > 1]
    stems = set(map(stem, numbered)) if dynamic else set()
    is_one = dynamic and (
        dynamic[0].exposures or _TIME_NAME.search(f"{name} {folder.name}".lower())
    )
    if is_one:
        yield replace(whole, id=_file_id(root, numbered[0]))
    for file in files:
        if stem(file) not in stems:
            yield _examine_file(root, file)
        elif not is_one:
            remark = (
                f"It is one of {len(numbered)} numbered files on one grid. If they are the time "
                "points of one scan, give their folder in one row."
            )
            yield replace(_examine_file(root, file), remark=remark)


def _studies(path: Path, members: tuple[Member, ...], left_out: Counter[str]) -> Iterator[Finding]:
    every, damages = find_studies(path, members=members)
    studies = dicom.with_scans(path, every, damages)
    stacks = [stack for study in studies for stack in study.stacks]
    spoilt = {stack.first.series.uid for stack in stacks if stack.damaged}
    spoilt_folders = {dirname(stack.damaged.name) for stack in stacks if stack.damaged}
    left_out["studies of only one or two pictures"] += len(every) - len(studies)
    left_out["damaged DICOM files that are part of no series above"] += sum(
        each.series_uid not in spoilt and dirname(each.member.name) not in spoilt_folders
        for each in damages
    )
    if not path.is_dir():
        packed = _named(members, (*SUFFIXES, *_UNREAD, ".zip"))
        left_out["image files or archives inside a zip, which must be unpacked"] += len(packed)
    folders = [{dirname(member.name) or "." for member in study.members} for study in studies]
    # How many studies have files in or under each folder.
    under = Counter(
        above for own in folders for above in {p for f in own for p in (Path(f), *Path(f).parents)}
    )
    for study, own in track(list(zip(studies, folders, strict=True)), "studies"):
        home = Path(commonpath(own)) if path.is_dir() else Path()
        finding = Finding(path, study.key, study=study)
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
