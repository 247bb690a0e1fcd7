"""Score a calcium model lesion by lesion, and choose the confidence that lesions need."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import Prediction, align, predict
from neurovasc.icac.settings import CoreSettings
from neurovasc.icac.steps.align import align_scan
from neurovasc.metrics.calcium import NEIGHBOURS
from neurovasc.pretrained.recipes.calcium.anatomy import cut_site
from neurovasc.pretrained.recipes.calcium.heads import RealHead
from neurovasc.pretrained.recipes.calcium.recipe import Recipe
from neurovasc.pretrained.recipes.calcium.trials import (
    ERASED,
    NONE,
    PLANTED,
    REAL,
    Trial,
    make_trials,
    slicings,
)
from neurovasc.stats.agreement import icc

#: The name that stands for the mean of the members, where a member's would stand.
ENSEMBLE = "ensemble"
#: From this volume a scan should be called positive.
DEFINITE_MM3 = 10
#: The columns that tell one trial from another, and what is right for it.
TRIAL_COLUMNS = ["head", "trial", "kind", "thickness_mm", "resliced", "reference_mm3", "refused"]

_VOLUMES = ["found_mm3", "shared_mm3", "uncertain_mm3"]
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


def measure_head(head: RealHead, model: IcacModel, recipe: Recipe) -> pd.DataFrame:
    """A row for each lesion that the ensemble, or one member, finds in each trial of a head.

    Each slicing is aligned once, with the head's own calcium in it. A trial without lesions has one
    row of no volume.
    """
    site, rows = cut_site(head), []
    # Training has seeds of at most three numbers, so no trial shares one.
    rng = np.random.default_rng([recipe.seed, 0, 0, *head.name.encode()])
    for number, slicing in enumerate(slicings(head, recipe.tilts)):
        alignment = None
        for draw, trial in enumerate(make_trials(slicing, site, recipe.draws, rng)):
            alignment = alignment or align_scan(trial.scan, model.reference)
            about = {
                "head": head.name,
                "trial": f"{number}-{draw}",
                "kind": trial.kind,
                "thickness_mm": slicing.thickness_mm,
                "resliced": slicing.tilt is not None,
                "reference_mm3": trial.scan.with_array(trial.reference & trial.scored).volume,
                "refused": False,
            }
            try:
                prediction = predict(align(trial.scan, model, alignment), model)
            except RefusedError:
                rows.append(about | {"refused": True, "member": ENSEMBLE})
                continue
            rows += [about | row for row in _lesions(prediction, trial, model.settings.cut_off)]
    return pd.DataFrame(rows).round(4)


def _lesions(prediction: Prediction, trial: Trial, cut_off: float) -> Iterator[dict[str, Any]]:
    box, voxel = prediction.aligned.box, trial.scan.grid.voxel_volume
    scored, right = trial.scored[box], trial.scored[box] & trial.reference[box]
    for member in (None, *prediction.members):
        probability = prediction.probability(member).array
        labels, _ = ndimage.label(probability > cut_off, NEIGHBOURS)
        yield {"member": member or ENSEMBLE, "confidence": 0, **dict.fromkeys(_VOLUMES, 0)}
        for number, part in enumerate(ndimage.find_objects(labels), 1):
            inside = labels[part] == number
            # A lesion that lies mostly on an uncertain spot is neither right nor wrong.
            counted = inside & scored[part] & (scored[part][inside].mean() >= 0.5)
            yield {
                "member": member or ENSEMBLE,
                "confidence": float(probability[part][inside].max()),
                "found_mm3": counted.sum() * voxel,
                "shared_mm3": (counted & right[part]).sum() * voxel,
                "uncertain_mm3": (inside & ~counted).sum() * voxel,
            }


def score_scans(
    lesions: pd.DataFrame, core: CoreSettings, member: str | None = None
) -> pd.DataFrame:
    """A row for each trial, with the volume found and the volume that is right, under a rule."""
    wanted = (lesions["member"] == (member or ENSEMBLE)) | lesions["refused"]
    lesions = lesions[wanted].reset_index(drop=True)
    trials, confidence = lesions.groupby(TRIAL_COLUMNS, sort=False), lesions["confidence"].values
    kept = np.zeros(len(lesions), bool)
    for rows in trials.indices.values():
        kept[rows] = core.keeps(confidence[rows], lesions["thickness_mm"].iat[rows[0]])
    volumes = lesions[_VOLUMES].mul(kept, axis=0)
    return (
        volumes.groupby([lesions[name] for name in TRIAL_COLUMNS], sort=False).sum().reset_index()
    )


def summarise(scans: pd.DataFrame) -> dict[str, float | None]:
    """Dataset-wise figures of rows from :func:`score_scans`; None where no row has a say.

    The ``strict`` figures are those of heads with none, if their uncertain spots are no calcium.
    """
    answered = scans[~scans["refused"]]
    real, none, erased, planted = (
        answered[answered["kind"] == kind] for kind in (REAL, NONE, ERASED, PLANTED)
    )
    strict = none.assign(found_mm3=none["found_mm3"] + none["uncertain_mm3"])
    definite = answered[answered["reference_mm3"] >= DEFINITE_MM3]
    volumes = planted[["reference_mm3", "found_mm3"]]

    def share(part: float, whole: float) -> float | None:
        return round(float(part / whole), 3) if whole else None

    def f1(rows: pd.DataFrame) -> float | None:
        total = rows["found_mm3"].sum() + rows["reference_mm3"].sum()
        return share(2 * rows["shared_mm3"].sum(), total)

    def positive(rows: pd.DataFrame) -> float | None:
        return share((rows["found_mm3"] > 0).sum(), len(rows))

    return {
        "heads": scans["head"].nunique(),
        "scans": len(scans),
        "refused_share": share(len(scans) - len(answered), len(scans)),
        "none_scans": len(none),
        "none_false_mm3": share(none["found_mm3"].sum(), len(none)),
        "none_present_share": positive(none),
        "strict_false_mm3": share(strict["found_mm3"].sum(), len(strict)),
        "strict_present_share": positive(strict),
        "erased_scans": len(erased),
        "erased_false_mm3": share(erased["found_mm3"].sum(), len(erased)),
        "erased_present_share": positive(erased),
        "definite_scans": len(definite),
        "definite_present_share": positive(definite),
        "real_scans": len(real),
        "real_f1": f1(real),
        "real_recall": share(real["shared_mm3"].sum(), real["reference_mm3"].sum()),
        "real_precision": share(real["shared_mm3"].sum(), real["found_mm3"].sum()),
        "planted_scans": len(planted),
        "planted_f1": f1(planted),
        "planted_icc": round(float(icc(volumes, replications=0).value), 3)
        if len(planted) > 4
        else None,
    }


def calibrate(lesions: pd.DataFrame) -> CoreSettings:
    """The rule with the fewest errors on these trials.

    It weighs three alike: the share of empty scans called positive, the share of scans with
    definite calcium called empty, and what F1 lacks of 1. Of equal rules it takes the strictest.
    """
    # Hundreds of rules are tried, so the table is taken apart once.
    answered = lesions[(lesions["member"] == ENSEMBLE) & ~lesions["refused"]]
    trials = [trial for _, trial in answered.groupby(TRIAL_COLUMNS, sort=False)]
    reference = np.array([trial["reference_mm3"].iat[0] for trial in trials])
    judged = [(trial["confidence"].to_numpy(), trial["thickness_mm"].iat[0]) for trial in trials]
    volumes = [trial[["found_mm3", "shared_mm3"]].to_numpy() for trial in trials]

    def errors(core: CoreSettings) -> float:
        kept = [v[core.keeps(*by)].sum(axis=0) for v, by in zip(volumes, judged, strict=True)]
        found, shared = np.reshape(kept, (-1, 2)).T
        f1 = 2 * shared.sum() / max(found.sum() + reference.sum(), 1)
        false, missed = found[reference == 0] > 0, found[reference >= DEFINITE_MM3] == 0
        return sum(wrong.sum() / max(len(wrong), 1) for wrong in (false, missed)) + 1 - f1

    rules = [
        CoreSettings(surest=(thin, thick), others=(others, others))
        for thin, thick, others in product(_CONFIDENCES[::-1], repeat=3)
        if others <= max(thin, thick)
    ]
    return min(rules, key=errors)
