"""One record for each method. The commands, cohort runs and the annotator know no more of it.

Functions are named here and imported when first called, so that ``--help`` is instant.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from neurovasc.errors import InputError


def late(name: str) -> Callable[..., Any]:
    """The package's function or class of this dotted name, imported when it is called."""
    return lambda *args, **kwargs: pkgutil.resolve_name(f"neurovasc.{name}")(*args, **kwargs)


@dataclass(frozen=True)
class Option:
    """An option of the method's command, a keyword of ``apply_method``, and a cohort's column.

    One of the type ``bool`` is a flag: it takes no value, asks for a further output, and holds for
    a whole run, so it is no column.
    """

    name: str
    #: What gets it: the reader or the segmenter, as a keyword, or the job that writes the results.
    step: Literal["read", "segment", "write"]
    metavar: str
    help: str
    type: type = str

    @property
    def is_flag(self) -> bool:
        """Whether it is only on or off."""
        return self.type is bool


@dataclass(frozen=True)
class Method:
    """How to read, check, segment, simulate and annotate the scans of one method."""

    name: str
    title: str
    #: The key of its paper in the bibliography.
    paper: str
    help: str
    #: Whether it takes a 4D scan. Otherwise it takes a 3D one.
    time_series: bool
    #: Takes a model folder, or None for the shipped model.
    load_model: Callable[..., Any]
    #: Takes a scan whose voxels are not loaded yet and a model, and raises what it would refuse.
    check_header: Callable[..., None]
    #: Takes a scan, a model and options. The ``Segmentation`` holds any further outputs.
    segmenter: Callable[..., Any]
    options: tuple[Option, ...]
    #: The ``values`` of a segmentation that become columns of ``results.csv``.
    columns: tuple[str, ...]
    #: What the mask is, for a DICOM SEG: its SNOMED category and type, by pydicom's names.
    concepts: tuple[str, str]
    #: What a worker needs for one scan of the paper's size.
    memory_gb: float
    #: Takes a folder, a count and a seed, and writes simulated scans with their ``cohort.csv``.
    simulate: Callable[..., Path]
    #: The annotator's ``OpenScan`` and ``Panel``, and whether it marks only parts of a scan.
    annotation: Callable[..., Any]
    panel: Callable[..., Any]
    subvolumes: bool = False

    def read(self, scan: Path, options: Mapping[str, Any]) -> Any:
        """Read a scan. ``options`` are by name, and may be a row of a cohort."""
        reader = late("io.scan.read_time_series" if self.time_series else "io.scan.read_scan")
        return reader(scan, **self.keywords("read", options))

    def segment(self, scan: Any, model: Any, options: Mapping[str, Any]) -> Any:
        """Segment a scan that :meth:`read` gave."""
        return self.segmenter(scan, model, **self.keywords("segment", options))

    def keywords(self, step: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the ``options`` that are set and that this step takes."""
        names = [option.name for option in self.options if option.step == step]
        return {name: options[name] for name in names if options.get(name)}


SERIES = Option("series", "read", "S", "the DICOM series, as `inspect` lists it")
DICOM_SEG = Option(
    "dicom_seg", "write", "", "also write mask.dcm, with the patient's identifiers", bool
)

ICAC = Method(
    name="icac",
    title="Carotid calcium",
    paper="bortsova2021",
    help="measure intracranial carotid calcium in plain CT",
    time_series=False,
    load_model=late("icac.model.IcacModel.load"),
    check_header=late("icac.steps.checks.check_header"),
    segmenter=late("icac.segment.segment_icac"),
    options=(
        SERIES,
        Option("alignment", "segment", "NAME", "search, or the paper's skull_base or whole_head"),
        DICOM_SEG,
    ),
    columns=(
        *("volume_mm3", "left_mm3", "right_mm3", "present", "agatston"),
        *("slice_mm", "kvp", "kernel"),
    ),
    concepts=("MorphologicallyAbnormalStructure", "VascularCalcification"),
    memory_gb=2.0,
    simulate=late("simulate.calcium.patients.write_icac_cohort"),
    annotation=late("annotate.open_scan.CalciumScan"),
    panel=late("annotate.panels.CalciumPanel"),
)

VESSELS = Method(
    name="vessels",
    title="Cerebral vessels",
    paper="meijs2017",
    help="segment the cerebral vessels in 4D CT",
    time_series=True,
    load_model=late("vessels.model.VesselModel.load"),
    check_header=late("vessels.segment.check_header"),
    segmenter=late("vessels.segment.segment_vessels"),
    options=(
        SERIES,
        Option("exposures", "read", "200,100,...|equal", "mAs of each time point, if not recorded"),
        Option("cavity", "segment", "FILE", "a mask of the cranial cavity; default: find it", Path),
        Option("save_images", "segment", "", "also write the WTA, WTV, cavity and mesh", bool),
        DICOM_SEG,
    ),
    columns=(
        *("volume_mm3", "artery_mm3", "vein_mm3", "left_artery_mm3", "right_artery_mm3"),
        *("left_delay_s", "right_delay_s", "delay_difference_s"),
    ),
    concepts=("AnatomicalStructure", "BloodVessel"),
    memory_gb=3.0,
    simulate=late("simulate.vessels.patients.write_vessel_cohort"),
    annotation=late("annotate.open_scan.VesselScan"),
    panel=late("annotate.panels.VesselPanel"),
    subvolumes=True,
)

METHODS = {method.name: method for method in (ICAC, VESSELS)}


def find_method(name: str) -> Method:
    """The record of the method that a user named."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose {' or '.join(METHODS)}.")
    return METHODS[name]
