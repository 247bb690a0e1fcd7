"""3D scans in NIfTI, NRRD and MetaImage files."""

import gzip
from itertools import permutations

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from support.dicom import tilted_grid
from support.scans import GRID, assert_same, nifti, phantom, save_nifti, turned

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Grid, Image
from neurovasc.io.scan import read_scan, read_time_series

SCAN = phantom()
HEAD = Grid.axial((20, 50, 50), (4, 4, 4))


def head(air=-1000, brain=35, bone=1100, noise=8):
    """A whole field of view: a ball of brain in a shell of bone."""
    radius = np.linalg.norm(HEAD.to_points(np.moveaxis(np.indices(HEAD.shape), 0, -1)), axis=-1)
    array = np.select([radius < 70, radius < 78], [brain, bone], air)
    return array + np.random.default_rng(0).normal(0, noise, HEAD.shape)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"])
@pytest.mark.parametrize("compress", [False, True])
def test_files_written_by_itk(tmp_path, suffix, compress):
    path = tmp_path / f"scan.{suffix}"
    sitk.WriteImage(turned(SCAN, (2, 0, 1), (1, -1, 1)).to_sitk(), path, compress)
    assert_same(read_scan(path), SCAN)


@given(st.sampled_from(list(permutations(range(3)))), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_any_axis_order_and_flip_keeps_the_files_own_grid(tmp_path_factory, order, flips):
    stored = turned(SCAN, order, flips)
    found = read_scan(save_nifti(stored, tmp_path_factory.mktemp("scan") / "scan.nii"))
    assert found.grid.matches(stored.grid) and not found.source.corrected
    assert_same(found, SCAN)


def test_left_in_nifti_is_negative_x(tmp_path):
    array = np.full((9, 9, 9), 40, np.int16)
    array[0, 4, 4] = 900
    affine = np.eye(4)
    affine[0, 3] = -4
    nibabel.save(nibabel.Nifti1Image(array, affine), tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    assert scan.grid.to_points(np.argwhere(scan.array == 900))[0, 0] == 4


def test_nifti_2_big_endian_scaled_and_misnamed(tmp_path):
    source = nifti(SCAN.array, GRID)
    nibabel.save(nibabel.Nifti2Image(SCAN.array.T, source.affine), tmp_path / "two.nii")
    header = source.header.as_byteswapped(">")
    nibabel.save(nibabel.Nifti1Image(SCAN.array.T, None, header), tmp_path / "big.nii")
    scaled = nifti((SCAN.array + 1024).astype(np.uint16) * 2, GRID)
    scaled.header.set_slope_inter(0.5, -1024)
    nibabel.save(scaled, tmp_path / "scaled.nii")
    (tmp_path / "plain.NII.GZ").write_bytes((tmp_path / "two.nii").read_bytes())
    for name in ("two.nii", "big.nii", "scaled.nii", "plain.NII.GZ"):
        assert_same(read_scan(tmp_path / name), SCAN)


def test_qform_alone_and_metres(tmp_path):
    image = nifti(SCAN.array, GRID)
    image.set_qform(np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine, 1)
    image.set_sform(None, 0)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "metres.nii")
    assert_same(read_scan(tmp_path / "metres.nii"), SCAN)
    image.header.set_xyzt_units("unknown")
    nibabel.save(image, tmp_path / "unknown.nii")
    assert_same(read_scan(tmp_path / "unknown.nii"), SCAN)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, tmp_path / "wrong.nii")
    with pytest.raises(InputError, match="its spacing or its unit"):
        read_scan(tmp_path / "wrong.nii")


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_nrrd_in_ras(tmp_path, encoding):
    affine = nifti(SCAN.array, GRID).affine
    header = {"space": "right-anterior-superior", "encoding": encoding}
    header |= {"space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(str(tmp_path / "scan.nrrd"), SCAN.array.T, header)
    assert_same(read_scan(tmp_path / "scan.nrrd"), SCAN)


def test_slightly_skew_direction_is_left_alone(tmp_path):
    affine = GRID.affine.copy()
    affine[0, 1] += 0.003
    skew = Image(SCAN.array, Grid(GRID.shape, affine))
    found = read_scan(save_nifti(skew, tmp_path / "scan.nii"))
    assert_same(found, skew)
    assert not found.source.corrected


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_tilt_kept_as_a_shear_is_corrected(tmp_path, order):
    sheared = Image(SCAN.array.copy(), tilted_grid(GRID, 20))
    sheared.array[9, 14, 3] = 3000
    found = read_scan(save_nifti(turned(sheared, order), tmp_path / "scan.nii"))
    assert found.source.corrected and found.source.tilt_degrees == 20
    assert found.grid.voxel_volume == pytest.approx(GRID.voxel_volume * np.cos(np.radians(20)))
    place = found.grid.to_points(np.argwhere(found.array == 3000)[0])
    assert np.linalg.norm(place - sheared.grid.to_points([9, 14, 3])) <= 0.4


def test_no_orientation_stops(tmp_path):
    nibabel.save(nibabel.Nifti1Image(SCAN.array, None), tmp_path / "scan.nii")
    nrrd.write(str(tmp_path / "scan.nrrd"), SCAN.array, {"spacings": [1, 1, 1]})
    for name in ("scan.nii", "scan.nrrd"):
        with pytest.raises(InputError, match="left and right are unknown"):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "mha"])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("keep", [0, 0.01, 0.5, 0.995])
