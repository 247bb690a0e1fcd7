"""Train and cross-validate the calcium method on a cohort table."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurovasc.errors import InputError, describe_failure
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, predict, summarise
from neurovasc.icac.training.dataset import Case, prepare_case, read_row
from neurovasc.icac.training.ensemble import fit_ensemble, scans_seen
from neurovasc.icac.training.folds import Split, make_splits
from neurovasc.io.output import output_folder
from neurovasc.io.write import write_image
from neurovasc.parallel import spread
from neurovasc.tables.cohort import read_cohort, set_aside
from neurovasc.tables.participants import group_rows
from neurovasc.tables.table import write_table

_PREPARATION_GB = 2.0
# Activations and their gradients, for each voxel of a batch and each filter of the top level.
_BYTES_PER_VOXEL_AND_FILTER = 70


class Cohort(NamedTuple):
    """A cohort whose scans are aligned and ready for training."""

    #: Every row, with ``status`` and ``reason``.
    table: pd.DataFrame
    #: The rows that can be used, by their index in ``table``.
    cases: dict[int, Case]
    #: Holds the aligned scans and the checkpoints.
    work: Path

    def discard(self) -> None:
        """Remove the aligned scans and the checkpoints, once the results are safe."""
        shutil.rmtree(self.work)


@contextmanager
def prepared(cohort: Path, start: IcacModel, work: Path) -> Iterator[Cohort]:
    """:func:`prepare_cohort`, discarded if the block ends without error."""
    ready = prepare_cohort(cohort, start, work)
    yield ready
    ready.discard()


def prepare_cohort(
    cohort: Path, start: IcacModel, work: Path, scheduler: str | None = None
) -> Cohort:
    """Align every scan of a table with ``id``, ``scan`` and ``reference``.

    A scan that fails gets a reason and is left out. ``work`` keeps the aligned scans and the
    checkpoints for a run that is interrupted.
    """
    table = read_cohort(cohort, require=("scan", "reference")).reset_index(drop=True)
    work = Path(work).resolve() / "icac-training"
    work.mkdir(parents=True, exist_ok=True)
    outcomes = dict(
        spread(
            partial(prepare_case, start=start, folder=work),
            table.to_dict("records"),
            memory_gb=_PREPARATION_GB,
            scheduler=scheduler,
            label="Aligning",
        )
    )
    cases = {row: case for row, case in sorted(outcomes.items()) if isinstance(case, Case)}
    table = set_aside(table, ["status", "reason", "reference_mm3", "outside_mm3"])
    table["status"] = ["ok" if row in cases else "failed" for row in table.index]
    table["reason"] = [
        "" if isinstance(outcome := outcomes[index], Case) else describe_failure(outcome, row)
        for index, row in enumerate(table.to_dict("records"))
    ]
    for name in "reference_mm3", "outside_mm3":
        table[name] = pd.Series({row: getattr(case, name) for row, case in cases.items()})
    if not cases:
        raise InputError(f"{cohort}: no scan can be used. The first: {table['reason'][0]}")
    if not any(case.reference_mm3 > case.outside_mm3 for case in cases.values()):
        raise InputError(
            f"{cohort}: no reference marks a voxel above 130 HU near the carotids, so there is "
            "nothing to learn. Check that each reference belongs to its scan."
        )
    return Cohort(table, cases, work)


def train_icac(cohort: Cohort, start: IcacModel, folder: Path, seed: int = 0) -> IcacModel:
    """Train one ensemble on a whole cohort, and write it to the model folder ``folder``."""
    cases = list(cohort.cases.values())
    (split,) = _splits(cohort, start, 0, seed)
    with output_folder(folder, "icac_model", names=["model.json"]) as staging:
        _fit(start, cases, split, seed, cohort.work).save(staging)
    return IcacModel.load(folder)


def cross_validate(
    cohort: Cohort, start: IcacModel, folder: Path, seed: int = 0, scheduler: str | None = None
) -> pd.DataFrame:
    """Predict every scan with an ensemble that never saw its participant.

    Writes and returns ``results.csv``. The masks and probabilities go to ``scans/<id>/``, and the
    models to ``folds/<k>/``. Folds run side by side.
    """
    cases, rows = list(cohort.cases.values()), cohort.table.loc[list(cohort.cases)]
    known = set(scans_seen(start))
    if seen := [case.id for case in cases if case.scan_digest in known]:
        raise InputError(
            f"The starting model was trained on {len(seen)} of these scans (such as {seen[0]}), so "
            "they cannot test it. Start from another model, or leave them out."
        )
    splits = _splits(cohort, start, start.settings.folds, seed)
    jobs = [(k, split, rows.iloc[split.test].to_dict("records")) for k, split in enumerate(splits)]
    folder = Path(folder).resolve()
    with output_folder(folder, "icac_cross_validation", names=["results.csv"]) as staging:
        run = partial(_run_fold, start=start, cases=cases, seed=seed, work=cohort.work, to=staging)
        memory = _training_gb(start)
        outcomes = dict(spread(run, jobs, memory_gb=memory, scheduler=scheduler, label="Folds"))
        results: dict[int, dict[str, Any]] = {}
        for fold, outcome in outcomes.items():
            if isinstance(outcome, Exception):
                raise outcome
            results |= dict(zip(rows.index[splits[fold].test], outcome, strict=True))
        found = pd.DataFrame.from_dict(results, orient="index").astype({"fold": "Int64"})
        table = set_aside(cohort.table, list(found)).join(found)
        files = [name for name in found if name.startswith(("prediction", "probability"))]

        def under(root: Path) -> pd.DataFrame:
            paths = {n: [root / p if isinstance(p, str) else None for p in table[n]] for n in files}
            return table.assign(**paths)

        write_table(under(staging), staging / "results.csv")
    return under(folder)


def _splits(cohort: Cohort, start: IcacModel, folds: int, seed: int) -> list[Split]:
    rows = cohort.table.loc[list(cohort.cases)]
    names = rows.get("participant", rows["id"])
    groups = group_rows(
        list(names.where(names != "", rows["id"])),
        [case.scan_digest for case in cohort.cases.values()],
    )
    calcified = np.array([case.reference_mm3 > case.outside_mm3 for case in cohort.cases.values()])
    return make_splits(groups, folds, start.settings.validation_share, seed, calcified)


def _fit(start: IcacModel, cases: list[Case], split: Split, seed: int, work: Path) -> IcacModel:
    training, validation = ([cases[row] for row in part] for part in split[:2])
    return fit_ensemble(start, training, validation, seed, work)


def _run_fold(
    job: tuple[int, Split, list[dict[str, Any]]],
    start: IcacModel,
    cases: list[Case],
    seed: int,
    work: Path,
    to: Path,
) -> list[dict[str, Any]]:
    fold, split, rows = job
    model = _fit(start, cases, split, seed, work)
    model.save(to / "folds" / str(fold))
    results = []
    for index, row in zip(split.test, rows, strict=True):
        scan = read_row(row)
        prediction = predict(align(scan, model, cases[index].alignment), model)
        result = summarise(prediction, model)
        images = {"prediction": result.mask, "probability": prediction.probability()}
        images |= {f"probability_{loss}": prediction.probability(loss) for loss in model.weights}
        files = {name: f"scans/{row['id']}/{name}.nii.gz" for name in images}
        (to / "scans" / row["id"]).mkdir(parents=True)
        for name, image in images.items():
            write_image(image, to / files[name])
        if scan.source.corrected:
            write_image(scan, to / "scans" / row["id"] / "scan_corrected.nii.gz")
        extras = {"cut_off": model.settings.cut_off, "doubt": result.doubt}
        results.append({"fold": fold, **files, **result.values, **extras})
    return results


def _training_gb(start: IcacModel) -> float:
    training, filters = start.settings.training, start.settings.network.filters[0]
    voxels = training.batch * float(np.prod(training.patch))
    return _PREPARATION_GB + voxels * filters * _BYTES_PER_VOXEL_AND_FILTER / 1e9
