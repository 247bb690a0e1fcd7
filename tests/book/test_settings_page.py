import yaml

from neurovasc.book.pages.settings import settings_tables
from neurovasc.methods import METHODS
from neurovasc.resources import MANIFEST
from neurovasc.vessels.model import VesselModel


def test_every_setting_has_its_row_and_a_difference_is_marked():
    papers = yaml.safe_load((MANIFEST / "settings.yml").read_text(encoding="utf-8"))
    tables = settings_tables()
    for method in METHODS:
        rows = tables[f"settings_{method}.txt"].splitlines()[2:]
        assert {row.split("`")[1] for row in rows} == set(papers[method])
    trees = VesselModel.load().settings.trees
    assert f"| 100 | 100 | **{trees}** |" in tables["settings_vessels.txt"]
    assert "| 300, in appendix E4 | 300 | **none** |" in tables["settings_icac.txt"]
