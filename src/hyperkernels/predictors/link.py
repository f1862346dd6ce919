"""From least-squares estimates of class indicators to log probabilities.

Such an estimate is already close to a probability, so a softmax of it is badly calibrated: what
is wanted is near its logarithm. But it strays below 0, where it says little. The link is therefore
a learned rising curve, steep just above 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.predictors.blending import SLOPE_DEVIATION, fit_softmax
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# Each bend is steep from 0 to about twice this.
_BENDS = (0.02, 0.1)
# Of the slopes' priors. It takes many rows to show that a bend is due.
_DEVIATIONS = (SLOPE_DEVIATION, 0.3, 0.3)


@storable("Link")
@dataclass(frozen=True, eq=False)
class Link:
    """offsets + slopes[0] × s + Σ_b slopes[b] × asinh(s / b − 1), for each class's estimate s."""

    slopes: Vector
    offsets: Vector
    bends: tuple[float, ...]

    @classmethod
    def fit(cls, leave_one_out: Matrix, sample: Sample) -> Self:
        """The rising link with the least log loss on leave-one-out estimates of shape (n, q)."""
        slopes, offsets, _ = fit_softmax(_curves(leave_one_out, _BENDS), sample, _DEVIATIONS)
        return cls(slopes, offsets, _BENDS)

    def __call__(self, estimates: Matrix) -> Matrix:
        return np.tensordot(self.slopes, _curves(estimates, self.bends), 1) + self.offsets


@storable("Linked")
@dataclass(frozen=True, eq=False)
class Linked:
    """Log probabilities, up to a constant for each row, from a machine for class indicators."""

    machine: Predictor
    link: Link

    def __call__(self, rows: Rows) -> Matrix:
        return self.link(self.machine(rows))


def _curves(estimates: Matrix, bends: tuple[float, ...]) -> Matrix:
    return np.stack([estimates, *(np.arcsinh(estimates / bend - 1) for bend in bends)])
