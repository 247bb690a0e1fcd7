import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from neurovasc.image import PADDING, Grid, Image, resample
from neurovasc.registration.interpolate import sample_plane, sample_points


def planes(volume, matrix):
    out = np.empty(volume.shape, np.float32)
    for z, plane in enumerate(out):
        sample_plane(volume, matrix, z, plane)
    return out


@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 0.1, 1.5]))
def test_equals_simpleitk_at_any_angle(seed, angle):
    rng = np.random.default_rng(seed)
    volume = rng.integers(-1000, 2000, (7, 20, 70)).astype(np.int16)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rng.normal(0, angle, 3)).as_matrix()
    matrix[:3, 3] = rng.normal(0, 1.5, 3)
    grid = Grid(volume.shape, np.eye(4))
    expected = resample(Image(volume, grid), grid, matrix, fill=np.nan).array
    np.testing.assert_allclose(planes(volume, matrix), expected, atol=0.01)
    indices = np.argwhere(np.ones(volume.shape))
    np.testing.assert_allclose(sample_points(volume, matrix, indices), expected.ravel(), atol=0.01)


def test_padding_never_mixes_into_a_value():
    volume, matrix = np.full((4, 6, 40), 50, np.int16), np.eye(4)
    volume[:, :, 20:] = PADDING
    matrix[:3, 3] = 0.3
    out = planes(volume, matrix)
    assert np.allclose(out[:, :, :19], 50) and np.isnan(out[:, :, 19:]).all()
