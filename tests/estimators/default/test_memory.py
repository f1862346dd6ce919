"""Allocations, as Python counts them, against `memory_limit` and the size of the answers."""

import tracemalloc

import numpy as np
import pytest

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor
from hyperkernels.default import kernel
from hyperkernels.default.classification import kernels, shortlist
from hyperkernels.default.regression import uncertainty
from hyperkernels.estimators.default import fitted as chunking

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


@pytest.fixture(autouse=True)
def few_rivals(monkeypatch):
    """Tracing slows each small pair tenfold, and it is the classes that take the memory."""
    monkeypatch.setattr(shortlist, "_RIVALS", (1, 1))
    monkeypatch.setattr(kernels, "_LOGISTIC_STEPS", 1)
    monkeypatch.setattr(shortlist, "_TRIAL_CLASSES", 3)
    # Every step holds the same arrays.
    descend = kernel.minimise
    monkeypatch.setattr(
        kernel, "minimise", lambda *given, **options: descend(*given, **options | {"max_steps": 2})
    )
    monkeypatch.setattr(uncertainty, "_POWERS", (1.0,))


@pytest.mark.parametrize("kind", [HyperkernelClassifier, HyperkernelRegressor])
def test_many_classes_or_targets_stay_within_the_limit(kind, tmp_path):
    y = LABELS if kind is HyperkernelClassifier else np.sin(X @ CENTRES.T / 30)
    kind().fit(X[:50, :2], X[:50, 0] > 0)  # compiling is not counted
    model = kind(memory_limit=LIMIT, n_jobs=2)
    assert peak_of(lambda: model.fit(X, y)) < LIMIT
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < LIMIT / 4
    assert model.score(X, y) > 0.8


def test_labels_are_predicted_without_holding_every_rows_probabilities(monkeypatch):
    monkeypatch.setattr(chunking, "_CHUNK_CELLS", 2**17)
    model, new = HyperkernelClassifier(n_jobs=2).fit(X[:600], LABELS[:600]), np.tile(X, (5, 1))
    assert peak_of(lambda: model.predict(new)) < 8 * 300 * len(new) / 2
    assert np.array_equal(model.predict(new)[-2400:], model.predict_proba(X).argmax(axis=1))
