"""Tests on paired observations: Meijs's Table 2 and Bortsova's Table 3."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def paired_t(first: ArrayLike, second: ArrayLike) -> float:
    """Two-sided P of the paired t-test on the complete pairs; NaN if their differences are all
    the same, or fewer than two."""
    from statsmodels.stats.weightstats import DescrStatsW

    differences = np.asarray(first, float) - np.asarray(second, float)
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or np.ptp(differences) == 0:
        return np.nan
    return float(DescrStatsW(differences).ttest_mean(0)[1])


def wilcoxon_grades(grades: ArrayLike) -> float:
    """Two-sided P of Wilcoxon's signed-rank test on grades from -2 to 2; NaN if all are zero.

    Zeros are dropped, and the normal approximation is corrected for ties but not for continuity.
    With 13 grades or fewer that approximation is poor, and every choice of signs is counted.
    """
    grades = np.asarray(grades, float)
    grades = grades[~np.isnan(grades) & (grades != 0)]
    if len(grades) < 2:
        return 1.0 if len(grades) else np.nan
    if len(grades) > 13:
        return float(stats.wilcoxon(grades, correction=False, method="asymptotic").pvalue)
    return float(stats.wilcoxon(grades, method=stats.PermutationMethod()).pvalue)
