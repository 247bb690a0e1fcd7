"""The shipped calcium model's card: its data, measured accuracy and limits."""

from typing import Any

import pandas as pd

from neurovasc.pretrained.recipes.calcium.measure import (
    SMALL_MM3,
    summarise_trials,
    summarise_variant,
)
from neurovasc.pretrained.recipes.calcium.recipe import Recipe

#: In the model folder: the volumes of every scan behind the card's figures.
TRIALS_FILE = "left_out_scans.csv"

# What a figure is, our target for it, and the floor under which the model is no default.
_GOALS = {
    "f1": ("Dataset-wise F1", 0.90, 0.77),
    "f1_small": (f"Dataset-wise F1, scans under {SMALL_MM3} mm3", 0.75, None),
    "icc": ("ICC(2,1) of volumes", 0.99, 0.94),
    "false_mm3": ("Mean mm3 reported in a head without calcium", 5.0, 15.0),
    "free_recall": ("Share found of the free-standing real calcium in ge_tilted", 0.9, 0.5),
}

_VARIANTS = {
    "": "as shipped",
    "half_": "a cut-off of 0.5",
    "stem_": "one network, before mining and branching",
}

_LOOKS = (
    "The calcium found in ge_tilted has been looked at three times: twice with earlier weights, "
    "and once with these, when they were finished. No weight or setting was chosen by it."
)


def judge(figures: dict[str, Any]) -> list[dict[str, Any]]:
    """Each figure beside its target and floor. One that could not be measured meets neither."""

    def meets(key: str, bound: float) -> bool:
        value = figures[key]
        return value is not None and (value <= bound if key == "false_mm3" else value >= bound)

    return [
        {
            "figure": name,
            "measured": figures[key],
            "target": target,
            "floor": floor,
            "target_met": meets(key, target),
            "floor_met": floor is None or meets(key, floor),
        }
        for key, (name, target, floor) in _GOALS.items()
    ]


def write_card(
    recipe: Recipe,
    trials: pd.DataFrame,
    unchanged: dict[str, float],
    test_head: dict[str, float],
) -> dict[str, Any]:
    """The facts for ``model.json``, from the left-out ``trials``."""
    overall = summarise_trials(trials)
    targets = judge(overall | test_head)

    def by(column: str) -> list[dict[str, Any]]:
        return [{column: key, **summarise_trials(rows)} for key, rows in trials.groupby(column)]

    thin, *_, thick = thicknesses = by("thickness_mm")
    weak = [
        f"At {row['thickness_mm']:g} mm slices it is under our floors for accuracy, which it meets "
        "only on average over all slices: use a thinner reconstruction where there is one."
        for row in thicknesses
        if not all(goal["floor_met"] for goal in judge(row | test_head))
    ]
    default = all(row["floor_met"] for row in targets)
    return {
        "default": default,
        "command": f"python -m {__package__} -o MODEL --work WORK --seed {recipe.seed}",
        "seed": recipe.seed,
        "recipe": recipe.model_dump(),
        "training_data": (
            "Simulated calcium in procedural heads and in deformed copies of three real heads: the "
            "Visible Human Male and Female (courtesy of the U.S. National Library of Medicine) and "
            "PCIR 77654033. Their carotid courses are model-labelled. No real calcium was seen."
        ),
        "accuracy": {
            "measured_on": (
                "Simulated calcium in simulated scans of each real head, through the whole "
                "pipeline, by a model whose weights never saw that head. Those three models had "
                "two real heads each and a shorter training than this one. All three heads shaped "
                "the procedural head, the reference for alignment and the simulator. Other scans "
                "of the male and PCIR heads, not of the female, guided the recipe and chose the "
                "cut-off. These scans have been scored twice: with earlier weights, and with these."
            ),
            "targets": targets,
            "overall": overall,
            "by_thickness": thicknesses,
            "by_head": by("head"),
            "by_kernel": by("kernel"),
            "by_setting": [
                {"setting": name, **summarise_variant(trials, prefix)}
                for prefix, name in _VARIANTS.items()
            ],
            "unchanged_head_mm3": unchanged,
            "test_head": test_head,
            "test_head_looks": _LOOKS,
        },
        "limits": [
            "For research only: it has not been compared with clinical annotations.",
            "It learnt from simulated calcium, in simulated heads and three real adult heads.",
            f"On simulated calcium in left-out heads, F1 was {thin['f1']:.2f} at "
            f"{thin['thickness_mm']:g} mm slices and {thick['f1']:.2f} at "
            f"{thick['thickness_mm']:g} mm; expect less on patients.",
            *(weak if default else ["It is under our floors for accuracy, and so is no default."]),
            f"It reported {overall['false_mm3']:.1f} mm3 on average in left-out heads without "
            "calcium, so a small volume does not prove that there is any.",
            "Volumes above 130 HU change with slice thickness and kernel: compare like with like.",
            "Calcium that lies against bone is the least certain. Stents, clips, coils, fractures, "
            "tumours of the skull base and children are untested.",
        ],
    }
