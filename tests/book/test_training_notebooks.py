"""The notebooks that train and evaluate, as `neurovasc run` runs them on a user's cohort."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support.icac import TINY, random_weights
from support.vessel_cases import small_case

import neurovasc as nv
from neurovasc.cli import main
from neurovasc.icac.training.start import untrained


def run(notebook, output, **parameters):
    options = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    assert main(["run", notebook, "-o", output, *options]) == 0
    assert json.loads(Path(output, f"run_{notebook}.json").read_bytes())["kind"] == "yours"


def write_cohort(path, patients):
    rows = [
        {"id": name}
        | {key: nv.write_image(image, f"{name}/{key}.nii") for key, image in images.items()}
        for name, images in patients.items()
    ]
    pd.DataFrame(rows).to_csv(path, index=False)


def test_calcium_is_adapted_cross_validated_and_scored(tmp_path, monkeypatch, scheduler):
    monkeypatch.chdir(tmp_path)
    protocol = nv.Protocol(0.9, 1.5)
    heads = [
        nv.simulate_icac(n, volume=300, protocol=protocol, field=(56, 90, 90)) for n in range(4)
    ]
    write_cohort(
        "cohort.csv",
        {f"p{n}": {"scan": h.scan, "reference": h.reference} for n, h in enumerate(heads)},
    )
    start = untrained(TINY.model_copy(update={"losses": ("dice",)}))
    replace(start, weights={"dice": random_weights(TINY.network, 0)}).save("start")

    schedule = {"epochs": 1, "folds": 2, "scheduler": scheduler}
    run("icac_train", "trained", cohort="cohort.csv", model="start", **schedule)
    card = nv.IcacModel.load("trained/model").facts
    assert card["based_on"] == nv.IcacModel.load("start").digest
    assert sum(map(len, card["training_data"].values())) == 4
    assert not (tmp_path / "trained/.icac_train.work").exists()

    run("icac_evaluate", "scores", cohort="trained/results.csv")
    cases, results = pd.read_csv("scores/cases.csv"), pd.read_csv("trained/results.csv")
    assert cases["reference_mm3"].tolist() == pytest.approx(
        [h.reference.volume for h in heads], rel=1e-4
    )
    assert cases["prediction_mm3"].tolist() == pytest.approx(results["volume_mm3"], rel=1e-4)


def test_a_forest_is_trained_applied_and_scored(tmp_path, monkeypatch, scheduler):
    monkeypatch.chdir(tmp_path)
    patients = {
        f"p{n}": {"scan": case.series, "reference": case.reference, "cavity": case.cavity}
        for n, case in enumerate(map(small_case, (1, 2, 3)))
    }
    write_cohort("test.csv", {"p2": patients.pop("p2")})
    write_cohort("cohort.csv", patients)

    run("vessels_train", "trained", cohort="cohort.csv", preset="quick", scheduler=scheduler)
    assert pd.read_csv("trained/left_out.csv")["id"].tolist() == ["p0", "p1"]
    assert main(["vessels", "test.csv", "-o", "masks", "--model", "trained/model"]) == 0

    run("vessels_evaluate", "scores", cohort="masks/results.csv")
    found, truth = nv.read_mask("masks/p2/mask.nii.gz").array, small_case(3).reference.array
    dice = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    assert pd.read_csv("scores/cases.csv")["dice"][0] == pytest.approx(dice) and dice > 0.6
