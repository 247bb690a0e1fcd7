"""Retrain and measure the shipped calcium model.

Run ``python -m neurovasc.pretrained.recipes.calcium``. It needs the public heads
(``neurovasc fetch``), and goes on where an interrupted run stopped.
"""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.segment import segment_icac
from neurovasc.image import reorient
from neurovasc.io.output import output_folder
from neurovasc.io.scan import read_scan
from neurovasc.manifest.fetch import data_folder
from neurovasc.pretrained.recipes.calcium.card import TRIALS_FILE, write_card
from neurovasc.pretrained.recipes.calcium.heads import HEADS, TEST_HEAD, load_head, near_specks
from neurovasc.pretrained.recipes.calcium.measure import (
    THICKNESSES,
    free_calcium,
    rescan,
    score_trial,
)
from neurovasc.pretrained.recipes.calcium.recipe import Recipe, Workshop
from neurovasc.progress import track


def measure_left_out(workshop: Workshop, name: str) -> pd.DataFrame:
    """One row for each simulated scan of a head, by the model that never saw that head."""
    path, recipe = workshop.work / f"trials-{name}.csv", workshop.recipe
    if not path.exists():
        model, head = workshop.model(name), load_head(workshop.data, name)
        single = model.settings.model_copy(update={"losses": ("dice",)})
        stem = replace(model, settings=single, weights={"dice": workshop.stem(name)})
        rows: list[dict[str, Any]] = []
        for index, thickness in enumerate(track(THICKNESSES * recipe.poses, f"Measuring {name}")):
            # Training has seeds of at most three numbers, so no scan here shares one.
            seed = [recipe.seed, HEADS.index(name), index, 1]
            rows += [
                {"head": name, "thickness_mm": thickness, **score_trial(trial, model, stem)}
                for trial in rescan(head, thickness, recipe.draws, seed)
            ]
        pd.DataFrame(rows).to_csv(path, index=False)
    return pd.read_csv(path)


def measure_unchanged(model: IcacModel, data: Path, name: str) -> float:
    """The mm^3 found in a head's own scan with its gas filled, away from suspected specks."""
    head = load_head(data, name)
    mask = segment_icac(head.image, model).mask
    return round(mask.with_array(mask.array & ~near_specks(mask.grid, head.specks)).volume, 1)


def measure_test_head(model: IcacModel, data: Path) -> dict[str, float]:
    """The volumes in the one scan with plain real calcium, which shapes no weight or setting."""
    scan = reorient(read_scan(data / "heads" / f"{TEST_HEAD}.zip"))
    found, free = segment_icac(scan, model), free_calcium(scan)
    return {
        **{side: round(found.values[side], 1) for side in ("left_mm3", "right_mm3")},
        "free_mm3": round(free.volume, 1),
        "free_recall": round(float(found.mask.array[free.array].mean()), 3),
    }


def retrain(workshop: Workshop, output: Path) -> IcacModel:
    """Train the left-out models and measure them, then write the model of all three heads."""
    stamp, recipe = workshop.work / "recipe.json", workshop.recipe
    names = [*HEADS, TEST_HEAD]
    if not all((workshop.data / "heads" / f"{name}.zip").is_file() for name in names):
        raise InputError(f"{workshop.data} lacks a head. Run `neurovasc fetch {' '.join(names)}`.")
    if stamp.exists() and Recipe.model_validate_json(stamp.read_bytes()) != recipe:
        raise InputError(f"{workshop.work} holds a run of another recipe or seed. Name a new one.")
    workshop.work.mkdir(parents=True, exist_ok=True)
    stamp.write_text(recipe.model_dump_json(), encoding="utf-8")
    trials = pd.concat([measure_left_out(workshop, name) for name in HEADS], ignore_index=True)
    unchanged = {n: measure_unchanged(workshop.model(n), workshop.data, n) for n in HEADS}
    model = workshop.model()
    test_head = measure_test_head(model, workshop.data)
    facts = write_card(recipe, trials, unchanged, test_head)
    with output_folder(output, "icac_model", names=["model.json"]) as staging:
        replace(model, facts=facts).save(staging)
        trials.to_csv(staging / TRIALS_FILE, index=False)
    return IcacModel.load(output)


def main() -> None:
    """The command. It takes about two and a half hours on one core with AVX-512."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model folder")
    parser.add_argument("--work", type=Path, required=True, help="a folder for checkpoints")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        model = retrain(
            Workshop(Recipe(seed=options.seed), data_folder(), options.work), options.output
        )
    except InputError as error:
        raise SystemExit(str(error)) from None
    print(pd.DataFrame(model.facts["accuracy"]["targets"]).to_string(index=False))


if __name__ == "__main__":
    main()
