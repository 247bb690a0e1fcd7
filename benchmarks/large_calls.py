"""The functions that ``large_jobs.py`` times: given a name and arguments, it prints seconds."""

import shutil
import statistics
import sys
from contextlib import contextmanager
from pathlib import Path

from record import timed

import neurovasc as nv


def grids(folder, replications):
    import pandas as pd

    from neurovasc.icac.evaluation.lesion_risk import follow_up_of, lesion_risk
    from neurovasc.icac.evaluation.lesions import PERCENTILES
    from neurovasc.simulate.outcomes import COVARIATES
    from neurovasc.tables.rows import read_rows
    from neurovasc.tables.survival import SurvivalSpec

    rows, lesions = read_rows(Path(folder, "outcomes.csv")), pd.read_csv(f"{folder}/lesions.csv")
    spec = SurvivalSpec(duration="years", event="stroke", covariates=COVARIATES)
    data, ids, _ = follow_up_of(rows, spec, rows.table["id"])
    risk, seconds = timed(lesion_risk, lesions, ids, data.follow_up, PERCENTILES, int(replications))
    assert risk.grids["low"].notna().mean() > 0.9
    return seconds


def risk(table, covariates, replications):
    """The models of the notebook, with their C-statistics."""
    estimate, forms = nv.estimate_risk, "presence,per_sd,log_per_sd,tertiles"
    arguments = table, "years", "stroke", "volume_mm3", covariates
    found, seconds = timed(estimate, *arguments, forms=forms, replications=int(replications))
    return seconds + timed(found.concordance)[1]


def adapt_icac(cohort, epochs=None):
    training, seconds = timed(nv.train_icac, cohort, "out", epochs=epochs and int(epochs))
    assert (training.scans["status"] == "ok").all()
    return seconds


def adapt_vessels(cohort):
    training, seconds = timed(nv.train_vessels, cohort, "out")
    assert len(training.by_share) > 1, "the shipped model was not built on"
    return seconds


def inspect(export, studies):
    from neurovasc.cohort.inspect import inspect_input

    found, seconds = timed(inspect_input, export)
    assert found.table["usable_for"].tolist() == ["icac"] * int(studies)
    return seconds


def evaluate(method, cohort):
    result, seconds = timed(getattr(nv, f"evaluate_{method}"), cohort)
    assert (result.cases.status == "ok").all()
    return seconds


def write_page(folder):
    from neurovasc.report.pages.quality import write_quality_page

    return timed(write_quality_page, Path(folder), nv.read_cohort(f"{folder}/results.csv"))[1]


def open_page(folder):
    """Until the first cards and their pictures have loaded."""
    with _tab() as tab:
        seconds = timed(tab.goto, Path(folder, "quality.html").as_uri())[1]
        assert tab.evaluate("[...document.images].filter((image) => image.naturalWidth).length")
    return seconds


def press_key(folder):
    """From accepting a scan to the next frame: the median of 30, which turn the page once."""
    with _tab() as tab:
        tab.goto(Path(folder, "quality.html").as_uri())

        def press():
            tab.keyboard.press("a")
            tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

        seconds = [timed(press)[1] for _ in range(30)]
        assert tab.inner_text("#progress").startswith("30 of")
    return statistics.median(seconds)


@contextmanager
def _tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1280, "height": 900})


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
