import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neurovasc.book.audit.bortsova import audit_bortsova, fisher_interval
from neurovasc.book.audit.check import share, span
from neurovasc.book.audit.meijs import audit_meijs, paired_p_range
from neurovasc.book.audit.textbook import textbook_answers
from neurovasc.resources import read_measured


def test_the_textbook_answers_are_reproduced():
    answers = textbook_answers()
    assert len(answers) == 17
    np.testing.assert_allclose(answers["recomputed"], answers["known"], rtol=0, atol=5e-5)


def test_rounding_is_allowed_for_and_no_more():
    assert span("0.90 ± 0.1", 1) == pytest.approx((0.05, 0.15))
    verdicts = [share("", "", f"1 ({text}%)", 3).verdict for text in ("33", "33.3", "33.0", "34")]
    assert verdicts == ["agrees", "agrees", "differs", "differs"]


@given(st.integers(0, 10_000), st.integers(0, 1))
def test_the_true_p_lies_in_the_range_that_the_printed_numbers_allow(seed, ddof):
    rng = np.random.default_rng(seed)
    first = rng.normal(5, 1, 5)
    second = 5 + rng.normal(0, 1) + rng.normal() * (first - 5) + rng.normal(0, 0.2, 5)
    printed = [f"{x.mean():.2f} ± {x.std(ddof=ddof):.2f}" for x in (first, second)]
    low, high = paired_p_range(*printed, 5)
    assert low <= stats.ttest_rel(first, second).pvalue <= high


def test_fishers_interval_equals_scipys():
    result = stats.pearsonr(*np.random.default_rng(0).random((2, 30)))
    expected = tuple(result.confidence_interval())
    assert fisher_interval(result.statistic, 30) == pytest.approx(expected, abs=1e-4)


def test_only_the_known_points_differ_and_each_is_explained():
    """This also guards the stored values: a slip in copying one would be a new difference."""
    checks = audit_meijs() + audit_bortsova()
    assert [check.printed for check in checks if check.verdict == "differs"] == [
        "149 (55.6%)",
        "7.57 mm, “a few voxels”",
        "0.28 ± 0.11, no dagger",
        "0.35 ± 0.13, no dagger",
        "1154 (53.2%)",
        "1486 (69%)",
        "41 (89%)",
        "70 ± 7",
        "0.95 (0.84, 0.96)",
        "< .001",
        "86 (29.2%)",
        "16 (15.9%)",
    ]
    assert all(bool(check.meaning) == (check.verdict != "agrees") for check in checks)


def test_the_stored_default_intervals_cover_at_the_papers_size():
    rows = read_measured("interval_coverage")["results"]["intervals"]
    defaults = [
        row["coverage"] for row in rows if row["interval"] == "bootstrap" and row["n"] > 2000
    ]
    assert len(defaults) == 7
    assert min(defaults) >= 0.9
