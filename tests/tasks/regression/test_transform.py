import numpy as np
import pytest
from numpy.testing import assert_allclose

from hyperkernels.legacy.symmetric_regression import gaussian_deviation
from hyperkernels.tasks.regression.transform_choice import fit_transform

Y = np.random.default_rng(0).lognormal(size=200)
powers = pytest.mark.parametrize("power", [1.0, 0.5, 0.0])


@powers
def test_a_transform_standardises_and_can_be_undone(power):
    transform = fit_transform(Y, np.ones(200), power)
    assert_allclose([transform(Y).mean(), transform(Y).std()], [0, 1], atol=1e-12)
    assert_allclose(transform.inverse(transform(Y)), Y)


@powers
def test_mean_and_deviation_are_those_of_simulated_targets(power):
    transform = fit_transform(Y, np.ones(200), power)
    drawn = transform.inverse(np.random.default_rng(1).normal(0.2, 0.4, 200_000))
    t, spread = np.array([0.2]), np.array([0.4])
    assert transform.mean(t, spread)[0] == pytest.approx(drawn.mean(), rel=0.01)
    assert gaussian_deviation(transform, t, spread)[0] == pytest.approx(drawn.std(), rel=0.01)
