"""Output folders that appear whole, and never replace a file that is not ours.

A job writes into a hidden folder beside its target, then moves the files in. The target keeps a
list of each job's files with their digests. A later run replaces only files that still match the
list, so an input, a stranger's file and a mask corrected in place all survive.
"""

import errno
import glob
import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil
from pydantic_core import to_json

from neurovasc.errors import InputError

LISTING = ".neurovasc.json"
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.*?)\s*$", re.MULTILINE)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class ClashError(InputError):
    """An output would overwrite a file that is not the job's own."""


def digest(path: Path | str) -> str:
    """SHA-256 of a file; of a folder, SHA-256 of its files' relative names and digests.

    That of an ``.mhd`` or ``.nhdr`` header covers the file that holds its voxels too.
    """
    path = Path(path)
    if path.is_dir():
        # Results that were written into a scan's folder are no part of the scan.
        results = {listing.parent for listing in path.rglob(LISTING)} - {path}
        ours = {at / name for at in results for job in _read_listing(at).values() for name in job}
        files = [
            p for p in _files(path) if p not in ours and ".partial-" not in str(p.relative_to(path))
        ]
        return hashlib.sha256(json.dumps(_digests(path, files)).encode()).hexdigest()
    if path.suffix.lower() in (".mhd", ".nhdr"):
        named = (path.parent / os.fsdecode(name) for name in _DATA_FILE.findall(path.read_bytes()))
        parts = [_file_digest(part) for part in (path, *named) if part.is_file()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    return _file_digest(path)


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, data: Any) -> None:
    """Write strict JSON: NumPy values become plain ones, and NaN becomes null."""
    text = to_json(data, indent=1, inf_nan_mode="null", fallback=lambda value: value.tolist())
    path.write_bytes(text + b"\n")


def is_intact(target: Path, job: str) -> bool:
    """Whether everything that ``job`` last wrote to ``target`` is there, unchanged."""
    files = _read_listing(target).get(job, {})
    return bool(files) and all(_matches(target / name, old) for name, old in files.items())


def set_aside(target: Path, job: str, inputs: Iterable[Path] = ()) -> Path | None:
    """Move what ``job`` last wrote to ``target`` into a new folder ``earlier-N`` there, if any.

    That is for a run that failed: what an earlier run left must not pass for its result.
    """
    kept = {Path(path).resolve() for path in inputs}
    files = {
        name: old
        for name, old in _read_listing(target).get(job, {}).items()
        if (path := (target / name).resolve()).is_file()
        and path.is_relative_to(target.resolve())
        and path not in kept
    }
    if not files:
        return None
    aside = next(at for n in count(1) if not os.path.lexists(at := target / f"earlier-{n}"))
    aside.mkdir()
    _move(files, target, aside)
    write_json(aside / LISTING, {"format": 1, "jobs": {job: files}})
    return aside


def folders_set_aside(target: Path) -> list[Path]:
    """The folders that :func:`set_aside` made in ``target``."""
    return [listing.parent for listing in target.glob(f"earlier-*/{LISTING}")]


def bring_back(aside: Path, job: str) -> bool:
    """Undo :func:`set_aside`, unless a later run has taken the place."""
    target, files = aside.parent, _read_listing(aside)[job]
    if files != _read_listing(target).get(job) or any(os.path.lexists(target / n) for n in files):
        return False
    _move(files, aside, target)
    (aside / LISTING).unlink()
    with suppress(OSError):  # the user has put a file there
        aside.rmdir()
    return True


