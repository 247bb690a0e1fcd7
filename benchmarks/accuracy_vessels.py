"""The accuracy of the shipped vessel model, on whole heads that it was not trained on.

Stores the figures, and writes them into the model card, with whether the model is good enough to
be the default. Every scan goes through `segment_vessels`'s steps, the search for the cavity too.
"""

import argparse
import json
from dataclasses import replace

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
    "The model answers only up to the slice thickness at which it clears both floors on restless "
    "heads. That scope, the refusal of motion across thick slices and the scans of still heads "
    "were added after a first scoring of the test trees; the trees of the forest and its cut-offs "
    "were not changed. Means leave out refused scans."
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
    inner = replace(series, grid=series.grid.crop(box), load=lambda index: series.load(index)[box])
    return replace(case, series=inner, reference=case.reference.crop(box))


def score(case, model):
    truth = case.reference.array
    try:
        scan = prepare_scan(case.series, model.atlases)
        found = classify(scan, model)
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
        "sensitivity": overlap.sensitivity,
        "surviving": float(
            (wtv[truth] > scan.images.candidate_threshold(model.settings.candidate_sd)).mean()
        ),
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
        # Restless heads in thick slices are mostly refused, so those are scanned lying still too.
        for motion in (RESTLESS_MM, STILL_MM) if thickness > 1.5 else (RESTLESS_MM,):
            case = without_ends(make(name, replace(whole_head(thickness), motion_mm=motion)))
            rows.append({"case": name, "thickness_mm": thickness, "motion_mm": motion})
            rows[-1] |= score(case, model)
            print(rows[-1], flush=True)
    return rows


def thickest_above_floors(rows):
    limit = None
    for row in rows:
        if row["motion_mm"] == RESTLESS_MM:
            if row["refused"] or any(row[name] < floor for name, floor in FLOORS.items()):
                break
            limit = row["thickness_mm"]
    return limit


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    model = replace(VesselModel.load(FOLDER), max_slice_mm=None)
    real = measure(model, real_case, zip(TEST, REAL, strict=True))
    simulated = measure(model, simulate_vessels, enumerate(SIMULATED, 910_000))
    accuracy = {"real_trees": summarise(real), "simulated": summarise(simulated)}
    means = pd.DataFrame(real)[list(FLOORS)].mean().round(3).to_dict()
    accuracy |= {"real_trees_mean": means, "targets": TARGETS, "floors": FLOORS, "scope": SCOPE}
    limit = thickest_above_floors(accuracy["real_trees"])
    default, card = limit is not None, json.loads((FOLDER / "model.json").read_bytes())
    card |= {"accuracy": accuracy, "default": default, "max_slice_mm": limit}
    write_json(FOLDER / "model.json", card)
    cases = {"real_trees": real, "simulated": simulated}
    extra = {
        "default": default,
        "max_slice_mm": limit,
        "forest_sha256": card["files"]["forest.npz"],
        "cases": cases,
    }
    record.store("accuracy_vessels", accuracy | extra)


if __name__ == "__main__":
    main()
