"""`option__name` in `get_params` and `set_params`."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_get_params_invariance

from hyperkernels import InputError, KernelLearner
from hyperkernels.design import DesignedKernelRegressor, ExampleSignals
from hyperkernels.families import ARD, Explicit, Harmonic, TranslationInvariant
from hyperkernels.kernels import Gaussian, Polynomial
from hyperkernels.quality import CSVM, Evidence
from hyperkernels.svm import HyperLagrangianSVC, HyperNuSVC, HyperNuSVR, HyperOneClassSVM, HyperSVC

MACHINES = [HyperSVC, HyperNuSVC, HyperLagrangianSVC, HyperNuSVR, HyperOneClassSVM]
X = np.random.default_rng(0).normal(size=(24, 2))
Y = np.sign(X[:, 0])


@pytest.mark.parametrize("kind", [*MACHINES, KernelLearner])
def test_a_nested_option_fits_as_if_given_directly_and_leaves_the_callers_family(kind):
    family = Harmonic(base=Gaussian())
    nested = kind(hyperkernel=family).set_params(
        hyperkernel__lambda_h=0.3, hyperkernel__base__width=2.0, max_terms=4
    )
    direct = kind(hyperkernel=Harmonic(lambda_h=0.3, base=Gaussian(2.0)), max_terms=4)
    assert_allclose(clone(nested).fit(X, Y).kernel_(X), direct.fit(X, Y).kernel_(X))
    assert nested.get_params()["hyperkernel__base__width"] == 2.0
    assert (family.lambda_h, family.base.width) == (0.6, 1.0)
    check_get_params_invariance(kind.__name__, nested)


@pytest.mark.parametrize("kind", MACHINES)
def test_none_stands_for_ard(kind):
    model = kind().set_params(hyperkernel__lambda_h=0.3)
    assert (type(model.hyperkernel), model.hyperkernel.lambda_h) == (ARD, 0.3)
    assert kind().set_params(hyperkernel__sigma=2).hyperkernel.lambda_h == 0.6
    assert kind(**kind().get_params()).hyperkernel is None


def test_a_grid_search_reaches_a_family_inside_a_pipeline():
    options = {"expansion": "series", "max_terms": 4}
    grid = {"hypernusvr__hyperkernel__sigma": [1e3, 0.1]}
    search = GridSearchCV(make_pipeline(HyperNuSVR(**options)), grid, cv=2).fit(X, X[:, 0])
    direct = [HyperNuSVR(hyperkernel=ARD(sigma=sigma), **options) for sigma in (1e3, 0.1)]
    scores = [cross_val_score(model, X, X[:, 0], cv=2).mean() for model in direct]
    assert_allclose(search.cv_results_["mean_test_score"], scores)
    assert search.best_index_ == 1


def test_machines_and_priors_are_reached_too():
    assert KernelLearner(quality=CSVM()).set_params(quality__C=7).quality == CSVM(C=7)
    model = DesignedKernelRegressor(ExampleSignals(X, tolerance=0.1))
    assert model.set_params(prior__tolerance=0.5).get_params()["prior__tolerance"] == 0.5
    assert KernelLearner(quality=Evidence).get_params()["quality"] is Evidence


def test_a_new_family_is_set_before_its_options():
    model = HyperSVC().set_params(
        hyperkernel__base__degree=4, hyperkernel=Harmonic(base=Polynomial())
    )
    assert model.hyperkernel.base == Polynomial(4)


def test_setting_what_was_got_changes_nothing():
    model = HyperSVC(hyperkernel=(family := Harmonic(base=2 * Gaussian())))
    assert model.set_params(**model.get_params()).hyperkernel is family


def test_default_coefficients_follow_the_number_of_kernels_and_given_ones_stay():
    model = HyperSVC(hyperkernel=TranslationInvariant()).set_params(hyperkernel__scales=[1, 2])
    assert model.hyperkernel.coefficients.tolist() == [0.5, 0.5]
    model.set_params(hyperkernel__scales=[1, 2, 3], hyperkernel__coefficients=[3, 2, 1])
    assert model.set_params(hyperkernel__rates=2).hyperkernel.coefficients.tolist() == [3, 2, 1]
    model = HyperSVC(hyperkernel=Explicit([Gaussian(), Polynomial()]))
    assert model.set_params(hyperkernel__kernels=[Gaussian()]).hyperkernel.coefficients == [1]


def test_a_users_dataclass_is_copied_and_a_users_estimator_sets_its_own():
    @dataclass
    class Plain:
        rate: float = 1.0

    class Tunable(BaseEstimator):
        def __init__(self, rate=1.0):
            self.rate = rate

    for family, afterwards in (Plain(), 1.0), (Tunable(), 2.0):
        model = HyperSVC(hyperkernel=family).set_params(hyperkernel__rate=2.0)
        assert (model.get_params()["hyperkernel__rate"], family.rate) == (2.0, afterwards)


def test_a_bad_value_is_refused_and_nothing_is_set():
    model = HyperSVC(hyperkernel=ARD())
    with pytest.raises(InputError, match="lambda_h must lie below 1"):
        model.set_params(C=5, hyperkernel__lambda_h=1.5)
    assert (model.C, model.hyperkernel.lambda_h) == (None, 0.6)


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (HyperSVC(), "hyperkernel__lamda_h", r"'lamda_h'.*\['lambda_h', 'sigma'\]"),
        (HyperSVC(), "kernel__width", "'kernel' for estimator"),
        (HyperSVC(hyperkernel=Harmonic()), "hyperkernel__base__width", "hyperkernel__base=None"),
        (KernelLearner(), "hyperkernel__lambda_h", "hyperkernel=None"),
        (KernelLearner(), "quality__C", "quality='evidence'"),
    ],
)
def test_an_unknown_name_is_refused(model, name, message):
    with pytest.raises(ValueError, match=f"Invalid parameter.*{message}"):
        model.set_params(**{name: 0.5})
