"""The accuracy page's tables, from the cards of the shipped models."""

from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

#: What is measured on each kind of plain scan: a heading, then the card's figures in words.
_CALCIUM_MEASURES = {
    "Real calcium": {
        "real_scans": "Scans",
        "real_recall": "Recall",
        "real_precision": "Precision",
        "real_f1": "F1",
    },
    "Calcium put in": {
        "planted_scans": "Scans",
        "planted_f1": "F1",
        "planted_icc": "ICC of the volumes",
    },
    "10 mm³ or more, real or put in": {"definite_present_share": "Called positive"},
    "Heads without calcium": {
        "none_present_share": "Called positive",
        "strict_present_share": "· strict",
        "none_false_mm3": "Mean false volume (mm³)",
        "strict_false_mm3": "· strict",
    },
    "Heads whose calcium was erased": {
        "erased_present_share": "Called positive",
        "erased_false_mm3": "Mean false volume (mm³)",
    },
}
_BRIEF_COLUMNS = {
    "real_f1": "F1, real calcium",
    "planted_f1": "F1, calcium put in",
    "definite_present_share": "10 mm³ or more: called positive",
    "none_present_share": "No calcium: called positive",
    "none_false_mm3": "No calcium: false (mm³)",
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
            "scans": "Scans",
            "refused": "Refused",
            "dice": "Dice",
            "lowest_dice": "Lowest Dice",
            "dice_no_ring": "Dice without the ring",
            "threshold_dice": "A plain threshold's Dice",
            "artery_dice": "Arteries' Dice",
            "vein_dice": "Veins' Dice",
            "peak_error_s": "Error of time to peak (s)",
        },
        "Means over real trees, in heads that move by {motion_mm:g} mm. The plain threshold is the "
        "best one for each scan, which no user could know. The error of the time to peak is the "
        "median over voxels.",
    ),
    "collaterals": (
        {
            "trees": "Trees",
            "late_s": "Late by (s)",
            "scans": "Scans",
            "refused": "Refused",
            "recall": "Recall of late arteries",
            "recall_elsewhere": "Recall elsewhere",
            "called_artery": "Of those found, called artery",
            "delay_error_s": "Error of the delay (s)",
            "no_delay": "Scans given no delay",
        },
        "One middle cerebral territory fills late and at half strength, as beyond an occlusion; 1 "
        "mm slices. The delay is that between the hemispheres. Only the simulated trees have "
        "cortical veins, which peak as late.",
    ),
}
_NOT_MEASURED = "—"


def what_to_expect(
    calcium: Mapping[str, Any], vessels: Mapping[str, Any], thickest_mm: float
) -> pd.DataFrame:
    """A row for each kind of scan, from the ``accuracy`` of the two cards."""
    plain = (
        f"Plain CT, in slices of up to {thickest_mm:g} mm",
        _expect_calcium(calcium),
        "Contrast; most spectral images; metal or streaks at the carotids; a scan that misses "
        "part of them",
        "Agreement with a radiologist; false alarms in thin slices of heads without calcium; "
        "children; fractures and tumours of the skull base",
    )
    trees = pd.DataFrame(vessels["real_trees"]).dropna(subset="dice")
    best, worst = (trees.loc[at] for at in trees["dice"].agg(["idxmax", "idxmin"]))
    perfusion = (
        f"4D CT, in slices of up to {trees['thickness_mm'].max():g} mm",
        f"In simulation, Dice runs from {best['dice']:.2f} in slices of {best['thickness_mm']:g} "
        f"mm to {worst['dice']:.2f} in {worst['thickness_mm']:g} mm. The worst scan has "
        f"{trees['lowest_dice'].min():.2f}.",
        "Severe motion; no contrast bolus; too few time points; a single CT angiogram",
        "Everything on a real 4D CT: the model has never seen one",
    )
    return pd.DataFrame(
        [plain, perfusion], columns=["Your scan", "What to expect", "Refused", "Unknown"]
    )


def _expect_calcium(calcium: Mapping[str, Any]) -> str:
    overall, thinnest = calcium["overall"], calcium["by_thickness"][0]
    heads = sum(head["real_scans"] > 0 for head in calcium["by_head"])
    text = (
        f"F1 is {overall['real_f1']:.2f} on the real calcium of {heads} heads, and "
        f"{thinnest['real_f1']:.2f} in the {thinnest['real_scans']} scans with slices of "
        f"{thinnest['slices_mm']} mm. It finds "
        f"{overall['real_recall']:.0%} of the volume. "
        "Of scans with 10 mm³ or more, real or simulated, "
        f"{_figure(overall, 'definite_present_share')} are called positive. So are "
        f"{_figure(overall, 'none_present_share')} without calcium, or "
        f"{_figure(overall, 'strict_present_share')} if uncertain spots count as false."
    )
    if share := overall["none_present_share"]:
        volume = overall["none_false_mm3"] / share
        text += f" Those spots apart, the false volume is {volume:.0f} mm³ for each false alarm."
    return text


def calcium_by_thickness(calcium: Mapping[str, Any]) -> pd.DataFrame:
    """Every figure of the calcium card, with a column for each slice thickness and for all."""
    groups = {f"{row['slices_mm']} mm": row for row in calcium["by_thickness"]}
    groups["All"] = calcium["overall"]
    rows = []
    for heading, measures in _CALCIUM_MEASURES.items():
        rows.append([heading, *[""] * len(groups)])
        for name, words in measures.items():
            rows.append([words, *(_figure(group, name) for group in groups.values())])
    return pd.DataFrame(rows, columns=["Slices", *groups])


def calcium_in_brief(rows: list[Mapping[str, Any]], key: str) -> pd.DataFrame:
    """The main figures of each of the calcium card's rows, which ``key`` names."""
    cells = [[row[key], *(_figure(row, name) for name in _BRIEF_COLUMNS)] for row in rows]
    return pd.DataFrame(cells, columns=[key.capitalize(), *_BRIEF_COLUMNS.values()])


def _figure(row: Mapping[str, Any], name: str) -> str:
    """One of the calcium card's figures. A share comes with its count, for the counts are small."""
    value = row[name]
    if value is None:
        return _NOT_MEASURED
    if name.endswith("_present_share"):
        # The strict share is another reading of the same scans.
        scans = row[name.replace("strict", "none").replace("present_share", "scans")]
        count = round(value * scans)
        return f"{count} of {scans} ({count / scans:.0%})"
    decimals = 0 if name.endswith("_scans") else 1 if name.endswith("_mm3") else 2
    return f"{value:.{decimals}f}"


def in_columns(rows: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """The named columns under their headings."""
    return rows[list(columns)].rename(columns=columns)


def limits_list(limits: list[str]) -> str:
    """A card's limits, in HTML."""
    items = "".join(f"<li>{escape(limit)}</li>" for limit in limits)
    return f"<p>Every report repeats the model's limits:</p><ul>{items}</ul>"
