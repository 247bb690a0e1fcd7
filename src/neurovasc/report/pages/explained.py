"""The figures that a scan's report shows, each with its meaning. ``result.json`` has them all."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

# By key, in the order shown: the name, the unit and the meaning.
_FIGURES = {
    "volume_mm3": ("Volume", "mm³", "All that the mask holds."),
    "left_mm3": ("Left", "mm³", "On the patient's left of the skull base's midline."),
    "right_mm3": ("Right", "mm³", "On the patient's right."),
    "present": ("Present", "", "Whether there is at least one lesion."),
    "agatston": ("Agatston score", "", "Area weighted by peak HU, scaled to 3 mm slices."),
    "artery_mm3": ("Arteries", "mm³", "What is labelled artery, inside the cranial cavity."),
    "vein_mm3": ("Veins", "mm³", "What is labelled vein, inside the cranial cavity."),
    "left_artery_mm3": ("Left arteries", "mm³", "Those arteries on the patient's left."),
    "right_artery_mm3": ("Right arteries", "mm³", "Those on the patient's right."),
    **{
        f"{key}_{unit.replace(' ', '_')}": (name, unit, meaning)
        for unit in ("s", "time points")
        for key, name, meaning in (
            (
                "left_delay",
                "Left delay",
                "How much later than the arterial input the left arteries peak: the median of "
                "those over 20 mm from the midline.",
            ),
            ("right_delay", "Right delay", "The same for the right arteries."),
            ("delay_difference", "Left minus right", "Above 0, the left side fills later."),
        )
    },
    "doubt": (
        "Doubt",
        "",
        "From 0 to 1: how much this result needs a look. It orders quality control, and is no "
        "probability of error.",
    ),
    "disputed_mm3": ("Disputed", "mm³", "Marked by some of the model's networks, but not by all."),
    "slice_mm": ("Slices", "mm", "The thickness or step of the slices at the carotids."),
    "kvp": ("Tube voltage", "kV", "From the scan's header. A lower one makes calcium brighter."),
    "kernel": ("Kernel", "", "The reconstruction filter, from the scan's header."),
    "alignment_score": (
        "Alignment",
        "",
        "How well the skull base matches the model's reference head: 0 not at all, 1 exactly.",
    ),
    "time_points": ("Time points", "", "The number of volumes in the series."),
    "motion_mm": ("Motion", "mm", "How far the skull moved at most, which was corrected."),
    "motion_left_mm": (
        "Motion after correction",
        "mm",
        "How far the edges of bone still disagree, at the worst time point.",
    ),
}


def explain(values: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """The name, the value with its unit, and the meaning of each figure that has a value."""
    for key, (name, unit, meaning) in _FIGURES.items():
        if (value := values.get(key)) is not None:
            yield name, f"{_text(value)} {unit}".strip(), meaning


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:,.1f}" if abs(float(value)) >= 10 else f"{round(value, 2):g}"
    return str(value)
