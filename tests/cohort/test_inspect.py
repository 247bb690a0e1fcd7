"""What `inspect` says, and that its draft table can be used as it is."""

import numpy as np
import pytest
from support import dicom
from support.dicom import leaks, save, slices_of, write_dicom
from support.scans import GRID, assert_same, assert_same_series, dynamic, phantom, save_nifti

from neurovasc.cli import main
from neurovasc.cohort.inspect import inspect_input
from neurovasc.errors import InputError
from neurovasc.image import Grid, Image
from neurovasc.io.scan import read_scan, read_time_series
from neurovasc.io.write import write_image
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import write_table

SERIES = dynamic(3, exposures=(200, 100, 75))
AGENT = {"ContrastBolusAgent": "Iomeron"}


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


def test_no_scan_is_left_out_for_its_name(tmp_path):
    scans = ["regional_01", "regional_02", "regional_03", "mask_study", "ctp/plain"]
    for name in scans:
        write_image(phantom(), tmp_path / f"{name}.nii.gz")
    for index, image in enumerate(SERIES):
        write_image(image, tmp_path / "ctp" / f"{index}.nii")
    write_image(Image(phantom().array > 130, GRID), tmp_path / "drawn.nii")
    write_image(Image((phantom().array > 130) * 1.0, GRID), tmp_path / "region.nii")
    (tmp_path / "more.7z").write_bytes(b"7z")
    found = inspect_input(tmp_path)
    notes = {str(row.scan.relative_to(tmp_path)): row.note for row in found.table.itertuples()}
    assert set(notes) == {"ctp", "more.7z", *(f"{name}.nii.gz" for name in scans)}
    assert "3 numbered files on one grid" in notes["regional_02.nii.gz"]
    assert "Unpack it" in notes["more.7z"]
    assert "Left out, as masks, maps or 8-bit pictures: 2." in found.summary


def add_study(folder, index, **tags):
    own = {"PatientID": f"00{index}", "StudyInstanceUID": f"1.2.{index}"} | tags
    scan = phantom(seed=index).crop(np.s_[:3, :, :])
    return save(slices_of(scan, SeriesInstanceUID=f"1.2.{index}.2", **own), folder, f"P{index}_")


def test_ids_do_not_change_when_the_export_grows(tmp_path):
    export, before = tmp_path / "export", {}
    for index in (5, 1, 3):
        add_study(export / "flat", index)
        # Anonymised one by one, these all claim to be the same study.
        alike = add_study(tmp_path / str(index), index, PatientID="A", StudyInstanceUID="1.9")
        dicom.zip_folder(alike, export / f"{index}.zip")
        write_image(phantom(), export / f"patient_{index}.nii")
        rows = inspect_input(export).table.itertuples()
        now = {row.id: read_scan(row.scan, row.series).array.tobytes() for row in rows}
        assert len(now) == len(before) + 3 and before.items() <= now.items()
        before = now


def test_identifiers_go_to_the_link_file_alone(tmp_path, capsys):
    export, link = tmp_path / "export", tmp_path / "link.csv"
    for index in (1, 2):
        add_study(export, index, AccessionNumber=f"=ACC5529013{index}")
    write_image(phantom(), export / "other.nii")
    arguments = ["inspect", str(export), "--link", str(link)]
    assert main([*arguments, "-o", str(tmp_path / "cohort.csv")]) == 0
    said = capsys.readouterr().out
    assert "holds patient identifiers" in said and "1 of its 3 rows" in said
    assert not leaks(said + (tmp_path / "cohort.csv").read_text())
    assert "Zyxwart" not in link.read_text() and ",=" not in link.read_text()
    rows = read_cohort(tmp_path / "cohort.csv").merge(read_cohort(link), on="id")
    assert rows["patient_id"].tolist() == ["001", "002", ""]
    for row in rows[:2].itertuples():
        assert (row.accession_number[:-1], row.study_date) == ("=ACC5529013", "2019-07-23")
        expected = phantom(seed=int(row.patient_id)).crop(np.s_[:3, :, :])
        assert_same(read_scan(row.scan, row.series), expected)

    assert main(arguments) == 1 and "must name a new" in capsys.readouterr().err
    inspect_input(tmp_path / "cohort.csv", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == link.read_text()


def test_a_spectrum_rules_a_scan_out_and_an_agent_does_not(tmp_path):
    for index, tags in enumerate([{"KVP": 80}, {"SeriesDescription": "70keV"}, AGENT]):
        add_study(tmp_path / str(index), index, **tags)
    low, alike, tagged = inspect_input(tmp_path).table.itertuples()
    assert low.usable_for == "" and "The scan is 80 kVp CT" in low.note
    assert alike.usable_for == tagged.usable_for == "icac"
    assert "icac stops if the vessels show it" in tagged.note
