"""The attributes of one DICOM image, read from pydicom's raw elements.

pydicom parses the file. Its conversion of values is skipped: it costs several times the parsing,
and it quotes values that it finds invalid, identifiers among them, in warnings and logs.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from typing import Any, Generic, TypeVar

from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import convert_raw_data_element
from pydicom.dataset import Dataset

T = TypeVar("T")

_BINARY = {"US": "H", "US or SS": "H", "UL": "I", "FD": "d"}
_DAY = 86400


@cache
def _entry(keyword: str) -> tuple[int, str | None]:
    tag = tag_for_keyword(keyword)
    assert tag is not None, keyword
    return tag, _BINARY.get(dictionary_VR(tag))


class Attributes:
    """Values by keyword. Where several keywords are given, the first one present answers."""

    def __init__(self, elements: dict[int, Any]) -> None:
        self.elements = elements

    @classmethod
    def of(cls, dataset: Dataset) -> "Attributes":
        # Plain integers compare several times faster than pydicom's tags.
        return cls(dict(zip(map(int, dataset.keys()), dataset.values(), strict=True)))

    def __contains__(self, keyword: str) -> bool:
        return self.elements.get(_entry(keyword)[0]) is not None

    def text(self, *keywords: str) -> str:
        """The value as text; empty if absent."""
        for keyword in keywords:
            element = self.elements.get(_entry(keyword)[0])
            if element is not None and element.value:
                value = element.value
                return value.decode("latin-1").strip(" \0") if type(value) is bytes else str(value)
        return ""

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """All values of a numeric attribute; none if it is absent or malformed."""
        tag, code = _entry(keyword)
        element = self.elements.get(tag)
        if element is None or element.value is None:
            return ()
        value = element.value
        values: tuple[float, ...]
        try:
            if type(value) is not bytes:
                values = (float(value),)
            elif code:
                values = struct.unpack_from("><"[element.is_little_endian] + code, value)
            else:
                values = tuple(map(float, value.rstrip(b"\0").replace(b",", b".").split(b"\\")))
        except (ValueError, TypeError, struct.error):
            return ()
        return values if all(map(isfinite, values)) else ()

    def number(self, *keywords: str) -> float | None:
        """The first value of a numeric attribute."""
        for keyword in keywords:
            if values := self.numbers(keyword):
                return values[0]
        return None

    def items(self, keyword: str) -> list["Attributes"]:
        """The items of a sequence; none if it is absent."""
        element = self.elements.get(_entry(keyword)[0])
        if element is None or not element.value:
            return []
        if element.is_raw:
            element = convert_raw_data_element(element)
        return [Attributes.of(item) for item in element.value] if element.VR == "SQ" else []

    def clock(self, *keywords: str) -> float | None:
        """Seconds since midnight, from a time or a date-time. The date is never read."""
        for keyword in keywords:
            text = self.text(keyword)[8 * keyword.endswith("DateTime") :].replace(":", "")
            if found := re.match(r"(\d\d)(\d\d)(\d\d(?:\.\d+)?)?", text):
                return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3] or 0)
        return None


def seconds_since(clock: float | None, start: float | None) -> float:
    """Seconds from ``start`` to ``clock``, across midnight; 0 if either is unknown."""
    return 0.0 if clock is None or start is None else (clock - start + _DAY / 2) % _DAY - _DAY / 2


def frames_of(top: Attributes) -> Iterator[Attributes]:
    """Each frame's attributes, with an enhanced file's functional groups laid over the rest."""
    if "PerFrameFunctionalGroupsSequence" not in top:
        yield top
        return
    shared = top.elements.copy()
    for groups in top.items("SharedFunctionalGroupsSequence"):
        shared |= _flatten(groups)
    for groups in top.items("PerFrameFunctionalGroupsSequence"):
        yield Attributes(shared | _flatten(groups))


_GROUPS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "ContrastBolusUsageSequence",
    "CTExposureSequence",
    "CTImageFrameTypeSequence",
    "CTReconstructionSequence",
    "CTXRayDetailsSequence",
    "FrameContentSequence",
    "MultienergyCTCharacteristicsSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "PlaneOrientationSequence",
    "PlanePositionSequence",
)


def _flatten(groups: Attributes) -> dict[int, Any]:
    elements: dict[int, Any] = {}
    for keyword in _GROUPS:
        if items := groups.items(keyword):
            elements |= items[0].elements
    return elements


class Remembered(Generic[T]):
    """A function of attributes that is called again only when one that it read has changed."""

    def __init__(self, function: Callable[[Attributes], T]) -> None:
        self._function = function
        self._read: dict[int, Any] | None = None

    def __call__(self, tags: Attributes) -> T:
        if self._read is None or self._has_changed(self._read, tags.elements):
            noting = _Noting(tags.elements)
            self._result = self._function(Attributes(noting))
            self._read = noting.read
        return self._result

    @staticmethod
    def _has_changed(read: dict[int, Any], elements: dict[int, Any]) -> bool:
        for tag, before in read.items():
            now = elements.get(tag)
            if now is not before and (now is None or before is None or now.value != before.value):
                return True
        return False


class _Noting(dict[int, Any]):
    """Elements that note which of them were asked for, the absent ones too."""

    def __init__(self, elements: dict[int, Any]) -> None:
        super().__init__(elements)
        self.read: dict[int, Any] = {}

    def get(self, tag: int, default: Any = None) -> Any:
        return self.read.setdefault(tag, super().get(tag, default))
