import numpy as np
from skimage.measure import block_reduce
from support.poses import pose

from neurovasc.image import PADDING, Grid, Image, transform_points
from neurovasc.registration.elastix import register_affine
from neurovasc.registration.pyramid import shrink
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import make_head

GRID = Grid.axial((32, 48, 48), 2.0, (0, 5, -5))


def test_shrinking_is_a_block_mean_that_stays_in_place():
    array = np.random.default_rng(0).uniform(-1000, 1000, (6, 12, 12)).astype(np.float32)
    image = Image(array, Grid.axial(array.shape, (1, 0.5, 0.5), (4, 5, 6)))
    small = shrink(image, 2.0)
    assert np.allclose(small.array, block_reduce(array, (2, 4, 4), np.mean), atol=0.01)
    assert small.grid.matches(image.grid.with_spacing(2.0))


def test_padding_enters_no_mean():
    array = np.full((2, 2, 4), 40, np.int16)
    array[0, 0] = array[:, :, 3] = PADDING
    assert shrink(Image(array, Grid.axial(array.shape, 1)), 2).array.tolist() == [[[40, PADDING]]]


def test_elastix_recovers_a_known_affine_silently(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    head, truth = make_head(), pose((3, -2, 4), (3, -2, 2), 1.03)
    moving = head.render(GRID, np.linalg.inv(truth))
    found = register_affine(head.render(GRID), moving, 100, {"NumberOfResolutions": 2})
    assert np.abs(transform_points(found - truth, MEAN_CAROTID)).max() < 0.5
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_elastix_gives_nothing_for_images_that_do_not_meet():
    image = make_head().render(GRID)
    far = Image(image.array, Grid(GRID.shape, pose(shift=(500, 0, 0)) @ GRID.affine))
    assert register_affine(image, far, 5, {"AutomaticTransformInitialization": "false"}) is None
