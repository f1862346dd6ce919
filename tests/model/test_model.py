"""A `Model` answers tables by itself, as its estimator does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor, load
from hyperkernels.model.regression.predictive import Predictive
from hyperkernels.storage.codec import read_fields
from hyperkernels.tables.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

RANDOM = np.random.default_rng(0)
PATIENTS = np.arange(90) // 3
X = pd.DataFrame({"dose": RANDOM.normal(size=90), "patient": [f"p{k}" for k in PATIENTS]})
Y = X["dose"] + 2 * RANDOM.normal(size=30)[PATIENTS] + 0.1 * RANDOM.normal(size=90)
NEW = pd.DataFrame({"dose": [0.0, 0.5, 1.0, -1.0], "patient": ["p1", "new", "p7", "other"]})
LEVELS = np.array([0.1, 0.5, 0.9])


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor(group="patient").fit(X, Y)


def test_the_stored_model_answers_without_its_estimator(regressor, tmp_path):
    regressor.save(tmp_path / "model.npz")
    model = read_fields(tmp_path / "model.npz")[1]["model_"]
    means, quantiles = model.means_and_quantiles(Table.of(NEW), LEVELS)
    assert_allclose(means[:, 0], regressor.predict(NEW))
    assert_allclose(quantiles[:, 0], regressor.predict_quantiles(NEW, LEVELS))


def test_known_and_new_groups_in_one_batch_each_get_their_own_fit(regressor):
    task, rows = regressor.model_.task, regressor.model_.encoder.encode(Table.of(NEW))
    together = Predictive(task, rows)
    for places, fit in [([0, 2], task.known.model), ([1, 3], task)]:
        own = rows[np.array(places)]
        latent = fit.latent_at(own)
        assert_allclose(together.mean()[places], fit.means_of(latent.values, latent.unfamiliar))
        assert_allclose(together.deviation()[places], fit.deviations_of(own, latent))
    assert together.deviation()[[1, 3]].min() > 2 * together.deviation()[[0, 2]].max()


def test_repeated_subjects_are_a_stored_fact(regressor, tmp_path):
    HyperkernelRegressor().fit(X, Y).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").model_.repeats_subjects
    assert not regressor.model_.repeats_subjects


def test_a_detector_flags_by_the_offset_that_it_is_given():
    detector = HyperkernelDetector().fit(X[["dose"]])
    scores = detector.score_samples(X[["dose"]])
    detector.offset_ = np.median(scores)
    assert_array_equal(detector.predict(X[["dose"]]) < 0, scores < np.median(scores))


@pytest.mark.parametrize("kind", [HyperkernelRegressor, HyperkernelClassifier, HyperkernelDetector])
def test_a_fit_adds_only_the_model_and_what_scikit_learn_records(kind):
    fitted = kind().fit(X[["dose"]], Y > 0)
    added = vars(fitted).keys() - vars(kind()).keys()
    assert added == {"model_", "n_features_in_", "feature_names_in_"}
