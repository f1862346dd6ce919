"""The large path, which a small `memory_limit` brings on at a few thousand rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, load

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-1, 1, (2500, 3)), RANDOM.uniform(-1, 1, (2000, 3))
SMALL = "4MB"


def waves(x):
    return np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1])


def classes(x):
    return np.where(np.hypot(x[:, 0], x[:, 1]) < 0.15, "rare", np.where(waves(x) > 0, "up", "down"))


Y = waves(X) + 0.1 * RANDOM.normal(size=2500)


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor(memory_limit=SMALL, n_jobs=2).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return HyperkernelClassifier(memory_limit=SMALL, n_jobs=2).fit(X, classes(X))


def test_the_large_regression_is_about_as_good_as_the_exact_one(regressor):
    exact = HyperkernelRegressor().fit(X, Y)
    errors = [np.std(model.predict(NEW) - waves(NEW)) for model in (regressor, exact)]
    assert errors[0] != errors[1]
    assert errors[0] < 1.15 * errors[1]


def test_intervals_and_importances(regressor):
    observed = waves(NEW) + 0.1 * np.random.default_rng(1).normal(size=2000)
    lower, upper = regressor.predict_interval(NEW, 0.9).T
    assert np.mean((lower < observed) & (observed < upper)) == pytest.approx(0.9, abs=0.04)
    assert regressor.feature_importances_[2] < 0.02


def test_probabilities_are_calibrated_and_a_rare_class_is_found(classifier):
    assert all(name.endswith(("experts", "landmarks")) for name in classifier.blend_)
    accuracy = classifier.score(NEW, truth := classes(NEW))
    assert accuracy > 0.94
    assert classifier.predict_proba(NEW).max(axis=1).mean() == pytest.approx(accuracy, abs=0.015)
    assert np.mean(classifier.predict(NEW[truth == "rare"]) == "rare") > 0.8


def test_weights_count():
    weights = np.where(np.arange(2500) % 2, 9.0, 1.0)
    model = HyperkernelRegressor(memory_limit=SMALL).fit(X, X[:, 0] + (weights > 1), weights)
    assert np.mean(model.predict(NEW) - NEW[:, 0]) == pytest.approx(0.9, abs=0.05)


def test_saved_models_answer_the_same_in_any_batch(regressor, classifier, tmp_path):
    for model, method in ((regressor, "predict_interval"), (classifier, "predict_proba")):
        model.save(tmp_path / "model.npz")
        loaded, expected = (
            getattr(load(tmp_path / "model.npz"), method),
            getattr(model, method)(NEW),
        )
        assert_array_equal(loaded(NEW), expected)
        assert_allclose(loaded(NEW[7:8]), expected[7:8], atol=1e-7)


@pytest.mark.parametrize(("least", "fewer"), [(300, True), (301, False)])
def test_a_very_long_smooth_table_keeps_fewer_landmarks(least, fewer, monkeypatch):
    monkeypatch.setattr("hyperkernels.default.large.fit._LEAST_PILOT_ROWS", least)
    monkeypatch.setattr("hyperkernels.predictors.landmarks._FEWEST", 20)
    monkeypatch.setattr("hyperkernels.default.long_kernel.MAX_ROWS_SEEN_WHOLE", 3000)
    x = np.random.default_rng(0).normal(size=(3000, 3))
    y = x[:, 0] + np.random.default_rng(1).normal(size=3000)
    model = HyperkernelRegressor(memory_limit="3MB").fit(x, y)
    assert (len(model._model.latent.machines[0].centres) <= 60) == fewer
    assert np.std(model.predict(x) - x[:, 0]) < 0.15
