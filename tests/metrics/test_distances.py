import numpy as np
import pytest
from support.brute_force import brute_distances, random_mask

from neurovasc.metrics.distances import Distances, Surface, combine_distances


def measure_distances(first, second, spacing):
    return Surface(first, spacing).distances(Surface(second, spacing))


@pytest.mark.parametrize("seed", range(4))
def test_distances_equal_brute_force_on_random_anisotropic_masks(seed):
    rng = np.random.default_rng(seed)
    for first_share in (0, 0.02, 0.3, 0.8, 1):
        for second_share in (0, 0.02, 0.3, 0.8, 1):
            shape, spacing = rng.integers(1, 13, 3), rng.uniform(0.2, 5, 3)
            first = random_mask(rng, shape, first_share)
            second = random_mask(rng, shape, second_share)
            np.testing.assert_allclose(
                measure_distances(first, second, spacing),
                brute_distances(first, second, spacing),
                atol=1e-12,
            )


def test_two_voxels_are_as_far_apart_as_pythagoras_says():
    first, second = np.zeros((2, 4, 5, 6), np.uint8)
    first[0, 0, 0] = second[1, 2, 0] = 255
    assert measure_distances(first, second, (3, 2, 7)) == pytest.approx([5] * 4)


def test_views_in_another_memory_order_give_the_same():
    rng = np.random.default_rng(0)
    first, second = (random_mask(rng, (7, 9, 11), 0.3) for _ in range(2))
    assert measure_distances(first.T[::-1], second.T[::-1], (3, 2, 1)) == pytest.approx(
        measure_distances(first, second, (1, 2, 3))
    )


def test_shapes_that_differ_are_not_broadcast():
    with pytest.raises(ValueError, match="one grid"):
        measure_distances(np.ones((1, 4, 4)), np.ones((4, 4, 4)), (1, 1, 1))


def test_subvolumes_combine_by_maximum_and_cmd_by_mean():
    parts = [Distances(1, 5, 3, 2), Distances(4, 2, 1, 6)]
    assert combine_distances(parts) == (4, 5, 3, 4)
    assert np.isnan(combine_distances([*parts, Distances()])).all()
