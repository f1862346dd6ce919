import numpy as np
import pytest

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.landmarks import choose_landmarks, without_idle_landmarks
from hyperkernels.solvers.nystrom import NystromSolver

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (4000, 2))
MACHINE = Machine(MetricGaussian(Metric(np.ones(2)), 100.0), GAUSSIAN, 0.01)
CHOSEN, UNEXPLAINED = choose_landmarks(MACHINE.kernel, 0.01, Rows.of(X[:2400]), 600)
SOLVER = NystromSolver(Rows.of(X[CHOSEN]), UNEXPLAINED)
SMOOTH, FINE, NOISE = X[:, 0], np.sin(15 * X[:, 0]) * np.sin(15 * X[:, 1]), RANDOM.normal(size=4000)


@pytest.mark.parametrize(
    ("targets", "count"),
    [
        ([NOISE], 300),
        ([SMOOTH / 10 + NOISE], 300),
        ([FINE + NOISE / 10], 600),
        ([NOISE, FINE + NOISE / 10], 600),
    ],
    ids=["noise", "smooth", "fine", "one of two is fine"],
)
def test_landmarks_are_dropped_only_if_they_explain_no_more_than_chance(targets, count):
    ones = np.ones(len(X))
    pilot = Sample(Rows.of(X), np.transpose(targets), ones, ones, np.zeros(len(X), np.intp))
    assert len(without_idle_landmarks(SOLVER, MACHINE, Source(pilot)).landmarks) == count
