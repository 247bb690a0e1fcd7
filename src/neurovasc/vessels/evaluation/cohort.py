"""Meijs et al.'s Table 3, for a cohort table of masks from any source."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.image import Image
from neurovasc.io.mask import read_labels
from neurovasc.io.misplaced import put_right
from neurovasc.io.scan import scan_grid
from neurovasc.metrics.overlap import Overlap
from neurovasc.metrics.space import same_lattice
from neurovasc.metrics.summary import Summary, mean_of, summary_table
from neurovasc.tables.cases import OK, Case, Cases
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike
from neurovasc.vessels.evaluation.scores import (
    COUNTS,
    MEASURES,
    NO_RING,
    POOLED,
    VesselScores,
    score_vessels,
)

#: The paper's name for each measure.
LABELS = {
    "dice": "DSC",
    "hd_mm": "HD (mm)",
    "mhd_mm": "MHD (mm)",
    "hd95_mm": "95% HD (mm)",
    "cmd_mm": "CMD (mm)",
    "avd_percent": "AVD (%)",
} | {name: name.title() for name in POOLED}


@dataclass(frozen=True)
class VesselEvaluation:
    """The vessel scores of a cohort. ``table3()`` sums them up, and ``per_scan()`` lists them."""

    cases: Cases
    #: Every case with a usable reference. A failure without a mask is scored as an empty mask.
    scores: pd.DataFrame
    #: The same, with the method's own mask in place of any corrected one.
    uncorrected: pd.DataFrame
    #: A row for each subvolume of each case.
    subvolumes: pd.DataFrame

    @property
    def accepted(self) -> pd.DataFrame:
        """The scores without the failures, as the paper reports them."""
        return self.scores[self.cases.status[self.scores.index] == OK]

    def per_scan(self) -> pd.DataFrame:
        """A row for every id: its status, its scores and the user's columns."""
        return self.cases.report(self.scores)

    def groups(self) -> dict[str, pd.DataFrame]:
        """The accepted scores overall and for each subvolume."""
        parts = self.subvolumes[self.subvolumes["status"] == OK].groupby("subvolume")
        return {"Overall": self.accepted} | {f"Subvolume {n}": part for n, part in parts}

    def table3(self, ending: str = NO_RING) -> pd.DataFrame:
        """Table 3 as rows of numbers; ``ending=""`` scores the ring too."""
        return summary_table(
            {name: summarise_scores(part, ending) for name, part in self.groups().items()}
        )

    def with_failures(self) -> pd.DataFrame:
        """The overall summary without and with the failures, each without and with the ring."""
        sets = {"Without failures": self.accepted, "With failures": self.uncorrected}
        return summary_table(
            {
                f"{name}, {ring}": summarise_scores(scores, ending)
                for ring, ending in (("ring left out", NO_RING), ("all voxels", ""))
                for name, scores in sets.items()
            }
        )

    def worst(self) -> tuple[str, dict[str, Image]]:
        """The id and masks of the accepted case with the lowest Dice."""
        case = self.cases.case(self.accepted["dice"].fillna(1).idxmin())
        return case.row["id"], read_masks(case, "reference", "prediction")


def evaluate_vessels(cohort: TableLike, decisions: TableLike | None = None) -> VesselEvaluation:
    """Score vessel masks from any tool against their references, as in the paper's Table 3.

    Parameters
    ----------
    cohort
        A table with ``id``, ``reference``, ``prediction``, and perhaps the ``region`` to score.
    decisions
        The file that the quality-control page saved.

    Returns
    -------
    VesselEvaluation

    Examples
    --------
    >>> import neurovasc as nv
    >>> table = nv.read_cohort(nv.simulate_cohort("vessels", "patients", count=2))
    >>> nv.evaluate_vessels(table.assign(prediction=table["reference"])).scores["dice"].tolist()
    [1.0, 1.0]
    """
    cases = Cases(read_cohort(cohort, require=["reference", "prediction"]), decisions)
    scores, uncorrected, subvolumes = {}, {}, []
    for case, (used, own, resampled) in cases.score(_score_case, "Scoring", side_by_side=True):
        scores[case.index] = used.overall | {"resampled": resampled}
        uncorrected[case.index] = own.overall
        head = {"id": case.row["id"], "status": case.status}
        subvolumes += [head | {"subvolume": n} | part for n, part in used.subvolumes.items()]
    first, second = (pd.DataFrame.from_dict(rows, "index") for rows in (scores, uncorrected))
    parts = pd.DataFrame(subvolumes or {"id": [], "status": [], "subvolume": []})
    return VesselEvaluation(cases, first, second, parts)


def summarise_scores(scores: pd.DataFrame, ending: str = NO_RING) -> list[Summary]:
    """Means over patients, then sensitivity, specificity and accuracy pooled over voxels."""
    pooled = Overlap(*(scores[name + ending].sum() for name in COUNTS))
    return [mean_of(LABELS[name], scores[name + ending]) for name in MEASURES] + [
        Summary(LABELS[name], len(scores), 0, getattr(pooled, name)) for name in POOLED
    ]


def read_masks(case: Case, *columns: str) -> dict[str, Image]:
    """A case's masks by column, with its ``region`` if it has one."""
    masks = {column: case.read(column) for column in columns if case.has(column)}
    masks |= {"region": case.read("region", read_labels)} if case.has("region") else {}
    grids = [mask.grid for mask in masks.values()]
    if not case.has("scan") or all(grids[0].matches(grid) for grid in grids):
        return masks
    try:  # the scan's headers tell whether an ITK program has misplaced one of them
        scan = scan_grid(case.row["scan"], case.row.get("series") or None)
    except InputError:  # scoring does not need the scan
        return masks
    return {column: put_right(mask, scan, column) for column, mask in masks.items()}


def _score_case(case: Case) -> tuple[VesselScores, VesselScores, bool]:
    masks = read_masks(case, "reference", "prediction", *["uncorrected"] * case.corrected)
    reference = masks["reference"]

    def score(column: str) -> VesselScores:
        mask = masks.get(column) or reference.with_array(np.zeros(reference.grid.shape, bool))
        return score_vessels(reference, mask, masks.get("region"))

    used = score("prediction")
    resampled = not same_lattice(reference.grid, masks.get("prediction", reference).grid)
    return used, score("uncorrected") if case.corrected else used, resampled
