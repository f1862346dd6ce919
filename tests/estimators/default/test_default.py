"""What the default regressor and classifier learn, and how sure they say they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
)


@parametrize_with_checks([HyperkernelClassifier(), HyperkernelRegressor(), HyperkernelDetector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_tools():
    x, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), HyperkernelClassifier())
    grid = {"hyperkernelclassifier__class_weight": [{0: 1, 1: 0, 2: 1}, None]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(x, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.93
    assert cross_val_score(HyperkernelRegressor(), *make_friedman1(200, random_state=0)).min() > 0.9


def test_three_relevant_columns_are_found_among_two_thousand_and_noise_is_not_fitted():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(600, 2000)), random.normal(size=600)
    for y, least in ((x[:, :3].sum(axis=1) + 0.1 * noise, 0.8), (noise, -0.05)):
        assert HyperkernelRegressor().fit(x[:100], y[:100]).score(x[100:], y[100:]) >= least


@pytest.mark.parametrize("classifies", [False, True])
def test_five_relevant_columns_among_fifty_get_the_highest_importances(classifies):
    x, y = make_friedman1(400, 50, noise=1, random_state=0)
    model = HyperkernelClassifier() if classifies else HyperkernelRegressor()
    importances = model.fit(x, y > np.median(y) if classifies else y).feature_importances_
    assert set(np.argsort(importances)[-5:]) == set(range(5))
    assert importances.sum() == pytest.approx(1)


def uneven_noise(n, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (n, 2))
    return x, np.sin(3 * x[:, 0]) + np.where(x[:, 1] > 0, 0.4, 0.1) * random.normal(size=n)


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor().fit(*uneven_noise(500, 0))


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_what_they_claim_in_quiet_and_noisy_places(regressor, coverage):
    x, y = uneven_noise(4000, 1)
    lower, upper = regressor.predict_interval(x, coverage).T
    for place in (x[:, 1] < -0.2, x[:, 1] > 0.2):
        assert ((lower <= y) & (y <= upper))[place].mean() == pytest.approx(coverage, abs=0.08)


def test_deviations_follow_the_noise_and_grow_far_from_the_data(regressor):
    x, _ = uneven_noise(1000, 1)
    deviations = regressor.predict(x, return_std=True)[1]
    assert deviations[x[:, 1] < -0.2].mean() == pytest.approx(0.1, rel=0.3)
    assert deviations[x[:, 1] > 0.2].mean() == pytest.approx(0.4, rel=0.3)
    assert regressor.predict([[4, -0.5]], return_std=True)[1] > 0.5


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9"])
def test_coverage_must_be_a_share(regressor, coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        regressor.predict_interval([[0, 0]], coverage)


def test_several_targets_share_a_kernel_and_keep_their_units():
    x, y = uneven_noise(100, 0)
    model = HyperkernelRegressor().fit(x, np.column_stack([y, 1000 * y + 5]))
    means, bounds = model.predict(x), model.predict_interval(x)
    assert bounds.shape == (100, 2, 2)
    assert_allclose(means[:, 1], 1000 * means[:, 0] + 5, atol=1e-3)
    assert_allclose(bounds[:, 1], 1000 * bounds[:, 0] + 5, atol=1e-3)


def test_probabilities_are_near_those_that_drew_the_labels():
    random = np.random.default_rng(0)
    x = random.normal(size=(2500, 3))
    truth = expit(2 * x[:, 0] - x[:, 1] ** 2)
    model = HyperkernelClassifier().fit(x[:500], random.random(500) < truth[:500])
    assert np.abs(model.predict_proba(x[500:])[:, 1] - truth[500:]).mean() < 0.065
    assert sum(model.blend_.values()) == pytest.approx(1)


def test_the_candidates_are_tried_on_part_of_a_longer_table_and_refitted():
    x = np.random.default_rng(0).normal(size=(2600, 2))
    rings = np.digitize(np.hypot(*x.T), [0.9, 1.5])
    assert HyperkernelClassifier().fit(x[:1600], rings[:1600]).score(x[1600:], rings[1600:]) > 0.97


def test_similar_rows_are_the_nearest_under_the_kernel(regressor):
    x, new = uneven_noise(500, 0)[0], uneven_noise(7, 1)[0]
    kernel = regressor.kernel_
    squares = np.diag(kernel(new))[:, None] + np.diag(kernel(x)) - 2 * kernel(new, x)
    positions, distances = regressor.similar_rows(pd.DataFrame(new), count=3)
    assert_array_equal(positions, np.argsort(squares)[:, :3])
    assert_allclose(distances**2, np.sort(squares)[:, :3], atol=1e-9)


def test_a_log_normal_target_is_fitted_and_covered():
    random = np.random.default_rng(1)
    x = random.normal(size=(1300, 4))
    y = np.exp(2 * x[:, 0] + 0.3 * random.normal(size=1300))
    model = HyperkernelRegressor().fit(x[:300], y[:300])
    lower, upper = model.predict_interval(x[300:]).T
    assert model.score(x[300:], y[300:]) > 0.75
    assert np.mean((lower < y[300:]) & (y[300:] < upper)) == pytest.approx(0.9, abs=0.04)


def test_a_transformed_targets_interval_does_not_vanish_far_below_the_data():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, (200, 1))
    model = HyperkernelRegressor().fit(x, np.exp(-0.3 * x[:, 0] + 0.1 * random.normal(size=200)))
    edge, far = np.diff(model.predict_interval([[10], [30]]))
    assert far > edge
    assert np.diff(model.predict([[10], [30]], return_std=True)[1]) > 0


@pytest.mark.parametrize("marked_by", ["level", "number"])
def test_a_rare_group_with_huge_targets_is_learned_and_not_taken_for_typing_errors(marked_by):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=900), "tier": random.choice(["a", "b"], 900)})
    table.loc[:5, "tier" if marked_by == "level" else "x"] = "vip" if marked_by == "level" else 6.0
    table["other"], rare = random.normal(size=900), np.arange(900) < 6
    model = HyperkernelRegressor().fit(table, table["other"] + 100 * rare)
    assert model.predict(table[:1].assign(other=0.0))[0] == pytest.approx(100, abs=10)


def test_scattered_codes_for_missing_are_left_out_together():
    x, y = uneven_noise(900, 0)
    with pytest.warns(UserWarning, match="code for missing.*99999 in row 0 and 5 more"):
        model = HyperkernelRegressor().fit(x, np.where(np.arange(900) < 6, 99999, y))
    assert model.score(x, y) > 0.8
