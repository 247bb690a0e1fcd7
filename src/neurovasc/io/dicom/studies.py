"""Sort the files of an export into studies. A cohort's rows may share one, which is read once."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import dirname

from neurovasc.errors import InputError
from neurovasc.io.dicom.files import Member, list_members
from neurovasc.io.dicom.header import Damage, HeaderReader, Slice
from neurovasc.io.dicom.stacks import Study, group, sort_study
from neurovasc.progress import track


@dataclass(frozen=True, eq=False, repr=False)
class _Index:
    path: Path
    members: tuple[Member, ...]
    studies: dict[str, Study]
    damages: list[Damage]
    #: When each folder last gained or lost a file; empty for a zip or a single file.
    stamps: dict[Path, int]


_last: _Index | None = None


def find_studies(
    path: Path, key: str = "", members: tuple[Member, ...] = ()
) -> tuple[list[Study], list[Damage]]:
    """The studies in a folder, zip or file, and the damaged files.

    With the ``key`` of a study that is there, only that one is returned. ``members`` saves
    listing the files again.
    """
    global _last
    index = _last if _last and _last.path == path.absolute() else None
    try:
        if index is None or not _is_current(index, key):
            members = members or list_members(path.absolute())
            stamps = _stamps(path, {dirname(m.name) for m in members}) if path.is_dir() else {}
            if index is None or index.members != members:
                index = _read(path.absolute(), members)
            _last = index = replace(index, stamps=stamps)
    except PermissionError:
        raise InputError(f"{path}: you may not read all its files. Check permissions.") from None
    if key in index.studies:
        return [index.studies[key]], index.damages
    return list(index.studies.values()), index.damages


def _is_current(index: _Index, key: str) -> bool:
    """Whether one study is as it was. Listing all for each row would take quadratic time."""
    if key not in index.studies or not index.stamps:
        return False
    members = index.studies[key].members
    if not all(member.is_unchanged() for member in members):
        return False
    stamps = _stamps(index.path, {dirname(member.name) for member in members})
    return stamps.items() <= index.stamps.items()


def _stamps(path: Path, folders: set[str]) -> dict[Path, int]:
    above = {each for folder in folders for each in (Path(folder), *Path(folder).parents)}
    return {folder: (path / folder).stat().st_mtime_ns for folder in above}


def _read(path: Path, members: tuple[Member, ...]) -> _Index:
    slices, damages, reader = [], [], HeaderReader()
    for member in track(members, "Reading DICOM headers"):
        found, damage = reader.read(member)
        slices += found
        damages += [damage] if damage else []
    sizes = Counter(item.series.study for item in slices)

    def key(item: Slice) -> str:
        # ITK, unless it is given a study UID, makes up a new one for every file.
        return item.series.study if sizes[item.series.study] > 1 else item.series.alone

    studies = [sort_study(path, key(part[0]), part) for part in group(slices, key)]

    # A file that does not say where it belongs spoils every stack in its folder.
    by_series = {damage.series_uid: damage.member for damage in damages if damage.series_uid}
    by_folder = {dirname(d.member.name): d.member for d in damages if not d.series_uid}
    for stack in (stack for study in studies for stack in study.stacks) if damages else ():
        for item in stack.slices:
            stack.damaged = (
                stack.damaged
                or by_series.get(item.series.uid)
                or by_folder.get(dirname(item.member.name))
            )
    return _Index(path, members, {study.key: study for study in studies}, damages, {})
