"""DICOM SEG and RTSTRUCT. What is written is read with pydicom alone, and the reverse."""

import shutil
import subprocess
from dataclasses import replace

import highdicom
import numpy as np
import pandas as pd
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from skimage.measure import find_contours, points_in_poly
from support import dicom

import neurovasc as nv
from neurovasc.cli import main
from neurovasc.image import Grid, Image, TimeSeries
from neurovasc.io.dicom_masks.contours import fill_polygons
from neurovasc.io.dicom_masks.write import SegWriter
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.model import write_model
from neurovasc.methods import ICAC, METHODS, VESSELS
from neurovasc.tables.cases import Case
from neurovasc.tables.decisions import usable_rows

HEIGHTS = {
    "even": 2.0 * np.arange(12),
    "uneven": np.cumsum([0, 2, 2, 2, 2, 2, 2, 0.7, 3.5, 3.5, 3.5, 3.5]),
}
STUDY = {"PatientSex": "F", "StudyID": "1", "StudyTime": "120000"}
SHAPES = pytest.mark.parametrize(
    ("steps", "tilt"), [("even", 0), ("even", 18), ("uneven", 0), ("uneven", -18)]
)


def labels():
    """A ring with a hole on three slices, and a second segment on two others, far above."""
    array = np.zeros((12, 31, 27), np.uint8)
    array[2:5, 8:15, 6:12], array[2:5, 10:13, 8:10], array[9:11, 20:22, 15:20] = 1, 0, 2
    return array


def series(steps="even", tilt=0, **tags):
    """A head's datasets, in which the labels are the only voxels of 400 and 800 HU."""
    array = np.random.default_rng(0).integers(20, 60, labels().shape).astype(np.int16)
    array[:, :3], array[labels() > 0] = -1000, 400 * labels()[labels() > 0].astype(int)
    grid = dicom.tilted_grid(Grid.axial(array.shape, (2, 0.7, 0.5)), tilt)
    datasets = dicom.slices_of(Image(array, grid), **STUDY | tags)
    for ds, height, step in zip(
        datasets, HEIGHTS[steps], [2, *np.diff(HEIGHTS[steps])], strict=True
    ):
        ds.ImagePositionPatient[2] = f"{height:.2f}"
        ds.SliceThickness = f"{max(step, 2):.1f}"
    return datasets


def write_seg(folder, target):
    scan = nv.read_scan(folder)
    mask = scan.with_array(scan.array > 300)
    SegWriter(folder, None, scan).write(mask, "Calcium", ICAC.concepts, target)
    return mask


def frames_by_source(path):
    """Each frame and its position, under the UID and frame number of the slice that it names."""
    seg, found = pydicom.dcmread(path), {}
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        (source,) = groups.DerivationImageSequence[0].SourceImageSequence
        key = source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")
        found[key] = frame, groups.PlanePositionSequence[0].ImagePositionPatient
    return found


def validator_errors(path):
    if not shutil.which("dciodvfy"):
        pytest.skip("needs dciodvfy, from dicom3tools")
    said = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    assert "Segmentation" in said
    return [line for line in said.splitlines() if line.startswith("Error")]


@SHAPES
def test_a_seg_lies_on_the_scanners_own_slices(tmp_path, steps, tilt):
    datasets, target = series(steps, tilt), tmp_path / "mask.dcm"
    mask = write_seg(dicom.save(datasets, tmp_path / "scan"), target)
    frames = frames_by_source(target)
    for ds, expected in zip(datasets, labels(), strict=True):
        frame, position = frames[ds.SOPInstanceUID, None]
        np.testing.assert_array_equal(frame, expected > 0)
        np.testing.assert_allclose(position, ds.ImagePositionPatient)
    seg = pydicom.dcmread(target)
    for keyword in "PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID":
        assert seg[keyword] == datasets[0][keyword]
    for again in read_mask(target), read_mask(target, mask.grid):
        assert again.grid.matches(mask.grid)
        np.testing.assert_array_equal(again.array, mask.array)
    assert validator_errors(target) == []


