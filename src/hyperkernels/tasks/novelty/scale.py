"""From the measures of a row to its score, on a scale that the training rows set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# A feature that is always predicted well still counts as missed by this share of the mean.
_LEAST_RESIDUAL = 0.1
# A measure is 0 at the median of the training rows and 1 at this quantile.
_UPPER_SHARE = 0.95
_LEAST_SPREAD = 0.05
_TINY = 1e-9
# Many normal rows lie at the edge of the crowd, so that test alone never calls a row extreme.
_CROWD_DISCOUNT = 0.1
_CROWD_CAP = 1.5
# Two tests within about this of each other both count: failing both is worse than failing one.
_SOFTNESS = 0.2


@storable("NoveltyScale")
@dataclass(frozen=True, eq=False)
class NoveltyScale:
    """Measures to scores. There is a weight for each residual, and four centres and spreads."""

    residual_weights: Vector
    centres: Vector
    spreads: Vector
    crowd_cap: float = _CROWD_CAP
    crowd_discount: float = _CROWD_DISCOUNT
    least_measure: float = _TINY
    softness: float = _SOFTNESS

    @classmethod
    def fit(cls, variances: Vector, residuals: Matrix, crowding: Vector) -> Self:
        typical = residuals.mean(axis=0)
        weights = 1 / (
            max(np.count_nonzero(typical), 1) * (typical + _TINY) + _LEAST_RESIDUAL * typical.sum()
        )
        measures = _logarithms(variances, residuals @ weights, crowding, _TINY)
        centres, spreads = _anchors(measures)
        centre, spread = _anchors(((measures - centres) / spreads)[:, :2].sum(1, keepdims=True))
        return cls(weights, np.append(centres, centre), np.append(spreads, spread))

    def tests(
        self, variances: Vector, residuals: Matrix, crowding: Vector
    ) -> tuple[Vector, Vector]:
        """How badly each row is explained, and how isolated it is."""
        measures = _logarithms(
            variances, residuals @ self.residual_weights, crowding, self.least_measure
        )
        variance, residual, isolation = ((measures - self.centres[:3]) / self.spreads[:3]).T
        unexplained = (variance + residual - self.centres[3]) / self.spreads[3]
        capped = self.crowd_cap * np.tanh(isolation / self.crowd_cap)
        return unexplained, capped - self.crowd_discount

    def scores(self, variances: Vector, residuals: Matrix, crowding: Vector) -> Vector:
        """Minus a soft maximum of the two tests, which equals them where they agree."""
        tests = self.tests(variances, residuals, crowding)
        if not self.softness:
            return -np.maximum(*tests)
        return self.softness * (np.log(2) - np.logaddexp(*(each / self.softness for each in tests)))


def _logarithms(variances: Vector, residuals: Vector, crowding: Vector, least: float) -> Matrix:
    """Three measures that rise with novelty; shape (m, 3)."""
    logarithms = np.log(np.maximum(np.column_stack([variances, residuals, crowding]), least))
    return logarithms * [1, 1, -1]


def _anchors(measures: Matrix) -> tuple[Vector, Vector]:
    centres, uppers = np.quantile(measures, [0.5, _UPPER_SHARE], axis=0)
    return centres, np.maximum(uppers - centres, _LEAST_SPREAD)
