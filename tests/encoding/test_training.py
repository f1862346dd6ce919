import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import InputError
from hyperkernels.encoding.training import prepare
from hyperkernels.tables import limits

seeds = st.integers(0, 2**16)


def sample(seed, n=30):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "gappy": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "count": random.integers(3, size=n),
            "colour": random.choice(["red", "green", "blue"], n),
        }
    )
    return x, random.integers(3, size=n).astype(float), random


def everything(training):
    rows = training.rows
    parts = rows.numbers, rows.ranks, rows.codes, training.targets, training.weights
    return np.column_stack([*parts, training.contested])


@given(seeds, st.sampled_from(["regression", "classification"]))
def test_a_weight_is_a_repeated_row_in_any_order(seed, task):
    x, y, random = sample(seed)
    counts = random.integers(4, size=len(y))
    repeated = random.permutation(np.repeat(np.arange(len(y)), counts))
    weighted = prepare(x, y, counts, task=task)
    plain = prepare(x.iloc[repeated], y[repeated], task=task)
    assert_allclose(everything(weighted), everything(plain), rtol=0, atol=1e-12)


@given(seeds)
def test_merging_agrees_with_a_group_by(seed):
    x, y, random = sample(seed)
    x = x[["count", "colour"]]
    weights = random.integers(3, size=len(y))
    training = prepare(x, y, weights, task="regression")
    groups = x.assign(y=y, w=weights)[weights > 0].groupby(["count", "colour", "y"])["w"].sum()
    keys = list(x.assign(y=y).iloc[training.origin].itertuples(index=False, name=None))
    assert sorted(keys) == list(groups.index)
    assert_array_equal(training.weights, groups[keys])
    assert training.contested.tolist() == [len(groups[key[:2]]) > 1 for key in keys]
    assert_array_equal(training.merged_into < 0, weights == 0)
    assert_array_equal(training.targets[training.merged_into, 0][weights > 0], y[weights > 0])
    assert_array_equal(training.rows.codes, training.encoder.encode(x).codes[training.origin])


@given(seeds)
def test_the_order_ignores_units_names_and_the_order_of_columns(seed):
    x, _, random = sample(seed)
    y = random.normal(size=len(x))
    other = x.assign(gappy=5 - 1000 * x["gappy"], colour=x["colour"].str[::-1]).iloc[:, ::-1]
    assert_array_equal(
        prepare(x, y, task="regression").origin, prepare(other, 7 * y, task="regression").origin
    )


def test_twins_merge_but_the_small_values_of_a_skewed_column_do_not():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 5))
    twins = np.vstack([x, x + 1e-9 * random.normal(size=x.shape)])
    assert_array_equal(prepare(twins).weights, [2] * 100)
    doses = np.geomspace(1e-9, 1, 100)[:, None]
    assert len(prepare(doses).rows) == 100


def test_a_long_table_is_encoded_as_its_parts_are():
    x = np.random.default_rng(0).normal(size=(40_000, 6))
    training = prepare(np.vstack([x, x[:5]]))
    assert (training.weights == 2).sum() == 5
    some = slice(None, None, 997)
    alone = training.encoder.encode(x[training.origin[some]])
    assert_array_equal(training.rows[some].numbers, alone.numbers)
    assert_array_equal(training.rows[some].ranks, alone.ranks)


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        (["a", None], "missing .* in row 1"),
        ([1, np.nan], "missing .* in row 1"),
        (["a", 1], "mix int and str"),
        ([0.5, 1], "use regression"),
    ],
)
def test_bad_labels_are_refused(labels, fault):
    with pytest.raises(InputError, match=fault):
        prepare(np.eye(2), np.array(labels, dtype=object), task="classification")


def test_fifty_thousand_labels_look_like_an_id():
    with pytest.raises(InputError, match=r"50,000 distinct labels.*20 GB.*ID or a number"):
        prepare(np.zeros((50_000, 1)), np.arange(50_000), task="classification")


def test_the_limit_on_classes_is_itself_accepted():
    y = np.arange(limits.MAX_CLASSES).repeat(2)
    assert len(prepare(y[:, None], y, task="classification").classes) == limits.MAX_CLASSES


def test_a_label_for_each_row_looks_like_an_id_below_the_limit_too():
    with pytest.raises(InputError, match=r"each of the 500 rows has a label of its own.*an ID"):
        prepare(np.zeros((500, 1)), np.arange(500), task="classification")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_balanced_design_is_not_sorted_by_its_targets(task):
    design = pd.MultiIndex.from_product([list("abcdef")] * 4).to_frame(index=False)
    y = np.random.default_rng(0).choice(3, len(design), p=[0.5, 0.3, 0.2])
    ordered = np.ravel(prepare(design, y, task=task).targets)
    for part in np.split(ordered, 4):
        assert part.mean() == pytest.approx(y.mean(), abs=0.15)
