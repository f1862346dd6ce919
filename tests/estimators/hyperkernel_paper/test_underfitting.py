"""A fit with pivots says so if it clearly underfits, and only then."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from hyperkernels import InputWarning
from hyperkernels.families import Explicit
from hyperkernels.kernels import Gaussian
from hyperkernels.svm import HyperLagrangianSVC, HyperNuSVR, HyperSVC

pytestmark = pytest.mark.filterwarnings("error::hyperkernels.InputWarning")

X = np.random.default_rng(0).uniform(-3, 3, (150, 1))
NOISE = np.random.default_rng(1).normal(size=150)
WAVE = np.sin(2 * X[:, 0]) + 0.1 * NOISE


@pytest.mark.parametrize(
    ("kind", "x", "y"),
    [
        (HyperNuSVR, X, WAVE),
        (HyperNuSVR, 1e6 * X, 1e-6 * WAVE + 5),
        (HyperSVC, *make_moons(150, noise=0.1, random_state=0)),
        (HyperLagrangianSVC, X, np.array(list("abc"))[np.floor(X[:, 0]).astype(int) % 3]),
    ],
    ids=["wave", "other units", "moons", "stripes"],
)
def test_the_warning_gives_the_score_and_advice_that_helps(kind, x, y):
    with pytest.warns(InputWarning, match="expansion='series'") as caught:
        score = kind().fit(x, y).score(x, y)
    (warning,) = caught
    assert f"is {score:.2f}" in str(warning.message)
    assert warning.filename == __file__
    assert kind(expansion="series").fit(x, y).score(x, y) > score + 0.1


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X, NOISE),
        (X, X[:, 0] + 2 * NOISE),
        (X, X[:, 0] + 0.02 * WAVE),
        (np.repeat(X[:25], 6, axis=0), np.repeat(NOISE[:25], 6)),
        (np.round(X / 3), np.sort(NOISE)),
        (X[:5], WAVE[:5]),
    ],
    ids=["noise", "noisy line", "nearly exact", "repeated rows", "few values", "few rows"],
)
def test_there_is_no_warning_where_nothing_is_to_be_gained(x, y):
    assert np.isfinite(HyperNuSVR().fit(x, y).objective_)
    assert np.isfinite(HyperSVC().fit(x, y > np.median(y)).objective_)


def test_a_target_that_is_constant_but_for_rounding_gives_no_warning():
    model = HyperNuSVR().fit(X, (7.31 + X[:, 0]) - X[:, 0])
    assert model.predict(X) == pytest.approx(7.31)


def test_the_indices_of_a_precomputed_matrix_are_not_taken_for_positions():
    items, sorted_labels = np.arange(150)[:, None], np.arange(150) < 75
    model = HyperSVC(hyperkernel=Explicit([Gaussian()(X)])).fit(items, sorted_labels)
    assert model.score(items, sorted_labels) < 0.75
