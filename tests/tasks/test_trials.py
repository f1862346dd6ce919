import numpy as np
import pytest

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.tasks.classification.candidates import Candidate
from hyperkernels.tasks.classification.trials import select_by_trial, trial_sample
from hyperkernels.tasks.selection import Option

RANDOM, ONES = np.random.default_rng(0), np.ones(400)
X = RANDOM.normal(size=(400, 2))
LABELS = (RANDOM.logistic(size=400) < 3 * X[:, 0]).astype(np.intp)
SAMPLE = Sample(Rows.of(X), ONES[:, None], ONES, ONES, LABELS)


def machine(name):
    """It sees the column that matters, or else the one that does not."""
    metric = Metric(np.array([1.0, 0.0] if name.startswith("good") else [0.0, 1.0]))
    return Candidate(MetricGaussian(metric, 0.1), GAUSSIAN, 0.1, name, 0, False)


def chosen(names, most, sample=SAMPLE):
    options = [Option((k,)) for k in range(len(names))]
    trial = trial_sample(sample, np.zeros((2, 2)), len(sample))
    return [each.name for each in select_by_trial(list(map(machine, names)), options, most, trial)]


def test_only_machines_that_add_something_are_chosen():
    assert chosen(["bad", "good", "bad too", "good too"], 3) == ["good", "good too"]
    assert chosen(["bad", "good", "bad too", "good too"], 1) in (["good"], ["good too"])


def test_a_trial_of_one_class_or_of_no_candidate_chooses_nothing():
    assert chosen([], 1) == []
    assert chosen(["bad", "good"], 1, SAMPLE[LABELS == 1]) == []


@pytest.mark.parametrize("n_classes", [12, 13])
def test_a_trial_has_the_twelve_classes_nearest_to_the_largest(n_classes):
    labels = np.minimum(np.arange(400) % 20, n_classes - 1)
    places = np.arange(n_classes, dtype=float)
    sample = Sample(Rows.of(labels[:, None] * 1.0), ONES[:, None], ONES, ONES, labels)
    trial = trial_sample(sample, (places[:, None] - places) ** 2, len(sample))
    assert set(trial.rows.numbers[:, 0]) == set(places[-12:])
    assert set(trial.labels) == set(range(12))
