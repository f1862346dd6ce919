import numpy as np
import pytest
from numpy.testing import assert_allclose

from hyperkernels.linalg.cholesky import factorise, inverse_diagonal, solve
from hyperkernels.linalg.factor import Factor, invert

# On both sides of each size at which the method changes.
sizes = pytest.mark.parametrize("n", [1, 2, 24, 96, 97, 200, 201, 360, 361, 1100])


def positive_definite(n):
    x = np.random.default_rng(n).normal(size=(n, 5))
    return x @ x.T + np.eye(n)


@sizes
def test_inverse_and_determinant_are_numpys(n):
    matrix = positive_definite(n)
    inverse = np.tril(matrix)
    assert invert(inverse) == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-10)


@sizes
def test_a_factor_solves_and_gives_the_inverses_diagonal(n):
    matrix = positive_definite(n)
    lower = factorise(np.tril(matrix))
    for shape in (n,), (n, 1), (n, 3):
        b = np.random.default_rng(0).normal(size=shape)
        assert_allclose(matrix @ solve(lower, b), b, atol=1e-9)
    assert_allclose(inverse_diagonal(lower), np.linalg.inv(matrix).diagonal())


@pytest.mark.parametrize("method", [factorise, invert])
@sizes
def test_an_indefinite_matrix_is_refused(method, n):
    matrix = positive_definite(n)
    matrix[-1, -1] = -1
    with pytest.raises(np.linalg.LinAlgError):
        method(matrix)


@sizes
def test_a_factor_of_chosen_rows_is_that_of_their_submatrix(n):
    random = np.random.default_rng(n)
    gram, ridges, b = positive_definite(n + 7), random.uniform(size=n), random.normal(size=n)
    chosen = np.sort(random.choice(n + 7, n, replace=False))
    inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)] + np.diag(ridges))
    factor = Factor.of(np.tril(gram), ridges, chosen)
    assert_allclose(factor.solve(b), inverse @ b, atol=1e-9)
    assert_allclose(factor.inverse_diagonal(), inverse.diagonal())
    assert_allclose(factor.inverse(np.empty((n, n))), inverse, atol=1e-10)


def test_a_matrix_that_is_not_square_is_not_factorised():
    with pytest.raises(ValueError, match="expected 6 rows and columns"):
        invert(np.ones((6, 2)))
