"""The choice among the series of a study, and what of a header may be said aloud."""

import logging
import warnings

import pytest
from support import dicom
from support.dicom import leaks, save, slices_of, write_dicom
from support.scans import GRID, assert_same, dynamic, phantom, turned

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.scan import open_scan, read_scan, read_time_series
from neurovasc.simulate.head.model import make_head

THICK = phantom()
THIN = phantom(Grid.axial((23, 20, 16), (1, 0.8, 0.6), GRID.centre), seed=1)


@pytest.mark.parametrize(
    ("tags", "chosen"),
    [
        ({}, "3"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL"]}, "2"),
        ({"ContrastBolusAgent": "Iomeron"}, "2"),
        ({"ContrastBolusAgent": "NONE"}, "3"),
        ({"SeriesDescription": "CTA head"}, "2"),
        ({"SeriesDescription": "Head w/o contrast"}, "3"),
        ({"ConvolutionKernel": "H70h"}, "3"),
    ],
)
def test_thinnest_original_without_contrast(tmp_path, tags, chosen):
    write_dicom(THICK, tmp_path, 2)
    write_dicom(THIN, tmp_path, 3, **tags)
    found = read_scan(tmp_path)
    assert found.source.series == chosen
    assert_same(found, {"2": THICK, "3": THIN}[chosen])


def test_axial_before_thin(tmp_path):
    write_dicom(turned(THIN, (1, 0, 2)), tmp_path, 2)
    write_dicom(THICK, tmp_path, 3)
    assert read_scan(tmp_path).source.series == "3"


@pytest.mark.parametrize(
    ("sharp", "soft"),
    [
        ("H70h", "H31s"),
        ("Hr64f\\3", "Hr40f\\3"),
        ("BONEPLUS", "STANDARD"),
        ("YC", "UB"),
        ("FC30", "FC68"),
    ],
)
def test_then_softest(tmp_path, sharp, soft):
    write_dicom(THICK, tmp_path, 2, ConvolutionKernel=sharp)
    write_dicom(THICK, tmp_path, 3, ConvolutionKernel=soft)
    source = read_scan(tmp_path).source
    assert (source.series, source.kernel) == ("3", soft.split("\\")[0])


@pytest.mark.parametrize(
    ("centre", "columns", "chosen"),
    [
        ((0, 10, 0), 60, "3"),
        ((0, 10, 55), 60, "2"),
        ((0, 10, -50), 60, "2"),
        ((50, 10, 0), 25, "2"),
    ],
    ids=["skull base", "vault", "neck", "one ear"],
)
def test_a_thin_series_must_cover_the_skull_base(tmp_path, centre, columns, chosen):
    head = make_head(None)
    write_dicom(head.render(Grid.axial((36, 76, 60), (5, 3, 3), (0, 10, 25))), tmp_path, 2)
    write_dicom(head.render(Grid.axial((25, 76, columns), (2, 3, 3), centre)), tmp_path, 3)
    assert open_scan(tmp_path).source.series == chosen


def test_override(tmp_path):
    write_dicom(THICK, tmp_path, 2)
    write_dicom(THIN, tmp_path, 3)
    write_dicom(THIN, tmp_path, 4, Modality="MR")
    for series in (2, "2", "02", "2.0", dicom.IDENTIFIERS["StudyInstanceUID"] + ".2"):
        assert_same(read_scan(tmp_path, series), THICK)
    with pytest.raises(InputError, match=r"series 7 is not here\. The CT series are: 2, 3"):
        read_scan(tmp_path, 7)
    with pytest.raises(InputError, match="series 4 is MR"):
        read_scan(tmp_path, 4)


def test_reconstructions_in_one_series_are_not_interleaved(tmp_path):
    save(slices_of(THICK) + slices_of(THIN), tmp_path)
    assert_same(read_scan(tmp_path), THIN)
    assert_same(read_scan(tmp_path, "2_2"), THICK)


def test_before_and_after_contrast_in_one_series(tmp_path):
    after = slices_of(phantom(seed=5), ContrastBolusAgent="Iomeron", AcquisitionNumber=2)
    assert_same(read_scan(save(after + slices_of(THICK), tmp_path)), THICK)


@pytest.mark.parametrize("one_series", [True, False])
def test_each_method_finds_its_own_series_in_a_stroke_study(tmp_path, one_series):
    volumes = dicom.time_points_of(dynamic(4, THIN.grid), one_series=one_series)
    save([ds for volume in volumes for ds in volume], tmp_path)
    with pytest.raises(InputError, match="series 8 is a 4D scan"):
        read_scan(tmp_path)
    write_dicom(THIN, tmp_path, 2, AcquisitionTime="115000")
    assert_same(read_scan(tmp_path), THIN)
    assert read_time_series(tmp_path).count == 4
    with pytest.raises(InputError, match="this is a 3D scan"):
        read_time_series(tmp_path, series=2)


def test_damage_stops_rather_than_changes_the_choice(tmp_path):
    write_dicom(THICK, tmp_path, 2)
    file = write_dicom(THIN, tmp_path, 3) / "S3_0005"
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path)
    assert_same(read_scan(tmp_path, 2), THICK)


@pytest.mark.parametrize("other", [{"PatientID": "B"}, {"StudyInstanceUID": "1.2.3"}])
def test_several_patients_or_studies_stop(tmp_path, other):
    write_dicom(THICK, tmp_path, 2)
    write_dicom(THIN, tmp_path, 3, **other)
    for series in (None, 2):
        with pytest.raises(InputError, match=r"2 studies.*neurovasc inspect") as stop:
            read_scan(tmp_path, series)
        assert not leaks(str(stop.value))


def test_identifiers_stay_in_the_headers(tmp_path, caplog, capfd):
    with warnings.catch_warnings(action="ignore"):  # invalid values, which pydicom likes to quote
        tags = {"ConvolutionKernel": "Zyxwart", "FrameOfReferenceUID": "Quillemina"}
        save(slices_of(THICK, **tags), tmp_path, prefix="Zyxwart_Quillemina.", suffix=".dcm")
    caplog.clear()
    with caplog.at_level(logging.INFO), warnings.catch_warnings(action="error"):
        said = repr(read_scan(tmp_path).source)
        file = next(tmp_path.iterdir())
        file.write_bytes(file.read_bytes()[:-10])
        for series in (None, dicom.IDENTIFIERS["StudyInstanceUID"]):
            with pytest.raises(InputError) as stop:
                read_scan(tmp_path, series)
            said += str(stop.value)
    assert not leaks(said + caplog.text + "".join(capfd.readouterr()))
    assert leaks(file.read_text("latin-1"))
