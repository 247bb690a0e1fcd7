import unicodedata

import pytest

from neurovasc.errors import InputError
from neurovasc.resources import MANIFEST
from neurovasc.tables.cohort import is_table, read_cohort, rename_clashes
from neurovasc.tables.table import write_table


def read(tmp_path, text, **options):
    (tmp_path / "cohort.csv").write_text(text, encoding="utf-8")
    return read_cohort(tmp_path / "cohort.csv", **options)


def test_ids_stay_as_typed_and_paths_are_found(tmp_path):
    scan = tmp_path / "my scans" / unicodedata.normalize("NFD", "é.nii")
    scan.parent.mkdir()
    scan.touch()
    text = f"ID; Scan ;Age\n007;my scans\\é.nii;60\n1e5;{scan};61\nNA;;62\n"
    table = read(tmp_path, text, require=["scan"])
    assert list(table) == ["id", "scan", "Age"]
    assert list(table["id"]) == ["007", "1e5", "NA"]
    assert table["scan"][0].samefile(scan)
    assert table["scan"][1].samefile(scan)
    assert table["scan"][2] is None


def test_paths_still_lead_to_the_files_from_another_folder(tmp_path):
    table = read(tmp_path, "id,reference,observer2,mine\na,a.nii,b.nii,c.nii\n", paths=["mine"])
    (tmp_path / "out").mkdir()
    write_table(table, tmp_path / "out" / "results.csv")
    assert "a,../a.nii,../b.nii,../c.nii" in (tmp_path / "out" / "results.csv").read_text()
    assert read_cohort(tmp_path / "out" / "results.csv", paths=["mine"]).equals(table)


@pytest.mark.parametrize(
    ("second", "message"),
    [("a", "duplicate"), ("A", "duplicate"), ("", "is empty")]
    + [(name, "cannot name a folder") for name in ("..", "../b", "/b", "b\\c", "C:b", "b" * 300)],
)
def test_bad_ids_stop(tmp_path, second, message):
    with pytest.raises(InputError, match=f"cohort.csv, column 'id', line 3: .*{message}"):
        read(tmp_path, f"id,scan\na,a.nii\n{second},b.nii\n")


def test_a_required_column_must_be_there_and_filled(tmp_path):
    with pytest.raises(InputError, match="no column 'reference'"):
        read(tmp_path, "id,scan\na,a.nii\n", require=["reference"])
    with pytest.raises(InputError, match="'reference' is empty"):
        read(tmp_path, "id,scan,reference\na,a.nii,\n", require=["reference"])


def test_columns_that_only_sound_like_files_reach_the_results_as_typed(tmp_path):
    table = read(tmp_path, "id,region,observer2,reference,status\na,North,12.5,gone.nii,1\n")
    (tmp_path / "out").mkdir()
    write_table(rename_clashes(table, ["status"]), tmp_path / "out" / "results.csv")
    written = (tmp_path / "out" / "results.csv").read_text().split()
    assert written == ["id,region,observer2,reference,input_status", "a,North,12.5,../gone.nii,1"]


def test_a_row_with_an_id_is_kept_and_other_lines_are_named(tmp_path, caplog):
    text = "treatment,id,scan\nnone,1,a.nii\nsubtotal resection,2,\nTotal,3,c.nii\nAs of 1 May\n"
    assert list(read(tmp_path, text)["id"]) == ["1", "2", "3"]
    assert "left out as totals, notes or headers: 5." in caplog.text
    assert list(read(tmp_path, "id,scan\nMax,a.nii\nMean,b.nii\n")["id"]) == ["Max", "Mean"]


def test_is_table(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    names = ["a.CSV", "a.xlsx", "a.sav", "a.nii.gz", "a.zip", "folder.csv"]
    assert [is_table(tmp_path / name) for name in names] == [True] * 3 + [False] * 3


@pytest.mark.parametrize("name", ["cohort", "outcomes", "ratings", "decisions"])
def test_each_template_reads_and_its_dictionary_explains_every_column(name):
    from neurovasc.tables.table import read_table

    template = read_cohort(MANIFEST / "templates" / f"{name}.csv")
    dictionary = read_table(MANIFEST / "templates" / f"{name}_dictionary.csv")
    assert set(template) <= set(dictionary["column"])
