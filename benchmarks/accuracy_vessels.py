"""The accuracy of the shipped vessel model, on whole heads that it was not trained on.

Stores the figures, and writes them into the model card. Every scan
goes through `segment_vessels`'s steps, the search for the cavity too.
"""

import argparse
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import record
from real_trees import TEST, real_case

from neurovasc.errors import RefusedError
from neurovasc.io.output import write_json
from neurovasc.metrics.overlap import count_overlap, dice, ring
from neurovasc.resources import MODELS
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.segment import classify, postprocess
from neurovasc.vessels.settings import VesselSettings
from neurovasc.vessels.steps.candidates import find_candidates
from neurovasc.vessels.steps.prepare import prepare_scan

FOLDER = MODELS / "vessels"
FIELD_MM = (150, 195, 155)
#: By slice thickness: the pixel size, and the noise in HU at 100 mAs. The first is the paper's.
PROTOCOLS = {0.5: (0.43, 18), 1.0: (0.6, 14), 2.5: (0.8, 10), 5.0: (0.8, 8)}
RESTLESS_MM, STILL_MM = 1.5, 0.4
#: The slice thickness for each test tree.
REAL = [0.5] * 6 + [1.0] * 6 + [2.5] * 4 + [5.0] * 4
SIMULATED = [0.5] * 3 + [1.0] * 3 + [2.5] * 2 + [5.0] * 2
TARGETS = {"simulated_dice": 0.85, "dice": 0.90, "dice_no_ring": 0.98}
FLOORS = {"dice": 0.80, "dice_no_ring": 0.91}
SCOPE = (
    "These trees have been scored three times: twice with an earlier forest, and once with this "
    "one, whose features and settings were chosen on five other trees. Blur, noise, motion and "
    "tissue enhancement come from the simulator that it learnt from. Means leave out refused scans."
)


def whole_head(thickness):
    pixel, noise = PROTOCOLS[thickness]
    shape = tuple(
        round(mm / step) for mm, step in zip(FIELD_MM, (thickness, pixel, pixel), strict=True)
    )
    # Smeared motion is harder than a scanner's. Every scoring has used it, so they compare.
    return PerfusionProtocol(shape, (0, 20, 32), pixel, thickness, noise=noise, smeared=True)


def without_ends(case):
    """The simulator does not know what moves into its field, so its outer 3 mm are cut off."""
    series = case.series
    ends = int(np.ceil(3 / series.grid.spacing[0]))
    box = (slice(ends, -ends), slice(None), slice(None))
    load = cache(lambda index: series.load(index)[box])
    inner = replace(series, grid=series.grid.crop(box), load=load)
    return replace(case, series=inner, reference=case.reference.crop(box))


def score(case, model):
    truth = case.reference.array
    try:
        scan = prepare_scan(case.series, model.atlases)
        candidates = find_candidates(scan, model.settings)
        found = classify(scan, model, candidates)
    except RefusedError:
        return {"refused": 1}
    mask = postprocess(found.mask, scan.images.valid, model.settings)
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
        "dice_filled": dice(truth, postprocess(found.mask, scan.images.valid, VesselSettings())),
        "sensitivity": overlap.sensitivity,
        "surviving": float(candidates.mask()[truth].mean()),
        "threshold_dice": float((2 * vessels / (above + truth.sum())).max()),
    }


def summarise(rows):
    """Means over the scans that were answered, and the count of those that were not."""
    groups = pd.DataFrame(rows).drop(columns="case").groupby(["thickness_mm", "motion_mm"])
    table = groups.mean().assign(
        scans=groups.size(), lowest_dice=groups["dice"].min(), refused=groups["refused"].sum()
    )
    return json.loads(table.round(3).reset_index().to_json(orient="records"))


def measure(model, make, cases):
    rows = []
    for name, thickness in cases:
        # Motion does most harm in thick slices, so those heads are scanned lying still too.
        for motion in (RESTLESS_MM, STILL_MM) if thickness > 1.5 else (RESTLESS_MM,):
            case = without_ends(make(name, replace(whole_head(thickness), motion_mm=motion)))
            rows.append({"case": name, "thickness_mm": thickness, "motion_mm": motion})
            rows[-1] |= score(case, model)
            print(rows[-1], flush=True)
    return rows


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    model = VesselModel.load(FOLDER)
    real = measure(model, real_case, zip(TEST, REAL, strict=True))
    simulated = measure(model, simulate_vessels, enumerate(SIMULATED, 910_000))
    accuracy = {"real_trees": summarise(real), "simulated": summarise(simulated)}
    means = pd.DataFrame(real)[list(FLOORS)].mean().round(3).to_dict()
    accuracy |= {"real_trees_mean": means, "targets": TARGETS, "floors": FLOORS, "scope": SCOPE}
    card = json.loads((FOLDER / "model.json").read_bytes())
    card |= {"accuracy": accuracy}
    write_json(FOLDER / "model.json", card)
    cases = {"real_trees": real, "simulated": simulated}
    extra = {"forest_sha256": card["files"]["forest.npz"], "cases": cases}
    record.store("accuracy_vessels", accuracy | extra)


if __name__ == "__main__":
    main()
