"""Follow the page "Your own data", command by command."""

import re
import shlex

import docx
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from support.dicom import leaks, write_dicom

from neurovasc.cli import main
from neurovasc.resources import ROOT
from neurovasc.simulate.calcium.patients import simulate_icac
from neurovasc.simulate.scanner import Protocol

PEOPLE = 16


def test_from_dicom_exports_to_a_word_document(tmp_path, monkeypatch, scheduler):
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
    outcomes["outcome"] = ["stroke"] * 12 + ["death", "none"] * 2
    outcomes["smoking"] = rng.permutation(["never", "former"] * (PEOPLE // 2))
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
    data = pd.DataFrame({"days": days, "event": outcomes["outcome"] == "stroke", "volume": volume})
    data = data.assign(age=outcomes["age"], male=outcomes["sex"] == "male")[1:]
    data["volume"] /= data["volume"].std()
    expected = CoxPHFitter().fit(data, "days", "event").hazard_ratios_["volume"]
    ratios = pd.read_csv("risk/hazard_ratios.csv").query("form == 'per_sd' and model == 1")
    np.testing.assert_allclose(ratios["hazard_ratio"].item(), expected, rtol=1e-3)

    report = docx.Document("risk/report.docx")
    text = "\n".join(paragraph.text for paragraph in report.paragraphs)
    for words in (
        "with its shipped model",
        "Of the table's 16 rows, 15 were analysed. Left out: 1 rejected",
        "Model 2 is adjusted for age, sex and smoking.",
        "never for smoking",
        "Bortsova G, Bos D",
    ):
        assert words in text
    table1, table2 = (
        {row.cells[0].text: [cell.text for cell in row.cells[1:]] for row in table.rows}
        for table in report.tables[:2]
    )
    assert abs(float(table1["Person-years"][0]) - days[1:].sum() / 365.25) <= 0.5
    assert table1["Competing events, n (%)"][0] == "2 (13.3)"
    assert "Slice thickness (mm), n (%)" in table1
    per_sd = table2[f"Per SD ({volume[1:].std(ddof=1):.0f} mm³)"]
    assert per_sd[0] == "11 / 15"
    assert per_sd[1].startswith(f"{expected:.2f} (")
    assert len(report.inline_shapes) == 3

    written = [tmp_path / "cohort.csv", *tmp_path.glob("calcium/**/*.*"), *tmp_path.glob("risk/*")]
    assert not leaks(text + "".join(path.read_text(encoding="latin-1") for path in written))
