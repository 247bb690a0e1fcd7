import numpy as np
import pytest
from support.poses import pose

from neurovasc.errors import InputError, RefusedError
from neurovasc.image import Grid, Image
from neurovasc.metrics.overlap import dice
from neurovasc.simulate.head.model import make_atlases, make_head
from neurovasc.vessels.steps.cavity import CavitySettings, find_cavity, trace_cavity

HEAD = make_head(11)
POSE = pose((14, -6, 10))
WHOLE = Grid.axial((90, 116, 96), 2.0, (0, 20, 25))


@pytest.fixture(scope="module")
def atlases():
    return make_atlases(2)


def overlap(mask):
    return dice(HEAD.cavity(mask.grid, POSE).array, mask.array)


def test_the_contour_improves_on_the_fused_labels(atlases):
    steps = trace_cavity(HEAD.render(WHOLE, POSE), atlases)
    assert overlap(steps.cavity) > 0.985
    assert overlap(steps.cavity) > overlap(steps.votes.with_array(steps.votes.array > 0.5))


def test_a_slab_with_contrast_is_filled_to_its_faces(atlases):
    image, cavity = HEAD.render_with_cavity(Grid.axial((8, 230, 200), (5, 1, 1), (0, 20, 30)), POSE)
    vessels = (np.indices(image.grid.shape)[1:] % 25 < 4).all(axis=0) & cavity.array
    found = find_cavity(image.with_array(image.array + 300 * vessels), atlases)
    truth = HEAD.cavity(found.grid, POSE).array
    assert min(dice(truth[k], found.array[k]) for k in (0, 10, -1)) > 0.96


def test_atlases_may_lie_anywhere(atlases):
    places = pose((8, 0, 0), (250, 200, 1500)), pose((-8, 0, 5), (-40, 0, 0))
    moved = [
        tuple(Image(i.array, Grid(i.grid.shape, place @ i.grid.affine)) for i in atlas)
        for atlas, place in zip(atlases, places, strict=True)
    ]
    steps = trace_cavity(HEAD.render(WHOLE, POSE), moved, CavitySettings(iterations=0))
    assert overlap(steps.votes.with_array(steps.votes.array > 0.5)) > 0.96


@pytest.mark.parametrize("height", [-150, 400], ids=["neck", "air"])
def test_a_scan_without_a_cranium_is_refused(atlases, height):
    with pytest.raises(RefusedError, match="Give a CT"):
        find_cavity(HEAD.render(Grid.axial((20, 100, 100), 2.0, (0, 30, height))), atlases)


def test_an_empty_atlas_is_named_as_the_cause(atlases):
    head, mask = atlases[0]
    with pytest.raises(InputError, match="empty cavity mask"):
        find_cavity(head, [(head, mask.with_array(np.zeros_like(mask.array)))])
