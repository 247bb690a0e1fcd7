"""Quality control's verdicts, and the rows of a cohort that an analysis may use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.io.corrections import Correction, correct_mask, remove_lesions
from neurovasc.io.results import STAMP, read_result
from neurovasc.progress import track
from neurovasc.tables.cohort import bare_id, read_cohort
from neurovasc.tables.table import (
    TableLike,
    cell_error,
    column_key,
    listed,
    numbers,
    optional_column,
    source_of,
    texts,
)

FAILED, REJECTED = "failed to process", "rejected in quality control"

#: How a decision may be written, in lower case. The quality-control page reads by it too.
SPELLINGS = {
    "": "",
    **dict.fromkeys(["accept", "accepted"], "accept"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
}
#: What a ``status`` can be in a table of results.
_STATUSES = {"ok", "failed", "rejected", "unannotated", "unusable", "trained on", ""}
#: The measures that a correction gives anew, and that ``corrected_<name>`` may state.
MEASURES = ("volume_mm3", "left_mm3", "right_mm3", "present", "agatston")
#: All the columns that follow from a mask. Those of arteries and veins become missing values.
VOLUMES = (
    *MEASURES,
    *("artery_mm3", "vein_mm3", "left_artery_mm3", "right_artery_mm3"),
    *("left_delay_s", "right_delay_s", "delay_difference_s"),
)
#: A cell of ``removed``: the numbers of lesions, with spaces between them.
REMOVED = r"(\d+( +\d+)*)?"


@dataclass(frozen=True)
class Quality:
    """A table after quality control, with all its rows."""

    #: The rows, with the corrections in place.
    table: pd.DataFrame
    failed: pd.Series
    rejected: pd.Series
    #: By the table's index.
    corrections: dict[Any, Correction]
    #: How many scans each remark applies to.
    remarks: dict[str, int]


def read_decisions(path: TableLike) -> pd.DataFrame:
    """A table with ``id``, and any of ``decision`` (accept or reject), ``corrected``, ``removed``.

    The result always has ``decision``, ``removed`` and ``result_stamp``, empty where not given.
    """
    table = read_cohort(path)
    if not any(optional_column(table, name) for name in ("decision", "corrected", "removed")):
        raise InputError(
            f"{source_of(table).name}: has no decision column and no corrected column. "
            "Name the file that the quality-control page saved."
        )
    decision, removed = _cells(table, "decision").str.lower(), _cells(table, "removed")
    checks = {
        "decision": (
            decision.isin(SPELLINGS),
            "is neither accept nor reject. Write one of the two",
        ),
        "removed": (removed.str.fullmatch(REMOVED), "is no list of lesions. Write one such as 2 5"),
    }
    for name, (valid, problem) in checks.items():
        if not valid.all():
            column = optional_column(table, name) or name
            raise cell_error(table, column, valid.idxmin(), f"{problem}, or leave it empty.")
    own = {"decision": decision.map(SPELLINGS), "removed": removed, STAMP: _cells(table, STAMP)}
    return table.drop(columns=[c for name in own if (c := optional_column(table, name))]).assign(
        **own
    )


def status_column(table: pd.DataFrame) -> str | None:
    """The column that says how processing went. A user's own ``status`` has other values."""
    name = optional_column(table, "status")
    values = set(texts(table, name).str.lower()) if name else {""}
    return name if "ok" in values or (values != {""} and values <= _STATUSES) else None