class Staging:
    """A hidden ``folder`` whose files move to ``target`` on :meth:`commit`, or else vanish.

    ``names`` are outputs known beforehand: a clash with one is reported before the work is done.
    """

    def __init__(
        self, target: Path | str, job: str, inputs: Iterable[Path] = (), names: Iterable[str] = ()
    ) -> None:
        self.target, self.job = Path(target).resolve(), job
        self._inputs = {Path(path).resolve() for path in inputs}
        if self.target.is_file():
            raise InputError(f"{target} is a file. Name a folder for the output.")
        parent = self.target.parent
        parent.mkdir(parents=True, exist_ok=True)
        if os.path.ismount(self.target) or not os.access(parent, os.W_OK):
            raise InputError(f"Cannot prepare output beside {target}. Name a folder inside it.")
        self._check(names)
        mark = f".partial-{platform.node()}-"
        prefix = f".{self.target.name}{mark}"
        _clear_abandoned(parent, glob.escape(prefix))
        # A cohort's scans are staged inside it, and one that is up to date is not staged again.
        _clear_abandoned(self.target, f".*{glob.escape(mark)}")
        # Beside the target, so that relative paths in its tables hold before and after the move.
        self.folder = parent / f"{prefix}{os.getpid()}-{os.urandom(4).hex()}"
        self.folder.mkdir()
        self.discard = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def commit(self) -> None:
        """Replace what this job wrote before with the staged files."""
        new = _digests(self.folder, _files(self.folder))
        try:
            self._check(new)
        except InputError as error:
            rescue = tempfile.mkdtemp(prefix=f"{self.target.name}-", dir=self.target.parent)
            shutil.copytree(self.folder, rescue, dirs_exist_ok=True)
            raise ClashError(f"{error} This run's results are in {rescue}.") from None
        listing = _read_listing(self.target)
        write_json(self.folder / LISTING, {"format": 1, "jobs": listing | {self.job: new}})
        if not self.target.exists():
            self.folder.rename(self.target)
            return
        # In this order, a kill at any point leaves no mixture of two runs.
        for name in listing.get(self.job, {}):
            if self._is_ours(name, listing):
                (self.target / name).unlink()
        _move([LISTING, *new], self.folder, self.target)
        self.discard()

    def no_room(self, error: OSError) -> InputError:
        """The error for a full disk. It names the output that was being written."""
        # An error in the middle of a file does not name it, but it is the one written last.
        newest = max(_files(self.folder), key=lambda path: path.stat().st_mtime_ns, default="")
        path = Path(error.filename or newest or self.folder)
        if path.is_relative_to(self.folder):
            path = self.target / path.relative_to(self.folder)
        return InputError(
            f"{path} could not be written: {error.strerror}. Free some space, or choose another "
            "output folder, and run it again."
        )

    def _is_ours(self, name: str, listing: dict[str, dict[str, str]]) -> bool:
        path = (self.target / name).resolve()
        return (
            path.is_relative_to(self.target)
            and path not in self._inputs
            and _matches(path, listing.get(self.job, {}).get(name))
        )

    def _check(self, names: Iterable[str]) -> None:
        listing = _read_listing(self.target)
        for name in names:
            if os.path.lexists(self.target / name) and not self._is_ours(name, listing):
                raise ClashError(
                    f"{self.target / name} would be overwritten, and it is an input, has been "
                    "edited, or comes from other work. Move it, or choose another output folder."
                )


@contextmanager
def output_folder(
    target: Path | str, job: str, inputs: Iterable[Path] = (), names: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a staging folder, and move its files to ``target`` if the block ends without error."""
    staging = Staging(target, job, inputs, names)
    try:
        yield staging.folder
        staging.commit()
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise staging.no_room(error) from None
        raise
    finally:
        staging.discard()


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)


def _clear_abandoned(folder: Path, pattern: str) -> None:
    """Remove the staging folders of runs that were killed."""
    for left in folder.glob(f"{pattern}[0-9]*-*"):
        number = left.name.split("-")[-2]
        if number.isdecimal() and not _is_running(int(number)):
            shutil.rmtree(left, ignore_errors=True)


def _is_running(pid: int) -> bool:
    try:
        # A killed worker stays listed until it is reaped, which in a container may be never.
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and path.name != LISTING]


def _digests(folder: Path, files: list[Path]) -> dict[str, str]:
    return dict(sorted((path.relative_to(folder).as_posix(), digest(path)) for path in files))


def _matches(path: Path, expected: str | None) -> bool:
    return expected is not None and path.is_file() and digest(path) == expected


def _read_listing(target: Path) -> dict[str, dict[str, str]]:
    path = target / LISTING
    return json.loads(path.read_bytes())["jobs"] if path.is_file() else {}
