import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from support.poses import pose

from neurovasc.errors import RefusedError
from neurovasc.icac.settings import PAPER, SEARCH
from neurovasc.icac.steps.align import (
    Alignment,
    align_scan,
    crop_scan,
    find_problem,
    judge_alignment,
)
from neurovasc.image import PADDING, Grid, Image, transform_points
from neurovasc.io.scan import read_scan
from neurovasc.simulate.head.anatomy import MEAN_CAROTID
from neurovasc.simulate.head.model import make_head, reference_image
from neurovasc.simulate.scanner import Protocol, add_noise, blur

LANDMARKS = np.vstack([MEAN_CAROTID, MEAN_CAROTID * [-1, 1, 1]])


@pytest.fixture(scope="module")
def reference():
    return reference_image()


def scan_of(truth, size=(70, 120, 120), middle=(0, 5, -3), seed=None, thickness=1.5):
    grid = Grid.axial(np.divide(size, 1.5).astype(int), 1.5, transform_points(truth, middle))
    image = make_head(seed).render(grid, np.linalg.inv(truth))
    protocol = Protocol(pixel=1.5, thickness=thickness)
    return add_noise(blur(image, protocol), protocol, np.random.default_rng(0))


def error(alignment, points):
    return np.linalg.norm(transform_points(alignment.transform, LANDMARKS) - points, axis=1).mean()


@pytest.mark.parametrize(
    ("truth", "size", "thickness"),
    [
        (pose((20, -8, 12), (300, -200, 1500), (1.08, 0.95, 1)), (70, 120, 120), 1.5),
        (pose((-25, 10, -15), (40, 0, -30)), (280, 240, 220), 5),
        (pose((10, 15, 70)), (120, 230, 230), 3),
    ],
    ids=["zoomed", "whole, in thick slices", "on its side"],
)
def test_known_transforms_are_recovered(reference, truth, size, thickness):
    found = align_scan(scan_of(truth, size, thickness=thickness), reference)
    assert error(found, transform_points(truth, LANDMARKS)) < 1


@pytest.mark.parametrize("seed", range(3))
def test_other_heads_land_on_their_carotids(reference, seed):
    truth = pose(*np.random.default_rng(seed).uniform(-20, 20, (2, 3)))
    own = np.vstack([carotid.landmarks for carotid in make_head(seed).carotids.values()])
    assert (
        error(align_scan(scan_of(truth, seed=seed), reference), transform_points(truth, own)) < 3.5
    )


def test_array_order_and_threads_change_nothing(reference):
    scan = scan_of(pose((5, 5, 5)), seed=7)
    grid = Grid(scan.grid.shape[::-1], scan.grid.affine[:, [2, 1, 0, 3]])
    turned = Image(scan.array.T, grid).crop(np.s_[::-1, :, ::-1])
    first = align_scan(scan, reference).transform
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads + 1)
    try:
        assert np.array_equal(align_scan(scan, reference).transform, first)
        assert sitk.ProcessObject.GetGlobalDefaultNumberOfThreads() == threads + 1
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    assert np.allclose(align_scan(turned, reference).transform, first, atol=1e-3)
    assert not np.allclose(
        align_scan(scan, reference, SEARCH.model_copy(update={"iterations": 0})).transform, first
    )


def test_the_papers_recipe_aligns_a_scan_that_starts_close(reference):
    truth = pose((4, 0, -3), (100, 50, 0))
    found = align_scan(scan_of(truth, middle=(3, 2, 0)), reference, PAPER.alignment)
    assert error(found, transform_points(truth, LANDMARKS)) < 1


@pytest.mark.parametrize(
    ("size", "middle", "reason"),
    [
        ((50, 200, 160), (0, 20, 60), "No skull base"),
        ((50, 200, 160), (0, 0, -85), "No skull base"),
        ((60, 200, 160), (0, 20, 25), "ends within the course"),
        ((2, 200, 160), (0, 20, 0), "skull base"),
        ((30, 30, 30), (0, 30, 50), "no bone"),
    ],
    ids=["vault", "neck", "cut through the siphon", "one slice", "brain"],
)
def test_a_scan_without_both_carotids_is_refused(reference, size, middle, reason):
    with pytest.raises(RefusedError, match=reason):
        align_scan(scan_of(np.eye(4), size, middle, seed=1), reference)


def test_the_score_rejects_a_miss_that_the_papers_check_passes(reference):
    scan = scan_of(np.eye(4), seed=2)
    right, wrong = (judge_alignment(scan, reference, pose(shift=(0, y, 0))) for y in (0, 8))
    assert wrong.score < SEARCH.min_score < right.score
    assert right.error_hu < wrong.error_hu < 300


def test_the_papers_rule_refuses_by_the_error_alone(reference):
    scan = scan_of(np.eye(4), seed=2)
    fits = {error: Alignment(np.eye(4), error, score=0.0) for error in (299, 301)}
    assert find_problem(scan, fits[299], PAPER.alignment) is None
    assert "paper's rule allows 300" in find_problem(scan, fits[301], PAPER.alignment)
    assert find_problem(scan, Alignment(np.eye(4), 301, score=0.5), SEARCH) is None


def test_cropping_keeps_positions_and_does_not_alias():
    grid = Grid.axial((40, 120, 120), (1, 0.25, 0.25))
    x = grid.to_points(np.moveaxis(np.indices(grid.shape), 0, -1))[..., 0]
    stripes = 500 * (-1) ** np.arange(120)
    crop = Grid.axial((4, 4, 60), 1.0, (0.125, 0, 0))
    seen = crop_scan(Image(10 * x + stripes, grid), Alignment(pose(shift=(2, 0, 0)), 0, 1), crop)
    wanted = crop.to_points([(0, 0, k) for k in range(60)])[:, 0] + 2
    assert np.allclose(seen.array[0, 0, abs(wanted) < 12], 10 * wanted[abs(wanted) < 12], atol=1)
    assert (seen.array[0, 0, abs(wanted) > 16] == PADDING).all()


@pytest.mark.parametrize("name", ["visible_human_male", "visible_human_female", "pcir_77654033"])
def test_real_heads_land_on_their_labelled_carotids(reference, real_data, name):
    labels = pd.read_csv(real_data / "heads" / "carotid_centrelines.csv")
    own = labels[labels["head"] == name].sort_values(["side", "order"])[["x_mm", "y_mm", "z_mm"]]
    found = align_scan(read_scan(real_data / "heads" / f"{name}.zip"), reference)
    assert error(found, own.to_numpy()) < 3