def test_a_seg_of_an_enhanced_file_names_its_frames(tmp_path):
    ds = dicom.enhanced(series()[::-1])
    write_seg(dicom.save([ds], tmp_path / "scan"), tmp_path / "mask.dcm")
    frames = frames_by_source(tmp_path / "mask.dcm")
    found = [frames[ds.SOPInstanceUID, number][0] for number in range(12, 0, -1)]
    np.testing.assert_array_equal(found, labels() > 0)
    assert validator_errors(tmp_path / "mask.dcm") == []


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_seg_of_a_scan_that_an_anonymiser_has_mangled(tmp_path):
    datasets = series(PatientBirthDate="anonymous", PatientSex="0000", PatientIdentityRemoved="YES")
    for ds in datasets:
        del ds.FrameOfReferenceUID, ds.StudyID, ds.SliceThickness
    write_seg(dicom.save(datasets, tmp_path / "scan"), tmp_path / "mask.dcm")
    assert validator_errors(tmp_path / "mask.dcm") == []


def test_a_seg_of_the_real_tilted_and_uneven_head(real_data, tmp_path):
    mask = write_seg(real_data / "heads/ge_tilted.zip", tmp_path / "mask.dcm")
    shutil.unpack_archive(real_data / "heads/ge_tilted.zip", tmp_path / "scan")
    frames = frames_by_source(tmp_path / "mask.dcm")
    for ds in map(pydicom.dcmread, (tmp_path / "scan").rglob("*.dcm")):
        hu = ds.pixel_array * float(ds.RescaleSlope) + float(ds.RescaleIntercept)
        np.testing.assert_array_equal(frames.pop((ds.SOPInstanceUID, None))[0], hu > 300)
    assert not frames
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.dcm").array, mask.array)
    assert validator_errors(tmp_path / "mask.dcm") == []


def threshold(scan, model):
    first = next(iter(scan)) if isinstance(scan, TimeSeries) else scan
    mask = first.with_array(first.array > 300)
    return nv.Segmentation(mask, first, (0, 900), {"volume_mm3": mask.volume})


@pytest.mark.parametrize("method", [ICAC, VESSELS], ids=lambda method: method.name)
def test_only_the_seg_that_was_asked_for_holds_identifiers(tmp_path, monkeypatch, capsys, method):
    simple = replace(method, name="cut", load_model=str, segmenter=threshold, columns=())
    monkeypatch.setitem(METHODS, "cut", simple)
    monkeypatch.chdir(tmp_path)
    write_model("model", "cut", {}, {})
    times = range(3 if method.time_series else 1)
    volumes = [series(tilt=10, AcquisitionTime=f"12000{time}") for time in times]
    dicom.save([ds for volume in volumes for ds in volume], tmp_path / "scan")
    for flags in ["--dicom-seg"], []:
        assert main(["cut", "scan", "-o", "out", "--model", "model", *flags]) == 0
        files = (tmp_path / "out").iterdir()
        holding = [p.name for p in files if dicom.leaks(p.read_bytes().decode("latin-1"))]
        assert holding == ["mask.dcm"] * len(flags)
        assert not dicom.leaks("".join(capsys.readouterr()))
        if flags:
            named = {source for source, _ in frames_by_source("out/mask.dcm")}
            assert named == {ds.SOPInstanceUID for ds in volumes[0]}
            assert read_mask("out/mask.dcm").volume == pytest.approx(
                read_mask("out/mask.nii.gz").volume
            )
            assert main(["cut", "scan", "-o", "again", "--model", "model", *flags]) == 0

    if not method.time_series:
        command = ["cut", "out/scan_corrected.nii.gz", "-o", "no", "--model", "model"]
        assert main([*command, "--dicom-seg"]) == 1
        assert "this scan is not DICOM" in capsys.readouterr().err


