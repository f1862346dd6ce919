from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.bernoulli import BERNOULLI
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.nystrom import NystromSolver
from hyperkernels.solvers.one_vs_one import OneVsOne, summed_gaussians

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(90, 3)), Rows.of(RANDOM.normal(size=(20, 3)))
KERNEL, PAIRS = MetricGaussian(Metric(np.ones(3)), 0.2), ClassPairs.everyone(3)
SAMPLE = Sample(Rows.of(X), X[:, :0], RANDOM.uniform(0.5, 2, 90), np.ones(90), np.arange(90) % 3)


@pytest.mark.parametrize(
    "likelihood", [GAUSSIAN, BERNOULLI, SQUARED_HINGE], ids=lambda each: each.name
)
@pytest.mark.parametrize("n_landmarks", [None, 15])
def test_each_pair_of_classes_has_the_machine_of_its_own_rows(likelihood, n_landmarks):
    machine, asked = Machine(KERNEL, likelihood, 0.5, tolerance=1e-9), np.arange(30, 90)
    landmarks = None if n_landmarks is None else np.arange(90) < n_landmarks
    (fit,) = OneVsOne(PAIRS, landmarks).fit([machine], SAMPLE, Holdout(asked))
    pair = SAMPLE[SAMPLE.labels != 1]
    pair = pair.with_targets(1.0 - pair.labels[:, None])
    solver = ExactSolver() if landmarks is None else NystromSolver(pair.rows[:10])
    alone = solver.fit(machine, Source(pair), Holdout(np.arange(20, 60)))
    sides = fit.as_function(KERNEL, SAMPLE)(NEW).reshape(20, 3, 2)
    assert_allclose(sides[:, 0, 1] - sides[:, 2, 0], alone.function(NEW)[:, 0], atol=1e-4)
    assert_allclose(fit.margins[::3, 1], alone.held_out[::2, 0], atol=1e-4)
    summed = summed_gaussians(KERNEL.metric, {0.2: fit.coefficients}, SAMPLE, 3)(NEW)
    assert_allclose(summed.reshape(20, 3, 2) + fit.intercepts, sides, atol=1e-6)


def test_a_class_beats_one_that_has_no_rows():
    two = replace(SAMPLE, labels=SAMPLE.labels % 2)
    (fit,) = OneVsOne(PAIRS).fit([Machine(KERNEL, SQUARED_HINGE, 0.1)], two, Holdout.of(two))
    sides = fit.as_function(KERNEL, two)(NEW).reshape(20, 3, 2)
    assert_array_equal(fit.margins[:, 1], 1)
    assert_array_equal(sides[:, 0, 1] - sides[:, 2, 0], 1)


@given(st.integers(2, 9), st.integers(1, 9), st.integers(0, 99))
def test_coupling_recovers_probabilities_from_consistent_odds(n_classes, count, seed):
    random = np.random.default_rng(seed)
    places, logits = random.normal(size=n_classes), 3 * random.normal(size=(5, n_classes))
    pairs = ClassPairs.nearest(np.abs(places - places[:, None]), count)
    sides = np.repeat(0.7 * logits[:, :, None], pairs.table.shape[1], axis=2)
    assert pairs.table.shape[1] <= count
    assert_array_equal(pairs.unpaired, pairs.unpaired.T)
    assert_allclose(np.exp(pairs.coupled(0.3 * logits, sides, logits)), softmax(logits, axis=1))
