"""Arteries, veins and timing on a phantom of straight tubes, whose curves are closed forms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.vessel_cases import tube_phantom

from neurovasc.image import Grid, Image
from neurovasc.vessels.features.paper import cavity_distance
from neurovasc.vessels.flow.measure import ENDS_EARLY, STARTS_LATE, measure_flow
from neurovasc.vessels.flow.midline import find_midline
from neurovasc.vessels.flow.tree import Tree
from neurovasc.vessels.steps.prepare import prepare_scan

PAPER_TIMES = (*range(0, 28, 2), *range(31, 52, 5))


@cache
def flow_of(times=PAPER_TIMES, late_s=0.0, known=True):
    """The flow in the phantom's true mask, and for each voxel its tube and its true peak."""
    series, cavity, tubes, peaks = tube_phantom(times, late_s)
    scan = prepare_scan(series if known else replace(series, times=None), [], cavity)
    voxels, mask = np.argwhere(tubes != ""), tubes != ""
    curves = np.array([volume.array[mask] for volume in series])
    tree = Tree(series.grid, voxels, curves, scan.distance_at(voxels))
    return measure_flow(tree, scan), tubes[mask], peaks[mask] - times[0]


@pytest.mark.parametrize("late_s", [0.0, 5.0, 12.0])
def test_a_collateral_is_artery_even_when_it_peaks_with_the_veins(late_s):
    flow, tubes, peaks = flow_of(late_s=late_s)
    is_artery = np.char.endswith(tubes, "artery")
    assert np.array_equal(flow.kinds, np.where(is_artery, 1, 2))
    assert np.quantile(np.abs(flow.peaks - peaks), 0.95) < 0.7
    values = flow.values
    assert values["delay_difference_s"] == pytest.approx(late_s, abs=0.5)
    assert values["right_delay_s"] == pytest.approx(1, abs=0.5)
    assert values["artery_mm3"] == pytest.approx(8 * is_artery.sum())
    assert values["vein_mm3"] == pytest.approx(8 * (~is_artery).sum())
    assert values["left_artery_mm3"] == pytest.approx(values["artery_mm3"] / 2)
    assert not flow.notes


def test_the_curves_come_from_the_carotid_and_the_sinus():
    flow, _, _ = flow_of(late_s=12.0)
    assert flow.values["arterial_peak_s"] == pytest.approx(14, abs=0.3)
    assert flow.values["venous_peak_s"] == pytest.approx(20, abs=0.3)
    assert abs(flow.values["arterial_input_mm"][0]) == pytest.approx(12, abs=3)
    assert flow.values["venous_output_mm"][:2] == pytest.approx([0, 56], abs=5)
    assert flow.curves["time_s"].tolist() == list(PAPER_TIMES)
    assert flow.curves["artery_hu"].iloc[[0, 7]].tolist() == pytest.approx([40, 340], abs=12)


def test_streaks_over_a_carotid_are_neither_the_input_nor_a_late_start():
    series, cavity, tubes, _ = tube_phantom(PAPER_TIMES)
    mask, curves = tubes != "", np.array([volume.array[tubes != ""] for volume in series])
    scan, voxels = prepare_scan(series, [], cavity), np.argwhere(mask)
    left_carotid = (tubes[mask] == "carotid artery") & (series.grid.to_points(voxels)[:, 0] > 0)
    curves[np.ix_([0, 1, 7], left_carotid)] += 150
    flow = measure_flow(Tree(series.grid, voxels, curves, scan.distance_at(voxels)), scan)
    assert flow.covered and flow.curves["artery_hu"][0] == pytest.approx(40, abs=12)


def test_without_times_nothing_is_called_seconds():
    flow, _, peaks = flow_of(tuple(range(0, 44, 2)), 6.0, known=False)
    assert np.median(flow.peaks / peaks) == pytest.approx(0.5, abs=0.02)
    assert flow.values["delay_difference_time_points"] == pytest.approx(3, abs=0.3)
    assert {value for name, value in flow.values.items() if name.endswith("_s")} == {None}
    assert flow.curves["time_s"].isna().all() and "time points" in flow.notes[0]


def test_time_points_minutes_later_change_no_peak():
    flow, _, peaks = flow_of((*PAPER_TIMES, 170, 350))
    assert np.quantile(np.abs(flow.peaks - peaks), 0.95) < 0.7
    assert flow.covered and flow.curves["vein_hu"].notna().sum() == 21


@pytest.mark.parametrize(
    ("first", "last", "note"),
    [(0, 14, ENDS_EARLY), (0, 18, ENDS_EARLY), (10, 50, STARTS_LATE), (12, 50, STARTS_LATE)],
)
def test_a_scan_that_misses_part_of_the_passage_gives_no_volume_or_delay(first, last, note):
    flow, _, _ = flow_of(tuple(range(first, last + 1, 2)))
    assert note in flow.notes and not flow.covered
    assert {v for name, v in flow.values.items() if "mm3" in name or "delay" in name} == {None}


@pytest.mark.parametrize(("first", "last"), [(0, 26), (6, 50)])
def test_a_scan_that_just_covers_the_passage_is_measured(first, last):
    flow, whole = flow_of(tuple(range(first, last + 1, 2)))[0], flow_of(late_s=0.0)[0]
    assert flow.values["vein_mm3"] == whole.values["vein_mm3"] and not flow.notes


@pytest.mark.parametrize("seed", range(3))
def test_the_midline_follows_a_turned_head_and_needs_both_sides(seed):
    rng, grid = np.random.default_rng(seed), Grid.axial((40, 50, 44), 4.0)
    turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (15, 10, 30), degrees=True)
    centre, points = (
        rng.uniform(-8, 8, 3),
        grid.to_points(np.moveaxis(np.indices(grid.shape), 0, 3)),
    )
    x, y, z = np.moveaxis((points - centre) @ turn.as_matrix(), 3, 0)
    cavity = Image(((x / 60) ** 2 + (y / 80) ** 2 + (z / 65) ** 2 < 1) & (z > -25), grid)
    midline = find_midline(cavity_distance(cavity, grid))
    assert midline.normal @ turn.apply([1, 0, 0]) > np.cos(np.radians(3))
    assert abs(midline.to_left(centre)) < 1.5
    half = cavity.crop((slice(None), slice(None), slice(18, None)))
    assert find_midline(cavity_distance(half, half.grid)) is None
