"""Answering a row at a time."""

import gc
import pickle
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor
from hyperkernels.runtime.caching import bounded_cache
from hyperkernels.runtime.threads import FEW_ROWS

METHODS = {
    "regressor": "predict_interval",
    "long regressor": "predict_interval",
    "classifier": "predict_proba",
    "detector": "score_samples",
    "long detector": "score_samples",
}


def table_of(n_rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["a", "b"])
    table["side"] = random.choice(["north", "south"], n_rows)
    return table, np.sin(3 * table["a"] * table["b"]) + (table["side"] == "south")


@pytest.fixture(scope="module", params=METHODS)
def served(request):
    """A pickled model, the name of a method, and rows: some new, and some of the fit."""
    kind = request.param.split()[-1]
    long = "long" in request.param
    x, y = table_of({"regressor": 450, "detector": 1100}[kind] if long else 50)
    if kind == "detector":
        model = HyperkernelDetector().fit(x)
    elif kind == "classifier":
        model = HyperkernelClassifier().fit(x, y > 0.5)
    else:
        model = HyperkernelRegressor(memory_limit="1MB" if long else "2GB").fit(x, y)
    rows = pd.concat([table_of(FEW_ROWS, seed=1)[0], x[:4]]).to_dict("records")
    return pickle.dumps(model), METHODS[request.param], rows


def test_threads_share_a_fresh_model_and_rows_ignore_their_batch(served):
    stored, name, rows = served
    method = getattr(pickle.loads(stored), name)
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(method, rows)))
    np.testing.assert_allclose(alone, method(rows), atol=1e-7)
    np.testing.assert_allclose(alone[-FEW_ROWS:], method(rows[-FEW_ROWS:]), atol=1e-7)


def test_a_later_call_starts_no_thread_and_factorises_nothing(served, monkeypatch):
    stored, name, rows = served
    method = getattr(pickle.loads(stored), name)
    first = method(rows[0])
    monkeypatch.delattr(threading.Thread, "start")
    monkeypatch.delattr("hyperkernels.runtime.threads.limit_blas")
    monkeypatch.delattr("hyperkernels.linalg.lapack.potrf")
    np.testing.assert_array_equal(method(rows[0]), first)


def test_what_is_prepared_is_not_stored_does_not_grow_and_goes_with_the_model(served):
    stored, name, rows = served
    model = pickle.loads(stored)
    size = len(pickle.dumps(model))
    getattr(model, name)(rows[0])
    assert len(pickle.dumps(model)) == size
    tracemalloc.start()
    try:
        held = []
        for step in range(3):
            for k in range(20):
                getattr(model, name)(rows[0] | {"a": rows[0]["a"] + 1e-9 * (20 * step + k)})
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[2] - held[1] < 20 * 300  # a row takes more; NumPy's own caches take less
    inner = weakref.ref(model.model_.task)
    del model
    assert inner() is None


def test_no_more_is_kept_than_there_is_room_for():
    made = []
    kept = bounded_cache(made.append, bytes_each=40, limit=100)
    for key in (0, 1, 0, 1, 2, 0):
        kept(key)
    assert made == [0, 1, 2, 0]
