"""Bortsova et al.'s Tables 2 and E1 and Figure 3, for a cohort table of masks from any source.

Scans are read a few at a time, and each leaves only a few sums behind.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac import THRESHOLD_HU
from neurovasc.icac.model import IcacModel
from neurovasc.icac.settings import PAPER, AlignSettings
from neurovasc.icac.steps.align import align_scan, crop_scan, crop_shares
from neurovasc.image import Image, reorient
from neurovasc.io.mask import read_labels, read_probability
from neurovasc.metrics.curves import Curves, Sweep, sweep_thresholds
from neurovasc.metrics.overlap import Overlap, count_overlap
from neurovasc.metrics.space import common_grid, marked_grid, place, same_lattice
from neurovasc.metrics.summary import Summary, mean_of, summary_table
from neurovasc.settings import choose
from neurovasc.tables.cases import OK, Case, Cases
from neurovasc.tables.cohort import read_cohort
from neurovasc.tables.table import TableLike

#: The ensemble's members by their columns, named as in Table E1.
NETWORKS = {
    "probability_cross_entropy": "Cross-entropy",
    "probability_dice": "Dice",
    "probability_focal": "Focal",
    "probability_weighted": "Weighted",
}
VOLUMES = ["tp_mm3", "fp_mm3", "fn_mm3"]


def crop_to_calcium(masks: Mapping[str, Image], scan: Image | None = None) -> dict[str, Image]:
    """The masks, and the scan under ``"scan"``, on one small grid that holds all that is marked.

    The lattice is the scan's, or else the first mask's.
    """
    images = {"scan": scan, **masks} if scan else masks
    grid = marked_grid(common_grid(images), masks.values())
    return {name: place(image, grid) for name, image in images.items()}


def on_aligned_grid(
    head: Image, settings: AlignSettings, masks: Mapping[str, Image], scan: Image
) -> dict[str, Image]:
    """The masks and ``"scan"`` on the paper's crop, after aligning the scan to a reference head."""
    scan = reorient(scan)
    alignment, above = align_scan(scan, head, settings), scan.array > THRESHOLD_HU
    crop, dense = crop_scan(scan, alignment), crop_shares(scan.with_array(above), alignment)
    images = {"scan": crop}
    for name, mask in masks.items():
        # As for the labels in training: the marked share of what exceeds 130 HU in each voxel.
        marked = crop_shares(scan.with_array(place(mask, scan.grid).array * above), alignment)
        share = marked / np.maximum(dense, 0.01) * (crop.array > THRESHOLD_HU)
        images[name] = crop.with_array(share >= 0.5 if mask.array.dtype == bool else share)
    return images


def circled_calcium(outline: Image, scan: Image) -> Image:
    """The voxels of an annotation that exceed 130 HU, on a small part of the scan's grid."""
    images = crop_to_calcium({"reference": outline}, scan)
    drawn = images["reference"]
    return drawn.with_array(drawn.array & (images["scan"].array > THRESHOLD_HU))


def where_annotated(case: Case, masks: Mapping[str, Image]) -> dict[str, Image]:
    """The masks and maps, emptied outside the ``region`` in which the case was annotated."""
    if not case.has("region"):
        return dict(masks)
    region = case.read("region", read_labels)
    return {
        name: mask.with_array(mask.array * (place(region, mask.grid).array > 0))
        for name, mask in masks.items()
    }


def overlap_volumes(reference: Image, prediction: np.ndarray) -> dict[str, float]:
    """True positive, false positive and false negative volume, by the names in ``VOLUMES``."""
    counts = count_overlap(reference.array, prediction).scaled(reference.grid.voxel_volume)
    return dict(zip(VOLUMES, (counts.tp, counts.fp, counts.fn), strict=True))


def summarise_scores(scores: pd.DataFrame) -> list[Summary]:
    """The paper's measures from rows of ``VOLUMES``: pooled, then means over scans."""
    scans = [Overlap(*row) for row in scores[VOLUMES].to_numpy(float)]
    pooled, n = sum(scans, Overlap()), len(scans)
    having = [scan for scan in scans if scan.tp + scan.fn]
    ratios = {"F1": "dice", "Recall": "sensitivity", "Precision": "precision"}
    means = {
        f"{label} with ICAC, %": [100 * getattr(scan, name) for scan in having]
        for label, name in ratios.items()
    }
    means["FPV with ICAC, mm³"] = [scan.fp for scan in having]
    means["Volume with ICAC, mm³"] = [scan.tp + scan.fn for scan in having]
    means["FPV without ICAC, mm³"] = [scan.fp for scan in scans if not scan.tp + scan.fn]
    return [
        Summary(f"{label}, %", n, 0, 100 * getattr(pooled, name)) for label, name in ratios.items()
    ] + [mean_of(label, pd.Series(values, dtype=float)) for label, values in means.items()]


