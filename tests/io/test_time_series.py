"""4D scans in each of their layouts."""

import json

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from support import dicom
from support.dicom import clock, save, time_points_of
from support.scans import GRID, assert_same_series, dynamic, nifti, save_nifti, turned

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Grid
from neurovasc.io.scan import read_scan, read_time_series

EXPOSURES = (200.0, 100.0, 100.0, 75.0)
SERIES = dynamic(4, exposures=EXPOSURES)
ARRAY = np.stack([image.array for image in SERIES])


def flat(volumes):
    return [ds for volume in volumes for ds in volume]


@pytest.mark.parametrize("layout", ["one series", "series", "same number", "frames", "files"])
def test_dicom_layouts(tmp_path, layout):
    tags = {"SeriesNumber": 8} if layout == "same number" else {}
    volumes = time_points_of(SERIES, one_series=layout in ("one series", "frames"), **tags)
    slices = flat(volumes)
    if layout == "frames":
        slices = [dicom.enhanced(slices[::-1])]
    elif layout == "files":
        slices = [dicom.enhanced(volume) for volume in volumes]
    found = read_time_series(save(slices, tmp_path))
    assert_same_series(found, SERIES)
    assert (found.exposures, found.times, found.source.series) == (EXPOSURES, (0, 2, 4, 6), "8")
    with pytest.raises(InputError, match="4D scan"):
        read_scan(tmp_path)


@pytest.mark.parametrize("one_series", [True, False])
@pytest.mark.parametrize("start", [43200, 86397])
def test_times_that_differ_by_slice_or_pass_midnight(tmp_path, one_series, start):
    volumes = time_points_of(SERIES, one_series=one_series)
    for index, volume in enumerate(volumes):
        for k, ds in enumerate(volume[:: (-1) ** index]):  # a spiral that goes up and down
            ds.AcquisitionTime = clock(start + 2 * index + 0.15 * k)
            ds.InstanceNumber, ds.SeriesNumber = (
                1000 - 12 * index - k,
                20 - index * (not one_series),
            )
    found = read_time_series(save(flat(volumes), tmp_path))
    assert_same_series(found, SERIES)
    assert found.times == pytest.approx([0, 2, 4, 6])


@pytest.mark.parametrize(
    "keyword", ["TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber", None]
)
def test_order_without_times(tmp_path, keyword):
    volumes = time_points_of(SERIES, AcquisitionTime="")
    for index, volume in enumerate(volumes):
        for ds in volume if keyword else []:
            setattr(ds, keyword, 8 + index)
    save(flat(volumes), tmp_path)
    if keyword:
        assert_same_series(read_time_series(tmp_path), SERIES)
    else:
        with pytest.raises(InputError, match="no times or numbers"):
            read_time_series(tmp_path)


@pytest.mark.parametrize(
    ("tags", "current", "expected"),
    [
        ({}, True, EXPOSURES),
        ({"Exposure": None}, True, (50, 100, 150, 200)),
        ({"Manufacturer": "GE MEDICAL SYSTEMS"}, True, (50, 100, 150, 200)),
        ({"Manufacturer": "GE MEDICAL SYSTEMS"}, False, None),
        ({"Exposure": 0}, False, None),
    ],
)
def test_exposures_from_headers(tmp_path, tags, current, expected):
    volumes = time_points_of(SERIES, **tags)
    for index, volume in enumerate(volumes):
        for ds in volume if current else []:
            ds.XRayTubeCurrent, ds.ExposureTime = 100 * (index + 1), 500
    assert read_time_series(save(flat(volumes), tmp_path)).exposures == expected
    assert read_time_series(tmp_path, "equal").exposures == (1, 1, 1, 1)


@pytest.mark.parametrize("one_series", [True, False])
@pytest.mark.parametrize("kept", [1, 5, 11])
def test_incomplete_time_point_stops(tmp_path, one_series, kept):
    volumes = time_points_of(SERIES, one_series=one_series)
    volumes[2] = volumes[2][:kept]
    with pytest.raises(InputError, match="incomplete time point"):
        read_time_series(save(flat(volumes), tmp_path))


def test_a_slice_missing_at_all_times_stops(tmp_path):
    slices = flat(volume[:5] + volume[6:] for volume in time_points_of(SERIES))
    with pytest.raises(InputError, match="slice missing"):
        read_time_series(save(slices, tmp_path))


@pytest.mark.parametrize("one_series", [True, False])
@pytest.mark.parametrize("overlap", [0, 2])
@pytest.mark.parametrize("timed", [True, False])
def test_shuttle_mode_stops(tmp_path, one_series, overlap, timed):
    volumes = time_points_of(dynamic(10), one_series=one_series)
    for index, volume in enumerate(volumes):
        for ds in [] if timed else volume:
            ds.AcquisitionTime, ds.AcquisitionNumber = "", index + 1
    slices = flat(v[6:] if index % 2 else v[: 6 + overlap] for index, v in enumerate(volumes))
    with pytest.raises(InputError, match="shuttle mode"):
        read_time_series(save(slices, tmp_path))


