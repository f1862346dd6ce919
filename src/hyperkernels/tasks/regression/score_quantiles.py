"""The distribution of one target's scaled residuals, whose shape may follow the prediction.

Where a count is predicted to be low its residuals are skewed, and where it is high they are not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from hyperkernels.data.weights import weighted_quantile
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

_DEVIATIONS = np.linspace(-4, 4, 81)
# Enough residuals to place a 5% quantile within about a point.
_GROUP_ROWS = 300
# Groups lie this many typical residuals apart. A leave-one-out prediction falls a little as its
# row's target rises, so closer groups would sort the rows by their residuals.
_LEAST_GAP = 0.25
# With this many residuals, their own quantiles count as much as Student's.
_STUDENT_ROWS = 35.0


@storable("ScoreQuantiles")
@dataclass(frozen=True, eq=False)
class ScoreQuantiles:
    """`table[i, j]` is a quantile of the scores where the prediction is `centres[j]`.

    It is the one that a Gaussian has at `deviations[i]` from its mean.
    """

    deviations: Vector
    centres: Vector
    table: Matrix

    @classmethod
    def fit(cls, scores: Vector, copies: Vector, predicted: Vector, miss: float) -> Self:
        """From signed `scores` at leave-one-out predictions, which typically `miss` by so much."""
        n_groups = max(len(scores) // _GROUP_ROWS, 1)
        centres: list[float] = []
        for centre in weighted_quantile(predicted, copies, (np.arange(n_groups) + 0.5) / n_groups):
            if not centres or centre > centres[-1] + _LEAST_GAP * miss:
                centres.append(centre)
        shares = [np.interp(predicted, centres, own) for own in np.eye(len(centres))]
        columns = [_quantiles(scores[each > 0], (copies * each)[each > 0]) for each in shares]
        return cls(_DEVIATIONS.copy(), np.array(centres), np.column_stack(columns))

    def __call__(self, predicted: Vector, level: Vector | float) -> Matrix:
        """The quantile of each `level` (first axis) at each prediction. It rises with the level."""
        deviation = ndtri(level)
        i = np.searchsorted(self.deviations[1:-1], deviation)
        share = (deviation - self.deviations[i]) / (self.deviations[i + 1] - self.deviations[i])
        at_centres = self.table[i] + share[..., None] * (self.table[i + 1] - self.table[i])
        places = np.interp(predicted, self.centres, np.arange(len(self.centres)))
        below = places.astype(np.intp)
        low, high = at_centres[..., below], at_centres.take(below + 1, axis=-1, mode="clip")
        return low + (places - below) * (high - low)


def _quantiles(scores: Vector, copies: Vector) -> Vector:
    """Those of a new score. Beyond the last score they go on as Student's do."""
    n = copies.sum()
    levels, last = ndtr(_DEVIATIONS), max(n, 1) / (max(n, 1) + 1)
    typical = np.sqrt(np.average(scores**2, weights=copies))
    student, reached = typical * stdtrit(n + 1, levels), typical * stdtrit(n + 1, last)
    counted = weighted_quantile(scores, copies, (0.5 + (levels - 0.5) * (n + 1) / n).clip(0, 1))
    counted += student - student.clip(-reached, reached)
    return counted + (student - counted) / (1 + (n / _STUDENT_ROWS) ** 2)
