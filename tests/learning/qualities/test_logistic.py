"""The logistic evidence against scikit-learn's Gaussian process classifier."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from hyperkernels import InputError, KernelLearner
from hyperkernels.quality import LogisticEvidence

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 2))
Y = RANDOM.random(80) < expit(3 * np.sin(2 * X[:, 0]))
KERNEL = ConstantKernel(5.0) * RBF([0.7, 2.0])


def peer(x, y):
    fitted = GaussianProcessClassifier(KERNEL, optimizer=None).fit(x, y)
    return fitted.log_marginal_likelihood(KERNEL.theta, eval_gradient=True)


def test_the_value_and_the_gradient_are_scikit_learns():
    gram, slopes = KERNEL(X, eval_gradient=True)
    found, (value, gradient) = LogisticEvidence(Y)(gram, np.empty(0)), peer(X, Y)
    assert found.value == pytest.approx(-value, rel=1e-6)
    assert np.tensordot(found.gram_gradient, slopes) == pytest.approx(-gradient, rel=1e-4)


def test_three_classes_sum_the_evidence_of_their_pairs():
    labels = np.array(list("abc"))[np.digitize(X[:, 0], [-0.4, 0.4])]
    pairs = -sum(peer(X[labels != out], labels[labels != out])[0] for out in "abc")
    assert LogisticEvidence(labels).value(KERNEL(X)) == pytest.approx(pairs, rel=1e-6)


def test_a_weight_is_a_count():
    counts = RANDOM.integers(1, 4, 80)
    repeated = peer(np.repeat(X, counts, axis=0), np.repeat(Y, counts))[0]
    assert LogisticEvidence(Y, counts * 1.0).value(KERNEL(X)) == pytest.approx(-repeated, rel=1e-6)


def test_a_learner_finds_the_column_that_matters_and_refuses_numbers():
    kernel = KernelLearner(quality="logistic_evidence").fit(X, Y).kernel_
    along, across = kernel([[0, 0]], [[1, 0], [0, 1]])[0]
    assert along < across
    with pytest.raises(InputError, match="is for classification"):
        KernelLearner(quality=LogisticEvidence, task="regression").fit(X, X[:, 0])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("size", [5, 7])
def test_a_matrix_of_other_rows_is_refused(n_classes, size):
    with pytest.raises(InputError, match="the targets 6 rows"):
        LogisticEvidence(np.arange(6) % n_classes).value(np.eye(size))


@pytest.mark.parametrize("weights", [[1, 1], [1, 0, 1], [1, np.nan, 1]])
def test_each_row_needs_a_weight(weights):
    with pytest.raises(InputError, match="each of the 3 targets"):
        LogisticEvidence([0, 1, 1], weights)
