import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurovasc.errors import InputError
from neurovasc.tables import sheets
from neurovasc.tables.reading import Reading
from neurovasc.tables.table import find_column, numbers, read_table, source_of, write_table

CLEAN = "id,volume,site\n007,12.5,Zürich\n1e5,0,Delft\nP3,1250.25,Delft\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["007", 12.5, "Zürich"], ["1e5", 0, "Delft"], ["P3", 1250.25, "Delft"]]


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", ["id", "volume", "x"], Reading(**options))


def assert_clean(table):
    assert list(table[find_column(table, "id")]) == ["007", "1e5", "P3"]
    assert list(numbers(table, "volume")) == [12.5, 0, 1250.25]
    assert list(table[find_column(table, "site")]) == ["Zürich", "Delft", "Delft"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1250", "1.250"),
        EUROPEAN.replace("1250", "1\u00a0250"),
        CLEAN.replace("1250.25", '"1,250.25"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("id,volume,site", " ID ,Volume\u00a0, SITE"),
        CLEAN.replace("007", '="007"'),
        "sep=;\n" + EUROPEAN,
        "Calcium, by site\nExported, today\n\n" + EUROPEAN,
        "Calcium study,,\nExported,2024-01-31,\n,,\n" + CLEAN,
        CLEAN + "\nTotal,1262.75,\nAll volumes in mm3\n",
        CLEAN + "N,3,\nMean,420.9,\nSt. dev.,718.2,\nMin,0,\nMax,1250.25,\nAll volumes in mm3\n",
        CLEAN.replace("P3", "id,volume,site\nP3"),
        ",id,volume,site\n" + "".join(f"{i},{r}\n" for i, r in enumerate(CLEAN.split()[1:])),
    ],
)
def test_forms_of_csv_give_the_same_table(tmp_path, text):
    assert_clean(read(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_clean(read(tmp_path, EUROPEAN, encoding))


def test_semicolons_inside_a_cell_are_no_delimiter(tmp_path):
    table = read(tmp_path, "id,exposures\na,200;100;75\nb,200;100;75\n")
    assert list(table["exposures"]) == ["200;100;75"] * 2


def test_a_header_with_an_unnamed_column_is_still_the_header(tmp_path):
    table = read(tmp_path, "id,,volume\na,x,1\nb,y,2\n")
    assert list(numbers(table, "volume")) == [1, 2]


def test_raters_may_be_named_by_number(tmp_path):
    table = read(tmp_path, "subject,1,2\na,5,6\nb,7,8\nc,NA,NA\n")
    np.testing.assert_array_equal(numbers(table, "2"), [6, 8, np.nan])


def test_excel_with_a_title_a_codebook_and_a_formatted_id(tmp_path):
    book = openpyxl.Workbook()
    for row in (["column", "meaning"], ["id", "the participant"]):
        book.active.append(row)
    sheet = book.create_sheet("data")
    for row in (["Calcium study"], [], ["ID", "Volume", "Site", "Day"], *ROWS):
        sheet.append(row)
    sheet["A4"], sheet["D4"] = 7, datetime.datetime(2004, 2, 1)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", wanted=["volume"])
    assert_clean(table)
    assert table.at[0, "Day"] == "2004-02-01"
    with pytest.raises(InputError, match="which of the sheets 'Sheet', 'data'"):
        read_table(tmp_path / "t.xlsx")


def test_the_wanted_columns_show_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("Study,Calcium,Delft\nid,volume,Na\na,1,140\nb,2,138\n")
    assert list(numbers(read_table(tmp_path / "t.csv", ["id", "volume"]), "na")) == [140, 138]


def test_a_number_in_excel_has_one_reading(tmp_path):
    pd.DataFrame({"x": [1.234, 5.678], "arteries": "1,2"}).to_excel(tmp_path / "t.xlsx")
    assert list(numbers(read_table(tmp_path / "t.xlsx"), "x")) == [1.234, 5.678]


def test_options_settle_the_decimal_mark_and_the_header(tmp_path):
    for decimal, value in (("point", 1.234), ("comma", 1234)):
        table = read(tmp_path, "id;x;y\na;1.234;2,5\nb;365;1", decimal=decimal)
        assert list(numbers(table, "x")) == [value, 365]
    table = read(tmp_path, "id,x,n\nall,4,2\nid,x,site\na,1,A", header_row=3)
    assert table.to_numpy().tolist() == [["a", "1", "A"]]


WORDS = st.sampled_from(
    ["Total", "subtotal resection", "total resection", "Mean", "SD", "n", "", "3"]
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(WORDS, WORDS, st.integers(0, 3)), min_size=1, max_size=6),
    st.permutations(["id", "kind", "x"]),
)
def test_rows_in_equal_rows_out_or_accounted_for(tmp_path_factory, rows, order):
    frame = pd.DataFrame(rows, columns=["id", "kind", "x"])[order]
    frame["id"] = [name or f"p{i}" for i, name in enumerate(frame["id"])]
    try:
        table = read(tmp_path_factory.mktemp("t"), frame.to_csv(index=False))
    except InputError as error:
        assert "could be a case" in str(error)
        return
    source = source_of(table)
    assert sorted([*source.lines, *source.left_out]) == list(frame.index + 2)
    kept = frame.loc[[line - 2 for line in source.lines]]
    assert table.to_dict("list") == kept.astype(str).to_dict("list")
    assert not frame.drop(kept.index)["id"].str.match(r"p?\d").any()


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_xport])
def test_stata_and_sas_with_their_dates(tmp_path, write):
    path = tmp_path / ("t.dta" if write is pyreadstat.write_dta else "t.xpt")
    frame = pd.DataFrame(ROWS, columns=["id", "volume", "site"])
    write(frame.assign(day=datetime.date(2004, 2, 1)), path)
    assert_clean(read_table(path))
    assert read_table(path).at[0, "day"] == "2004-02-01"


