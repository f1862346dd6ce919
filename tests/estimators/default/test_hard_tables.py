"""Rare classes, many classes, faint interactions and lookup tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor
from hyperkernels.encoding.training import prepare


@pytest.mark.parametrize("memory_limit", ["2GB", "4MB"], ids=["exact", "in parts"])
def test_three_positives_are_enough_to_rank_by(memory_limit):
    random = np.random.default_rng(11)
    x, y = random.normal(size=(3300, 5)), np.isin(np.arange(3300), [0, 1, 2, *range(1300, 1400)])
    x[y, :2] += 3
    model = HyperkernelClassifier(memory_limit=memory_limit).fit(x[:1300], y[:1300])
    assert roc_auc_score(y[1300:], model.predict_proba(x[1300:])[:, 1]) > 0.99


@pytest.mark.parametrize("n_classes", [12, 45], ids=["all pairs", "nearest pairs"])
def test_many_classes_are_told_apart_about_as_well_as_by_the_true_model(n_classes):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2600, 8)), np.arange(2600) % n_classes
    x[:, :6] += 2 * random.normal(size=(n_classes, 6))[y]
    ours, true = (
        1 - model.fit(x[:600], y[:600]).score(x[600:], y[600:])
        for model in (HyperkernelClassifier(), LinearDiscriminantAnalysis())
    )
    assert ours < 1.15 * true


def test_an_interaction_is_found_among_many_columns():
    random = np.random.default_rng(0)
    x = random.normal(size=(2500, 40))
    y = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + x[:, 3]
    model = HyperkernelRegressor().fit(x[:2000], y[:2000] + 0.1 * random.normal(size=2000))
    assert np.std(model.predict(x[2000:]) - y[2000:]) < 0.1


@pytest.mark.parametrize("levels", [2, 10])
def test_categories_that_only_matter_together(levels):
    codes = np.random.default_rng(0).integers(levels, size=(2000, 2))
    table, y = pd.DataFrame(np.array(list("abcdefghij"))[codes]), codes[:, 0] == codes[:, 1]
    assert HyperkernelClassifier().fit(table, y).score(table, y) == 1


def test_a_price_list_is_learned_from_its_repeats():
    table = pd.DataFrame({"plan": np.random.default_rng(0).choice(list("abcde"), 2000)})
    y = table["plan"].map({"a": 0, "b": 10, "c": 20, "d": 50, "e": 200})
    assert_allclose(HyperkernelRegressor().fit(table, y).predict(table), y, atol=0.5)


@pytest.mark.parametrize(("values", "repeats", "copies"), [(20, 3, 3), (20, 2, 1), (21, 3, 1)])
def test_repeats_count_only_where_the_columns_make_them_unavoidable(values, repeats, copies):
    x = np.tile(np.arange(values) / 7, repeats)
    sample = prepare(x[:, None], np.sin(9 * x), task="regression").as_sample()
    assert_allclose(sample.copies, copies)
