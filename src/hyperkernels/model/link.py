"""From least-squares estimates of class indicators to log probabilities.

Such an estimate is already close to a probability, so a softmax of it is badly calibrated: what
is wanted is near its logarithm. But it strays below 0, where it says little. The link is therefore
a learned rising curve, steep just above 0.
"""

from dataclasses import dataclass

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Link")
@dataclass(frozen=True, eq=False)
class Link:
    """offsets + slopes[0] × s + Σ_b slopes[b] × asinh(s / b − 1), for each class's estimate s."""

    slopes: Vector
    offsets: Vector
    bends: tuple[float, ...]

    def __call__(self, estimates: Matrix) -> Matrix:
        return np.tensordot(self.slopes, link_curves(estimates, self.bends), 1) + self.offsets


@storable("Linked")
@dataclass(frozen=True, eq=False)
class Linked:
    """Log probabilities, up to a constant for each row, from a machine for class indicators."""

    machine: Predictor
    link: Link

    def __call__(self, rows: Rows) -> Matrix:
        return self.link(self.machine(rows))


def link_curves(estimates: Matrix, bends: tuple[float, ...]) -> Matrix:
    """The terms of a link, one for each of its slopes."""
    return np.stack([estimates, *(np.arcsinh(estimates / bend - 1) for bend in bends)])
