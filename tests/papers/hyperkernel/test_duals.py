"""The dual solver against LIBSVM, and against non-negative least squares."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from hyperkernels import InputError
from hyperkernels.papers.hyperkernel.machines.duals import (
    CSVM,
    LagrangianSVM,
    NuSVM,
    NuSVR,
    OneClassSVM,
    check_nu,
)
from hyperkernels.papers.hyperkernel.machines.quadratic import maximise

EXACT = {"kernel": "precomputed", "tol": 1e-9}
problems = given(
    seed=st.integers(0, 2**32), n=st.integers(20, 80), gamma=st.sampled_from([0.1, 0.5, 3])
)


def problem(seed, n, gamma):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    signal = x[:, 0] + x[:, 1] ** 2 + rng.normal(size=n) / 2
    # LIBSVM caches the kernel in single precision.
    gram = rbf_kernel(x, gamma=gamma).astype(np.float32).astype(np.float64)
    return gram, signal, np.where(signal > np.quantile(signal, 0.4), 1.0, -1.0)


def outputs(machine, gram, targets):
    optimum = maximise(machine.program(targets), machine.hessian(gram.copy()))
    assert optimum.converged
    coefficients, intercept = machine.predictor(optimum)
    return gram @ coefficients + intercept


@pytest.mark.parametrize("cost", [1, 100])
@problems
def test_the_c_svm_is_libsvms(cost, seed, n, gamma):
    gram, _, y = problem(seed, n, gamma)
    expected = svm.SVC(C=cost, **EXACT).fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(outputs(CSVM(C=cost), gram, y), expected, atol=1e-5)


@problems
def test_the_nu_svm_is_libsvms(seed, n, gamma):
    gram, _, y = problem(seed, n, gamma)
    expected = svm.NuSVC(nu=0.45, **EXACT).fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(outputs(NuSVM(nu=0.45), gram, y), expected, atol=1e-5)


@problems
def test_the_one_class_svm_is_libsvms(seed, n, gamma):
    gram, _, y = problem(seed, n, gamma)
    expected = svm.OneClassSVM(nu=0.23, **EXACT).fit(gram).decision_function(gram) / (0.23 * n)
    np.testing.assert_allclose(outputs(OneClassSVM(nu=0.23), gram, y), expected, atol=1e-7)


@pytest.mark.parametrize("nu", [0.3, 1])
@problems
def test_nu_regression_is_libsvms(nu, seed, n, gamma):
    gram, y, _ = problem(seed, n, gamma)
    expected = svm.NuSVR(C=10, nu=nu, **EXACT).fit(gram, y).predict(gram)
    np.testing.assert_allclose(outputs(NuSVR(C=10, nu=nu), gram, y), expected, atol=1e-5)


@problems
def test_the_lagrangian_svm_is_nonnegative_least_squares(seed, n, gamma):
    gram, _, y = problem(seed, n, gamma)
    factor = np.linalg.cholesky(np.outer(y, y) * (gram + 1 + np.eye(n) / 50))
    alpha, _ = scipy.optimize.nnls(factor.T, np.linalg.solve(factor, np.ones(n)), maxiter=50 * n)
    expected = (gram + 1) @ (alpha * y)
    np.testing.assert_allclose(outputs(LagrangianSVM(C=50), gram, y), expected, atol=1e-6)


def test_a_singular_kernel_is_solved():
    x = np.random.default_rng(0).integers(-3, 4, size=(120, 2)).astype(float)
    y = np.where(x[:, 0] + np.random.default_rng(1).normal(size=120) > 0, 1.0, -1.0)
    expected = svm.SVC(C=5, **EXACT).fit(x @ x.T, y).decision_function(x @ x.T)
    np.testing.assert_allclose(outputs(CSVM(C=5), x @ x.T, y), expected, atol=1e-5)


def test_the_gap_of_an_unfinished_solve_brackets_the_optimum():
    gram, _, y = problem(0, 80, 0.1)
    program = CSVM(C=100).program(y)
    early, final = maximise(program, gram, max_steps=5), maximise(program, gram)
    assert not early.converged
    assert early.value < final.value < early.value + early.gap


def test_a_warm_start_saves_steps():
    gram, _, y = problem(0, 80, 0.1)
    program = CSVM(C=100).program(y)
    start = maximise(program, gram).x
    assert maximise(program, 1.001 * gram, start, max_steps=10).converged
    assert not maximise(program, 1.001 * gram, max_steps=10).converged


@given(small=st.integers(1, 50), large=st.integers(100, 9000))
def test_the_largest_usable_nu_is_usable(small, large):
    sizes = np.array([large, small])
    with pytest.raises(InputError, match="largest usable nu") as refusal:
        check_nu(1, sizes)
    named = float(str(refusal.value).split()[-1])
    check_nu(named, sizes)
    assert named == pytest.approx(2 * small / (small + large), rel=0.01)
