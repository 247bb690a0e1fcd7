"""Spectral images, projections, contrast and repeats, as headers tell of them."""

import pytest
from pydicom import Dataset
from support import dicom
from support.dicom import clock, save, slices_of, write_dicom
from support.scans import GRID, assert_same, assert_same_series, dynamic, phantom

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.dicom.kinds import contrast_in_name
from neurovasc.io.scan import open_scan, read_scan, read_time_series

SMALL = Grid.axial((3, 20, 16), (9, 0.8, 0.6))
THICK, THIN = phantom(SMALL), phantom(Grid.axial((4, 20, 16), (6, 0.8, 0.6)), seed=1)


def item(**tags):
    ds = Dataset()
    ds.update(tags)
    return [ds]


def typed(*values, first="ORIGINAL"):
    return {"ImageType": [first, "PRIMARY", "AXIAL", *values]}


def energy(kev):
    return {"MultienergyCTCharacteristicsSequence": item(MonoenergeticEnergyEquivalent=kev)}


@pytest.mark.parametrize(
    ("tags", "spectrum"),
    [
        (typed("VMI") | energy(40.0), "40 keV"),
        (typed("VMI"), "monoenergetic"),
        (typed("ME55KEV"), "55 keV"),
        ({"SeriesDescription": "MonoE 190keV[HU]"}, "190 keV"),
        ({"ImageComments": "ME 70 keV"}, "70 keV"),
        (typed("MAT_REMOVED") | energy(70.0) | {"RescaleType": "HU_MOD"}, "virtual non-contrast"),
        ({"SeriesDescription": "DE_Head_VNC 1.0"}, "virtual non-contrast"),
        ({"SeriesDescription": "Water(Iodine)"}, "material-decomposed"),
        ({"MultienergyCTAcquisition": "YES"}, "multi-energy"),
        ({"KVP": 80}, "80 kVp"),
        ({"MultienergyCTAcquisitionSequence": item(CTXRayDetailsSequence=item(KVP=90))}, "90 kVp"),
    ],
)
def test_a_conventional_series_is_chosen_before_any_other(tmp_path, tags, spectrum):
    write_dicom(
        THICK, tmp_path, 2, KVP=100, SeriesDescription="Vue axiale", **typed(first="DERIVED")
    )
    write_dicom(THIN, tmp_path, 3, **tags)
    source = open_scan(tmp_path).source
    assert (source.series, source.spectrum, source.other_series) == ("2", "conventional", ("3",))
    assert open_scan(tmp_path, 3).source.spectrum == spectrum


def test_many_energies_are_no_time_series(tmp_path):
    for number, kev in enumerate(range(40, 100, 10)):
        write_dicom(phantom(SMALL, kev), tmp_path, number, SeriesDescription=f"Mono {kev}keV")
    assert open_scan(tmp_path).source.spectrum == "70 keV"


def test_two_voltages_in_one_series_are_two_scans(tmp_path):
    save(slices_of(phantom(SMALL, 1), KVP=80) + slices_of(THICK, KVP=140), tmp_path)
    assert_same(read_scan(tmp_path), THICK)
    assert {open_scan(tmp_path, name).source.kvp for name in ("2_1", "2_2")} == {80, 140}


def test_an_enhanced_file_keeps_its_voltage_and_energy_in_groups(tmp_path):
    file = dicom.enhanced(slices_of(THICK))
    file.SharedFunctionalGroupsSequence[0].update(energy(45.0))
    file.SharedFunctionalGroupsSequence[0].CTXRayDetailsSequence = item(KVP=140)
    source = open_scan(save([file], tmp_path)).source
    assert (source.kvp, source.spectrum) == (140, "45 keV")


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"RescaleType": "HU_MOD"}, "values are modified"),
        (typed("MAT_SPECIFIC"), "material image"),
        (typed("MAXIMUM", first="DERIVED"), "a projection"),
        (typed("MIP"), "a projection"),
        ({"VolumeBasedCalculationTechnique": "MIN_IP"}, "a projection"),
        (typed(first="DERIVED") | {"DerivationDescription": "Thick MIP"}, "a projection"),
    ],
)
def test_what_is_no_slice_in_hu(tmp_path, tags, cause):
    with pytest.raises(InputError, match=cause):
        open_scan(save([dicom.enhanced(slices_of(THICK, **tags))], tmp_path))


