"""Retrain and measure the shipped calcium model.

Run ``python -m neurovasc.pretrained.recipes.calcium``. It needs the public heads
(``neurovasc fetch``), and goes on where an interrupted run stopped.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.settings import CoreSettings
from neurovasc.io.output import output_folder
from neurovasc.manifest.fetch import data_folder
from neurovasc.pretrained.recipes.calcium.card import TRIALS_FILE, write_card
from neurovasc.pretrained.recipes.calcium.hazards import measure_hazards, measure_real_contrast
from neurovasc.pretrained.recipes.calcium.heads import (
    CONTRAST_TEST_HEAD,
    HEADS,
    PLAIN_TEST_HEAD,
    TEST_HEADS,
    RealHead,
    load_head,
)
from neurovasc.pretrained.recipes.calcium.measure import calibrate, measure_head, score_scans
from neurovasc.pretrained.recipes.calcium.recipe import (
    FOLDS,
    FOUNDATION_HEADS,
    UNSCREENED_HEADS,
    Recipe,
    Trainer,
)


def retrain(recipe: Recipe, data: Path, work: Path, output: Path, start: Path | None) -> IcacModel:
    """Train the left-out models and measure them, then write the model of all heads."""
    heads = _load_heads(data)
    earlier = None if start is None else IcacModel.load(start)
    _check_start(earlier, heads)
    _claim(work, f"{recipe.model_dump_json()} {earlier and earlier.digest}")
    trainer = Trainer(recipe, data, work, earlier.weights["dice"] if earlier else None)

    def measured(measure: Callable[..., pd.DataFrame], name: str, model: IcacModel) -> pd.DataFrame:
        path = work / f"{measure.__name__}-{name}.csv"
        if not path.exists():
            measure(heads[name], model, recipe).to_csv(path, index=False)
        return pd.read_csv(path)

    models = {fold: trainer.assemble(trainer.left_out_networks(fold)) for fold in FOLDS}
    lesions = {
        fold: pd.concat(measured(measure_head, name, model) for name in FOLDS[fold].left_out)
        for fold, model in models.items()
    }
    # A head is scored by a rule that was chosen on the other group.
    rules = {fold: calibrate(pd.concat(lesions[f] for f in FOLDS if f != fold)) for fold in FOLDS}
    hazards = [
        measured(measure_hazards, name, _with_rule(models[fold], rules[fold]))
        for fold in FOLDS
        for name in FOLDS[fold].left_out
        if name in UNSCREENED_HEADS
    ]
    rule = calibrate(pd.concat(lesions.values()))
    model = _with_rule(trainer.assemble(trainer.final_networks()), rule)
    hazards.append(measured(measure_real_contrast, CONTRAST_TEST_HEAD, model))

    def scored(members: int | None = None, ruled: bool = True) -> list[pd.DataFrame]:
        return [
            score_scans(
                lesions[fold],
                rules[fold] if ruled else CoreSettings(),
                None if members is None else FOLDS[fold].losses[members],
            )
            for fold in FOLDS
        ]

    variants = {
        "both networks, by lesion": pd.concat(scored()),
        "both networks, by voxel as in the paper": pd.concat(scored(ruled=False)),
        "the first network alone": pd.concat(scored(0)),
        "the second network alone": pd.concat(scored(1)),
    }
    untouched = score_scans(measured(measure_head, PLAIN_TEST_HEAD, model), rule)
    scans = pd.concat([*scored(), untouched], ignore_index=True).round(2)
    facts = write_card(recipe, scans, variants, pd.concat(hazards)) | {
        "command": f"python -m {__package__} -o MODEL --work WORK --seed {recipe.seed}"
        + (" --start FOUNDATION" if earlier else ""),
        "foundation": earlier and _describe(earlier),
        "scan_digests": sorted(heads[name].digest for name in HEADS),
    }
    with output_folder(output, "icac_model", names=["model.json"]) as staging:
        replace(model, facts=facts).save(staging)
        scans.to_csv(staging / TRIALS_FILE, index=False)
    return IcacModel.load(output)


def _with_rule(model: IcacModel, rule: CoreSettings) -> IcacModel:
    return replace(model, settings=model.settings.model_copy(update={"core": rule}))


def _describe(earlier: IcacModel) -> dict[str, str | None]:
    version = earlier.facts["software"]["versions"]["neurovasc"]
    return {"network": "dice", "model_sha256": earlier.digest, "version": version}


def _load_heads(data: Path) -> dict[str, RealHead]:
    names = [*HEADS, *TEST_HEADS]
    if not all((data / "heads" / f"{name}.zip").is_file() for name in names):
        raise InputError(f"{data} lacks a head. Run `neurovasc fetch {' '.join(names)}`.")
    return {name: load_head(data, name) for name in names}


def _check_start(earlier: IcacModel | None, heads: dict[str, RealHead]) -> None:
    seen = [n for n, head in heads.items() if earlier and head.digest in earlier.scans_seen]
    if spoilt := [name for name in seen if name not in FOUNDATION_HEADS]:
        raise InputError(
            f"The starting model was trained on {', '.join(spoilt)}, so nothing could be measured "
            "there. Start from the model of version 0.1.0, or from none."
        )


def _claim(work: Path, run: str) -> None:
    """Stop if the work folder holds the checkpoints of another run."""
    stamp = work / "run.txt"
    if stamp.exists() and stamp.read_text(encoding="utf-8") != run:
        raise InputError(f"{work} holds a run of another recipe, seed or start. Name a new folder.")
    work.mkdir(parents=True, exist_ok=True)
    stamp.write_text(run, encoding="utf-8")


def main() -> None:
    """The command. On one core with AVX-512 it takes 90 minutes, and 110 more without a start."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model folder")
    parser.add_argument("--work", type=Path, required=True, help="a folder for checkpoints")
    parser.add_argument("--start", type=Path, help="a model whose Dice network is the foundation")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        recipe = Recipe(seed=options.seed)
        model = retrain(recipe, data_folder(), options.work, options.output, options.start)
    except InputError as error:
        raise SystemExit(str(error)) from None
    print(pd.Series(model.facts["accuracy"]["overall"]).to_string())


if __name__ == "__main__":
    main()
