"""The descent against the paper's six semidefinite programs."""

import sys

import numpy as np
import pytest
from sklearn.base import clone

from hyperkernels import InputError, KernelLearner
from hyperkernels.families import ARD, Explicit, Harmonic
from hyperkernels.kernels import Gaussian, OnColumns
from hyperkernels.svm import HyperLagrangianSVC, HyperNuSVC, HyperNuSVR, HyperOneClassSVM, HyperSVC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 3))
SIGNAL = X[:, 0] + X[:, 1] ** 2 + RNG.normal(size=16) / 3
LABELS = np.median(SIGNAL) < SIGNAL

PROGRAMS = {
    "C-SVM": (HyperSVC(), LABELS),
    "three classes": (HyperSVC(), np.arange(16) % 3),
    "nu-SVM": (HyperNuSVC(), LABELS),
    "Lagrangian": (HyperLagrangianSVC(), LABELS),
    "one-class": (HyperOneClassSVM(nu=0.3), None),
    "nu-regression": (HyperNuSVR(), SIGNAL),
    "inverse alignment": (KernelLearner(quality="inverse_alignment"), LABELS),
}
VIEWS = Explicit([OnColumns(Gaussian(), [column]) for column in range(3)])
# With the defaults, one pivot often takes all the weight. The other settings spread it, and make
# now the machine and now the penalty the larger part of the objective.
SETTINGS = {
    "defaults": {"hyperkernel": ARD(), "expansion": "pivots"},
    "views": {"hyperkernel": VIEWS, "expansion": "pivots", "lambda_q": 0.01},
    "heavy penalty": {"hyperkernel": VIEWS, "expansion": "pivots", "lambda_q": 30},
    "series": {"hyperkernel": Harmonic(), "expansion": "series", "max_terms": 8},
}


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_descent_reaches_the_sdps_optimum(program, settings):
    model, y = PROGRAMS[program]
    descent = clone(model).set_params(**SETTINGS[settings]).fit(X, y)
    oracle = clone(descent).set_params(solver="sdp").fit(X, y)

    assert descent.objective_ == pytest.approx(oracle.objective_, rel=1e-4, abs=0)
    assert 0 <= descent.gap_ <= 1e-4 * abs(descent.objective_)
    gram = descent.kernel_(X)
    np.testing.assert_allclose(oracle.kernel_(X), gram, atol=0.01 * gram.max())


def test_a_problem_too_large_is_refused_before_it_starts():
    with pytest.raises(InputError, match=r"SDP would need about 23\.1 GB.*solver='auto'"):
        HyperSVC(solver="sdp").fit(RNG.normal(size=(200, 2)), np.arange(200) % 2)


@pytest.mark.parametrize("module", ["cvxpy", "clarabel"])
def test_a_missing_extra_gives_the_line_that_installs_it(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r"pip install .*\[sdp\]"):
        HyperSVC(solver="sdp").fit(X, LABELS)


def test_a_quality_that_is_no_sdp_is_refused():
    with pytest.raises(InputError, match="are semidefinite programs"):
        KernelLearner(hyperkernel=ARD(), quality="evidence", solver="sdp").fit(X, LABELS)
