"""Ridge, calibration, landmarks and the tree, each against an independent answer."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.predictors.blending import shares_for_numbers
from hyperkernels.predictors.calibration import calibrate
from hyperkernels.predictors.landmarks import Landmarks
from hyperkernels.predictors.ridge import Variance, fit_ridge, row_noise
from hyperkernels.predictors.tree import Neighbourhoods

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 2)), Rows.of(RANDOM.normal(size=(20, 2)))
Y = np.sin(X[:, :1]) + 0.1 * RANDOM.normal(size=(60, 1))
KERNEL, NOISE = MetricGaussian(Metric(np.ones(2)), 0.5), 0.1
SAMPLE = Sample(Rows.of(X), Y, RANDOM.uniform(0.5, 2, 60), np.ones(60), np.arange(60) % 3)


def test_ridge_and_its_variance_are_scikit_learns_gaussian_process():
    ridges = row_noise(NOISE, SAMPLE.weights)
    process = GaussianProcessRegressor(ConstantKernel() + RBF(), alpha=ridges, optimizer=None)
    means, deviations = process.fit(X, Y).predict(NEW.numbers, return_std=True)
    assert_allclose(fit_ridge(KERNEL, SAMPLE, NOISE)[0](NEW)[:, 0], means)
    assert_allclose(Variance(KERNEL, SAMPLE.rows, ridges)(NEW), deviations**2)


def test_leave_one_out_predictions_are_those_of_refits():
    refits = [
        fit_ridge(KERNEL, SAMPLE[np.arange(60) != i], NOISE)[0](SAMPLE.rows[i : i + 1])[0]
        for i in range(50, 60)
    ]
    assert_allclose(fit_ridge(KERNEL, SAMPLE, NOISE, checked=10)[1], refits)


def test_of_several_copies_only_one_is_leave_one_out():
    thrice = replace(SAMPLE, weights=np.full(60, 3.0), copies=np.full(60, 3.0))
    fewer = replace(thrice, weights=np.where(np.arange(60) == 7, 2.0, 3.0))
    refit = fit_ridge(KERNEL, fewer, NOISE)[0](SAMPLE.rows)
    assert fit_ridge(KERNEL, thrice, NOISE)[1][7] == pytest.approx(refit[7], abs=1e-5)


@pytest.mark.parametrize(("slope", "found"), [(2.0, 2.0), (-1.0, 0.0)])
def test_calibration_finds_the_slope_that_drew_the_labels_but_never_a_negative_one(slope, found):
    random = np.random.default_rng(1)
    scores = np.column_stack([np.zeros(20_000), random.normal(size=20_000)])
    labels = (random.random(20_000) < expit(slope * scores[:, 1])).astype(np.intp)
    assert calibrate(scores, labels, np.ones(20_000)).slope == pytest.approx(found, abs=0.1)


def test_with_every_row_a_landmark_the_fit_is_exact_however_the_sums_are_split():
    landmarks = Landmarks(KERNEL, SAMPLE.rows, NOISE)
    first, second = (landmarks.sums(part, lambda same: same) for part in (SAMPLE[:25], SAMPLE[25:]))
    fit, (exact, leave_one_out) = landmarks.fit(first + second), fit_ridge(KERNEL, SAMPLE, NOISE)
    assert_allclose(fit.expansion(NEW), exact(NEW), atol=1e-3)
    assert_allclose(fit.leave_one_out(SAMPLE), leave_one_out, atol=1e-3)


def test_the_tree_is_balanced_and_sends_each_row_to_its_core():
    rows = Rows.of(np.random.default_rng(3).normal(size=(1000, 2)))
    parts = Neighbourhoods.of(KERNEL.metric, rows, core_rows=150, size=300)
    leaves = parts.tree.leaves(rows)
    for leaf, core in enumerate(parts.cores):
        assert len(core) in (142, 143)
        assert_array_equal(np.flatnonzero(leaves == leaf), core)
        assert len({*core, *parts.padding(leaf)}) == 300


def test_stacking_weighs_independent_errors_by_their_precision():
    errors = np.random.default_rng(4).normal(size=(2, 60, 500)) * np.array([1, 2])[:, None, None]
    assert_allclose(shares_for_numbers(Y + errors, SAMPLE)[0], [0.8, 0.2], atol=0.02)
