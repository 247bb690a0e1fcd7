"""The shipped calcium model's card: its data, measured accuracy and limits."""

from typing import Any

import pandas as pd

from neurovasc.pretrained.recipes.calcium.measure import summarise
from neurovasc.pretrained.recipes.calcium.recipe import Recipe

#: In the model folder: the volumes of every scan behind the card's figures.
TRIALS_FILE = "left_out_scans.csv"

_TRAINING_DATA = (
    "Eight public real heads, deformed and scanned again in many ways, and procedural heads. Three "
    "of the real heads have calcium of their own, which was also moved into the others; the rest "
    "of the calcium is simulated. Calcium and carotid courses are model-labelled. The heads are "
    "the Visible Human Male and Female (courtesy of the U.S. National Library of Medicine), PCIR "
    "77654033 and 98890234, the GE head of dcm_qa_ct, and samples of PHCTQA, OnkoDICOM and CERR."
)
_MEASURED_ON = (
    "Real heads, as scanned and resliced to 3 and 5 mm at three tilts, against model-labelled "
    "calcium. Five heads are scored by a pair of networks that never saw them, with a rule for "
    "lesions that was chosen on the other group of heads; those pairs had less training than the "
    "four networks that ship. The head cq500_1 is scored by the shipped model, which never saw it. "
    "Spots that may or may not be calcium are left out, but for the strict figures. The scans of "
    "one head are not independent, and errors in these heads guided the recipe, which flatters it."
)


def write_card(
    recipe: Recipe,
    scans: pd.DataFrame,
    variants: dict[str, pd.DataFrame],
    hazards: pd.DataFrame,
) -> dict[str, Any]:
    """The facts for ``model.json``, from the left-out ``scans``, as scored and in ``variants``."""
    overall = summarise(scans)

    def by(column: str, values: pd.Series) -> list[dict[str, Any]]:
        return [{column: key, **summarise(rows)} for key, rows in scans.groupby(values)]

    slices = pd.cut(scans["thickness_mm"], [0, 2, 4, 6], labels=["1 to 2", "3 to 4", "5"])
    return {
        "seed": recipe.seed,
        "recipe": recipe.model_dump(),
        "training_data": _TRAINING_DATA,
        "accuracy": {
            "measured_on": _MEASURED_ON,
            "overall": overall,
            "by_head": by("head", scans["head"]),
            "by_thickness": by("slices_mm", slices.astype(str)),
            "by_setting": [{"setting": name, **summarise(rows)} for name, rows in variants.items()],
            "hazards": summarise_hazards(hazards),
        },
        "limits": [
            "For research only: it has not been compared with clinical annotations.",
            "It learnt from simulated heads and from 8 real adult ones, 3 of them with "
            f"model-labelled calcium, and was measured on {overall['heads']}. "
            "Check it on your own scans.",
            "Faint specks are missed most often, above all in thick slices, so a scan without "
            "calcium found may have a little.",
            "Volumes above 130 HU change with slice thickness and kernel: compare like with like.",
            "Calcium that lies against bone is often left out, and in thick slices a clinoid "
            "process can be taken for calcium.",
            "Stents, coils, streaks and motion were tested in simulation only; fractures, tumours "
            "of the skull base and children not at all.",
        ],
    }


def summarise_hazards(hazards: pd.DataFrame) -> list[dict[str, Any]]:
    """For each hazard, the scans that were refused, and the false volume in the others."""
    rows = []
    for hazard, scans in hazards.groupby("hazard", sort=False):
        passed = scans["found_mm3"][~scans["refused"]]
        rows.append(
            {
                "hazard": hazard,
                "scans": len(scans),
                "refused": len(scans) - len(passed),
                "mean_false_mm3": round(float(passed.mean()), 1) if len(passed) else None,
                "most_false_mm3": float(passed.max()) if len(passed) else None,
            }
        )
    return rows
