import numpy as np
import pytest
from numpy.testing import assert_allclose

from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.tasks.regression.mean_curve import fit_mean_curve

GUESSED = np.random.default_rng(0).uniform(1, 5, 4000)
GRID = np.linspace(1.5, 4.5, 7)


def curve_of(y, n_rows=4000):
    transform = TargetTransform(1.0, 0.0, 1.0, low=0.0)
    return fit_mean_curve(GUESSED[:n_rows], y[:n_rows], np.ones(n_rows), y.mean(), transform)


def test_a_bent_mean_is_recovered_and_goes_on_rising():
    curve = curve_of(np.random.default_rng(1).poisson(GUESSED**2))
    assert_allclose(curve(GRID), GRID**2, rtol=0.08)
    assert (np.diff(curve(np.linspace(0, 50, 500))) > 0).all()
    assert curve(np.zeros(1)) == 0


@pytest.mark.parametrize("n_rows", [30, 4000])
def test_right_guesses_are_left_nearly_alone(n_rows):
    y = GUESSED + np.random.default_rng(1).normal(0, 0.2, 4000)
    assert_allclose(curve_of(y, n_rows)(GRID), GRID, rtol=0.02)


def test_the_whole_tables_mean_counts_although_the_rows_at_hand_are_unlucky():
    random = np.random.default_rng(1)
    y = (random.random(4000) < 0.05) * GUESSED * 40
    y[:200] *= np.arange(200) < 50
    assert y[:200].mean() < 0.6 * y.mean()
    assert curve_of(y, 200)(GUESSED).mean() == pytest.approx(y.mean(), rel=0.1)
