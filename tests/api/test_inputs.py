"""The public functions take images and tables in any form that users have them in."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from lifelines.datasets import load_rossi
from support.scans import GRID, assert_same, assert_same_series, dynamic, nifti, phantom, turned
from support.vessel_cases import small_case

import neurovasc as nv
from neurovasc.image import PADDING, ScanSource

TURNS = [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, 1, -1)), ((1, 2, 0), (1, -1, 1))]


def forms(array, grid, folder):
    """One 3D or 4D image as the other libraries hold it, in memory and loaded from files."""
    image = nifti(array, grid)
    nibabel.save(image, folder / "scan.nii.gz")
    return {
        "text": str(folder / "scan.nii.gz"),
        "own": nv.Image(array, grid),
        "nibabel": image,
        "loaded": nibabel.load(folder / "scan.nii.gz"),
        "fdata": nibabel.Nifti2Image(image.get_fdata(), image.affine),
        "big-endian": nibabel.Nifti1Image(array.T.astype(">i2"), image.affine),
        "mgh": nibabel.MGHImage(array.T, image.affine),
        "sitk": sitk.ReadImage(folder / "scan.nii.gz"),
    }


@pytest.mark.parametrize("turn", TURNS)
def test_a_scan_is_the_same_in_every_form_and_is_not_modified(turn, tmp_path):
    padded, expected = phantom(), phantom()
    padded.array[:, 0], expected.array[:, 0] = -3024, PADDING
    scan = turned(padded, *turn)
    for image in forms(scan.array, scan.grid, tmp_path).values():
        assert_same(nv.read_scan(image), expected)
        assert nv.read_scan(image).grid.matches(scan.grid)
        assert_same(nv.read_scan(nv.write_image(image, tmp_path / "again.nii")), expected)
    assert padded.array.min() == -3024


@pytest.mark.parametrize("turn", TURNS)
def test_a_time_series_is_the_same_in_every_form(turn, tmp_path):
    volumes = [turned(image, *turn) for image in dynamic()]
    array, grid = np.array([image.array for image in volumes]), volumes[0].grid
    images = forms(array, grid, tmp_path)
    images["vector"] = sitk.Compose([image.to_sitk() for image in volumes])
    images["joined"] = sitk.JoinSeries([image.to_sitk() for image in volumes])
    images["5D"] = nibabel.Nifti1Image(array.T[:, :, :, None], images["nibabel"].affine)
    for image in images.values():
        series = nv.read_time_series(image, np.array([4, 3, 2, 1]))
        assert_same_series(series, dynamic())
        assert series.exposures == (4, 3, 2, 1)
        with pytest.raises(nv.InputError, match="this is a 4D scan"):
            nv.read_scan(image)


def test_a_nibabel_image_follows_its_unit_its_scaling_and_an_edited_affine(tmp_path):
    image = nifti(phantom().array + 1024, GRID)
    image.header.set_slope_inter(1, -1024)
    image.set_sform(np.diag([1e-3, 1e-3, 1e-3, 1]) @ image.affine)
    image.set_qform(image.affine)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "metres.nii")
    assert_same(nv.read_scan(nibabel.load(tmp_path / "metres.nii")), phantom())
    moved = nifti(phantom().array, GRID)
    moved.affine[2, 3] += 10
    np.testing.assert_allclose(nv.read_scan(moved).grid.centre - GRID.centre, (0, 0, 10), atol=1e-4)


def test_a_scan_that_was_read_keeps_what_its_header_said():
    scan = nv.Image(phantom().array, GRID, ScanSource(contrast=True))
    assert nv.read_scan(scan).source.contrast


def test_calcium_of_a_turned_nibabel_image_lies_on_its_own_voxels():
    scan = nv.simulate_icac(1, volume=200, field=(60, 96, 96)).scan
    expected, other = nv.segment_icac(scan), turned(scan, (2, 0, 1), (-1, 1, -1))
    image = nifti(other.array, other.grid)
    found = nv.segment_icac(image)
    assert_same(found.mask, expected.mask)
    assert found.values["left_mm3"] == pytest.approx(expected.values["left_mm3"])
    mask = found.mask.to_nibabel()
    np.testing.assert_allclose(mask.affine, image.affine, atol=1e-4)
    assert image.get_fdata()[mask.get_fdata() > 0].min() > 130


def test_vessels_of_a_turned_sitk_image_need_their_exposures():
    case = small_case(1)
    expected = nv.segment_vessels(case.series, cavity=case.cavity)
    image = sitk.JoinSeries(
        [turned(each, (1, 2, 0), (1, -1, -1)).to_sitk() for each in case.series]
    )
    cavity, exposures = case.cavity.to_nibabel(), list(case.series.exposures)
    assert_same(nv.segment_vessels(image, cavity=cavity, exposures=exposures).mask, expected.mask)
    with pytest.raises(nv.RefusedError, match="exposures"):
        nv.segment_vessels(image)


@pytest.mark.parametrize(
    "call",
    [
        nv.read_scan,
        nv.read_time_series,
        nv.read_mask,
        nv.segment_icac,
        nv.segment_vessels,
        lambda array: nv.score_vessels(array, array),
        lambda array: nv.write_image(array, "never.nii"),
    ],
)
def test_a_bare_array_is_told_how_to_get_its_geometry(call):
    with pytest.raises(nv.InputError, match=r"geometry with nibabel\.Nifti1Image\(array, affine\)"):
        call(phantom().array)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nv.read_scan(nibabel.Nifti1Image(phantom().array, None)), "no valid orientation"),
        (lambda: nv.read_scan(sitk.Image(8, 8, sitk.sitkInt16)), "2D picture"),
        (lambda: nv.read_scan(nv.Image(phantom().array.T, GRID)), "its array has the shape"),
        (lambda: nv.read_scan(nifti(phantom().array + 1024, GRID)), "not CT"),
        (lambda: nv.segment_vessels(phantom().to_sitk()), "this is a 3D scan"),
        (lambda: nv.segment_icac(phantom(), nv.VesselModel.load()), "not a VesselModel"),
        (lambda: nv.apply_method("icac", phantom(), "never"), "segment_icac"),
        (lambda: nv.apply_method("calcium", "scan.nii", "never"), "icac or vessels"),
        (lambda: nv.apply_method("icac", "scan.nii", "never", cavity="c.nii"), "no option cavity"),
        (lambda: nv.estimate_risk(load_rossi(), "week", "arrest", "age", forms="sd"), "per_sd"),
    ],
)
def test_other_mistakes_are_named(call, message):
    with pytest.raises(nv.InputError, match=message):
        call()


def test_a_data_frame_gives_the_result_of_its_file(tmp_path):
    table = load_rossi().rename_axis("id")
    start = pd.Timestamp("2004-03-15")
    table = table.assign(start=start, end=start + pd.to_timedelta(7 * table["week"], unit="D"))
    table["race"] = pd.Categorical(table["race"].map({0: "a", 1: "b"}))
    table["age"] = (table["age"] / 7).round(3).mask(table.index < 5)
    table["arrest"] = table["arrest"].astype(bool)
    table.to_csv(tmp_path / "table.csv")
    first, second = (
        nv.estimate_risk(each, "start,end", "arrest", "age", "race", replications=20)
        for each in (table, str(tmp_path / "table.csv"))
    )
    assert first.data.excluded == {"with a missing value": 5}
    pd.testing.assert_frame_equal(first.hazard_ratios(), second.hazard_ratios())
