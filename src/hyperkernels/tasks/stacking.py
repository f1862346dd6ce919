"""Stacking: the shares of a weighted average of machines, from their held-out scores.

Every loss is a negative log likelihood in nats, so one rule serves numbers and labels.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from hyperkernels.data.sample import Sample
from hyperkernels.likelihoods.base import Likelihood
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.tasks.calibration import LogLoss, fit_softmax, left_out_logits, moderation

# Differences in total loss below this many nats are mostly luck.
_TEMPERATURE = 7.0
# From this many rows on, how machines do together counts for more than how each does alone.
_ROWS_TO_STACK = 700
# A lighter machine than this share of the heaviest is not worth its time at prediction.
_NEGLIGIBLE = 0.05
# When under this share of rows lies outside the largest class, leave-one-out losses say little of
# how rare rows are ranked, which smooth machines do best. A step of roughness costs up to this.
_RARE_SHARE = 0.1
_ROUGHNESS_PENALTY = 14.0


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """A machine's `values`, (outputs, rows), which are `slope` × its scores + `offsets`.

    `penalty` is added to their `loss`, for what the validation rows cannot show.
    """

    values: Matrix
    slope: float
    offsets: Vector
    loss: float
    penalty: float = 0.0


class Stacker(ABC):
    """Weighs machines by their scores for the `validation` rows."""

    def __init__(self, validation: Sample) -> None:
        self.validation = validation

    @abstractmethod
    def judge(self, scores: Matrix) -> HeldOutScores:
        """From a machine's held-out scores, of shape (rows, outputs)."""

    @abstractmethod
    def loss(self, values: Matrix) -> tuple[float, Matrix]:
        """With its gradient by the values."""

    @abstractmethod
    def nats_per_percent(self, loss: float) -> float:
        """By how much this loss falls if the error falls by 1%."""

    def weigh(self, machines: Sequence[HeldOutScores]) -> tuple[Vector, float]:
        """Shares that sum to 1, and the value of the objective that they minimise.

        That is a mixture of the average's loss and the mean of the machines' own, plus their
        penalties, less the shares' entropy. On few rows the shares tend to exp(−loss / T), which
        is hard to overfit. On many they tend to those of plain stacking.
        """
        together = len(self.validation) / (len(self.validation) + _ROWS_TO_STACK)
        alone = np.array([(1 - together) * each.loss + each.penalty for each in machines])
        values = np.stack([each.values.ravel() for each in machines])

        def objective(params: Vector) -> tuple[float, Vector]:
            log_shares = params - np.logaddexp.reduce(params)
            shares, linear = np.exp(log_shares), alone + _TEMPERATURE * log_shares
            loss, by_value = self.loss((shares @ values).reshape(machines[0].values.shape))
            by_share = linear + together * (values @ by_value.ravel())
            return shares @ linear + together * loss, shares * (by_share - shares @ by_share)

        best = scipy.optimize.minimize(objective, np.zeros(len(alone)), jac=True, method="L-BFGS-B")
        shares = np.maximum(np.exp(best.x - best.x.max()) - _NEGLIGIBLE, 0)
        return shares / shares.sum(), float(best.fun)


class NumberStacker(Stacker):
    """The loss is that of Gaussian errors of the best variance: n/2 × log(mean squared error)."""

    def judge(self, scores: Matrix) -> HeldOutScores:
        return HeldOutScores(scores.T, 1.0, np.zeros(scores.shape[1]), self.loss(scores.T)[0])

    def loss(self, values: Matrix) -> tuple[float, Matrix]:
        rows = self.validation
        errors = values - rows.targets.T
        weighted = errors * (rows.weights / rows.weights.sum())
        squared = np.vdot(weighted, errors) + np.finfo(float).eps ** 2
        return len(rows) / 2 * np.log(squared), len(rows) / squared * weighted

    def nats_per_percent(self, loss: float) -> float:
        return len(self.validation) / 200


class LikelihoodStacker(Stacker):
    """The loss is that of the `likelihood` at the scores, which are latent values."""

    def __init__(self, likelihood: Likelihood, validation: Sample) -> None:
        super().__init__(validation)
        self._likelihood = likelihood

    def judge(self, scores: Matrix) -> HeldOutScores:
        return HeldOutScores(scores.T, 1.0, np.zeros(1), self.loss(scores.T)[0])

    def loss(self, values: Matrix) -> tuple[float, Matrix]:
        weights = self.validation.weights
        terms = self._likelihood.terms(self.validation.observed, values.T)
        return float(weights @ terms.loss[:, 0]), weights * terms.gradient.T

    def nats_per_percent(self, loss: float) -> float:
        return self.validation.weights.sum() / 200

    def with_optimism(self, scores: Matrix, nats: float) -> Matrix:
        """Moved away from their targets, so that the loss of each row grows by so many `nats`."""
        _, gradient, curvature = self._likelihood.terms(self.validation.observed, scores)
        # A row's pull on its own score grows with its gradient, and falls with its curvature.
        direction = gradient / (curvature + curvature.mean())
        return scores + direction * nats / (np.mean(gradient * direction) + 1e-12)


class LabelStacker(Stacker):
    """The loss is the log loss. With `pairs`, a row judges only the classes paired with its own."""

    def __init__(self, validation: Sample, pairs: ClassPairs | None = None) -> None:
        super().__init__(validation)
        labels, weights = validation.labels, validation.weights
        excluded = pairs.unpaired[labels].T if pairs and pairs.unpaired.any() else None
        self._log_loss = LogLoss(labels, weights, excluded)
        minority = 1 - np.bincount(labels, weights).max() / weights.sum()
        self._roughness_penalty = _ROUGHNESS_PENALTY * max(1 - minority / _RARE_SHARE, 0)

    def judge(
        self,
        scores: Matrix,
        roughness: int = 0,
        *,
        optimism: float = 0.0,
        calibrated: bool = False,
    ) -> HeldOutScores:
        """Scores that are not `calibrated` become so. Their kernel has this `optimism`."""
        values, slope, offsets = np.ascontiguousarray(scores.T), 1.0, np.zeros(scores.shape[1])
        if not calibrated:
            (slope,), offsets = fit_softmax(values[None], self._log_loss)
        if optimism and slope:
            values = (
                values + self._away_from_labels(slope * values + offsets[:, None], optimism) / slope
            )
            if not calibrated:
                (slope,), offsets = fit_softmax(values[None], self._log_loss)
        values = slope * values + offsets[:, None]
        penalty = self._roughness_penalty * roughness
        return HeldOutScores(values, float(slope), offsets, self._log_loss(values)[0], penalty)

    def moderation(self, logits: Matrix) -> float:
        return moderation(logits, self._log_loss)

    def left_out(self, logits: Matrix) -> Matrix:
        """As if the calibration of these `logits` had not seen the rows either."""
        return left_out_logits(logits, self._log_loss)

    def _away_from_labels(self, logits: Matrix, optimism: float) -> Matrix:
        """What the `logits` would gain if their kernel had never seen the labels.

        A label draws its own row's logits against the gradient of its loss. They are moved back
        along it, until the loss has grown as a squared residual does.
        """
        loss, gradient = self.loss(logits)
        direction = gradient / self.validation.weights
        length = ((1 + optimism) ** 2 - 1) * loss / (np.vdot(gradient, direction) + 1e-12)
        return length * direction

    def loss(self, values: Matrix) -> tuple[float, Matrix]:
        loss, probabilities = self._log_loss(values)
        return loss, self._log_loss.gradient(probabilities)

    def nats_per_percent(self, loss: float) -> float:
        return loss / 100
