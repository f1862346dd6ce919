"""Newton's method from any start, and on both sides of each size at which a system changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.bernoulli import Bernoulli
from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.solvers.base import Machine
from hyperkernels.solvers.exact import GramSystem
from hyperkernels.solvers.newton import find_mode, fit_system
from hyperkernels.solvers.nystrom import NystromSystem

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1100, 410))
SIGNS, WEIGHTS = np.sign(X[:, :1] + RANDOM.normal(size=(1100, 1))), RANDOM.uniform(0.5, 2, 1100)
PEERS = {
    SQUARED_HINGE: LinearSVC(C=1, fit_intercept=False, tol=1e-12, max_iter=10_000),
    Bernoulli(centred=False): LogisticRegression(C=2, fit_intercept=False, tol=1e-12),
}
every_likelihood = pytest.mark.parametrize("likelihood", PEERS, ids=lambda each: each.name)


def observed(n):
    return Observations(SIGNS[:n], WEIGHTS[:n], np.ones(n))


def on_landmarks(x, count):
    gram = x @ x.T
    return NystromSystem.of(gram[:count, :count], lambda kept, rows: gram[kept, rows], len(x))


def peer_scores(likelihood, x):
    peer = PEERS[likelihood].fit(x, SIGNS[: len(x), 0], sample_weight=WEIGHTS[: len(x)])
    return peer.decision_function(x)[:, None]


@every_likelihood
@pytest.mark.parametrize("guess", [None, -30, 30], ids=["cold", "wrong", "sure"])
@pytest.mark.parametrize("n", [360, 361, 1000, 1001])
def test_an_exact_system_reaches_the_mode(likelihood, guess, n):
    x, start = X[:n, :3], None if guess is None else guess * SIGNS[:n]
    mode = find_mode(GramSystem(x @ x.T), likelihood, 0.5, 1e-9, observed(n), start)
    assert_allclose(mode.latent, peer_scores(likelihood, x), atol=1e-3)


@pytest.mark.parametrize("width", [3, 400, 401])
def test_landmarks_that_span_the_rows_reach_the_mode_without_the_redundant_ones(width):
    x, likelihood = X[:, :width] / np.sqrt(width), list(PEERS)[1]
    system, kept = on_landmarks(x, width + 9)
    assert len(kept) == width
    mode = find_mode(system, likelihood, 0.5, 1e-9, observed(len(x)))
    assert_allclose(mode.latent, peer_scores(likelihood, x), atol=1e-3)


@every_likelihood
@pytest.mark.parametrize("first", [1, 24, 700, 1099, 1100])
def test_held_out_scores_agree_between_the_systems_from_any_row_on(likelihood, first):
    x, machine = X[:, :3], Machine(None, likelihood, 0.5)
    start, every, later = peer_scores(likelihood, x), np.arange(1100), np.arange(first, 1100)
    expected = fit_system(GramSystem(x @ x.T), machine, observed(1100), Holdout(every), start)[2]
    for system in (GramSystem(x @ x.T), on_landmarks(x, 5)[0]):
        found = fit_system(system, machine, observed(1100), Holdout(later), start)[2]
        assert_allclose(found[first:], expected[first:], atol=1e-4)
        assert_allclose(found[:first], start[:first], atol=1e-4)
