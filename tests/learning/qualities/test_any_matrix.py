import numpy as np
import pytest
from sklearn.metrics.pairwise import sigmoid_kernel

from hyperkernels import InputError, KernelLearner
from hyperkernels.families import Explicit, Harmonic
from hyperkernels.kernels import Gaussian, OnColumns
from hyperkernels.quality import CSVM, Alignment, InverseAlignment, RegularisedRisk
from hyperkernels.svm import HyperSVC

SIGNS = np.array([1, -1, 1, 1])
X = np.random.default_rng(0).normal(size=(40, 3))


def test_value_takes_any_array_and_leaves_it_alone():
    ideal = np.asfortranarray(np.outer(SIGNS, SIGNS))
    assert Alignment(SIGNS).value(ideal) == pytest.approx(0)
    assert InverseAlignment(SIGNS, ridge=1).value(ideal) == pytest.approx(4 / 5 / 2)
    assert (ideal == np.outer(SIGNS, SIGNS)).all()


def test_a_risk_refuses_a_matrix_of_other_rows_and_unsigned_labels():
    with pytest.raises(InputError, match="has 5 rows, and the targets 4"):
        RegularisedRisk.of_classes(CSVM(), SIGNS).value(np.eye(5))
    with pytest.raises(InputError, match="of ±1"):
        RegularisedRisk.of_targets(CSVM(), SIGNS > 0)


def test_an_indefinite_base_function_is_refused():
    with pytest.raises(InputError, match="base of Harmonic is not"):
        HyperSVC(hyperkernel=Harmonic(base=sigmoid_kernel), expansion="series").fit(X, X[:, 0] > 0)


def test_listed_kernels_are_warned_of_columns_that_move():
    learner = KernelLearner(hyperkernel=Explicit([OnColumns(Gaussian(), [1])]))
    with pytest.warns(UserWarning, match="positions differ"):
        learner.fit(np.c_[np.ones(40), X], X[:, 0])