def usable_rows(
    table: pd.DataFrame, decisions: TableLike | None = None, *, correct: bool = True
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that :func:`apply_decisions` keeps, and how many left for each reason.

    The rows keep their index, and :func:`describe_quality` puts what happened into words.
    """
    quality = apply_decisions(table, decisions, correct=correct)
    kept = quality.table[~quality.failed & ~quality.rejected].copy()
    kept.attrs["quality"] = quality.remarks
    counts = {FAILED: int(quality.failed.sum()), REJECTED: int(quality.rejected.sum())}
    return kept, {reason: count for reason, count in counts.items() if count}


def apply_decisions(
    table: pd.DataFrame, decisions: TableLike | None = None, *, correct: bool = True
) -> Quality:
    """Mark the failed and the rejected rows, and put corrections in place.

    A ``corrected`` mask (a ``Path``), named in either table, brings its row back and replaces its
    ``prediction`` and measures. If that mask is also the row's ``reference``, the prediction stays
    the model's own, or the mask would be scored against itself. Lesions that were ``removed``
    must be gone from it, and leave the measures of any other row. Scans without a decision are
    kept. Without ``correct``, corrections are only counted. Decisions that do not fit their rows
    raise an ``InputError``.
    """
    status, before = status_column(table), _statuses(table)
    saved = pd.DataFrame("", table.index, ["decision", "removed", STAMP])
    if decisions is not None:
        saved = _lined_up(read_decisions(decisions), table)
    masks = _one_mask_each(table, saved)
    has_mask = pd.Series(table.index.isin(list(masks)), table.index)
    unchecked = _check_stamps(table, saved)

    # An evaluation's cases.csv carries the volumes of the scans that it was told to reject.
    rejected = (saved["decision"] == "reject") | (before == "rejected")
    restored = has_mask & correct
    failed = (before == "failed") & ~restored
    rejected &= ~restored & ~failed
    trimmed = saved[(saved["removed"] != "") & ~has_mask & ~failed & ~rejected]
    corrections = _make_corrections(table, masks, saved, trimmed.index) if correct else {}

    table = _with_corrections(table, corrections)
    if status:
        recovered = (before == "failed") & restored
        table.loc[recovered, status] = "ok"
        if "reason" in table:
            table.loc[recovered, "reason"] = ""
    undecided = (saved["decision"] == "") & ~restored & ~failed & ~rejected
    remarks = {
        "Kept with a corrected mask": restored.sum(),
        "Corrected masks that could not be checked against their scans": sum(
            not correction.checked for correction in corrections.values()
        ),
        "Kept with lesions removed": correct * len(trimmed),
        "Corrections not applied, as no measure of the masks is analysed": (
            0 if correct else len(masks) + len(trimmed)
        ),
        f"Decisions matched by id alone, for want of a {STAMP}": unchecked,
        "Kept without a decision": 0 if decisions is None else undecided.sum(),
    }
    remarks = {remark: int(count) for remark, count in remarks.items() if count}
    return Quality(table, failed, rejected, corrections, remarks)


def removed_lesions(table: pd.DataFrame, decisions: TableLike) -> dict[str, list[int]]:
    """By id, the lesions that quality control removed from the table's results."""
    saved = _lined_up(read_decisions(decisions), table)
    _check_stamps(table, saved)
    cells = zip(saved["id"], saved["removed"], strict=True)
    return {name: _lesion_numbers(cell) for name, cell in cells if cell}


def describe_quality(kept: pd.DataFrame, excluded: dict[str, int]) -> str:
    """Sentences on what :func:`usable_rows` changed or could not check, if anything."""
    return " ".join(f"{remark}: {n:,}." for remark, n in kept.attrs.get("quality", {}).items())


def _cells(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as text; empty if the table lacks it."""
    return texts(table, column) if optional_column(table, column) else pd.Series("", table.index)


def _statuses(table: pd.DataFrame) -> pd.Series:
    """How processing went for each row, in lower case; empty if the table does not say."""
    status = status_column(table)
    return texts(table, status).str.lower() if status else pd.Series("", table.index)


def _lesion_numbers(cell: str) -> list[int]:
    return [int(number) for number in cell.split()]


def _lined_up(saved: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The saved rows, in the order and with the index of the table's."""
    file = source_of(saved).name
    if (name := optional_column(table, "id")) is None:
        raise InputError(f"{file}: cannot be applied to a table without ids. Add an id column.")
    ids = table[name].astype(str).str.strip()
    saved = saved.set_index("id")
    # A spreadsheet turns 007 into 7, and a rejection must not be lost with the zeros.
    missed = {bare_id(text): text for text in ids[~ids.isin(saved.index)]}
    for text in saved.index[~saved.index.isin(ids)]:
        if near := missed.get(bare_id(text)):
            raise InputError(f"{file}: has the id {text!r} for {near!r}. Write it as in the table.")
    if not ids.isin(saved.index).any():
        raise InputError(
            f"{file}: names none of the table's ids. Name the decisions for this cohort."
        )
    saved = saved.reindex(ids).set_axis(table.index).assign(id=ids)
    return saved.fillna(dict.fromkeys(["decision", "removed", STAMP], ""))


def _check_stamps(table: pd.DataFrame, saved: pd.DataFrame) -> int:
    """Stop unless each decision was made on its row's result. Returns how many cannot tell."""
    decided = (saved["decision"] != "") | (saved["removed"] != "")
    decided |= saved.index.isin(list(_corrected_masks(saved)))
    saved = saved[decided & (_statuses(table) != "failed")]
    if saved.empty:  # two joined tables of results may then disagree on their stamps
        return 0
    stamps, predictions = _cells(table, STAMP), table.get("prediction", {})
    misfits, unchecked = [], 0
    for row, stamp in saved[STAMP].items():
        # The folder may have been run again since this table was copied, so both must agree.
        current = {stamps[row], stamp and read_result(predictions.get(row)).get(STAMP, "")} - {""}
        if not stamp or not current:
            unchecked += 1
        elif current != {stamp}:
            misfits.append(saved.at[row, "id"])
    if misfits:
        raise InputError(
            f"{source_of(saved).name}: the decisions on {listed(misfits, 50)} were made on other "
            "results. The scan with that id, or its mask, has changed since. Load the file in this "
            "run's quality.html, look at those scans again, and save it."
        )
    return unchecked


def _corrected_masks(table: pd.DataFrame) -> dict[Any, tuple[Path, dict[str, float]]]:
    """By row: the corrected mask, and the measures that are stated for it."""
    paths = {row: at for row, at in table.get("corrected", {}).items() if isinstance(at, Path)}
    stated = _stated(table.loc[list(paths)])
    return {row: (path, stated[row]) for row, path in paths.items()}


def _one_mask_each(
    table: pd.DataFrame, saved: pd.DataFrame
) -> dict[Any, tuple[Path, dict[str, float]]]:
    """The corrected masks of both tables. Stops if a row has two, for one would be lost."""
    own, decided = _corrected_masks(table), _corrected_masks(saved)
    both = [row for row in own if row in decided]
    if twice := [row for row in both if own[row][0].resolve() != decided[row][0].resolve()]:
        raise InputError(
            "The table and the decisions name different corrected masks for "
            f"{listed(list(saved.loc[twice, 'id']), 50)}. Clear the cell of the one to leave out."
        )
    return own | decided


def _stated(table: pd.DataFrame) -> dict[Any, dict[str, float]]:
    """By row: the numbers in the ``corrected_<measure>`` columns."""
    names = [name for name in MEASURES if name != "present" and f"corrected_{name}" in table]
    values = pd.DataFrame({n: numbers(table, f"corrected_{n}") for n in names}, table.index)
    return {row: cells.dropna().to_dict() for row, cells in values.iterrows()}


def _make_corrections(
    table: pd.DataFrame,
    masks: dict[Any, tuple[Path, dict[str, float]]],
    saved: pd.DataFrame,
    trimmed: pd.Index,
) -> dict[Any, Correction]:
    """Measure every correction, and stop once with all those that do not fit."""
    corrections, problems, stated = {}, [], _stated(saved.loc[trimmed])
    rows = [*masks, *trimmed]
    for row in track(rows, "Corrections") if rows else []:
        cells = table.loc[row].rename(column_key).to_dict()
        removed = _lesion_numbers(saved.at[row, "removed"])
        try:
            if row in masks:
                corrections[row] = correct_mask(cells, *masks[row], removed)
            else:
                corrections[row] = remove_lesions(cells, removed, stated[row])
        except InputError as error:
            problems.append(f"id {str(cells.get('id', row))!r}: {error}")
    if problems:
        raise InputError(
            f"Corrections that do not fit their scans: {len(problems)}. Mend or clear their cells "
            "of corrected or removed.\n" + "\n".join(problems[:50])
        )
    return corrections


def _with_corrections(table: pd.DataFrame, corrections: dict[Any, Correction]) -> pd.DataFrame:
    if not corrections:
        return table.copy()
    own = {name: column for name in VOLUMES if (column := optional_column(table, name))}
    present = own.pop("present", None)
    table = table.assign(**{name: numbers(table, name) for name in own.values()})
    if any(correction.path for correction in corrections.values()):
        paths = [corrections[row].path if row in corrections else None for row in table.index]
        table["corrected"] = pd.Series(paths, table.index, object)
    if present:
        table[present] = texts(table, present)
        spelt = ("0", "1") if table[present].isin(["0", "1"]).any() else ("False", "True")
    for row, correction in corrections.items():
        path = correction.path
        if path and "prediction" in table and table.get("reference", {}).get(row) != path:
            table.at[row, "prediction"] = path
        for name, column in own.items():
            table.at[row, column] = correction.values.get(name, np.nan)
        if present:
            table.at[row, present] = spelt[correction.values["present"]]
    return table
