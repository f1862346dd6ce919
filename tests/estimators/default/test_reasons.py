"""Shapley values against their definition, and importances against known effects."""

import itertools
import json
import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor, load
from hyperkernels.inspection import shap as shapley

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(66, 3)), columns=["a", "b", "c"]).assign(
    side=RANDOM.choice(["north", "south", "east"], 66), plant="one"
)
TABLE.loc[::9, "c"] = np.nan
Y = TABLE.a * TABLE.b * (TABLE.side == "north") + TABLE.a + RANDOM.normal(0, 0.1, 66)
TRAIN, NEW = TABLE[:60], TABLE[60:]
WEIGHTS = RANDOM.integers(1, 4, 60)


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor(target_transform="log").fit(TRAIN, np.exp(Y[:60]), WEIGHTS)


def enumerated(answer, row, weights):
    """From the mean answer for every set of columns, on raw rows."""
    names = list(TRAIN.columns)
    sets = [s for size in range(len(names) + 1) for s in itertools.combinations(names, size)]
    mixed = pd.concat([TRAIN.assign(**{name: row[name] for name in s}) for s in sets])
    answers = answer(mixed).reshape(len(sets), len(TRAIN), -1)
    worth = dict(zip(map(frozenset, sets), np.average(answers, 1, weights), strict=True))
    return np.array(
        [
            sum(
                (worth[s | {name}] - worth[s]) / (len(names) * math.comb(len(names) - 1, len(s)))
                for s in worth
                if name not in s
            )
            for name in names
        ]
    ).squeeze()


def check(model, answer, weights=None, within=1e-9):
    found = model.explain(NEW[:2])
    assert found.values.sum(axis=1) + found.base_values == pytest.approx(answer(NEW[:2]))
    assert found.base_values[0] == pytest.approx(np.average(answer(TRAIN), 0, weights))
    exact = np.array([enumerated(answer, row, weights) for _, row in NEW[:2].iterrows()])
    assert np.linalg.norm(found.values - exact) < within * np.linalg.norm(exact)
    return found


def test_a_regressor_in_the_targets_own_units(regressor):
    found = check(regressor, regressor.predict, WEIGHTS)
    assert (found.values.shape, found.base_values.shape) == ((2, 5), (2,))
    assert found.feature_names == list(TABLE.columns)
    assert found.display_data[0].tolist() == NEW.iloc[0].tolist()
    assert not found.values[:, -1].any()  # it was left out


def test_a_classifier_in_probabilities():
    model = HyperkernelClassifier().fit(TRAIN, np.digitize(Y[:60], [-0.5, 0.5]))
    assert check(model, model.predict_proba).values.shape == (2, 5, 3)


def test_a_table_too_large_to_enumerate_is_sampled(monkeypatch):
    monkeypatch.setattr(shapley, "_enumerated", shapley._sampled)
    model = HyperkernelRegressor().fit(TRAIN, Y[:60], WEIGHTS)
    check(model, model.predict, WEIGHTS, within=0.05)


def test_values_do_not_depend_on_the_batch_or_the_threads():
    x = np.random.default_rng(0).normal(size=(40, 12))
    model = HyperkernelClassifier().fit(x, x[:, 0] * x[:, 1] + x[:, 2] > 0)
    together = model.set_params(n_jobs=2).explain(x[:3] + 0.1)
    alone = model.set_params(n_jobs=1).explain(x[2:3] + 0.1)
    assert together.values[2:] == pytest.approx(alone.values, abs=1e-9)
    assert alone.values.sum(1) + alone.base_values == pytest.approx(
        model.predict_proba(x[2:3] + 0.1)
    )


def test_a_detector_in_scores():
    model = HyperkernelDetector().fit(TRAIN)
    assert check(model, model.score_samples).values.shape == (2, 5)


