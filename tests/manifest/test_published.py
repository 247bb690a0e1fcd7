import re

from neurovasc.manifest.published import published, published_keys, published_table


def test_a_headline_is_read_from_its_table_with_the_printed_digits():
    precision = published("bortsova.precision")
    assert (precision.text, precision.value, precision.place) == ("88.0", 88, "Table 2")
    assert published("bortsova.external_icc_unsmoothed").value == -0.11
    assert published("bortsova.hr_per_sd_manual").numbers == [1.48, 1.2, 1.87]
    assert published_table("meijs.table3", 1).at["DSC", "Overall"] == 0.07


def test_every_table_and_figure_of_both_papers_is_listed():
    places = {(entry.paper, entry.place) for entry in map(published, published_keys())}
    for paper, kinds in {
        "meijs2017": {"Table ": 3, "Figure ": 12},
        "bortsova2021": {"Table ": 3, "Table E": 2, "Figure ": 5, "Figure E": 7},
    }.items():
        for kind, count in kinds.items():
            assert {(paper, f"{kind}{n + 1}") for n in range(count)} <= places


def test_no_cell_was_split_at_a_comma():
    for key in published_keys():
        texts = [published(key).text]
        if re.search(r"table(?!1$)|bortsova.table1|folds", key):
            texts += list(published_table(key).to_numpy().flat)
        assert all(text.count("(") == text.count(")") for text in texts), key