def others_seg(datasets, array, kind, target, **options):
    """A SEG as highdicom writes it by default: several segments, and no empty frames."""
    concepts = codes.SCT.Tissue, codes.SCT.Bone, "MANUAL"
    count = array.shape[3] if array.ndim == 4 else int(array.max())
    segments = [highdicom.seg.SegmentDescription(n + 1, "x", *concepts) for n in range(count)]
    names = uid.generate_uid(), 5, uid.generate_uid(), 1, "a", "b", "c", "d"
    highdicom.seg.Segmentation(datasets, array, kind, segments, *names, **options).save_as(target)
    return target


def others_rtstruct(datasets, array, target, kind="ORGAN"):
    """Outlines half-way between the pixels inside and outside, with a marker beside them."""

    def item(**values):
        ds = Dataset()
        ds.update(values)
        return ds

    structures = []
    for label in range(1, array.max() + 1):
        contours = [item(ContourGeometricType="POINT", ContourData=[0, 0, 0.5])]
        for ds, plane in zip(datasets, array, strict=True):
            moves = np.reshape(ds.ImageOrientationPatient, (2, 3))[::-1] * np.c_[ds.PixelSpacing]
            for line in find_contours(plane == label, 0.5):
                points = (ds.ImagePositionPatient + line[:-1] @ moves).round(2).ravel().tolist()
                contours.append(item(ContourGeometricType="CLOSED_PLANAR", ContourData=points))
        structures.append(item(ContourSequence=contours))
    ds = item(SpecificCharacterSet="ISO_IR 100", Modality="RTSTRUCT", ROIContourSequence=structures)
    ds.RTROIObservationsSequence = [item(RTROIInterpretedType=kind)]
    ds.save_as(target, implicit_vr=True, little_endian=True)
    return target


