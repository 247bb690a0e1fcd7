"""What converters leave: dcm2niix's pairs of files, and the rarer forms of NRRD."""

import gzip
import json

import nibabel
import numpy as np
import pytest
from support.dicom import tilted_grid
from support.scans import GRID, assert_same, nifti, phantom, save_nifti

from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError, describe_failure
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan

SCAN = phantom()


@pytest.mark.parametrize("ending", ["_Tilt_1.nii", "_Eq_1.nii.gz", "_Tilt_Eq_1.nii"])
def test_an_uncorrected_file_beside_its_corrected_copy(tmp_path, ending):
    wrong = save_nifti(phantom(seed=1), tmp_path / "Zyxwart.nii")
    right = save_nifti(SCAN, tmp_path / f"Zyxwart{ending}")
    with pytest.raises(InputError, match=f"{right.name}: dcm2niix did not correct") as stop:
        read_scan(wrong)
    assert "Zyxwart" not in describe_failure(stop.value, {"scan": wrong})
    assert_same(read_scan(tmp_path), SCAN)
    found = inspect_input(tmp_path)
    assert found.table["scan"].tolist() == [right] and "dcm2niix" in found.summary
    assert "Zyxwart" not in inspect_input(wrong).summary


def test_a_half_corrected_file_stops_without_naming_the_patient(tmp_path):
    half = save_nifti(SCAN, tmp_path / "Zyxwart_Tilt_1.nii")
    save_nifti(SCAN, tmp_path / "Zyxwart_Tilt_Eq_1.nii")
    with pytest.raises(InputError, match=r"ends in _Tilt_Eq_1\.nii") as stop:
        read_scan(half)
    assert "Zyxwart" not in describe_failure(stop.value, {"scan": half})


def test_a_tilted_file_of_dcm2niix_stops_on_its_own_too(tmp_path):
    file = nifti(SCAN.array, tilted_grid(GRID, 20))
    file.header["descrip"] = "Time=101500.000"
    nibabel.save(file, tmp_path / "x.nii")
    with pytest.raises(InputError, match="did not correct this file for its tilt"):
        read_scan(tmp_path / "x.nii")


def test_the_spectrum_comes_from_the_json_file(tmp_path):
    path = save_nifti(SCAN, tmp_path / "x_Tilt_1.nii")
    (tmp_path / "x.json").write_text(json.dumps({"SeriesDescription": "Head_Mono_40keV"}))
    assert read_scan(path).source.spectrum == "40 keV"
    (tmp_path / "x.json").write_text("[]")
    assert read_scan(path).source.spectrum is None


def header(space="left-posterior-superior", encoding="raw", more=""):
    return (
        f"NRRD0005\ntype: short\ndimension: 3\nspace: {space}\nsizes: 16 20 12\nendian: little\n"
        f"encoding: {encoding}\nspace directions: (0.6, 0, 0) ( 0,0.8,0 ) (0, 0, 2)\n"
        f"space origin: {tuple(GRID.affine[:3, 3].tolist())}\n{more}\n"
    ).encode()


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_nrrd_with_blanks_in_vectors_and_a_file_for_each_slice(tmp_path, encoding):
    pack = gzip.compress if encoding == "gzip" else bytes
    names = [f"z{11 - index:02}.raw" for index in range(12)]
    for name, plane in zip(names, SCAN.array, strict=True):
        (tmp_path / name).write_bytes(pack(plane.tobytes()))
    forms = {
        "a.nrrd": header(encoding=encoding) + pack(SCAN.array.tobytes()),
        "b.nhdr": header(encoding=encoding, more="data file: z%02d.raw 11 0 -1"),
        "c.nhdr": header(encoding=encoding, more="\n".join(["data file: LIST", *names])),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert_same(read_scan(tmp_path / name), SCAN)
    (tmp_path / "z03.raw").write_bytes(pack(bytes(10)))
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path / "b.nhdr")


@pytest.mark.parametrize("space", ["3D-left-handed", "3D-right-handed", "scanner-xyz"])
def test_nrrd_whose_space_has_no_left_and_right(tmp_path, space):
    (tmp_path / "a.nrrd").write_bytes(header(space) + SCAN.array.tobytes())
    with pytest.raises(InputError, match="left and right are unknown"):
        read_scan(tmp_path / "a.nrrd")


def test_a_segment_without_a_label_value(tmp_path):
    bone = SCAN.with_array(SCAN.array > 130)
    content = header(more="Segment0_ID:=a\nSegment0_Layer:=0\n")
    (tmp_path / "a.seg.nrrd").write_bytes(content + bone.array.astype(np.int16).tobytes())
    assert_same(read_mask(tmp_path / "a.seg.nrrd"), bone)
