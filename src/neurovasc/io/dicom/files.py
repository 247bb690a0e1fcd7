"""The files of a folder or a zip, seen alike. A zip is read in place and never unpacked."""

import os
import re
import zipfile
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from isal import isal_zlib

from neurovasc.errors import InputError
from neurovasc.io.limits import MAX_FILES, MAX_UNZIPPED_BYTES

_IN_MEMORY = 1 << 24


class Member(NamedTuple):
    """One file: ``name`` within the folder or zip ``root``."""

    root: Path
    name: str
    size: int
    #: A time or checksum that changes with the content.
    stamp: int
    archive: zipfile.ZipFile | None = None

    def open(self) -> IO[bytes]:
        return self.archive.open(self.name) if self.archive else (self.root / self.name).open("rb")

    def open_whole(self) -> IO[bytes]:
        """`open`, for a reader that needs all of the file. ISA-L inflates it thrice as fast."""
        entry = self.archive.getinfo(self.name) if self.archive else None
        small = entry and 0 < self.size <= _IN_MEMORY and entry.compress_size <= _IN_MEMORY
        if not (self.archive and entry and small and entry.compress_type == zipfile.ZIP_DEFLATED):
            return self.open()
        packed = copy(entry)  # described as stored, the member comes out as it lies in the zip
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
        del packed.CRC
        data = isal_zlib.decompressobj(-15).decompress(self.archive.read(packed), self.size)
        if isal_zlib.crc32(data) != entry.CRC:
            raise zipfile.BadZipFile
        return BytesIO(data)

    def is_unchanged(self) -> bool:
        """Whether a file of a folder is still as it was listed."""
        try:
            status = (self.root / self.name).stat()
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (self.size, self.stamp)

    def describe(self) -> str:
        """Words that point to the file, less any patient's name or UID in its own name."""
        name = self.name.rpartition("/")[2]
        plain = r"(im|img|image|ct|slice|frame|file|[a-z])?[._-]?0*\d{1,5}(\.(dcm|ima|dicom))?"
        if re.fullmatch(plain, name, re.IGNORECASE):
            return f"the file {name}"
        end = re.search(r"\d{1,4}(\.(dcm|ima))?$", name, re.IGNORECASE)
        return f"the file of {self.size} bytes" + (f" whose name ends in {end[0]}" if end else "")


def split_key(series: str | int | None) -> tuple[str, str]:
    """The study's key and the series' name in a value such as ``s1a2b3c4d5e-2``, or empty texts."""
    text = "" if series is None else str(series).strip()
    keyed = re.fullmatch(r"(s[0-9a-f]{10})(?:-(.+))?", text)
    # Spreadsheets turn 3 into 3.0.
    return (keyed[1], keyed[2] or "") if keyed else ("", re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text))


def list_members(path: Path) -> tuple[Member, ...]:
    """Every file under a folder, in a zip, or the file itself; within the limits."""
    if path.is_dir():
        return _bounded(path, _walk(path))
    status = path.stat()
    with path.open("rb") as file:
        start = file.read(4)
    if path.suffix.lower() == ".zip" or start == b"PK\x03\x04":
        return _list_zip(path.absolute(), status.st_size, status.st_mtime_ns, os.getpid())
    if path.name.upper() == "DICOMDIR":
        return list_members(path.parent)
    return (Member(path.parent, path.name, status.st_size, status.st_mtime_ns),)


def looks_like_dicom(start: bytes) -> bool:
    """Whether a file's first 132 bytes are DICOM's, with or without the preamble."""
    # Without it, a file begins with an early tag of group 2 or 8.
    return start[128:132] == b"DICM" or bool(re.match(rb"[\x02\x08]\x00[\x00-\x70]\x00", start))


def holds_dicom(folder: Path) -> bool:
    """Whether any file under the folder is DICOM."""
    for member in _bounded(folder, _walk(folder)):
        with member.open() as file:
            if looks_like_dicom(file.read(132)):
                return True
    return False


def _walk(root: Path) -> Iterator[Member]:
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        if (real := here.resolve()) in seen:  # a link that leads back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        for name in sorted(names):
            if not _is_hidden(name) and (file := here / name).is_file():
                status = file.stat()
                yield Member(root, prefix + name, status.st_size, status.st_mtime_ns)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _bounded(path: Path, members: Iterator[Member]) -> tuple[Member, ...]:
    found = tuple(islice(members, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError(f"{path}: it holds over the limit of {MAX_FILES:,} files. Split it up.")
    return found


# Keyed on the process too: a forked worker must not share its parent's file position.
@lru_cache(maxsize=1)
def _list_zip(path: Path, *_: int) -> tuple[Member, ...]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        raise InputError(f"{path}: the zip is truncated or damaged. Copy it again.") from None
    entries = archive.infolist()
    if (size := sum(entry.file_size for entry in entries)) > MAX_UNZIPPED_BYTES:
        raise InputError(
            f"{path}: the zip unpacks to {size / 1e9:,.0f} GB, over the limit of "
            f"{MAX_UNZIPPED_BYTES / 1e9:.0f} GB. Zip each study by itself."
        )
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path}: the zip needs a password. Unpack it and give the folder.")
    if any(
        entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries
    ):
        # Python lacks Deflate64, and unpacks bzip2 and LZMA with no bound on memory.
        raise InputError(
            f"{path}: the zip's compression is unusual. Unpack it and give the folder."
        )
    members = (
        Member(path, entry.filename, entry.file_size, entry.CRC, archive)
        for entry in sorted(entries, key=lambda entry: entry.filename)
        if not entry.is_dir()
        and not any(_is_hidden(part) for part in entry.filename.split("/") if part.strip("."))
    )
    return _bounded(path, members)
