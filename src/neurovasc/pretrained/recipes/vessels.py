"""Train the shipped vessel model: ``python -m neurovasc.pretrained.recipes.vessels -o MODEL``.

It learns from simulated patients alone, under far more varied protocols than any hospital has.
Each scan is a piece of a head, since variety teaches more than size does.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from neurovasc.errors import InputError
from neurovasc.parallel import parallel_map, require_all
from neurovasc.simulate.head.model import make_atlases
from neurovasc.simulate.vessels.contrast import LateFlow
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import (
    PAPER_EXPOSURES,
    PAPER_TIMES,
    PerfusionProtocol,
    VesselPatient,
)
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import find_candidates
from neurovasc.vessels.steps.prepare import PreparedScan, prepare_scan
from neurovasc.vessels.training.samples import ScanSamples, sample_scan
from neurovasc.vessels.training.train import RESEARCH_ONLY, train_on_samples

SETTINGS = VesselSettings(
    candidate_noise=1.6,
    bolus_features=True,
    territory_features=True,
    trees=32,
    leaf_samples=8,
    split_features=7,
    tree_samples=200_000,
    relative_features=True,
    sampling="candidates",
    folds=2,
    fold_trees=12,
    miss_cost=2.5,
    thick_mm=2.0,
    thick_miss_cost=1.25,
    sure_outside=0.7,
    filling_iterations=0,
    thickest_mm=5.0,
    max_across_mm=1.5,
)
SCANS, SAMPLES_PER_SCAN, ATLASES = 320, 6000, 3
#: A missed voxel of a vessel that fills late counts as this many others. A faint collateral looks
#: much like a vein too thin to count, and it is better to take both than to lose both.
LATE_WEIGHT = 12
# The operating point is chosen on this many candidates of each scan.
_CANDIDATES_PER_SCAN = 6000
#: Where the pieces lie, in turn. Left to chance, few would show a territory that fills late, a
#: jaw that moves, or the streaks of a clip and a coil.
PLACES = (*["anywhere", "territory"] * 3, "jaw", "metal")
#: Patients' seeds start here, far from those of simulated cohorts and of the benchmarks.
FIRST_SEED = 2**32

LIMITS = [
    RESEARCH_ONLY,
    "The model was trained on simulated scans alone, and has never seen a real 4D CT.",
    "It has not been compared with clinical annotations.",
    "Vessels thinner than a voxel are missed. In thick slices that is most of them.",
    "Faint vessels that fill late are sought out, so thin ones are drawn a little too wide. Under "
    "a weak bolus the thinnest collaterals are still missed.",
    "Collaterals are told from veins by comparing the hemispheres. Near the midline, or if both "
    "sides are occluded, they are likely to be labelled vein. So is part of those that peak "
    "together with the veins beside them.",
    "A vessel's width is judged against the brightest vessels in view. In thick slices that hold "
    "no large vessel, the mask is too wide.",
    "Tissue that enhances strongly, such as a tumour, can be taken for vessel. So can part of a "
    "coil and its streaks.",
]


def draw_protocol(rng: np.random.Generator, thickness: float | None = None) -> PerfusionProtocol:
    """A random voxel size, schedule, dose, kernel and motion. The caller sets the field of view."""
    thickness = thickness or float(
        rng.choice(
            [rng.uniform(0.4, 0.8), rng.uniform(0.8, 1.5), rng.uniform(1.5, 5), 5],
            p=(0.4, 0.23, 0.23, 0.14),
        )
    )
    fine = rng.random() < (0.7 if thickness < 0.8 else 0.5)
    pixel = rng.uniform(0.36, 0.6) if fine else rng.uniform(0.6, 1.1)
    times: tuple[float, ...] = PAPER_TIMES
    exposures: tuple[float, ...] = PAPER_EXPOSURES
    if rng.random() < 0.5:
        count = int(rng.integers(18, 90 if thickness > 1.5 else 36))
        times = tuple(np.linspace(0, rng.uniform(40, 70), count))
        exposures = (100.0,) * count
    return PerfusionProtocol(
        pixel=pixel,
        thickness=thickness,
        kernel=("soft", "medium", "sharp", None)[rng.choice(4, p=(0.45, 0.25, 0.08, 0.22))],
        smoothing=max(rng.uniform(-0.4, 0.5), 0),
        times=times,
        exposures=exposures,
        noise=rng.uniform(5, 36) / max(thickness / 0.7, 1) ** 0.4,
        air_noise=rng.uniform(0.4, 1),
        motion_mm=0.0 if rng.random() < 0.2 else rng.lognormal(0, 0.8),
        jaw_mm=rng.uniform(0, 4),
        tremor_mm=rng.uniform(0, 1.2) if rng.random() < 0.3 else 0.0,
        smeared=bool(rng.random() < 0.5),
    )


def simulate_samples(
    variants: Sequence[VesselSettings], seed: int, place: str = "anywhere"
) -> list[ScanSamples]:
    """One piece of one patient, sampled under each of the settings; none if it is refused.

    ``place`` is one of ``PLACES``.
    """
    rng = np.random.default_rng([seed, 5])
    protocol = draw_protocol(rng)
    side = min(round(190 / protocol.pixel), 250 if protocol.layers > 1 else 200)
    slices = round((52 if protocol.layers > 1 else 44) / protocol.layers)
    # How far, in mm, the piece can lie off centre and still be inside the head.
    free = max(0, 170 - side * protocol.pixel) / 2
    centre = (
        rng.uniform(-free, free) * 0.8,
        18 + rng.uniform(-free, free) * 1.1,
        rng.triangular(-50, 5, 95),
    )
    findings: tuple[str, ...] | None = None
    if place == "metal":
        side, centre, findings = min(side, round(85 / protocol.pixel)), (0, 8, 12), ("clip", "coil")
    elif place == "jaw":
        centre = (centre[0], centre[1] / 2 - 30, rng.uniform(-48, -5))
        protocol = replace(protocol, jaw_mm=rng.uniform(2, 9))
    elif place == "territory":
        centre, findings = (centre[0], centre[1], rng.triangular(-5, 25, 80)), ("occlusion",)
    delay = rng.uniform(2, 15)
    late_flow = LateFlow(delay, rng.uniform(0.33, 0.85), delay * rng.uniform(0, 0.45))
    protocol = replace(protocol, shape=(slices, side, side), centre=centre)
    case = simulate_vessels(
        seed,
        protocol,
        findings,
        branches=int(rng.integers(10, 350)),
        calibre=rng.uniform(0.9, 1.6),
        peak_hu=rng.uniform(140, 580),
        vein_share=float(np.clip(rng.lognormal(0, 0.32), 0.45, 2.4)),
        late_flow=late_flow,
        territory_mm=rng.uniform(25, 65) if place == "territory" and rng.random() < 0.7 else 0,
        misplace_mm=rng.choice([0, 5, 15], p=(0.45, 0.25, 0.3)),
        hollow=1.0 if rng.random() < 0.7 else rng.uniform(0, 0.6),
    )
    try:
        scan = prepare_scan(replace(case.series, load=cache(case.series.load)), [], case.cavity)
        # A found cavity is a little off, and a whole scan has another threshold than a piece.
        distance = scan.distance.array + np.float32(rng.normal(0, 1.2))
        scan = replace(scan, distance=scan.distance.with_array(distance))
        vessels = max(int(np.count_nonzero(case.reference.array)), 1)
        varied = {
            "candidate_sd": rng.uniform(0.6, 1.5),
            "sample_share": SAMPLES_PER_SCAN / 2 / vessels,
        }
        return [_sample(case, scan, each.model_copy(update=varied), seed) for each in variants]
    except InputError:
        return []


def _sample(
    case: VesselPatient, scan: PreparedScan, settings: VesselSettings, seed: int
) -> ScanSamples:
    """The usual samples, and more of the vessels that fill late, so that missing one costs more."""
    found, region = find_candidates(scan, settings), scan.images.valid
    usual = sample_scan(
        f"seed{seed}", scan, case.reference, region, settings, seed, _CANDIDATES_PER_SCAN, found
    )
    candidates = found.mask()
    late = np.random.default_rng(seed).permutation(np.flatnonzero(case.late.array & candidates))
    count = round((LATE_WEIGHT - 1) * len(late) * len(usual.labels) / candidates.sum())
    drawn = np.resize(late, min(count, SAMPLES_PER_SCAN))
    chosen = np.zeros(candidates.shape, bool)
    chosen.ravel()[drawn] = True
    more = found.features(chosen)[np.searchsorted(np.unique(drawn), drawn)]
    features, labels = np.r_[usual.features, more], np.r_[usual.labels, np.ones(len(more), bool)]
    return replace(usual, features=features, labels=labels)


def train_shipped(seed: int = 0, scans: int = SCANS) -> VesselModel:
    """Simulate the patients and train the forest."""
    first = FIRST_SEED + seed * 100_000
    seeds = range(first, first + scans)

    def sample(patient: int) -> list[ScanSamples]:
        return simulate_samples([SETTINGS], patient, PLACES[patient % len(PLACES)])

    pieces = require_all(parallel_map(sample, seeds, memory_gb=1, label="Scans"))
    samples = [scan for piece in pieces for scan in piece]
    model = train_on_samples(samples, SETTINGS, make_atlases(ATLASES), seed=seed).model
    data = (
        f"Pieces of {len(samples)} simulated patients under random protocols: pixels of 0.36 to "
        "1.1 mm, slices of 0.4 to 5 mm, 18 to 89 time points. No real image or vessel tree."
    )
    command = f"python -m neurovasc.pretrained.recipes.vessels --seed {seed} --scans {scans}"
    card = {"training_data": data, "command": command, "limits": LIMITS}
    return replace(model, facts=model.facts | card)


def main(arguments: Sequence[str] | None = None) -> None:
    """Train, and write the model folder; by default over the shipped one."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scans", type=int, default=SCANS)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model folder")
    options = parser.parse_args(arguments)
    train_shipped(options.seed, options.scans).save(options.output)
    print(f"Wrote {options.output}. Measure it with benchmarks/accuracy_vessels.py.")


if __name__ == "__main__":
    main()
