"""From the measures of a row to its score, on a scale that the training rows set."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("NoveltyScale")
@dataclass(frozen=True, eq=False)
class NoveltyScale:
    """Combines a row's variance, residuals and density into one score.

    The `centres` and `spreads` standardise the three `log_measures`, and then the sum of the first
    two. The test of isolation levels off at `crowd_cap`, and is lowered by `crowd_discount`.
    """

    residual_weights: Vector
    centres: Vector
    spreads: Vector
    crowd_cap: float
    crowd_discount: float
    least_measure: float
    softness: float

    def tests(
        self, variances: Vector, residuals: Matrix, crowding: Vector
    ) -> tuple[Vector, Vector]:
        """How badly each row is explained, and how isolated it is."""
        measures = log_measures(
            variances, residuals @ self.residual_weights, crowding, self.least_measure
        )
        variance, residual, isolation = ((measures - self.centres[:3]) / self.spreads[:3]).T
        unexplained = (variance + residual - self.centres[3]) / self.spreads[3]
        capped = self.crowd_cap * np.tanh(isolation / self.crowd_cap)
        return unexplained, capped - self.crowd_discount

    def scores(self, variances: Vector, residuals: Matrix, crowding: Vector) -> Vector:
        """Minus a soft maximum of the two tests, which equals them where they agree."""
        tests = self.tests(variances, residuals, crowding)
        return self.softness * (np.log(2) - np.logaddexp(*(each / self.softness for each in tests)))


def log_measures(variances: Vector, residuals: Vector, crowding: Vector, least: float) -> Matrix:
    """Three measures that rise with novelty; shape (m, 3)."""
    logarithms = np.log(np.maximum(np.column_stack([variances, residuals, crowding]), least))
    return logarithms * [1, 1, -1]
