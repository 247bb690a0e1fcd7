"""What `inspect` says, and that its draft table can be used as it is."""

import numpy as np
import pytest
from support import dicom
from support.dicom import leaks, save, slices_of, write_dicom
from support.scans import GRID, assert_same, assert_same_series, dynamic, phantom, save_nifti

from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.scan import read_scan, read_time_series
from neurovasc.io.write import write_image
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

SERIES = dynamic(3, exposures=(200, 100, 75))


def drafted(path, tmp_path):
    found = inspect_input(path)
    write_table(found.table, tmp_path / "cohort.csv")
    assert not leaks(found.summary + found.table.drop(columns="scan").to_csv())
    return read_cohort(tmp_path / "cohort.csv")


def test_one_study(tmp_path):
    folder = tmp_path / "Zyxwart"
    write_dicom(phantom(dicom.tilted_grid(GRID, 20)), folder, 2, ConvolutionKernel="H30s")
    write_dicom(phantom(), folder, 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    found = inspect_input(folder)
    assert found.usable and not leaks(found.summary)
    for fact in (
        "series 1: ignored: a scout",
        "series 2: 12 slices over 21 mm, 2 mm thick, kernel H30s",
        "icac: yes",
        "0.6 x 0.8 x 1.88 mm",
        "tilt of 20 degrees",
        "vessels: no: this is a 3D scan",
    ):
        assert fact in found.summary


def test_time_series_and_the_models_own_limits(tmp_path):
    path = write_image(SERIES, tmp_path / "scan.nii.gz")
    assert "exposures 200, 100, 75" in inspect_input(path).summary

    thick = dynamic(3, Grid.axial(GRID.shape, (9, 0.8, 0.8)), exposures=(1, 1, 1))
    found = inspect_input(write_image(thick, tmp_path / "thick.nii"))
    assert "vessels: no: The scan's voxels are 0.80 x 0.80 x 9.00" in found.summary
    assert not found.usable
    (tmp_path / "scan.json").unlink()
    assert (
        "vessels: no: The exposures of the time points are unknown" in inspect_input(path).summary
    )


def test_a_single_scan_has_its_voxels_checked(tmp_path):
    path = save_nifti(Image(abs(phantom().array) * 20, GRID), tmp_path / "mr.nii")
    assert "icac: no: this is not CT" in inspect_input(path).summary


@pytest.mark.parametrize("layout", ["folders", "flat", "zip", "zips", "one inside another"])
def test_draft_rows_lead_to_their_own_patients(tmp_path, layout):
    export, scans = tmp_path / "export", [phantom(seed=seed) for seed in range(3)]
    for index, scan in enumerate(scans):
        own = {"PatientID": f"PID4471908-{index}", "StudyInstanceUID": f"1.2.{index}"}
        folder = {
            "folders": export / f"Zyxwart {index}" / "CT",
            "zips": tmp_path / str(index),
            "one inside another": export.joinpath(*"abc"[:index]),
        }.get(layout, export)
        slices = slices_of(scan, 3, SeriesInstanceUID=f"1.2.{index}.3", **own)
        slices += slices_of(
            scan.crop(np.s_[::2, :, :]), 2, SeriesInstanceUID=f"1.2.{index}.2", **own
        )
        save(slices, folder, prefix=f"P{index}_")
        if layout == "zips":
            export.mkdir(exist_ok=True)
            dicom.zip_folder(folder, export / f"{index}.zip")
    path = dicom.zip_folder(export, tmp_path / "export.zip") if layout == "zip" else export
    table = drafted(path, tmp_path)
    assert set(table["usable_for"]) == {"icac"}
    for row, scan in zip(table.itertuples(), scans, strict=True):
        assert_same(read_scan(row.scan, row.series), scan)
    assert inspect_input(tmp_path / "cohort.csv").usable


def test_one_row_serves_both_methods_and_unusable_studies_keep_theirs(tmp_path):
    export = tmp_path / "export"
    save([ds for v in dicom.time_points_of(SERIES, one_series=False) for ds in v], export)
    write_dicom(phantom(seed=9), export, 2, AcquisitionTime="113000")
    write_dicom(phantom(), export, 5, Modality="MR", StudyInstanceUID="1.2.3")
    stroke, mr = drafted(export, tmp_path).itertuples()
    assert stroke.usable_for == "icac vessels"
    assert_same(read_scan(stroke.scan, stroke.series), phantom(seed=9))
    assert_same_series(read_time_series(stroke.scan, series=stroke.series), SERIES)
    assert mr.usable_for == "" and "MR, not CT" in mr.note


def test_draft_of_image_files(tmp_path):
    export = tmp_path / "export"
    for index, image in enumerate(SERIES):
        write_image(image, export / "perfusion" / f"t{index}.nii.gz")
        write_image(image, export / "plain" / f"patient_{index}.nii.gz")
    write_image(image.with_array(image.array > 130), export / "plain" / "calcium.nii.gz")
    names = [path.name for path in drafted(export, tmp_path)["scan"]]
    assert names == ["perfusion", *(f"patient_{index}.nii.gz" for index in range(3))]


def test_every_row_of_a_table_is_checked(tmp_path):
    write_image(phantom(), tmp_path / "scan.nii")
    write_image(Image(phantom().array > 130, GRID), tmp_path / "mask.nii")
    write_image(phantom(Grid.axial(GRID.shape, 1, (500, 0, 0))), tmp_path / "far.nii")
    write_image(dynamic(3), tmp_path / "4d.nii")
    (tmp_path / "cut.nii").write_bytes((tmp_path / "scan.nii").read_bytes()[:900])
    rows = {
        "a,scan.nii,mask.nii,": "a: ok for icac",
        "b,gone.nii,,": "b: FAILS: scan: there is no such file",
        "c,cut.nii,,": "c: FAILS: scan: the file is truncated",
        "d,scan.nii,far.nii,": "d: FAILS: reference: the mask does not overlap",
        "e,4d.nii,,": "e: FAILS: scan: The exposures of the time points are unknown",
        "f,4d.nii,,equal": "f: ok for vessels",
        "g,,,": "g: FAILS: scan: the cell is empty",
    }
    (tmp_path / "cohort.csv").write_text("\n".join(["id,scan,reference,exposures", *rows]))
    found = inspect_input(tmp_path / "cohort.csv")
    for line, expected in zip(found.summary.splitlines(), rows.values(), strict=False):
        assert line.startswith(expected)
    assert "2 of 7 rows pass" in found.summary and not found.usable
    assert str(tmp_path) not in found.summary


def test_nothing_there(tmp_path):
    with pytest.raises(InputError, match="no DICOM images"):
        inspect_input(tmp_path)
