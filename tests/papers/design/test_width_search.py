from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1

from hyperkernels.design import Gaussian, PrincipalComponentKernel, Ramps, design_kernel
from hyperkernels.papers.design import width_search
from hyperkernels.papers.design.coefficient_ridge import RidgePath
from hyperkernels.papers.design.lanczos_ridge import LanczosPath
from hyperkernels.papers.design.width_search import fit_designed
from hyperkernels.papers.design.width_trial import RadialProblem
from hyperkernels.runtime.threads import using_threads

RNG = np.random.default_rng(0)
X = RNG.random((240, 2))
NOISY = np.sin(6 * X[:, :1]) + 0.2 * RNG.normal(size=(240, 1))
CLASSES = np.where(
    np.digitize(X[:, :1] + 0.2 * RNG.normal(size=(240, 1)), [0.3, 0.7]) == np.arange(3), 1.0, -1.0
)
COSINE = PrincipalComponentKernel()


@pytest.fixture
def decomposed(monkeypatch):
    """Makes small tables use estimates, and lists the widths that get an eigendecomposition."""
    widths, solve = [], RadialProblem.solve
    monkeypatch.setattr(width_search, "_ranks", lambda n_rows: [70, 140])
    monkeypatch.setattr(
        RadialProblem, "solve", lambda self, k: widths.append(k.width) or solve(self, k)
    )
    return widths


def fit(shape, x, targets, *, ridge=None, n_jobs=1, **options):
    with using_threads(n_jobs):
        return fit_designed(shape, x, targets, width=None, ridge=ridge, **options)


@pytest.mark.parametrize(
    ("gram", "targets", "within"),
    [
        (Gaussian(1.0)(X), NOISY, 1e-4),
        (COSINE.with_width(0.6)(X), CLASSES, 0.02),
        (design_kernel(Ramps(), width=1.0)(X), NOISY, 0.02),
        (COSINE.with_width(0.5)(X.round(1)), NOISY, 0.02),
        (np.ones((240, 240)), NOISY, 1e-4),
        (np.eye(240), NOISY, 0.02),
        (np.zeros((240, 240)), NOISY, 1e-4),
    ],
    ids=["smooth", "indefinite", "kinked", "repeated rows", "ones", "identity", "zeros"],
)
def test_a_converged_estimate_is_near_the_exact_cost(gram, targets, within):
    path = LanczosPath(targets)
    for rank in 70, 200:
        path.extend(gram, rank)
    estimate = path.estimate()
    assert estimate.gap < 0.01
    assert estimate.cost == pytest.approx(RidgePath(gram, targets).solve().cost, rel=within)


def test_an_estimate_that_has_not_converged_says_so():
    x, y = make_friedman1(240, random_state=0)
    path = LanczosPath(y[:, None])
    path.extend(Gaussian(2.0)(x), 64)
    assert path.estimate().gap > 0.1


@pytest.mark.parametrize(
    ("shape", "targets", "ridge"),
    [(COSINE, NOISY, None), (Gaussian(), NOISY, 0.1), (COSINE, CLASSES, None)],
)
def test_estimates_match_the_plain_search_and_the_solution_is_exact(
    shape, targets, ridge, decomposed
):
    kernel, solution = fit(shape, X, targets, ridge=ridge)
    spent = len(decomposed)
    assert solution.cost < 1.01 * fit(shape, X, targets, ridge=ridge, estimates=False)[1].cost
    assert spent <= (len(decomposed) - spent) / 3
    exact = RidgePath(kernel(X), targets).solve(ridge or solution.ridge)
    assert solution.loo_error == pytest.approx(exact.loo_error)
    assert_allclose(kernel(X) @ solution.coefficients, kernel(X) @ exact.coefficients, atol=1e-5)


def test_widths_whose_estimates_do_not_converge_are_decomposed(decomposed):
    x, y = make_friedman1(240, 5, random_state=0)
    kernel, solution = fit(Gaussian(), x, y[:, None])
    assert kernel.width in decomposed
    assert solution.cost == pytest.approx(fit(Gaussian(), x, y[:, None], estimates=False)[1].cost)


def test_estimates_that_flatter_are_found_out(decomposed, monkeypatch):
    estimate = LanczosPath.estimate

    def flattering(*arguments, **options):
        honest = estimate(*arguments, **options)
        return replace(honest, ridge=1e6, cost=1e-3 / honest.cost, gap=0.0)

    monkeypatch.setattr(LanczosPath, "estimate", flattering)
    monkeypatch.setattr(width_search, "_ranks", lambda n_rows: [32])
    x, y = X[:70], NOISY[:70]
    assert fit(COSINE, x, y)[1].cost == fit(COSINE, x, y, estimates=False)[1].cost


def test_threads_do_not_change_the_estimates(decomposed):
    one, two = (fit(COSINE, X, NOISY, n_jobs=n)[1].coefficients for n in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize(("x", "targets"), [(0 * X, NOISY), (X, np.full((240, 1), 2.0))])
def test_degenerate_data_give_the_mean_from_estimates(x, targets, decomposed):
    kernel, solution = fit(COSINE, x, targets)
    assert_allclose(kernel(x) @ solution.coefficients + solution.intercept, targets.mean())


def test_only_long_tables_are_estimated():
    assert [len(width_search._ranks(n_rows)) for n_rows in (1535, 1536, 4000)] == [0, 2, 4]
