"""The distribution of one target's scaled residuals, whose shape may follow the prediction.

Where a count is predicted to be low its residuals are skewed, and where it is high they are not.
"""

import numpy as np
from scipy.special import ndtr, stdtrit

from hyperkernels.data.weights import weighted_quantile
from hyperkernels.model.regression.uncertainty import ScoreQuantiles
from hyperkernels.runtime.arrays import Vector

_DEVIATIONS = np.linspace(-4, 4, 81)
# Enough residuals to place a 5% quantile within about a point.
_GROUP_ROWS = 300
# Groups lie this many typical residuals apart. A leave-one-out prediction falls a little as its
# row's target rises, so closer groups would sort the rows by their residuals.
_LEAST_GAP = 0.25
# With this many residuals, their own quantiles count as much as Student's.
_STUDENT_ROWS = 35.0


def fit_score_quantiles(
    scores: Vector, copies: Vector, predicted: Vector, miss: float
) -> ScoreQuantiles:
    """From signed `scores` at leave-one-out predictions, which typically `miss` by so much."""
    n_groups = max(len(scores) // _GROUP_ROWS, 1)
    centres: list[float] = []
    for centre in weighted_quantile(predicted, copies, (np.arange(n_groups) + 0.5) / n_groups):
        if not centres or centre > centres[-1] + _LEAST_GAP * miss:
            centres.append(centre)
    shares = [np.interp(predicted, centres, own) for own in np.eye(len(centres))]
    columns = [_quantiles(scores[each > 0], (copies * each)[each > 0]) for each in shares]
    return ScoreQuantiles(_DEVIATIONS.copy(), np.array(centres), np.column_stack(columns))


def _quantiles(scores: Vector, copies: Vector) -> Vector:
    """Those of a new score. Beyond the last score they go on as Student's do."""
    n = copies.sum()
    levels, last = ndtr(_DEVIATIONS), max(n, 1) / (max(n, 1) + 1)
    typical = np.sqrt(np.average(scores**2, weights=copies))
    student, reached = typical * stdtrit(n + 1, levels), typical * stdtrit(n + 1, last)
    counted = weighted_quantile(scores, copies, (0.5 + (levels - 0.5) * (n + 1) / n).clip(0, 1))
    counted += student - student.clip(-reached, reached)
    return counted + (student - counted) / (1 + (n / _STUDENT_ROWS) ** 2)
