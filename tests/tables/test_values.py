import numpy as np
import pandas as pd
import pytest

from neurovasc.errors import InputError
from neurovasc.tables.reading import Reading
from neurovasc.tables.table import read_table
from neurovasc.tables.values import codes_apart, number_columns

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "age": RANDOM.normal(68, 8, 400).round(),
    "sbp": RANDOM.normal(140, 20, 400).round(),
    "volume": RANDOM.lognormal(4, 1.5, 400).round(1),
    "count": RANDOM.poisson(4, 400),
    "education": RANDOM.integers(1, 7, 400),
    "grade": RANDOM.integers(-2, 3, 400),
    "years": RANDOM.exponential(20, 400).round(1).clip(max=9),
}


def column(name, *added):
    return pd.Series([*COLUMNS[name], *added], dtype=float)


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("age", [-1, -9, 0, 9, 99, 999]),
        ("sbp", [888, 998, 999, 999.9]),
        ("volume", [-99, 999, 9999]),
        ("education", [-1, 8, 9, 77, 99]),
        ("grade", [-9, 9]),
    ],
)
def test_a_code_in_three_percent_of_the_rows_stands_apart(name, codes):
    for code in codes:
        assert codes_apart(column(name, *[code] * 12)) == {code}


def test_real_values_that_look_like_codes_do_not():
    real = {"age": [99, 99], "sbp": [99], "volume": [0, 9, 99, 888, 999], "count": [9] * 5}
    assert not any(codes_apart(column(name, *real.get(name, ()))) for name in COLUMNS)
    assert not codes_apart(pd.Series([12, 50, 190, 999, 320.0]))


def read(missing=(), **columns):
    table = read_table(pd.DataFrame(columns), reading=Reading(missing=missing))
    return number_columns(table, list(columns))


def test_missing_names_codes_for_all_columns_or_for_one():
    columns = {"sbp": column("sbp", 999, 888), "volume": column("volume", 999, 5)}
    with pytest.raises(InputError, match=r"'sbp'.*sbp=888\|999 to missing, or sbp=none"):
        read(**columns)
    with pytest.raises(InputError, match=r"(?s)sbp=888 to.*'volume'.*may also be a real value"):
        read("999", **columns)
    assert list(read("none", **columns).isna().sum()) == [0, 0]
    assert list(read("999,888,volume=none", **columns).isna().sum()) == [2, 0]
    assert list(read("sbp=999|none,volume=999", **columns).isna().sum()) == [1, 1]
    assert list(read("Refused", x=[1, "refused", 3])["x"].isna()) == [False, True, False]
