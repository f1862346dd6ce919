"""A Poisson machine as a candidate for the mean of counts and costs that have no exposure.

Least squares on a root or a logarithm ranks such rows well, but undoing the transform loses much
where the tail is heavy. The two means are averaged, by their held-out Poisson deviance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from hyperkernels.encoding.training import Training
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.model.regression.fitted import CountShare
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.regression.counts import CountProblem

# The target's deviation must be this share of its mean, or a logarithm would hardly bend it.
_LEAST_VARIATION = 0.75
_PILE_OF_ZEROS = 0.05
_LEAST_ROWS = 30  # fewer cannot tell which of the two means is better
_SHARE_DEVIATION = 0.3  # of the prior of the machine's share, round a half
_LEAST_SHARE = 0.1  # a lighter machine is not worth its time at prediction
_LEAST_MEAN = 1e-3  # of the targets' mean, which keeps a deviance finite


@dataclass(frozen=True, eq=False)
class CountCandidate:
    problem: CountProblem
    learned: Hyperparameters

    @classmethod
    def of(cls, training: Training, budget: Budget, earlier: EarlierFit | None) -> Self | None:
        """With its kernel learned; None unless the one target looks like counts or costs."""
        if not (training.is_plain and training.n_outputs == 1 and _are_like_counts(training)):
            return None
        before, start = getattr(earlier.model, "counts", None) if earlier else None, None
        if earlier and earlier.fixed:
            return before and cls.kept(before, training)
        if earlier and before:
            start = earlier.start(_hyperparameters(before), training.encoder, len(training.rows))
        problem = CountProblem.of(training)
        return cls(problem, problem.learn(training, budget, start))

    @classmethod
    def kept(cls, fitted: CountShare, training: Training) -> Self:
        """With the kernel that is `fitted` already."""
        return cls(CountProblem.of(training), _hyperparameters(fitted))

    def fit(self, training: Training, budget: Budget) -> tuple[CountShare, Vector]:
        """With a share of 1, and its held-out mean for each row, or NaN where it has none."""
        learned, fit = self.learned, self.problem.fit(training, self.learned, budget)
        curve, means = self.problem.rates(training, fit), np.full(len(training.rows), np.nan)
        means[fit.holdout.rows] = curve(fit.scores)[:, 0]
        return CountShare(
            learned.kernel, learned.noise, learned.optimism, fit.function, curve, 1.0
        ), means


def best_share(y: Vector, weights: Vector, usual: Vector, of_counts: Vector) -> float:
    """That of the machine's held-out means `of_counts`, beside the `usual` ones; or 0."""
    both: Indices = np.flatnonzero(~np.isnan(of_counts))
    if not y[both].any():
        return 0.0
    y, weights, least = y[both], weights[both], _LEAST_MEAN * y[both].mean()
    usual, change = np.maximum(usual[both], least), of_counts[both] - usual[both]

    def means_at(share: float) -> Vector:
        return np.maximum(usual + share * change, least)

    def most_probable(dispersion: float) -> float:
        def loss(share: float) -> float:
            prior = dispersion * ((share - 0.5) / _SHARE_DEVIATION) ** 2 / 2
            return float(weights @ scipy.special.kl_div(y, means_at(share)) + prior)

        return float(scipy.optimize.minimize_scalar(loss, bounds=(0, 1)).x)

    # The sandwich estimate of the dispersion, which holds whatever the variance of the targets.
    middle, residuals = means_at(0.5), y - means_at(most_probable(0.0))
    information = max(weights @ (change**2 / middle), 1e-300)
    share = most_probable(weights @ (residuals * change / middle) ** 2 / information)
    return share if share >= _LEAST_SHARE else 0.0


def _are_like_counts(training: Training) -> bool:
    """Whole numbers that start at 0 or 1, or amounts that are often 0; with a wide spread."""
    y, weights = training.targets[:, 0], training.weights
    if len(y) < _LEAST_ROWS or training.recalls or not 0 <= y.min() <= 1 or len(np.unique(y)) < 3:
        return False
    mean = np.average(y, weights=weights)
    variation = np.sqrt(np.average((y / mean - 1) ** 2, weights=weights))
    has_zeros = np.average(y == 0, weights=weights) >= _PILE_OF_ZEROS
    return bool(variation >= _LEAST_VARIATION and (has_zeros or not (y % 1).any()))


def _hyperparameters(fitted: CountShare) -> Hyperparameters:
    return Hyperparameters(kernel=fitted.kernel, noise=fitted.dispersion, optimism=fitted.optimism)
