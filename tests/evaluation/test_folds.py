import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hyperkernels import InputError
from hyperkernels.evaluation import folds
from hyperkernels.evaluation.ties import group_codes
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table

quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(st.lists(st.integers(0, 7), min_size=4, max_size=40), st.integers(2, 4))
def test_time_never_trains_on_a_row_that_is_not_earlier(times, count):
    assume(len(set(times)) > count)
    times = np.array(times, float)
    found = folds.time_folds(times, count)
    for train, test in found:
        assert np.array_equal(train, np.flatnonzero(times < times[test].min()))
    every = np.concatenate([found[0][0], *(test for _, test in found)])
    assert (len(found), sorted(every)) == (count, list(range(len(times))))


@quick
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2)), min_size=3), st.integers(2, 3))
def test_every_group_is_tested_once_and_whole(rows, count):
    groups, labels = np.array(rows).T
    assume(len(set(groups)) >= count)
    found = folds.group_folds(groups, labels, count)
    assert all(len(test) and not set(groups[train]) & set(groups[test]) for train, test in found)
    assert sorted(np.concatenate([test for _, test in found])) == list(range(len(rows)))


def test_the_groups_of_a_rare_class_are_shared_out():
    groups = np.arange(200) // 4
    labels = (groups % 10 == 0).astype(int)
    assert [labels[test].sum() for _, test in folds.group_folds(groups, labels, 5)] == [4] * 5


def test_each_empty_cell_is_a_group_of_its_own():
    (column,) = infer_columns(Table.of(pd.DataFrame({"g": ["b", None, "a", "b", None]})), {0})
    assert pd.factorize(group_codes(column))[0].tolist() == [0, 1, 2, 0, 3]


def test_too_few_groups_or_times():
    few = np.arange(30) % 3
    with pytest.raises(InputError, match="there are 3; lower --folds"):
        folds.group_folds(few, few, 4)
    with pytest.raises(InputError, match="need 4 different times"):
        folds.time_folds(few, 3)
