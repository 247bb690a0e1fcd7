import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurovasc.errors import InputError
from neurovasc.icac.settings import PAPER
from neurovasc.icac.training.folds import make_splits
from neurovasc.tables.participants import group_rows


@given(st.lists(st.integers(0, 25), max_size=60), st.integers(2, 10), st.integers(0, 99))
def test_no_participant_is_on_two_sides_and_each_scan_is_tested_once(more, folds, seed):
    people = np.array([0, 1, 2, 3, *more]).astype(str)
    splits = make_splits(group_rows(people, range(len(people))), folds, 0.24, seed)
    for split in splits:
        sides = [set(people[rows]) for rows in split]
        assert all(sides)
        assert sum(map(len, sides)) == len(set(people))
        assert sorted(np.concatenate(split)) == list(range(len(people)))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(people)))


@given(st.lists(st.booleans(), min_size=2, max_size=12), st.integers(0, 99))
def test_training_gets_calcium_first_and_validation_next(calcified, seed):
    calcified = np.array(calcified)
    (split,) = make_splits(np.arange(len(calcified)), 0, 0.24, seed, calcified)
    assert sorted(np.concatenate(split)) == list(range(len(calcified)))
    assert calcified[split.training].any() == (calcified.sum() > 0)
    assert calcified[split.validation].any() == (calcified.sum() > 1)


def test_the_papers_cohort_splits_as_in_the_paper():
    splits = make_splits(np.arange(2319), PAPER.folds, PAPER.validation_share, 0)
    assert len(splits) == 10
    for split in splits:
        assert list(map(len, split)) == pytest.approx([1590, 500, 230], abs=5)


def test_one_scan_under_two_names_is_one_participant():
    groups = group_rows(["Ann", "ann ", "Bob", "Cy"], ["w", "x", "x", "y"])
    assert groups[0] == groups[1] == groups[2] != groups[3]


def test_too_few_participants_stop():
    with pytest.raises(InputError, match="at least 2 participants"):
        make_splits(np.zeros(5), 0, 0.24, 0)
