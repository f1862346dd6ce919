"""The measures of censored targets, against SciPy, against all pairs, and against the truth."""

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperkernels.evaluation.survival import brier_score, concordance, kaplan_meier

ROWS = st.lists(
    st.tuples(st.integers(0, 5), st.integers(-1, 1), st.integers(0, 3), st.integers(1, 3)),
    min_size=1,
    max_size=25,
).map(lambda rows: np.array(rows).T)


@given(ROWS)
def test_concordance_is_the_share_of_known_pairs_in_the_right_order(rows):
    values, sides, predicted, weights = rows
    lowest = np.where(sides < 0, -np.inf, values + sides / 4)
    highest = np.where(sides > 0, np.inf, values + sides / 4)
    known = (highest[:, None] < lowest) * np.outer(weights, weights)
    right = (1 + np.sign(predicted - predicted[:, None])) / 2
    expected = np.sum(known * right) / known.sum() if known.any() else np.nan
    found = concordance(1.0 * values, sides.astype(np.int8), 1.0 * predicted, 1.0 * weights)
    assert found == pytest.approx(expected, nan_ok=True)


@given(ROWS)
def test_kaplan_meier_is_scipys(rows):
    values, sides, _, weights = rows
    each, censored = np.repeat(values, weights), np.repeat(sides > 0, weights)
    peer = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(each, censored)).sf
    times = np.arange(-1, 7, 0.5)
    found = kaplan_meier(1.0 * values, (sides > 0).astype(np.int8), 1.0 * weights, times)
    assert_allclose(found, peer.evaluate(times), atol=1e-12)


@pytest.mark.parametrize(("floor", "ceiling"), [(-9, 1), (-1, 9), (-1.5, 1.5)])
def test_censoring_on_either_side_leaves_the_curve_and_the_brier_score(floor, ceiling):
    random = np.random.default_rng(0)
    means = random.normal(size=20_000)
    truth, times = means + random.normal(size=20_000), np.linspace(-1, 1, 5)
    low, high = floor + random.uniform(-1, 1.4, 20_000), ceiling + random.uniform(-1.4, 1, 20_000)
    values, sides = truth.clip(low, high), (truth > high).astype(np.int8) - (truth < low)
    weights, curves = np.ones(20_000), scipy.stats.norm.sf(times, means[:, None])
    assert_allclose(kaplan_meier(values, sides, weights, times), curves.mean(axis=0), atol=0.015)
    uncensored = np.mean(((truth[:, None] > times) - curves) ** 2)
    assert brier_score(values, sides, weights, times, curves) == pytest.approx(uncensored, rel=0.03)
