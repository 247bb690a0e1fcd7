import matplotlib.pyplot as plt
import numpy as np
import pytest
from lifelines.datasets import load_rossi
from matplotlib.text import Text

from neurovasc.errors import InputError
from neurovasc.report.figures.flow import flow_chart
from neurovasc.report.figures.survival import forest_plot, incidence_plot
from neurovasc.report.paper.baseline import baseline_table
from neurovasc.report.paper.risk_tables import hazard_table
from neurovasc.report.paper.risk_words import RiskWords
from neurovasc.report.words import Labels
from neurovasc.stats.survival import estimate_risk

LONG = "WWW number_of_convictions before the present one $x^$ " * 3


@pytest.fixture(scope="module")
def words():
    table = load_rossi().replace({"race": {0: "other", 1: "black"}})
    table["kernel"] = np.where(table.index < 30, "", "H31s")
    table.loc[[3, 4], "age"] = np.nan  # neither has an event
    forms = "presence,tertiles"
    risk = estimate_risk(table, "week", "arrest", "prio", ";age,race", forms=forms, replications=50)
    return RiskWords(risk, Labels([f"prio={LONG}", "age=Age", "at release (years)"]))


def test_table_1_adds_up_and_counts_what_is_missing(words):
    table, kept = baseline_table(words).set_index("characteristic"), load_rossi().drop([3, 4])
    assert list(table.columns) == ["value", "Tertile 1", "Tertile 2", "Tertile 3", "missing"]
    assert sum(map(int, table.loc["Participants, n"][1:4])) == 430
    age = table.loc["Age, at release (years), mean ± SD"]
    assert (age["value"], age["missing"]) == (f"{kept.age.mean():.1f} ± {kept.age.std():.1f}", "2")
    assert table.at["Person-years", "value"] == f"{kept.week.sum() * 7 / 365.25:.0f}"
    assert table.at["Events, n (%)", "value"] == "114 (26.5)"
    assert table.at["Kernel, n (%)", "missing"] == "28"


def test_table_2_has_the_models_side_by_side_and_everyone_in_each_comparison(words):
    table = hazard_table(words)
    assert table.shape[1] == 6
    counts = np.array([cell.split(" / ") for cell in table.iloc[:, 1] if cell], int)
    assert list(counts[:2].sum(axis=0)) == list(counts[2:].sum(axis=0)) == [114, 430]
    assert list(table.iloc[3, 2:]) == ["1.00 (reference)", ""] * 2


def test_long_names_stay_whole_and_inside_the_figures(words):
    chart = flow_chart([("All", 9), ("Kept", 2, {LONG: 7})])
    curves = incidence_plot(words, words.risk.cumulative_incidence())
    for figure in (chart, forest_plot(words), curves):
        figure.draw_without_rendering()
        (name,) = (text for text in figure.findobj(Text) if "WWW" in text.get_text())
        assert "".join(LONG.split()) in "".join(name.get_text().split())
        assert figure.bbox.count_contains(name.get_window_extent().corners()) == 4
        plt.close(figure)


def test_a_label_for_no_column_stops(words):
    with pytest.raises(InputError, match="Did you mean 'age'"):
        Labels(["agee=Age"]).check(words.risk.rows.table)
