import tempfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import dicom
from support.scans import dynamic

from neurovasc.io.formats.decode_once import decode_once
from neurovasc.io.scan import read_time_series
from neurovasc.io.write import write_image

SERIES = dynamic(4)


def counted():
    calls = Counter()

    def load(index):
        calls[index] += 1
        return SERIES.load(index).astype([np.int16, np.float32][index % 2])

    return calls, replace(SERIES, load=load, compressed=True)


def test_each_time_point_is_decoded_once_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    calls, series = counted()
    kept = decode_once(series)
    for index in [2, 0, 2, 1, 3, 0, 1, 2, 3]:
        np.testing.assert_array_equal(kept.load(index), SERIES.load(index))
    assert calls == dict.fromkeys(range(4), 1) and not list(tmp_path.iterdir())


def test_what_does_not_fit_on_the_disk_is_decoded_again():
    resource = pytest.importorskip("resource")
    calls, series = counted()
    kept, limits = decode_once(series), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (SERIES.load(0).nbytes + 100, limits[1]))
    try:
        found = [kept.load(index % 4) for index in range(8)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(found, [image.array for image in SERIES] * 2)
    assert calls == {0: 1, 1: 2, 2: 2, 3: 2}


def test_only_a_compressed_scan_is_kept(tmp_path):
    folder = dicom.save(
        [ds for part in dicom.time_points_of(SERIES) for ds in part], tmp_path / "dicom"
    )
    plain = folder, write_image(SERIES, tmp_path / "a.nii")
    packed = (
        dicom.zip_folder(folder, tmp_path / "a.zip"),
        write_image(SERIES, tmp_path / "a.nii.gz"),
    )
    opened = [read_time_series(path) for path in (*plain, *packed)]
    assert [decode_once(series) is series for series in opened] == [True, True, False, False]
