"""What must not matter to the estimators that take raw tables."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, load

N_TRAINING = 80
few = settings(max_examples=3)
units = st.sampled_from([1e-12, 0.3048, -1.8, 1e9])
each_estimator = pytest.mark.parametrize("kind", [HyperkernelRegressor, HyperkernelClassifier])


def sample(n_rows):
    random = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "size": random.normal(size=n_rows),
            "income": np.where(random.random(n_rows) < 0.1, np.nan, random.lognormal(size=n_rows)),
            "rooms": random.integers(1, 6, n_rows),
            "colour": random.choice(["red", "green", "blue"], n_rows),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=n_rows), "D"),
        }
    )
    y = np.sin(2 * x["size"]) + (x["colour"] == "red") + 0.3 * random.normal(size=n_rows)
    return x, y.to_numpy()


X, Y = sample(N_TRAINING + 20)
TRAINING, NEW = X[:N_TRAINING], X[N_TRAINING:]


def fit(kind, x, y=Y[:N_TRAINING], **options):
    targets = np.digitize(y, [0, 1]) if kind is HyperkernelClassifier else y
    return kind().fit(x, targets, **options)


def answers(model, x):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x)
    return np.column_stack([*model.predict(x, return_std=True), model.predict_interval(x)])


@cache
def reference(kind):
    return fit(kind, TRAINING)


def assert_unmoved_by(change, kind, atol=1e-4):
    changed = answers(fit(kind, change(TRAINING)), change(NEW))
    assert_allclose(changed, answers(reference(kind), NEW), rtol=0, atol=atol)


@each_estimator
@few
@given(order=st.permutations(range(N_TRAINING)))
def test_the_order_of_rows(kind, order):
    shuffled = fit(kind, X.iloc[order], Y[order])
    assert_array_equal(answers(shuffled, NEW), answers(reference(kind), NEW))


@each_estimator
@few
@given(order=st.permutations(list(X)))
def test_the_order_of_columns(kind, order):
    assert_unmoved_by(lambda x: x[order], kind)


@each_estimator
def test_both_orders_at_a_thousand_rows(kind):
    x, y = sample(1000)
    backwards = answers(fit(kind, x.iloc[::-1, ::-1], y[::-1]), NEW.iloc[:, ::-1])
    assert_allclose(backwards, answers(fit(kind, x, y), NEW), rtol=0, atol=1e-4)


@each_estimator
@few
@given(
    unit=units, zero=st.sampled_from([0, 273.15]), name=st.sampled_from(["size", "income", "rooms"])
)
def test_the_units_of_a_column(kind, unit, zero, name):
    assert_unmoved_by(lambda x: x.assign(**{name: (x[name] + zero) * unit}), kind)


@pytest.mark.parametrize("unit", [1e-12, 1e6])
@pytest.mark.parametrize("shape", [np.positive, np.exp])
def test_the_units_of_the_target(unit, shape):
    y = shape(Y[:N_TRAINING])
    scaled, plain = (fit(HyperkernelRegressor, TRAINING, y * factor) for factor in (unit, 1))
    assert_allclose(answers(scaled, NEW) / unit, answers(plain, NEW), rtol=0, atol=1e-4)


@each_estimator
@few
@given(names=st.lists(st.text("abcNÄ=", min_size=1), min_size=3, max_size=3, unique=True))
def test_the_names_of_levels(kind, names):
    renamed = dict(zip(["red", "green", "blue"], names, strict=True))
    assert_unmoved_by(lambda x: x.assign(colour=x["colour"].map(renamed)), kind)


def test_the_names_of_classes():
    labels = np.array(["c", "b", "a"])[np.digitize(Y[:N_TRAINING], [0, 1])]
    renamed = HyperkernelClassifier().fit(TRAINING, labels).predict_proba(NEW)
    assert_allclose(renamed[:, ::-1], answers(reference(HyperkernelClassifier), NEW), atol=1e-4)


@each_estimator
@pytest.mark.parametrize(
    "library",
    [pl.from_pandas, pa.table, lambda x: x.to_numpy().tolist(), lambda x: x.astype(str)],
    ids=["polars", "arrow", "lists", "text"],
)
def test_the_library_of_the_table(kind, library):
    assert_unmoved_by(library, kind, atol=1e-12)


@each_estimator
def test_a_save_and_load(kind, tmp_path):
    reference(kind).save(tmp_path / "model.npz")
    assert_allclose(answers(load(tmp_path / "model.npz"), NEW), answers(reference(kind), NEW))


@each_estimator
@settings(max_examples=8)
@given(batch=st.lists(st.integers(0, len(NEW) - 1), min_size=1))
def test_the_batch_that_a_row_is_in(kind, batch):
    model = reference(kind)
    assert_allclose(answers(model, NEW.iloc[batch]), answers(model, NEW)[batch], rtol=0, atol=1e-7)


@each_estimator
@pytest.mark.filterwarnings("ignore:left out the columns that look like IDs")
def test_columns_that_cannot_help(kind):
    def padded(x):
        later = x is NEW
        return x.assign(same=7.32 if later else 7.31, empty=1.0 if later else np.nan, id=x.index)

    assert_unmoved_by(padded, kind, atol=1e-12)
