"""Appendix E5: calcium as separate lesions, each with a volume and an attenuation.

A lesion table has a row for each lesion: ``id``, ``source`` (``reference`` or ``automatic``),
``volume_mm3``, ``median_hu``, and ``shared_mm3``, the part that the other mask also holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from neurovasc.errors import InputError
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.evaluation.scores import crop_to_calcium, where_annotated
from neurovasc.image import Image
from neurovasc.tables.cases import OK, Case, Cases
from neurovasc.tables.cohort import read_cohort

#: The paper's bins start at these percentiles: fine up to 10, then coarse.
PERCENTILES = (*range(10), *range(10, 100, 10))
COLUMNS = ["source", "volume_mm3", "median_hu", "shared_mm3"]


def find_lesions(scan: Image, reference: Image, prediction: Image) -> pd.DataFrame:
    """The 26-connected lesions of both masks. The reference keeps only voxels above 130 HU."""
    images = crop_to_calcium({"reference": reference, "prediction": prediction}, scan)
    hu, voxel = images["scan"].array, images["scan"].grid.voxel_volume
    reference = images["reference"].array & (hu > THRESHOLD_HU)
    automatic = images["prediction"].array
    parts = []
    for source, mask, other in (
        ("reference", reference, automatic),
        ("automatic", automatic, reference),
    ):
        labels = ndimage.label(mask, np.ones((3, 3, 3)))[0][mask]
        voxels = pd.DataFrame({"hu": hu[mask].astype(float), "shared": other[mask]}).groupby(labels)
        values = (
            source,
            voxels.size() * voxel,
            voxels["hu"].median(),
            voxels["shared"].sum() * voxel,
        )
        parts.append(pd.DataFrame(dict(zip(COLUMNS, values, strict=True))))
    return pd.concat(parts, ignore_index=True)


def cohort_lesions(cohort: Path, decisions: Path | None = None) -> tuple[Cases, pd.DataFrame]:
    """The lesion table of a cohort's accepted scans."""
    cases = Cases(read_cohort(cohort, require=["scan", "reference", "prediction"]), decisions)

    def find(case: Case) -> pd.DataFrame:
        scan = case.read_scan()
        masks = {name: case.read(name) for name in ("reference", "prediction")}
        return find_lesions(scan, *where_annotated(case, masks).values())

    found = cases.score(find, "Finding lesions", [OK], side_by_side=True)
    parts = [lesions.assign(id=case.row["id"]) for case, lesions in found]
    return cases, pd.concat(parts, ignore_index=True)[["id", *COLUMNS]]


def lesion_groups(lesions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Reference and automatic lesions; then those that share no voxel with the other mask."""
    reference, alone = lesions["source"] == "reference", lesions["shared_mm3"] == 0
    return {
        "Reference": lesions[reference],
        "Automatic": lesions[~reference],
        "False": lesions[~reference & alone],
        "Missed": lesions[reference & alone],
    }


@dataclass(frozen=True)
class Edges:
    """Where each bin starts. The first starts at minus infinity, so that it takes in everything."""

    percentiles: Sequence[float]
    volume_mm3: np.ndarray
    median_hu: np.ndarray


def lesion_edges(lesions: pd.DataFrame, percentiles: Sequence[float] = PERCENTILES) -> Edges:
    """Percentiles of the reference lesions, weighted by volume.

    The lesions below the 10th percentile hold at most a tenth of all reference volume.
    """
    reference = lesion_groups(lesions)["Reference"]
    if reference.empty:
        raise InputError("The references hold no calcium above 130 HU, so there are no lesions.")
    if not all(0 <= percentile < 100 for percentile in percentiles):
        raise InputError(f"percentiles are {list(percentiles)}. Give numbers from 0 to below 100.")
    levels = sorted({0, *percentiles})
    volume, hu = (
        np.percentile(
            reference[name], levels, weights=reference["volume_mm3"], method="inverted_cdf"
        )
        for name in ("volume_mm3", "median_hu")
    )
    volume[0] = hu[0] = -np.inf
    return Edges(levels, volume, hu)


def histograms(lesions: pd.DataFrame, edges: Edges) -> pd.DataFrame:
    """Figure E5: the percentage of volume in each bin, for each of :func:`lesion_groups`.

    Reference and automatic lesions are shares of the reference volume; the others, of their own.
    """
    groups, parts = lesion_groups(lesions), []
    bins = pd.MultiIndex.from_product(
        [edges.percentiles] * 2, names=["volume_percentile", "hu_percentile"]
    )
    for name, group in groups.items():
        sums = np.zeros((len(edges.percentiles),) * 2)
        at = tuple(
            np.searchsorted(getattr(edges, column), group[column], side="right") - 1
            for column in ("volume_mm3", "median_hu")
        )
        np.add.at(sums, at, group["volume_mm3"].to_numpy(float))
        total = groups["Reference" if name == "Automatic" else name]["volume_mm3"].sum()
        percent = 100 * sums.ravel() / (total or np.nan)
        parts.append(pd.DataFrame({"lesions": name, "percent": percent}, bins).reset_index())
    return pd.concat(parts, ignore_index=True)


def lesion_summary(lesions: pd.DataFrame) -> pd.DataFrame:
    """For each group: its count, volume, and the percentage above both 10th percentiles."""
    edges, rows = lesion_edges(lesions, [10]), {}
    for name, group in lesion_groups(lesions).items():
        volume = group["volume_mm3"]
        above = (volume >= edges.volume_mm3[1]) & (group["median_hu"] >= edges.median_hu[1])
        rows[name] = len(group), volume.sum(), 100 * volume[above].sum() / (volume.sum() or np.nan)
    columns = ["count", "volume_mm3", "large_and_dense_percent"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("lesions")
