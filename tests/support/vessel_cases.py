"""Small simulated 4D scans and a model of them, made once for all tests."""

from dataclasses import replace
from functools import cache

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
