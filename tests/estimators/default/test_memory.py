"""Allocations, as Python counts them, against `memory_limit` and the size of the answers."""

import tracemalloc

import numpy as np
import pytest

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError
from hyperkernels.inspection import hybrids
from hyperkernels.model import reader as chunking
from hyperkernels.model.regression import predictive

RANDOM = np.random.default_rng(0)
CENTRES = 3 * RANDOM.normal(size=(300, 4))
LABELS = np.arange(2400) % 300
X = CENTRES[LABELS] + 0.2 * RANDOM.normal(size=(2400, 4))
LIMIT = 60e6


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [HyperkernelClassifier, HyperkernelRegressor])
def test_many_classes_or_targets_stay_within_the_limit(kind, tmp_path):
    y = LABELS if kind is HyperkernelClassifier else np.sin(X @ CENTRES.T / 30)
    model = kind(memory_limit=LIMIT, n_jobs=2).fit(X, y)  # compiling is not counted
    assert peak_of(lambda: model.fit(X, y)) < LIMIT
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < LIMIT / 4
    assert model.score(X, y) > 0.8


def test_labels_are_predicted_without_holding_every_rows_probabilities(monkeypatch):
    monkeypatch.setattr(chunking, "_CHUNK_ANSWERS", 2**16)
    model, new = HyperkernelClassifier(n_jobs=2).fit(X[:600], LABELS[:600]), np.tile(X, (5, 1))
    model.predict(X[:300])  # compiling is not counted
    assert peak_of(lambda: model.predict(new)) < 8 * 300 * len(new) / 2
    assert np.array_equal(model.predict(new)[-2400:], model.predict_proba(X).argmax(axis=1))


@pytest.fixture(scope="module")
def small():
    model = HyperkernelRegressor(memory_limit=LIMIT, n_jobs=2).fit(X[:60], np.sin(X[:60, 0]))
    model.sample_y(X[:20], 2), model.explain(X[:1])  # compiling is not counted
    return model


@pytest.mark.parametrize(
    ("ask", "n_values"),
    [
        (lambda model: model.sample_y(X[:200], 30_000), 200 * 30_000),
        (lambda model: model.predict(X, return_cov=True), 2400**2),
        (lambda model: model.predict_quantiles(X, np.linspace(0.01, 0.99, 2500)), 2400 * 2500),
        (lambda model: model.kernel_(X[:50], np.tile(X, (50, 1))), 50 * 50 * 2400),
    ],
    ids=["draws", "covariance", "quantiles", "kernel"],
)
def test_a_large_answer_takes_little_beside_itself(small, ask, n_values):
    assert peak_of(lambda: ask(small)) < 8 * n_values + 30e6


def test_draws_are_refused_only_where_they_would_pass_the_limit(small):
    assert peak_of(lambda: small.sample_y(X[:300], 22_000)) < LIMIT
    with pytest.raises(InputError, match="fewer rows or draws"):
        small.sample_y(X[:300], 24_000)


def test_chunks_change_no_answer(small, monkeypatch):
    def answers():
        quantiles, reasons = small.predict_quantiles(X[:9], [0.1, 0.5]), small.explain(X[:3])
        return small.sample_y(X[:9], 7), quantiles, reasons.values, small.kernel_(X[:3], X[:9])

    whole = answers()
    monkeypatch.setattr(predictive, "_DRAWS_AT_ONCE", 3)
    monkeypatch.setattr(chunking, "_CHUNK_ANSWERS", 5)
    monkeypatch.setattr(hybrids, "_VALUES_AT_ONCE", 500)
    monkeypatch.setattr("hyperkernels.kernels.base._MAX_BAND_COLUMNS", 4)
    for chunked, expected in zip(answers(), whole, strict=True):
        np.testing.assert_allclose(chunked, expected, atol=1e-7)


def test_a_wide_row_is_explained_within_the_limit():
    x = np.random.default_rng(0).normal(size=(30, 300))
    model = HyperkernelRegressor(memory_limit=LIMIT, n_jobs=2).fit(x, x[:, 0] + x[:, 1])
    assert peak_of(lambda: model.explain(x[:2])) < LIMIT
