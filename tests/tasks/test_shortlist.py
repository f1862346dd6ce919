from dataclasses import replace

import numpy as np
import pytest

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric, MetricGaussian
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.tasks.classification import shortlist
from hyperkernels.tasks.classification.candidates import Candidate

RANDOM, ONES = np.random.default_rng(0), np.ones(400)
X = RANDOM.normal(size=(400, 2))
LABELS = (RANDOM.logistic(size=400) < 3 * X[:, 0]).astype(np.intp)
SAMPLE = Sample(Rows.of(X), ONES[:, None], ONES, ONES, LABELS)


def machine(name):
    """It sees the column that matters, or else the one that does not."""
    metric = Metric(np.array([1.0, 0.0] if name.startswith("good") else [0.0, 1.0]))
    return Candidate(MetricGaussian(metric, 0.1), GAUSSIAN, 0.1, name, 0, False)


def chosen(gaussians, logistic, count, sample=SAMPLE):
    given = list(map(machine, gaussians)), machine(logistic), machine("good squares")
    return [each.name for each in shortlist.worth_fitting(*given, sample, np.zeros((2, 2)), count)]


def test_only_machines_that_add_something_are_fitted():
    assert chosen(["bad", "good", "bad too"], "good logistic", 2) == ["good", "good logistic"]
    assert chosen(["bad", "good", "bad too"], "bad logistic", 2) == ["good"]
    assert chosen(["bad", "bad too"], "bad logistic", 1) == []


def test_nothing_is_tried_where_all_can_be_afforded():
    assert chosen(["bad", "good"], "bad logistic", 2) == ["bad", "good", "bad logistic"]


@pytest.mark.parametrize(("least", "names"), [(0.45, ["good"]), (0.55, [])])
def test_a_gaussian_needs_its_least_share(least, names, monkeypatch):
    monkeypatch.setattr(shortlist, "_LEAST_SHARE", least)  # two equal machines have a half each
    assert chosen(["bad", "good"], "bad logistic", 1) == names


def test_a_trial_that_sees_one_class_keeps_the_logistic_machine():
    assert chosen(["bad", "good"], "logistic", 1, SAMPLE[LABELS == 0]) == ["logistic"]


def test_a_long_table_gets_a_gaussian_only_if_they_outweigh_the_learned_kernels():
    def on_landmarks(gaussians, n_learned):
        learned = [machine("good kernel")] * n_learned
        found = shortlist.best_on_landmarks(gaussians, learned, SAMPLE, np.zeros((2, 2)))
        return [each.name for each in found]

    gaussians = [machine("bad"), machine("good"), machine("good too")]
    assert on_landmarks(gaussians, 1) in (["good"], ["good too"])  # two thirds
    assert on_landmarks(gaussians, 3) == []  # two fifths
    hinge = replace(machine("good hinge"), likelihood=SQUARED_HINGE)
    assert on_landmarks([hinge, hinge, hinge, gaussians[1]], 1) == ["good"]
