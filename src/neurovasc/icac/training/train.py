"""Train and cross-validate the calcium method on a cohort table."""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import align, measure_calcium, predict
from neurovasc.icac.settings import IcacSettings
from neurovasc.icac.training.cohort import PREPARATION_GB, PreparedCohort, prepare_cohort
from neurovasc.icac.training.comparison import AFTER, compare, describe_gain, score_both
from neurovasc.icac.training.dataset import read_row
from neurovasc.icac.training.ensemble import fit_ensemble
from neurovasc.icac.training.folds import Split
from neurovasc.icac.training.start import starting_point
from neurovasc.io.output import output_folder
from neurovasc.io.write import write_image
from neurovasc.metrics.overlap import Overlap
from neurovasc.parallel import parallel_map, require_all
from neurovasc.tables.cohort import rename_clashes
from neurovasc.tables.table import TableLike, write_table

# Activations and their gradients, for each voxel of a batch and each filter of the top level.
_BYTES_PER_VOXEL_AND_FILTER = 70


@dataclass(frozen=True, eq=False)
class IcacTraining:
    """The result of :func:`train_icac`."""

    #: The trained model. Its ``facts`` hold the ``history`` of the losses and the ``accuracy``.
    model: IcacModel
    #: The model that training started from, which has no weights for a preset.
    start: IcacModel
    #: Every row of the cohort, with its ``status``, ``reason`` and ``reference_mm3``.
    scans: pd.DataFrame
    #: With folds, the table of out-of-fold masks that :func:`evaluate_icac` takes.
    results: pd.DataFrame | None
    #: The scores of the starting and the trained model side by side, on scans that neither was
    #: trained on: with folds all of them, and otherwise the validation scans.
    comparison: pd.DataFrame

    @property
    def verdict(self) -> str:
        """A sentence that says whether training helped."""
        return describe_gain(self.comparison)


