import numpy as np
import pytest

from hyperkernels import HyperkernelRegressor
from hyperkernels.estimators.default.preparation import prepare_fit
from hyperkernels.tasks.regression import transform_choice

X = np.random.default_rng(0).normal(size=(400, 2))
NOISE = np.random.default_rng(1).normal(size=400)


@pytest.mark.parametrize(
    ("y", "expected"),
    [(X[:, 0] + 0.3 * NOISE, "none"), (np.exp(1.5 * X[:, 0] + 0.3 * NOISE), "log")],
    ids=["added noise", "multiplied noise"],
)
def test_the_scale_on_which_the_noise_is_even_is_chosen(y, expected):
    assert HyperkernelRegressor().fit(X, y).target_transform_ == expected


@pytest.mark.parametrize(("zeros", "expected"), [(0.4, "log"), (0.6, "sqrt")])
def test_mostly_zeros_get_no_logarithm(zeros, expected):
    y = np.exp(2 * X[:, 0] + 0.3 * NOISE) * (X[:, 0] > np.quantile(X[:, 0], zeros))
    assert HyperkernelRegressor().fit(X, y).target_transform_ == expected


def test_a_long_table_gets_a_logarithm_that_its_blocks_alone_would_not(monkeypatch):
    block = prepare_fit(HyperkernelRegressor(), X, NOISE, task="regression").training.as_sample()
    trial = np.array([[[0, 0.5, 0.64]], [[1, 0.95, 1.05]]])
    monkeypatch.setattr(transform_choice, "_trial", lambda block, learned: trial)
    assert transform_choice.choose_powers([block], None, held=1.0) == [0.5]
    assert transform_choice.choose_powers([block], None, held=0.1) == [0.0]
