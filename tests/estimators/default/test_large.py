"""The large path, which a small `memory_limit` brings on at a few thousand rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, load
from hyperkernels.data.holdout import Holdout
from hyperkernels.encoding.training import prepare
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.solvers import local_experts as experts
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.tables.table import Table
from hyperkernels.tasks.stacked_fit import fit_in_parts
from hyperkernels.tasks.stacking import NumberStacker

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-1, 1, (2500, 3)), RANDOM.uniform(-1, 1, (2000, 3))
SMALL = "4MB"


def waves(x):
    return np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1])


def classes(x):
    return np.where(np.hypot(x[:, 0], x[:, 1]) < 0.15, "rare", np.where(waves(x) > 0, "up", "down"))


Y = waves(X) + 0.1 * RANDOM.normal(size=2500)


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor(memory_limit=SMALL, n_jobs=2).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return HyperkernelClassifier(memory_limit=SMALL, n_jobs=2).fit(X, classes(X))


def test_the_large_regression_is_about_as_good_as_the_exact_one(regressor):
    exact = HyperkernelRegressor().fit(X, Y)
    errors = [np.std(model.predict(NEW) - waves(NEW)) for model in (regressor, exact)]
    assert errors[0] != errors[1]
    assert errors[0] < 1.15 * errors[1]


def test_intervals_and_importances(regressor):
    observed = waves(NEW) + 0.1 * np.random.default_rng(1).normal(size=2000)
    lower, upper = regressor.predict_interval(NEW, 0.9).T
    assert np.mean((lower < observed) & (observed < upper)) == pytest.approx(0.9, abs=0.04)
    assert regressor.feature_importances_[2] < 0.02


def test_probabilities_are_calibrated_and_a_rare_class_is_found(classifier):
    assert all(name.endswith(("experts", "landmarks", "embedding")) for name in classifier.blend_)
    accuracy = classifier.score(NEW, truth := classes(NEW))
    assert accuracy > 0.94
    assert classifier.predict_proba(NEW).max(axis=1).mean() == pytest.approx(accuracy, abs=0.015)
    assert np.mean(classifier.predict(NEW[truth == "rare"]) == "rare") > 0.8


def test_weights_count():
    weights = np.where(np.arange(2500) % 2, 9.0, 1.0)
    model = HyperkernelRegressor(memory_limit=SMALL).fit(X, X[:, 0] + (weights > 1), weights)
    assert np.mean(model.predict(NEW) - NEW[:, 0]) == pytest.approx(0.9, abs=0.05)


def test_saved_models_answer_the_same_in_any_batch(regressor, classifier, tmp_path):
    for model, method in ((regressor, "predict_interval"), (classifier, "predict_proba")):
        model.save(tmp_path / "model.npz")
        loaded, expected = (
            getattr(load(tmp_path / "model.npz"), method),
            getattr(model, method)(NEW),
        )
        assert_array_equal(loaded(NEW), expected)
        assert_allclose(loaded(NEW[7:8]), expected[7:8], atol=1e-7)


@pytest.mark.parametrize(("n_rows", "fewer"), [(200_000, True), (199_999, False)])
def test_a_very_long_smooth_table_keeps_fewer_landmarks(n_rows, fewer):
    x = np.random.default_rng(0).uniform(-2, 2, (n_rows, 6))
    y = x[:, 0] / 4 + np.random.default_rng(1).normal(size=n_rows)
    training = prepare(Table.of(x), y, None, task="regression")
    metric = Metric(np.repeat([0.08, 0], 6))
    machine = Machine(MetricGaussian(metric, 1.0), GAUSSIAN, 1.0)
    budget = Budget(32_000_000, np.random.default_rng(0), most_expert_rows=250)
    fit = fit_in_parts(training, machine, lambda s: s, NumberStacker, metric, budget)
    smooth = fit.function.machines[list(fit.shares).index("landmarks")]
    assert (len(smooth.centres) <= 300) == fewer
    truth = x[training.origin[:2000], 0] / 4
    assert np.std(fit.function(training.rows[:2000])[:, 0] - truth) < 0.06


@pytest.mark.parametrize(
    ("expert_rows", "noise", "taken"),
    [(40, 2.0, True), (40, 0.0, False), (80, 2.0, False)],
    ids=["as good", "worse", "too few experts to try"],
)
def test_experts_have_less_padding_only_where_it_is_as_good(expert_rows, noise, taken):
    budget = Budget(4_000_000, np.random.default_rng(0), most_expert_rows=expert_rows)
    y = waves(5 * X) + noise / 3 * np.random.default_rng(1).normal(size=2500)
    training = prepare(Table.of(X[:, :2]), y, None, task="regression")
    metric = Metric(np.array([50.0, 50.0, 0, 0]))
    machine = Machine(MetricGaussian(metric, 1.0), GAUSSIAN, 1e-3 + noise**2 / 9)
    fit = fit_in_parts(training, machine, lambda s: s, NumberStacker, metric, budget)
    local = fit.function.machines[list(fit.shares).index("local experts")]
    share = 0.6 if taken else 1
    assert {len(each.members) for each in local.experts} == {int(share * budget.expert_rows)}


@pytest.mark.parametrize("asked", [[], [5], [7, 8, 1300, 2499]])
def test_an_experts_answer_for_a_validation_row_is_that_of_a_fit_without_it(asked):
    sample = prepare(Table.of(X), Y, None, task="regression").as_sample()
    metric = Metric(np.array([4.0, 4.0, 0, 0, 0, 0]))
    machine = Machine(MetricGaussian(metric, 1.0), GAUSSIAN, 0.1)
    regions = experts.Regions.of(sample, metric, Budget(4_000_000, np.random.default_rng(0)))
    holdout = Holdout(np.array(asked, np.intp))
    fit = experts.LocalSolver(regions, ExactSolver()).fit(machine, Source(sample), holdout)
    local, answers = fit.function, fit.held_out
    assert answers.shape == (len(asked), 1)
    for row, answer in zip(asked, answers, strict=True):
        (leaf,) = local.tree.leaves(sample.rows[[row]])
        others = sample[np.setdiff1d(local.experts[leaf].members, row)]
        gram = machine.kernel(others.rows) + (0.1 + NOISE_FLOOR) * np.eye(len(others))
        direct = machine.kernel(sample.rows[[row]], others.rows) @ np.linalg.solve(
            gram, others.targets
        )
        assert answer == pytest.approx(direct[0], abs=1e-8)


@pytest.mark.parametrize(
    ("n_rows", "noise", "count"),
    [
        (10_000, 1.0, 400),
        (10_000, 5.0, 400),
        (10_000, 0.25, 800),
        (10_000, 0.0, 1000),
        (10**6, 1.0, 1000),
    ],
)
def test_landmarks_grow_with_the_rows_over_the_noise_up_to_a_limit(n_rows, noise, count):
    assert Budget(2 * 10**9, RANDOM).landmarks(n_rows, noise) == count
