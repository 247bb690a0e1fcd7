"""The accuracy of the shipped vessel model, on heads that it was not trained on.

Stores the figures, and writes them into the model card. Every scan goes through
`segment_vessels`, the search for the cavity too.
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
from neurovasc.metrics.overlap import dice, ring
from neurovasc.resources import MODELS
from neurovasc.simulate.vessels.contrast import LateFlow
from neurovasc.simulate.vessels.patients import simulate_vessels
from neurovasc.simulate.vessels.perfusion import PerfusionProtocol
from neurovasc.vessels.flow.kinds import ARTERY, VEIN
from neurovasc.vessels.model import VesselModel
from neurovasc.vessels.segment import segment_vessels

FOLDER = MODELS / "vessels"
FIELD_MM = (144, 195, 155)
#: By slice thickness: the pixel size, and the noise in HU at 100 mAs. The first is the paper's.
PROTOCOLS = {0.5: (0.43, 18), 1.0: (0.7, 14), 2.5: (0.8, 10), 5.0: (0.8, 8)}
#: The slice thickness for each test tree, and for each simulated patient.
REAL = [0.5] * 3 + [1.0] * 7 + [2.5] * 5 + [5.0] * 5
SIMULATED = [1.0] * 2 + [2.5, 5.0]
#: The trees that are scanned again with a late territory; and with a moving jaw, in heads with one.
OCCLUDED = TEST[4:9]
JAW_HEADS = ("cerr_head_neck", "onkodicom_rt01", "visible_human_female", "pcir_77654033")
JAWS = list(zip(TEST[10:], JAW_HEADS, strict=False))
LATE_S, JAW_MM = (6.0, 12.0), 6.0
SCOPE = (
    "Twenty real trees lie in five real heads and fill along real curves; none of these was used "
    "to train the model or to choose its settings. Voxels that every time point covers are scored, "
    "and means leave out refused scans. Three things flatter the figures. Blur, noise, motion and "
    "tissue enhancement come from the simulator that the model learnt from. Four of the heads were "
    "scanned in slices of 2 to 5 mm, so their bone is smoother than it should be, and moving it "
    "does less harm. And the real trees have no cortical veins, which are the ones most easily "
    "taken for collaterals; the simulated trees have them. The five heads end above most of the "
    "jaw, so two of the four with a moving jaw are others, which were seen in development."
)


def whole_head(thickness, **changes):
    pixel, noise = PROTOCOLS[thickness]
    steps = (thickness, pixel, pixel)
    shape = tuple(round(mm / step) for mm, step in zip(FIELD_MM, steps, strict=True))
    # Smeared motion is harder than a scanner's.
    protocol = PerfusionProtocol(shape, (0, 20, 32), pixel, thickness, noise=noise, smeared=True)
    return replace(protocol, **changes)


def segment(case, model):
    """The result, and the true labels where every time point measured; None if it is refused."""
    series = replace(case.series, load=cache(case.series.load))
    try:
        found = segment_vessels(series, model, save_images=True)
    except RefusedError:
        return None, None
    return found, case.labels.array * (found.images["wtv"].array > 0)


def score_tree(case, model):
    found, labels = segment(case, model)
    if not found:
        return {"refused": 1}
    truth, mask, wtv = labels > 0, found.mask.array, found.images["wtv"].array
    kinds, both = found.images["labels"].array, truth & mask
    # The baseline gets the threshold that is best for this very scan, which no user could know.
    above, vessels = (
        np.bincount(v.astype(np.uint16), minlength=2**16)[::-1].cumsum()
        for v in (wtv[wtv >= 15], wtv[truth & (wtv >= 15)])
    )
    errors = found.images["time_to_peak"].array[both] - case.time_to_peak.array[both]
    return {
        "refused": 0,
        "dice": dice(truth, mask),
        "dice_no_ring": dice(truth, mask & ~ring(truth)),
        "sensitivity": float(mask[truth].mean()),
        "threshold_dice": float((2 * vessels / (above + truth.sum())).max()),
        "artery_dice": dice(labels == ARTERY, kinds == ARTERY),
        "vein_dice": dice(labels == VEIN, kinds == VEIN),
        "peak_error_s": float(np.median(np.abs(errors))),
    }


def score_collaterals(case, model):
    found, labels = segment(case, model)
    if not found:
        return {"refused": 1}
    mask, late = found.mask.array, case.late.array & (labels > 0)
    # The truth is the delay between the late arteries and those of the other side at their depth.
    arteries = (labels == ARTERY) & case.cavity.array
    x, is_late = case.late.grid.to_points(np.argwhere(arteries))[:, 0], late[arteries]
    side, peaks = np.sign(np.median(x[is_late])), case.time_to_peak.array[arteries]
    opposite = -side * x > np.quantile(side * x[is_late], 0.1)
    true = side * (np.median(peaks[is_late]) - np.median(peaks[opposite]))
    measured = found.values["delay_difference_s"]
    return {
        "refused": 0,
        "recall": float(mask[late].mean()),
        "recall_elsewhere": float(mask[(labels == ARTERY) & ~late].mean()),
        "called_artery": float(np.mean(found.images["labels"].array[late & mask] == ARTERY)),
        "no_delay": int(measured is None),
        "delay_error_s": None if measured is None else float(abs(measured - true)),
    }


def score_jaw(tree, head, model):
    """What a moving jaw adds to the mask of the same scan with a jaw that is all but still."""
    protocols = (whole_head(1.0, centre=(0, 10, -15), jaw_mm=mm) for mm in (1e-6, JAW_MM))
    still, moving = (segment(real_case(tree, p, head_name=head), model)[0] for p in protocols)
    if not (still and moving):
        return {"refused": 1}
    added = moving.mask.volume / still.mask.volume - 1
    return {"refused": 0, "added_share": added, "noted": int("jaw or" in str(moving.notes))}


def measure(model):
    """The name of a table and one of its cases, for each scan."""
    for tree, thickness in zip(TEST, REAL, strict=True):
        scores = score_tree(real_case(tree, whole_head(thickness)), model)
        yield "real_trees", {"case": tree, "thickness_mm": thickness, "motion_mm": 1.5} | scores
    for late_s in LATE_S:
        flow, protocol = LateFlow(late_s, 0.5, 0.3 * late_s), whole_head(1.0)
        for tree in OCCLUDED:
            scores = score_collaterals(real_case(tree, protocol, flow), model)
            yield "collaterals", {"case": tree, "trees": "real", "late_s": late_s} | scores
        for seed in range(950_000, 950_002):
            case = simulate_vessels(seed, protocol, ["occlusion"], late_flow=flow)
            scores = score_collaterals(case, model)
            yield "collaterals", {"case": seed, "trees": "simulated", "late_s": late_s} | scores
    for tree, head in JAWS:
        yield "jaw", {"case": tree, "jaw_mm": JAW_MM} | score_jaw(tree, head, model)
    for seed, thickness in enumerate(SIMULATED, 960_000):
        scores = score_tree(simulate_vessels(seed, whole_head(thickness)), model)
        yield "simulated", {"case": seed, "thickness_mm": thickness, "motion_mm": 1.5} | scores


def summarise(rows):
    """Means over the scans that were answered, and counts of the others."""
    frame = pd.DataFrame(rows).drop(columns="case")
    keys = ["thickness_mm", "motion_mm", "trees", "late_s", "jaw_mm"]
    groups = frame.groupby([key for key in keys if key in frame])
    table = groups.mean().assign(scans=groups.size())
    for count in {"refused", "no_delay", "noted"} & set(frame):
        table[count] = groups[count].sum().astype(int)
    if "dice" in frame:
        table["lowest_dice"] = groups["dice"].min()
    return json.loads(table.round(3).reset_index().to_json(orient="records"))


def store(cases):
    accuracy = {name: summarise(rows) for name, rows in cases.items()} | {"scope": SCOPE}
    card = json.loads((FOLDER / "model.json").read_bytes()) | {"accuracy": accuracy}
    write_json(FOLDER / "model.json", card)
    extra = {"forest_sha256": card["files"]["forest.npz"], "cases": cases}
    record.store("accuracy_vessels", accuracy | extra)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    cases = {}
    for table, row in measure(VesselModel.load(FOLDER)):
        print(table, json.dumps(row), flush=True)
        cases.setdefault(table, []).append(row)
    store(cases)


if __name__ == "__main__":
    main()
