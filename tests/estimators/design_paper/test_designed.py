import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris, make_friedman1, make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from hyperkernels import InputError, InputWarning, load
from hyperkernels.design import (
    DesignedKernelClassifier,
    DesignedKernelRegressor,
    ExampleSignals,
    Gaussian,
    PrincipalComponentKernel,
    Ramps,
    Rectangles,
    Sampler,
)
from hyperkernels.kernels.base import Kernel

X, Y = make_moons(80, noise=0.2, random_state=0)
X_NEW, Y_NEW = make_moons(500, noise=0.2, random_state=1)


class Linear(Kernel):
    def gram(self, x, y):
        return x.numbers @ y.numbers.T


@parametrize_with_checks([DesignedKernelRegressor(), DesignedKernelClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("prior", [None, Gaussian(), Ramps(), Rectangles(stats.expon())])
def test_the_search_nearly_matches_a_fine_grid_of_widths(prior):
    model = DesignedKernelClassifier(prior).fit(X, Y)
    fixed = [
        DesignedKernelClassifier(model.kernel_, width=width).fit(X, Y).loo_error_
        for width in np.geomspace(0.03, 30, 50)
    ]
    assert model.loo_error_ < 1.05 * min(fixed)
    assert model.score(X_NEW, Y_NEW) > 0.92


def test_given_width_and_ridge_solve_the_stated_problem():
    model = DesignedKernelRegressor(width=1.5, ridge=0.3).fit(X, Y)
    kernel = PrincipalComponentKernel(1.5)
    gram = kernel(X)
    alpha = np.linalg.solve(gram @ gram + 0.3 * np.eye(80), gram @ (Y - model.intercept_))
    assert (model.kernel_, model.ridge_) == (kernel, 0.3)
    assert_allclose(model.predict(X_NEW), kernel(X_NEW, X) @ alpha + model.intercept_)
    assert np.mean(Y - model.predict(X)) == pytest.approx(0, abs=1e-12)


def test_the_fit_follows_the_units_of_rows_and_targets():
    plain = DesignedKernelRegressor().fit(X, Y)
    moved = DesignedKernelRegressor().fit(1e-6 * X + 1, 1e6 * Y - 1e9)
    assert moved.kernel_.width == pytest.approx(1e-6 * plain.kernel_.width)
    assert_allclose((moved.predict(1e-6 * X_NEW + 1) + 1e9) / 1e6, plain.predict(X_NEW), atol=1e-6)


def test_threads_do_not_change_the_result():
    one, two = (DesignedKernelRegressor(n_jobs=n).fit(X, Y).predict(X_NEW) for n in (1, 2))
    assert_array_equal(one, two)


def test_new_rows_that_cross_the_edge_of_the_support_get_sane_values():
    x, y = make_friedman1(1100, 5, noise=0.1, random_state=0)
    diameter = np.linalg.norm(x[:100, None] - x[:100], axis=2).max()
    model = DesignedKernelRegressor(width=1.001 * diameter).fit(x[:100], y[:100])
    assert np.abs(model.predict(x[100:]) - y[100:]).max() < np.ptp(y)


def test_a_gaussian_recovers_a_target_free_of_noise():
    x = np.linspace(0, 6, 81)[:, None]
    model = DesignedKernelRegressor(Gaussian()).fit(x[::2], np.sin(x[::2, 0]))
    assert_allclose(model.predict(x), np.sin(x[:, 0]), atol=1e-5)


def test_a_kernel_without_a_width_is_used_as_it_is():
    model = DesignedKernelRegressor(Linear()).fit(X, X @ [2, -1] + 3)
    assert_allclose(model.predict(X_NEW), X_NEW @ [2, -1] + 3, atol=1e-6)


def test_degenerate_data_give_the_means():
    assert_allclose(DesignedKernelRegressor().fit(X, np.full(80, 7.31)).predict(X_NEW), 7.31)
    assert_allclose(DesignedKernelRegressor().fit(0 * X, Y).predict(X_NEW), Y.mean())
    x = np.repeat([[0.0], [1.0], [5.0]], 20, axis=0)
    y = np.repeat([1.0, -2.0, 4.0], 20) + np.tile([-0.1, 0.1], 30)
    assert_allclose(DesignedKernelRegressor().fit(x, y).predict(x[::20]), [1, -2, 4], atol=0.01)


def test_pure_noise_is_not_fitted():
    noise = np.random.default_rng(0).normal(size=80)
    assert DesignedKernelRegressor().fit(X, noise).predict(X_NEW).std() < 0.3


def test_the_model_keeps_its_own_rows():
    x = X.copy()
    model = DesignedKernelClassifier().fit(x, Y)
    x[:] = 0
    assert model.score(X_NEW, Y_NEW) > 0.92


@pytest.mark.parametrize(
    "prior",
    [
        None,
        Gaussian(),
        Rectangles(stats.beta(2, 3)),
        Sampler(lambda t, rng: t < rng.random(), n_draws=200),
        ExampleSignals(np.tile(np.repeat([1, -1], 20), 5), tolerance=0.5),
    ],
)
def test_every_prior_saves_and_loads(prior, tmp_path):
    x, y = load_iris(return_X_y=True, as_frame=True)
    x, labels = x[::2], pd.Series(["a", "b", "c"])[y[::2]]
    model = DesignedKernelClassifier(prior).fit(x, labels)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert model.prior is prior
    assert_array_equal(loaded.decision_function(x), model.decision_function(x))
    assert np.mean(loaded.predict(x) == labels) > 0.95
    assert_array_equal(loaded.fit(x, labels).dual_coef_, model.dual_coef_)


def test_a_regressor_saves_and_pickles(tmp_path):
    model = DesignedKernelRegressor(Ramps(stats.expon())).fit(X, Y)
    model.save(tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X_NEW), model.predict(X_NEW))


@pytest.mark.parametrize(
    ("model", "x", "y", "cause"),
    [
        (DesignedKernelRegressor(), np.zeros((10**5, 1)), np.zeros(10**5), "4,000 rows.*400 GB"),
        (DesignedKernelClassifier(), np.zeros((303, 1)), np.arange(303) // 3, "101 classes"),
        (DesignedKernelClassifier(), X, 0 * Y, "only one class"),
        (DesignedKernelRegressor(ridge=0), X, Y, "ridge must be"),
        (DesignedKernelRegressor(width=-1), X, Y, "width must be"),
        (DesignedKernelRegressor("gaussian"), X, Y, "not a prior"),
        (DesignedKernelRegressor(Linear(), width=1), X, Y, "Linear has no width"),
        (DesignedKernelRegressor(), 1e200 * X, Y, "overflows"),
    ],
)
def test_mistakes_are_named(model, x, y, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(x, y)


def test_a_wild_target_is_named_at_the_callers_line():
    x = np.random.default_rng(0).normal(size=(40, 1))
    with pytest.warns(InputWarning, match="in row 17") as caught:
        DesignedKernelRegressor().fit(x, np.where(np.arange(40) == 17, 1e9, x[:, 0]))
    assert caught[0].filename == __file__
