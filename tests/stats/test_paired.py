import numpy as np
import pytest
from scipy import stats

from neurovasc.stats.paired import paired_t, wilcoxon_grades


@pytest.mark.parametrize(
    ("counts", "digits", "p"),
    [
        ([14, 117, 69, 86, 8], 2, 0.012),
        ([9, 69, 7, 16, 0], 1, 1e-10),
        ([5, 33, 33, 59, 8], 1, 0.008),
    ],
)
def test_the_counts_of_table_3(counts, digits, p):
    found = wilcoxon_grades(np.repeat([2, 1, 0, -1, -2], counts))
    assert float(f"{found:.{digits}g}") == p


def test_few_grades_are_tested_exactly():
    assert wilcoxon_grades([1, 1, 2, 1, 0]) == pytest.approx(2 / 2**4)
    assert wilcoxon_grades([1, 0]) == 1
    assert np.isnan(wilcoxon_grades([0, 0]))


def test_paired_t_uses_the_complete_pairs():
    first, second = [1, 2, 4, 7, np.nan], [0, 2.5, 1, 3, 9]
    assert paired_t(first, second) == pytest.approx(stats.ttest_rel(first[:4], second[:4]).pvalue)
    assert np.isnan(paired_t([1, 2], [1, 2]))
