"""Parse the many headers of an export, which differ from each other in only a few elements.

pydicom parses the first in full. Of the next it parses only the elements that have been seen to
vary; the bytes between them are compared. A header that differs elsewhere is parsed in full.
"""

from collections import deque
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

import pydicom
from pydicom.filereader import data_element_generator

from neurovasc.io.dicom.attributes import Attributes
from neurovasc.io.dicom.storage import pixel_data_start

_PREAMBLE = 128
_FIRST_ELEMENT = _PREAMBLE + len(b"DICM")
# In a flat export, the files of several scanners and kinds alternate.
_TEMPLATES = 8


class HeaderParser:
    """Remembers the layouts of the last headers that it parsed in full."""

    def __init__(self) -> None:
        self._templates: deque[_Template] = deque(maxlen=_TEMPLATES)

    def parse(self, file: IO[bytes], start: bytes) -> tuple[Attributes, int | None]:
        """The header of a file that begins with ``start``, and where any pixel data starts."""
        for template in self._templates:
            if found := template.parse(start):
                return found
        tags, end, at = _parse_in_full(file, start)
        if at and at <= len(start) and start.startswith(b"DICM", _PREAMBLE):
            self._learn(start, tags, end)
        return tags, at

    def _learn(self, start: bytes, tags: Attributes, end: int) -> None:
        last = next((each for each in reversed(tags.elements.values()) if each.is_raw), None)
        if last is None or not last.is_little_endian:
            return
        template = _Template(start, list(tags.elements), last.is_implicit_VR)
        if template.end != end:  # pydicom had to mend something
            return
        for known in self._templates:
            if (list(known.stored), known.implicit) == (list(template.stored), template.implicit):
                self._templates.remove(known)
                template.compare(known)
                break
        self._templates.appendleft(template)


def _parse_in_full(file: IO[bytes], start: bytes) -> tuple[Attributes, int, int | None]:
    """The header with its file meta, where it ends, and where any pixel data starts."""
    # Parsing from memory is much the faster, and most headers end within the first block.
    for stream in (BytesIO(start), file):
        stream.seek(0)
        try:
            dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        except Exception:
            if stream is file:
                raise
            continue
        end = stream.tell()
        if at := pixel_data_start(stream):
            break
    tags = Attributes(Attributes.of(dataset.file_meta).elements | Attributes.of(dataset).elements)
    return tags, end, at


class _Template:
    """One header's elements, and the steps that parse another of its layout."""

    def __init__(self, start: bytes, tags: list[int], implicit: bool) -> None:
        self.implicit, self.end = implicit, _FIRST_ELEMENT
        self.elements: dict[int, Any] = {}
        #: The bytes of each element, by tag.
        self.stored: dict[int, bytes] = {}
        stream = BytesIO(start)
        stream.seek(self.end)
        meta, rest = self._readers(stream)
        for tag in tags:
            element = next(meta if tag >> 16 == 2 else rest, None)
            if element is None or element.tag != tag:
                self.end = 0
                break
            self.elements[tag], self.stored[tag] = element, start[self.end : stream.tell()]
            self.end = stream.tell()
        self._plan(set())

    def _readers(self, stream: IO[bytes]) -> tuple[Iterator[Any], Iterator[Any]]:
        """Each parses the element at which the stream stands. File meta always has explicit VR."""
        meta, rest = (data_element_generator(stream, vr, True) for vr in (False, self.implicit))  # type: ignore[arg-type]
        return meta, rest

    def compare(self, other: "_Template") -> None:
        """Learn which elements vary from another header with the same tags."""
        changed = {tag for tag, data in self.stored.items() if data != other.stored[tag]}
        self._plan(changed | other.varying)

    def _plan(self, varying: set[int]) -> None:
        self.varying = varying
        #: Each varying tag, after the bytes that precede it. Then the bytes that end the header.
        self._steps: list[tuple[bytes, int]] = []
        self._tail = b"DICM"
        for tag, data in self.stored.items():
            if tag in varying:
                self._steps.append((self._tail, tag))
                self._tail = b""
            else:
                self._tail += data

    def parse(self, start: bytes) -> tuple[Attributes, int] | None:
        """As `HeaderParser.parse`, or None if the header has another layout."""
        stream, at, elements = BytesIO(start), _PREAMBLE, self.elements.copy()
        meta, rest = self._readers(stream)
        for same, tag in self._steps:
            if not start.startswith(same, at):
                return None
            stream.seek(at + len(same))
            try:
                element = next(meta if tag >> 16 == 2 else rest)
            except Exception:  # another layout's bytes may be anything to pydicom
                return None
            if int(element.tag) != tag:
                return None
            elements[tag], at = element, stream.tell()
        stream.seek(at + len(self._tail))
        pixels = start.startswith(self._tail, at) and pixel_data_start(stream)
        return (Attributes(elements), pixels) if pixels else None
