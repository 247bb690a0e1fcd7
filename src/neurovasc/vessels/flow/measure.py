"""Arteries and veins, time to peak, the reference curves, and left against right, for one scan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.vessels.flow.coverage import ends_early, starts_late
from neurovasc.vessels.flow.kinds import ARTERY, VEIN, label_kinds
from neurovasc.vessels.flow.midline import Midline, find_midline
from neurovasc.vessels.flow.timing import Curve, brightest_curve, first_and_last_curves, fit_peaks
from neurovasc.vessels.flow.tree import Tree
from neurovasc.vessels.steps.prepare import PreparedScan
from neurovasc.vessels.steps.temporal import MIN_TIME_POINTS, exposure_weights

#: A hemisphere's delay is that of its arteries further than this from the midline. Those nearer,
#: the carotid and the anterior and posterior cerebral arteries, would outnumber the collaterals.
LATERAL_MM = 20.0
#: Less artery than this has no median worth giving.
_LEAST_MM3 = 20.0
_PAUSE_S = 20.0

_VOLUMES = ("artery_mm3", "vein_mm3", "left_artery_mm3", "right_artery_mm3")
_DELAYS = ("left_delay", "right_delay", "delay_difference")
_CURVES = ("arterial_peak", "venous_peak")
_PLACES = ("arterial_input_mm", "venous_output_mm")

STARTS_LATE = (
    "The scan starts after the contrast has reached the arteries, so some of them are missing from "
    "the mask, and early veins may be labelled artery. No volume or delay is given. Give the whole "
    "acquisition, from before the contrast arrives."
)
ENDS_EARLY = (
    "The scan ends before the veins have peaked, so the mask may lack veins, and "
    "collaterals, which peak as late. No volume or delay is given. Give the whole acquisition."
)
_NO_VEIN = (
    "No vessel peaks clearly later than the arteries, so there is no venous curve. Check that a "
    "large vein is in view, and that the time points are only a few seconds apart."
)
_ONE_SIDED = (
    "The two hemispheres are not in view alike, so left and right are not compared, and "
    "collaterals may be labelled vein."
)
_BARE_SIDE = (
    "A hemisphere shows too little artery away from the midline to give it a delay. Its arteries "
    "may not fill at all, or be too thin for these slices."
)
_NO_TIMES = (
    "The scan's times are not recorded, so times and delays are in time points, not seconds."
)


@dataclass(frozen=True, eq=False)
class Flow:
    """What the curves say of a :class:`Tree`."""

    #: For each of its voxels: ``ARTERY`` or ``VEIN``, and the time to peak, or 0 if the peak does
    #: not lie inside the scan.
    kinds: np.ndarray
    peaks: np.ndarray
    #: Entries of ``result.json``, None where the scan does not show them.
    values: dict[str, Any]
    #: The table of ``curves.csv``.
    curves: pd.DataFrame
    notes: tuple[str, ...] = ()
    #: Whether the scan covers the whole passage of the contrast.
    covered: bool = True


def measure_flow(tree: Tree, scan: PreparedScan) -> Flow:
    """Time and label the vessel voxels of ``scan``, and sum them up."""
    series = scan.series
    # An export may stamp several time points with one time, which is then of no use.
    in_seconds = series.times is not None and bool(np.all(np.diff(series.times) > 0))
    unit = "s" if in_seconds else "time_points"
    times = np.array(series.times if in_seconds else range(series.count), float)
    times -= times[0]
    # The entries in seconds are columns of a cohort's table, so they are there even when empty.
    timed = [f"{name}_{each}" for each in ("s", unit) for name in (*_DELAYS, *_CURVES)]
    values: dict[str, Any] = dict.fromkeys([*_VOLUMES, *timed, *_PLACES])
    table = pd.DataFrame({"time_point": np.arange(series.count)})
    table = table.assign(time_s=times if in_seconds else np.nan, artery_hu=np.nan, vein_hu=np.nan)
    if not len(tree.voxels):
        values |= dict.fromkeys(_VOLUMES, 0.0)
        return Flow(np.zeros(0, np.uint8), np.zeros(0), values, table)

    # Some protocols add time points minutes later, which say nothing of the first passage.
    pauses = np.flatnonzero(np.diff(times) > _PAUSE_S) + 1
    passage = slice(min(pauses[pauses >= MIN_TIME_POINTS], default=len(times)))
    all_curves, weights = tree.curves, exposure_weights(series)[passage]
    tree, times = replace(tree, curves=all_curves[passage]), times[passage]

    artery, vein = first_and_last_curves(tree, times)
    references = [artery, vein] if vein else [artery]
    peaks, heights = fit_peaks(tree, references, weights / weights.sum())
    # The brightest late vessel is a vein unless none is in view. Veins come about half the
    # bolus's width after the arteries, and a collateral may come much later.
    transit = vein.peak_time - artery.peak_time if vein else np.inf
    transit = np.clip(transit, 0.2 * artery.width, 1.3 * artery.width)
    midline = find_midline(scan.distance)
    kinds = label_kinds(tree, (peaks - artery.peak_time) / transit, heights, midline)
    vein = brightest_curve(tree, times, kinds == VEIN)

    cavity_mm3 = np.count_nonzero(scan.distance.array < 0) * scan.distance.grid.voxel_volume
    vessel_share = tree.inside.sum() * tree.grid.voxel_volume / cavity_mm3
    late = starts_late(scan, artery, vein, vessel_share)
    early = ends_early(scan, artery, vein, peaks[tree.inside])
    covered = not (late or early)
    if covered:
        values |= _volumes(tree, kinds, midline)
    if covered and midline:
        delays = _delays(tree, kinds, peaks - artery.peak_time, midline)
        values |= {f"{name}_{unit}": delay for name, delay in zip(_DELAYS, delays, strict=True)}
    named = zip((artery, vein), ("artery_hu", "vein_hu"), _CURVES, _PLACES, strict=True)
    for curve, column, peak, place in named:
        if curve:
            table[column] = all_curves[:, curve.voxels].mean(axis=1).round(1)
            values[place] = curve.point.round(1).tolist()
            values[f"{peak}_{unit}"] = _peak_in_scan(curve)
    notes = {
        STARTS_LATE: late,
        ENDS_EARLY: early,
        _NO_VEIN: covered and not vein,
        _ONE_SIDED: not midline,
        _BARE_SIDE: covered and midline and values[f"delay_difference_{unit}"] is None,
        _NO_TIMES: not in_seconds,
    }
    said = tuple(note for note, holds in notes.items() if holds)
    peaks = np.where((peaks > 0) & (peaks < times[-1]), peaks, 0)
    return Flow(kinds, peaks, values, table, said, covered)


def _volumes(tree: Tree, kinds: np.ndarray, midline: Midline | None) -> dict[str, float]:
    """Cubic millimetres inside the cavity."""
    arteries = tree.inside & (kinds == ARTERY)
    parts = [arteries, tree.inside & (kinds == VEIN)]
    if midline:
        left = midline.to_left(tree.points) > 0
        parts += [arteries & left, arteries & ~left]
    volumes = [int(part.sum()) * tree.grid.voxel_volume for part in parts]
    return dict(zip(_VOLUMES, volumes, strict=False))


def _delays(
    tree: Tree, kinds: np.ndarray, delays: np.ndarray, midline: Midline
) -> tuple[float | None, float | None, float | None]:
    """The median delay of the lateral arteries: left, right, and left minus right."""
    arteries, to_left = tree.inside & (kinds == ARTERY), midline.to_left(tree.points)

    def median(side: np.ndarray) -> float | None:
        enough = side.sum() * tree.grid.voxel_volume >= _LEAST_MM3
        return round(float(np.median(delays[side])), 1) + 0.0 if enough else None

    left, right = (median(arteries & (sign * to_left > LATERAL_MM)) for sign in (1, -1))
    return left, right, None if left is None or right is None else round(left - right, 1)


def _peak_in_scan(curve: Curve) -> float | None:
    return round(curve.peak_time, 1) if 0 < curve.hu.argmax() < len(curve.hu) - 1 else None
