"""What the reader needs to know of each slice. Names, ids and dates go no further than here."""

import hashlib
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeVar

from neurovasc.io.dicom.attributes import Attributes, Remembered, frames_of
from neurovasc.io.dicom.files import Member, looks_like_dicom
from neurovasc.io.dicom.kinds import Contrast, contrast_of, flaw_of, spectral_kind, voltage_of
from neurovasc.io.dicom.parser import HeaderParser
from neurovasc.io.dicom.storage import DEFLATED, UNCOMPRESSED, Storage, inflates_too_far

T = TypeVar("T")

_CT_IMAGE = "1.2.840.10008.5.1.4.1.1.2"
_USUAL_HEADER = 1 << 14
# What tells studies apart once their UID has been removed.
_STUDY_FACTS = ("StudyID", "AccessionNumber", "StudyDate", "PatientBirthDate", "PatientSex")


class Series(NamedTuple):
    """What the slices of a series share. All but ``number`` serve only to group and to rank."""

    #: A digest of patient and study, as in ``s1a2b3c4d``.
    study: str
    #: A digest of patient and series, for files whose study UID cannot be trusted.
    alone: str
    uid: str
    number: int
    description: str
    frame_of_reference: str
    #: Why it cannot be a CT scan, if so.
    flaw: str | None


class Order(NamedTuple):
    """Everything that may tell when a slice was acquired, the most trusted first."""

    acquired: float | None
    temporal_index: float | None
    acquisition: float | None
    trigger: float | None
    content: float | None
    series: int
    instance: float | None
    frame: int


class Encoding(NamedTuple):
    """How the stored values give HU."""

    slope: float
    intercept: float
    bits: int
    signed: bool
    #: The lowest and highest stored value declared as padding.
    padding: tuple[int, int] | None


@dataclass(slots=True, eq=False, repr=False)
class Slice:
    """One image, or one frame of an enhanced file."""

    member: Member
    storage: Storage
    uid: str
    series: Series
    order: Order
    encoding: Encoding
    shape: tuple[int, int]
    #: Empty where the file lacks them.
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    thickness: float | None
    kernel: str
    kvp: float | None
    spectral: str | None
    original: bool
    contrast: Contrast
    #: The exposure in mAs, as the header states it, and as tube current times time.
    exposures: tuple[float | None, float | None]


class Damage(NamedTuple):
    """A CT file that is cut short; ``series_uid`` is empty if it ends before saying."""

    member: Member
    series_uid: str


class HeaderReader:
    """Reads the headers of one export, and saves the work that one file shares with the last."""

    def __init__(self) -> None:
        self._parser, self._common = HeaderParser(), Remembered(_common_fields)

    def read(self, member: Member) -> tuple[list[Slice], Damage | None]:
        """The slices in a file, none if it is no DICOM image, and its damage if it has any."""
        with member.open() as file, warnings.catch_warnings(action="ignore"):
            start = b""
            try:
                start = file.read(_USUAL_HEADER)
                if not looks_like_dicom(start):
                    named = member.name.lower().endswith((".dcm", ".ima"))
                    return [], Damage(member, "") if named and not start.strip(b"\0") else None
                if DEFLATED.encode() in start and inflates_too_far(member):
                    return [], Damage(member, "")
                top, at = self._parser.parse(file, start)
                if at is None and top.text("TransferSyntaxUID") != DEFLATED:
                    return [], _cut_short(member, top, start[128:132] == b"DICM")
                return self._slices(member, top, at)
            except Exception:  # pydicom has many errors for broken files, and they may quote values
                return [], Damage(member, "") if not start or start[128:132] == b"DICM" else None

    def _slices(
        self, member: Member, top: Attributes, at: int | None
    ) -> tuple[list[Slice], Damage | None]:
        syntax, bits = top.text("TransferSyntaxUID"), int(top.number("BitsAllocated") or 0)
        claimed = int(top.number("NumberOfFrames") or 1)
        storage = _shared(Storage(syntax, at, claimed, bits))
        slices = [
            _slice(member, storage, frame, index, self._common(frame))
            for index, frame in enumerate(frames_of(top))
        ]
        whole = claimed == len(slices) or "PerFrameFunctionalGroupsSequence" not in top
        if slices and at is not None and syntax in UNCOMPRESSED:
            whole &= at + prod(slices[0].shape) * bits // 8 * claimed <= member.size
        return slices, None if whole else Damage(member, top.text("SeriesInstanceUID"))


