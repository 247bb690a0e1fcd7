import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovasc.report.tables import for_reading
from neurovasc.report.words import in_words


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("left_mm3", "Left (mm³)"),
        ("hd95_mm", "95% HD (mm)"),
        ("sbp_mmHg", "SBP (mmHg)"),
        ("bmi_kg_m2", "BMI (kg/m²)"),
        ("offset (mm³)", "Offset (mm³)"),
        ("ICC(2,1)", "ICC(2,1)"),
        ("eGFR at scan", "eGFR at scan"),
        ("mm³", "mm³"),
        ("n", "n"),
    ],
)
def test_headers_in_words(column, words):
    assert in_words(column) == words


def test_a_table_reads_as_in_a_paper():
    frame = pd.DataFrame(
        {
            "id": ["007", "a_b"],
            "form": ["per_sd", "presence"],
            "hazard_ratio": [1.5312, 2.0],
            "low": [1.3199, 0.5],
            "high": [1.8555, np.inf],
            "p": [1e-9, 0.0234],
            "volume_mm3": [0.031, 1520.0],
            "present": [False, True],
        }
    )
    assert for_reading(frame).to_dict("list") == {
        "ID": ["007", "a_b"],
        "Form": ["per SD", "presence"],
        "Hazard ratio (95% CI)": ["1.53 (1.32, 1.86)", "2.00 (0.50, ∞)"],
        "P": ["<0.001", "0.023"],
        "Volume (mm³)": ["0.0", "1,520.0"],
        "Present": ["no", "yes"],
    }


@given(st.lists(st.floats(0.01, 1e6), min_size=1, max_size=8))
def test_a_column_has_even_decimals_and_keeps_two_digits(values):
    cells = for_reading(pd.DataFrame({"x": values}))["x"]
    assert len({len(cell.partition(".")[2]) for cell in cells}) == 1
    assert [float(cell.replace(",", "")) for cell in cells] == pytest.approx(values, rel=0.051)
