"""Kernels that are a product, over the columns, of one profile φ of the difference."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import scipy

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.tiles.loops import decay_in_place
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

Profile: TypeAlias = str | Callable[[Matrix], Matrix]
"""A name, or a function that takes an array of distances t ≥ 0 to φ(t), entry by entry."""

# The product of these profiles is the exponential of a distance, which is cheaper to compute.
_METRICS = {"gaussian": "sqeuclidean", "exponential": "cityblock"}


def _cubic_bspline(t: Matrix) -> Matrix:
    outer, inner = np.maximum(2 - t, 0), np.maximum(1 - t, 0)
    return outer * outer * outer / 4 - inner * inner * inner


PROFILES: dict[str, Callable[[Matrix], Matrix]] = {
    "gaussian": lambda t: np.exp(-t * t),
    "exponential": lambda t: np.exp(-t),
    "linear_bspline": lambda t: np.maximum(1 - t, 0),
    "cubic_bspline": _cubic_bspline,
    "damped_oscillator": lambda t: np.exp(-t) * np.cos(2 * t),
}


def profile_function(profile: Profile) -> Callable[[Matrix], Matrix]:
    return PROFILES[profile] if isinstance(profile, str) else profile


@storable("Separable")
@dataclass(frozen=True, eq=False)
class Separable(Kernel):
    """k(x, x') = Π_j φ(rates_j |x_j − x'_j|), with φ scaled to φ(0) = 1."""

    profile: Profile
    rates: Vector = field(repr=False)

    def gram(self, x: Rows, y: Rows) -> Matrix:
        left, right = x.numbers * self.rates, y.numbers * self.rates
        if isinstance(self.profile, str) and self.profile in _METRICS:
            gram = scipy.spatial.distance.cdist(left, right, _METRICS[self.profile])
            decay_in_place(gram.reshape(-1))
            return gram
        function = profile_function(self.profile)
        peak = function(np.zeros(1))[0]
        gram = np.ones((len(x), len(y)))
        for column, other in zip(left.T, right.T, strict=True):
            gram *= function(np.abs(column[:, None] - other)) / peak
        return gram
