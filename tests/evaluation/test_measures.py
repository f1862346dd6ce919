import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from hyperkernels.evaluation import measures, wording
from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.comparison import Comparison


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_classes_are_measured_as_scikit_learn_does(seed, k):
    random = np.random.default_rng(seed)
    truth, weights = np.arange(40) % k, random.uniform(0.5, 2, 40)
    tied = random.integers(1, 4, (40, k)) + np.eye(k)[truth]
    p = tied / tied.sum(axis=1, keepdims=True)
    answers, weighted = Answers(truth, p, weights, list(range(k))), {"sample_weight": weights}
    wanted, scores = (truth, p[:, 1]) if k == 2 else (np.eye(k)[truth], p)
    assert measures.measure(answers, 1 if k == 2 else None) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, p.argmax(1), **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, p.argmax(1), **weighted),
            "log_loss": metrics.log_loss(truth, p, **weighted),
            "roc_auc": metrics.roc_auc_score(wanted, scores, **weighted),
            "average_precision": metrics.average_precision_score(wanted, scores, **weighted),
        }
    )
    expected = metrics.confusion_matrix(truth, p.argmax(1), **weighted)
    assert_allclose(measures.confusion_matrix(answers), expected)
    found = measures.at_thresholds(answers, 1)[3]
    expected = metrics.precision_recall_fscore_support(
        truth == 1, p[:, 1] >= found["threshold"], average="binary", **weighted
    )
    assert_allclose([found["precision"], found["recall"]], expected[:2])


@pytest.mark.parametrize("unit", [1, 1e200])
def test_numbers_are_measured_as_scikit_learn_does(unit):
    truth, predicted, weights = np.random.default_rng(0).uniform(1, 2, (3, 30))
    answers = Answers(unit * truth[:, None], unit * predicted[:, None], weights)
    given = {"y_true": truth, "y_pred": predicted, "sample_weight": weights}
    assert measures.measure(answers) == pytest.approx(
        {
            "rmse": unit * metrics.root_mean_squared_error(**given),
            "mae": unit * metrics.mean_absolute_error(**given),
            "r2": metrics.r2_score(**given),
        }
    )


def compared(parts, folded, **errors):
    zeros, ones = np.zeros((len(parts), 1)), np.ones(len(parts))
    answers = {name: Answers(zeros, each[:, None], ones) for name, each in errors.items()}
    return Comparison(answers, parts, folded, None, False)


def test_the_spread_is_that_of_the_folds_or_the_standard_error():
    errors = np.random.default_rng(0).uniform(size=20)
    by_folds = compared(np.arange(20) // 5, True, model=errors).scores["model"]["mae"]
    assert by_folds.spread == pytest.approx(errors.reshape(4, 5).mean(axis=1).std(ddof=1))
    of_test = compared(np.arange(20), False, model=errors).scores["model"]["mae"]
    assert of_test.spread == pytest.approx(errors.std(ddof=1) / np.sqrt(20))


def test_the_verdict_names_the_winner_and_doubts_a_narrow_lead():
    parts, errors = np.arange(100) // 20, np.random.default_rng(0).uniform(size=100)
    clear = wording.verdict(compared(parts, True, model=errors, boosting=errors / 2))
    assert clear.startswith("Boosting beats hyperkernels: RMSE")
    assert "chance" not in clear
    narrow = wording.verdict(compared(parts, True, model=errors, boosting=1.001 * errors[::-1]))
    assert narrow.startswith("Hyperkernels beats boosting")
    assert "chance could explain" in narrow
