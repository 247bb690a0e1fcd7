"""The accuracy of the shipped vessel model, on whole heads that it was not trained on.

Stores the figures, and writes them into the model card, with whether the model is good enough to
be the default. Every scan goes through `segment_vessels`'s steps, the search for the cavity too.
"""

import argparse
import json
from functools import partial

import numpy as np
import pandas as pd
import record
from real_trees import TEST, real_case

from neurovasc.errors import RefusedError
from neurovasc.io.output import write_json
from neurovasc.metrics.overlap import count_overlap, dice, ring
from neurovasc.pretrained.shipped import MODELS
from neurovasc.simulate.perfusion import PerfusionProtocol
from neurovasc.simulate.vessel_cohort import simulate_vessels
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.prepare import prepare_scan
from neurovasc.vessels.segment import classify, postprocess

FOLDER = MODELS / "vessels"
FIELD_MM = (145, 195, 155)
#: By slice thickness: the pixel size, and the noise in HU at 100 mAs. The first is the paper's.
PROTOCOLS = {0.5: (0.43, 18), 1.0: (0.6, 14), 2.5: (0.8, 10), 5.0: (0.8, 8)}
#: Each test tree is scanned once.
REAL = [0.5] * 6 + [1.0] * 6 + [2.5] * 4 + [5.0] * 4
SIMULATED = [0.5] * 3 + [1.0] * 3 + [2.5] * 2 + [5.0] * 2
TARGETS = {"simulated_dice": 0.85, "dice": 0.90, "dice_no_ring": 0.98}
FLOORS = {"dice": 0.80, "dice_no_ring": 0.91}


def whole_head(thickness):
    pixel, noise = PROTOCOLS[thickness]
    shape = tuple(
        round(mm / step) for mm, step in zip(FIELD_MM, (thickness, pixel, pixel), strict=True)
    )
    return PerfusionProtocol(shape, (0, 20, 32), pixel, thickness, noise=noise)


def score(case, model):
    """A refused scan scores 0."""
    truth = case.reference.array
    try:
        scan = prepare_scan(case.series, model.atlases)
    except RefusedError:
        return {"refused": 1, "dice": 0.0, "dice_no_ring": 0.0}
    mask = postprocess(classify(scan, model).mask, scan.images.valid, model.settings)
    overlap, wtv = count_overlap(truth, mask), scan.images.wtv.array
    # The baseline gets the threshold that is best for this very scan, which no user could know.
    above, vessels = (
        np.bincount(v.astype(np.uint16), minlength=2**16)[::-1].cumsum()
        for v in (wtv[wtv >= 15], wtv[truth & (wtv >= 15)])
    )
    return {
        "refused": 0,
        "dice": overlap.dice,
        "dice_no_ring": dice(truth, mask & ~ring(truth)),
        "sensitivity": overlap.sensitivity,
        "surviving": float(
            (wtv[truth] > scan.images.candidate_threshold(model.settings.candidate_sd)).mean()
        ),
        "threshold_dice": float((2 * vessels / (above + truth.sum())).max()),
    }


def summarise(rows):
    groups = pd.DataFrame(rows).drop(columns="case").groupby("thickness_mm")
    table = groups.mean().assign(
        scans=groups.size(), lowest_dice=groups["dice"].min(), refused=groups["refused"].sum()
    )
    return table.round(3).reset_index().to_dict("records")


def measure(model, cases):
    rows = []
    for name, thickness, make in cases:
        rows.append(
            {"case": name, "thickness_mm": thickness, **score(make(whole_head(thickness)), model)}
        )
        print(rows[-1], flush=True)
    return rows


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    model = VesselModel.load(FOLDER)
    real = measure(model, [(i, t, partial(real_case, i)) for i, t in zip(TEST, REAL, strict=True)])
    simulated = measure(
        model, [(s, t, partial(simulate_vessels, s)) for s, t in enumerate(SIMULATED, 910_000)]
    )
    accuracy = {"real_trees": summarise(real), "simulated": summarise(simulated)}
    # The floors hold for the paper's protocol, and for the mean over all thicknesses.
    means = pd.DataFrame(real)[list(FLOORS)].mean().round(3).to_dict()
    default = all(
        min(accuracy["real_trees"][0][name], means[name]) >= floor for name, floor in FLOORS.items()
    )
    accuracy |= {"real_trees_mean": means, "targets": TARGETS, "floors": FLOORS}
    card = json.loads((FOLDER / "model.json").read_bytes())
    write_json(FOLDER / "model.json", card | {"accuracy": accuracy, "default": default})
    cases = {"real_trees": real, "simulated": simulated}
    record.store(
        "accuracy_vessels",
        accuracy
        | {"default": default, "forest_sha256": card["files"]["forest.npz"], "cases": cases},
    )


if __name__ == "__main__":
    main()