def test_thin_slices_before_thick_ones(tmp_path):
    thick = dynamic(4, Grid.axial((4, 20, 16), (5, 0.8, 0.6)))
    save(flat(time_points_of(thick, 3) + time_points_of(SERIES, 9)), tmp_path)
    assert_same_series(read_time_series(tmp_path), SERIES)
    assert_same_series(read_time_series(tmp_path, series=3), thick)


def test_89_time_points_of_a_thick_slab(tmp_path):
    series = dynamic(89, Grid.axial((2, 20, 16), (5, 0.8, 0.6)))
    assert_same_series(read_time_series(save(flat(time_points_of(series)), tmp_path)), series)


def test_tilted_series(tmp_path):
    series = dynamic(3, dicom.tilted_grid(GRID, 15))
    found = read_time_series(save(flat(time_points_of(series)), tmp_path))
    assert found.source.corrected
    for one, other in zip(found, series, strict=True):
        np.testing.assert_array_equal(one.array[one.array > PADDING], other.array.ravel())


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize("array", [ARRAY, ARRAY[None], ARRAY[:, None]], ids=["4D", "t1", "1t"])
def test_nifti_in_any_order_of_loading(tmp_path, name, array):
    nibabel.save(nifti(array, GRID), tmp_path / name)
    found = read_time_series(tmp_path / name)
    assert_same_series(found, SERIES)
    for index in (2, 0, 0, 3, 1):
        np.testing.assert_array_equal(found.load(index), ARRAY[index])
    assert found.exposures is None


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.nrrd", "scan.mha"])
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_4d_files_written_by_itk(tmp_path, name, join):
    sitk.WriteImage(join([image.to_sitk() for image in SERIES]), tmp_path / name, True)
    assert_same_series(read_time_series(tmp_path / name), SERIES)


def test_slicer_sequence(tmp_path):
    directions = np.vstack([GRID.affine[:3, 2::-1].T, np.full(3, np.nan)])
    header = {"space": "left-posterior-superior", "kinds": ["domain"] * 3 + ["list"]}
    header |= {"space directions": directions, "space origin": GRID.affine[:3, 3]}
    nrrd.write(str(tmp_path / "scan.seq.nrrd"), ARRAY.T, header)
    assert_same_series(read_time_series(tmp_path / "scan.seq.nrrd"), SERIES)


def test_truncated_4d_file_stops(tmp_path):
    nibabel.save(nifti(ARRAY, GRID), path := tmp_path / "scan.nii.gz")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        list(read_time_series(path))


def test_folder_of_files_in_natural_order(tmp_path):
    series = dynamic(11)
    for index, image in enumerate(series):
        save_nifti(turned(image, flips=(1, 1, (-1) ** index)), tmp_path / f"t{index + 1}.nii.gz")
        (tmp_path / f"t{index + 1}.json").write_text(json.dumps({"XRayExposure": 50 + index}))
    save_nifti(image, tmp_path / "mask.nii.gz")
    found = read_time_series(tmp_path)
    assert_same_series(found, series)
    assert found.exposures == tuple(range(50, 61))
    with pytest.raises(InputError, match="12 image files"):
        read_scan(tmp_path)
    save_nifti(image.crop(np.s_[:5, :, :]), tmp_path / "t7.nii.gz")
    with pytest.raises(InputError, match=r"numbered 7.*incomplete time point"):
        read_time_series(tmp_path)


def test_exposures_from_the_option_or_a_sidecar(tmp_path):
    nibabel.save(nifti(ARRAY, GRID), path := tmp_path / "scan.nii.gz")
    for given in ("200,100,100,75", " 200; 100,0; 100; 75", "[200 100 100 75]", list(EXPOSURES)):
        assert read_time_series(path, given).exposures == EXPOSURES
    for given, message in [
        ("200,100", "2 exposures for 4"),
        ("1,1,0,1", "positive"),
        ("x", "equal"),
    ]:
        with pytest.raises(InputError, match=message):
            read_time_series(path, given)
    sidecar = tmp_path / "scan.json"
    sidecar.write_text(json.dumps({"Exposures": EXPOSURES, "times": [5, 7, 9, 14]}))
    assert read_time_series(path, "").exposures == EXPOSURES
    assert read_time_series(path).times == (0, 2, 4, 9)
    assert read_time_series(path, "equal").exposures == (1, 1, 1, 1)
    sidecar.write_text(json.dumps({"XRayExposure": 200}))
    assert read_time_series(path).exposures is None
    sidecar.write_text("{")
    with pytest.raises(InputError, match=r"its JSON sidecar is not"):
        read_time_series(path)
