import json

import pytest

from neurovasc.book.pages.ledger import Entry, dead_ends, ledger_page, read_ledger
from neurovasc.manifest.published import published_keys


def write_runs(folder, **changes):
    """Records as a build would leave them, with all that the ledger asks for."""
    runs = {}
    for key, entry in read_ledger().items():
        if entry.notebook:
            empty = {"kind": "simulated", "records": {}, "tables": [], "figures": []}
            run = runs.setdefault(entry.notebook, empty)
            run["figures"] += entry.shows
            if not entry.shows:
                run["records"][key] = {"value": 0.12345, "kind": "simulated"}
    for name, run in runs.items():
        (folder / name).mkdir()
        (folder / name / f"run_{name}.json").write_text(json.dumps(run | changes.get(name, {})))


def test_every_published_value_leads_to_a_notebook_and_a_function():
    assert dead_ends(read_ledger()) == []


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (Entry(), "neither a notebook nor a note"),
        (Entry(notebook="gone", function="stats.agreement.icc"), "notebook gone does not exist"),
        (Entry(notebook="agreement", function="stats.agreement.gone"), "no function"),
        (Entry(notebook="agreement", function="stats.raters.icc"), "in another module"),
        (Entry(notebook="agreement", function="stats.agreement.icc", shows=["x"]), "no output x"),
    ],
)
def test_an_entry_that_leads_nowhere_is_found(entry, problem):
    ledger = dict.fromkeys(published_keys(), Entry(note="None.")) | {"bortsova.icc": entry}
    (found,) = dead_ends(ledger)
    assert found.startswith("bortsova.icc") and problem in found


def test_a_published_value_without_an_entry_is_found():
    assert len(dead_ends({})) == len(published_keys())


def test_the_page_sets_ours_beside_the_published_value(tmp_path):
    write_runs(tmp_path)
    (row,) = [line for line in ledger_page(tmp_path).splitlines() if "Dice, ring left out" in line]
    for part in ("Table 3, **private**", "| 0.91 ± 0.07 |", "simulated</span> 0.123 |"):
        assert part in row
    assert "(../notebooks/vessels_evaluate.ipynb)" in row
    assert "{py:func}`~neurovasc.score_vessels`" in row


def test_a_run_that_lacks_a_value_stops_the_build(tmp_path):
    write_runs(tmp_path, agreement={"records": {}})
    with pytest.raises(ValueError, match=r"bortsova\.icc: agreement recorded no value"):
        ledger_page(tmp_path)
