"""The public scans, against facts of their headers and of their anatomy."""

import numpy as np
import pytest
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.image import PADDING, Image, acquired_step, resample
from neurovasc.io.hounsfield import check_values, mark_padding
from neurovasc.io.scan import read_scan, read_time_series


@pytest.mark.parametrize(
    ("name", "slices", "spacing", "padded"),
    [
        ("visible_human_male", 245, (1, 1, 1), False),
        ("visible_human_female", 234, (1, 1, 1), False),
        ("pcir_77654033", 188, (1.25, 0.488, 0.488), True),
        ("ge_tilted", 28, (4.0, 0.488, 0.488), True),
    ],
)
def test_heads(real_data, name, slices, spacing, padded):
    scan = read_scan(real_data / "heads" / f"{name}.zip")
    assert len(scan.source.positions) == slices and not scan.source.gaps
    assert scan.grid.spacing == pytest.approx(spacing, abs=0.003)
    sample = scan.array[::3, ::3, ::3]
    assert (np.mean(sample == PADDING) > 0.2) == padded
    assert 10 < np.median(sample[abs(sample) < 100]) < 50  # soft tissue
    grid = scan.grid.crop(np.s_[::3, ::3, ::3])
    for offset in (1024, -1024):
        with pytest.raises(InputError, match="offset"):
            check_values(real_data, mark_padding(sample + offset), grid)


def test_ge_tilt_and_steps(real_data):
    scan = read_scan(real_data / "heads/ge_tilted.zip")
    assert scan.source.tilt_degrees == 18.5 and scan.source.corrected
    low, high = (scan.grid.to_points([[k, 300, 256], [k + 2, 300, 256]]) for k in (8, 25))
    assert (acquired_step(scan, low), acquired_step(scan, high)) == pytest.approx((4, 7), abs=0.01)


def test_opposite_tilts_give_one_phantom(real_data):
    one, other = (read_scan(real_data / "dicom/philips_phantom_study.zip", n) for n in (201, 301))
    assert (one.source.tilt_degrees, other.source.tilt_degrees) == (18.5, 16.5)

    def seen_by_both(scan, second):
        covered = resample(second.with_array(second.array > PADDING), scan.grid).array
        return Image((scan.array > -500) & covered, scan.grid)

    first, second = seen_by_both(one, other), seen_by_both(other, one)
    assert first.volume == pytest.approx(second.volume, rel=0.01)
    centres = [
        m.grid.to_points(ndimage.center_of_mass(m.array[:, ::2, ::2]) * np.array([1, 2, 2]))
        for m in (first, second)
    ]
    assert np.linalg.norm(centres[0] - centres[1]) < 1


def test_aquilion_time_points(real_data):
    path = real_data / "dicom/aquilion_4d_headers.zip"
    series = read_time_series(path)
    assert series.exposures == tuple(range(100, 2000, 100)) and series.times == tuple(range(19))
    assert series.grid.spacing == pytest.approx((0.5, 0.43, 0.43))
    assert [image.array.shape for image in series] == [(4, 2, 3)] * 19
    with pytest.raises(InputError, match="4D scan"):
        read_scan(path)
