"""A compact model, and its graph, keep exposures, limits, errors, directions and periods."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnxruntime import InferenceSession

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, load

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")


def table(n, seed):
    random = np.random.default_rng(seed)
    limits = {"age": (-2, 2), "wind": (0, 360), "years": (0.1, 1.5)}
    x = pd.DataFrame({name: random.uniform(*ends, n) for name, ends in limits.items()})
    x = x.astype(np.float32).astype(float)  # as a graph gets them
    return x, (x["age"] / 2 + np.cos(np.radians(x["wind"]))).to_numpy(), random


def copied(model, x, y):
    return model.fit(x, y), model.compact(x, verbose=False)


def in_onnx(small, x, folder, **options):
    small.to_onnx(folder / "small.onnx", **options)
    feed = {name: x[[name]].to_numpy(np.float32) for name in x}
    return InferenceSession(folder / "small.onnx").run(None, feed)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def along(x, column, values):
    """Each row, once with each of the values."""
    return x.loc[x.index.repeat(len(values))].assign(**{column: np.tile(values, len(x))})


@pytest.mark.parametrize("unit", [1, 1e6])
def test_counts_follow_the_exposure(unit, tmp_path):
    x, f, random = table(400, 0)
    y = random.poisson(4 * np.exp(f) * x["years"])
    x["years"] *= unit
    model = HyperkernelRegressor(exposure="years", periodic={"wind": 360})
    full, small = copied(model, x, y)
    small.save(tmp_path / "small.npz")
    small, new = load(tmp_path / "small.npz"), table(300, 1)[0]
    new["years"] *= unit
    means = small.predict(new)
    assert_allclose(means, full.predict(new), rtol=0.05)
    assert_allclose(means, small.predict(new[["age", "wind"]]) * new["years"], rtol=1e-6)
    assert_allclose(means, small.predict(new.assign(wind=new["wind"] - 720)), rtol=1e-5)
    bounds = small.predict_interval(new)
    assert (bounds % 1 == 0).all()
    assert np.abs(bounds - full.predict_interval(new)).mean() < 0.3
    new.loc[0, "years"] = np.nan
    assert_allclose(in_onnx(small, new, tmp_path)[-1][:, 0], small.predict(new), rtol=1e-4)
    with pytest.raises(InputError, match="quantiles of a count"):
        small.to_onnx(tmp_path / "other.onnx", quantiles=0.5)
    with pytest.raises(InputError, match="at least 0"):
        small.predict(new.assign(years=-1))


def test_the_mean_of_plain_counts_includes_the_poisson_machine():
    x, f, random = table(400, 2)
    full, small = copied(HyperkernelRegressor(), x, random.poisson(np.exp(2 * f)))
    assert full.model_.task.counts is not None
    new = table(300, 3)[0]
    assert rms(small.predict(new) - full.predict(new)) < 0.05 * full.predict(new).std()


def test_survival():
    x, f, random = table(400, 4)
    event, stop = np.exp(f + 0.4 * random.normal(size=400)), random.uniform(0, 6, 400)
    y = np.rec.fromarrays([event < stop, np.minimum(event, stop)], names="dead,days")
    full, small = copied(HyperkernelRegressor(), x, y)
    new = table(300, 5)[0]
    assert rms(small.predict_survival(new, [1, 3]) - full.predict_survival(new, [1, 3])) < 0.02
    assert rms(np.log(small.predict(new) / full.predict(new))) < 0.04
    assert small.score(x, y) == pytest.approx(full.score(x, y), abs=0.01)


def test_known_errors_widen_intervals(tmp_path):
    x, f, random = table(400, 6)
    y = f + np.hypot(0.2, x["years"]) * random.normal(size=400)
    full, small = copied(HyperkernelRegressor(noise_std="years"), x, y)
    new = table(300, 7)[0]
    for rows in new, new[["age", "wind"]]:
        ours, theirs = (np.diff(each.predict_interval(rows)) for each in (small, full))
        assert_allclose(ours, theirs, rtol=0.2)
    new.loc[0, "years"] = np.nan
    found = in_onnx(small, new, tmp_path, quantiles=[0.05, 0.5, 0.95])[0]
    assert_allclose(found, small.predict_quantiles(new, [0.05, 0.5, 0.95]), atol=1e-4)


def test_targets_with_gaps():
    x, f, random = table(200, 8)
    y = np.column_stack([f, x["years"]]) + 0.1 * random.normal(size=(200, 2))
    y[::3, 0] = y[1::3, 1] = np.nan
    full, small = copied(HyperkernelRegressor(), x, y)
    new = table(300, 9)[0]
    assert rms(small.predict(new) - full.predict(new)) < 0.03
    assert small.agreement_["rms_difference"] < 0.05


@pytest.mark.parametrize("classifies", [False, True])
def test_directions_are_guaranteed_against_the_data(classifies, tmp_path):
    x, f, random = table(400, 10)
    y = f + np.sin(4 * x["age"]) - x["years"] + 0.3 * random.normal(size=400)
    x.loc[::20, "age"] = np.nan
    kind = HyperkernelClassifier if classifies else HyperkernelRegressor
    model = kind(monotonic_cst={"age": 1, "years": -1})
    full, small = copied(model, x, y > -0.8 if classifies else np.exp(y))

    def answers(model, rows):
        return model.predict_proba(rows)[:, 1] if classifies else model.predict(rows)

    new, values = table(200, 11)[0], np.sinh(np.linspace(-5, 5, 201))
    new.loc[:9, "age"] = np.nan
    expected = answers(full, new)
    assert rms(answers(small, new) - expected) < 0.08 * expected.std()
    for column, sign in model.monotonic_cst.items():
        found = answers(small, along(new[:40], column, values)).reshape(40, -1)
        assert (sign * np.diff(found)).min() > -1e-5 * expected.std()
        assert (sign * (found[:, -1] - found[:, 0])).min() > 0
    found = in_onnx(small, new, tmp_path)[-1][:, -1]
    assert_allclose(found, answers(small, new), atol=1e-4 * expected.std())
    if not classifies:
        ours, theirs = (np.diff(each.predict_interval(new)) for each in (small, full))
        assert rms(np.log(ours / theirs)) < 0.1
