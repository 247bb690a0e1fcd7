"""3D scans in DICOM: encodings, geometry and damage."""

import shutil
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation
from support import dicom
from support.dicom import save, slices_of, tilted_grid, write_dicom
from support.scans import GRID, assert_same, from_sitk, phantom, save_nifti, turned

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Grid, Image, acquired_step, require_slices
from neurovasc.io.scan import read_scan

SCAN = phantom()


def at_heights(heights, **tags):
    """Slices at these z, each with its own number in one voxel."""
    scan = phantom(Grid.axial((len(heights), 20, 16), (1, 0.8, 0.6)))
    scan.array[:, 15, 3] = 2000 + np.arange(len(heights))
    slices = slices_of(scan, **tags)
    for ds, height in zip(slices, heights, strict=True):
        ds.ImagePositionPatient[2] = f"{height:.4f}"
    return slices


def test_folder_nested_folders_and_zip(tmp_path):
    slices = slices_of(SCAN)
    save(slices[::2], tmp_path / "export/a/b", suffix=".dcm")
    save(slices[1::2], tmp_path / "export/c d/é")
    for path in (tmp_path / "export", dicom.zip_folder(tmp_path / "export", tmp_path / "e.zip")):
        found = read_scan(path)
        assert_same(found, SCAN)
        assert found.source.series == "2" and not found.source.corrected


def test_agrees_with_itk_on_an_oblique_series(tmp_path):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", [12, -7, 30], degrees=True).as_matrix()
    write_dicom(Image(SCAN.array, Grid(GRID.shape, turn @ GRID.affine)), tmp_path)
    expected = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path)))
    assert_same(read_scan(tmp_path), from_sitk(expected))


def encode(ds, syntax, tmp_path):
    if syntax == uid.JPEGLosslessSV1:
        return dicom.jpeg_lossless(ds, tmp_path / "scratch")
    if syntax.is_compressed:
        ds.compress(syntax)
    else:
        ds.file_meta.TransferSyntaxUID = syntax
        if not syntax.is_little_endian:
            ds.PixelData = np.frombuffer(ds.PixelData, "<i2").byteswap().tobytes()
    return ds


COMPRESSED = [uid.JPEGLosslessSV1, uid.JPEG2000Lossless, uid.RLELossless]
PLAIN = [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]


