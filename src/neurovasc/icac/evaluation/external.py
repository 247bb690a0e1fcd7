"""Appendix E4: apply trained ensembles to another scanner's scans, with and without smoothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurovasc.errors import InputError, RefusedError
from neurovasc.icac.digest import voxel_digest
from neurovasc.icac.evaluation.external_tables import TEST, TUNING, Example, ExternalTest
from neurovasc.icac.evaluation.scores import circled_calcium, overlap_volumes, where_annotated
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import AlignedScan, Rule, align, predict
from neurovasc.icac.steps.align import align_scan
from neurovasc.icac.steps.checks import check_spectrum
from neurovasc.image import AIR, Image, reorient, resample
from neurovasc.manifest.published import published
from neurovasc.metrics.space import place
from neurovasc.tables.cases import OK, Case, Cases, TrainedOnError
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike, source_of

#: The paper's search, in pixels of the aligned grid.
SIGMAS = tuple(n / 10 for n in range(1, 11))
_RULES: tuple[Rule, ...] = ("original", "smoothed", "both")
_EXAMPLES = 3


def load_ensembles(folder: Path) -> list[IcacModel]:
    """One model folder, or every fold of a cross-validation's output folder."""
    folds = sorted(folder.glob("folds/*/model.json")) or sorted(folder.glob("*/model.json"))
    if (folder / "model.json").exists() and not (folder / "folds").is_dir():
        folds = []
    models = [IcacModel.load(path) for path in [card.parent for card in folds] or [folder]]
    first = models[0]
    for model in models:
        same = model.settings.crop == first.settings.crop
        same &= model.settings.network.margin == first.settings.network.margin
        if not same or not np.array_equal(model.reference.array, first.reference.array):
            raise InputError(
                f"{folder} holds models with different crops or reference scans. "
                "Name one model, or the output folder of one cross-validation."
            )
    return models


