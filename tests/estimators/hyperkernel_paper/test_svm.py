"""The paper's machines as scikit-learn estimators."""

import _thread
import pickle
import threading
import warnings

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.utils.estimator_checks import check_estimator

from hyperkernels import InputError, load
from hyperkernels.families import Explicit, Harmonic, Hyperkernel, PowerSeries, TranslationInvariant
from hyperkernels.kernels import Gaussian, OnColumns, Polynomial
from hyperkernels.papers.hyperkernel.machines import quadratic
from hyperkernels.svm import HyperLagrangianSVC, HyperNuSVC, HyperNuSVR, HyperOneClassSVM, HyperSVC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MACHINES = [HyperSVC, HyperNuSVC, HyperLagrangianSVC, HyperNuSVR, HyperOneClassSVM]
X, Y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(size=X.shape) / 10
TRAIN, TEST = slice(0, None, 2), slice(1, None, 2)
both_expansions = pytest.mark.parametrize("expansion", ["pivots", "series"])


def outputs(model, x=X):
    return getattr(model, "decision_function", model.predict)(x)


@both_expansions
@pytest.mark.parametrize("kind", MACHINES)
def test_scikit_learns_checks(kind, expansion):
    # Some checks fit random labels, on which the ν-SVM rightly warns.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        results = check_estimator(kind(expansion=expansion))
    assert {result["status"] for result in results} == {"passed"}


@both_expansions
@pytest.mark.parametrize(
    ("ours", "theirs", "scale"),
    [
        (HyperSVC(C=10), svm.SVC(C=10), 1),
        (HyperNuSVC(nu=0.5), svm.NuSVC(nu=0.5), 1),
        (HyperNuSVR(C=10), svm.NuSVR(C=10, nu=0.3), 1),
        (HyperOneClassSVM(), svm.OneClassSVM(nu=0.1), 0.1 * 75),
    ],
)
def test_libsvm_on_the_learned_kernel_predicts_the_same(ours, theirs, scale, expansion):
    ours = clone(ours).set_params(expansion=expansion).fit(X[TRAIN], Y[TRAIN])
    theirs = clone(theirs).set_params(kernel=ours.kernel_, tol=1e-12).fit(X[TRAIN], Y[TRAIN])
    np.testing.assert_allclose(scale * outputs(ours, X[TEST]), outputs(theirs, X[TEST]), atol=1e-3)


@both_expansions
@pytest.mark.parametrize("kind", MACHINES[:3])
def test_three_classes_are_learned(kind, expansion):
    labels = np.array(["setosa", "versicolor", "virginica"])[Y]
    model = kind(expansion=expansion).fit(X[TRAIN], labels[TRAIN])
    assert model.score(X[TEST], labels[TEST]) > 0.9
    assert 0 <= model.gap_ <= 1e-6 * abs(model.objective_)


@both_expansions
def test_regression_follows_the_units_of_columns_and_target(expansion):
    x, y = make_friedman1(100, 5, random_state=0)
    units = np.array([1e-6, 1, 1e3, 1e9, 1])
    plain = HyperNuSVR(expansion=expansion).fit(x[TRAIN], y[TRAIN])
    scaled = HyperNuSVR(expansion=expansion).fit(x[TRAIN] * units, 1e6 * y[TRAIN] + 1e9)
    assert plain.score(x[TEST], y[TEST]) > 0.5
    np.testing.assert_allclose((scaled.predict(x * units) - 1e9) / 1e6, plain.predict(x), atol=1e-3)


def test_the_pivots_sum_to_the_targets_deviation_unless_one_is_mistyped():
    y = X[:, 2] ** 3
    assert HyperNuSVR().fit(X, y).kernel_.weights.sum() == pytest.approx(y.std())
    mistyped = y * np.where(np.arange(len(y)) == 70, 1000, 1)
    assert HyperNuSVR().fit(X, mistyped).kernel_.weights.sum() == pytest.approx(y.std(), rel=0.1)


@both_expansions
def test_a_constant_target_is_predicted(expansion):
    model = HyperNuSVR(expansion=expansion).fit(X, np.full(len(X), 7.31))
    np.testing.assert_allclose(model.predict(X + 1), 7.31)


@both_expansions
@pytest.mark.parametrize("kind", MACHINES)
def test_rows_that_are_all_alike_give_finite_outputs(kind, expansion):
    model = kind(expansion=expansion).fit(np.ones((10, 4)), np.arange(10) % 2)
    assert np.isfinite(outputs(model)).all()


@both_expansions
def test_at_most_nu_of_the_training_rows_are_novel(expansion):
    model = HyperOneClassSVM(nu=0.2, expansion=expansion).fit(X)
    assert 0.1 < np.mean(model.predict(X) == -1) <= 0.2
    assert (model.predict(X + 20) == -1).all()


def test_the_informative_precomputed_view_gets_the_weight():
    noise = np.random.default_rng(0).normal(size=X.shape)
    views, items = Explicit([Gaussian(3)(noise), Gaussian(3)(X)]), np.arange(len(X))[:, None]
    model = HyperSVC(hyperkernel=views, expansion="series").fit(items[TRAIN], Y[TRAIN])
    assert model.kernel_.weights[1] > 2 * model.kernel_.weights[0]
    assert model.score(items[TEST], Y[TEST]) > 0.9


