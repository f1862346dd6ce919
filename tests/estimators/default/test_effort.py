"""The three budgets of time of the default classifier and regressor."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, load
from hyperkernels.cli import main
from hyperkernels.solvers.effort import EFFORTS
from hyperkernels.tasks import embedding

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

NOISE = 0.2


@cache
def waves(n_rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, 4))
    return x, np.sin(2 * x[:, 0]) * x[:, 1] + random.normal(0, NOISE, n_rows)


def ratings(n_rows):
    """Only an embedding finds how the levels are alike."""
    random = np.random.default_rng(0)
    user, item = random.integers(50, size=(2, n_rows))
    tastes, traits = random.normal(size=(2, 50))
    x = pd.DataFrame({"user": user, "item": item}).map("no. {}".format)
    x["hour"] = random.normal(size=n_rows)
    return x, tastes[user] * traits[item] + x["hour"] + random.normal(0, NOISE, n_rows)


@pytest.mark.parametrize("estimator", [HyperkernelRegressor, HyperkernelClassifier])
def test_a_table_of_1000_rows_gets_the_same_model_at_every_effort(estimator):
    x, y = waves(1000)
    y = y if estimator is HyperkernelRegressor else y > 0
    first, *others = (estimator(effort=each).fit(x, y).kernel_(x[:5]) for each in EFFORTS)
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_a_regression_comes_near_the_noise_and_its_intervals_hold(effort):
    model, (new, truth) = HyperkernelRegressor(effort=effort).fit(*waves(3200)), waves(3000, 1)
    low, high = model.predict_interval(new).T
    assert rmse(truth, model.predict(new)) < 1.1 * NOISE
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_a_classifier_comes_near_the_true_probabilities(effort):
    (x, y), (new, truth) = waves(1600), waves(3000, 1)
    model = HyperkernelClassifier(effort=effort).fit(x, y > 0)
    chances = norm.cdf(np.sin(2 * new[:, 0]) * new[:, 1] / NOISE)
    assert log_loss(truth > 0, model.predict_proba(new)) < log_loss(truth > 0, chances) + 0.04


@pytest.mark.parametrize(
    ("effort", "n_rows", "n_folds"), [("fast", 4995, 2), ("fast", 5000, 1), ("best", 1500, 5)]
)
def test_embeddings_are_trained_without_a_second_fold_if_the_first_is_short_or_effort_allows(
    effort, n_rows, n_folds
):
    with patch.object(embedding, "_best_share", wraps=embedding._best_share) as judged:
        HyperkernelRegressor(effort=effort).fit(*ratings(n_rows))
    assert judged.call_count == n_folds


def test_a_table_of_a_hundred_columns_learns_from_all_its_rows_at_the_best_effort():
    """More steps cost more, which must not be taken for a table too wide to afford any."""
    x = np.random.default_rng(0).normal(size=(1500, 100))
    model = HyperkernelRegressor(effort="best").fit(x, x[:, 0] * x[:, 1] + 0.3 * x[::-1, 2])
    assert model.model_.kernel.more


def test_the_command_fits_the_model_of_that_effort(tmp_path):
    x, y = waves(1600)
    table = pd.DataFrame(x, columns=list("abcd")).assign(y=y).round(4)
    table.to_csv(tmp_path / "rows.csv", index=False)
    arguments = [
        "fit",
        tmp_path / "rows.csv",
        "-t",
        "y",
        "--effort",
        "fast",
        "-o",
        tmp_path / "m.npz",
    ]
    assert main(list(map(str, arguments))) == 0
    saved, y = load(tmp_path / "m.npz"), table.pop("y")
    fast, usual = (HyperkernelRegressor(effort=e).fit(table, y) for e in ("fast", "default"))
    assert saved.effort == "fast"
    assert_allclose(saved.predict(table), fast.predict(table), atol=1e-6)
    assert np.abs(usual.predict(table) - fast.predict(table)).max() > 1e-3


@pytest.mark.parametrize("effort", ["quick", None, 2])
def test_an_unknown_effort_is_refused_with_the_choices(effort):
    with pytest.raises(InputError, match=r"fast.*default.*best"):
        HyperkernelRegressor(effort=effort).fit(*waves(20))
