"""Write a mask as a DICOM SEG on the slices that the scanner made.

An archive files it by the patient's and the study's identifiers, so this file holds them.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.config import RAISE
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import CTImageStorage
from pydicom.valuerep import DSfloat, validate_value

from neurovasc.errors import InputError
from neurovasc.image import Image, TimeSeries
from neurovasc.io.dicom.header import Slice
from neurovasc.io.dicom.read import source_slices
from neurovasc.io.dicom.stacks import Stack, group
from neurovasc.io.dicom_masks.slices import SAME_MM
from neurovasc.io.stacking import lay_out

# A SEG must have these, if only empty, and anonymisers remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_GENERAL_GROUPS = (0x08, 0x10, 0x12, 0x20, 0x28, 0x32, 0x38)
_METHOD_CODE = "DeidentificationMethodCodeSequence"
#: A SEG's series number is this much above that of its scan.
SERIES_OFFSET = 1000


class SegWriter:
    """Writes masks of the ``scan`` that was read from ``path`` with this ``series``.

    Making it checks that a SEG can refer to the scan, so that no work is done in vain.
    """

    def __init__(self, path: Path, series: str | None, scan: Image | TimeSeries) -> None:
        if scan.source.series is None:
            raise InputError(
                f"{path}: a DICOM SEG refers to the DICOM slices of its scan, and this scan is not "
                "DICOM. Give the DICOM series, or leave out --dicom-seg."
            )
        slices = source_slices(path, series, scan)
        self.path, self.slices = path, slices
        self.steps = np.diff(Stack(slices).heights)
        with slices[0].member.open() as file, warnings.catch_warnings(action="ignore"):
            self.header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            needed = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID")
            lacking = [keyword for keyword in needed if not self.header.get(keyword)]
        if lacking or not all(item.uid for item in slices):
            raise InputError(
                f"{path}: a DICOM SEG must refer to its scan, and this one has no "
                f"{(lacking or ['SOPInstanceUID'])[0]}. Export it again with its UIDs, or leave "
                "out --dicom-seg."
            )

    def write(self, mask: Image, label: str, concepts: tuple[str, str], target: Path) -> None:
        """Write one segment. ``concepts`` name its SNOMED category and type, as pydicom does."""
        release = version("neurovasc")
        algorithm = codes.cid7162.ArtificialIntelligence
        category, kind = (getattr(codes.SCT, concept) for concept in concepts)
        segment = highdicom.seg.SegmentDescription(
            1,
            label,
            category,
            kind,
            "AUTOMATIC",
            highdicom.AlgorithmIdentificationSequence("neurovasc", algorithm, release),
        )
        # The libraries' warnings and errors may quote identifiers.
        with warnings.catch_warnings(action="ignore"):
            pictures = self._on_slices(mask)
            try:
                seg = highdicom.seg.Segmentation(
                    self._stand_ins(),
                    pictures,
                    "BINARY",
                    [segment],
                    series_instance_uid=highdicom.UID(),
                    series_number=SERIES_OFFSET + self.slices[0].series.number % 10**6,
                    sop_instance_uid=highdicom.UID(),
                    instance_number=1,
                    manufacturer="neurovasc",
                    manufacturer_model_name="neurovasc",
                    software_versions=release,
                    device_serial_number="0",
                    series_description=f"{label}, for research only",
                    # Without them, a reader could not tell an uneven step from a slice left out.
                    omit_empty_frames=False,
                )
            except (ValueError, TypeError, AttributeError):
                raise InputError(
                    f"{self.path}: its patient or study attributes are not valid DICOM, so no SEG "
                    "can carry them. Export it again, or leave out --dicom-seg."
                ) from None
            self._refer_to_slices(seg)
            seg.ContentCreatorName = ""  # older editions of the standard require it
            seg.save_as(target)

    def _on_slices(self, mask: Image) -> np.ndarray:
        """Undo the reader's correction of tilt and uneven steps: each slice takes its plane."""
        first, corners = self.slices[0], np.array([item.position for item in self.slices])
        layout = lay_out(self.path, corners, Stack([first]).pixel, first.shape)
        if not layout.grid.matches(mask.grid):
            raise InputError(f"{self.path}: its files changed during the run. Run it again.")
        (rows, columns), pictures = first.shape, []
        for index, height in enumerate(mask.grid.to_indices(corners)[:, 0]):
            # A thick slice may fill several planes, and one that overlaps another none.
            own = np.flatnonzero(layout.planes == index)
            planes = own if own.size else np.arange(len(layout.planes))
            plane = mask.array[planes[np.abs(planes - height).argmin()]]
            row, column = layout.shifts[index]
            pictures.append(plane[row : row + rows, column : column + columns])
        return np.array(pictures, np.uint8)

    def _stand_ins(self) -> list[Dataset]:
        """A plain CT header for each slice, whose UID is its number from 1.

        highdicom wants every frame of its sources, from one series and with the very same
        orientation. A time point, an enhanced file or an anonymised export is not like that.
        """
        first, shared = self.slices[0], _patient_and_study(self.header)
        shared.Modality, (shared.Rows, shared.Columns) = "CT", first.shape
        shared.SOPClassUID = CTImageStorage
        shared.ImageOrientationPatient = _decimals(first.orientation)
        shared.PixelSpacing = _decimals(first.spacing)
        shared.SliceThickness = _decimals([first.thickness or self.steps.min()])[0]
        stand_ins = []
        for number, item in enumerate(self.slices, 1):
            stand_in = Dataset(dict(shared.items()))
            stand_in.add_new("SOPInstanceUID", "UI", str(number))
            stand_in.add_new("ImagePositionPatient", "DS", _decimals(item.position))
            stand_ins.append(stand_in)
        return stand_ins

    def _refer_to_slices(self, seg: Dataset) -> None:
        """Put the real slices in the place of their stand-ins, each with its own thickness."""
        measures = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        # Readers that are not told the step take the thickness for it, though slices may overlap.
        measures.pop("SpacingBetweenSlices", None)
        if np.ptp(self.steps) <= 2 * SAME_MM:
            measures.SpacingBetweenSlices = _decimals([self.steps.mean().round(6)])[0]
        varies = len({item.thickness for item in self.slices} - {None}) > 1
        for frame in seg.PerFrameFunctionalGroupsSequence:
            (source,) = frame.DerivationImageSequence[0].SourceImageSequence
            item = self.slices[int(source.ReferencedSOPInstanceUID) - 1]
            source.update(self._reference(item))
            if "NumberOfFrames" in self.header and self.header.SOPClassUID != CTImageStorage:
                source.ReferencedFrameNumber = item.order.frame + 1
            if varies:
                frame.PixelMeasuresSequence = [own := deepcopy(measures)]
                own.SliceThickness = _decimals([item.thickness or self.steps.min()])[0]
        if varies:
            del seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
        seg.pop("SourceImageSequence", None)  # the frames say the same

        seg.ReferencedSeriesSequence = []
        for items in group(self.slices, lambda item: item.series.uid):
            series = Dataset()
            series.SeriesInstanceUID = items[0].series.uid
            files = group(items, lambda item: item.uid)
            series.ReferencedInstanceSequence = [self._reference(frames[0]) for frames in files]
            seg.ReferencedSeriesSequence.append(series)

    def _reference(self, item: Slice) -> Dataset:
        reference = Dataset()
        reference.ReferencedSOPClassUID = self.header.SOPClassUID
        reference.ReferencedSOPInstanceUID = item.uid
        return reference


def _patient_and_study(header: Dataset) -> Dataset:
    """A scan's general attributes, mended where an anonymiser has left them unfit for a SEG."""
    kept = Dataset()
    for tag in [tag for tag in header.keys() if tag.group in _GENERAL_GROUPS]:  # noqa: SIM118
        with suppress(Exception):  # such as a code in the place of the birth date
            element = copy(header[tag])
            if element.VR in ("DA", "TM", "AS", "DS") and element.VM == 1:
                validate_value(element.VR, str(element.value), RAISE)
            if not element.is_empty:
                kept.add(element)
    kept.pop("NumberOfFrames", None)
    for keyword in _MAY_BE_EMPTY:
        kept.setdefault(keyword, "")
    kept.add_new("PatientSex", "CS", kept.PatientSex if kept.PatientSex in ("M", "F", "O") else "")
    # Without the scan's own, viewers go by the slices that each frame names.
    kept.setdefault("FrameOfReferenceUID", highdicom.UID())
    if kept.get("PatientIdentityRemoved") == "YES" and _METHOD_CODE not in kept:
        kept.setdefault("DeidentificationMethod", "Not stated")
    return kept


def _decimals(values: Sequence[float]) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]
