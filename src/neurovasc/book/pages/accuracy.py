"""The accuracy page's tables, from the cards of the shipped models."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

REAL_COLUMNS = {
    "head": "Head",
    "real_recall": "Recall",
    "real_precision": "Precision",
    "real_f1": "F1",
    "none_false_mm3": "False (mm³)",
    "none_present_share": "Called positive",
    "strict_false_mm3": "Strict: false (mm³)",
    "strict_present_share": "Strict: called positive",
}
SETTING_COLUMNS = {
    "setting": "Model",
    "real_f1": "F1, real calcium",
    "planted_f1": "F1, calcium put in",
    "definite_present_share": "10 mm³ or more: called positive",
    "none_present_share": "None: called positive",
    "none_false_mm3": "None: false (mm³)",
}
HAZARD_COLUMNS = {
    "hazard": "In the scan",
    "scans": "Scans",
    "refused": "Refused",
    "mean_false_mm3": "Mean false (mm³)",
    "most_false_mm3": "Most false (mm³)",
}
#: The columns and the caption of each table in the vessel card.
VESSEL_TABLES = {
    "real_trees": (
        {
            "thickness_mm": "Slices (mm)",
            "motion_mm": "Motion (mm)",
            "scans": "Scans",
            "refused": "Refused",
            "dice": "Dice",
            "lowest_dice": "Lowest Dice",
            "dice_no_ring": "The paper's Dice",
            "threshold_dice": "Best threshold's Dice",
            "artery_dice": "Arteries' Dice",
            "vein_dice": "Veins' Dice",
            "peak_error_s": "Error of time to peak (s)",
        },
        "Means over real trees, by slice thickness and by how far the head moved. The threshold is "
        "the best one for each scan, which no user could know. The error of the time to peak is "
        "the median over voxels.",
    ),
    "collaterals": (
        {
            "trees": "Trees",
            "late_s": "Late by (s)",
            "scans": "Scans",
            "refused": "Refused",
            "recall": "Recall of late arteries",
            "recall_elsewhere": "Recall elsewhere",
            "called_artery": "Share called artery",
            "delay_error_s": "Error of the delay (s)",
            "no_delay": "Scans given no delay",
        },
        "One middle cerebral territory fills late and at half strength, as beyond an occlusion; 1 "
        "mm slices. The delay is that between the hemispheres. Only the simulated trees have "
        "cortical veins, which peak as late.",
    ),
    "jaw": (
        {
            "jaw_mm": "The jaw moves (mm)",
            "scans": "Scans",
            "refused": "Refused",
            "added_share": "Added to the mask",
            "noted": "Scans with a note",
        },
        "A jaw that moves while the skull lies still, against the same scan with a still jaw.",
    ),
}
#: Vessel scans count as thin up to this many mm.
_THIN_MM = 1.5


def what_to_expect(
    calcium: Mapping[str, Any], vessels: Mapping[str, Any], thickest_mm: float
) -> pd.DataFrame:
    """A row for each kind of scan, from the ``accuracy`` of the two cards."""
    plain = [(f"Plain CT, {r['slices_mm']} mm", _calcium(r)) for r in calcium["by_thickness"]]
    trees = pd.DataFrame(vessels["real_trees"])
    is_thin = trees["thickness_mm"] <= _THIN_MM
    perfusion = [_vessels(trees[is_thin]), _vessels(trees[~is_thin])]
    # Each method's refusals and unknowns stand once, beside its first row.
    limits = {
        plain[0][0]: (
            "Contrast; metal or streaks at the siphons; slices over "
            f"{thickest_mm:g} mm; a scan that misses part of the siphons",
            "Agreement with a radiologist; children; fractures and tumours of the skull base",
        ),
        perfusion[0][0]: (
            "Severe motion; no contrast bolus; too few time points; a single CTA",
            "Everything on a real 4D CT: the model has never seen one",
        ),
    }
    rows = [(*row, *limits.get(row[0], ("The same",) * 2)) for row in plain + perfusion]
    return pd.DataFrame(rows, columns=["Your scan", "What to expect", "Refused", "Unknown"])


def _calcium(row: Mapping[str, Any]) -> str:
    sentences = {
        "real_f1": "F1 {real_f1:.2f} on real calcium.",
        "definite_present_share": "Calcium of 10 mm³ or more, real or put in, is noticed in "
        "{definite_present_share:.0%} of scans.",
        "none_false_mm3": "Of scans with none, {none_present_share:.0%} are called positive "
        "({strict_present_share:.0%} if uncertain specks count), and the mean false volume is "
        "{none_false_mm3:.1f} mm³.",
    }
    said = [text.format(**row) for key, text in sentences.items() if row[key] is not None]
    if row["none_false_mm3"] is None:
        said.append("No head without calcium was tested at this thickness.")
    return " ".join(said)


def _vessels(rows: pd.DataFrame) -> tuple[str, str]:
    thinnest, thickest = rows["thickness_mm"].agg(["min", "max"])
    scored = rows[rows["scans"] > rows["refused"]]
    dice = np.average(scored["dice"], weights=scored["scans"] - scored["refused"])
    return (
        f"4D CT, {thinnest:g} to {thickest:g} mm",
        f"Dice {dice:.2f} in simulation, and {scored['lowest_dice'].min():.2f} in the worst scan.",
    )


def in_columns(rows: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """The named columns under their headings, with shares as percentages."""
    table = rows[list(columns)].copy()
    shares = [name for name in table if name.endswith("_share")]
    table[shares] = 100 * table[shares].astype(float)
    return table.rename(columns={name: text + " (%)" * (name in shares)
                                 for name, text in columns.items()})  # fmt: skip


def limits_list(limits: list[str]) -> str:
    """A card's limits, in HTML."""
    items = "".join(f"<li>{escape(limit)}</li>" for limit in limits)
    return f"<p>Every report repeats the model's limits:</p><ul>{items}</ul>"
