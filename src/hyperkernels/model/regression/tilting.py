"""Making a row's quantiles have its mean.

The mean must be cheap and add up to totals, so it is calibrated apart from the quantiles. Their
levels are therefore moved a little, until the two agree. Moving the levels, and not the values,
keeps the bounds, and keeps a pile of zeros at zero.
"""

import numpy as np
from scipy.special import softmax

from hyperkernels.runtime.arrays import Matrix, Vector

# These define what a stored model answers, so changing them takes a migration.
# A row's quantiles are tabulated at these Gaussian scores, and go on straight beyond them.
SCORES = np.linspace(-4, 4, 81)
# Levels move less far down than up, since that piles the quantiles of a skewed target on its floor.
_SHIFTS = np.linspace(-0.6, 1.2, 19)
_MASSES = softmax(-((SCORES[:, None] - _SHIFTS) ** 2) / 2, axis=0)


def tilted_quantiles(table: Matrix, means: Vector, scores: Vector) -> Matrix:
    """Each row's quantiles at the Gaussian `scores`, from its `table` of those at `SCORES`."""
    rows = np.arange(len(table))[:, None]
    implied = (table - means[:, None]) @ _MASSES
    below = np.clip(np.sum(implied < 0, axis=1, keepdims=True) - 1, 0, len(_SHIFTS) - 2)
    low, rise = implied[rows, below], implied[rows, below + 1] - implied[rows, below]
    share = np.divide(-low, rise, out=np.zeros_like(low), where=rise > 0).clip(0, 1)
    shifts = _SHIFTS[below] + share * (_SHIFTS[1] - _SHIFTS[0])
    return interpolate_rows(table, SCORES, scores + shifts)


def interpolate_rows(table: Matrix, grid: Vector, at: Matrix) -> Matrix:
    """Each row of `table`, given on an even `grid`, `at` its own points; straight beyond it."""
    rows, places = np.arange(len(table))[:, None], (at - grid[0]) / (grid[1] - grid[0])
    pieces = places.astype(np.intp).clip(0, len(grid) - 2)
    first = table[rows, pieces]
    return np.asarray(first + (places - pieces) * (table[rows, pieces + 1] - first))
