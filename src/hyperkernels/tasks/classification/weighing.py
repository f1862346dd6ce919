"""Weighing machines by the log loss of their leave-one-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy.special import log_softmax, softmax

from hyperkernels.data.sample import Sample
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.tasks.calibration import MAX_STEPS, Calibration, calibrate

# Differences in total log loss below this many nats are mostly luck.
_TEMPERATURE = 7.0
# A kernel that has seen the labels flatters its leave-one-out loss by about this much.
_FLATTERY = 3.0
# When under this share of rows lies outside the largest class, leave-one-out losses say little of
# how rare rows are ranked, which smooth machines do best. A step of roughness costs up to this.
_RARE_SHARE = 0.1
_ROUGHNESS_PENALTY = 14.0
# From this many rows on, how machines do together counts for more than how each does alone.
_ROWS_TO_STACK = 700
# A lighter machine than this share of the heaviest is not worth its time at prediction.
_NEGLIGIBLE = 0.05
# Nor is a pass over the training rows for less than this share, unless it gains this many nats.
_LIGHT, _NEEDED = 0.08, 3.0


@dataclass(frozen=True, eq=False)
class Entry:
    """A machine's calibrated leave-one-out `logits`, (n, q), and what their loss cannot show."""

    calibration: Calibration
    logits: Matrix
    handicap: float


@dataclass(frozen=True, eq=False)
class Jury:
    """The `checked` rows. Each judges only between its own class and that class's rivals."""

    checked: Sample
    rivals: ClassPairs

    def entry(
        self, scores: Matrix, roughness: float, learned: bool, *, calibrated: bool = False
    ) -> Entry:
        labels, weights = self.checked.labels, self.checked.weights
        calibration = calibrate(
            scores, labels, weights, self._excluded, 0 if calibrated else MAX_STEPS
        )
        minority = 1 - np.bincount(labels, weights).max() / weights.sum()
        penalty = _ROUGHNESS_PENALTY * max(1 - minority / _RARE_SHARE, 0)
        logits = calibration.slope * scores + calibration.offsets
        return Entry(calibration, logits, _FLATTERY * learned + penalty * roughness)

    def weigh(self, entries: Sequence[Entry]) -> tuple[Vector, float]:
        """Shares that sum to 1, and the loss that they minimise.

        That is a mixture of the blend's log loss and the mean of the machines' own, plus their
        handicaps, less the shares' entropy. On few rows the shares tend to exp(−loss / T), which
        is hard to overfit. On many they tend to those of stacking.
        """
        labels, weights = self.checked.labels, self.checked.weights
        together = len(labels) / (len(labels) + _ROWS_TO_STACK)
        costs = np.array([(1 - together) * e.calibration.loss + e.handicap for e in entries])
        gaps = np.stack([_gaps(each.logits, labels) for each in entries])

        def loss_and_gradient(params: Vector) -> tuple[float, Vector]:
            log_shares = log_softmax(params)
            shares, slopes = np.exp(log_shares), costs + _TEMPERATURE * log_shares
            logits = np.tensordot(shares, gaps, 1)
            if self._excluded is not None:
                logits[self._excluded.T] = -np.inf
            top = logits.max(axis=0)
            odds = np.exp(logits - top)
            sums = odds.sum(axis=0)
            value = shares @ slopes + together * weights @ (top + np.log(sums))
            slopes = slopes + together * np.tensordot(gaps, odds * (weights / sums))
            return value, shares * (slopes - shares @ slopes)

        best = scipy.optimize.minimize(
            loss_and_gradient, np.zeros(len(costs)), jac=True, method="L-BFGS-B"
        )
        shares = softmax(best.x)
        shares = np.maximum(shares - _NEGLIGIBLE * shares.max(), 0)
        return shares / shares.sum(), float(best.fun)

    def weigh_thriftily(self, entries: Sequence[Entry], costs: Sequence[object]) -> Vector:
        """The shares, without the light machines. Those with one of the `costs` count together."""
        shares, loss = self.weigh(entries)
        totals = np.array([shares[[other is own for other in costs]].sum() for own in costs])
        kept = np.flatnonzero(totals >= _LIGHT)
        if np.count_nonzero(shares[kept]) == np.count_nonzero(shares):
            return shares
        fewer = np.zeros(len(entries))
        fewer[kept], found = self.weigh([entries[k] for k in kept.tolist()])
        return fewer if found < loss + _NEEDED else shares

    @cached_property
    def _excluded(self) -> Mask | None:
        unpaired = self.rivals.unpaired
        return unpaired[self.checked.labels] if unpaired.any() else None


def _gaps(logits: Matrix, labels: Indices) -> Matrix:
    """Each class's logit less that of the row's own; shape (q, n)."""
    return logits.T - logits[np.arange(len(labels)), labels]
