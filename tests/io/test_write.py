"""What we write, as other libraries read it."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from support.scans import (
    GRID,
    assert_same,
    assert_same_series,
    dynamic,
    from_sitk,
    nifti,
    phantom,
    turned,
)

from neurovasc.image import Grid, Image, TimeSeries
from neurovasc.io.scan import read_time_series
from neurovasc.io.write import write_image

SCAN = phantom()


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float16, np.float64])
def test_itk_and_nibabel_read_it_back(tmp_path, name, dtype):
    image = turned(SCAN.with_array((SCAN.array % 3).astype(dtype)), (1, 2, 0), (-1, 1, 1))
    path = write_image(image, tmp_path / name)
    assert_same(from_sitk(sitk.ReadImage(path)), image)
    loaded = nibabel.load(path)
    np.testing.assert_array_equal(loaded.get_fdata().T, image.array)
    for form in (loaded.get_qform(), loaded.get_sform()):
        np.testing.assert_allclose(form, nifti(SCAN.array, image.grid).affine, atol=1e-3)


def test_itk_opens_a_mask_on_a_slightly_skew_grid(tmp_path):
    affine = GRID.affine.copy()
    affine[0, 1] += 0.005
    path = write_image(Image(SCAN.array > 130, Grid(GRID.shape, affine)), tmp_path / "mask.nii.gz")
    np.testing.assert_allclose(from_sitk(sitk.ReadImage(path)).grid.affine, affine, atol=0.01)


def test_the_bytes_depend_on_the_image_alone(tmp_path):
    one, other = (write_image(SCAN, tmp_path / f"{name}.nii.gz").read_bytes() for name in "ab")
    assert one == other and one[4:8] == bytes(4)  # gzip's time stamp


def test_time_series_with_its_sidecar(tmp_path):
    series = dynamic(3, exposures=(200, 100, 75))
    found = read_time_series(write_image(series, tmp_path / "scan.nii.gz"))
    assert_same_series(found, series)
    assert found.exposures == (200, 100, 75)


def test_a_failure_leaves_the_earlier_file(tmp_path):
    path = write_image(SCAN, tmp_path / "scan.nii.gz")
    before = path.read_bytes()
    with pytest.raises(IndexError):
        write_image(TimeSeries(GRID, 2, [SCAN.array].__getitem__), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
