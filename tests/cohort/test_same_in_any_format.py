"""One scan gives one result, however it was saved."""

import gzip
import json

import nibabel
import numpy as np
import papermill
import pytest
import SimpleITK as sitk
from support import dicom
from support.scans import nifti, save_nifti, turned

from neurovasc.cohort import apply_method
from neurovasc.cohort.inspect import inspect_input
from neurovasc.image import TimeSeries
from neurovasc.io.mask import read_mask
from neurovasc.io.scan import read_scan
from neurovasc.metrics.overlap import dice
from neurovasc.resources import MODELS, ROOT
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.tables.table import read_table, write_table


def assert_no_identifiers(folder):
    for file in folder.rglob("*.*"):
        if file.is_file():
            data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            assert not dicom.leaks(data.decode("latin-1")), file.name


def run(method, path, grid, **options):
    """The numbers and the mask, after a look through every output for planted identifiers."""
    folder = path.parent / "results" / path.name.replace(".", "_")
    apply_method(method, path, folder, MODELS / method, **options)
    assert_no_identifiers(folder)
    return json.loads((folder / "result.json").read_bytes()), read_mask(
        folder / "mask.nii.gz", grid
    )


def test_calcium(tmp_path):
    scan = simulate_icac(5, volume=250).scan
    sitk.WriteImage(scan.to_sitk(), tmp_path / "scan.nrrd")
    paths = [
        dicom.write_dicom(turned(scan, flips=(-1, 1, -1)), tmp_path / "Zyxwart"),
        save_nifti(scan, tmp_path / "lps.nii"),
        save_nifti(turned(scan, flips=(1, -1, -1)), tmp_path / "ras.nii"),
        save_nifti(turned(scan, (2, 0, 1), (1, -1, 1)), tmp_path / "sagittal.nii"),
        tmp_path / "scan.nrrd",
    ]
    (first, mask), *others = (run("icac", path, scan.grid) for path in paths)
    # Sides that were equal could be swapped unseen.
    assert first["series"] == "2" and abs(first["left_mm3"] - first["right_mm3"]) > 10
    for result, other in others:
        for key in ("volume_mm3", "left_mm3", "right_mm3"):
            assert result[key] == pytest.approx(first[key], rel=0.02)
        assert dice(mask.array, other.array) > 0.98
    written = read_mask(tmp_path / "results/sagittal_nii/mask.nii.gz")
    assert written.grid.matches(read_scan(paths[3]).grid)


def test_vessels(tmp_path):
    simulated = simulate_vessels(3, PerfusionProtocol(shape=(16, 200, 170))).series
    images = list(simulated)[::3]
    arrays, grid = np.stack([image.array for image in images]), simulated.grid
    series = TimeSeries(grid, len(images), arrays.__getitem__, simulated.exposures[::3])
    exposures = ",".join(map(str, series.exposures))

    nibabel.save(nifti(arrays, grid), tmp_path / "4d.nii")
    (tmp_path / "files").mkdir()
    for index, image in enumerate(images):
        save_nifti(turned(image, (2, 0, 1), (1, -1, 1)), tmp_path / f"files/t{2 * index}.nii")
    volumes = dicom.time_points_of(series, one_series=False)
    dicom.save([ds for volume in volumes for ds in volume], tmp_path / "Zyxwart")

    first, mask = run("vessels", tmp_path / "4d.nii", grid, exposures=exposures)
    assert first["volume_mm3"] > 500
    for name, given in [("files", exposures), ("Zyxwart", None)]:
        result, other = run("vessels", tmp_path / name, grid, exposures=given)
        assert result["volume_mm3"] == pytest.approx(first["volume_mm3"], rel=0.02)
        assert dice(mask.array, other.array) > 0.98


def test_no_identifier_reaches_an_executed_notebook(tmp_path, scheduler):
    scan = simulate_icac(5, volume=250).scan
    dicom.write_dicom(dicom.tilt(scan, 10), tmp_path / "export", ConvolutionKernel="Zyxwart")
    dicom.write_dicom(scan, tmp_path / "export", 3, Modality="MR", PatientID="PID4471908b")
    (output := tmp_path / "output").mkdir()
    write_table(inspect_input(tmp_path / "export").table, table := output / "cohort.csv")
    parameters = {"input": table, "model": MODELS / "icac", "output_dir": output / "results"}
    papermill.execute_notebook(
        ROOT / "notebooks/icac_apply.ipynb",
        output / "executed.ipynb",
        {name: str(path) for name, path in parameters.items()} | {"scheduler": scheduler},
        progress_bar=False,
    )
    assert list(read_table(output / "results/results.csv")["status"]) == ["ok", "failed"]
    assert (output / "results" / read_table(table)["id"][0] / "scan_corrected.nii.gz").is_file()
    assert_no_identifiers(output)
