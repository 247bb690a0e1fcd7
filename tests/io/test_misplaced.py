"""Masks that ITK saves on tilted or uneven series, and on NIfTI files that it reads otherwise."""

import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from support.dicom import save, slices_of, tilted_grid, write_dicom
from support.scans import GRID, assert_same, nifti, phantom

from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError
from neurovasc.image import Grid, Image, reorient
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.scan import read_scan
from neurovasc.io.write import write_image
from neurovasc.metrics.space import on_one_grid

SPECK = 300


def specked(grid):
    """A phantom with specks that change from slice to slice, so that any shift shows."""
    image = phantom(grid)
    image.array[np.random.default_rng(1).random(grid.shape) < 0.03] = SPECK
    return image


def series(folder, tilt=20, uneven=False):
    slices = slices_of(specked(tilted_grid(GRID, tilt)), SliceThickness=2)
    for index, ds in enumerate(slices[6:] if uneven else []):
        ds.ImagePositionPatient[2] = f"{ds.ImagePositionPatient[2] + 1.5 * (index + 1):.6f}"
    return save(slices, folder)


def itk_scan(folder, order=1):
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder))[::order])
    return reader.Execute()


def specks(scan):
    return scan.with_array(scan.array == SPECK)


@pytest.mark.parametrize(("tilt", "uneven"), [(20, False), (-12, True), (0, True), (3, False)])
def test_a_mask_lands_on_the_voxels_that_were_marked(tmp_path, tilt, uneven):
    folder = series(tmp_path / "scan", tilt, uneven)
    scan, drawn = read_scan(folder), itk_scan(folder) == SPECK
    other_step = sitk.Image(drawn)
    other_step.SetSpacing([*drawn.GetSpacing()[:2], 2.7])
    forms = [drawn, sitk.DICOMOrient(drawn, "SAR"), itk_scan(folder, -1) == SPECK, other_step]
    for form, name in zip(forms, ["a.nii.gz", "b.nrrd", "c.mha", "d.nii"], strict=True):
        sitk.WriteImage(form, tmp_path / name)
        assert_same(read_mask(tmp_path / name, scan.grid), specks(scan))
    assert_same(read_mask(drawn, folder), specks(scan))
    # The annotator works on a turned grid.
    turned = reorient(scan).crop(np.s_[::-1, :, :])
    assert_same(read_labels(drawn, turned.grid), specks(turned))

    part = drawn * 0
    part[3:12, 4:15, 7:11] = drawn[3:12, 4:15, 7:11]
    assert_same(read_mask(part[3:12, 4:15, 7:11], scan), read_mask(part, scan))


@pytest.mark.parametrize("uneven", [False, True])
def test_masks_in_their_true_place_stay_there(tmp_path, uneven):
    scan = read_scan(series(tmp_path, 3, uneven))
    assert_same(read_mask(specks(scan).to_sitk(), scan), specks(scan))
    part = specks(scan).crop(np.s_[:8, :9, :])
    found = read_mask(part.to_sitk(), scan)
    assert_same(found.crop(np.s_[:8, :9, :]), part)
    assert found.volume == pytest.approx(part.volume)


def test_a_mask_drawn_on_the_thick_series_of_the_study(tmp_path):
    thin = tilted_grid(Grid.axial((24, 20, 16), (1, 0.8, 0.6), GRID.centre), 20)
    write_dicom(phantom(thin), tmp_path / "thin", 3)
    thick = series(tmp_path / "thick")
    scan = read_scan(tmp_path)
    assert scan.source.series == "3"
    truth = read_mask(specks(read_scan(thick)).to_sitk(), scan)
    assert_same(read_mask(itk_scan(thick) == SPECK, scan), truth)


def test_a_result_is_scored_without_its_scan(tmp_path):
    folder = series(tmp_path / "scan", uneven=True)
    found = specks(read_scan(folder))
    result = write_image(found, tmp_path / "mask.nii.gz")
    masks = {"reference": read_mask(itk_scan(folder) == SPECK), "prediction": read_mask(result)}
    for image in on_one_grid(masks).values():
        assert_same(image, found)
    # Other programs read past what the header remembers.
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(result)), found.array)
    assert np.array_equal(nibabel.load(result).get_fdata().T, found.array)


@pytest.mark.parametrize("form", ["moved", "far", "sheared"])
def test_a_file_that_itk_reads_by_its_qform(tmp_path, form):
    image = specked(tilted_grid(GRID, 20) if form == "sheared" else GRID)
    file = nifti(image.array, image.grid)
    qform = file.affine.copy()
    qform[0, 3] += {"moved": 3 * GRID.spacing[2], "far": 400, "sheared": 0}[form]
    file.set_qform(qform, 1, update_affine=False)
    nibabel.save(file, path := tmp_path / "scan.nii")
    scan, drawn = read_scan(path), sitk.ReadImage(path) == SPECK
    sitk.WriteImage(drawn, tmp_path / "mask.nii")
    assert_same(read_mask(tmp_path / "mask.nii", scan), specks(scan))
    copied = nibabel.Nifti1Image((file.get_fdata() == SPECK) * 1.0, None, file.header)
    nibabel.save(copied, tmp_path / "copied.nii")
    assert_same(read_mask(tmp_path / "copied.nii", path), specks(scan))
    (tmp_path / "cohort.csv").write_text("id,scan,reference\na,scan.nii,mask.nii")
    assert inspect_input(tmp_path / "cohort.csv").usable
    if form == "moved":  # by whole voxels, so that a crop could be of either grid
        with pytest.raises(InputError, match="fits the scan in two places"):
            read_mask(drawn[5:10, 4:15, 2:9], scan)


def test_on_the_real_tilted_head(real_data, tmp_path):
    zipfile.ZipFile(real_data / "heads/ge_tilted.zip").extractall(tmp_path)
    scan, drawn = read_scan(tmp_path), itk_scan(next(tmp_path.rglob("*.dcm")).parent) > 130
    assert_same(read_mask(drawn, scan), Image(scan.array > 130, scan.grid))
