import numpy as np
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neurovasc.image import Grid, Image
from neurovasc.vessels.segment import postprocess
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.postprocess import drop_small_components, fill_holes

shapes = st.tuples(st.integers(1, 9), st.integers(2, 12), st.integers(2, 12))


@given(st.integers(0, 10**6), shapes, st.floats(0.2, 0.6), st.sampled_from([1, 2, 10]))
def test_hole_filling_equals_itk(seed, shape, density, iterations):
    mask = np.random.default_rng(seed).random(shape) < density
    image = sitk.GetImageFromArray(mask.view(np.uint8))
    expected = sitk.VotingBinaryIterativeHoleFilling(image, [1, 1, 1], iterations, 1, 1, 0)
    assert np.array_equal(fill_holes(mask, iterations), sitk.GetArrayFromImage(expected))


@given(st.integers(0, 10**6), shapes, st.floats(0, 0.2), st.integers(0, 12))
def test_components_equal_scipy(seed, shape, density, fewest):
    mask = np.random.default_rng(seed).random(shape) < density
    labels = ndimage.label(mask, np.ones((3, 3, 3)))[0]
    expected = mask & (np.bincount(labels.ravel()) >= fewest)[labels]
    assert np.array_equal(drop_small_components(mask, fewest), expected)


def test_the_smallest_component_is_25_voxels_at_the_papers_spacing():
    mask = np.zeros((3, 7, 30), bool)
    mask[1, 1, :24] = mask[1, 5, :25] = True
    valid = Image(np.ones_like(mask), Grid.axial(mask.shape, (0.5, 0.43, 0.43)))
    assert postprocess(mask, valid, VesselSettings()).sum(axis=(0, 2)).tolist() == [0] * 5 + [25, 0]
