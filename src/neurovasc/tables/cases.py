"""Walk a cohort for an evaluation, a few scans at a time, and account for every row."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from neurovasc.errors import InputError, RefusedError, describe_failure
from neurovasc.image import Grid, Image
from neurovasc.io.dicom_masks import from_dicom, is_dicom_file
from neurovasc.io.mask import read_mask
from neurovasc.io.results import read_result
from neurovasc.io.scan import read_scan, scan_grid
from neurovasc.parallel import thread_count
from neurovasc.progress import track
from neurovasc.tables import decisions as quality
from neurovasc.tables.cohort import rename_clashes
from neurovasc.tables.decisions import apply_decisions, status_column
from neurovasc.tables.table import TableLike

T = TypeVar("T")

_MOST_THREADS = 4  # each holds a scan and its masks
# Threads may read these side by side. The DICOM readers switch warnings off for the whole process.
_PLAIN_FILES = (".nii", ".nii.gz", ".nrrd", ".mha")

OK, FAILED, REJECTED = "ok", "failed", "rejected"
UNANNOTATED, UNUSABLE, TRAINED_ON = "unannotated", "unusable", "trained on"
#: What each status but ``ok`` means, in words that follow a count.
MEANINGS = {
    UNANNOTATED: "without a reference",
    UNUSABLE: "with a file that cannot be used",
    TRAINED_ON: "that the model was trained on",
    FAILED: quality.FAILED,
    REJECTED: quality.REJECTED,
}


class TrainedOnError(Exception):
    """A scoring function raises this for a scan that its model was trained on."""


@dataclass(frozen=True)
class Case:
    """One row. Its ``prediction`` is the one to use, and ``uncorrected`` the method's own."""

    index: int
    row: pd.Series
    status: str
    #: Makes the prediction, where a correction has changed it from what its file holds.
    make_prediction: Callable[[], Image] | None = None

    def has(self, column: str) -> bool:
        """Whether the row names a file in that column."""
        return isinstance(self.row.get(column), Path)

    @property
    def corrected(self) -> bool:
        """Whether the prediction is a corrected mask, or has had lesions removed."""
        replaced = self.row.get("prediction") != self.row.get("uncorrected")
        return replaced or self.make_prediction is not None

    def read(self, column: str, reader: Callable[[Any], Image] = read_mask) -> Image:
        """The file of a column. An error names the column, for folder names may name patients."""
        if not self.has(column):
            raise InputError(f"{column}: the cell is empty. Name a file.")
        path = self.row[column]
        try:
            make = self.make_prediction if column == "prediction" else None
            if not make and column != "scan" and is_dicom_file(path):
                return reader(from_dicom(path, self._grid()))
            return reader(make() if make else path)
        except InputError as error:
            raise InputError(describe_failure(error, {column: path})) from None

    def _grid(self) -> Grid | None:
        """The grid of the scan, or of a mask on it. A DICOM mask lacks the slices left empty."""
        for column in ("scan", "prediction", "reference"):
            path = self.row[column] if self.has(column) else None
            if path and path.exists() and (column == "scan" or not is_dicom_file(path)):
                try:
                    return scan_grid(path, self.row.get("series") or None)
                except InputError as error:
                    raise InputError(describe_failure(error, {column: path})) from None
        return None

    def read_scan(self) -> Image:
        """The row's scan, of the series that the row names."""
        return self.read("scan", lambda path: read_scan(path, self.row.get("series") or None))


