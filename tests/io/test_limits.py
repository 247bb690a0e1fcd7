"""Input past the limits is refused from its headers."""

import gzip
import subprocess
import sys
import zipfile

import pytest
from support.dicom import write_dicom
from support.scans import GRID, nifti, phantom

from neurovasc.errors import InputError
from neurovasc.io.dicom import files
from neurovasc.io.scan import read_scan, read_time_series

UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from neurovasc.errors import InputError
from neurovasc.io.scan import read_scan
for path in sys.argv[1:]:
    try:
        read_scan(path)
    except InputError as error:
        print(error)
"""


def claim(shape):
    """A NIfTI file that claims this shape and holds next to nothing."""
    header = nifti(phantom().array, GRID).header
    header.set_data_shape(shape)
    return header.binaryblock + bytes(100)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_huge_claims_are_refused_under_a_memory_cap(tmp_path, monkeypatch):
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(claim((30000,) * 3)))
    (tmp_path / "hollow.nii.gz").write_bytes(gzip.compress(claim((990,) * 3)))
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nsizes: 9000 9000 9000\nendian: little\n"
        "space directions: (1,0,0) (0,1,0) (0,0,1)\nencoding: gzip\n\nvoxels"
    )
    (tmp_path / "huge.mha").write_text(
        "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_SHORT\nElementDataFile = LOCAL\nx"
    )
    write_dicom(phantom(), tmp_path / "dicom", Rows=60000, Columns=60000)
    write_dicom(phantom(), tmp_path / "frames", Rows=512, Columns=512, NumberOfFrames=10**6)
    with zipfile.ZipFile(tmp_path / "huge.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(50):
            archive.writestr(f"{index}.dcm", bytes(1000))
            archive.filelist[-1].file_size = 10**9  # as the zip's directory will state it
    expected = {
        "hollow.nii.gz": "truncated",
        "frames": "truncated",
        "huge.zip": "unpacks to 50 GB, over the limit",
    }
    paths = sorted(tmp_path.iterdir())
    for threads in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # each reserves address space
        monkeypatch.setenv(threads, "1")
    command = [sys.executable, "-c", UNDER_A_CAP, *paths]
    said = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True
    ).stdout.splitlines()
    for path, message in zip(paths, said, strict=True):
        assert message.startswith(str(path))
        assert expected.get(path.name, "over the limit of 1,000,000,000 voxels") in message


def test_too_many_time_points(tmp_path):
    (tmp_path / "scan.nii").write_bytes(claim((8, 8, 8, 501)))
    with pytest.raises(InputError, match="limit of 500 time points"):
        read_time_series(tmp_path / "scan.nii")


def test_too_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 11)
    with pytest.raises(InputError, match="limit of 11 files"):
        read_scan(write_dicom(phantom(), tmp_path))