def test_several_targets_and_a_single_column():
    model = HyperkernelRegressor().fit(TRAIN[["a"]], np.c_[Y[:60], -2 * Y[:60]])
    found = model.explain(NEW[["a"]])
    assert found.values[:, 0] + found.base_values == pytest.approx(model.predict(NEW[["a"]]))


def test_a_text_is_one_column():
    moods = RANDOM.choice(["simply wonderful", "rather dreadful"], 60)
    table = TRAIN[["a", "b"]].assign(
        note=[f"visit {k}: the food was {m}" for k, m in enumerate(moods)]
    )
    model = HyperkernelRegressor(text=["note"]).fit(table, table.a + 4 * (moods == moods[0]))
    expected = 4 * np.mean(moods != moods[0])
    assert model.explain(table[:1]).values[0, 2] == pytest.approx(expected, rel=0.1)


@given(st.floats(-1e6, 1e6), st.sampled_from(["north", "east"]))
def test_values_sum_to_the_prediction_of_any_row(regressor, a, side):
    row = NEW[:1].assign(a=a, side=side)
    with warnings.catch_warnings(action="ignore"):
        found, predicted = regressor.explain(row), regressor.predict(row)
    assert found.values.sum() + found.base_values == pytest.approx(predicted)


def test_a_saved_model_gives_the_same_reasons_and_a_refitted_one_its_own(regressor, tmp_path):
    before = regressor.explain(NEW[:1])
    regressor.save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.explain(NEW[:1]).values == pytest.approx(before.values)
    assert model.fit(TRAIN, Y[:60] + 100).explain(NEW[:1]).base_values == pytest.approx(
        [100], abs=1
    )


def test_importances_are_shares_of_the_variance_of_an_additive_target():
    x = np.random.default_rng(1).normal(size=(200, 3))
    model = HyperkernelRegressor().fit(x, 2 * x[:, 0] + x[:, 1] + RANDOM.normal(0, 0.1, 200))
    assert model.feature_importances_ == pytest.approx([0.8, 0.2, 0], abs=0.05)


def test_a_rare_classs_importances_are_those_of_the_blend():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 6))
    model = HyperkernelClassifier().fit(x, 2 * x[:, 0] + random.normal(0, 1, 300) > 3.5)
    assert model.feature_importances_[0] > 0.8


@pytest.mark.parametrize("width", [100, 130])
def test_the_columns_that_matter_stand_out_in_a_wide_table(width):
    x = np.random.default_rng(0).normal(size=(60, width))
    importances = HyperkernelRegressor().fit(x, x[:, -1] + x[:, 3]).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[[3, -1]].min() > 0.25


def test_a_background_has_each_row_about_as_often_as_it_is_due():
    x = np.linspace(0, 1, 50)[:, None]
    rows = (
        HyperkernelRegressor()
        .fit(x, np.exp(3 * x[:, 0]) + RANDOM.normal(0, 0.01, 50))
        .model_.background.rows
    )
    assert np.unique(rows.numbers[:500], return_counts=True)[1] == pytest.approx([10] * 50, abs=2)


def test_the_cells_come_as_numbers_to_plot_and_as_text_to_label():
    table = pd.DataFrame(
        {
            "side": ["south", None, "north"] * 10,
            "day": pd.to_datetime(["1970-01-02", "1970-01-03", None] * 10),
            "cost": [f"${k % 7}.50" for k in range(30)],
            "size": [1.5, np.nan, 3.0, 4.0, 5.0] * 6,
        }
    )
    found = HyperkernelRegressor().fit(table, Y[:30]).explain(table[:3])
    expected = [[1, 86_400, 0.5, 1.5], [np.nan, 172_800, 1.5, np.nan], [0, np.nan, 2.5, 3]]
    np.testing.assert_array_equal(found.data, np.array(expected), strict=True)
    assert json.dumps(found.display_data.tolist()) == json.dumps(
        [
            ["south", "1970-01-02", "$0.50", 1.5],
            ["", "1970-01-03", "$1.50", np.nan],
            ["north", "", "$2.50", 3.0],
        ]
    )
