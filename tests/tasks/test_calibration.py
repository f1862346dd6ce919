import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from hyperkernels.tasks.calibration import LogLoss, fit_softmax


def test_the_slope_and_the_offset_of_true_log_odds_are_recovered():
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 2, 20_000)
    labels = (random.logistic(size=20_000) < log_odds).astype(np.intp)
    scores = np.stack([0 * log_odds, (log_odds - 1) / 3])
    (slope,), offsets = fit_softmax(scores[None], LogLoss(labels, np.ones(20_000)))
    assert slope == pytest.approx(3, rel=0.05)
    assert offsets[1] - offsets[0] == pytest.approx(1, abs=0.05)


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(2, 5), st.booleans())
def test_newtons_method_finds_the_bounded_minimum(seed, n_slopes, q, excludes):
    random = np.random.default_rng(seed)
    labels, weights = random.integers(q, size=60), random.uniform(0.1, 3, 60)
    own = np.arange(q)[:, None] == labels
    scores = random.normal(size=(n_slopes, q, 60)) + random.normal(size=(n_slopes, 1, 1)) * own
    excluded = (random.random((q, 60)) < 0.3 * excludes) & ~own

    def objective(params):
        slopes, offsets = np.split(params, [n_slopes])
        logits = np.where(excluded, -np.inf, np.tensordot(slopes, scores, 1) + offsets[:, None])
        penalty = slopes @ slopes / 200 + offsets @ offsets / 2
        return penalty - weights @ log_softmax(logits, axis=0).T[own.T]

    bounds = [(0, None)] * n_slopes + [(None, None)] * q
    best = scipy.optimize.minimize(objective, np.zeros(n_slopes + q), bounds=bounds, tol=1e-12)
    slopes, offsets = fit_softmax(scores, LogLoss(labels, weights, excluded))
    assert (slopes >= 0).all()
    assert objective(np.append(slopes, offsets)) == pytest.approx(best.fun, abs=1e-5)


def test_scores_that_point_away_from_the_label_get_no_slope():
    labels = np.arange(100) % 2
    scores = -np.eye(2)[:, labels]
    assert fit_softmax(scores[None], LogLoss(labels, np.ones(100)))[0] == pytest.approx(0, abs=1e-9)