def validate_externally(
    cohort: TableLike,
    model: list[IcacModel] | IcacModel | Path | str | None = None,
    decisions: TableLike | None = None,
    *,
    tuning: int | None = None,
    sigmas: Sequence[float] = SIGMAS,
    alignment: str | None = None,
    seed: int = 0,
) -> ExternalTest:
    """Test calcium models on another scanner's scans, with and without smoothing (appendix E4).

    Parameters
    ----------
    cohort, decisions
        A table with ``id``, ``scan`` and ``reference``, and the quality-control page's file.
    model
        One or more models, or the output folder of a cross-validation. By default the shipped one.
    tuning, sigmas, seed
        How many random participants choose among the ``sigmas`` (in pixels); the others are
        tested. By default 14, as in the paper, or a quarter of a smaller cohort.
    alignment
        Replaces the models' own. The paper used ``"whole_head"``.

    Returns
    -------
    ExternalTest
        Its ``sigma``, ``scores``, ``table_e2()`` and ``agreement_table()``.

    Examples
    --------
    >>> import neurovasc as nv
    >>> nv.validate_externally(nv.simulate_cohort("icac", "heads", count=3), sigmas=[0.6]).sigma
    0.6
    """
    if isinstance(model, str | Path):
        models = load_ensembles(Path(model))
    else:
        models = list(model) if isinstance(model, list) else [IcacModel.load(model)]
    models[0] = replace(models[0], settings=models[0].settings.with_alignment(alignment))
    table = read_cohort(cohort, require=["scan", "reference"])
    # The models run afresh, so what an earlier run made of a scan is beside the point.
    cases = Cases(
        table.drop(columns=["prediction", "status", "reason"], errors="ignore"),
        decisions,
        predicted=False,
    )
    people = table.get("participant", table["id"]).where(lambda cell: cell != "", table["id"])
    people = people[cases.status == OK]
    if tuning is None:
        tuning = min(
            int(published("bortsova.external_tuning").value), max(people.nunique() // 4, 1)
        )
    if not 0 < tuning < people.nunique():
        raise InputError(
            f"{source_of(table).name}: participants with a reference: {people.nunique()}; "
            f"tuning: {tuning}. One or more must tune the smoothing, with others left to test it."
        )
    if not sigmas or not all(0 < sigma <= 10 for sigma in sigmas):
        raise InputError(f"sigmas are {list(sigmas)}. Give numbers of pixels above 0, up to 10.")
    names = np.random.default_rng(seed).permutation(sorted(set(people)))
    order = people.map({name: n for n, name in enumerate(names)}).sort_values(kind="stable").index

    scans: dict[int, dict[str, Any]] = {}
    rows: list[dict[str, Any]] = []
    tuners: set[str] = set()
    examples: list[Example] = []
    sigma = 0.0
    prepared = cases.score(lambda case: _prepare(case, models, scans), "Testing", [OK], order)
    for case, (aligned, manual, annotated, outside) in prepared:
        if len(tuners) < tuning:
            tuners.add(people[case.index])
        role = TUNING if people[case.index] in tuners else TEST
        scans[case.index]["role"] = role
        if role == TUNING:
            turn = (len(tuners) - 1) % len(models)
            runs = [(turn, each) for each in sorted({0.0, *sigmas})]
        else:
            sigma = sigma or _best_sigma(pd.DataFrame(rows))
            runs = [(n, each) for n in range(len(models)) for each in (0.0, sigma)]
        shown = []
        for n, each in runs:
            prediction = predict(aligned, models[n], each)
            for rule in _RULES if each else _RULES[-1:]:
                found = prediction.calcium(models[n].settings, rule=rule) & annotated
                volumes = overlap_volumes(manual, found)
                volumes["fn_mm3"] += outside
                head = {"id": case.row["id"], "role": role, "ensemble": n + 1}
                rows.append(head | {"sigma": each, "rule": rule} | volumes)
                if role == TEST and n == 0 and rule == "both":
                    shown.append((manual.with_array(found), prediction.smoothed))
        if shown:
            # A copy, or the view would keep the whole scan alive.
            region = aligned.region.with_array(aligned.region.array.copy())
            to_head = np.linalg.inv(aligned.alignment.transform)
            smoothed = resample(shown[1][1], region.grid, to_head, fill=AIR)
            examples.append(
                Example(case.row["id"], region, smoothed, manual, shown[0][0], shown[1][0])
            )
            examples = sorted(examples, key=lambda example: -example.manual.volume)[:_EXAMPLES]
    if not sigma:
        raise InputError(
            f"{source_of(table).name}: no scan is left to test after tuning. {cases.describe()} "
            "Lower tuning, or add scans."
        )
    frame = pd.DataFrame.from_dict(scans, orient="index").sort_index()
    return ExternalTest(cases, models, frame, pd.DataFrame(rows), sigma, examples)


def _prepare(
    case: Case, models: list[IcacModel], scans: dict[int, dict[str, Any]]
) -> tuple[AlignedScan, Image, np.ndarray, float]:
    """The aligned scan, and what it is scored against.

    That is the reference and the annotated voxels within the model's reach, and the reference's
    volume beyond it.
    """
    scan, model = case.read_scan(), models[0]
    if voxel_digest(scan) in {seen for each in models for seen in each.scans_seen}:
        raise TrainedOnError
    drawn = circled_calcium(case.read("reference"), scan)
    check_spectrum(scan.source, model)
    facts = scans[case.index] = {"aligned": False}
    try:
        alignment = align_scan(reorient(scan), model.reference, model.settings.alignment)
    except RefusedError as error:
        raise RefusedError(f"Alignment failed. {error}") from None
    facts |= {"aligned": True, "alignment_error_hu": alignment.error_hu}
    aligned = align(scan, model, alignment)
    facts |= {"noise_hu": aligned.texture.noise_hu, "sharpness": aligned.texture.sharpness}
    facts["smoothed_by_default"] = aligned.texture.exceeds(model.settings)
    reach = aligned.region.with_array(np.ones(aligned.region.grid.shape, bool))
    drawn, annotated = where_annotated(case, {"drawn": drawn, "reach": reach}).values()
    manual = place(drawn, aligned.region.grid)
    beyond = np.count_nonzero(drawn.array) - np.count_nonzero(manual.array)
    return aligned, manual, annotated.array, beyond * scan.grid.voxel_volume


def _best_sigma(scores: pd.DataFrame) -> float:
    """The highest pooled F1; without any calcium found, the least wrong volume."""
    sums = scores.query("sigma > 0 and rule == 'both'").groupby("sigma").sum(numeric_only=True)
    wrong = sums["fp_mm3"] + sums["fn_mm3"]
    return float((wrong / (sums["tp_mm3"] + 1e-9)).idxmin())
