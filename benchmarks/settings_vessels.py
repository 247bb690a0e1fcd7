"""What each setting of the shipped vessel forest changes, and what five annotated scans add to it.

All on simulated pieces of heads, scored before postprocessing, and never on the scans trained on.
"""

import numpy as np
import record

from neurovasc.image import Grid
from neurovasc.pretrained.shipped import MODELS
from neurovasc.pretrained.vessels import SETTINGS, simulate_samples
from neurovasc.simulate.perfusion import PerfusionProtocol
from neurovasc.simulate.vessel_cohort import simulate_vessels
from neurovasc.vessels.features import forest_input
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.prepare import prepare_scan
from neurovasc.vessels.samples import sample_scan
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.training import Validation, train_vessels

# Another hospital: smoother and noisier images than the shipped model has seen.
SITE = PerfusionProtocol((48, 160, 200), (0, 8, 10), 0.55, 0.8, smoothing=0.7, noise=24)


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

    def pieces(settings, first, count):
        return [
            s for seed in range(first, first + count) if (s := simulate_samples(settings, seed))
        ]

    small = SETTINGS.model_copy(update={"trees": 10, "fold_trees": 4})
    train, test, rows = pieces(small, 920_000, scans), pieces(small, 930_000, scans // 2), []
    for change in [
        {},
        {"relative_features": False},
        {"miss_cost": 1.0},
        {"thick_mm": None},
        {"sampling": "balanced"},
        {"leaf_samples": 1, "split_features": 4},
    ]:
        settings = small.model_copy(update=change)
        samples = pieces(settings, 920_000, scans) if "sampling" in change else train
        model = train_vessels(samples, settings, []).model
        name = ", ".join(f"{key}={value}" for key, value in change.items()) or "as shipped"
        rows.append({"settings": name, **score(model, test), "nodes": len(model.forest.value)})
    return {"training_scans": len(train), "test_scans": len(test), "rows": rows}


def five_scans():
    settings, samples = VesselSettings(), []
    for seed in range(940_000, 940_011):
        case = simulate_vessels(seed, SITE)
        scan = prepare_scan(case.series, [], case.cavity)
        samples.append(sample_scan(str(seed), scan, case.reference, case.region, settings))
    shipped = VesselModel.load(MODELS / "vessels")
    models = {
        "shipped": shipped,
        "five scans alone": train_vessels(samples[:5], settings, []).model,
        "shipped and five scans": train_vessels(samples[:5], settings, [], base=shipped).model,
    }
    return [{"model": name, **score(model, samples[5:])} for name, model in models.items()]


if __name__ == "__main__":
    record.store("settings_vessels", {"settings": settings_effects(), "five_scans": five_scans()})
