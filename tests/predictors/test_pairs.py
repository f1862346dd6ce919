"""Machines for two classes and for all pairs, each against an independent answer."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.predictors import two_classes
from hyperkernels.predictors.losses import HINGE, LOGISTIC, SQUARES
from hyperkernels.predictors.pairwise import fit_pairs
from hyperkernels.predictors.pulls import PairwiseGaussians, PairwiseMachines
from hyperkernels.predictors.rivals import Rivals
from hyperkernels.predictors.two_classes import ExactSolver, LandmarkSolver, Problem, Subspace

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(90, 3)), Rows.of(RANDOM.normal(size=(20, 3)))
SIGNS = np.sign(X[:, 0] + 0.5 * RANDOM.normal(size=90))
WEIGHTS = RANDOM.uniform(0.5, 2, 90)
KERNEL = MetricGaussian(Metric(np.ones(3)), 0.2)
SAMPLE = Sample(Rows.of(X), np.empty((90, 0)), WEIGHTS, np.ones(90), np.arange(90) % 3)
PEERS = {
    SQUARES: Ridge(0.5, fit_intercept=False),
    HINGE: LinearSVC(C=1, fit_intercept=False, tol=1e-12),
    LOGISTIC: LogisticRegression(C=2, fit_intercept=False, tol=1e-12),
}
every_loss = pytest.mark.parametrize("loss", PEERS, ids=lambda loss: loss.name)


def problem_of(loss, rows=slice(None)):
    return Problem(loss, 0.5, SIGNS[rows], WEIGHTS[rows], np.ones(90)[rows])


@every_loss
@pytest.mark.parametrize("guess", [None, -30 * SIGNS, 30 * SIGNS], ids=["cold", "wrong", "sure"])
@pytest.mark.parametrize("most_in_one_call", [89, 90])
def test_on_a_linear_kernel_each_loss_gives_scikit_learns_machine(
    loss, guess, most_in_one_call, monkeypatch
):
    monkeypatch.setattr(two_classes, "MOST_UNSHARED", most_in_one_call)
    found = ExactSolver(X @ X.T, problem_of(loss)).solve(guess, settled=1e-9)
    peer = PEERS[loss].fit(X, SIGNS, sample_weight=WEIGHTS)
    assert_allclose(X.T @ found.coefficients, np.ravel(peer.coef_), atol=1e-4)


@every_loss
def test_landmarks_that_span_the_rows_give_the_exact_fit(loss, monkeypatch):
    monkeypatch.setattr(two_classes, "SETTLED", 1e-9)
    exact = ExactSolver(X @ X.T, problem_of(loss))
    subspace = Subspace.of(X[:9] @ X[:9].T, lambda kept: X @ X[kept].T)
    on_landmarks = LandmarkSolver(subspace.features, problem_of(loss))
    whole, found = exact.solve(settled=1e-9), on_landmarks.solve()
    assert len(subspace.kept) == 3
    function = X[subspace.kept].T @ subspace.coefficients(found.coefficients)
    assert_allclose(function, X.T @ whole.coefficients, atol=1e-4)
    assert_allclose(on_landmarks.leave_one_out(found), exact.leave_one_out(whole), atol=1e-4)


@pytest.mark.parametrize(("loss", "share"), [(SQUARES, 1e-6), (LOGISTIC, 0.05), (HINGE, 0.1)])
def test_leave_one_out_scores_are_near_those_of_refits(loss, share):
    gram = KERNEL(X)
    solver = ExactSolver(gram, problem_of(loss))
    solution, refits = solver.solve(settled=1e-9), []
    for row in range(20):
        rest = np.arange(90) != row
        refit = ExactSolver(gram[np.ix_(rest, rest)], problem_of(loss, rest)).solve(settled=1e-9)
        refits.append(gram[row, rest] @ refit.coefficients)
    left, change = solver.leave_one_out(solution)[:20] - refits, solution.scores[:20] - refits
    assert np.linalg.norm(left) < share * np.linalg.norm(change)


@pytest.mark.parametrize("loss", [HINGE, LOGISTIC], ids=lambda loss: loss.name)
def test_a_guess_from_landmarks_changes_no_answer(loss, monkeypatch):
    cold = ExactSolver(KERNEL(X), problem_of(loss)).solve(settled=1e-9)
    monkeypatch.setattr(two_classes, "_GUESSED_FROM_ROWS", 89)
    monkeypatch.setattr(two_classes, "MOST_UNSHARED", 89)
    warm = ExactSolver(KERNEL(X), problem_of(loss)).solve(settled=1e-9)
    assert_allclose(warm.scores, cold.scores, atol=1e-5)


def test_each_pair_of_classes_has_the_machine_of_its_own_rows():
    (fit,) = fit_pairs(KERNEL, [(SQUARES, 0.1)], SAMPLE, Rivals.everyone(3))
    pair = SAMPLE[SAMPLE.labels != 1]
    system = KERNEL(pair.rows) + np.diag(0.1 / pair.weights)
    alone = KERNEL(NEW, pair.rows) @ np.linalg.solve(system, 1.0 - pair.labels)
    for machines in (
        PairwiseMachines.of(KERNEL, fit, SAMPLE),
        PairwiseGaussians.of(KERNEL.metric, {0.2: fit.coefficients}, SAMPLE, 3),
    ):
        pulls = machines(NEW).reshape(20, 3, 2)
        assert_allclose(pulls[:, 0, 1] - pulls[:, 2, 0], alone, atol=1e-3)


def test_a_class_beats_a_rival_that_has_no_rows():
    two = replace(SAMPLE, labels=SAMPLE.labels % 2)
    (fit,) = fit_pairs(KERNEL, [(HINGE, 0.1)], two, Rivals.everyone(3))
    pulls = PairwiseMachines.of(KERNEL, fit, two)(NEW).reshape(20, 3, 2)
    assert_array_equal(fit.margins[:, 1], 1)
    assert_array_equal(pulls[:, 0, 1] - pulls[:, 2, 0], 1)


@given(st.integers(2, 9), st.integers(1, 9), st.integers(0, 99))
def test_coupling_recovers_probabilities_from_consistent_odds(n_classes, count, seed):
    random = np.random.default_rng(seed)
    places, logits = random.normal(size=n_classes), 3 * random.normal(size=(5, n_classes))
    rivals = Rivals.nearest(np.abs(places - places[:, None]), count)
    pulls = np.repeat(0.7 * logits[:, :, None], rivals.table.shape[1], axis=2)
    assert rivals.table.shape[1] <= count
    assert_array_equal(rivals.strangers, rivals.strangers.T)
    assert_allclose(np.exp(rivals.coupled(0.3 * logits, pulls, logits)), softmax(logits, axis=1))


@every_loss
@pytest.mark.parametrize("first", [1, 24, 50, 89, 90])
def test_leave_one_out_from_a_later_row_gives_the_same_scores_there(loss, first, monkeypatch):
    monkeypatch.setattr(two_classes, "MOST_UNSHARED", 0)
    monkeypatch.setattr("hyperkernels.linalg.factor.MOST_UNSHARED", 0)
    monkeypatch.setattr("hyperkernels.linalg.factor._TASK_ROWS", 25)
    for kind, matrix in ((ExactSolver, KERNEL(X)), (LandmarkSolver, X)):
        whole, part = (kind(matrix, problem_of(loss)) for _ in range(2))
        solution = part.solve()
        found, expected = part.leave_one_out(solution, first), whole.leave_one_out(whole.solve())
        assert_allclose(found[first:], expected[first:])
        assert_allclose(found[:first], solution.scores[:first])


def test_a_guess_from_the_leading_features_leads_to_the_same_fit(monkeypatch):
    monkeypatch.setattr(two_classes, "SETTLED", 1e-9)
    features = np.column_stack([X, X**2, np.sin(X), np.cos(X)])
    cold = LandmarkSolver(features, problem_of(LOGISTIC)).solve()
    monkeypatch.setattr(two_classes, "_GUESSED_FROM_FEATURES", 11)
    guessed = LandmarkSolver(features, problem_of(LOGISTIC)).solve()
    assert_allclose(guessed.scores, cold.scores, atol=1e-7)
