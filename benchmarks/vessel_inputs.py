"""The simulated 4D CT of the speed benchmarks, in each form that an archive exports.

Run it to write whatever is missing. At the paper's size that takes about five minutes and 13 GB of
the system's temporary folder, where the files stay for later runs.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate

from neurovasc.image import PADDING
from neurovasc.io.scan import read_time_series
from neurovasc.io.write import write_image
from neurovasc.simulate.vessels.patients import PAPER_PROTOCOL, simulate_vessels

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SMALL = replace(PAPER_PROTOCOL, shape=(64, 200, 200), centre=(0, 16, 15), pixel=1.0, thickness=1.0)
ENCODERS = {
    uid.JPEGLosslessSV1: lambda plane: imagecodecs.jpeg8_encode(
        plane.view("u2"), lossless=True, predictor=1, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda plane: imagecodecs.jpegls_encode(plane.view("u2")),
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, reversible=True, codecformat="j2k"),
}


def folder_of(small):
    return Path(tempfile.gettempdir()) / f"neurovasc_speed_vessels{'_small' * small}"


def slab_of(series):
    """The middle 40 mm. JPEG 2000 is so slow that the whole scan would take minutes a run."""
    middle, half = series.grid.shape[0] // 2, round(20 / series.grid.spacing[0])
    box = np.s_[middle - half : middle + half, :, :]
    return replace(series, grid=series.grid.crop(box), load=lambda index: series.load(index)[box])


def write_dicom(series, syntax, folder):
    """One file for each slice, with padding as the paper's scanner stores it."""
    from support import dicom

    for index, image in enumerate(series):
        stored = np.where(image.array > PADDING, image.array, np.int16(-2048))
        tags = {"Exposure": round(series.exposures[index])}
        tags["AcquisitionTime"] = dicom.clock(12 * 3600 + series.times[index])
        datasets = dicom.slices_of(image.with_array(stored), 8, intercept=0, **tags)
        for ds, plane in zip(datasets, stored, strict=True) if syntax else ():
            ds.PixelData = encapsulate([bytes(ENCODERS[syntax](plane))])
            ds["PixelData"].VR, ds.file_meta.TransferSyntaxUID = "OB", syntax
        dicom.save(datasets, folder, prefix=f"T{index:02}_")


def write_missing(small, forms=True):
    from support import dicom

    folder = folder_of(small)
    if not (folder / "truth.nii.gz").exists():
        case = simulate_vessels(900_001, SMALL if small else PAPER_PROTOCOL, findings=["occlusion"])
        write_image(case.series, folder / "scan.nii")
        write_image(case.reference, folder / "truth.nii.gz")
    series = read_time_series(folder / "scan.nii")
    for name, each in {"scan.nii.gz": series, "slab.nii": slab_of(series)}.items():
        if forms and not (folder / name).exists():
            write_image(each, folder / name)
    writers = {
        "dicom": partial(write_dicom, series, None),
        "jpeg": partial(write_dicom, series, uid.JPEGLosslessSV1),
        "dicom.zip": partial(dicom.zip_folder, folder / "dicom"),
        "jpeg_ls": partial(write_dicom, series, uid.JPEGLSLossless),
        "jpeg_2000": partial(write_dicom, slab_of(series), uid.JPEG2000Lossless),
    }
    for name, write in writers.items():
        if forms and not (folder / name).exists():
            shutil.rmtree(unfinished := folder / f"unfinished_{name}", ignore_errors=True)
            write(unfinished)
            unfinished.rename(folder / name)


if __name__ == "__main__":
    write_missing("--small" in sys.argv, forms="--nii-only" not in sys.argv)
