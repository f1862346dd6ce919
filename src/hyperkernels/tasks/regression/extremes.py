"""True targets that lie far from all others, and that no column accounts for: large claims.

Least squares would bend the kernel round each of them, and predict wild values nearby. So the
regression is fitted to the other rows, and these form a second component of a mixture: any new row
has one of their values, with the probability that it had in the table.
"""

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.model.regression.extremes import Extremes
from hyperkernels.runtime.arrays import Mask, Vector


def extremes_of(y: Vector, weights: Vector, aside: Mask) -> Extremes:
    """From all rows. One that was set `aside` for another target may be ordinary in this."""
    low, high = y < y[~aside].min(), y > y[~aside].max()
    rows = np.flatnonzero(low | high)
    rows = rows[np.argsort(y[rows])]
    return Extremes(y[rows], weights[rows] / weights.sum(), int(low.sum()))


def are_extreme(training: Training) -> Mask:
    """Which of the distinct rows are set aside."""
    return np.isin(training.origin, training.extremes)


def ordinary_rows(training: Training) -> Training:
    """What the kernel and the regression are fitted to."""
    return training.without(np.flatnonzero(are_extreme(training)))