@pytest.mark.parametrize("syntax", COMPRESSED + PLAIN, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("multiframe", [False, True])
def test_transfer_syntaxes_and_enhanced_ct(tmp_path, syntax, multiframe):
    scan = phantom(Grid.axial((4, 32, 32), (2, 1, 1)))
    slices = slices_of(scan, intercept=0)[::-1]
    slices = [dicom.enhanced(slices)] if multiframe else slices
    folder = save([encode(ds, syntax, tmp_path) for ds in slices], tmp_path / "scan")
    assert_same(read_scan(folder / "IM0000" if multiframe else folder), scan)


def test_no_preamble_and_a_long_header(tmp_path):
    for index, ds in enumerate(slices_of(SCAN)):
        ds.private_block(0x29, "maker", create=True).add_new(1, "OB", bytes(16000 + 50 * index))
        del ds.file_meta
        ds.save_as(tmp_path / str(index), implicit_vr=True, little_endian=True)
    assert_same(read_scan(tmp_path), SCAN)


@pytest.mark.parametrize(
    ("order", "flips"),
    [((0, 1, 2), (-1, 1, -1)), ((0, 1, 2), (1, -1, -1)), ((2, 0, 1), (1, -1, 1))],
    ids=["feet first", "prone", "sagittal"],
)
def test_patient_positions(tmp_path, order, flips):
    assert_same(read_scan(write_dicom(turned(SCAN, order, flips), tmp_path)), SCAN)


def test_instance_numbers_thickness_and_series_uids_do_not_matter(tmp_path):
    slices = slices_of(SCAN, SliceThickness=5, SpacingBetweenSlices=7)
    for index, ds in enumerate(slices):
        ds.InstanceNumber, ds.SeriesInstanceUID = 5 - index % 5, uid.generate_uid()
    assert_same(read_scan(save(slices, tmp_path)), SCAN)


def test_other_files_and_copies_are_ignored(tmp_path):
    slices = slices_of(SCAN)
    save(slices, tmp_path / "scan")
    shutil.copytree(tmp_path / "scan", tmp_path / "scan copy")
    slices[3].SOPInstanceUID = uid.generate_uid()
    scouts = slices_of(turned(SCAN, (2, 0, 1)), 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    picture = slices_of(turned(SCAN, (1, 0, 2)))[0]  # a planning image within the series
    report = slices_of(SCAN, 999, Modality="SR", SOPClassUID=uid.XRayRadiationDoseSRStorage)[0]
    del report.PixelData, report.PixelSpacing
    screen = slices_of(SCAN, 998, SOPClassUID=uid.SecondaryCaptureImageStorage)[0]
    del screen.ImagePositionPatient
    index = slices_of(SCAN, SOPClassUID=uid.MediaStorageDirectoryStorage)[0]
    del index.PixelData, index.PixelSpacing
    index.save_as(tmp_path / "DICOMDIR", enforce_file_format=True)
    save([slices[3], *scouts, picture, report, screen], tmp_path)
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0" * 100)
    (tmp_path / "viewer.idx").write_bytes(b"\x02" + bytes(200))
    (tmp_path / "scan/._IM0001.dcm").write_bytes(b"")
    (tmp_path / "scan/loop").symlink_to(tmp_path)
    save_nifti(phantom(seed=1), tmp_path / "converted.nii")
    assert_same(read_scan(tmp_path), SCAN)
    assert_same(read_scan(tmp_path / "DICOMDIR"), SCAN)


def test_slope_and_intercept_by_slice(tmp_path):
    scales = [(1, -1024), (0.5, -1000), (0.25, 7), (1, 0)] * 3
    slices = [slices_of(SCAN, slope=a, intercept=b)[k] for k, (a, b) in enumerate(scales)]
    assert_same(read_scan(save(slices, tmp_path / "plain")), SCAN)
    assert_same(read_scan(save([dicom.enhanced(slices)], tmp_path / "enhanced")), SCAN)


@pytest.mark.parametrize(
    ("value", "tags"),
    [
        (-1500, {}),
        (-2000, {}),
        (-3024, {}),
        (-3024, {"PixelRepresentation": 0}),
        (-1024, {"PixelRepresentation": 0, "PixelPaddingValue": 0, "BitsStored": 12}),
    ],
)
def test_padding(tmp_path, value, tags):
    padded = SCAN.with_array(SCAN.array.copy())
    padded.array[:, 0] = value
    found = read_scan(write_dicom(padded, tmp_path, **tags))
    padded.array[:, 0] = PADDING
    assert_same(found, padded)


def test_a_padding_value_that_tissue_has_is_not_believed(tmp_path):
    tags = {"PixelRepresentation": 0, "PixelPaddingValue": 1064}
    assert_same(read_scan(write_dicom(SCAN, tmp_path, **tags)), SCAN)


@given(
    tilt=st.floats(-30, 30),
    turn=st.tuples(*[st.floats(-180, 180)] * 3),
    spacing=st.tuples(st.floats(0.4, 5), st.floats(0.3, 1), st.floats(0.3, 1)),
    marker=st.tuples(st.integers(0, 5), st.integers(0, 19), st.integers(0, 15)),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
)
def test_marker_returns_to_its_place(tmp_path_factory, tilt, turn, spacing, marker, flips):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    grid = tilted_grid(Grid.axial((6, 20, 16), spacing, (30, -150, 900)), tilt)
    scan = phantom(Grid(grid.shape, pose @ grid.affine))
    scan.array[marker] = 3000
    found = read_scan(write_dicom(turned(scan, flips=flips), tmp_path_factory.mktemp("scan")))
    (place,) = found.grid.to_points(np.argwhere(found.array == 3000))
    assert np.linalg.norm(place - scan.grid.to_points(marker)) <= spacing[1] / 2 + 1e-3
    # No blur: the measured values are all there, each for the volume that it had.
    assert sorted(found.array[found.array > PADDING]) == sorted(scan.array.ravel())
    assert found.grid.voxel_volume == pytest.approx(scan.grid.voxel_volume, rel=1e-4)
    directions = found.grid.affine[:3, :3] / found.grid.spacing
    np.testing.assert_allclose(directions.T @ directions, np.eye(3), atol=1e-6)


def test_tilted_ball_has_its_volume_and_is_round(tmp_path):
    grid = tilted_grid(Grid.axial((30, 64, 48), (1, 0.6, 0.6)), 20)
    radius = np.linalg.norm(grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1)), axis=-1)
    found = read_scan(write_dicom(Image(np.where(radius < 12, 50, -1000), grid), tmp_path))
    assert found.source.corrected and found.source.tilt_degrees == 20
    ball = found.with_array(found.array > 0)
    assert ball.volume == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.005)
    assert np.linalg.norm(ball.grid.to_points(np.argwhere(ball.array)), axis=1).max() < 12.31


