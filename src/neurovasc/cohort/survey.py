"""Find the scans in a file, zip or folder, and ask of each whether the methods can use it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from os.path import commonpath
from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.image import TimeSeries
from neurovasc.io.dicom import read as dicom
from neurovasc.io.dicom.files import list_members
from neurovasc.io.dicom.stacks import Stack, Study, group
from neurovasc.io.dicom.studies import find_studies
from neurovasc.io.formats import is_volume_file, open_volume, stem
from neurovasc.io.scan import open_scan, read_time_series
from neurovasc.progress import track

#: For each method, a function that raises `InputError` for headers that its model refuses.
ModelChecks = Mapping[str, Callable[[TimeSeries], None]]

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

    def attempt(self, method: str, read: Callable[[], TimeSeries], checks: ModelChecks) -> None:
        """Record what ``read`` gives, and why the method cannot use it, if so."""
        try:
            scan = self.scans[method] = read()
            if method in checks:
                checks[method](scan)
            if method == "icac" and scan.source.contrast:
                raise InputError("the header records contrast. Use a series without.")
            if method == "vessels" and scan.exposures is None:
                raise InputError(
                    "the exposures are unknown. Give them, or 'equal', with --exposures, in an "
                    "exposures column or in a JSON sidecar."
                )
        except InputError as error:
            self.problems[method] = without_path(error, self.path)


def without_path(error: InputError, path: Path) -> str:
    """A reader's message less the path, whose folders may be named after the patient."""
    return re.sub(rf"^{re.escape(str(path))}[^:]*: ", "", str(error))


def examine(
    path: Path, checks: ModelChecks, series: str | None = None, exposures: str | None = None
) -> Finding:
    """What the methods would read, given this path and these options."""
    finding = Finding(path, series or "")
    finding.attempt("icac", partial(open_scan, path, series), checks)
    finding.attempt("vessels", partial(read_time_series, path, exposures, series), checks)
    return finding


def survey(path: Path, checks: ModelChecks) -> list[Finding]:
    """Every DICOM study and every image file that is no mask, in zips and subfolders too."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [examine(path, checks)] if is_volume_file(path) else list(_studies(path, checks))
    files = [path / member.name for member in list_members(path)]
    findings: list[Finding] = []
    studies, damages = find_studies(path)
    if studies or damages:
        findings += _studies(path, checks)
    for archive in track([file for file in files if file.suffix.lower() == ".zip"], "zips"):
        try:
            findings += _studies(archive, checks)
        except InputError:
            findings.append(examine(archive, checks))
    images = [file for file in files if is_volume_file(file) and not _is_mask(file)]
    for together in track(group(images, lambda file: file.parent), "folders"):
        whole = examine(together[0].parent, checks) if _may_be_time_points(together) else None
        if whole and "vessels" in whole.scans:
            findings.append(whole)
        else:
            findings += [examine(file, checks) for file in together]
    return findings or list(_studies(path, checks))  # which stops, saying that nothing is here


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


def _studies(path: Path, checks: ModelChecks) -> Iterator[Finding]:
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
        finding.attempt("icac", partial(_open_scan, path, study, chosen), checks)
        finding.attempt("vessels", partial(_open_time_series, path, study, chosen), checks)
        key = study.key if under[home] > 1 else ""
        finding.series = "-".join(filter(None, [key, "+".join(stack.name for stack in chosen)]))
        finding.path = path / home
        yield finding


def _open_scan(path: Path, study: Study, chosen: list[Stack]) -> TimeSeries:
    chosen.append(dicom.pick_scan(path, study))
    return dicom.open_stack(path, chosen[-1])


def _open_time_series(path: Path, study: Study, chosen: list[Stack]) -> TimeSeries:
    stacks = dicom.pick_time_series(path, study)
    chosen.append(stacks[0])
    return dicom.open_stacks(path, stacks)
