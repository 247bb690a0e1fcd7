"""Quality control's verdicts, and the rows of a cohort that an analysis may use."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.io.cohort import read_cohort
from neurovasc.io.mask import read_mask

FAILED, REJECTED = "failed to process", "rejected in quality control"

_SPELLINGS = {
    "": "",
    **dict.fromkeys(["accept", "accepted"], "accept"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
}
_SIDES = ("left_mm3", "right_mm3")


def read_decisions(path: Path) -> pd.DataFrame:
    """A table with ``id`` and ``decision`` (accept, reject or empty), ``corrected``, or both."""
    table = read_cohort(path)
    if (name := _column(table, "decision")) is not None:
        spelt = _words(table[name])
        if len(unknown := table.loc[~spelt.isin(_SPELLINGS), name]):
            raise InputError(
                f"{path}: the decision {unknown.iloc[0]!r} is neither accept nor reject. "
                "Write one of the two, or leave the cell empty."
            )
        return table.drop(columns=name).assign(decision=spelt.map(_SPELLINGS))
    if "corrected" not in table:
        raise InputError(
            f"{path} has no decision column and no corrected column. "
            "Name the file that the quality-control page saved."
        )
    return table.assign(decision="")


def usable_rows(
    table: pd.DataFrame, decisions: Path | None = None
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that were neither failed nor rejected, and how many left for each reason.

    A ``corrected`` mask, named in either table, brings its row back and replaces its
    ``prediction`` and volumes. If that mask is also the row's ``reference``, the prediction stays
    the model's own, or the mask would be scored against itself. Scans without a decision are
    kept. The rows keep their index, and :func:`describe_quality` puts what happened into words.
    """
    table = table.copy()
    verdict = pd.Series("", index=table.index)
    corrections = table
    if decisions is not None:
        saved = _matching(read_decisions(decisions), table, decisions)
        verdict = saved["decision"].fillna("")
        if "corrected" in saved:
            columns = [name for name in saved if name.startswith("corrected")]
            corrections = saved[columns].combine_first(table.filter(columns))

    corrected = _words(corrections.get("corrected", verdict.str[:0])) != ""
    status = _column(table, "status")
    failed = (_words(table[status]) == "failed") if status else pd.Series(False, table.index)
    failed &= ~corrected
    rejected = (verdict == "reject") & ~corrected & ~failed
    for index in table.index[corrected]:
        _correct(table, index, corrections.loc[index])

    kept = table[~failed & ~rejected].copy()
    kept.attrs["quality"] = {
        "corrected": int(corrected.sum()),
        "undecided": int(((verdict == "") & ~corrected & ~failed).sum()) if decisions else 0,
    }
    counts = {FAILED: int(failed.sum()), REJECTED: int(rejected.sum())}
    return kept, {reason: count for reason, count in counts.items() if count}


def describe_quality(kept: pd.DataFrame, excluded: dict[str, int]) -> str:
    """A sentence or two on what :func:`usable_rows` left out and changed."""
    total = len(kept) + sum(excluded.values())
    reasons = "".join(f"; {count:,} {reason}" for reason, count in excluded.items())
    text = f"Kept {len(kept):,} of {total:,} rows{reasons}."
    facts = kept.attrs.get("quality", {})
    if facts.get("corrected"):
        text += f" Kept with a corrected mask: {facts['corrected']:,}."
    if facts.get("undecided"):
        text += f" Kept without a decision: {facts['undecided']:,}."
    return text


def _column(table: pd.DataFrame, name: str) -> str | None:
    return next((column for column in table if str(column).strip().lower() == name), None)


def _words(cells: pd.Series) -> pd.Series:
    return cells.astype(object).where(cells.notna(), "").astype(str).str.strip().str.lower()


def _matching(saved: pd.DataFrame, table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The saved rows, lined up with the table's."""
    if (name := _column(table, "id")) is None:
        raise InputError(f"{path} cannot be applied to a table without an id column. Add one.")
    ids = table[name].astype(str).str.strip()
    saved = saved.set_index("id")
    if not ids.isin(saved.index).any():
        raise InputError(
            f"{path} names none of the table's ids. Name the decisions saved for this cohort."
        )
    # A spreadsheet turns 007 into 7, and a rejection must not be lost with the zeros.
    missed = {text.lstrip("0").lower(): text for text in ids[~ids.isin(saved.index)]}
    for text in saved.index[~saved.index.isin(ids)]:
        if near := missed.get(text.lstrip("0").lower()):
            raise InputError(f"{path} has the id {text!r} for {near!r}. Write it as in the table.")
    return saved.reindex(ids).set_axis(table.index)


def _correct(table: pd.DataFrame, index: object, row: pd.Series) -> None:
    path = Path(row["corrected"])
    cells: dict[str, object] = {"corrected": path, "status": "ok", "reason": ""}
    if "reference" not in table or not _same_file(table.at[index, "reference"], path):
        cells["prediction"] = path
    if "volume_mm3" in table:
        cells["volume_mm3"] = volume = read_mask(path).volume
        # Only the annotation tool knows the sides, and only while the mask is as it left it.
        sides = pd.to_numeric(row.reindex([f"corrected_{s}" for s in _SIDES]), errors="coerce")
        known = np.isclose(sides.sum(skipna=False), volume, rtol=1e-4, atol=0.01)
        cells |= dict(zip(_SIDES, sides if known else [np.nan] * 2, strict=True))
    if "status" in table and _words(table.loc[[index], "status"]).item() != "failed":
        del cells["status"], cells["reason"]  # in a table of outcomes these are the user's own
    for name, value in cells.items():
        if name in table or name == "corrected":
            if name not in table:
                table[name] = None
            if isinstance(value, Path):
                table[name] = table[name].astype(object)
            elif isinstance(value, float) and isinstance(table.at[index, name], str):
                value = "" if np.isnan(value) else repr(float(value))
            table.at[index, name] = value


def _same_file(cell: object, path: Path) -> bool:
    return isinstance(cell, Path | str) and Path(cell).resolve() == path.resolve()
