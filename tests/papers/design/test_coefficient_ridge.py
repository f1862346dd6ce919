import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV

from hyperkernels.papers.design.coefficient_ridge import RidgePath, solve_at


def indefinite_problem(seed, n, q):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(n, n))
    gram = half + half.T
    return gram, 5 + gram @ rng.normal(size=(n, q)) + 3 * rng.normal(size=(n, q))


@given(seed=st.integers(0, 999), n=st.integers(2, 9), q=st.integers(2, 3), power=st.floats(-3, 3))
def test_solution_and_error_match_refitting_without_each_row(seed, n, q, power):
    gram, targets = indefinite_problem(seed, n, q)
    peer = Ridge(10**power, solver="svd")
    residuals = [
        targets[i] - peer.fit(np.delete(gram, i, 0), np.delete(targets, i, 0)).predict(gram[[i]])
        for i in range(n)
    ]
    peer.fit(gram, targets)
    for solution in RidgePath(gram, targets).solve(10**power), solve_at(gram, targets, 10**power):
        assert solution.loo_error == pytest.approx(np.mean(np.square(residuals)), rel=1e-7)
        assert_allclose(solution.coefficients, peer.coef_.T, rtol=1e-6, atol=1e-9)
        assert_allclose(solution.intercept, peer.intercept_, rtol=1e-6)


def test_a_single_ridge_keeps_its_digits_where_the_square_of_the_kernel_would_not():
    x = np.linspace(0, 1, 60)[:, None]
    gram, targets, ridge = np.exp(-4 * (x - x.T) ** 2), np.abs(x - 0.5), 1e-15
    path, single = RidgePath(gram, targets).solve(ridge), solve_at(gram.copy(), targets, ridge)
    assert single.loo_error == pytest.approx(path.loo_error, rel=1e-4)
    assert_allclose(
        gram @ single.coefficients + single.intercept,
        gram @ path.coefficients + path.intercept,
        atol=1e-6,
    )


@pytest.mark.parametrize("q", [1, 40])
def test_the_chosen_ridge_is_about_the_best_of_a_fine_grid(q):
    gram, targets = indefinite_problem(0, 60, q)
    peer = RidgeCV(np.logspace(-3, 5, 200)).fit(gram, targets)
    assert RidgePath(gram, targets).solve().loo_error == pytest.approx(-peer.best_score_, rel=0.01)


def test_a_kernel_of_zeros_leaves_the_mean():
    solution = RidgePath(np.zeros((3, 3)), np.array([[1.0], [2.0], [6.0]])).solve()
    assert_allclose(solution.intercept, [3])
    assert not solution.coefficients.any()


def test_repeated_rows_do_not_leave_the_intercept_to_rounding():
    # The intercept and the coefficients can stand in for each other; the ridge must decide.
    solution = RidgePath(np.ones((80, 80)), np.random.default_rng(0).random((80, 1))).solve()
    assert_allclose(solution.coefficients, 0, atol=1e-10)
