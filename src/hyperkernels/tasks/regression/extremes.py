"""True targets that lie far from all others, and that no column accounts for: large claims.

Least squares would bend the kernel round each of them, and predict wild values nearby. So the
regression is fitted to the other rows, and these form a second component of a mixture: any new row
has one of their values, with the probability that it had in the table.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperkernels.encoding.training import Training
from hyperkernels.runtime.arrays import Mask, Vector
from hyperkernels.storage.registry import storable
from hyperkernels.tasks.regression.mean_curve import MeanCurve
from hyperkernels.tasks.regression.transform import TargetTransform


@storable("Extremes")
@dataclass(frozen=True, eq=False)
class Extremes:
    """One target's extreme `values`, ascending, and their `shares` of the table's weight.

    The first `n_low` of them lie below the ordinary targets, and the rest above.
    """

    values: Vector
    shares: Vector
    n_low: int

    @classmethod
    def of(cls, y: Vector, weights: Vector, aside: Mask) -> Self:
        """From all rows. One that was set `aside` for another target may be ordinary in this."""
        low, high = y < y[~aside].min(), y > y[~aside].max()
        rows = np.flatnonzero(low | high)
        rows = rows[np.argsort(y[rows])]
        return cls(y[rows], weights[rows] / weights.sum(), int(low.sum()))

    def added_to(self, curve: MeanCurve, transform: TargetTransform) -> MeanCurve:
        """The means of the mixture, given those of the ordinary rows."""
        ordinary = 1 - self.shares.sum()
        means = ordinary * curve.means + self.shares @ self.values
        return replace(
            curve, means=means.clip(transform.low, transform.high), slope=ordinary * curve.slope
        )

    def limits(self, levels: Vector) -> tuple[Vector, Vector]:
        """The least and the most that each quantile can be, given the share of these values."""
        low, high = slice(self.n_low), slice(self.n_low, None)
        from_top = np.searchsorted(np.cumsum(self.shares[high][::-1]), 1 - levels)
        from_bottom = np.searchsorted(np.cumsum(self.shares[low]), levels)
        least = np.append(self.values[high][::-1], -np.inf)[from_top]
        return least, np.append(self.values[low], np.inf)[from_bottom]


def are_extreme(training: Training) -> Mask:
    """Which of the distinct rows are set aside."""
    return np.isin(training.origin, training.extremes)


def ordinary_rows(training: Training) -> Training:
    """What the kernel and the regression are fitted to."""
    return training.without(np.flatnonzero(are_extreme(training)))
