"""The candidate machines for pairs of classes. The list is the same for every table.

Learned kernels are not enough: where classes are cleanly apart, a wide margin on a plain Gaussian
is often right. So machines on Gaussians compete with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric, MetricGaussian, mean_differences
from hyperkernels.likelihoods.bernoulli import BERNOULLI
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.base import Machine
from hyperkernels.solvers.one_vs_one import MAX_CONCURRENT_ROWS, OneVsOne, PairwiseFit
from hyperkernels.tasks.classification.kernels import LOG_ODDS_SCALE
from hyperkernels.tasks.stacking import HeldOutScores, LabelStacker

# Of a Gaussian on a metric whose mean is 1, and of its machines. A wide Gaussian varies little, so
# its ridges shrink with it. Under a large ridge nearly all rows lie inside a hinge's margin anyway.
_RATES = (0.125, 0.5, 2.0)
# The other metrics are tried at this one alone, as the learned kernels mix scales on them already.
_USUAL_RATE = 0.5
_MACHINES = ((GAUSSIAN, 0.8), (GAUSSIAN, 0.05), (SQUARED_HINGE, 0.003))
_SQUARES_ROUGHNESS = 2  # of least squares with the learned kernel
SQUARES_NAME = "least squares, learned kernel"
_SCALE_ROWS = 5000
_TEXT_WEIGHT = 3.0  # beside a number's 1; a text holds several variables


@dataclass(frozen=True, eq=False)
class Candidate(Machine):
    """`roughness` counts steps from the smoothest machine. `optimism` is that of its kernel."""

    name: str
    roughness: int
    optimism: float

    def in_experts(self) -> Self:
        """Experts are a step rougher than one machine: most of them never see a rare row."""
        return replace(self, name=f"{self.name}, local experts", roughness=self.roughness + 1)

    def judged(self, stacker: LabelStacker, scores: Matrix) -> HeldOutScores:
        return stacker.judge(scores, self.roughness, optimism=self.optimism)


def logistic_candidate(kernel: LearnedKernel, optimism: float) -> Candidate:
    return Candidate(kernel, BERNOULLI, 1 / LOG_ODDS_SCALE, "logistic, learned kernel", 0, optimism)


def squares_candidate(kernel: LearnedKernel, noise: float, optimism: float) -> Candidate:
    """Least squares on all classes; in a trial, on pairs of them."""
    return Candidate(kernel, GAUSSIAN, noise, SQUARES_NAME, _SQUARES_ROUGHNESS, optimism)


def gaussian_candidates(
    learned: LearnedKernel, rows: Rows, layout: Layout, optimism: float
) -> list[Candidate]:
    """On the plain metric, the learned one, and that of any normal scores; each has a mean of 1."""
    widths, texts = rows.widths, _TEXT_WEIGHT * learned.uses_texts(rows)
    plain = np.append(np.repeat([1.0, 0.0, 2.0], widths[:3]), texts)
    plain[layout.normal_scores] = 0
    views = {
        "plain": plain,
        "learned": learned.metric.weights * np.repeat([1, 0, 1, 1], widths),
    }
    if len(scores := layout.normal_scores):
        views["normal"] = plain.copy()
        views["normal"][scores], views["normal"][scores - 1] = 1, 0
    differences, candidates = mean_differences(rows[:_SCALE_ROWS]), []
    for view, weights in views.items():
        weights[layout.constrained] = 0
        if (mean := differences @ weights) <= 0:
            continue
        metric = Metric(weights / mean)
        for narrowness, rate in enumerate(_RATES):
            if view != "plain" and rate != _USUAL_RATE:
                continue
            kernel = MetricGaussian(metric, rate)
            for tightness, (likelihood, ridge) in enumerate(_MACHINES):
                ridge, roughness = ridge * min(2 * rate, 1), narrowness + tightness
                name = f"{likelihood.name}, {view} metric, rate {rate:g}, ridge {ridge:g}"
                candidates.append(
                    Candidate(
                        kernel, likelihood, ridge, name, roughness, optimism * (view == "learned")
                    )
                )
    return candidates


def fit_candidates(
    candidates: Sequence[Candidate], solver: OneVsOne, sample: Sample, holdout: Holdout
) -> list[PairwiseFit]:
    """Neighbours in the list that have one kernel share its Gram matrix."""
    groups = [list(group) for _, group in groupby(candidates, lambda each: each.kernel)]
    with stage("Fitting machines", len(groups)) as advance:

        def fit(group: list[Candidate]) -> list[PairwiseFit]:
            fits = solver.fit(group, sample, holdout)
            advance()
            return fits

        large = len(sample) > MAX_CONCURRENT_ROWS
        return [each for fits in (map if large else parallel_map)(fit, groups) for each in fits]