def outlines_of_a_stack(datasets, target, stack, **tags):
    """Boxes through pixel centres, round label 2, placed as ``stack`` does."""
    along, down = np.reshape(datasets[0].ImageOrientationPatient, (2, 3))
    corners = np.array([ds.ImagePositionPatient for ds in datasets], float)
    moves, normal = np.array([down, along]) * np.c_[datasets[0].PixelSpacing], np.cross(along, down)
    if stack != "true":
        travel = corners[-1] - corners[0]
        length = np.linalg.norm(travel) if stack == "itk" else travel @ normal
        corners = corners[0] + np.outer(np.linspace(0, length, len(corners)), normal)
    if stack == "rt-utils":  # as get_pixel_to_patient_transformation_matrix of its version 1.2.7
        moves = np.array([down, along]) * np.c_[datasets[0].PixelSpacing][::-1]
    ds = pydicom.dcmread(others_rtstruct(datasets, labels() // 2, target), force=True)
    box = np.array([(20, 15), (20, 19), (21, 19), (21, 15)])
    for contour, index in zip(ds.ROIContourSequence[0].ContourSequence[1:], (9, 10), strict=True):
        contour.ContourData = (corners[index] + box @ moves).round(4).ravel().tolist()
    ds.update(tags)
    ds.save_as(target)
    return target


@SHAPES
def test_rt_utils_outlines_land_on_the_voxels_that_were_marked(tmp_path, steps, tilt):
    datasets = series(steps, tilt)
    scan = nv.read_scan(dicom.save(datasets, tmp_path / "scan"))
    expected = scan.with_array(scan.array == 800)
    result = read_mask(nv.write_image(expected, tmp_path / "mask.nii.gz"))
    for stack, name in ("rt-utils", "rt-utils"), ("true", "rt-utils"), ("true", ""):
        path = outlines_of_a_stack(datasets, tmp_path / "rt", stack, ManufacturerModelName=name)
        for like in scan, result:
            np.testing.assert_array_equal(read_mask(path, like).array, expected.array)


@pytest.mark.parametrize(("steps", "tilt"), [("even", 18), ("uneven", 0), ("uneven", -18)])
def test_outlines_that_may_ignore_the_tilt_or_the_steps_stop(tmp_path, steps, tilt):
    datasets = series(steps, tilt)
    grid = nv.read_scan(dicom.save(datasets, tmp_path / "scan")).grid
    for stack in "rt-utils", "itk":
        with pytest.raises(nv.InputError, match="tilted or unevenly spaced, and the outlines lie"):
            read_mask(outlines_of_a_stack(datasets, tmp_path / "rt", stack), grid)
    # A corrected copy from another program knows nothing of the scanner's slices.
    for ds in datasets:
        ds.PixelSpacing = [0.5, 0.5]
    grid = nv.read_scan(dicom.save(datasets, tmp_path / "square")).grid
    tags = {"ManufacturerModelName": "rt-utils"}
    path = outlines_of_a_stack(datasets, tmp_path / "rt", "rt-utils", **tags)
    with pytest.raises(nv.InputError, match="rt-utils wrote it"):
        read_mask(path, replace(grid, misplaced=()))


@SHAPES
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP", "RTSTRUCT"])
def test_other_programs_masks_land_on_the_voxels_that_were_marked(tmp_path, steps, tilt, kind):
    datasets, target = series(steps, tilt), tmp_path / "drawn"
    scan = nv.read_scan(dicom.save(datasets, tmp_path / "scan"))
    if kind == "RTSTRUCT":
        others_rtstruct(datasets, labels(), target)
    else:
        others_seg(datasets, labels(), kind, target)
    expected = np.maximum(scan.array, 0) // 400
    np.testing.assert_array_equal(read_labels(target, scan.grid).array, expected)
    # The grid of a result's own mask serves as well as the scan's.
    result = read_mask(nv.write_image(scan.with_array(expected > 0), tmp_path / "mask.nii.gz"))
    np.testing.assert_array_equal(read_mask(target, result).array, expected > 0)
    if steps == "even" and kind != "RTSTRUCT":
        assert read_mask(target).volume == pytest.approx(result.volume, rel=0.06 if tilt else 1e-6)


def test_a_fractional_seg_is_cut_at_half(tmp_path):
    fractions = np.array([0, 0.8, 0.3], np.float32)[labels()][..., None]
    target = others_seg(series(), fractions, "FRACTIONAL", tmp_path / "soft.dcm")
    assert read_mask(target).volume == pytest.approx((labels() == 1).sum() * 2 * 0.7 * 0.5)


@pytest.mark.parametrize("kind", ["BINARY", "RTSTRUCT"])
def test_a_mask_of_a_thicker_series_fills_the_thin_slices_between(tmp_path, kind):
    thick, array = series(), np.zeros(labels().shape, np.uint8)
    array[2:7, 8:15, 6:12] = 1
    thin = nv.read_scan(dicom.save(thick, tmp_path / "scan")).grid.with_spacing((2 / 3, 0.7, 0.5))
    if kind == "RTSTRUCT":
        target = others_rtstruct(thick, array, tmp_path / "drawn.dcm")
    else:
        target = others_seg(thick, array, kind, tmp_path / "drawn.dcm")
    np.testing.assert_array_equal(read_mask(target, thin).array, array.repeat(3, axis=0))


def test_what_cannot_be_placed_stops(tmp_path):
    datasets = series()
    grid = nv.read_scan(dicom.save(datasets, tmp_path / "scan")).grid
    outlines = others_rtstruct(datasets, labels(), tmp_path / "rt.dcm")
    seg = others_seg(datasets, labels(), "BINARY", tmp_path / "seg.dcm")
    plan = others_rtstruct(datasets, labels(), tmp_path / "plan.dcm", "EXTERNAL")
    for path in outlines, seg:
        path.with_suffix(".cut").write_bytes(path.read_bytes()[:-200])
    aside, above = (
        Grid.axial(grid.shape, grid.spacing, grid.centre + d) for d in np.eye(3)[::2] * 300
    )
    for path, on, message in [
        (outlines, None, "no volume without their scan"),
        (outlines, aside, "does not overlap"),
        (outlines, dicom.tilted_grid(grid, 20), "do not lie on the scan's slices"),
        (outlines, above, "does not overlap"),
        (seg, aside, "does not overlap"),
        (plan, grid, "type EXTERNAL"),
        (tmp_path / "rt.cut", grid, "truncated"),
        (tmp_path / "seg.cut", grid, "truncated"),
        (tmp_path / "scan/IM0000", grid, "neither a SEG nor an RTSTRUCT"),
    ]:
        with pytest.raises(nv.InputError, match=message) as caught:
            read_mask(path, on)
        assert not dicom.leaks(str(caught.value))


@given(st.integers(0, 1000))
def test_polygons_are_filled_as_scikit_image_fills_them(seed):
    polygon = np.random.default_rng(seed).uniform(-3, 23, (7, 2))
    pixels = np.argwhere(np.ones((20, 18)))
    filled = fill_polygons([polygon], (20, 18)).ravel()
    nudges = [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05)]
    inside = np.array([points_in_poly(pixels + nudge, polygon) for nudge in nudges])
    assert filled[inside[0]].all() and (filled & ~inside.any(axis=0)).sum() <= 1


def test_an_outline_through_the_centres_of_pixels_includes_them():
    square, speck = np.array([[1.0, 1], [1, 3], [3, 3], [3, 1]]), np.array([[5.0, 5]])
    assert fill_polygons([square, speck], (7, 7)).sum() == 9 + 1


@pytest.mark.parametrize("with_scan", [False, True])
def test_evaluations_and_inspect_take_dicom_masks(tmp_path, capsys, with_scan):
    datasets = series("uneven", 18)
    scan = nv.read_scan(dicom.save(datasets, tmp_path / "scan"))
    found = nv.write_image(scan.with_array(scan.array > 300), tmp_path / "found.nii.gz")
    drawn = [
        others_rtstruct(datasets, labels(), tmp_path / "rt.dcm"),
        others_seg(datasets, labels(), "BINARY", tmp_path / "seg.dcm"),
    ]
    table = pd.DataFrame({"id": ["a", "b"], "reference": drawn, "prediction": found})
    table.assign(**{"scan": tmp_path / "scan"} if with_scan else {}).to_csv(
        tmp_path / "cohort.csv", index=False
    )
    for index, row in nv.read_cohort(tmp_path / "cohort.csv").iterrows():
        reference = Case(index, row, "ok").read("reference")
        assert nv.score_vessels(reference, found).overall["dice"] == 1
        assert nv.score_vessels(row["reference"], found).overall["dice"] == 1
    main(["inspect", str(tmp_path / "cohort.csv")])
    assert "reference:" not in capsys.readouterr().out


@pytest.mark.parametrize("measure", ["volume_mm3", "agatston"])  # vessels, and calcium
def test_dicom_masks_correct_a_scan_that_has_no_result(tmp_path, measure):
    datasets = series("uneven", 18)
    scan = nv.read_scan(dicom.save(datasets, tmp_path / "scan"))
    drawn = [
        others_rtstruct(datasets, labels(), tmp_path / "rt.dcm"),
        others_seg(datasets, labels(), "BINARY", tmp_path / "seg.dcm"),
    ]
    table = pd.DataFrame({"id": ["a", "b"], "scan": tmp_path / "scan", "corrected": drawn})
    kept, _ = usable_rows(table.assign(status="failed", **{"volume_mm3": "", measure: ""}))
    assert list(kept["volume_mm3"]) == pytest.approx([scan.with_array(scan.array > 300).volume] * 2)
