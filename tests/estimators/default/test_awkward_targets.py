import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score, recall_score, roc_auc_score

from hyperkernels import HyperkernelClassifier, HyperkernelRegressor, InputError, load

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(100, 4)), RANDOM.normal(size=(1000, 4))
NOISE, NEW_NOISE = RANDOM.normal(size=100), RANDOM.normal(size=1000)


def signal(x):
    return np.sin(x[:, 0]) + x[:, 1]


@pytest.mark.parametrize("value", [0, 7.5, -1e9])
def test_a_constant_is_predicted_with_a_finite_deviation(value):
    mean, deviation = HyperkernelRegressor().fit(X, [value] * 100).predict(NEW, return_std=True)
    assert_allclose(mean, value)
    assert np.isfinite(deviation).all()


def test_no_noise_gives_finite_deviations():
    model = HyperkernelRegressor().fit(X, signal(X))
    mean, deviation = model.predict(np.vstack([X, NEW]), return_std=True)
    assert_allclose(mean[:100], signal(X), atol=0.02)
    assert np.isfinite(deviation).all()
    assert (deviation >= 0).all()


def test_copies_of_three_rows_give_each_rows_mean():
    y = np.repeat([0, 5, 10], 20) + NOISE[:60]
    model = HyperkernelRegressor().fit(np.repeat(X[:3], 20, axis=0), y)
    assert_allclose(model.predict(X[:3]), y.reshape(3, 20).mean(axis=1), atol=0.3)


@pytest.mark.parametrize("offset", [0, 10])
def test_one_value_a_thousand_times_too_large_changes_little(offset):
    y = offset + signal(X) + 0.3 * NOISE
    mistyped = y * np.where(np.arange(100) == 17, 1000, 1)
    clean, typo = (HyperkernelRegressor().fit(X, each).predict(NEW) for each in (y, mistyped))
    truth = offset + signal(NEW) + 0.3 * NEW_NOISE
    assert r2_score(truth, typo) > r2_score(truth, clean) - 0.05


def test_pure_noise_is_no_worse_than_the_mean():
    scores, losses = [], []
    for seed in range(5):
        noise = np.random.default_rng(seed).permutation(NOISE)
        scores.append(HyperkernelRegressor().fit(X, noise).score(NEW, NEW_NOISE))
        probabilities = HyperkernelClassifier().fit(X, noise > 0).predict_proba(NEW)
        losses.append(log_loss(NEW_NOISE > 0, probabilities))
    assert np.mean(scores) > -0.05
    assert np.mean(losses) < np.log(2) + 0.05


def test_tiny_classes_each_get_a_column_and_the_likeliest_is_predicted():
    labels = np.repeat(list("abcde"), [50, 40, 7, 2, 1])
    model = HyperkernelClassifier().fit(X[np.argsort(X[:, 0])], labels)
    probabilities = model.predict_proba(NEW)
    assert probabilities.shape == (1000, 5)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(NEW), model.classes_[probabilities.argmax(axis=1)])


def rare_class(seed):
    """500 rows with 2% in a shifted class, and new rows with enough of it to measure on."""
    random = np.random.default_rng(seed)
    y, new_y = np.arange(500) < 10, np.arange(4000) < 400
    x, new = (random.normal(size=(len(each), 6)) + each[:, None] for each in (y, new_y))
    return x, y, new, new_y


def test_a_rare_class_is_ranked_as_well_as_by_logistic_regression():
    ours, linear = (
        np.mean(
            [
                roc_auc_score(new_y, model.fit(x, y).predict_proba(new)[:, 1])
                for x, y, new, new_y in map(rare_class, range(5))
            ]
        )
        for model in (HyperkernelClassifier(), LogisticRegression())
    )
    assert ours > linear - 0.02


def test_a_rare_class_is_found_when_weighted():
    x, y, new, new_y = rare_class(0)
    plain, balanced = (
        recall_score(new_y, HyperkernelClassifier(class_weight=weight).fit(x, y).predict(new))
        for weight in (None, "balanced")
    )
    assert balanced > max(0.6, plain + 0.15)


@pytest.mark.parametrize(
    "labels",
    [
        X[:, 0] > 0,
        pd.Series(X[:, 0] > 0, dtype="boolean"),
        np.where(X[:, 0] > 0, "True", "False"),
        pd.Series(np.where(X[:, 0] > 0, "None", "NA"), dtype="category"),
        np.where(X[:, 0] > 0, 2**60 + 1, 2**60),
    ],
    ids=["booleans", "nullable", "text", "words for gaps", "long integers"],
)
def test_labels_come_back_in_their_own_type(labels, tmp_path):
    model = HyperkernelClassifier().fit(X, labels)
    model.save(tmp_path / "model.npz")
    clear = np.abs(X[:, 0]) > 0.5
    for each in (model, load(tmp_path / "model.npz")):
        assert repr(each.predict(X[clear]).tolist()) == repr(labels[clear].tolist())


def test_a_class_that_weighs_nothing_is_never_predicted():
    labels = np.digitize(X[:, 0], [-0.5, 0.5])
    model = HyperkernelClassifier().fit(X, labels, sample_weight=labels != 1)
    assert set(model.predict(NEW)) == {0, 2}
    assert_array_equal(model.predict_proba(NEW)[:, 1], 0)
    with pytest.raises(InputError, match="every sample weight is zero"):
        model.fit(X, labels, sample_weight=np.zeros(100))


def test_a_label_for_each_row_is_refused():
    with pytest.raises(InputError, match="looks like an ID or a number to regress on"):
        HyperkernelClassifier().fit(np.zeros((50_000, 1)), [f"n{k}" for k in range(50_000)])


def test_a_single_class_or_no_usable_column_gives_the_obvious_answer():
    assert set(HyperkernelClassifier().fit(X, ["a"] * 100).predict(NEW)) == {"a"}
    same = np.ones((100, 2))
    assert set(HyperkernelClassifier().fit(same, np.arange(100) < 70).predict(same)) == {True}
    assert_allclose(HyperkernelRegressor().fit(same, NOISE).predict(same), NOISE.mean(), atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 7, 60])
def test_one_row_for_each_class_gives_those_labels(n_classes):
    labels = [f"k{k}" for k in range(n_classes)]
    model = HyperkernelClassifier().fit(X[:n_classes], labels)
    assert model.predict(X[:n_classes]).tolist() == labels


def test_log_probabilities_are_those_of_the_probabilities():
    model = HyperkernelClassifier(class_weight={True: 3}).fit(X, X[:, 0] > 0)
    assert_allclose(np.exp(model.predict_log_proba(NEW)), model.predict_proba(NEW))


@pytest.mark.filterwarnings("error")
def test_weights_and_targets_at_the_ends_of_the_floats():
    y = signal(X) + 0.3 * NOISE
    huge = HyperkernelRegressor().fit(X, y, np.full(100, 1e308))
    assert_allclose(huge.predict(NEW), HyperkernelRegressor().fit(X, y).predict(NEW), atol=1e-4)
    lopsided = np.where(np.arange(100) < 2, 1e20, 1.0)
    assert_array_equal(HyperkernelClassifier().fit(X, y > 0, lopsided).predict(X[:2]), y[:2] > 0)
    with pytest.raises(InputError, match="weight of row 0 is over"):
        HyperkernelRegressor().fit(X[1:], y[1:], lopsided[1:])
    with pytest.raises(InputError, match="larger units"):
        HyperkernelRegressor().fit(X, np.linspace(-1, 1, 100) * 1.5e308)
