"""ONNX Runtime gives a compact model's answers."""

import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

RANDOM, N = np.random.default_rng(0), 500


def times(zone=None):
    seconds = pd.to_timedelta(RANDOM.integers(-4e8, 1.9e9, N), "s")
    return pd.Series(pd.Timestamp(0, tz=zone and "UTC") + seconds).pipe(
        lambda each: each.dt.tz_convert(zone) if zone else each
    )


X = pd.DataFrame(
    {
        "ref": [f"R-{k:04}" for k in range(N)],
        "size": RANDOM.lognormal(size=N).astype(np.float32),
        "prediction": np.where(np.arange(N) % 9 == 0, -999, RANDOM.integers(40, 90, N)),
        "open": RANDOM.random(N) < 0.5,
        "kind": RANDOM.choice(["flat", "Étage", None], N),
        "zip": [f"{k:05}" for k in RANDOM.integers(100, 200, N)],
        "release": RANDOM.choice([f"1.{k}" for k in range(1, 13)], N),
        "place": list(RANDOM.normal(size=(N, 3)).astype(np.float32)),
        "built": times(),
        "sold": times("America/New_York"),
        "logged": times("UTC"),
    }
)
Y = (
    np.log(X["size"])
    + (X["kind"] == "flat")
    + X["zip"].astype(int) / 50
    + X["release"].str.len()
    + np.stack(X["place"])[:, 1]
    + X["built"].dt.day / 15
    + X["sold"].dt.hour / 12
    + 0.1 * RANDOM.normal(size=N)
)
NEW = X[300:].reset_index(drop=True)
NEW.loc[:3, "size"] = np.array([np.nan, 1e9, -5, 99_999], np.float32)
NEW.loc[4:6, "kind"] = ["castle", "FLAT", None]
NEW.loc[7:10, "zip"] = ["00099", "n/a", None, "12345678901"]
NEW.loc[11, "release"] = "2.10"
NEW.loc[12, ["built", "sold", "logged"]] = pd.NaT


def feed_of(x, session):
    """As the manual says to give each kind of column."""
    feed = {}
    for each in session.get_inputs():
        column = x[each.name.removesuffix("_utc_offset")]
        if each.name.endswith("_utc_offset"):
            local, instant = column.dt.tz_localize(None), column.dt.tz_convert(None)
            cells = (local - instant).dt.total_seconds().to_numpy()
        elif each.type == "tensor(double)" and column.dtype.kind != "M":
            cells = column.to_numpy(np.float64)
        elif each.type == "tensor(double)":
            cells = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds().to_numpy()
        elif each.type == "tensor(string)":
            cells = column.astype(object).fillna("").astype(str).to_numpy(object)
        else:
            cells = np.array(column.tolist(), np.float32)
        feed[each.name] = cells.reshape(len(x), -1)
    return feed


def exported(small, x, path, **options):
    """The session, and its outputs for these rows."""
    small.to_onnx(path, **options)
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} <= {"", "ai.onnx.ml"}
    session = InferenceSession(path)
    return session, session.run(None, feed_of(x, session))


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor().fit(X[:300], np.exp(Y[:300] / 2)).compact(X, verbose=False)


def test_every_kind_of_column_is_read_as_in_python(regressor, tmp_path):
    levels = [0.9, 1e-6, 0.33]
    session, (quantiles, means) = exported(regressor, NEW, tmp_path / "m.onnx", quantiles=levels)
    inputs = {each.name: (each.type, each.shape) for each in session.get_inputs()}
    assert inputs.keys() == {*X, "sold_utc_offset", "logged_utc_offset"}
    assert inputs["size"] == ("tensor(float)", ["rows", 1])
    assert inputs["place"] == ("tensor(float)", ["rows", 3])
    expected = regressor.predict(NEW)
    assert_allclose(means, expected[:, None], rtol=0, atol=1e-4 * expected.std())
    assert_allclose(quantiles, regressor.predict_quantiles(NEW, levels), atol=1e-4 * expected.std())


@pytest.mark.parametrize("classes", [np.array(["no", "maybe", "yes"]), np.array([7, -1, 3])])
def test_a_classifier_gives_labels_and_then_probabilities(classes, tmp_path):
    x, labels = X[["size", "kind"]], classes[np.digitize(np.log(X["size"]), [-0.5, 0.5])]
    full = HyperkernelClassifier(class_weight={classes[0].item(): 0}).fit(x[:60], labels[:60])
    small = full.compact(x, verbose=False)
    predicted, probabilities = exported(small, NEW, tmp_path / "m.onnx")[1]
    assert_allclose(probabilities, small.predict_proba(NEW[x.columns]), atol=2e-5)
    assert_array_equal(predicted, small.predict(NEW[x.columns]))


def test_an_array_with_several_targets(tmp_path):
    x = np.stack(X["place"])[:40]
    y = np.column_stack([1e9 + x[:, 0], np.exp(x[:, 1])])
    small = HyperkernelRegressor().fit(x, y).compact(x, verbose=False)
    named = pd.DataFrame(x).rename(columns=str)
    quantiles, means = exported(small, named, tmp_path / "m.onnx", quantiles=0.2)[1]
    assert_allclose(means, small.predict(x), rtol=0, atol=1e-4)
    assert_allclose(quantiles, small.predict_quantiles(x, [0.2]), rtol=0, atol=1e-4)


def test_spaces_round_a_level_and_digits_for_truths_are_read_as_in_python(tmp_path):
    levels = ["red ", " dark  blue", "dark", None]
    x = pd.DataFrame({"colour": levels * 20, "open": np.arange(80) % 3 == 0, "zip": X["zip"][:80]})
    y = np.arange(80) % 4 + x["open"] + x["zip"].astype(int) / 50
    small = HyperkernelRegressor().fit(x, y).compact(x, verbose=False)
    colours = [*levels, "red", "dark blue   ", "dark blue sky", "  "]
    new = pd.DataFrame({"colour": colours, "open": [1, 0] * 4, "zip": [" 00150 ", "00101"] * 4})
    (means,) = exported(small, new, tmp_path / "m.onnx")[1]
    assert_allclose(means[:, 0], small.predict(new), atol=1e-4)


@pytest.mark.parametrize(("offset", "kind"), [(1e6, "float"), (1.7e8, "double")])
def test_numbers_that_floats_would_merge_go_in_as_doubles(offset, kind, tmp_path):
    x = pd.DataFrame({"reading": offset + np.random.default_rng(0).integers(0, 200, 80)})
    small = HyperkernelRegressor().fit(x, np.sin(x["reading"] / 30)).compact(x, verbose=False)
    session, (means,) = exported(small, x, tmp_path / "m.onnx")
    assert session.get_inputs()[0].type == f"tensor({kind})"
    assert_allclose(means[:, 0], small.predict(x), atol=1e-4)


def test_a_model_file_is_not_saved_under_the_name_of_a_graph(regressor, tmp_path):
    with pytest.raises(InputError, match="use to_onnx"):
        regressor.save(tmp_path / "m.onnx")


def test_text_is_refused_by_its_name(tmp_path):
    x = pd.DataFrame({"note": [f"room {k % 7} of house {k}" for k in range(30)]})
    small = HyperkernelRegressor(text=["note"]).fit(x, np.arange(30) % 7).compact(x, verbose=False)
    with pytest.raises(InputError, match="'note' is text"):
        small.to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_missing_extra_is_named(regressor, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        regressor.to_onnx(tmp_path / "m.onnx")
