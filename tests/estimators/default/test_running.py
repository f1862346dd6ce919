"""Interruptions, long tables, forks and read-only installations."""

import multiprocessing
import runpy
import signal
import threading
import tracemalloc

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_predict

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor
from hyperkernels.learning.objective import Objective
from hyperkernels.model import reader as chunking

X = np.random.default_rng(0).normal(size=(60, 2))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)
each_estimator = pytest.mark.parametrize("kind", [HyperkernelRegressor, HyperkernelClassifier])


def fit_and_predict(kind):
    return kind(n_jobs=2).fit(X, Y).predict(X)


@each_estimator
@pytest.mark.usefixtures("usual_signals")
def test_ctrl_c_stops_the_fit_and_its_threads_and_a_new_fit_works(kind, monkeypatch):
    evaluate, calls = Objective.__call__, []

    def interrupted(*arguments, **options):
        calls.append(None)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return evaluate(*arguments, **options)

    model, threads = kind(n_jobs=2), set(threading.enumerate())
    with monkeypatch.context() as patch:
        patch.setattr(Objective, "__call__", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, Y)
    assert set(threading.enumerate()) <= threads
    assert_array_equal(model.fit(X, Y).predict(X), fit_and_predict(kind))


def test_many_rows_with_deviations_need_little_more_than_their_answers(monkeypatch):
    monkeypatch.setattr(chunking, "_CHUNK_CELLS", 2**14)
    model = HyperkernelRegressor(n_jobs=2).fit(X, X[:, 0])
    n_rows = 100_000  # their kernel values against the training rows would take 48 MB
    rows = np.broadcast_to(X[:1], (n_rows, 2))
    tracemalloc.start()
    try:
        answers = model.predict(rows, return_std=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6
    for many, one in zip(answers, model.predict(rows[:1], return_std=True), strict=True):
        assert many.shape == (n_rows,)
        assert_allclose(many, one[0], atol=1e-6)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_as_its_parent_did(kind):
    expected = fit_and_predict(kind)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict, (kind,)).get(timeout=60), expected)


def test_workers_of_scikit_learn_give_the_same_result():
    serial = cross_val_predict(HyperkernelRegressor(n_jobs=2), X, Y, cv=2)
    parallel = cross_val_predict(HyperkernelRegressor(), X, Y, cv=2, n_jobs=2)
    assert_allclose(parallel, serial, rtol=0, atol=1e-9)


def test_code_compiles_where_nothing_can_be_cached(tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even the superuser
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked))
    module = tmp_path / "loop.py"
    module.write_text(
        "from hyperkernels.runtime.compiled import compiled\n"
        "def double(x): return 2 * x\n"
        "fast = compiled(double)\n"
    )
    names = runpy.run_path(str(module))
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(names["double"])
    assert names["fast"](21) == 42
