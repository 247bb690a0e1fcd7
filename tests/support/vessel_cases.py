"""Small simulated 4D scans and a model of them, made once for all tests."""

from dataclasses import replace
from functools import cache

import numpy as np

from neurovasc.image import Grid, Image, TimeSeries
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.prepare import prepare_scan
from neurovasc.vessels.training.samples import sample_scan
from neurovasc.vessels.training.train import train_on_samples

SMALL = PerfusionProtocol(shape=(36, 84, 96), centre=(0, 8, 4), motion_mm=1.0)
SETTINGS = VesselSettings(trees=10, sample_share=0.5)


def in_memory(series, change=lambda index, volume: volume):
    volumes = [change(index, series.load(index)) for index in range(series.count)]
    return replace(series, load=volumes.__getitem__)


@cache
def small_case(seed):
    case = simulate_vessels(seed, SMALL, findings=(), branches=60, peak_hu=350)
    return replace(case, series=in_memory(case.series))


@cache
def small_scan(seed):
    return prepare_scan(small_case(seed).series, [], small_case(seed).cavity)


@cache
def small_samples(seed):
    case = small_case(seed)
    return sample_scan(f"p{seed}", small_scan(seed), case.reference, case.region, SETTINGS)


@cache
def small_model():
    return train_on_samples([small_samples(seed) for seed in (1, 2, 3)], SETTINGS, []).model


def tube_phantom(times, late_s=0.0):
    """A skull with upright tubes, which owes nothing to the simulator. Its voxels are 2 mm.

    The carotids peak at 14 s, the lateral arteries at 15 and the veins at 20. With ``late_s`` the
    left lateral arteries peak that much later, at half strength. Returns the series, the cavity,
    and arrays of each voxel's tube by name and of its peak.
    """
    grid, rng = Grid.axial((20, 76, 62), 2.0), np.random.default_rng(0)
    x, y, z = np.moveaxis(grid.to_points(np.moveaxis(np.indices(grid.shape), 0, 3)), 3, 0)
    radius = np.sqrt((x / 54) ** 2 + (y / 68) ** 2 + (z / 60) ** 2)
    head = np.select([radius < 1, radius < 1.1], [40, 1000], -1000)
    tubes, (peaks, heights) = np.full(grid.shape, "", "U20"), np.zeros((2, *grid.shape))
    rows = [("sinus", 0, 56, 5, 20, 320)]
    for side, held in ((1, late_s), (-1, 0)):
        rows += [("carotid artery", 12 * side, -20, 2, 14, 300)]
        for at in (-12, 0, 12):
            rows += [("lateral artery", 42 * side, at, 2, 15 + held, 130 if held else 260)]
            rows += [("vein", 34 * side, at + 6, 2, 20, 280)]
    for name, across, along, width, peak, height in rows:
        inside = (np.hypot(x - across, y - along) < width) & (np.abs(z) < 16)
        tubes[inside], peaks[inside], heights[inside] = name, peak, height
    volumes = [
        head + heights * np.exp(-0.5 * ((time - peaks) / 3.5) ** 2) + rng.normal(0, 6, grid.shape)
        for time in times
    ]
    series = TimeSeries(grid, len(times), volumes.__getitem__, (1.0,) * len(times), tuple(times))
    return series, Image(radius < 1, grid), tubes, peaks
