"""Least squares with a Gaussian kernel, with n-grams and with groups, against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.kernel_ridge import KernelRidge

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import prepare
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.model.variance import Variance, row_noise
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.exact import fit_ridge, held_out_variances
from hyperkernels.solvers.linear import LinearSolver
from hyperkernels.solvers.nystrom import NystromSolver

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 2)), Rows.of(RANDOM.normal(size=(20, 2)))
Y = np.sin(X) + 0.1 * RANDOM.normal(size=(60, 2))
KERNEL, NOISE = MetricGaussian(Metric(np.ones(2)), 0.5), 0.1
SAMPLE = Sample(Rows.of(X), Y, RANDOM.uniform(0.5, 2, 60), np.ones(60), np.arange(60) % 3)
RIDGES = row_noise(NOISE, SAMPLE.weights)


def process(rows, x):
    model = GaussianProcessRegressor(ConstantKernel() + RBF(), alpha=RIDGES[rows], optimizer=None)
    means, deviations = model.fit(X[rows], Y[rows]).predict(x, return_std=True)
    return means, deviations[:, 0] ** 2


def test_ridge_and_its_variance_are_scikit_learns_gaussian_process():
    means, variances = process(slice(None), NEW.numbers)
    assert_allclose(fit_ridge(KERNEL, SAMPLE, NOISE).function(NEW), means)
    assert_allclose(Variance(KERNEL, SAMPLE.rows, RIDGES)(NEW), variances)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 4])
def test_held_out_means_and_variances_are_those_of_refits(groups):
    sample, folds = replace(SAMPLE, groups=groups), np.arange(60) if groups is None else groups % 5
    means = fit_ridge(KERNEL, sample, NOISE).held_out
    variances = held_out_variances(Variance(KERNEL, sample.rows, RIDGES), sample)
    for row in range(0, 60, 7):
        mean, variance = process(folds != folds[row], X[[row]])
        assert_allclose([*means[row], variances[row]], [*mean[0], *variance])


def test_with_every_row_a_landmark_the_fit_is_exact():
    machine, exact = Machine(KERNEL, GAUSSIAN, NOISE), fit_ridge(KERNEL, SAMPLE, NOISE)
    fit = NystromSolver(SAMPLE.rows).fit(machine, Source(SAMPLE), Holdout.of(SAMPLE))
    assert_allclose(fit.function(NEW), exact.function(NEW), atol=1e-3)
    assert_allclose(fit.held_out, exact.held_out, atol=1e-3)


def test_n_grams_are_ridge_regression_and_validation_rows_are_left_out():
    random = np.random.default_rng(0)
    texts = list(map(" ".join, random.choice(["oak", "pine", "steel", "red", "old"], (40, 6))))
    table = pd.DataFrame({"text": texts, "size": random.random(40), "shop": list("ab") * 20})
    weights = random.uniform(1, 2, 40)
    sample = prepare(table, random.normal(size=(40, 2)), weights, task="regression").as_sample()
    rows, asked = sample.rows, np.array([3, 7])
    solver = LinearSolver((0,), ridges=(2.0,), tolerance=1e-8, max_steps=200)
    fit = solver.fit(Machine(None, GAUSSIAN, 1.0), Source(sample), Holdout(asked))

    others = np.column_stack([np.ones(40), rows.numbers, rows.ranks, rows.codes == [0, 1]])
    gram = others @ others.T + (rows.texts[0].matrix() @ rows.texts[0].matrix().T).toarray()

    def exact(weights):
        return (
            KernelRidge(2.0, kernel="precomputed").fit(gram, sample.targets, weights).predict(gram)
        )

    assert_allclose(fit.function(rows), exact(sample.weights), atol=1e-5)
    kept = sample.weights * ~np.isin(np.arange(40), asked)
    assert_allclose(fit.held_out, exact(kept)[asked], atol=1e-5)
