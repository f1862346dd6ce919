import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.learned import LearnedKernel, Series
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


@given(seeds, st.integers(0, 2), st.sampled_from([1, 255, 256, 257, 530]))
def test_further_series_add_their_own_terms_on_walks_and_across_tiles(seed, count, n):
    random = np.random.default_rng(seed)
    rows = random_rows(random, n + 35, 2, 9, 3)
    for i in range(1, 34):  # the first rows change one rank at a time
        rows.codes[i], rows.ranks[i] = rows.codes[0], rows.ranks[i - 1]
        rows.ranks[i, i % 9] = random.uniform(0, 3)
    weights = random.random((2 + count, 14)) * (random.random((2 + count, 14)) < 0.7) / 10
    more = tuple(Series(Metric(each), random.random(4)) for each in weights[2:])
    kernel = LearnedKernel(Metric(weights[1]), random.random(4), weights[0], more)
    x, y = rows[:35], rows[35:]
    steps = np.abs(x.ranks[:, None] - y.ranks) / 3, x.codes[:, None] != y.codes
    apart = np.concatenate([(x.numbers[:, None] - y.numbers) ** 2, *steps], axis=2)
    additive = LearnedKernel(Metric(weights[1]), np.zeros(4), weights[0])
    expected = np.vstack([additive(x[i : i + 1], y) for i in range(35)])
    for each in kernel.all_series:
        expected += (
            np.exp(-(apart @ each.metric.weights)[..., None] * [1, 4, 16, 64]) @ each.weights
        )
    assert_allclose(kernel(x, y), expected, atol=1e-11)


@given(seeds, widths, widths, widths, st.integers(1, 4), st.integers(1, 9), st.integers(1, 35))
def test_tiles_narrower_and_wider_than_a_strip_agree_with_the_formula(seed, p, r, c, count, m, n):
    random = np.random.default_rng(seed)
    rows = random_rows(random, m + n, p, r, c)
    weights, series = random.random((count, p + r + c)) / 10, random.random((count, 4))
    more = tuple(map(Series, map(Metric, weights[1:]), series[1:]))
    kernel = LearnedKernel(Metric(weights[0]), series[0], np.zeros(p + r + c), more)
    distances = differences(rows, rows.numbers)[:m, m:] @ weights.T
    expected = (np.exp(-distances[..., None] * [1, 4, 16, 64]) * series).sum(axis=(2, 3))
    assert_allclose(kernel.series_against(rows[m:])(rows[:m]), expected, atol=1e-11)
    assert_allclose(kernel.against(rows[m:])(rows[:m]), 1 + expected, atol=1e-11)


@given(seeds, widths, widths, widths)
def test_summed_distances_are_the_distances_times_their_shares(seed, p, r, c):
    random = np.random.default_rng(seed)
    rows, shares = random_rows(random, 12, p, r, c), random.normal(size=5)
    weights, chosen = (
        random.random(p + r + c) * (random.random(p + r + c) < 0.7),
        np.array([7, 2, 11]),
    )
    expected = (differences(rows, rows.numbers) @ weights)[chosen, :5] @ shares
    assert_allclose(Metric(weights).summed(rows[:5], shares, rows)(chosen), expected, atol=1e-11)
