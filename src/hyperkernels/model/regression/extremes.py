"""Targets far from all others, which form a second component of a mixture."""

from dataclasses import dataclass, replace

import numpy as np

from hyperkernels.model.regression.mean_curve import MeanCurve
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.runtime.arrays import Vector
from hyperkernels.storage.registry import storable


@storable("Extremes")
@dataclass(frozen=True, eq=False)
class Extremes:
    """One target's extreme `values`, ascending, and their `shares` of the table's weight.

    The first `n_low` of them lie below the ordinary targets, and the rest above.
    """

    values: Vector
    shares: Vector
    n_low: int

    def added_to(self, curve: MeanCurve, transform: TargetTransform) -> MeanCurve:
        """The means of the mixture, given those of the ordinary rows."""
        ordinary = 1 - self.shares.sum()
        means = ordinary * curve.means + self.shares @ self.values
        return replace(
            curve, means=means.clip(transform.low, transform.high), slope=ordinary * curve.slope
        )

    def included_in(self, means: Vector) -> Vector:
        """The inverse of `removed_from`."""
        return (1 - self.shares.sum()) * means + self.shares @ self.values

    def removed_from(self, means: Vector) -> Vector:
        """The means of the ordinary rows, given those of the mixture."""
        return (means - self.shares @ self.values) / (1 - self.shares.sum())

    def limits(self, levels: Vector) -> tuple[Vector, Vector]:
        """The least and the most that each quantile can be, given the share of these values."""
        low, high = slice(self.n_low), slice(self.n_low, None)
        from_top = np.searchsorted(np.cumsum(self.shares[high][::-1]), 1 - levels)
        from_bottom = np.searchsorted(np.cumsum(self.shares[low]), levels)
        least = np.append(self.values[high][::-1], -np.inf)[from_top]
        return least, np.append(self.values[low], np.inf)[from_bottom]
