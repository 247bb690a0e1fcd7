"""Each form of a survival table must give the clean table's hazard ratio, or stop."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from lifelines import CoxPHFitter
from lifelines.datasets import load_rossi

from neurovasc.errors import InputError
from neurovasc.stats.cox_bootstrap import CoxResampler
from neurovasc.stats.raters import read_ratings
from neurovasc.stats.survival import estimate_risk
from neurovasc.tables.dates import dates
from neurovasc.tables.rows import read_rows
from neurovasc.tables.survival import SurvivalSpec, read_survival

ROSSI = load_rossi()
OTHERS = ["fin", "age", "race", "wexp", "mar", "paro"]
PRIO = 0.0915  # the known coefficient
OK_FAILED = {"event": "status", "event_value": "failed"}
START = pd.Series(pd.date_range("2004-01-01", periods=len(ROSSI)))
END = START + pd.to_timedelta(ROSSI["week"] * 7, "D")


@pytest.fixture
def load(tmp_path):
    def load(frame, other=None, **spec):
        path = tmp_path / "t.csv"
        if isinstance(frame, pd.DataFrame):
            frame.to_csv(path, index=False)
        spec = {"duration": "week", "event": "arrest", "covariates": OTHERS, **spec}
        spec = SurvivalSpec(measures=["prio"], **spec)
        path = path if isinstance(frame, pd.DataFrame) else frame
        return read_survival(read_rows(path, other, wanted=spec.columns, reading=spec).table, spec)

    return load


def coefficient(data):
    return CoxResampler(data.follow_up, data.measures.to_numpy()).coefficients[0, -1]


def by_lifelines(frame):
    return pytest.approx(CoxPHFitter().fit(frame, "week", "arrest").params_["prio"], abs=1e-5)


def recoded(column, no, yes):
    return ROSSI.assign(**{column: ROSSI[column].map({0: no, 1: yes})})


@pytest.mark.parametrize("words", [(0, 1), (0.0, 1.0), ("no", "Yes"), ("FALSE", "true"), "NY"])
def test_codings_of_events(load, words):
    assert coefficient(load(recoded("arrest", *words))) == pytest.approx(PRIO, abs=5e-5)


@pytest.mark.parametrize("words", [(1, 2), (2, 1), ("censored", "failed")])
def test_other_codings_need_the_event_value(load, words):
    frame = recoded("arrest", *words).rename(columns={"arrest": "Status"})
    with pytest.raises(InputError, match=r"column 'Status'.*event_value"):
        load(frame, event="status")
    data = load(frame, event="status", event_value=str(words[1]))
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)


def test_status_means_the_users_own_in_a_table_of_results(load):
    frame = ROSSI.assign(input_status=ROSSI["arrest"], status=["failed"] + ["ok"] * 431)
    assert coefficient(load(frame, event="status")) == by_lifelines(ROSSI[1:])
    data = load(ROSSI.assign(status=recoded("arrest", "ok", "failed")["arrest"]), **OK_FAILED)
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)


def test_measures_are_named_as_asked_and_minus_beside_plus_is_a_level(load):
    data = load(recoded("mar", "-", "+").rename(columns=str.upper))
    assert list(data.measures) == ["prio"]
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)


def test_a_column_named_censored_is_not_taken_for_events(load):
    frame = ROSSI.assign(censored=1 - ROSSI["arrest"])
    with pytest.raises(InputError, match="1 may mean that there was no event"):
        load(frame, event="censored")
    assert load(frame, event="censored", event_value="0").follow_up.event.sum() == 114


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%d%b%Y", "%d%b%Y:%X"],
)
def test_two_dates_give_the_same_as_a_duration(load, form):
    frame = ROSSI.assign(start=START.dt.strftime(form), end=END.dt.strftime(form))
    data = load(frame, duration="start, end")
    np.testing.assert_allclose(data.follow_up.duration * 365.25, ROSSI["week"] * 7)
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)


def test_the_order_of_day_and_month_is_never_guessed():
    table = pd.DataFrame({"day": ["01/02/2004", "", "05/05/2004"]})
    with pytest.raises(InputError, match=r"'01/02/2004' is ambiguous.*date_order"):
        dates(table, "day")
    assert [dates(table, "day", order)[0].month for order in ("dmy", "mdy")] == [2, 1]
    for cells in (
        ["13/01/2004", "01/13/2004"],
        ["31/02/2004"],
        ["38061"],
        ["March 2004"],
        ["1900-01-01"],
    ):
        with pytest.raises(InputError, match="is not a date"):
            dates(pd.DataFrame({"day": cells}), "day")


def test_follow_up_is_cut_at_a_duration(load):
    cut = ROSSI.assign(week=ROSSI["week"].clip(upper=26), arrest=ROSSI.eval("arrest*(week<=26)"))
    assert coefficient(load(ROSSI, max_duration=26)) == by_lifelines(cut)


def test_follow_up_is_cut_on_a_date(load):
    day = pd.Timestamp("2005-01-01")
    data = load(ROSSI.assign(a=START, b=END), duration="a,b", end_date=day.date())
    cut = ROSSI.assign(
        week=(END.clip(upper=day) - START).dt.days, arrest=ROSSI.arrest * (day >= END)
    )
    assert data.excluded == {"scanned after the end of follow-up": (day < START).sum()}
    assert coefficient(data) == by_lifelines(cut[day >= START])


def test_text_categories_are_dummy_coded_with_the_reference_shown(load):
    site = np.resize(["Delft", "None", "delft ", "Gouda"], len(ROSSI))
    frame = recoded("race", "other", "black").assign(site=site)
    data = load(frame, covariates=[*OTHERS, "site"])
    assert data.coding.set_index("term")["reference_level"].filter(like=":").to_dict() == {
        "race: other": "black",
        "site: Gouda": "Delft",
        "site: None": "Delft",
    }
    assert coefficient(data) == by_lifelines(ROSSI.assign(a=site == "None", b=site == "Gouda"))


def test_codes_are_categories_when_named_so_or_labelled_in_spss(load, tmp_path):
    site = np.resize([1, 2, 3], len(ROSSI))
    expected = by_lifelines(ROSSI.assign(a=site == 2, b=site == 3))
    frame, covariates = ROSSI.assign(site=site), [*OTHERS, "site"]
    assert coefficient(load(frame, covariates=covariates, categorical=["site"])) == expected
    labels = {"site": {1: "A", 2: "B", 3: "C"}, "arrest": {1: "free", 2: "arrested"}}
    frame["arrest"] += 1
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    for value in ("2", "Arrested"):
        data = load(tmp_path / "t.sav", covariates=covariates, event_value=value)
        assert coefficient(data) == expected


def test_few_whole_numbers_stop_until_they_are_named(load):
    site, covariates = np.resize([1, 2, 3], len(ROSSI)), [*OTHERS, "site"]
    with pytest.raises(InputError, match=r"'site'.*categorical.*quantity"):
        load(ROSSI.assign(site=site), covariates=covariates)
    data = load(ROSSI.assign(site=site), covariates=covariates, quantity="site")
    assert coefficient(data) == by_lifelines(ROSSI.assign(site=site))


@pytest.mark.parametrize(
    ("levels", "named", "reference"),
    [
        (["current", "current", "Never", "former"], "", "Never"),
        (["70+", "70+", "60-69", "<60", "unknown"], "", "<60"),
        ([10, 10, 2, 3], "", "2"),
        (["Gouda", "Gouda", "Delft"], "", "Gouda"),
        (["Gouda", "Gouda", "Delft"], "Group=delft", "Delft"),
    ],
)
def test_the_reference_level_is_named_or_lowest_or_commonest(load, levels, named, reference):
    frame = ROSSI.assign(group=np.resize(levels, len(ROSSI)))
    data = load(frame, covariates="group", categorical="group", reference_levels=named)
    assert set(data.coding["reference_level"]) == {reference}
    assert f"group: {reference}" not in data.follow_up.covariates


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_decide_the_event_or_stop(load, tmp_path, suffix):
    def labelled(labels):
        frame = ROSSI.assign(arrest=1 - ROSSI["arrest"], site=np.resize([1, 2, 3], len(ROSSI)))
        labels = {"arrest": labels, "site": {1: "A", 2: "B"}}
        write = getattr(pyreadstat, f"write_{suffix}")
        write(frame, tmp_path / f"t.{suffix}", variable_value_labels=labels)
        return load(tmp_path / f"t.{suffix}", covariates="site")

    for labels in ({0: "Stroke", 1: "Censored"}, {0: "Yes", 1: "No"}, {0: "Ill", 1: "Not ill"}):
        data = labelled(labels)
        assert list(data.follow_up.event) == list(ROSSI["arrest"] == 1)
    assert data.levels == {"site": ["A", "B", "3"]}
    with pytest.raises(InputError, match="event_value"):
        labelled({0: "Stroke", 1: "Well"})


def test_a_labelled_nine_is_a_level_of_a_category_and_a_doubt_in_a_quantity(load, tmp_path):
    frame, path = ROSSI.assign(mar=ROSSI["mar"].mask(ROSSI.index < 30, 9)), tmp_path / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels={"mar": {0: "a", 1: "b", 9: "c"}})
    assert load(path).levels == {"mar": ["a", "b", "c"]}
    with pytest.raises(InputError, match="mar=9"):
        load(path, quantity="mar")
    assert coefficient(load(path, missing=9)) == by_lifelines(ROSSI[30:])


def test_every_doubt_is_in_one_message_and_the_options_settle_them(load):
    frame = ROSSI.assign(site=np.resize([1, 2, 3], len(ROSSI)))
    frame.loc[:9, "age"], frame.loc[10:19, "arrest"], frame.loc[20, "mar"] = 999, 9, 9
    spec = {"covariates": [*OTHERS, "site"], "event_value": "1"}
    with pytest.raises(InputError, match=r"(?s)4 things.*arrest=9.*age=999.*mar=9.*quantity"):
        load(frame, **spec)
    data = load(frame, **spec, missing="9,999", quantity="site")  # week and prio have real nines
    assert coefficient(data) == by_lifelines(frame[21:])


def test_an_end_date_for_events_alone_stops_until_the_others_get_one(load):
    frame = ROSSI.assign(a=START[0], b=START[0] + (END - START).where(ROSSI["arrest"] == 1))
    with pytest.raises(InputError, match=r"'b': is missing for 318 of the 318.*censor_date"):
        load(frame, duration="a,b")
    data = load(frame, duration="a,b", censor_date="2004-12-30")  # 52 weeks on
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)


def test_events_after_the_censor_date_stop_until_they_are_cut(load):
    ends = START[0] + (END - START).where(ROSSI["arrest"] == 1)
    frame = ROSSI.assign(a=START[0], b=ends + pd.Timedelta(hours=9))
    spec = {"duration": "a,b", "censor_date": "2004-07-01"}  # week 26, which has arrests
    late = (ROSSI["arrest"] == 1) & (ROSSI["week"] > 26)
    for too_late in {}, {"end_date": "2004-07-02"}, {"max_duration": 0.6}:
        with pytest.raises(InputError, match=f"last of {late.sum()} events after censor_date"):
            load(frame, **spec, **too_late)
    cut = ROSSI.assign(week=ROSSI["week"].clip(upper=26), arrest=ROSSI["arrest"] * ~late)
    assert load(frame, **spec, end_date="2004-07-01").follow_up.event.sum() == cut["arrest"].sum()
    data = load(frame.assign(b=ends), **spec, end_date="2004-07-01")
    assert coefficient(data) == by_lifelines(cut)


def test_a_scan_after_the_censor_date_has_no_follow_up(load):
    frame = ROSSI.assign(a=START[0], b=START[0] + (END - START).where(ROSSI["arrest"] == 1))
    frame.loc[ROSSI["arrest"].idxmin(), "a"] = pd.Timestamp("2005-02-01")
    data = load(frame, duration="a,b", censor_date="2004-12-30")
    assert data.excluded == {"scanned after the end of follow-up": 1}


def test_the_dead_are_not_followed_to_the_censor_date(load):
    died = (ROSSI["arrest"] == 0) & (ROSSI.index % 5 == 0)
    ends = START[0] + (END - START).where(ROSSI["arrest"] == 1)
    frame = ROSSI.assign(a=START[0], b=ends, died=died)
    spec = {"duration": "a,b", "censor_date": "2004-12-30", "competing_value": "died=1"}
    with pytest.raises(InputError, match=f"{died.sum()} such rows with a competing event"):
        load(frame, **spec)
    data = load(frame.assign(b=ends.mask(died, pd.Timestamp("2004-07-01"))), **spec)
    assert data.follow_up.duration[died] == pytest.approx(182 / 365.25)


def test_ids_that_lost_their_zeros_stop_a_join_until_they_are_settled(load):
    volumes = ROSSI[["prio"]].assign(id=[f"{i:03}" for i in ROSSI.index])
    outcomes = ROSSI.drop(columns="prio").assign(id=ROSSI.index)[::-1]
    with pytest.raises(InputError, match=r"100 ids differ only in leading zeros.*leading_zeros"):
        load(volumes, outcomes)
    data = load(volumes, outcomes, leading_zeros="ignore")
    assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)
    assert list(load(volumes, outcomes, leading_zeros="keep").rows.index) == list(range(100, 432))


def test_a_competing_event_is_censored_and_marked(load):
    died = (ROSSI["arrest"] == 0) & (ROSSI.index % 5 == 0)
    for data in (
        load(ROSSI.assign(arrest=ROSSI["arrest"] + 2 * died), competing_value=2),
        load(ROSSI.assign(died=ROSSI.index % 5 == 0), competing_value="died=yes"),
    ):
        assert list(data.follow_up.competing) == list(died)
        assert coefficient(data) == pytest.approx(PRIO, abs=5e-5)
    cut = load(ROSSI.assign(died=died), competing_value="died=1", max_duration=26)
    assert not cut.follow_up.competing.any()
    with pytest.raises(InputError, match="1 may mean censored"):
        load(ROSSI.assign(arrest=ROSSI["arrest"] + 1), competing_value=2)


def test_presence_is_the_tables_own_where_it_speaks_of_the_measure(load):
    frame = ROSSI.assign(present=ROSSI["prio"] > 2)
    assert list(load(frame).presence["prio"]) == list(ROSSI["prio"] > 2)
    assert list(load(frame.assign(volume_mm3=1)).presence["prio"]) == list(ROSSI["prio"] > 0)


def test_missing_values_are_dropped_and_counted_by_column(load):
    frame = ROSSI.astype(object)
    frame.loc[:4, "age"], frame.loc[3:9, "prio"] = "", "NA"
    data = load(frame)
    assert {name: n for name, n in data.missing.items() if n} == {"age": 5, "prio": 7}
    assert data.excluded == {"with a missing value": 10}
    assert coefficient(data) == by_lifelines(ROSSI[10:])


def test_earlier_events_and_inclusion_rules_are_counted(load):
    frame = ROSSI.assign(**{"Prior stroke": np.where(ROSSI.index < 20, "yes", "no")})
    frame.loc[0, "week"] = -3  # no fault in someone who is excluded
    data = load(frame, include=["age >= 20", "mar=no"], covariates=["fin"])
    kept = ROSSI[20:].query("age >= 20 and mar == 0")
    assert list(data.rows.index) == list(kept.index)
    assert len(data.excluded) == 3
    assert sum(data.excluded.values()) == len(ROSSI) - len(kept)


def test_two_tables_are_joined_by_id_and_the_unmatched_listed(load, tmp_path):
    frame = ROSSI.assign(id=[f"{i:03}" for i in ROSSI.index])
    volumes = frame[["id", "prio", "age"]][2:].assign(status=["failed"] + ["ok"] * 429)
    outcomes = frame.drop(columns="prio")[:-1].sample(frac=1, random_state=0)
    outcomes = outcomes.rename(columns={"id": "ID", "arrest": "status"})
    outcomes.to_csv(tmp_path / "o.csv", sep=";", index=False)
    data = load(volumes, tmp_path / "o.csv", event="status")
    assert coefficient(data) == by_lifelines(ROSSI[3:-1])
    rows = read_rows(tmp_path / "t.csv", tmp_path / "o.csv")
    unmatched = dict(rows.unmatched.to_numpy())
    assert unmatched == {"000": "outcomes", "001": "outcomes", "431": "table"}
    assert rows.excluded == {"failed to process": 1, "not in the second table": 1}
    with pytest.raises(InputError, match="both have a column 'age', and its values differ"):
        load(volumes.assign(age=50), tmp_path / "o.csv", event="status")
    with pytest.raises(InputError, match="no id in common"):
        load(volumes.assign(id="P" + volumes["id"]), tmp_path / "o.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"week": ROSSI["week"] - 4}, "column 'week'.*negative duration"),
        ({"week": END.dt.strftime("%Y%m%d")}, "column 'week'.*looks like a date"),
        ({"week": END}, "column 'week'.*duration=start,end"),
        ({"mar": ROSSI["mar"].mask(ROSSI.index < 5, 9)}, "column 'mar'.*code for a missing value"),
        ({"mar": np.resize([1, 2, 3, 4, 99], 432)}, "column 'mar'.*code for a missing value"),
        ({"age": ROSSI["age"].where(ROSSI["arrest"] == 1)}, "'age': is missing for 318 of"),
        ({"mar": 1}, "column 'mar': is constant"),
        ({"prio": 0}, "column 'prio': is constant"),
        ({"arrest": 0}, "column 'arrest': no events"),
        ({"arrest": ROSSI["arrest"].replace(0, np.nan)}, "column 'arrest': holds only events"),
        ({"arrest": ROSSI["arrest"] * (1 + ROSSI["fin"])}, "column 'arrest'.*event_value"),
        ({"age": ROSSI["age"].astype(object).replace(44, ">40")}, "column 'age'.*not a number"),
        ({"age": [f"{i} y" for i in ROSSI.index]}, "column 'age'.*different texts"),
        ({"id": ROSSI.index // 2}, "column 'id'.*duplicate"),
        ({"participant": ROSSI.index // 2}, "column 'participant'.*duplicate"),
        ({"mar": ROSSI["arrest"]}, "does not converge: 'mar' separates"),
        ({"mar": (1 - ROSSI["arrest"]) * (ROSSI.index < 9)}, "does not converge: 'mar' separates"),
        ({"mar": 1 - ROSSI["fin"]}, "does not converge: 'mar' is constant, or follows"),
        ({"prio": ROSSI["arrest"] * ROSSI["age"]}, "does not converge: 'prio' separates"),
        ({"mar": -ROSSI["week"]}, "does not converge: .*'mar' separates"),
    ],
)
def test_what_would_mislead_the_model_stops_and_names_the_column(load, change, message):
    with pytest.raises(InputError, match=message):
        data = load(ROSSI.assign(**change))
        estimate_risk(
            data.rows, "week", "arrest", list(data.measures), list(data.variables), replications=2
        )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("a", "two or more"),
        ("aA", "two or more"),
        ("ab", "'b': is constant"),
        ("ac", "only 2 rows"),
    ],
)
def test_ratings_that_have_no_agreement_stop(columns, message):
    table = pd.DataFrame({"a": ["1", "2", "3"], "b": "5", "c": ["1", "", "2"]})
    with pytest.raises(InputError, match=message):
        read_ratings(table, list(columns))
