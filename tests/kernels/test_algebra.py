"""Sums and products of kernels."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from hyperkernels import InputError
from hyperkernels.data.rows import Rows
from hyperkernels.design import PrincipalComponentKernel
from hyperkernels.kernels import Gaussian, Polynomial
from hyperkernels.storage.codec import decode, encode

X, Y = np.random.default_rng(0).normal(size=(2, 7, 3))
KERNEL = np.float64(2) * Gaussian(1.0) * Polynomial(3, scale=0.5) + Gaussian(0.5) * 3 + 1


def expected(x, y):
    cubic = polynomial_kernel(x, y, degree=3, gamma=0.5, coef0=1)
    return 2 * rbf_kernel(x, y, gamma=0.5) * cubic + 3 * rbf_kernel(x, y, gamma=2) + 1


def test_a_composite_has_the_values_of_its_formula():
    np.testing.assert_allclose(KERNEL(X, Y), expected(X, Y))
    np.testing.assert_allclose(KERNEL.gram(Rows.of(X), Rows.of(Y)), expected(X, Y))
    np.testing.assert_allclose(KERNEL.against(Rows.of(Y))(Rows.of(X)), expected(X, Y))
    np.testing.assert_allclose(KERNEL.diag(X), np.diag(expected(X, X)))


def test_a_composite_is_stored():
    arrays = {}
    np.testing.assert_array_equal(decode(encode(KERNEL, arrays), arrays)(X), KERNEL(X))


def test_the_builtin_sum_adds_kernels():
    np.testing.assert_allclose(sum([Gaussian(), Gaussian()])(X), 2 * Gaussian()(X))


def test_one_indefinite_part_makes_the_whole_indefinite():
    assert KERNEL.positive_definite
    assert not (KERNEL + PrincipalComponentKernel()).positive_definite


@pytest.mark.parametrize("number", [-1, np.nan, np.inf])
def test_a_number_that_would_spoil_the_kernel_is_refused(number):
    with pytest.raises(InputError, match="at least 0"):
        number * Gaussian()
