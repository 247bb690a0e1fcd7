"""Align a whole cohort for training, and split it by participant."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurovasc.errors import InputError, describe_failure
from neurovasc.icac.model import IcacModel
from neurovasc.icac.training.dataset import TrainingScan, prepare_training_scan
from neurovasc.icac.training.folds import Split, make_splits
from neurovasc.parallel import parallel_map
from neurovasc.tables.cohort import read_cohort, rename_clashes
from neurovasc.tables.participants import group_rows
from neurovasc.tables.table import TableLike, source_of

PREPARATION_GB = 2.0


class PreparedCohort(NamedTuple):
    """A cohort whose scans are aligned and ready for training."""

    #: Every row, with ``status`` and ``reason``.
    table: pd.DataFrame
    #: The rows that can be used, by their index in ``table``.
    scans: dict[int, TrainingScan]
    #: Holds the aligned scans and the checkpoints, for a run that is interrupted.
    work: Path

    def splits(self, folds: int, validation_share: float, seed: int) -> list[Split]:
        """Positions among ``scans`` for each fold; with ``folds=0``, one split without a test."""
        rows, scans = self.table.loc[list(self.scans)], self.scans.values()
        names = rows.get("participant", rows["id"])
        people = list(names.where(names != "", rows["id"]))
        groups = group_rows(people, [scan.scan_digest for scan in scans])
        calcified = np.array([scan.reference_mm3 > scan.outside_mm3 for scan in scans])
        return make_splits(groups, folds, validation_share, seed, calcified)


def prepare_cohort(
    cohort: TableLike, start: IcacModel, work: Path, scheduler: str | None = None
) -> PreparedCohort:
    """Align every scan of a table into ``work``. One that fails gets a reason and is left out."""
    table = read_cohort(cohort, require=("scan", "reference")).reset_index(drop=True)
    name, rows, work = source_of(table).name, table.to_dict("records"), work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    prepare = partial(prepare_training_scan, start=start, folder=work)
    outcomes = parallel_map(prepare, rows, PREPARATION_GB, "Aligning", scheduler)
    scans = {index: scan for index, scan in enumerate(outcomes) if isinstance(scan, TrainingScan)}
    table = rename_clashes(table, ["status", "reason", "reference_mm3", "outside_mm3"])
    table["status"] = ["ok" if index in scans else "failed" for index in table.index]
    table["reason"] = [
        describe_failure(outcome, row) if isinstance(outcome, Exception) else ""
        for outcome, row in zip(outcomes, rows, strict=True)
    ]
    for column in "reference_mm3", "outside_mm3":
        table[column] = pd.Series({index: getattr(scan, column) for index, scan in scans.items()})
    if not scans:
        raise InputError(f"{name}: no scan can be used. The first: {table['reason'][0]}")
    if not any(scan.reference_mm3 > scan.outside_mm3 for scan in scans.values()):
        raise InputError(
            f"{name}: no reference marks a voxel above 130 HU near the carotids, so there is "
            "nothing to learn. Check that each reference belongs to its scan."
        )
    return PreparedCohort(table, scans, work)
