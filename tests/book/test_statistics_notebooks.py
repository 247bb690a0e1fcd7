"""The two statistics notebooks under plain papermill, from another folder, on a user's files."""

import json
import re
import subprocess
import sys

import docx
import numpy as np
import pandas as pd
import pytest
from lifelines.datasets import load_rossi

from neurovasc.resources import ROOT


def papermill(folder, name, **parameters):
    options = [word for item in parameters.items() for word in ("-p", *map(str, item))]
    notebook = ROOT / "notebooks" / f"{name}.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, "run.ipynb", "-p", "output_dir", "out"]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-2000:]
    cells = json.loads((folder / "run.ipynb").read_text(encoding="utf-8"))["cells"]
    shown = json.dumps([cell.get("outputs") for cell in cells])
    assert '"stderr"' not in shown
    assert "nv-simulated" not in shown
    return shown


def test_agreement_of_a_european_spreadsheet(tmp_path):
    text = "Volumes\n\nID;<b>Hand $x^$;Model\na;1,5;1\nb;10;8,5\nc;4;\nd;30,5;28\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-8-sig")
    shown = papermill(tmp_path, "agreement", table="t.csv", columns="<b>hand $x^$,model")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (results["n"], results["bias"], results["sd"]) == pytest.approx((3, 1.5, 1))
    assert "&lt;b&gt;hand" in shown
    assert "nv-published" not in shown  # these are no calcium volumes
    cells = [
        cell.text for cell in docx.Document(tmp_path / "out/report.docx").tables[0].column_cells(0)
    ]
    assert cells == ["Rater", "<b>hand $x^$", "Model"]


def test_stroke_risk_of_rossi_in_two_files(tmp_path):
    rossi = load_rossi().rename_axis("id")
    rossi[["prio", "fin"]].to_csv(tmp_path / "measures.csv")
    outcomes = rossi.drop(columns=["prio", "fin"]).replace({"race": {0: "other", 1: "black"}})
    outcomes.assign(arrest=rossi["arrest"] + 1)[::-1].to_excel(tmp_path / "outcomes.xlsx")
    shown = papermill(
        tmp_path,
        "stroke_risk",
        table="measures.csv",
        outcomes="outcomes.xlsx",
        duration="week",
        event="arrest",
        event_value=2,
        measures="prio",
        covariates="fin,age,race,wexp,mar,paro",
        replications=200,
        max_duration=52,
    )
    assert "<code>max_duration</code> 52" in shown
    assert not re.search("wald_low|per_sd|failed_fits|nv-published", shown)
    ratios = pd.read_csv(tmp_path / "out" / "hazard_ratios.csv")
    assert list(ratios["form"]) == ["presence", "per_sd", "log_per_sd", *["tertiles"] * 3]
    per_sd = ratios.iloc[1]
    assert np.log(per_sd.hazard_ratio) / rossi["prio"].std() == pytest.approx(0.0915, abs=5e-5)
    assert per_sd.low < per_sd.hazard_ratio < per_sd.high
