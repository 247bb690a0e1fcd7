"""Meijs et al.'s Tables 2 and 3, for a cohort table of masks from any source."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.image import Image
from neurovasc.io.mask import read_labels
from neurovasc.metrics.overlap import Overlap
from neurovasc.metrics.space import same_lattice
from neurovasc.metrics.summary import Summary, mean_of, stack
from neurovasc.stats.paired import paired_t
from neurovasc.tables.cases import OK, Case, Cases
from neurovasc.tables.cohort import read_cohort
from neurovasc.vessels.evaluation.scores import (
    COUNTS,
    MEASURES,
    NO_RING,
    POOLED,
    VesselScores,
    score_vessels,
)

#: The paper's name for each measure.
LABELS = dict(
    zip(
        (*MEASURES, *POOLED),
        (
            *("DSC", "HD (mm)", "MHD (mm)", "95% HD (mm)", "CMD (mm)", "AVD (%)"),
            *("Sensitivity", "Specificity", "Accuracy"),
        ),
        strict=True,
    )
)
INTER_OBSERVER = "Inter-observer"
#: The columns that each comparison of Table 2 takes as its reference and as the mask under test.
COMPARISONS = {
    INTER_OBSERVER: ("reference", "observer2"),
    "Intra-observer": ("reference", "observer1_repeat"),
    "Method vs. observer 1": ("reference", "prediction"),
    "Method vs. observer 2": ("observer2", "prediction"),
}


@dataclass(frozen=True)
class VesselEvaluation:
    """The scores of a cohort. Each frame has a column for each measure, indexed as the table."""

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

    def groups(self) -> dict[str, pd.DataFrame]:
        """The accepted scores overall and for each subvolume."""
        parts = self.subvolumes[self.subvolumes["status"] == OK].groupby("subvolume")
        return {"Overall": self.accepted} | {f"Subvolume {n}": part for n, part in parts}

    def table3(self, ending: str = NO_RING) -> pd.DataFrame:
        """Table 3 as rows of numbers; ``ending=""`` scores the ring too."""
        return stack({name: summarise(part, ending) for name, part in self.groups().items()})

    def with_failures(self) -> pd.DataFrame:
        """The overall summary without and with the failures, each without and with the ring."""
        sets = {"Without failures": self.accepted, "With failures": self.uncorrected}
        return stack(
            {
                f"{name}, {ring}": summarise(scores, ending)
                for ring, ending in (("ring left out", NO_RING), ("all voxels", ""))
                for name, scores in sets.items()
            }
        )

    def worst(self) -> tuple[str, dict[str, Image]]:
        """The id and masks of the accepted case with the lowest Dice."""
        case = self.cases.case(self.accepted["dice"].fillna(1).idxmin())
        return case.row["id"], _read(case, "reference", "prediction")


def evaluate_vessels(cohort: Path, decisions: Path | None = None) -> VesselEvaluation:
    """Score each ``prediction`` against its ``reference``, inside its ``region`` if it has one."""
    cases = Cases(read_cohort(cohort, require=["reference", "prediction"]), decisions)
    scores, uncorrected, subvolumes = {}, {}, []
    for case, (used, own, resampled) in cases.score(_score_case, "Scoring"):
        scores[case.index] = used.overall | {"resampled": resampled}
        uncorrected[case.index] = own.overall
        head = {"id": case.row["id"], "status": case.status}
        subvolumes += [head | {"subvolume": n} | part for n, part in used.subvolumes.items()]
    first, second = (pd.DataFrame.from_dict(rows, "index") for rows in (scores, uncorrected))
    parts = pd.DataFrame(subvolumes or {"id": [], "status": [], "subvolume": []})
    return VesselEvaluation(cases, first, second, parts)


def summarise(scores: pd.DataFrame, ending: str = NO_RING) -> list[Summary]:
    """Means over patients, then sensitivity, specificity and accuracy pooled over voxels."""
    pooled = Overlap(*(scores[name + ending].sum() for name in COUNTS))
    return [mean_of(LABELS[name], scores[name + ending]) for name in MEASURES] + [
        Summary(LABELS[name], len(scores), 0, getattr(pooled, name)) for name in POOLED
    ]


def compare_observers(cohort: Path, decisions: Path | None = None) -> tuple[Cases, pd.DataFrame]:
    """A row for each of :data:`COMPARISONS` in each case that was annotated more than once.

    The ring is scored. Where the method failed, the observers are still compared.
    """
    table = read_cohort(cohort)
    if "reference" not in table:
        table = table.rename(columns={"observer1": "reference"})
    again = table.filter(["observer2", "observer1_repeat"]).notna().any(axis=1)
    if "reference" not in table or not again.any():
        raise InputError(
            f"{cohort} has no second annotation. Name observer 1's masks in a column 'reference', "
            "and the others in 'observer2', 'observer1_repeat' or both."
        )
    table = table[again]
    if not table.filter(["prediction"]).notna().any(axis=None):  # the observers alone, then
        table = table.drop(columns=["prediction", "status", "reason"], errors="ignore")
    cases = Cases(table, decisions, predicted="prediction" in table)
    rows = [row for _, rows in cases.score(_compare_case, "Comparing") for row in rows]
    return cases, pd.DataFrame(rows)


def table2(scores: pd.DataFrame) -> pd.DataFrame:
    """Table 2 as rows of numbers, with ``p`` of a paired t-test against the two observers."""
    parts = {name: scores[scores["comparison"] == name].set_index("id") for name in COMPARISONS}
    parts, between = {k: v for k, v in parts.items() if len(v)}, parts[INTER_OBSERVER]
    table = stack({k: [mean_of(LABELS[m], v[m]) for m in MEASURES] for k, v in parts.items()})
    table["p"] = [
        paired_t(part[m], between[m].reindex(part.index)) if name.startswith("Method") else np.nan
        for name, part in parts.items()
        for m in MEASURES
    ]
    return table


def _read(case: Case, *columns: str) -> dict[str, Image]:
    masks = {column: case.read(column) for column in columns if case.has(column)}
    return masks | ({"region": case.read("region", read_labels)} if case.has("region") else {})


def _score_case(case: Case) -> tuple[VesselScores, VesselScores, bool]:
    masks = _read(case, "reference", "prediction", *["uncorrected"] * case.corrected)
    reference = masks["reference"]

    def score(column: str) -> VesselScores:
        mask = masks.get(column) or reference.with_array(np.zeros(reference.grid.shape, bool))
        return score_vessels(reference, mask, masks.get("region"))

    used = score("prediction")
    resampled = not same_lattice(reference.grid, masks.get("prediction", reference).grid)
    return used, score("uncorrected") if case.corrected else used, resampled


def _compare_case(case: Case) -> list[dict[str, object]]:
    method = ["prediction"] if case.status == OK else []
    masks = _read(case, "reference", "observer2", "observer1_repeat", *method)
    rows: list[dict[str, object]] = []
    for name, (first, second) in COMPARISONS.items():
        if first in masks and second in masks:
            scores = score_vessels(masks[first], masks[second], masks.get("region")).overall
            rows.append(
                {"id": case.row["id"], "comparison": name} | {m: scores[m] for m in MEASURES}
            )
    return rows