def test_a_strict_workbook_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", '<workbook xmlns="http://purl.oclc.org/ooxml/x"/>')
    with pytest.raises(InputError, match="Strict Open XML"):
        read_table(tmp_path / "t.xlsx")


def test_excel_97():
    assert_clean(read_table(Path(__file__).parent / "excel97.xls"))


def test_spss_with_a_declared_missing_value(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["id", "volume", "site"]).assign(age=[60, 888, 70])
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges={"age": [888]})
    table = read_table(tmp_path / "t.sav")
    assert_clean(table)
    np.testing.assert_array_equal(numbers(table, "age"), [60, np.nan, 70])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,x\na,1.234\nb,365", [1.234, 365]),
        ("id;x\na;1,234\nb;365", [1.234, 365]),
        ("id;x\na;1.234\nb;0.125", [1.234, 0.125]),
        ('id,x\na,"1,234"\nb,"2,000,000"', [1234, 2e6]),
        ("id\tx\ty\na\t1,234\t2,5\nb\t3\t1", [1.234, 3]),
        ("id,x\na,−2.5e-1\nb,NA\nc,.\nd,unknown", [-0.25, np.nan, np.nan, np.nan]),
        ("id,x\nAB,1\nKL,2\nSD,3", [1, 2, 3]),
        ("id,x\nAnn,1\nMin,2\nMax,3", [1, 2, 3]),
        ("id,x\nN 1,1\nsum-2,2\nTotal,3", [1, 2]),
        ("risk,x\naverage,1\nlow,2\naverage,3", [1, 2, 3]),
    ],
)
def test_numbers(tmp_path, text, expected):
    np.testing.assert_array_equal(numbers(read(tmp_path, text), "x"), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id,x\na,"1,234"\nb,365', "column 'x', id 'a': '1,234' could be 1.234 or 1234"),
        ("id;x;y\na;1.234;2,5\nb;365;1", "could be 1.234 or 1234"),
        ("Title\n\nw,x\n1,2\n3,<5", "t.csv, column 'x', line 5: '<5' is not a number"),
        ("id,x\na,1\nb,2\nTotal,7", "line 4: 'Total' could be a case"),
        ("kind,id,x\nlow,1,1\nhigh,2,2\nTotal,3,3", "line 4: 'Total' could be a case"),
        ("id,x,n\nall,4,2\nid,x,site\na,1,A", "lines 1 and 3 .* header_row"),
        ("id,x\na,1\nb,inf", "not a number"),
        ("x,v\n1.234,0.5\n365,1.5\n730,2\n912,3", "could be 1.234 or 1234"),
        ("id,x\na,12,5\nb,3\nc,4", "line 2: has 3 cells, but the header has 2"),
        ("id,x\na,12,5\nb,3,5", "has 3 cells, but the header has 2"),
        ('id,x,note\na,1,"open\nb,2,c\nc,3,d', "line 2: a quotation mark is not closed"),
        ('id,x\na,1\n"b,2\nc,3', "line 3: a quotation mark is not closed"),
        ("id,x,X \na,1,2", "two columns are named"),
        ("id,xx\na,1", "no column 'x'. Did you mean 'xx'"),
        ("id,x\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_what_is_doubtful_stops(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        numbers(read(tmp_path, text), "x")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.sav", "t.dta", "t.sas7bdat", "t.xpt"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read_table(tmp_path / name)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 5000)
    monkeypatch.setattr(sheets, "MAX_CELLS", 10)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 10_000)
    with pytest.raises(InputError, match="5,000 bytes"):
        read_table(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="10 cells"):
        read(tmp_path, CLEAN)


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-2+3", "+A1"], "b": [-1.5, np.nan, 1e-9, 2]})
    write_table(frame, tmp_path / "t.csv")
    written = (tmp_path / "t.csv").read_text().split()
    assert written == ["'=a,b", "'=1+1,-1.5", "'@x,", "'-2+3,1e-09", "'+A1,2.0"]


@given(st.lists(st.text("='\"+-@;,|\tä01 .e").map(str.strip), min_size=1, max_size=5))
def test_what_is_written_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("t") / "t.csv"
    frame = pd.DataFrame({"id": [f"p{i}" for i in range(len(cells))], "text": cells})
    write_table(frame, path)
    assert read_table(path).to_dict("list") == frame.to_dict("list")
