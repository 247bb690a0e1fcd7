"""Calcium F1 on simulated scans that were not trained on, beside a threshold alone.

By default it scores the shipped model, whose recipe draws other heads; give a model folder to
score another. Every scan takes the whole path, alignment and checks included. The threshold gets
the same alignment, and the radius round the carotids that suits these very scans best.

It also shows what five annotated scans add: the model is trained on with five more simulated
scans, as the training notebook does by default, and scored on the same test scans.
"""

import sys
import tempfile
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import record

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, predict, threshold_baseline
from neurovasc.icac.training.train import train_icac
from neurovasc.metrics.overlap import count_overlap
from neurovasc.progress import track
from neurovasc.resources import MODELS
from neurovasc.simulate.calcium.patients import simulate_icac, write_icac_cohort

SEEDS = range(7_700_000, 7_700_060)
RADII = 2, 3, 4, 5


def pooled(overlaps):
    total = reduce(add, overlaps)
    return {"f1": total.dice, "recall": total.sensitivity, "precision": total.precision}


def with_five_scans(source):
    with tempfile.TemporaryDirectory() as name:
        return train_icac(write_icac_cohort(Path(name) / "five", 5, 77), name, model=source).model


def main():
    source = sys.argv[1] if sys.argv[1:] else MODELS / "icac"
    model, tuned = IcacModel.load(source), with_five_scans(source)
    cut_off, scores, false, refused = model.settings.cut_off, {}, [], 0
    for seed in track(SEEDS, "Scans"):
        case = simulate_icac(seed)
        try:
            aligned = align(case.scan, model)
        except RefusedError:
            refused += 1
            continue
        prediction = predict(aligned, model)
        masks = {"ensemble": prediction.mask(cut_off)}
        masks["five"] = predict(aligned, tuned).mask(cut_off)
        for loss in model.weights:
            masks[loss] = aligned.to_scan(prediction.probability(loss).array > cut_off)
        masks |= {radius: threshold_baseline(aligned, model, radius) for radius in RADII}
        for name, mask in masks.items():
            scores.setdefault(name, []).append(count_overlap(case.reference.array, mask.array))
        if not case.reference.volume:
            false.append(masks["ensemble"].volume)
    figures = {name: pooled(overlaps) for name, overlaps in scores.items()}
    radius = max(RADII, key=lambda radius: figures[radius]["f1"])
    results = {
        "model": "given" if sys.argv[1:] else "shipped",
        "model_sha256": model.digest,
        "scans": len(SEEDS),
        "refused": refused,
        "target_f1": 0.8,
        "ensemble": figures["ensemble"],
        "with_five_scans": figures["five"],
        "threshold": figures[radius] | {"radius_mm": radius},
        "networks": {loss: figures[loss] for loss in model.weights},
        "scans_without_calcium": len(false),
        "mean_mm3_without_calcium": np.mean(false),
    }
    record.store("accuracy_icac", results)


if __name__ == "__main__":
    main()
