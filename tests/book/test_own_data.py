"""Follow the page "Your own data", command by command."""

import re
import shlex

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from support.dicom import leaks, write_dicom

from neurovasc.cli import main
from neurovasc.resources import ROOT
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol

PEOPLE = 16


def test_from_dicom_exports_to_hazard_ratios(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    protocol = Protocol(pixel=0.9, thickness=3.0, noise=6)
    scans = [
        simulate_icac(n, volume=v, protocol=protocol).scan for n, v in enumerate([0, 300, 700])
    ]
    ids = [f"P{n:02}" for n in range(PEOPLE)]
    for n, name in enumerate(ids):
        write_dicom(
            scans[n % 3],
            f"export/{name}",
            StudyInstanceUID=f"1.2.3.{n}",
            SeriesInstanceUID=f"1.2.4.{n}",
        )
    rng = np.random.default_rng(0)
    days = rng.integers(300, 4000, PEOPLE)
    outcomes = pd.DataFrame({"id": ids, "scan_date": pd.Timestamp("2004-03-15")})
    outcomes["end_date"] = outcomes["scan_date"] + pd.to_timedelta(days, unit="D")
    outcomes["stroke"] = ["yes", "yes", "yes", "no"] * (PEOPLE // 4)
    outcomes["age"] = rng.integers(55, 90, PEOPLE)
    outcomes["sex"] = rng.permutation(["female", "male"] * (PEOPLE // 2))
    outcomes.to_excel("outcomes.xlsx", index=False)
    pd.DataFrame({"id": ids, "decision": ["reject"] + ["accept"] * (PEOPLE - 1)}).to_csv(
        "decisions.csv", index=False
    )

    text = (ROOT / "book/own_data.md").read_text(encoding="utf-8").replace("\\\n", "")
    first, *others = map(shlex.split, re.findall(r"^\$ neurovasc (.*)", text, flags=re.MULTILINE))
    assert main(first) == 0
    draft = pd.read_csv("cohort.csv")
    draft.assign(id=draft["scan"].str.removeprefix("export/")).to_csv("cohort.csv", index=False)
    assert [main(command) for command in others] == [0, 0, 0]

    volume = pd.read_csv("calcium/results.csv", index_col="id")["volume_mm3"][ids].to_numpy()
    assert volume[0] < volume[1] < volume[2]
    data = pd.DataFrame({"days": days, "event": outcomes["stroke"] == "yes", "volume": volume})
    data = data.assign(age=outcomes["age"], male=outcomes["sex"] == "male")[1:]
    data["volume"] /= data["volume"].std()
    expected = CoxPHFitter().fit(data, "days", "event").hazard_ratios_["volume"]
    found = pd.read_csv("risk/hazard_ratios.csv", index_col="form")["hazard_ratio"]["per_sd"]
    np.testing.assert_allclose(found, expected, rtol=1e-3)

    written = [tmp_path / "cohort.csv", *tmp_path.glob("calcium/**/*.*"), *tmp_path.glob("risk/*")]
    assert not leaks("".join(path.read_text(encoding="latin-1") for path in written))
