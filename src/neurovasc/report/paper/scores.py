"""The results and the methods of the evaluations in sentences, made from the run."""

import pandas as pd

from neurovasc.icac.evaluation.external_tables import WITH, WITHOUT, ExternalTest
from neurovasc.icac.evaluation.lesion_risk import AUTOMATIC, REFERENCE, LesionRisk
from neurovasc.icac.evaluation.scores import IcacEvaluation
from neurovasc.provenance import software
from neurovasc.report.paper.origin import describe_origin
from neurovasc.report.paper.references import cite_by_name
from neurovasc.report.tables import as_printed
from neurovasc.report.words import Labels, listing, number, p_value, with_interval
from neurovasc.tables.cases import FAILED, OK, REJECTED, Cases
from neurovasc.tables.survival import SurvivalData
from neurovasc.vessels.evaluation.cohort import VesselEvaluation


def _cells(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary's printed cells, to be looked up by group and then by measure."""
    return as_printed(summary).set_index("measure")


def vessel_results(result: VesselEvaluation) -> list[str]:
    """Overlap and distance with and without the ring, and what the failures cost."""
    cells = _cells(result.with_failures())
    every, ringless = (
        cells["Without failures, all voxels"],
        cells["Without failures, ring left out"],
    )
    paragraphs = [
        f"In {_scans(result.cases.count(OK))}, Dice (mean ± SD) was {every['DSC']} on all voxels, "
        f"and {ringless['DSC']} without the ring of voxels round the reference. On all voxels, "
        f"the modified Hausdorff distance in mm was {every['MHD (mm)']}, and the pooled "
        f"sensitivity {every['Sensitivity']}."
    ]
    if failures := result.cases.count(FAILED, REJECTED):
        paragraphs.append(
            f"That leaves out {_scans(failures)} that failed or that quality control rejected. "
            f"With these, Dice on all voxels was {cells['With failures, all voxels']['DSC']}."
        )
    return paragraphs


def vessel_methods(result: VesselEvaluation) -> list[str]:
    """Where the masks came from, and how they were scored."""
    region = " inside the annotated region" if len(result.subvolumes) else ""
    return [
        _origin(result.cases),
        f"Masks were compared with the reference{region} by the measures of "
        f"{cite_by_name('meijs2017')}: the Dice coefficient (DSC), the Hausdorff distance (HD), "
        "its mean (MHD) and 95th percentile, the contour mean distance (CMD) and the absolute "
        "volume difference (AVD), as means over scans; and sensitivity, specificity and accuracy, "
        "pooled over voxels. Each distance is the larger of its two directions. All were computed "
        "on all voxels, and again without the ring of voxels that touch the reference. "
        f"{_software()}",
    ]


def observer_results(summary: pd.DataFrame) -> str:
    """Dice for each comparison of observers and method."""
    parts = [
        f"{cells['DSC']} ({str(name).lower()}, {_scans(int(cells['n']))})"
        for name, cells in _cells(summary).items()
    ]
    return f"Dice (mean ± SD) was {listing(parts).replace('†', '')}."


def calcium_results(result: IcacEvaluation) -> str:
    """Pooled scores, false calcium, the second observer, and what the failures cost."""
    cells, cases = _cells(result.table2()), result.cases
    model = cells["Model"]
    volumes = result.per_scan()["reference_mm3"].dropna()
    having, free = int((volumes > 0).sum()), int((volumes == 0).sum())
    sentences = [f"Of {_scans(len(volumes))}, {having:,} had calcium in the reference."]
    if having:
        sentences.append(f"Pooled over all scans, {_pooled(model)}.")
    if free:
        sentences.append(
            f"In the {_scans(free)} without calcium, the false volume in mm³ (mean ± SD) was "
            f"{model['FPV without ICAC, mm³']}."
        )
    if "Observer 2" in cells:
        same = cells["Model on the scans of observer 2"]
        sentences.append(
            f"On the {_scans(int(same['n']))} with a second observer, F1 was "
            f"{_percent(cells['Observer 2'], 'F1')} for that observer and {_percent(same, 'F1')} "
            "for the model."
        )
    if failures := cases.count(FAILED, REJECTED):
        sentences.append(
            f"That leaves out {_scans(failures)} that failed or that quality control rejected. "
            f"With these, F1 was {_percent(cells['Model, with failures'], 'F1')}."
        )
    return " ".join(sentences)


def calcium_methods(result: IcacEvaluation, aligned: bool) -> list[str]:
    """Where the masks came from, and how they were scored."""
    grid = "an aligned grid of 0.5 mm" if aligned else "each scan's own grid"
    cut, rule = result.notes.loc[result.accepted().index, "below_130_hu_mm3"], ""
    if cut.notna().any():
        where = "" if cut.notna().all() else ", where the table named the scan"
        rule = f"References kept only voxels above 130 HU{where}. "
    return [
        _origin(result.cases),
        f"Masks of intracranial carotid artery calcification (ICAC) were compared with the "
        f"reference on {grid}, by the measures of {cite_by_name('bortsova2021')}. {rule}Recall, "
        "precision and F1 were pooled over the volume of all scans, and also averaged over the "
        "scans with calcium. The false positive volume (FPV) was averaged over scans with and "
        f"without calcium. {_software()}",
    ]


def external_results(test: ExternalTest) -> str:
    """Pooled scores on the test scans, without and with smoothing."""
    cells = _cells(test.table_e2())
    return (
        f"On the {_scans(int(cells[WITH]['n']))} kept for the test, {_pooled(cells[WITHOUT])} "
        f"without smoothing. With a sigma of {test.sigma:g} pixels, chosen on other scans, "
        f"{_pooled(cells[WITH])}."
    )


def lesion_results(summary: pd.DataFrame, scans: int) -> str:
    """How many lesions are missed and false, and how much of the volume they hold."""
    count, volume = summary["count"], summary["volume_mm3"]
    text = f"In {_scans(scans)}"
    for part, whole in (("Missed", "Reference"), ("False", "Automatic")):
        share = number(100 * volume[part] / (volume[whole] or 1), 1)
        text += (
            f", {'and ' * (part == 'False')}{count[part]:,} of {count[whole]:,} {whole.lower()} "
            f"lesions were {part.lower()} ({share}% of their volume)"
        )
    return f"{text}."


def lesion_risk_results(risk: LesionRisk, data: SurvivalData) -> str:
    """The hazard ratios of the reference and of the automatic volume."""
    rows = risk.measures.set_index("measure")
    reference, automatic = (
        with_interval(*rows.loc[name, ["hazard_ratio", "low", "high"]]) or "not defined"
        for name in (REFERENCE, AUTOMATIC)
    )
    names = listing(map(Labels().inline, data.variables))
    return (
        f"Among {len(data.follow_up):,} participants with {data.follow_up.event.sum():,} events, "
        f"the hazard ratio per SD (95% CI) was {reference} for the reference volume and "
        f"{automatic} for the automatic one ({p_value(rows.at[AUTOMATIC, 'p'], prefix=True)} for "
        f"the difference), {f'adjusted for {names}' if names else 'not adjusted'}."
    )


def _origin(cases: Cases) -> str:
    made = describe_origin(cases.table[cases.status == OK])
    unknown = (
        "The masks came without a record of the model that made them, so scans that it was "
        "trained on could not be recognised."
    )
    folds = set(cases.table["fold"].dropna()) - {""} if "fold" in cases.table else ()
    if len(folds) > 1:
        unknown = f"The masks came from a cross-validation in {len(folds)} folds."
    return f"{made or unknown} {cases.describe()}"


def _pooled(cells: pd.Series) -> str:
    recall, precision, f1 = (_percent(cells, name) for name in ("Recall", "Precision", "F1"))
    return f"recall was {recall}, precision {precision} and F1 {f1}"


def _percent(cells: pd.Series, measure: str) -> str:
    cell = cells[f"{measure}, %"]
    return f"{cell}%" if cell[:1].isdigit() else "not defined"


def _software() -> str:
    return f"The scores were computed with neurovasc {software()['versions']['neurovasc']}."


def _scans(count: int) -> str:
    return "1 scan" if count == 1 else f"{count:,} scans"