@dataclass(frozen=True)
class IcacEvaluation:
    """The calcium scores of a cohort. ``table2()`` sums them up, and ``per_scan()`` lists them."""

    cases: Cases
    #: ``tp_mm3``, ``fp_mm3`` and ``fn_mm3`` for each column of masks, indexed as the table.
    #: ``uncorrected`` is the method's own mask in every case with a usable reference, and an
    #: empty one where it gave none.
    scores: dict[str, pd.DataFrame]
    #: The curves of all accepted scans with a probability map, and of observer 2's among them.
    curves: dict[str, Curves]
    #: For each case: ``resampled``, and ``below_130_hu_mm3``, the volume cut from its reference.
    notes: pd.DataFrame

    def accepted(self, column: str = "prediction") -> pd.DataFrame:
        """The scores of one column without the failures; no rows if the table lacks it."""
        scores = self.scores.get(column, pd.DataFrame(columns=VOLUMES))
        return scores[self.cases.status[scores.index] == OK]

    def table2(self) -> pd.DataFrame:
        """The model on all scans, then the model and each observer on that observer's scans."""
        groups = {"Model": self.accepted(), "Model, with failures": self.scores["uncorrected"]}
        for column in self.cases.observers():
            if len(read := self.accepted(column)):
                name = column.replace("observer", "observer ").replace("_", " ")
                if column == "observer2" or len(read) < len(self.accepted()):
                    groups[f"Model on the scans of {name}"] = self.accepted().loc[read.index]
                groups[name.capitalize()] = read
        return summary_table({name: summarise_scores(scores) for name, scores in groups.items()})

    def networks(self) -> pd.DataFrame:
        """Table E1, on the scans that have every network's map; no rows without such maps."""
        columns = {NETWORKS.get(c, c): c for c in self.scores if c.startswith("probability_")}
        parts = {name: self.accepted(column) for name, column in columns.items()}
        shared = [i for i in self.accepted().index if all(i in p.index for p in parts.values())]
        parts = parts | {"Ensemble": self.accepted("uncorrected")} if parts and shared else {}
        return summary_table(
            {name: summarise_scores(scores.loc[shared]) for name, scores in parts.items()}
        )

    def folds(self) -> pd.DataFrame:
        """The measures in each ``fold`` of the table; no rows without that column."""
        scores = self.accepted()
        fold = self.cases.table.get("fold", pd.Series("", scores.index))[scores.index].astype(str)
        names = sorted(set(fold) - {""}, key=lambda name: (len(name), name))
        return summary_table(
            {f"Fold {name}": summarise_scores(scores[fold == name]) for name in names}
        )

    def examples(self) -> dict[str, dict[str, Image]]:
        """The scan and both masks of the cases with the best, median and worst F1.

        Only accepted cases with calcium and a ``scan`` count.
        """
        f1 = self.per_scan().query("reference_mm3 > 0")["f1"].sort_values(ascending=False)
        cases = [case for case in map(self.cases.case, f1.index) if case.has("scan")]
        places = {len(cases) // 2: "Median", 0: "Best", len(cases) - 1: "Worst"} if cases else {}
        examples = {}
        for n, rank in sorted(places.items()):
            scan = cases[n].read_scan()
            masks = {
                "Reference": circled_calcium(cases[n].read("reference"), scan),
                "Automatic": cases[n].read("prediction"),
            }
            title = f"{rank}: {cases[n].row['id']}"
            examples[title] = {"scan": scan, **where_annotated(cases[n], masks)}
        return examples

    def per_scan(self) -> pd.DataFrame:
        """A row for every id, with the volumes that ``agreement`` and ``stroke_risk`` take.

        Only accepted scans have volumes: a failure is no measurement of zero.
        """
        scores = self.accepted()
        frame = pd.DataFrame({"reference_mm3": scores["tp_mm3"] + scores["fn_mm3"]})
        for column in ("prediction", *self.cases.observers()):
            frame[f"{column}_mm3"] = self.accepted(column)[VOLUMES[:2]].sum(axis=1)
        overlaps = [Overlap(*row) for row in scores.to_numpy(float)]
        for label, name in {
            "recall": "sensitivity",
            "precision": "precision",
            "f1": "dice",
        }.items():
            frame[label] = [getattr(overlap, name) for overlap in overlaps]
        return self.cases.report(frame.join(scores).join(self.notes))


def across_folds(folds: pd.DataFrame) -> pd.DataFrame:
    """The mean and SD of each measure over the folds."""
    parts = folds.groupby("measure", sort=False)["value"]
    return summary_table(
        {"Mean ± SD": [mean_of(str(measure), values) for measure, values in parts]}
    )


def evaluate_icac(
    cohort: TableLike,
    decisions: TableLike | None = None,
    cut_off: float = 0.5,
    *,
    preset: str | None = None,
    alignment: str = "skull_base",
) -> IcacEvaluation:
    """Score calcium masks from any tool against their references, as in the paper's Table 2.

    Parameters
    ----------
    cohort
        A table with ``id``, ``reference`` and ``prediction``. Observers and ``probability`` maps
        are scored too. With a ``scan``, they and the reference keep only voxels above 130 HU.
        With a ``region``, nothing outside it is scored.
    decisions
        The file that the quality-control page saved.
    cut_off
        Turns a single network's probabilities into a mask.
    preset, alignment
        ``"paper"`` scores as published: on the aligned grid of 0.5 mm, after that ``alignment``
        (see :func:`segment_icac`). By default the scan's own voxels are scored.

    Returns
    -------
    IcacEvaluation

    Examples
    --------
    >>> import neurovasc as nv
    >>> table = nv.read_cohort(nv.simulate_cohort("icac", "heads", count=3))
    >>> result = nv.evaluate_icac(table.assign(prediction=table["reference"]))
    >>> float(result.per_scan()["f1"].min())
    1.0
    """
    if not 0 < cut_off < 1:
        raise InputError(f"cut_off is {cut_off:g}. Give a probability between 0 and 1.")
    columns, regrid = ["reference", "prediction"], None
    if preset:
        settings = choose("preset", preset, {"paper": PAPER}).with_alignment(alignment)
        regrid = partial(on_aligned_grid, IcacModel.load().reference, settings.alignment)
        columns.append("scan")
    cases = Cases(read_cohort(cohort, require=columns), decisions)
    observers = cases.observers()
    maps = [column for column in cases.table if column.startswith("probability")]
    scores: dict[str, dict[int, dict[str, float]]] = {}
    curves, notes = {"All scans": Curves(), "Scans of observer 2": Curves()}, {}
    score = partial(_score_case, observers, maps, cut_off, regrid)
    for case, (volumes, sweep, note) in cases.score(score, "Scoring", side_by_side=not regrid):
        notes[case.index] = note
        for column, values in volumes.items():
            scores.setdefault(column, {})[case.index] = values
        if sweep:
            curves["All scans"].add(sweep)
            if "observer2" in volumes:
                curves["Scans of observer 2"].add(sweep)
    return IcacEvaluation(
        cases,
        {name: pd.DataFrame.from_dict(rows, orient="index") for name, rows in scores.items()},
        {name: curve for name, curve in curves.items() if curve.with_reference},
        pd.DataFrame.from_dict(notes, orient="index"),
    )


def _score_case(
    observers: list[str], maps: list[str], cut_off: float, regrid: Callable | None, case: Case
) -> tuple[dict[str, dict[str, float]], Sweep | None, dict[str, float]]:
    if case.status != OK:
        observers, maps = [], []
    observers, maps = ([name for name in names if case.has(name)] for names in (observers, maps))
    masks = ["reference", "prediction", *["uncorrected"] * case.corrected, *observers]
    read = {name: case.read(name) for name in masks if case.has(name)}
    read |= {name: case.read(name, read_probability) for name in maps}
    read = where_annotated(case, read)
    # An unreadable scan is a common cause of failure, and must not hide that failure's cost.
    if case.status != OK:
        scan = _scan_of_failure(case)
    else:
        scan = case.read_scan() if regrid or case.has("scan") else None
    images = crop_to_calcium(read, scan)
    lattice = images["reference"].grid
    if regrid and case.status == OK:
        images = regrid(read, scan)
    reference = images["reference"]
    dense = images["scan"].array > THRESHOLD_HU if scan else np.ones(reference.grid.shape, bool)
    drawn = reference.with_array(reference.array & dense)

    nothing = np.zeros_like(dense)
    found = {"prediction": images["prediction"].array if "prediction" in images else nothing}
    own = images["uncorrected"].array if "uncorrected" in images else nothing
    found["uncorrected"] = own if case.corrected else found["prediction"]
    found |= {name: images[name].array & dense for name in observers}
    found |= {name: (images[name].array > cut_off) & dense for name in maps}
    sweep = None
    if "probability" in maps:
        probability = images["probability"].array * dense
        sweep = sweep_thresholds(drawn.array, probability, drawn.grid.voxel_volume)
    lattices = [read[name].grid for name in masks if name in read and read[name].array.size > 1]
    notes = {
        "resampled": not all(same_lattice(lattice, grid) for grid in lattices),
        "below_130_hu_mm3": reference.volume - drawn.volume if scan else np.nan,
    }
    return {name: overlap_volumes(drawn, mask) for name, mask in found.items()}, sweep, notes


def _scan_of_failure(case: Case) -> Image | None:
    try:
        return case.read_scan()
    except InputError:
        return None
