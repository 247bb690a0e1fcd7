"""DICOM with the fewest tags, written without the helpers that the other tests share."""

import locale
import os
import zipfile
from itertools import count

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import Dataset

from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.scan import open_scan, read_scan, read_time_series
from neurovasc.simulate.head.model import make_head

SERIAL = count()


def body(seed=0, slices=6):
    array = np.random.default_rng(seed).integers(20, 60, (slices, 12, 10)).astype("<i2")
    array[:, :2], array[:, 5:7, 7:9] = -1000, 800
    return array


def write(folder, array, heights=None, pixel=1.0, **tags):
    """No preamble, no file meta, and names that sort in no order. A tag may depend on the slice."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, plane in enumerate(array):
        ds, serial = Dataset(), next(SERIAL)
        ds.SOPInstanceUID = f"1.2.{serial}"
        ds.ImagePositionPatient = [0, 0, 2 * index if heights is None else float(heights[index])]
        ds.ImageOrientationPatient, ds.PixelSpacing = [1, 0, 0, 0, 1, 0], [pixel, pixel]
        ds.Rows, ds.Columns = plane.shape
        ds.BitsAllocated, ds.PixelRepresentation = 16, 1
        ds.update({k: v(index) if callable(v) else v for k, v in tags.items()})
        ds.PixelData = plane.astype("<i2").tobytes()
        ds.save_as(folder / f"{serial * 7919 % 10007}", implicit_vr=True, little_endian=True)
    return folder


def ct(folder, array, heights=None, **tags):
    usual = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.2", "Modality": "CT", "SeriesNumber": 2}
    return write(folder, array, heights, **usual | {"SeriesInstanceUID": "1.3"} | tags)


def same(found, expected):
    np.testing.assert_array_equal(found, expected)


def test_only_geometry_and_pixels_among_the_litter_of_a_mac(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a/.DS_Store", bytes(200))
        for file in write(tmp_path / "a", body()).iterdir():
            archive.write(file, f"a/{file.name}.dcm")
            archive.writestr(f"__MACOSX/a/._{file.name}.dcm", bytes(200))
    scan = read_scan(tmp_path / "a.zip")
    same(scan.array, body())
    same(scan.grid.to_points([1, 2, 3]), [3, 2, 2])


@pytest.mark.parametrize(
    ("agent", "given"),
    [
        *((text, False) for text in ("", "NONE", "None given", "NO IV", "Non-contrast", "0 ml")),
        *((text, False) for text in ("NONCONTRAST", "keine", "ohne KM", "ANONYMIZED", "N/A", "C-")),
        *((text, True) for text in ("CE", "APPLIED", "Oral & IV", "non-ionic", "60 ml", "Niopam")),
    ],
)
def test_what_people_type_for_the_agent(tmp_path, agent, given):
    assert (
        open_scan(ct(tmp_path, body(slices=2), ContrastBolusAgent=agent)).source.contrast is given
    )


@pytest.mark.parametrize("unit", ["Houndsfield Unit", "UNSPECIFIED"])
def test_other_names_for_hu(tmp_path, unit):
    same(read_scan(ct(tmp_path, body(), RescaleType=unit)).array, body())


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_series_sent_three_times(tmp_path, renumbered):
    for copy in range(3):
        ct(tmp_path, body(), InstanceNumber=lambda i, c=copy: i + 6 * c * renumbered)
    same(read_scan(tmp_path).array, body())


def time_points(folder, seeds, number=10, run=1, **tags):
    for time, seed in enumerate(seeds):
        own = {"SeriesNumber": number + time, "SeriesInstanceUID": f"1.{run}.{time}"}
        ct(folder, body(seed), **own | {"AcquisitionTime": f"1200{2 * time:02}"} | tags)


def assert_time_points(series, seeds):
    same([image.array for image in series], [body(seed) for seed in seeds])


def test_a_time_series_anonymised_twice(tmp_path):
    time_points(tmp_path, range(4))
    time_points(tmp_path, range(4), run=2)
    assert_time_points(read_time_series(tmp_path), range(4))


def test_two_reconstructions_of_the_same_time_points(tmp_path):
    time_points(tmp_path, range(4), SeriesDescription="iDose 3")
    time_points(tmp_path, range(4, 8), 20, 2, SeriesDescription="iDose 5")
    assert_time_points(read_time_series(tmp_path), range(4))
    assert_time_points(read_time_series(tmp_path, series=20), range(4, 8))
    with pytest.raises(InputError, match="4D scan"):
        read_scan(tmp_path)


def test_a_coarse_clock_loses_no_time_point(tmp_path):
    for time in range(6):
        tags = {"SeriesNumber": time, "SeriesInstanceUID": f"1.{time}"}
        ct(tmp_path, body(time), AcquisitionTime=f"12000{time // 2}", **tags)
    assert_time_points(read_time_series(tmp_path), range(6))


def test_positions_rounded_differently_at_each_time(tmp_path):
    for time in range(4):
        heights = np.round(2 * np.arange(6) + 0.1 * (time % 2), 1)
        ct(tmp_path, body(time), heights, SliceThickness=2, AcquisitionTime=f"12000{time}")
    assert_time_points(read_time_series(tmp_path), range(4))


def test_a_damaged_copy_spoils_only_its_own_series(tmp_path):
    ct(tmp_path / "a", body())
    file = next(ct(tmp_path / "b", body()).iterdir())
    file.write_bytes(file.read_bytes()[:-8])
    ct(tmp_path / "c", body(1), SeriesNumber=3, SeriesInstanceUID="1.4")
    same(read_scan(tmp_path, 3).array, body(1))
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path, 2)


def test_one_name_in_two_spellings_is_one_patient(tmp_path):
    ct(tmp_path, body(), PatientName="DOE^JOHN^^^", StudyInstanceUID="1.9")
    other = {"SeriesNumber": 3, "SeriesInstanceUID": "1.4", "StudyInstanceUID": "1.9"}
    ct(tmp_path, body(1), 2.5 * np.arange(6), PatientName="Doe^John", **other)
    same(read_scan(tmp_path).array, body())


def test_nameless_patients_without_a_study_uid_are_not_merged(tmp_path):
    ct(tmp_path, body(), StudyDate="20200101")
    ct(tmp_path, body(1), StudyDate="20210101", SeriesInstanceUID="1.4")
    with pytest.raises(InputError, match="2 studies"):
        read_scan(tmp_path)


def test_slices_written_by_itk_each_with_a_study_uid_of_its_own(tmp_path, request):
    # ITK's DICOM writer leaves the process in the C locale.
    before = locale.setlocale(locale.LC_ALL)
    request.addfinalizer(lambda: locale.setlocale(locale.LC_ALL, before))

    def write_series(array, uid):
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        for index, plane in enumerate(array):
            image = sitk.GetImageFromArray(plane)
            tags = {"0008|0060": "CT", "0020|000e": uid, "0020|0032": f"0\\0\\{index}"}
            for tag, value in (tags | {"0020|0037": "1\\0\\0\\0\\1\\0"}).items():
                image.SetMetaData(tag, value)
            writer.SetFileName(str(tmp_path / f"{uid}_{index}.dcm"))
            writer.Execute(image)

    write_series(body(), "1.3")
    same(read_scan(tmp_path).array, body())
    write_series(body(1), "1.4")  # nothing says that it is the same person
    with pytest.raises(InputError, match="2 studies"):
        read_scan(tmp_path)


def test_files_that_share_no_uid_are_named_as_the_cause(tmp_path):
    own = dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID"], lambda index: f"1.9.{index}")
    with pytest.raises(InputError, match="each slice claims a study"):
        read_scan(ct(tmp_path, body(), **own))


def test_the_thin_series_wins_though_each_has_its_own_frame(tmp_path):
    head = make_head(None)
    for number, (slices, step, middle) in enumerate([(36, 5, 25), (14, 2, -10)], 2):
        image = head.render(Grid.axial((slices, 76, 60), (step, 3, 3), (0, 10, middle)))
        heights = middle + step * (np.arange(slices) - (slices - 1) / 2)
        tags = {"SeriesInstanceUID": f"1.{number}", "FrameOfReferenceUID": f"1.8.{number}"}
        ct(tmp_path, image.array, heights, pixel=3, SeriesNumber=number, **tags)
    assert open_scan(tmp_path).source.series == "3"


def test_rows_that_share_a_folder_do_not_each_list_it(tmp_path, monkeypatch):
    for patient in range(5):
        ct(tmp_path, body(patient), PatientID=f"{patient}")
    cells = inspect_input(tmp_path).table["series"].tolist()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    found = {read_scan(tmp_path, cell).array.tobytes() for cell in cells}
    assert found == {body(patient).tobytes() for patient in range(5)}
    assert not listed

    # What was remembered of the folder does not outlive a change to it.
    for patient in range(5):
        ct(tmp_path, body()[:1], [12], PatientID=f"{patient}")
    assert len(read_scan(tmp_path, cells[0]).array) == 7
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        open_scan(tmp_path, cells[0])
