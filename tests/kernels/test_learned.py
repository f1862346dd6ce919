import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric, mean_differences

seeds, widths = st.integers(0, 1000), st.integers(0, 6)


def random_rows(random, n, p, r, c):
    codes = random.integers(3, size=(n, c), dtype=np.int32)
    return Rows(random.normal(size=(n, p)), random.uniform(0, 3, (n, r)), codes)


def differences(rows, numbers):
    """Each feature's difference for every pair of rows, by brute force."""
    steps = np.abs(rows.ranks[:, None] - rows.ranks) / 3, rows.codes[:, None] != rows.codes
    return np.concatenate([(numbers[:, None] - numbers) ** 2, *steps], axis=2)


@given(seeds, widths, widths, widths)
def test_the_tiles_compute_the_formula_and_it_is_positive_semidefinite(seed, p, r, c):
    random = np.random.default_rng(seed)
    rows, (weights, additive) = random_rows(random, 40, p, r, c), random.random((2, p + r + c))
    mixing, series = random.normal(size=(p, p)), random.random(4)
    kernel = LearnedKernel(Metric(weights / 10, mixing), series, additive)

    distances = differences(rows, rows.numbers @ mixing) @ weights / 10
    u = rows.ranks / 3 - 0.5
    brownian = np.minimum(np.abs(u[:, None]), np.abs(u)) * (u[:, None] * u > 0)
    terms = [
        2 * rows.numbers[:, None] * rows.numbers,
        2 * brownian,
        rows.codes[:, None] == rows.codes,
    ]
    joint = sum(weight * np.exp(-(4**n) * distances) for n, weight in enumerate(series))
    expected = 1 + joint + np.concatenate(terms, axis=2) @ additive

    assert_allclose(kernel(rows), expected, atol=1e-10)
    assert_allclose(kernel.diag(rows), expected.diagonal())
    assert np.linalg.eigvalsh(kernel(rows))[0] > -1e-9


@given(seeds, widths, widths, widths)
def test_mean_differences_are_those_over_all_pairs(seed, p, r, c):
    rows = random_rows(np.random.default_rng(seed), 15, p, r, c)
    assert_allclose(mean_differences(rows), differences(rows, rows.numbers).mean(axis=(0, 1)))


def test_rows_that_each_change_one_column_have_their_own_distances():
    random = np.random.default_rng(0)
    first, last = random.uniform(0, 3, (2, 12))
    ranks = np.vstack(
        [np.where(np.tri(12, dtype=bool), last, first), random.uniform(0, 3, (3, 12))]
    )
    ranks = ranks[[0, 1, 2, 12, 3, 4, 13, 14, 11, 11]]
    rows, weights = Rows(np.empty((10, 0)), ranks, np.empty((10, 0), np.int32)), random.random(12)
    expected = np.abs(ranks[:, None] - ranks) @ weights / 3
    assert_allclose(Metric(weights).against(rows)(rows), expected, atol=1e-14)
