import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovasc.image import Grid, Image
from neurovasc.simulate.scanner import Protocol, add_noise, blur

FINE = Grid.axial((120, 60, 60), 0.25, (3, -2, 7))
PROTOCOLS = st.builds(
    Protocol,
    pixel=st.floats(0.3, 0.8),
    thickness=st.floats(0.5, 5),
    kernel=st.sampled_from(["soft", "medium", "sharp"]),
)


def speck():
    array = np.zeros(FINE.shape, np.float32)
    array[56:64, 26:34, 26:34] = 1000
    return Image(array, FINE)


@given(PROTOCOLS)
def test_blur_keeps_the_mass_and_the_place_of_a_speck(protocol):
    scan = blur(speck(), protocol)
    assert scan.array.sum() * scan.grid.voxel_volume == pytest.approx(8000, rel=0.03)
    points = scan.grid.to_points(np.indices(scan.grid.shape).reshape(3, -1).T)
    centre = np.average(points, axis=0, weights=scan.array.ravel())
    assert np.allclose(centre, FINE.centre, atol=0.05)


def test_a_thick_slice_dilutes_a_plate_by_its_share():
    plate = np.zeros(FINE.shape, np.float32)
    plate[48:52] = 1000  # 1 mm, in the middle of a slice
    assert blur(Image(plate, FINE), Protocol(thickness=5)).array.max() == pytest.approx(
        200, rel=0.03
    )


def test_only_a_sharp_kernel_overshoots():
    soft, sharp = (blur(speck(), Protocol(kernel=kernel)).array for kernel in ("soft", "sharp"))
    assert soft.min() >= 0 > sharp.min()
    assert sharp.max() > soft.max()


@given(PROTOCOLS, st.floats(0.25, 4))
def test_noise_falls_with_the_root_of_the_exposure(protocol, exposure):
    blank = Image(np.zeros((24, 64, 64), np.float32), Grid.axial((24, 64, 64), protocol.spacing))
    noise = add_noise(blank, protocol, np.random.default_rng(0), exposure).array
    assert noise.std() == pytest.approx(protocol.noise / np.sqrt(exposure), rel=0.05)


def test_a_soft_kernel_has_the_coarser_grain():
    def neighbours(kernel):
        blank = Image(np.zeros(FINE.shape, np.float32), FINE)
        noise = add_noise(
            blur(blank, Protocol(kernel=kernel)), Protocol(kernel=kernel), np.random.default_rng(0)
        ).array
        return np.corrcoef(noise[..., 1:].ravel(), noise[..., :-1].ravel())[0, 1]

    assert neighbours("soft") > neighbours("sharp") + 0.15 > 0.15