def _cut_short(member: Member, top: Attributes, has_preamble: bool) -> Damage | None:
    """The damage of a file without pixels, unless it is a report or the like."""
    stored_as = top.text("MediaStorageSOPClassUID")
    kind = top.text("SOPClassUID") or stored_as
    # A file cut within its header may end before it names its class, or in the middle of it.
    is_ct = kind.startswith(_CT_IMAGE + ".") or _CT_IMAGE in (kind, stored_as)
    is_ct |= (has_preamble and _CT_IMAGE.startswith(kind)) or "PixelSpacing" in top
    uid = top.text("SeriesInstanceUID") if "SeriesNumber" in top else ""
    return Damage(member, uid) if is_ct else None


def _common_fields(tags: Attributes) -> dict[str, Any]:
    """The fields of a `Slice` that seldom change within a series."""
    patient, uid = _patient(tags), tags.text("SeriesInstanceUID")
    series = Series(
        _key(patient, tags.text("StudyInstanceUID") or "\n".join(map(tags.text, _STUDY_FACTS))),
        _key(patient, uid or tags.text("StudyInstanceUID")),
        uid,
        int(tags.number("SeriesNumber") or 0),
        tags.text("SeriesDescription"),
        tags.text("FrameOfReferenceUID"),
        flaw_of(tags),
    )
    return {
        "series": _shared(series),
        "encoding": _shared(_encoding(tags)),
        "shape": (int(tags.number("Rows") or 0), int(tags.number("Columns") or 0)),
        "orientation": tags.numbers("ImageOrientationPatient"),
        "spacing": tags.numbers("PixelSpacing"),
        "thickness": tags.number("SliceThickness"),
        "kernel": tags.text("ConvolutionKernel"),
        "kvp": voltage_of(tags),
        "spectral": spectral_kind(tags),
        "original": not tags.text("FrameType", "ImageType").upper().startswith("DERIVED"),
        "contrast": contrast_of(tags),
    }


def _slice(
    member: Member, storage: Storage, tags: Attributes, frame: int, common: dict[str, Any]
) -> Slice:
    order = Order(
        tags.clock("FrameAcquisitionDateTime", "AcquisitionTime", "AcquisitionDateTime"),
        tags.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
        tags.number("FrameAcquisitionNumber", "AcquisitionNumber"),
        tags.number("TriggerTime"),
        tags.clock("ContentTime"),
        common["series"].number,
        tags.number("InstanceNumber"),
        frame,
    )
    return Slice(
        member=member,
        storage=storage,
        uid=tags.text("SOPInstanceUID"),
        order=order,
        position=tags.numbers("ImagePositionPatient"),
        exposures=_exposures(tags),
        **common,
    )


@lru_cache(maxsize=1024)
def _shared(value: T) -> T:
    """One object for equal values, so that a million slices do not each hold their own."""
    return value


def _patient(tags: Attributes) -> str:
    # A workstation may spell the scanner's DOE^JOHN^^^ as Doe^John.
    name = re.sub(r"[\^= ]+", " ", tags.text("PatientName")).strip().upper()
    return f"{tags.text('PatientID')}\n{name}"


@lru_cache(maxsize=64)
def _key(*identity: str) -> str:
    return "s" + hashlib.sha256("\n".join(identity).encode()).hexdigest()[:10]


def _encoding(tags: Attributes) -> Encoding:
    signed = tags.number("PixelRepresentation") == 1
    ends = [
        int(value) - 65536 * (signed and value > 32767)
        for value in tags.numbers("PixelPaddingValue") + tags.numbers("PixelPaddingRangeLimit")
    ]
    return Encoding(
        tags.number("RescaleSlope") or 1.0,
        tags.number("RescaleIntercept") or 0.0,
        int(tags.number("BitsStored") or 16),
        signed,
        (min(ends), max(ends)) if ends else None,
    )


def _exposures(tags: Attributes) -> tuple[float | None, float | None]:
    current = tags.number("XRayTubeCurrentInmA", "XRayTubeCurrent")
    time = tags.number("ExposureTimeInms", "ExposureTime")
    stated = tags.number("ExposureInmAs", "Exposure") or (tags.number("ExposureInuAs") or 0) / 1000
    if re.match(r"GE\b|GEMS|GENERAL ELECTRIC", tags.text("Manufacturer").upper()):
        stated = tags.number("ExposureInmAs") or 0  # GE's Exposure need not be mAs
    return stated or None, current * time / 1000 if current and time else None
