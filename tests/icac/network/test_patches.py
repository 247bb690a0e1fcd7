import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovasc.icac.network.patches import Sample, apply_in_patches, draw_batch, input_channels
from neurovasc.icac.network.settings import NetworkSettings, TrainingSettings
from neurovasc.icac.settings import PAPER, CropSettings


def sizes(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


@given(sizes(1, 14), sizes(2, 9), st.integers(0, 3))
def test_splitting_and_joining_gives_the_input_back(shape, size, margin):
    inputs = np.random.default_rng(0).random((*np.add(shape, 2 * margin), 1), "float32")
    inner = (slice(margin, -margin or None),) * 3
    patch = np.add(size, 2 * margin)
    joined = apply_in_patches(lambda x: x[:, *inner, 0], inputs, patch, margin)
    np.testing.assert_array_equal(joined, inputs[*inner, 0])


@pytest.mark.parametrize("share", [0, 1])
def test_labels_lie_under_the_middle_of_their_patch(share):
    labels = np.zeros((9, 20, 20))
    labels[1, 18, 7] = 1
    ramp = np.linspace(-800, 1500, labels.size).reshape(labels.shape)
    axes = [np.arange(n + 36) for n in labels.shape]
    sample = Sample(np.pad(ramp, 18), labels, ramp, labels, np.argwhere(labels), axes)
    training = TrainingSettings(patch=(42, 42, 42), batch=8, calcium_share=share)
    batch = draw_batch([sample], NetworkSettings(), training, np.random.default_rng(0))
    middle = batch.inputs[:, 18:-18, 18:-18, 18:-18]
    np.testing.assert_allclose(middle, input_channels(batch.mask), atol=1e-6)
    assert batch.labels.any(axis=(1, 2, 3)).all() == share


@pytest.mark.parametrize("margin", [0, 3])
def test_both_halves_of_a_mirrored_crop_look_like_the_left(margin):
    crop = CropSettings(shape=(4, 8, 16), spacing=0.7, centre=(0, 4, -2), mirror=True)
    grid = crop.grid(margin)
    x, y, z = np.moveaxis(grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    left, right = crop.views(x)
    np.testing.assert_allclose(left, -right, atol=1e-9)
    for axis, line in zip(crop.axes(margin), (z[:, 0, 0], y[0, :, 0], left[0, 0]), strict=True):
        np.testing.assert_allclose(axis, line)
    if not margin:
        np.testing.assert_array_equal(crop.join([left, right]), x)


def test_a_patch_that_the_network_cannot_halve_twice_is_rejected():
    with pytest.raises(ValueError, match="must fit the network"):
        PAPER.with_training(patch=(96, 178, 178))
