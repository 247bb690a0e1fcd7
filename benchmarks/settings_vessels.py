"""What each setting of the shipped vessel forest changes, and what five annotated scans add to it.

All on simulated pieces of heads, scored before postprocessing, and never on the scans trained on.
"""

import numpy as np
import record

from neurovasc.image import Grid
from neurovasc.pretrained.recipes.vessels import SETTINGS, simulate_samples
from neurovasc.resources import MODELS
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.vessels.features.columns import forest_input
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.prepare import prepare_scan
from neurovasc.vessels.training.samples import sample_scan
from neurovasc.vessels.training.start import starting_point
from neurovasc.vessels.training.train import train_on_samples
from neurovasc.vessels.training.validation import Validation

# Another hospital: smoother and noisier images than the shipped model has seen.
SITE = PerfusionProtocol((48, 160, 200), (0, 8, 10), 0.55, 0.8, smoothing=0.7, noise=24)
OTHER_SAMPLES = [
    {},
    {"bolus_features": False},
    {"candidate_noise": None},
    {"sampling": "balanced"},
]
SAME_SAMPLES = [
    {"relative_features": False},
    {"miss_cost": 1.0},
    {"thick_mm": None},
    {"leaf_samples": 1, "split_features": 4},
]


def score(model, samples):
    scores = [
        model.forest.probability(forest_input(s.candidate_features, model.settings))
        for s in samples
    ]
    margins = [
        p - model.threshold_for(Grid.axial((1, 1, 1), s.spacing))
        for p, s in zip(scores, samples, strict=True)
    ]
    counts = Validation.of(samples, margins, cut_offs=np.zeros(1))
    found = counts.true[:, 0] / [s.reference_voxels for s in samples]
    return {"dice": round(counts.dice.mean(), 3), "sensitivity": round(found.mean(), 3)}


def settings_effects(scans=30):
    """The shipped recipe at a small size, with one setting at a time as in the paper."""
    small = SETTINGS.model_copy(update={"trees": 10, "fold_trees": 4})
    variants = [small.model_copy(update=change) for change in OTHER_SAMPLES]

    def pieces(first, count):
        found = (simulate_samples(variants, seed) for seed in range(first, first + count))
        return list(zip(*filter(None, found), strict=True))

    train, test, rows = pieces(920_000, scans), pieces(930_000, scans // 2), []
    for index, change in [*enumerate(OTHER_SAMPLES), *((0, change) for change in SAME_SAMPLES)]:
        model = train_on_samples(train[index], small.model_copy(update=change), []).model
        name = ", ".join(f"{key}={value}" for key, value in change.items()) or "as shipped"
        nodes = len(model.forest.value)
        rows.append({"settings": name, **score(model, test[index]), "nodes": nodes})
    return {"training_scans": len(train[0]), "test_scans": len(test[0]), "rows": rows}


def five_scans():
    (settings, shipped, _), paper = starting_point(model=MODELS / "vessels"), VesselSettings()
    samples, plain = [], []
    for seed in range(940_000, 940_011):
        case = simulate_vessels(seed, SITE)
        scan = prepare_scan(case.series, [], case.cavity)
        for drawn, own in ((samples, settings), (plain, paper)):
            drawn.append(sample_scan(str(seed), scan, case.reference, case.region, own))
    models = {
        "shipped": (shipped, samples),
        "the paper's forest on five scans": (train_on_samples(plain[:5], paper, []).model, plain),
        "shipped and five scans": (
            train_on_samples(samples[:5], settings, [], base=shipped).model,
            samples,
        ),
    }
    return [{"model": name, **score(model, own[5:])} for name, (model, own) in models.items()]


if __name__ == "__main__":
    record.store("settings_vessels", {"settings": settings_effects(), "five_scans": five_scans()})