def test_truncated_file_stops(tmp_path, suffix, compress, keep):
    path = tmp_path / f"scan.{suffix}"
    sitk.WriteImage(SCAN.to_sitk(), path, compress)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep)])
    with pytest.raises(InputError, match=rf"scan\.{suffix}: the file is truncated"):
        read_scan(path)


@pytest.mark.parametrize("at", [10, 2000], ids=["block header", "voxel"])
def test_a_flipped_bit_in_a_gzip_stops(tmp_path, at):
    data = bytearray(gzip.compress(nifti(SCAN.array, GRID).to_bytes(), 0))
    data[at] ^= 6
    (tmp_path / "scan.nii.gz").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "scan.nii.gz")


@pytest.mark.parametrize("padding", [-1500, -2000, -3024, np.nan, PADDING])
def test_padding_is_marked(tmp_path, padding):
    array = SCAN.array.astype(np.float32 if np.isnan(padding) else np.int16)
    array[:, 0] = padding
    found = read_scan(save_nifti(Image(array, GRID), tmp_path / "scan.nii")).array
    assert (found[:, 0] == PADDING).all()
    np.testing.assert_array_equal(found[found > PADDING], SCAN.array[:, 1:].ravel())


def test_noise_below_air_is_not_padding(tmp_path):
    found = read_scan(save_nifti(Image(head(noise=30), HEAD), tmp_path / "scan.nii"))
    assert (found.array == -1024).any() and not (found.array < -1500).any()
    assert np.mean(found.array <= PADDING) == 0


def with_padding(array, value):
    array[:, :4] = value
    return array


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (head() + 1024, "offset by 1024"),
        (head(noise=0) + 1024, "offset by 1024"),
        (with_padding(head(), -2000) + 1024, "offset by 1024"),
        (with_padding(head(), -1500) + 1024, "offset by 1024"),
        (with_padding(head(), -3024) + 1024, "offset by 1024"),
        (with_padding(head() + 1024, -1024), "offset by 1024"),
        (head() + 1000, "not CT"),
        (head() - 1024, "not CT"),
        (np.abs(head(0, 600, 100, 30)), "as in MR"),
        (head(-1, 1, 2, 0.1), "as in MR"),
        (head(0, 50, 0, 0), "perfusion map"),
        (head(-1024, 50, 3, 0), "perfusion map"),
        (head().clip(0, 255), "windowed"),
        (head().clip(0, 255).astype(np.uint8), "8-bit"),
        (np.full(HEAD.shape, np.nan), "nothing but padding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_ct_stops(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        read_scan(save_nifti(Image(array, HEAD), tmp_path / "scan.nii"))


@pytest.mark.parametrize("noise", [0, 8, 25])
def test_a_crop_without_air_is_ct(tmp_path, noise):
    crop = Image(head(air=40, noise=noise), HEAD).crop(np.s_[:, 5:25, 15:35])
    found = read_scan(save_nifti(crop, tmp_path / "scan.nii"))
    np.testing.assert_allclose(found.array, crop.array, atol=1e-3)


def test_wrong_number_of_dimensions_stops(tmp_path):
    nibabel.save(nifti(np.stack([SCAN.array] * 3), GRID), tmp_path / "4d.nii")
    nibabel.save(nifti(SCAN.array[None], GRID), tmp_path / "3d.nii")
    nibabel.save(nifti(SCAN.array[0], GRID), tmp_path / "2d.nii")
    assert_same(read_scan(tmp_path / "3d.nii"), SCAN)
    with pytest.raises(InputError, match="4D scan of 3 time points"):
        read_scan(tmp_path / "4d.nii")
    with pytest.raises(InputError, match="this is a 3D scan"):
        read_time_series(tmp_path / "3d.nii")
    with pytest.raises(InputError, match="single 2D picture"):
        read_scan(tmp_path / "2d.nii")


def test_a_folder_with_one_file_and_paths_without_a_scan(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="no DICOM images"):
            read_scan(path)
    with pytest.raises(InputError, match="no such file"):
        read_scan(tmp_path / "scan.nii")
    save_nifti(SCAN, tmp_path / "scan.nii")
    assert_same(read_scan(tmp_path), SCAN)