class OwnHarmonic(Hyperkernel):
    def describe(self, x, y):
        return Gaussian()(x, y)[None]

    def __call__(self, a, b):
        return 0.4 / (1 - 0.6 * a[0] * b[0])


def test_a_users_own_hyperkernel_needs_two_methods():
    own = HyperSVC(hyperkernel=OwnHarmonic()).fit(X, Y)
    ours = HyperSVC(hyperkernel=Harmonic(base=Gaussian())).fit(X, Y)
    assert own.objective_ == pytest.approx(ours.objective_)
    with pytest.raises(InputError, match="OwnHarmonic defines no series"):
        HyperSVC(hyperkernel=OwnHarmonic(), expansion="series").fit(X, Y)


@both_expansions
@pytest.mark.parametrize(
    "model",
    [
        HyperSVC(),
        HyperNuSVC(hyperkernel=Harmonic()),
        HyperLagrangianSVC(hyperkernel=PowerSeries("arctanh")),
        HyperNuSVR(hyperkernel=TranslationInvariant("cubic_bspline")),
        HyperOneClassSVM(hyperkernel=Explicit([OnColumns(Gaussian(), [0]), Polynomial(2) + 1])),
    ],
)
def test_a_saved_model_predicts_the_same(model, expansion, tmp_path):
    model = clone(model).set_params(expansion=expansion).fit(X[TRAIN], Y[TRAIN])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    np.testing.assert_allclose(outputs(loaded), outputs(model), rtol=1e-12, atol=1e-12)
    assert clone(loaded).fit(X[TRAIN], Y[TRAIN]).objective_ == model.objective_


def test_a_model_with_a_users_function_is_pickled_instead(tmp_path):
    model = HyperSVC(hyperkernel=Explicit([laplacian_kernel])).fit(X, Y)
    with pytest.raises(InputError, match="pickle"):
        model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(outputs(pickle.loads(pickle.dumps(model))), outputs(model))


def test_the_number_of_threads_changes_nothing():
    x, y = make_friedman1(250, 5, random_state=0)
    one, two = (HyperNuSVR(expansion="series", n_jobs=n).fit(x, y) for n in (1, 2))
    np.testing.assert_array_equal(one.predict(x), two.predict(x))


def test_too_large_a_nu_is_refused_with_the_largest_usable():
    labels = np.repeat([0, 1, 2], [90, 50, 10])
    with pytest.raises(InputError, match=r"largest usable nu is 0\.2$"):
        HyperNuSVC().fit(X, labels)
    assert HyperNuSVC(nu=0.2).fit(X, labels).score(X, labels) > 0.7


def test_a_solver_that_crawls_stops_and_warns():
    model = HyperSVC(hyperkernel=Explicit([Polynomial(2)]), max_inner_iter=20)
    with pytest.warns(ConvergenceWarning, match="step limit; scale the columns"):
        model.fit(X * 1e3, np.arange(len(X)) % 2)
    assert np.isfinite(model.decision_function(X * 1e3)).all()


def test_an_unfinished_descent_warns_and_its_gap_brackets_the_minimum():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        early = HyperSVC(expansion="series", max_iter=2).fit(X, Y)
    minimum = HyperSVC(expansion="series").fit(X, Y).objective_
    assert early.objective_ - early.gap_ < minimum < early.objective_


@pytest.mark.usefixtures("usual_signals")
def test_ctrl_c_stops_a_solve_and_the_model_can_be_fitted_again(monkeypatch):
    solving, exchange = threading.Event(), quadratic.exchange

    def never_finish(*arguments):
        solving.set()

    model = HyperSVC(max_inner_iter=10**9, n_jobs=2)
    monkeypatch.setattr(quadratic, "exchange", never_finish)
    threading.Thread(target=lambda: solving.wait(60) and _thread.interrupt_main()).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    monkeypatch.setattr(quadratic, "exchange", exchange)
    assert model.fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"nu": 1.5}, "at most 1"),
        ({"lambda_q": -1}, "lambda_q must be"),
        ({"expansion": "taylor"}, "'pivots', 'series'"),
        ({"solver": "mosek"}, "'auto', 'sdp'"),
        ({"hyperkernel": Gaussian()}, "not a hyperkernel"),
        ({"max_terms": 10**6}, "4,096 at most"),
        ({"max_inner_iter": 0.5}, "whole number"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        HyperNuSVR(**options).fit(X, Y)


@pytest.mark.parametrize("kind", MACHINES)
def test_too_many_rows_are_refused(kind):
    with pytest.raises(InputError, match=r"20,000 rows would need 9\.6 GB"):
        kind().fit(np.zeros((20_000, 1)), np.arange(20_000) % 2)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="limit is 64 classes"):
        HyperSVC().fit(X, np.arange(len(X)) // 2)


def test_the_kernel_refuses_rows_of_another_width():
    with pytest.raises(InputError, match="rows of 4 finite numbers"):
        HyperSVC().fit(X, Y).kernel_(X[:, :3])