@given(st.floats(0.5, 2.5), st.floats(1.2, 4), st.floats(0.3, 1), st.booleans())
def test_a_lasting_change_of_step(tmp_path_factory, step, ratio, joint, fine_first):
    steps = [step] * 6 + [step * joint] + [step * ratio] * 5
    heights = np.cumsum([0, *(steps if fine_first else steps[::-1])])
    found = read_scan(save(at_heights(heights), tmp_path_factory.mktemp("scan")))
    assert found.source.corrected and not found.source.gaps
    planes = found.grid.to_points([[k, 0, 0] for k in range(found.grid.shape[0])])[:, 2]
    shown = heights[found.array[:, 15, 3] - 2000]
    nearest = np.abs(planes[:, None] - heights).min(axis=1)
    np.testing.assert_allclose(np.abs(shown - planes), nearest, atol=0.01)
    assert set(heights[:7] if fine_first else heights[-7:]) <= set(shown)


def test_irregular_steps_give_each_slice_its_share(tmp_path):
    heights = np.cumsum([0, 0.7, 1.3, 0.9, 1.4, 0.6, 1.1, 1.6, 0.8, 1.2, 0.7])
    found = read_scan(save(at_heights(heights), tmp_path))
    shares = np.bincount(found.array[:, 15, 3] - 2000) * found.grid.spacing[0]
    np.testing.assert_allclose(shares[1:-1], np.gradient(heights)[1:-1], atol=0.3)
    assert not found.source.gaps


def test_acquired_step_is_local(tmp_path):
    found = read_scan(save(at_heights([0, 2, 4, 6, 8, 13, 18, 23]), tmp_path))
    assert found.grid.spacing[0] == 2 and np.diff(found.source.positions).max() == 5
    assert acquired_step(found, [[0, 0, 1], [0, 0, 7]]) == 2
    assert acquired_step(found, [[0, 0, 1], [0, 0, 9]]) == 5
    overlapping = read_scan(save(at_heights(range(8), SliceThickness=3), tmp_path))
    assert acquired_step(overlapping, [[0, 0, 1], [0, 0, 5]]) == 3


def test_rounded_positions_are_even(tmp_path):
    found = read_scan(save(at_heights((np.arange(17) * 0.625).round(1)), tmp_path))
    assert found.grid.spacing[0] == 0.625 and not found.source.corrected


def test_slabs_that_overlap_in_position(tmp_path):
    found = read_scan(save(at_heights([0, 1, 2, 3, 4, 3, 4, 5, 6, 7]), tmp_path))
    assert (found.array[:, 15, 3] - 2000).tolist() == [0, 1, 2, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("missing", [[6], [6, 7, 8], [5, 7], [1], [12]])
def test_missing_slice_stops_only_where_it_is_measured(tmp_path, missing):
    found = read_scan(save(at_heights(np.delete(np.arange(14.0), missing)), tmp_path))
    with pytest.raises(InputError, match="Series 2 has a slice missing"):
        require_slices(found, [[0, 0, missing[0] - 2], [0, 0, missing[0] + 2]])
    require_slices(found, [[0, 0, 9.5], [0, 0, 10.5]])
    assert found.grid.shape[0] == 14


@pytest.mark.parametrize("keep", [0, 100, 140, 400, 900, -20])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
def test_truncated_last_slice_stops(tmp_path, syntax, keep):
    slices = slices_of(SCAN)
    file = save(slices[:-1], tmp_path / "scan") / "IM0099.dcm"
    encode(slices[-1], syntax, tmp_path).save_as(file, enforce_file_format=True)
    file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"IM0099\.dcm is truncated"):
        read_scan(file.parent)


def test_wrong_checksum_in_a_zip_stops(tmp_path):
    slices = slices_of(phantom(Grid.axial((3, 128, 128), 1)))
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in save(slices, tmp_path / "scan").iterdir():
            archive.write(file, file.name)
        archive.filelist[0].CRC ^= 1
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "scan.zip")


def test_truncated_zip_stops(tmp_path):
    path = dicom.zip_folder(write_dicom(SCAN, tmp_path / "scan"), tmp_path / "scan.zip")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="zip is truncated"):
        read_scan(path)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"Modality": "MR"}, "series 2 is MR, not CT"),
        ({"BitsStored": 8}, "8-bit"),
        ({"RescaleType": "ML/100G/MIN"}, "perfusion map"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "RCBF"]}, "perfusion map"),
        ({"RescaleIntercept": 0}, "offset by 1024"),
        ({"PixelSpacing": None}, "without position, orientation or pixel spacing"),
    ],
)
def test_what_is_not_ct_stops(tmp_path, tags, message):
    with pytest.raises(InputError, match=message):
        read_scan(write_dicom(SCAN, tmp_path, **tags))


def test_one_slice_stops(tmp_path):
    with pytest.raises(InputError, match=r"single slice.*Give the folder"):
        read_scan(save(slices_of(SCAN), tmp_path) / "IM0000")
