"""Even functions of one variable, given by a table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Tabulated")
@dataclass(frozen=True, eq=False)
class Tabulated:
    """φ(t), linear between `values` at even steps from t = 0 to `radius`; even, and 0 beyond."""

    values: Vector
    radius: float = 1.0

    def __call__(self, t: ArrayLike) -> Matrix:
        """φ(t), in the shape of `t`."""
        last = len(self.values) - 1
        position = np.abs(np.asarray(t, dtype=np.float64)) * (last / self.radius)
        # Even steps need no search, which makes this several times faster than `np.interp`.
        inside = np.minimum(position, last)
        cell = np.fmin(inside, last - 1).astype(np.intp)
        values = self.values.take(cell) + (inside - cell) * np.diff(self.values).take(cell)
        return values * (position <= last)

    def __repr__(self) -> str:
        return f"Tabulated({len(self.values)} values, radius={self.radius:.4g})"
