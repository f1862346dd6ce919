"""Learning a kernel alone, and using it elsewhere."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelRegressor,
    InputError,
    InputWarning,
    KernelLearner,
    load,
)
from hyperkernels.design import Rectangles, design_kernel
from hyperkernels.families import ARD, Explicit, Harmonic, PowerSeries, TranslationInvariant
from hyperkernels.kernels import Gaussian, OnColumns
from hyperkernels.quality import CSVM, InverseAlignment, NuSVM, NuSVR, OneClassSVM, Quality, Score
from hyperkernels.svm import HyperSVC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(160, 3))
SIGNAL = np.sin(2 * X[:, 1]) + RNG.normal(size=160) / 10
LABELS = np.where(SIGNAL > 0, "high", "low")
TRAIN, TEST = slice(80), slice(80, None)
VIEWS = Explicit([OnColumns(Gaussian(0.7), [column]) for column in range(3)])
QUALITIES = ["evidence", "leave_one_out", "alignment", "centred_alignment", "inverse_alignment"]
QUALITIES += ["risk"]

# The label depends on a category and a number together, and some numbers are missing.
TABLE = pd.DataFrame(
    {"size": 1000 * X[:, 0], "noise": X[:, 2], "colour": RNG.choice(["red", "green", "blue"], 160)}
)
TABLE_LABELS = (TABLE["size"] > 0) ^ (TABLE["colour"] == "red")
TABLE.loc[::9, "noise"] = np.nan
default_and_family = pytest.mark.parametrize("hyperkernel", [None, ARD()])


@pytest.mark.parametrize("options", [{}, {"hyperkernel": Harmonic(), "quality": "alignment"}])
def test_scikit_learns_checks(options):
    assert {result["status"] for result in check_estimator(KernelLearner(**options))} == {"passed"}


@pytest.mark.parametrize(
    ("estimator", "y"), [(HyperkernelClassifier, LABELS), (HyperkernelRegressor, SIGNAL)]
)
def test_with_no_arguments_it_learns_the_default_kernel(estimator, y):
    expected = estimator().fit(X[TRAIN], y[TRAIN]).kernel_(X)
    np.testing.assert_allclose(KernelLearner().fit(X[TRAIN], y[TRAIN]).kernel_(X), expected)


@pytest.mark.parametrize("y", [LABELS, SIGNAL], ids=["labels", "numbers"])
@pytest.mark.parametrize("quality", QUALITIES)
def test_each_quality_turns_the_default_kernel_to_the_column_that_matters(quality, y):
    if quality == "inverse_alignment":  # with less ridge it needs the other columns, to fit noise
        quality = partial(InverseAlignment, ridge=0.3)
    kernel = KernelLearner(quality=quality).fit(X[TRAIN], y[TRAIN]).kernel_
    distances = []
    for step in np.eye(3):
        moved = X[TEST] + step
        squares = kernel.diag(X[TEST]) + kernel.diag(moved) - 2 * kernel(X[TEST], moved).diagonal()
        distances.append(squares.mean())
    assert distances[1] > 3 * max(distances[0], distances[2])


@pytest.mark.parametrize("machine", [CSVM(C=100), NuSVM(), OneClassSVM()])
def test_a_risk_cannot_fall_by_the_default_kernels_growing(machine):
    learner = KernelLearner(quality=machine).fit(TABLE[TRAIN], TABLE_LABELS[TRAIN])
    assert learner.kernel_.diag(TABLE[TRAIN]).mean() == pytest.approx(1)


@pytest.mark.parametrize("y", [LABELS, SIGNAL], ids=["labels", "numbers"])
@pytest.mark.parametrize("quality", QUALITIES)
def test_each_quality_finds_the_column_that_matters(quality, y):
    learner = KernelLearner(hyperkernel=VIEWS, quality=quality).fit(X, y)
    assert learner.weights_.argmax() == 1
    assert learner.gap_ <= 1e-5 * abs(learner.objective_)


@pytest.mark.parametrize("expansion", ["series", "pivots"])
@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("family", [ARD(), Harmonic(), PowerSeries(), TranslationInvariant()])
def test_any_family_converges_with_any_quality(family, quality, expansion):
    learner = KernelLearner(hyperkernel=family, quality=quality, expansion=expansion, max_terms=16)
    learner.fit(X[:40], LABELS[:40])
    assert learner.gap_ <= 1e-4 * abs(learner.objective_)
    assert learner.weights_.min() >= 0
    if expansion == "pivots" or quality in ("alignment", "centred_alignment", "leave_one_out"):
        assert learner.weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_targets_unit_changes_nothing(unit):
    plain, scaled = (KernelLearner(hyperkernel=VIEWS).fit(X, y) for y in (SIGNAL, unit * SIGNAL))
    assert scaled.objective_ == pytest.approx(plain.objective_)


def test_the_risk_on_arrays_as_given_is_the_svms():
    learner = KernelLearner(hyperkernel=ARD(), quality=CSVM(C=3), standardise=False)
    learner.fit(X, LABELS)
    model = HyperSVC(C=3, expansion="series").fit(X, LABELS)
    assert learner.objective_ == pytest.approx(model.objective_)


@default_and_family
def test_the_kernel_serves_an_svc_on_new_raw_rows(hyperkernel):
    learner = KernelLearner(hyperkernel=hyperkernel).fit(TABLE[TRAIN], TABLE_LABELS[TRAIN])
    model = SVC(kernel=learner.kernel_, C=10).fit(TABLE[TRAIN], TABLE_LABELS[TRAIN])
    assert model.score(TABLE[TEST], TABLE_LABELS[TEST]) > 0.85


@default_and_family
def test_the_features_serve_a_pipeline_and_reproduce_the_kernel(hyperkernel):
    model = make_pipeline(KernelLearner(hyperkernel=hyperkernel), LogisticRegression(C=100))
    model.fit(TABLE[TRAIN], TABLE_LABELS[TRAIN])
    assert model.score(TABLE[TEST], TABLE_LABELS[TEST]) > 0.85
    features, gram = model[0].transform(TABLE), model[0].kernel_(TABLE, TABLE[TRAIN])
    np.testing.assert_allclose(features @ features[TRAIN].T, gram, atol=1e-6 * gram.max())
    assert len(model[0].get_feature_names_out()) == features.shape[1] == 80


@default_and_family
def test_the_gram_matrix_serves_kernel_pca_and_spectral_clustering(hyperkernel):
    groups = np.arange(160) % 2
    x = X + np.outer(groups, [8, 0, 0])
    gram = KernelLearner(hyperkernel=hyperkernel).fit(x[TRAIN], groups[TRAIN]).kernel_(x[TEST])
    component = KernelPCA(1, kernel="precomputed").fit_transform(gram)[:, 0]
    clusters = SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(gram)
    assert adjusted_rand_score(groups[TEST], component > 0) > 0.9
    assert adjusted_rand_score(groups[TEST], clusters) > 0.9


def test_an_unseen_level_is_like_no_known_one():
    kernel = KernelLearner(hyperkernel=ARD()).fit(TABLE, TABLE_LABELS).kernel_
    rows = TABLE.iloc[[1] * 4].assign(colour=["mauve", "red", "green", "blue"])
    assert (kernel(rows)[0, 1:] < 0.999 * kernel.diag(rows)[0]).all()


def test_a_long_table_is_learned_from_a_sample():
    learner = KernelLearner(hyperkernel=VIEWS, max_rows=50, n_components=20).fit(X, SIGNAL)
    assert learner.transform(X).shape == (160, 20)
    model = KernelRidge(alpha=0.01, kernel="precomputed").fit(
        learner.kernel_(X[TRAIN]), SIGNAL[TRAIN]
    )
    assert model.score(learner.kernel_(X[TEST], X[TRAIN]), SIGNAL[TEST]) > 0.8


@pytest.mark.parametrize("standardise", [True, False])
@pytest.mark.parametrize("quality", ["risk", "evidence", "alignment"])
def test_a_weight_is_a_count(quality, standardise):
    counts = np.arange(30) % 3
    learner = KernelLearner(hyperkernel=VIEWS, quality=quality, standardise=standardise, tol=1e-12)
    weighted = learner.fit(X[:30], SIGNAL[:30], counts).kernel_(X)
    repeated = learner.fit(X[:30].repeat(counts, axis=0), SIGNAL[:30].repeat(counts)).kernel_(X)
    np.testing.assert_allclose(weighted, repeated, rtol=1e-3, atol=1e-6)


def test_a_users_own_quality_needs_one_method():
    class Match(Quality):
        def __init__(self, targets, weights):
            self.ideal = targets @ targets.T

        def __call__(self, gram, params):
            return Score(-np.vdot(self.ideal, gram), -self.ideal)

    learner = KernelLearner(hyperkernel=VIEWS, quality=Match, standardise=False).fit(X, LABELS)
    y = np.where(LABELS == "low", 1, -1)
    np.testing.assert_allclose(learner.weights_, [y @ view(X) @ y / 3 for view in VIEWS.kernels])


@pytest.mark.parametrize("expansion", ["series", "pivots"])
def test_a_designed_base_is_learned_saved_and_loaded(expansion, tmp_path):
    base, scales = design_kernel(Rectangles()).as_base(), [0.2, 0.5, 1.5]
    family = TranslationInvariant(base, scales=scales, rates=1)
    learner = KernelLearner(hyperkernel=family, expansion=expansion).fit(X[TRAIN], LABELS[TRAIN])
    learner.save(tmp_path / "learner.npz")
    loaded = load(tmp_path / "learner.npz")
    np.testing.assert_array_equal(loaded.kernel_(X), learner.kernel_(X))

    gram = learner.set_params(standardise=False).fit(X[TRAIN], LABELS[TRAIN]).kernel_(X[TEST])
    differences = X[TEST, None] - X[TEST]
    terms = [np.prod(base(scale * differences) / base(0), axis=2).ravel() for scale in scales]
    assert nnls(np.transpose(terms), gram.ravel())[1] < 1e-9 * np.linalg.norm(gram)


def test_a_quality_can_be_given_with_its_options():
    learner = KernelLearner(hyperkernel=VIEWS, quality=partial(InverseAlignment, ridge=2.0))
    gram, y = learner.fit(X, LABELS).kernel_(X), np.where(LABELS == "low", 1, -1)
    size = 3 * learner.weights_ @ learner.weights_
    expected = y @ np.linalg.solve(gram + 2 * np.eye(160), y) / 2 + size / 2
    assert learner.objective_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "x", "y"),
    [
        ({}, TABLE, TABLE_LABELS),
        ({"quality": NuSVR()}, TABLE, np.column_stack([SIGNAL, X[:, 0]])),
        ({"hyperkernel": ARD(), "quality": OneClassSVM(), "standardise": False}, X, None),
        ({"hyperkernel": Explicit([Gaussian()(X)]), "standardise": False}, np.c_[:160], SIGNAL),
    ],
)
def test_a_saved_learner_gives_the_same_features(options, x, y, tmp_path):
    learner = KernelLearner(n_components=30, **options).fit(x, y)
    expected = learner.transform(x)
    learner.save(tmp_path / "learner.npz")
    loaded = load(tmp_path / "learner.npz")
    np.testing.assert_allclose(loaded.transform(x), expected)
    np.testing.assert_allclose(loaded.kernel_(x), learner.kernel_(x))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"quality": "accuracy"}, LABELS, "centred_alignment"),
        ({"quality": CSVM}, LABELS, r"such as CSVM\(C=10\)"),
        ({"quality": NuSVM(nu=0.9)}, np.arange(160) < 16, r"largest usable nu is 0\.2$"),
        ({"quality": "alignment"}, np.ones(160, bool), "one class"),
        ({"task": "ranking"}, LABELS, "'regression', 'classification'"),
        ({"quality": "risk", "solver": "sdp"}, LABELS, "solver is an option of a family"),
        ({"standardise": False}, LABELS, "standardise is an option of a family"),
        ({"lambda_q": 0}, LABELS, "lambda_q must be"),
        ({"n_components": 0}, LABELS, "whole number"),
        ({"hyperkernel": Explicit([np.eye(160)])}, LABELS, "standardise=False"),
    ],
)
def test_a_mistake_is_named(options, y, message):
    with pytest.raises(InputError, match=message):
        KernelLearner(**options).fit(X, y)


def test_listed_kernels_on_columns_that_have_moved_give_a_warning():
    x = np.random.default_rng(0).normal(size=(20, 2))
    table = pd.DataFrame({"kind": np.where(x[:, 0] > 0, "u", "v"), "size": x[:, 1]})
    with pytest.warns(InputWarning, match="positions differ") as caught:
        KernelLearner(hyperkernel=Explicit([Gaussian()])).fit(table, x.sum(axis=1))
    assert caught[0].filename == __file__
