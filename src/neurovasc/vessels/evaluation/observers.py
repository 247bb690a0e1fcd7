"""Meijs et al.'s Table 2: the observers against each other, and the method against them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.metrics.summary import mean_of, summary_table
from neurovasc.stats.paired import paired_t
from neurovasc.tables.cases import OK, Case, Cases
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike, source_of
from neurovasc.vessels.evaluation.cohort import LABELS, read_masks
from neurovasc.vessels.evaluation.scores import MEASURES, score_vessels

INTER_OBSERVER = "Inter-observer"
#: The columns that each comparison of Table 2 takes as its reference and as the mask under test.
COMPARISONS = {
    INTER_OBSERVER: ("reference", "observer2"),
    "Intra-observer": ("reference", "observer1_repeat"),
    "Method vs. observer 1": ("reference", "prediction"),
    "Method vs. observer 2": ("observer2", "prediction"),
}


@dataclass(frozen=True)
class ObserverComparison:
    """The ``scores`` have a row for each of the ``COMPARISONS`` in each case."""

    cases: Cases
    scores: pd.DataFrame

    def table2(self) -> pd.DataFrame:
        """Table 2 as rows of numbers, with ``p`` of a paired t-test against the two observers."""
        scores = self.scores.set_index("id")
        parts = {name: scores[scores["comparison"] == name] for name in COMPARISONS}
        parts, between = {k: v for k, v in parts.items() if len(v)}, parts[INTER_OBSERVER]
        table = summary_table(
            {k: [mean_of(LABELS[m], v[m]) for m in MEASURES] for k, v in parts.items()}
        )
        table["p"] = [
            paired_t(part[m], between[m].reindex(part.index))
            if name.startswith("Method")
            else np.nan
            for name, part in parts.items()
            for m in MEASURES
        ]
        return table


def compare_observers(cohort: TableLike, decisions: TableLike | None = None) -> ObserverComparison:
    """Compare annotations of the same vessels with each other and with the method, ring included.

    Parameters
    ----------
    cohort
        A table with ``id``, ``reference``, and ``observer2`` or ``observer1_repeat``; perhaps
        also ``prediction`` and ``region``.
    decisions
        The file that the quality-control page saved.

    Returns
    -------
    ObserverComparison
        Its ``scores`` by scan, and the paper's ``table2()``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> result = nv.compare_observers(nv.simulate_cohort("vessels", "patients", count=2))
    >>> result.table2()["group"].unique().tolist()
    ['Inter-observer', 'Intra-observer']
    """
    table = read_cohort(cohort)
    if "reference" not in table:
        table = table.rename(columns={"observer1": "reference"})
    again = table.filter(["observer2", "observer1_repeat"]).notna().any(axis=1)
    if "reference" not in table or not again.any():
        raise InputError(
            f"{source_of(table).name} has no second annotation. Name observer 1's masks in a "
            "column 'reference', and the others in 'observer2', 'observer1_repeat' or both."
        )
    table = table[again]
    if not table.filter(["prediction"]).notna().any(axis=None):  # the observers alone, then
        table = table.drop(columns=["prediction", "status", "reason"], errors="ignore")
    cases = Cases(table, decisions, predicted="prediction" in table)
    rows = [row for _, rows in cases.score(_compare_case, "Comparing") for row in rows]
    return ObserverComparison(cases, pd.DataFrame(rows))


def _compare_case(case: Case) -> list[dict[str, object]]:
    method = ["prediction"] if case.status == OK else []
    masks = read_masks(case, "reference", "observer2", "observer1_repeat", *method)
    rows: list[dict[str, object]] = []
    for name, (first, second) in COMPARISONS.items():
        if first in masks and second in masks:
            scores = score_vessels(masks[first], masks[second], masks.get("region")).overall
            rows.append(
                {"id": case.row["id"], "comparison": name} | {m: scores[m] for m in MEASURES}
            )
    return rows
