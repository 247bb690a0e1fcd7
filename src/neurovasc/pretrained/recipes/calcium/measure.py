"""Measure a calcium model on a real head, through the whole pipeline, alignment included."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurovasc.errors import RefusedError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, measure_calcium, predict, threshold_baseline
from neurovasc.icac.steps.checks import box_holding
from neurovasc.image import AIR, Grid, Image, reorient, resample, transform_points
from neurovasc.metrics.overlap import count_overlap
from neurovasc.pretrained.recipes.calcium.anatomy import SITE, vary_arteries
from neurovasc.pretrained.recipes.calcium.heads import Anatomy, near_specks
from neurovasc.pretrained.recipes.calcium.samples import draw_protocol
from neurovasc.pretrained.recipes.calcium.scenes import render_like, sharpen
from neurovasc.simulate.calcium.deposits import (
    THRESHOLD,
    Deposits,
    draw_calcium,
    draw_decoys,
    label_calcium,
)
from neurovasc.simulate.outcomes import draw_volumes
from neurovasc.simulate.scanner import add_noise, blur
from neurovasc.stats.agreement import icc

THICKNESSES = (1.0, 2.0, 3.0, 5.0)
SMALL_MM3 = 50

_FIELD = np.array([100.0, 170.0, 150.0])  # mm along (z, y, x)
_SHARPENING = 1.3  # undoes the head's own blur and that of turning it


class Trial(NamedTuple):
    """A simulated scan of a real head."""

    scan: Image
    reference: Image
    #: False round the suspected specks of real calcium.
    scored: np.ndarray
    #: Nothing was added: no calcium and no decoys.
    bare: bool


def rescan(head: Anatomy, thickness: float, draws: int, seed: list[int]) -> Iterator[Trial]:
    """The head in a random pose and protocol: first bare, then with ``draws`` sets of calcium.

    The bone is the head's own. Volumes follow the paper's distribution, so some draws have decoys
    only.
    """
    rng = np.random.default_rng(seed)
    protocol = replace(draw_protocol(rng, thickness), step=None)
    pose = np.eye(4)
    turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (20, 8, 10), degrees=True)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix(), rng.uniform(-8, 8, 3)
    grid = Grid.axial(np.round(_FIELD / protocol.spacing), protocol.spacing, (0, 10, 5))
    fine, back = grid.with_spacing(0.6), np.linalg.inv(pose)
    whole = head.image.with_array(sharpen(head.image.array, head, _SHARPENING))
    rest = blur(resample(whole, fine, pose, fill=AIR), protocol, grid)
    noisy = add_noise(rest, protocol, rng)
    scored = ~near_specks(grid, transform_points(back, head.specks))
    yield Trial(_stored(noisy), noisy.with_array(np.zeros(grid.shape, bool)), scored, True)

    # Deposits lie near the siphons, so only that part is scanned again.
    site = replace(head, image=head.image.crop(box_holding(head.image.grid, SITE, np.eye(4))))
    box, near = box_holding(grid, SITE, back), fine.crop(box_holding(fine, SITE, back))

    def scanned(deposits: Deposits) -> np.ndarray:
        added = site.image.with_array(sharpen(render_like(deposits, site), site, _SHARPENING))
        return blur(resample(added, near, pose), protocol, grid.crop(box)).array

    for volume in draw_volumes(draws, int(rng.integers(2**32))):
        walls = vary_arteries(site, rng)
        own, other = scanned(draw_calcium(walls, volume, rng)), scanned(draw_decoys(walls, rng))
        array = noisy.array.copy()
        array[box] += own + other
        scan, reference = _stored(noisy.with_array(array)), np.zeros(grid.shape, bool)
        reference[box] = label_calcium(scan.array[box], own, rest.array[box] + other)
        yield Trial(scan, scan.with_array(reference), scored, False)


def score_trial(trial: Trial, model: IcacModel, stem: IcacModel) -> dict[str, Any]:
    """The volumes in mm^3 that the figures are made of, or why the scan was refused.

    ``stem`` is the model's one network before it branched.
    """
    row: dict[str, Any] = {"kernel": trial.scan.source.kernel, "bare": trial.bare, "refused": ""}
    try:
        aligned = align(trial.scan, model)
    except RefusedError as error:
        return row | {"refused": str(error)}
    prediction = predict(aligned, model)
    masks = {
        "": measure_calcium(prediction, model).mask,
        "threshold_": threshold_baseline(aligned, model),
        "half_": prediction.mask(0.5),
        "stem_": predict(aligned, stem).mask(model.settings.cut_off),
    }
    for prefix, mask in masks.items():
        counts = count_overlap(trial.reference.array, mask.array, trial.scored)
        voxels = {
            "reference_mm3": counts.tp + counts.fn,
            f"{prefix}found_mm3": counts.tp + counts.fp,
            f"{prefix}shared_mm3": counts.tp,
        }
        row |= {name: round(n * mask.grid.voxel_volume, 2) for name, n in voxels.items()}
    return row


def summarise_variant(trials: pd.DataFrame, prefix: str) -> dict[str, float | None]:
    """:func:`summarise_trials` for the columns of :func:`score_trial` that have this prefix."""
    own = {name: trials[prefix + name] for name in ("found_mm3", "shared_mm3")}
    return summarise_trials(trials.assign(**own))


def free_calcium(scan: Image) -> Image:
    """The real calcium that stands free of bone in the left siphon of the scan ``ge_tilted``.

    These are the islands above 130 HU, slice by slice, that lie mostly in a model-labelled box.
    """
    scan = reorient(scan)
    islands, _ = ndimage.label(
        scan.array > THRESHOLD, np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])
    )
    voxels = np.nonzero(islands)
    x, y, z = scan.grid.to_points(np.transpose(voxels)).T
    height = 0.317 * y + 0.948 * z  # across the tilted slices
    inside = (abs(x - 8.05) < 4) & (abs(y + 22.4) < 8.9) & (abs(height - 2.4) < 5)
    free = np.bincount(islands[voxels], inside) > np.bincount(islands[voxels]) / 2
    return scan.with_array(free[islands])


def summarise_trials(trials: pd.DataFrame) -> dict[str, float | None]:
    """Dataset-wise figures of rows from :func:`score_trial`; None where no row has a say."""
    answered = trials[trials["reference_mm3"].notna()]
    bare, added = answered[answered["bare"]], answered[~answered["bare"]]
    small = added[added["reference_mm3"].between(0, SMALL_MM3, inclusive="neither")]

    def share(part: float, whole: float) -> float | None:
        return round(float(part / whole), 3) if whole else None

    def f1(rows: pd.DataFrame, prefix: str = "") -> float | None:
        total = rows[f"{prefix}found_mm3"].sum() + rows["reference_mm3"].sum()
        return share(2 * rows[f"{prefix}shared_mm3"].sum(), total)

    volumes = added[["reference_mm3", "found_mm3"]]
    return {
        "scans": len(trials),
        "refused": len(trials) - len(answered),
        "f1": f1(added),
        "recall": share(added["shared_mm3"].sum(), added["reference_mm3"].sum()),
        "precision": share(added["shared_mm3"].sum(), added["found_mm3"].sum()),
        "f1_small": f1(small),
        "icc": round(float(icc(volumes, replications=0).value), 3) if len(added) > 4 else None,
        "false_mm3": share(bare["found_mm3"].sum(), len(bare)),
        "threshold_f1": f1(added, "threshold_"),
    }


def _stored(image: Image) -> Image:
    return image.with_array(np.rint(image.array).clip(-1024, 3071).astype(np.int16))