def train_icac(
    cohort: TableLike,
    output_dir: Path | str,
    *,
    preset: str | IcacSettings | None = None,
    model: IcacModel | Path | str | None = None,
    epochs: int | None = None,
    folds: int | None = None,
    alignment: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> IcacTraining:
    """Train the calcium ensemble on annotated scans. Called again, an interrupted run goes on.

    Parameters
    ----------
    cohort
        A table with ``id``, ``scan``, ``reference``, and perhaps ``participant`` and ``region``.
    output_dir
        Gets the folder ``model``; with ``folds`` also ``results.csv``, ``scans`` and ``folds``.
    preset, model
        Train from random weights by ``"paper"``, ``"siphon"``, ``"quick"`` or your own settings;
        or go on from a model. By default training goes on from the shipped model.
    epochs, alignment
        Replace the schedule's number of epochs, and the alignment (see :func:`segment_icac`).
    folds
        Also cross-validate, in this many folds of participants.
    seed, scheduler
        The seed of splits, patches and weights, and the address of a Dask scheduler.

    Returns
    -------
    IcacTraining

    Examples
    --------
    >>> import neurovasc as nv
    >>> cohort = nv.simulate_cohort("icac", "heads", count=3)
    >>> toy = nv.IcacSettings.preset("quick").model_copy(update={"shared_epochs": 0})
    >>> list(nv.train_icac(cohort, "adapted", preset=toy, epochs=1).model.weights)
    ['cross_entropy', 'dice', 'focal', 'weighted']
    """
    start = starting_point(preset, model, epochs=epochs, folds=folds or None, alignment=alignment)
    output_dir = Path(output_dir)
    with output_folder(output_dir / "model", "icac_model", names=["model.json"]) as folder:
        ready = prepare_cohort(cohort, start, output_dir / ".icac_train.work", scheduler)
        (split,) = ready.splits(0, start.settings.validation_share, seed)
        trained = fit_split(ready, start, split, seed)
        comparison = _compare_on_validation(ready, start, trained, split)
        _with_accuracy(trained, comparison).save(folder)
    results = None
    if folds:
        results, comparison = cross_validate(ready, start, output_dir, seed, scheduler)
    shutil.rmtree(ready.work)
    model = IcacModel.load(output_dir / "model")
    return IcacTraining(model, start, ready.table, results, comparison)


def _compare_on_validation(
    cohort: PreparedCohort, start: IcacModel, trained: IcacModel, split: Split
) -> pd.DataFrame:
    scores = []
    for index in np.array(list(cohort.scans))[split.validation].tolist():
        row, prepared = cohort.table.loc[index].to_dict(), cohort.scans[index]
        if prepared.scan_digest not in start.scans_seen:
            aligned = align(read_row(row), start, prepared.alignment)
            scores.append(score_both(row, aligned, start, trained))
    return compare(scores)


def _with_accuracy(model: IcacModel, comparison: pd.DataFrame) -> IcacModel:
    """The model with its scores on the validation scans in its card."""
    rows = comparison.astype(object).where(comparison.notna(), None).to_dict("index")
    accuracy = {
        "measured_on": "the validation scans, which chose the weights but did not train them",
        **rows.get(AFTER, {"scans": 0}),
        "comparison": rows,
    }
    return replace(model, facts=model.facts | {"accuracy": accuracy})


def fit_split(cohort: PreparedCohort, start: IcacModel, split: Split, seed: int) -> IcacModel:
    """Train one ensemble on the training and validation scans of a split."""
    scans = list(cohort.scans.values())
    training, validation = ([scans[i] for i in part] for part in (split.training, split.validation))
    return fit_ensemble(start, training, validation, seed, cohort.work)


def cross_validate(
    cohort: PreparedCohort,
    start: IcacModel,
    folder: Path,
    seed: int = 0,
    scheduler: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predict every scan with an ensemble that never saw its participant.

    Returns ``results.csv``, which it writes, and the comparison with ``start``. The masks and
    probabilities go to ``scans/<id>/``, and the models to ``folds/<k>/``. Folds run side by side.
    """
    known, settings = set(start.scans_seen), start.settings
    if seen := [scan.id for scan in cohort.scans.values() if scan.scan_digest in known]:
        raise InputError(
            f"The starting model was trained on {len(seen)} of these scans (such as {seen[0]}), so "
            "they cannot test it. Start from another model, or leave them out."
        )
    splits = cohort.splits(settings.folds, settings.validation_share, seed)
    voxels = settings.training.batch * float(np.prod(settings.training.patch))
    memory = (
        PREPARATION_GB + voxels * settings.network.filters[0] * _BYTES_PER_VOXEL_AND_FILTER / 1e9
    )
    folder = folder.resolve()
    with output_folder(folder, "icac_cross_validation", names=["results.csv"]) as staging:
        run = partial(_run_fold, cohort=cohort, start=start, seed=seed, to=staging)
        folds = require_all(parallel_map(run, enumerate(splits), memory, "Folds", scheduler))
        results = {index: row for rows, _ in folds for index, row in rows.items()}
        found = pd.DataFrame.from_dict(results, orient="index").astype({"fold": "Int64"})
        table = rename_clashes(cohort.table, list(found)).join(found)
        files = [name for name in found if name.startswith(("prediction", "probability"))]

        def under(root: Path) -> pd.DataFrame:
            paths = {n: [root / p if isinstance(p, str) else None for p in table[n]] for n in files}
            return table.assign(**paths)

        write_table(under(staging), staging / "results.csv")
    return under(folder), compare(score for _, scores in folds for score in scores)


def _run_fold(
    job: tuple[int, Split], cohort: PreparedCohort, start: IcacModel, seed: int, to: Path
) -> tuple[dict[int, dict[str, Any]], list[dict[str, Overlap]]]:
    """Train one fold, and write its test scans' masks. Returns their rows by index, and scores."""
    fold, split = job
    model = fit_split(cohort, start, split, seed)
    model.save(to / "folds" / str(fold))
    results, scores = {}, []
    for index in np.array(list(cohort.scans))[split.test].tolist():
        row = cohort.table.loc[index].to_dict()
        scan = read_row(row)
        aligned = align(scan, start, cohort.scans[index].alignment)
        prediction = predict(aligned, model)
        scores.append(score_both(row, aligned, start, model))
        result = measure_calcium(prediction, model)
        images = {"prediction": result.mask, "probability": prediction.probability()}
        images |= {f"probability_{loss}": prediction.probability(loss) for loss in model.weights}
        files = {name: f"scans/{row['id']}/{name}.nii.gz" for name in images}
        for name, image in images.items():
            write_image(image, to / files[name])
        if scan.source.corrected:
            write_image(scan, to / "scans" / row["id"] / "scan_corrected.nii.gz")
        extras = {"cut_off": model.settings.cut_off, "doubt": result.doubt}
        values = {name: value for name, value in result.values.items() if np.ndim(value) == 0}
        results[index] = {"fold": fold, **files, **values, **extras}
    return results, scores
