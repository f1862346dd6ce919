import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import SVC

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, load

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3)) * (RANDOM.random((60, 3)) < 0.6)
Y = X[:, 0] + 0.1 * RANDOM.normal(size=60)
FRAME = pd.DataFrame({"size": X[:, 0], "colour": RANDOM.choice(["red", "blue"], 60), "same": 1})


@pytest.fixture(scope="module")
def model():
    return HyperkernelRegressor().fit(FRAME, Y)


def test_columns_tell_what_was_understood(model):
    assert [(c.name, c.kind, c.left_out) for c in model.columns_] == [
        ("size", "number", None),
        ("colour", "category", None),
        ("same", "number", "constant"),
    ]
    assert model.feature_importances_[2] == 0


def test_names_follow_scikit_learns_rule(model):
    with pytest.raises(ValueError, match="same order"):
        model.predict(FRAME.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"now missing:\s+- colour"):
        model.predict(FRAME.drop(columns="colour"))
    with pytest.raises(ValueError, match=r"unseen at fit time:\s+- extra"):
        model.predict(FRAME.assign(extra=1))


def test_the_kernel_takes_raw_rows_and_serves_an_svm(model):
    gram = model.kernel_(FRAME)
    assert_allclose(model.kernel_(FRAME[:5], FRAME.iloc[:, ::-1]), gram[:5])
    assert_allclose(model.kernel_.diag(FRAME), np.diag(gram))
    called = SVC(kernel=model.kernel_).fit(FRAME, Y > 0).decision_function(FRAME[:9])
    assert_allclose(called, SVC(kernel="precomputed").fit(gram, Y > 0).decision_function(gram[:9]))
    with pytest.raises(InputError, match="has 2 columns; give the 3"):
        model.kernel_(X[:, :2])


def test_a_running_id_in_a_sorted_file_does_not_leak_the_class():
    order = np.argsort(Y > 0, kind="stable")
    x = pd.DataFrame({"row": np.arange(60), "size": X[order, 0]})
    with pytest.warns(UserWarning, match=r"look like IDs; to use them, pass keep=\['row'\]"):
        classifier = HyperkernelClassifier().fit(x, Y[order] > 0)
    assert_array_equal(classifier.predict_proba(x.assign(row=999)), classifier.predict_proba(x))


@pytest.mark.parametrize("selection", [FRAME.columns[1:2], {"colour"}, np.array(["colour"])])
def test_a_model_saves_however_its_columns_were_selected(selection, tmp_path):
    HyperkernelRegressor(categorical=selection).fit(FRAME, Y).save(tmp_path / "model.npz")
    assert list(load(tmp_path / "model.npz").categorical) == ["colour"]


def test_sparse_masked_and_mapped_arrays_give_the_same_result_and_never_change(tmp_path):
    gappy = np.where(np.arange(60)[:, None] % 20 == 0, np.nan, X)
    expected = HyperkernelRegressor().fit(gappy.copy(), Y).predict(gappy.copy())
    np.save(tmp_path / "x.npy", gappy)
    writable, y = gappy.copy(), Y.copy()
    for x in (
        writable,
        sparse.csr_array(gappy),
        np.ma.array(X, mask=np.isnan(gappy)),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    ):
        assert_array_equal(HyperkernelRegressor().fit(x, y).predict(x), expected)
    assert_array_equal(writable, gappy)
    assert_array_equal(y, Y)


@pytest.mark.parametrize(
    ("x", "fault"),
    [
        (np.broadcast_to(0.0, (10**8 + 1, 1)), "1.6 GB, and the limit is 100,000,000 rows"),
        (np.broadcast_to(0.0, (100, 10**5 + 1)), "160 MB, and the limit is 100,000 columns"),
        (np.broadcast_to(0.0, (10**6, 2000)), "32 GB, and the limit is 1,000,000,000 cells"),
        (sparse.eye_array(20_000), "9.6 GB when dense, over the memory limit of 2 GB"),
    ],
    ids=["rows", "columns", "cells", "sparse"],
)
def test_a_table_past_a_limit_is_refused_before_any_allocation(x, fault):
    y = np.broadcast_to(0.0, x.shape[0])
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=fault):
            HyperkernelRegressor().fit(x, y)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_one_long_cell_in_a_list_does_not_widen_the_others():
    rows = [[k % 5, f"k{k % 3}"] for k in range(100)]
    labels = [f"class {k % 2}" for k in range(100)]
    assert HyperkernelClassifier().fit(rows, labels).classes_.dtype.kind == "U"
    rows[7][1] = labels[7] = "z" * 200_000
    tracemalloc.start()
    try:
        predicted = HyperkernelClassifier().fit(rows, labels).predict(rows)
        assert tracemalloc.get_traced_memory()[1] < 40e6  # 100 such cells take 80 MB
    finally:
        tracemalloc.stop()
    assert set(predicted) <= set(labels)
