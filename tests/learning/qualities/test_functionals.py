"""The values of the qualities, against their definitions."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from hyperkernels.model.variance import row_noise
from hyperkernels.quality import Alignment, CentredAlignment, InverseAlignment, LeaveOneOut

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 2)), RNG.normal(size=12) + 1
GRAM, NONE = rbf_kernel(X), np.empty(0)


def test_alignment():
    expected = 1 - Y @ GRAM @ Y / (Y @ Y * np.linalg.norm(GRAM))
    assert Alignment(Y)(GRAM.copy(), NONE).value == pytest.approx(expected)
    assert Alignment(Y)(3 * np.outer(Y, Y), NONE).value == pytest.approx(0)


def test_centred_alignment():
    centring = np.eye(12) - 1 / 12
    expected = Alignment(centring @ Y)(centring @ GRAM @ centring, NONE).value
    assert CentredAlignment(Y)(GRAM + 5, NONE).value == pytest.approx(expected)
    assert CentredAlignment(np.zeros(12))(GRAM.copy(), NONE).value == 1


def test_inverse_alignment_tends_to_the_pseudo_inverse():
    gram, y = X @ X.T, X @ [1.0, 2.0]
    value = InverseAlignment(y, ridge=1e-8)(gram.copy(), NONE).value
    assert value == pytest.approx(y @ np.linalg.pinv(gram) @ y / 2)


def test_leave_one_out_is_the_error_of_refitting():
    weights = np.arange(1.0, 13)
    quality, errors = LeaveOneOut(Y, weights), []
    noises = row_noise(quality.noise(quality.start), weights)
    for i in range(12):
        others = np.arange(12) != i
        ridge = KernelRidge(alpha=1, kernel="rbf").fit(X[others], Y[others], 1 / noises[others])
        errors.append((ridge.predict(X[[i]])[0] - Y[i]) ** 2)
    value = quality(GRAM.copy(), quality.start).value
    assert value == pytest.approx(np.average(errors, weights=weights))


@pytest.mark.parametrize("kind", [Alignment, CentredAlignment, InverseAlignment])
def test_a_weight_is_a_count(kind):
    counts = np.arange(12) % 3 + 1
    repeated = np.repeat(np.arange(12), counts)
    expected = kind(Y[repeated])(GRAM[np.ix_(repeated, repeated)], NONE).value
    assert kind(Y, 1.0 * counts)(GRAM.copy(), NONE).value == pytest.approx(expected)
