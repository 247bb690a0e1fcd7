"""Quality control's verdicts, and the rows of a cohort that an analysis may use."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike, cell_error, numbers, optional_column, source_of, texts

FAILED, REJECTED = "failed to process", "rejected in quality control"

_SPELLINGS = {
    "": "",
    **dict.fromkeys(["accept", "accepted"], "accept"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
}
#: What a ``status`` can be in a table of results.
_STATUSES = {"ok", "failed", "rejected", "unannotated", "unusable", "trained on", ""}
_SIDES = ("left_mm3", "right_mm3")
#: The columns that a corrected mask replaces.
VOLUMES = ("volume_mm3", *_SIDES)


def read_decisions(path: TableLike) -> pd.DataFrame:
    """A table with ``id`` and ``decision`` (accept, reject or empty), ``corrected``, or both."""
    table = read_cohort(path)
    if name := optional_column(table, "decision"):
        spelt = texts(table, name).str.lower()
        if (unknown := ~spelt.isin(_SPELLINGS)).any():
            problem = "is neither accept nor reject. Write one of the two, or leave it empty."
            raise cell_error(table, name, unknown.idxmax(), problem)
        return table.drop(columns=name).assign(decision=spelt.map(_SPELLINGS))
    if "corrected" not in table:
        raise InputError(
            f"{source_of(table).name}: has no decision column and no corrected column. "
            "Name the file that the quality-control page saved."
        )
    return table.assign(decision="")


def status_column(table: pd.DataFrame) -> str | None:
    """The column that says how processing went. A user's own ``status`` has other values."""
    name = optional_column(table, "status")
    values = set(texts(table, name).str.lower()) if name else {""}
    return name if "ok" in values or (values != {""} and values <= _STATUSES) else None


def usable_rows(
    table: pd.DataFrame, decisions: TableLike | None = None, *, correct: bool = True
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that were neither failed nor rejected, and how many left for each reason.

    A ``corrected`` mask (a ``Path``), named in either table, brings its row back and replaces its
    ``prediction`` and volumes. If that mask is also the row's ``reference``, the prediction stays
    the model's own, or the mask would be scored against itself. Scans without a decision are
    kept. The rows keep their index, and :func:`describe_quality` puts what happened into words.
    Without ``correct``, corrected masks are only counted.
    """
    verdict, corrections = pd.Series("", table.index), _corrections(table)
    if decisions is not None:
        saved = _lined_up(read_decisions(decisions), table)
        verdict = saved["decision"].fillna("")
        corrections |= _corrections(saved)
    unused, corrections = (0, corrections) if correct else (len(corrections), {})

    corrected = table.index.isin(list(corrections))
    status = status_column(table)
    before = texts(table, status).str.lower() if status else pd.Series("", table.index)
    # An evaluation's cases.csv carries the volumes of the scans that it was told to reject.
    failed, verdict = before == "failed", verdict.mask(before == "rejected", "reject")
    table = _apply(table, corrections) if corrections else table.copy()
    if status:
        table.loc[failed & corrected, status] = "ok"
    if status and "reason" in table:
        table.loc[failed & corrected, "reason"] = ""
    failed &= ~corrected
    rejected = (verdict == "reject") & ~corrected & ~failed

    kept = table[~failed & ~rejected].copy()
    undecided = (verdict == "") & ~corrected & ~failed
    kept.attrs["quality"] = (
        len(corrections),
        unused,
        0 if decisions is None else int(undecided.sum()),
    )
    counts = {FAILED: int(failed.sum()), REJECTED: int(rejected.sum())}
    return kept, {reason: count for reason, count in counts.items() if count}


def describe_quality(kept: pd.DataFrame, excluded: dict[str, int]) -> str:
    """A sentence or two on what :func:`usable_rows` left out and changed."""
    total = len(kept) + sum(excluded.values())
    reasons = "".join(f"; {count:,} {reason}" for reason, count in excluded.items())
    text = f"Kept {len(kept):,} of {total:,} rows{reasons}."
    corrected, unused, undecided = kept.attrs.get("quality", (0, 0, 0))
    if corrected:
        text += f" Kept with a corrected mask: {corrected:,}."
    if unused:
        text += f" Corrected masks not applied, as volume_mm3 is not analysed: {unused:,}."
    if undecided:
        text += f" Kept without a decision: {undecided:,}."
    return text


def _lined_up(saved: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The saved rows, in the order and with the index of the table's."""
    file = source_of(saved).name
    if (name := optional_column(table, "id")) is None:
        raise InputError(f"{file}: cannot be applied to a table without ids. Add an id column.")
    ids = table[name].astype(str).str.strip()
    saved = saved.set_index("id")
    # A spreadsheet turns 007 into 7, and a rejection must not be lost with the zeros.
    missed = {text.lstrip("0").lower(): text for text in ids[~ids.isin(saved.index)]}
    for text in saved.index[~saved.index.isin(ids)]:
        if near := missed.get(text.lstrip("0").lower()):
            raise InputError(f"{file}: has the id {text!r} for {near!r}. Write it as in the table.")
    if not ids.isin(saved.index).any():
        raise InputError(
            f"{file}: names none of the table's ids. Name the decisions for this cohort."
        )
    return saved.reindex(ids).set_axis(table.index)


def _corrections(table: pd.DataFrame) -> dict[object, tuple[Path, list[float]]]:
    """By row: the corrected mask, and the volumes that the annotation tool gave its sides."""
    sides = pd.DataFrame(np.nan, table.index, _SIDES)
    for name in _SIDES:
        if f"corrected_{name}" in table:
            sides[name] = numbers(table, f"corrected_{name}")
    masks = table.get("corrected", {}).items()
    return {row: (path, sides.loc[row].tolist()) for row, path in masks if isinstance(path, Path)}


def _apply(
    table: pd.DataFrame, corrections: dict[object, tuple[Path, list[float]]]
) -> pd.DataFrame:
    from neurovasc.io.mask import read_mask  # statistics without corrections need no image library

    own = {name: optional_column(table, name) for name in VOLUMES}
    volumes = {name: numbers(table, name) for name in own.values() if name}
    table = table.assign(**volumes, corrected=None)
    for row, (path, sides) in corrections.items():
        table.at[row, "corrected"] = path
        if "prediction" in table and table.get("reference", {}).get(row) != path:
            table.at[row, "prediction"] = path
        if volumes:
            volume = read_mask(path).volume
            # The sides are known only while the mask is as the annotation tool left it.
            known = np.isclose(sum(sides), volume, rtol=1e-4, atol=0.01)
            values = [volume, *(sides if known else [np.nan] * 2)]
            for name, value in zip(own.values(), values, strict=True):
                if name:
                    table.at[row, name] = value
    return table
