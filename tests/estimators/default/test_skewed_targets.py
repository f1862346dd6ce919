"""Means, bounds and quantiles of counts, costs and shares."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from hyperkernels import HyperkernelRegressor, InputError, load

X = np.random.default_rng(0).normal(size=(9000, 3))
A, B, NEW = X[:, 0], X[:, 1], slice(3000, None)
LEVELS = np.array([0.025, 0.1, 0.5, 0.9, 0.975])
inf = np.inf

DRAWS = {
    "claims": lambda r: (r.random(9000) < expit(0.7 * A - 2.4)) * r.gamma(2, 500 * np.exp(0.3 * B)),
    "overdispersed": lambda r: r.poisson(r.gamma(0.15, np.exp(1 + 0.5 * A) / 0.15)),
    "counts": lambda r: r.poisson(np.exp(0.3 + 0.6 * A)),
    "costs": lambda r: r.gamma(2, np.exp(5 + 0.5 * A)),
    "losses": lambda r: -r.gamma(2, np.exp(5 + 0.5 * A)),
    "shares": lambda r: expit(2.5 * A + r.normal(size=9000)),
    "percentages": lambda r: 100 * expit(2.5 * A + r.normal(size=9000)),
    "ratings": lambda r: np.clip(np.round(3 + A + r.normal(0, 0.7, 9000)), 1, 5),
    "capped": lambda r: np.minimum(A + r.normal(0, 0.3, 9000), 0.7),
    "long tail below": lambda r: A - r.exponential(size=9000),
    "long tail above": lambda r: 2 * A + r.exponential(size=9000),
    "temperatures": lambda r: 18 + 4 * A + r.normal(size=9000),
    "whole degrees": lambda r: np.round(18 + 4 * A + r.normal(size=9000)),
}


def target(name):
    return DRAWS[name](np.random.default_rng(1)).astype(float)


@cache
def fitted(name, n_rows=300, **options):
    return HyperkernelRegressor(**options).fit(X[:n_rows], target(name)[:n_rows])


@pytest.mark.parametrize("name", ["claims", "overdispersed"])
@pytest.mark.parametrize("transform", ["auto", "none", "log"])
def test_the_predicted_total_is_the_true_one(name, transform):
    predicted = fitted(name, 800, target_transform=transform).predict(X[NEW])
    assert predicted.mean() == pytest.approx(target(name)[:800].mean(), rel=0.05)
    assert predicted.min() > 0


def test_the_total_is_right_where_few_rows_are_checked():
    model = fitted("claims", 3000, memory_limit="1MB")
    assert model.predict(X[NEW]).mean() == pytest.approx(target("claims")[:3000].mean(), rel=0.05)


def test_the_deviation_is_that_from_the_predicted_mean():
    """Over several fits, as the few large targets of one decide its deviations."""
    ratios = []
    for name, rows in product(["claims", "overdispersed"], np.arange(2400).reshape(3, 800)):
        model = HyperkernelRegressor().fit(X[rows], target(name)[rows])
        mean, deviation = model.predict(X[NEW], return_std=True)
        ratios.append(np.sqrt(np.mean(deviation**2) / np.mean((target(name)[NEW] - mean) ** 2)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("counts", (0, inf)),
        ("costs", (0, inf)),
        ("losses", (-inf, 0)),
        ("shares", (0, 1)),
        ("percentages", (0, 100)),
        ("ratings", (1, 5)),
        ("capped", (-inf, 0.7)),
        ("temperatures", (-inf, inf)),
        ("whole degrees", (-inf, inf)),
    ],
)
def test_plain_bounds_are_found_and_kept(name, bounds):
    model, y = fitted(name), target(name)[NEW]
    assert tuple(model.bounds_) == bounds
    far = 5 * X[:200]
    answers = np.column_stack([model.predict(far), model.predict_quantiles(far, [1e-6, 0.999])])
    assert bounds[0] <= answers.min() <= answers.max() <= bounds[1]
    lower, upper = model.predict_interval(X[NEW]).T
    assert np.mean((lower <= y) & (y <= upper)) > 0.86


@pytest.mark.parametrize(
    "shape",
    [lambda x: 30 - 29 * x, lambda x: 1 - x, lambda x: 99 * x, lambda x: 3 + np.round(6 * x)],
    ids=["towards 0", "from 1 to 0", "towards 100", "stairs"],
)
def test_a_trend_goes_on_past_round_numbers(shape):
    x = np.linspace(0, 1, 100)
    model = HyperkernelRegressor().fit(x[:, None], shape(x))
    assert tuple(model.bounds_) == (-inf, inf)
    beyond = model.predict([[1.3]])[0]
    assert beyond < -0.1 or beyond > 1.02 * shape(x).max()


@pytest.mark.parametrize("name", ["long tail below", "long tail above", "costs"])
def test_quantiles_of_skewed_residuals_hold_on_each_side(name):
    values = fitted(name, 900).predict_quantiles(X[NEW], LEVELS)
    shares = np.mean(target(name)[NEW, None] <= values, axis=0)
    assert (np.abs(shares - LEVELS) < 3 * np.sqrt(LEVELS * (1 - LEVELS) / 900)).all()


def test_quantiles_of_mostly_zeros_start_at_zero_and_hold_in_the_tail():
    model, y = fitted("claims", 800, target_transform="auto"), target("claims")[NEW]
    low, high = model.predict_quantiles(X[NEW], [0.05, 0.97]).T
    assert np.mean(low == 0) > 0.93
    assert np.mean(y <= high) == pytest.approx(0.97, abs=0.02)


@pytest.mark.parametrize("name", ["counts", "shares", "temperatures"])
def test_quantiles_never_cross_and_agree_with_intervals(name):
    model, rows = fitted(name), np.vstack([X[:100], 6 * X[:100]])
    levels = expit(np.linspace(-14, 14, 201))
    assert (np.diff(model.predict_quantiles(rows, levels)) >= 0).all()
    assert_allclose(
        model.predict_quantiles(rows, [0.9, 0.1])[:, ::-1], model.predict_interval(rows, 0.8)
    )
    assert_array_equal(
        model.predict_quantiles(rows, 0.3), model.predict_quantiles(rows, [0.3])[:, 0]
    )


def test_intervals_for_pure_noise_cover():
    noise = np.random.default_rng(2).normal(size=9000)
    lower, upper = HyperkernelRegressor().fit(X[:900], noise[:900]).predict_interval(X[NEW]).T
    assert np.mean((lower <= noise[NEW]) & (noise[NEW] <= upper)) == pytest.approx(0.9, abs=0.03)


def test_intervals_from_25_rows_are_near_the_exact_ones():
    ratios, covered = [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=(325, 3))
        y = x @ [1, 0.5, -0.5] + random.normal(0, 0.5, 325)
        lower, upper = HyperkernelRegressor().fit(x[:25], y[:25]).predict_interval(x[25:]).T
        old, new = np.split(np.column_stack([np.ones(325), x]), [25])
        variance = np.linalg.lstsq(old, y[:25])[1][0] / 21
        leverage = np.sum(new @ np.linalg.inv(old.T @ old) * new, axis=1)
        exact = 2 * stats.t.ppf(0.95, 21) * np.sqrt(variance * (1 + leverage))
        ratios.append(np.mean(upper - lower) / exact.mean())
        covered.append(np.mean((lower <= y[25:]) & (y[25:] <= upper)))
    assert np.mean(ratios) < 1.5
    assert np.mean(covered) > 0.88


def test_each_of_several_targets_has_its_own_scale_and_bounds(tmp_path):
    y = np.column_stack([np.exp(A + 0.2 * B), target("shares"), target("temperatures")])[:200]
    model = HyperkernelRegressor().fit(X[:200], y)
    assert model.target_transform_[0] != "none" == model.target_transform_[2]
    assert_array_equal(model.bounds_, [(0, inf), (0, 1), (-inf, inf)])
    values = model.predict_quantiles(X[:7], LEVELS)
    assert values.shape == (7, 3, 5)
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_quantiles(X[:7], LEVELS), values)


def test_a_dask_frame_gives_the_whole_tables_total_bounds_and_lazy_quantiles():
    dd = pytest.importorskip("dask.dataframe")
    table, y = pd.DataFrame(X, columns=list("abc")), target("overdispersed")
    frame = dd.from_pandas(table.assign(y=y), npartitions=3)
    model = HyperkernelRegressor(memory_limit="200kB").fit(frame[list("abc")], frame["y"])
    assert model.predict(table).mean() == pytest.approx(y.mean(), rel=0.05)
    assert tuple(model.bounds_) == (0, inf)
    lazy = model.predict_quantiles(frame[list("abc")], LEVELS)
    assert_allclose(lazy.compute(), model.predict_quantiles(table, LEVELS), atol=1e-6)
    with pytest.raises(InputError, match="outside the bounds"):
        model.set_params(bounds=(0, y.max() - 1)).fit(frame[list("abc")], frame["y"])


@pytest.mark.parametrize("transform", [None, "none", "sqrt", "log"])
def test_a_transform_can_be_set_even_for_negative_targets(transform):
    model = fitted("long tail above", 150, target_transform=transform)
    assert model.target_transform_ == (transform or "none")
    assert model.score(X[NEW], target("long tail above")[NEW]) > 0.7


def test_bounds_can_be_set_or_switched_off():
    free = fitted("shares", bounds=None)
    assert tuple(free.bounds_) == (-inf, inf)
    assert free.predict_interval(X[NEW]).min() < 0
    held, cold = fitted("temperatures", bounds=(1, None)), [[-9, 0, 0]]
    assert fitted("temperatures").predict(cold) < 0
    assert (held.predict(cold), held.predict_interval(cold).min()) == (1, 1)
    assert_allclose(held.predict(X[:300]), fitted("temperatures").predict(X[:300]), atol=0.05)


@pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")
@pytest.mark.parametrize("stray", [1.01, -5000])
def test_a_target_outside_the_given_bounds_is_refused(stray):
    y = np.append(target("shares")[:99], stray)
    with pytest.raises(InputError, match=rf"{stray} lies outside the bounds \(0, 1\)"):
        HyperkernelRegressor(bounds=(0, 1)).fit(X[:100], y)


@pytest.mark.parametrize(
    "options",
    [{"target_transform": each} for each in ("cube", 0.5, ["log"])]
    + [{"bounds": each} for each in ("0,1", 0, (1, 0), (0, np.nan), (0, 1, 2), ("a", None))],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        HyperkernelRegressor(**options).fit(X[:20], A[:20])


@pytest.mark.parametrize("levels", [0, 1, 95, [], [0.5, np.nan], "0.5", [[0.5]], None])
def test_quantiles_must_be_shares(levels):
    with pytest.raises(InputError, match="quantiles are shares"):
        fitted("counts").predict_quantiles(X[:2], levels)


def test_three_rows_keep_their_mean():
    predicted = HyperkernelRegressor().fit(X[:3], [0, 0, 5]).predict(X[:3])
    assert predicted.mean() == pytest.approx(5 / 3, rel=0.2)


@pytest.mark.parametrize("option", [None, "none"])
def test_bounds_can_be_switched_off(option):
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = np.maximum(x.sum(axis=1), 0)
    assert HyperkernelRegressor().fit(x, y).bounds_[0] == 0
    assert HyperkernelRegressor(bounds=option).fit(x, y).bounds_.tolist() == [-np.inf, np.inf]