class Cases:
    """A cohort table with quality control applied, and each row's ``status`` and ``reason``.

    With ``predicted``, a row without a prediction counts as a failure of the method, and one
    whose model was trained on its scan is left out.
    """

    def __init__(
        self, table: pd.DataFrame, decisions: TableLike | None = None, *, predicted: bool = True
    ) -> None:
        self._quality = apply_decisions(table, decisions)
        self._decided = decisions is not None
        #: The user's rows, with corrected masks in place.
        self.table = self._quality.table
        self.status = pd.Series(OK, table.index)
        self.status[self._quality.failed] = FAILED
        self.status[self._quality.rejected] = REJECTED
        self.reason = pd.Series("", table.index)
        if "reason" in table:
            self.reason = table["reason"].astype(str).where(self.status == FAILED, "")
        self._own = table.get("prediction", pd.Series([None] * len(table), table.index))
        if predicted:
            absent = (self.status == OK) & self.table["prediction"].isna()
            self.status[absent], self.reason[absent] = FAILED, "No prediction is named."
            trained_on = [read_result(path).get("trained_on", False) for path in self._own]
            self.status[trained_on] = TRAINED_ON
        self.status[table["reference"].isna()] = UNANNOTATED

    def score(
        self,
        function: Callable[[Case], T],
        label: str,
        statuses: Sequence[str] = (OK, FAILED, REJECTED),
        order: pd.Index | None = None,
        side_by_side: bool = False,
    ) -> Iterator[tuple[Case, T]]:
        """Each case of those statuses with its result, in the table's order or in ``order``.

        A method's refusal makes a case ``failed``, and other bad input makes it ``unusable``.
        ``side_by_side`` says that ``function`` may run on several cases at once.
        """
        done = 0
        status = self.status if order is None else self.status[order]
        cases = [self.case(index) for index in status.index[status.isin(statuses)]]
        files = [cell for case in cases for cell in case.row if isinstance(cell, Path)]
        if side_by_side and all(file.name.endswith(_PLAIN_FILES) for file in files):
            calls = _started_ahead(function, cases)
        else:
            calls = (partial(function, case) for case in cases)
        for case, call in zip(track(cases, label), calls, strict=True):
            index = case.index
            try:
                result = call()
            except TrainedOnError:
                self.status[index] = TRAINED_ON
                continue
            except InputError as error:
                self.status[index] = FAILED if isinstance(error, RefusedError) else UNUSABLE
                self.reason[index] = str(error)
                continue
            done += self.status[index] == OK
            yield case, result
        if not done:
            counts = ", ".join(f"{count} {why}" for why, count in self.left_out().items())
            problems = self.problems().query("reason != ''").head(1)
            example = "".join(f" For id {p.id}: {p.reason}" for p in problems.itertuples())
            raise InputError(f"No row of the cohort can be evaluated: {counts}.{example}")

    def case(self, index: int) -> Case:
        """The row of the table's ``index``."""
        row = self.table.loc[index].copy()
        row["uncorrected"] = self._own[index]
        correction = self._quality.corrections.get(index)
        in_place = correction and correction.path in (None, row.get("prediction"))
        return Case(
            index, row, self.status[index], correction.mask if correction and in_place else None
        )

    def count(self, *statuses: str) -> int:
        """The number of rows with any of these statuses."""
        return int(self.status.isin(statuses).sum())

    def left_out(self, *statuses: str) -> dict[str, int]:
        """How many rows have each of these statuses (by default all but ok), by its meaning."""
        return {MEANINGS[s]: n for s in statuses or MEANINGS if (n := self.count(s))}

    def flow(self) -> list[tuple[str, int, dict[str, int]]]:
        """The steps of a flow chart, from all rows to those without a failure."""
        scored = self.count(OK, FAILED, REJECTED)
        return [
            ("Scans in the table", len(self.table), {}),
            ("Fit to be scored", scored, self.left_out(UNANNOTATED, UNUSABLE, TRAINED_ON)),
            ("Without the failures", self.count(OK), self.left_out(FAILED, REJECTED)),
        ]

    def problems(self) -> pd.DataFrame:
        """The id, status and reason of each annotated row that is not ok."""
        return self._head()[~self.status.isin([OK, UNANNOTATED])]

    def report(self, scores: pd.DataFrame) -> pd.DataFrame:
        """A row for every id: status, ``scores``, and the user's columns other than files."""
        ours = self._head().join(scores)
        repeated = ["id", "status", "reason"] if status_column(self.table) else ["id"]
        theirs = rename_clashes(self.table.drop(columns=repeated, errors="ignore"), list(ours))
        files = theirs.map(lambda cell: cell is None or isinstance(cell, Path)).any()
        return ours.join(theirs.loc[:, ~files.astype(bool)])

    def observers(self) -> list[str]:
        """The columns of further observers that name at least one file."""
        names = [c for c in self.table if re.fullmatch(r"observer\d+(_repeat)?", c)]
        return [name for name in sorted(names) if self.table[name].notna().any()]

    def describe(self) -> str:
        """Sentences on what was left out, and on whatever makes the scores look too good."""
        ok = self.table[self.status == OK]
        reasons = "".join(f"; {count:,} {why}" for why, count in self.left_out().items())
        sentences = [f"Scans evaluated: {len(ok):,} of {len(self.table):,}{reasons}."]
        if not self._decided:
            sentences.append("No quality-control decisions were given, so none is rejected.")
        sentences += [f"{remark}: {n:,}." for remark, n in self._quality.remarks.items()]
        changed = ok.index.intersection(list(self._quality.corrections))
        if "prediction" in ok and (n := sum(self.case(index).corrected for index in changed)):
            sentences.append(
                f"Predictions that a person corrected: {n:,}. Their scores are those of the "
                "method and its corrector together."
            )
        if "region" in ok and 0 < (n := ok["region"].isna().sum()) < len(ok):
            sentences.append(f"Scans without a region, which are scored whole: {n:,}.")
        origin = ok.get("reference_origin", pd.Series("", ok.index)).astype(str).str.lower()
        if "corrected" in ok:
            origin[
                ok["corrected"].notna() & (ok["corrected"] == ok["reference"]) & (origin == "")
            ] = "model"
        if n := int((origin == "model").sum()):
            sentences.append(
                f"References that began as the model's own output: {n:,} of {len(ok):,}. People "
                "leave much of a draft as it is, so agreement with these is too high."
            )
        if n := int((origin == "mask").sum()):
            sentences.append(
                f"References that began as an existing mask: {n:,}. If the method under test made "
                "that mask, agreement with these is too high."
            )
        return " ".join(sentences)

    def _head(self) -> pd.DataFrame:
        return pd.DataFrame({"id": self.table["id"], "status": self.status, "reason": self.reason})


def _started_ahead(function: Callable[[Case], T], cases: list[Case]) -> Iterator[Callable[[], T]]:
    """For each case, a call that waits for its result. Threads work on the next few meanwhile."""
    threads = min(thread_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        started = deque(pool.submit(function, case) for case in cases[:threads])
        for case in cases[threads:]:
            started.append(pool.submit(function, case))
            yield started.popleft().result
        yield from (future.result for future in started)
