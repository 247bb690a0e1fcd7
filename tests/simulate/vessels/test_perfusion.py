from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from support.vessel_cases import SMALL, small_case

from neurovasc.image import Grid
from neurovasc.io.mask import read_labels, read_mask
from neurovasc.io.scan import read_time_series
from neurovasc.simulate.head.model import make_head
from neurovasc.simulate.vessels.contrast import LateFlow, draw_bolus
from neurovasc.simulate.vessels.lumen import draw_lumen
from neurovasc.simulate.vessels.movement import move
from neurovasc.simulate.vessels.patients import simulate_vessels, write_vessel_cohort
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol, subvolumes
from neurovasc.simulate.vessels.tree import VesselTree, grow_tree
from neurovasc.tables.cohort import read_cohort


def test_a_tree_spans_the_sizes_and_a_clot_holds_up_what_lies_beyond():
    tree = grow_tree(make_head(3), np.random.default_rng(3), occlusion=True)
    assert 0.25 <= tree.radii.min() < 0.5 and 2.5 < tree.radii.max() <= 4
    assert np.all(tree.parents <= np.arange(len(tree.parents)))
    assert np.array_equal(tree.veins, tree.veins[tree.parents])
    assert (tree.strengths == 0).any() and not tree.veins[tree.late].any()
    assert abs(np.sign(tree.points[tree.late, 0]).mean()) > 0.9  # one hemisphere


def test_what_lies_beyond_a_clot_peaks_as_late_and_as_faintly_as_asked():
    protocol = replace(SMALL, shape=(16, 40, 130), centre=(0, 8, 22), noise=0, motion_mm=0)
    protocol = replace(protocol, times=tuple(range(50)), exposures=(100,) * 50)
    peaks = []
    for flow in (LateFlow(0, 1, 0), LateFlow(9, 0.4, 3)):
        case = simulate_vessels(3, protocol, ["occlusion"], branches=5, late_flow=flow)
        curve = np.array([volume.array[case.late.array].mean() for volume in case.series])
        peaks.append((curve.argmax(), np.ptp(curve)))
        true = np.median(case.time_to_peak.array[case.late.array])
        assert true == pytest.approx(curve.argmax(), abs=1)
    assert peaks[1][0] - peaks[0][0] == pytest.approx(9, abs=1)
    assert peaks[1][1] / peaks[0][1] == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("radius", [0.3, 1.0, 4.0])
def test_a_drawn_vessel_has_the_volume_of_its_capsule(radius):
    points, ones = np.linspace([-7, -5, -3], [7, 5, 3], 15), np.ones(15)
    none = ones > 1
    tree = VesselTree(
        points, radius * ones, np.r_[0, :14], ones, ones, none, points[:0], none, LateFlow()
    )
    grid = Grid.axial((30, 50, 50), (0.7, 0.5, 0.5))
    expected = np.pi * radius**2 * (np.linalg.norm(points[-1] - points[0]) + 4 / 3 * radius)
    assert draw_lumen(tree, grid).fraction.sum() * grid.voxel_volume == pytest.approx(
        expected, rel=0.03
    )


def test_boluses_are_shaped_like_the_real_ones(real_data):
    def shape(seconds, artery, vein):
        widths = [np.ptp(seconds[curve > curve.max() / 2]) for curve in (artery, vein)]
        return seconds[artery.argmax()], seconds[vein.argmax()] - seconds[artery.argmax()], *widths

    table = pd.read_csv(real_data / "vessels" / "isles2018_contrast_curves.csv")
    real = [shape(*rows.to_numpy()[:, 1:].T) for _, rows in table.groupby("case")]
    rng = np.random.default_rng(0)
    drawn = [shape(*vars(draw_bolus(rng)).values()) for _ in range(200)]
    np.testing.assert_allclose(np.median(drawn, axis=0), np.median(real, axis=0), rtol=0.3)


def test_noise_follows_the_exposure_and_is_independent_over_time():
    still = replace(SMALL, motion_mm=0, jaw_mm=0, air_noise=1)
    noisy, clean = (
        simulate_vessels(1, replace(still, noise=n), (), branches=5).series for n in (20, 0)
    )
    first, last = ((noisy.load(i) - clean.load(i))[clean.load(0) > -900] for i in (0, 18))
    assert first.std() == pytest.approx(20 * (100 / 200) ** 0.5, rel=0.05)
    assert last.std() == pytest.approx(20 * (100 / 75) ** 0.5, rel=0.05)
    assert abs(np.corrcoef(first, last)[0, 1]) < 0.03


def test_a_moved_head_stays_sharp_and_is_not_left_behind():
    def waves(shift):
        return (100 * np.sin(0.8 * (np.indices((16, 16, 16)).T + shift)).sum(axis=3).T).astype("f4")

    matrix, inner = np.eye(4), np.s_[3:-3, 3:-3, 3:-3]
    matrix[:3, 3] = shift = (0.5, -0.3, 1.4)
    sharp, smeared = (move(waves(0), matrix, s)[inner] - waves(shift)[inner] for s in (False, True))
    assert sharp.std() < 0.25 * smeared.std()
    matrix[:3, 3] = (30, 0, 0)
    for smeared in (False, True):
        np.testing.assert_allclose(move(waves(0), matrix, smeared)[3], waves(0)[-1], atol=1e-3)


def test_the_five_subvolumes_do_not_touch():
    labels = subvolumes(PerfusionProtocol().grid.with_spacing(1.5), np.eye(4)).array
    assert labels.max() == ndimage.label(labels, np.ones((3, 3, 3)))[1] == 5


def test_a_written_cohort_is_the_seeded_simulation(tmp_path):
    (row,) = read_cohort(write_vessel_cohort(tmp_path, 1, 0, SMALL)).to_dict("records")
    case, series = simulate_vessels(0, SMALL), read_time_series(row["scan"])
    assert series.exposures == case.series.exposures and series.grid.matches(case.series.grid)
    assert np.array_equal(series.load(9), case.series.load(9))
    inside = read_labels(row["region"]).array > 0
    assert np.array_equal(read_mask(row["reference"]).array, case.reference.array & inside)
    assert not np.array_equal(case.reference.array, small_case(1).reference.array)