@pytest.mark.parametrize(
    ("said", "names"),
    [
        (True, "HEAD W;Head post;BRAIN W/ CON;Head with IV;POST CONT THIN;CarotidAngio 0.75"),
        (True, "DE_HeadAngio;Head enhanced;Brain +C;C+ 1mm;Schaedel mit KM;pre-op CTA;HeadCE 1.0"),
        (False, "HEAD WO;BRAIN W/O;Head pre;Non-contrast;NONCON;unenhanced;no IV contrast;C-"),
        (False, "Schaedel nativ;ohne KM;Head without contrast;PRE CONTRAST;Plain 5mm"),
        (None, ";Head 0.75 H31s;Post fossa;post-op head;HEAD W/WO;pre and post;Head with bone"),
    ],
)
def test_contrast_in_a_name(said, names):
    assert dict.fromkeys(names.split(";"), said) == {
        name: contrast_in_name(name) for name in names.split(";")
    }


AGENT = {"ContrastBolusAgent": "Iomeron"}


@pytest.mark.parametrize(
    ("plain", "enhanced"),
    [
        ({}, {"ContrastBolusAgentSequence": item(CodeValue="109218004")}),
        ({}, {"ContrastBolusAgent": "", "ContrastBolusRoute": "IV"}),
        ({}, {"ContrastBolusTotalDose": 70}),
        ({}, {"ContrastFlowRate": 4}),
        ({}, {"ContrastBolusStartTime": "101700"}),
        ({}, {"ContrastBolusAgent": "APPLIED", "ContrastBolusVolume": 0}),
        (AGENT | {"ContrastBolusVolume": 0}, AGENT),
        (AGENT | {"SeriesDescription": "HEAD WO"}, AGENT),
        (AGENT, {"SeriesDescription": "HEAD W"}),
        (AGENT | {"AcquisitionTime": "235900"}, AGENT | {"AcquisitionTime": "000400"}),
    ],
)
def test_the_plain_series_is_chosen(tmp_path, plain, enhanced):
    write_dicom(THICK, tmp_path, 2, **plain)
    write_dicom(THIN, tmp_path, 3, **enhanced)
    assert open_scan(tmp_path).source.series == "2"


def test_a_series_after_the_injection_holds_contrast_without_saying_so(tmp_path):
    write_dicom(THICK, tmp_path, 2, AcquisitionTime="101500")
    write_dicom(THICK, tmp_path, 3, AcquisitionTime="102000", **AGENT)
    write_dicom(THIN, tmp_path, 4, AcquisitionTime="102000")
    assert open_scan(tmp_path).source.series == "2"


@pytest.mark.parametrize(
    "tags",
    [{"ContrastBolusVolume": 0}, {"AcquisitionTime": "101500", "ContrastBolusStartTime": "101900"}],
)
def test_a_leftover_agent_is_no_contrast(tmp_path, tags):
    assert not open_scan(write_dicom(THICK, tmp_path, **AGENT, **tags)).source.contrast


@pytest.mark.parametrize(
    ("times", "later"), [(("101500", "101800"), 3), (("000100", "235800"), 2), (("", ""), 3)]
)
def test_a_repeat_replaces_the_scan_before_it(tmp_path, times, later):
    for number, time in zip((2, 3), times, strict=True):
        grid = Grid.axial((12 - (number == later), 20, 16), GRID.spacing)
        write_dicom(phantom(grid, number), tmp_path, number, AcquisitionTime=time)
    source = open_scan(tmp_path).source
    assert source.series == str(later)
    assert source.notes[0].startswith(f"Series {5 - later} is as fit as series {later}")
    assert not open_scan(tmp_path, 2).source.notes


@pytest.mark.parametrize(
    ("times", "kept", "named"),
    [
        ((0, 2, 4, 6, 8, 170, 350), 7, None),
        ((0, 2, 4, 6, 8, 10, 12, 200, 230, 260), 10, None),
        ((0, 2, 4, 6, 8, 3000), 5, "Series 15 "),
        ((0, 2, 4, 6, 300, 302, 304), 4, "Series 14, 15, 16 "),
    ],
    ids=["late points", "a late phase", "another scan", "another injection"],
)
def test_every_time_point_is_accounted_for(tmp_path, times, kept, named):
    for index, (image, time) in enumerate(zip(dynamic(len(times), SMALL), times, strict=True)):
        write_dicom(image, tmp_path, 10 + index, AcquisitionTime=clock(86300 + time))
    found = read_time_series(tmp_path)
    assert_same_series(found, dynamic(kept, SMALL))
    assert found.times == times[:kept]
    assert [note[: len(named)] for note in found.source.notes] == [named] * bool(named)
