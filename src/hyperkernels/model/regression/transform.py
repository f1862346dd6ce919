"""A monotone map from a target to the standardised scale on which the kernel models it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import boxcox

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

# Gauss–Hermite quadrature for a standard Gaussian.
NODES, MASSES = np.polynomial.hermite_e.hermegauss(5)
MASSES /= MASSES.sum()
_FARTHEST = 30  # so that an exponential stays finite


@storable("TargetTransform")
@dataclass(frozen=True)
class TargetTransform:
    """t = (boxcox(u, power) − centre) / scale, where u = (y − origin) / unit; power is 1, ½ or 0.

    The training targets have u ≤ 1. Above that the inverse is a line, so it never explodes.
    Below `floor`, the least training t of a root or logarithm, the inverse flattens out; spreads
    are taken there at the lowest, so that they do not vanish. The inverse stays between the
    target's bounds, `low` and `high`.
    """

    power: float
    origin: float
    unit: float
    centre: float = 0.0
    scale: float = 1.0
    floor: float = -np.inf
    low: float = -np.inf
    high: float = np.inf

    def __call__(self, y: Vector) -> Vector:
        if self.unit == 0:
            return np.zeros_like(y)
        u = (y - self.origin) / self.unit
        transformed = u - 1 if self.power == 1 else boxcox(np.maximum(u, 1e-12), self.power)
        return (transformed - self.centre) / self.scale

    def log_slope(self, y: Vector) -> Vector:
        """log dt/dy, up to the targets' units."""
        u = (y - self.origin) / self.unit
        return (self.power - 1) * np.log(u) - np.log(self.scale)

    def error_variances(self, errors: Vector, t: Vector) -> Vector:
        """Those of targets near `t` that have these errors, on this scale (the delta method)."""
        if self.unit == 0:
            return np.zeros_like(errors)
        y = replace(self, low=-np.inf, high=np.inf).inverse(np.maximum(t, self.floor))
        slopes = np.exp(self.log_slope(y)) if self.power < 1 else 1 / self.scale
        return (slopes * errors / self.unit) ** 2

    def inverse(self, t: Matrix) -> Matrix:
        transformed = t * self.scale + self.centre
        inside, beyond = np.minimum(transformed, 0), np.maximum(transformed, 0)
        if self.power == 0:
            u = np.exp(inside)
        else:
            u = 1 + inside if self.power == 1 else np.maximum(1 + inside / 2, 0) ** 2
        return np.clip(self.origin + self.unit * (u + beyond), self.low, self.high)

    @property
    def is_linear(self) -> bool:
        return self.power == 1 and self.low == -np.inf and self.high == np.inf

    def overshoot(self, t: Vector) -> Vector:
        """By how much the inverse would lie higher, if it did not turn into a line."""
        if self.power == 1:
            return np.zeros_like(t)
        beyond = (t * self.scale + self.centre).clip(0, _FARTHEST)
        return self.unit * (np.expm1(beyond) - beyond if self.power == 0 else beyond**2 / 4)

    def moved_within_bounds(self, y: Matrix, steps: Matrix) -> Matrix:
        """`y` plus the `steps`, which shorten as they near a bound, so that none piles up on it."""
        y = y.clip(self.low, self.high)
        if not steps.any():
            return y
        room = np.where(steps < 0, y - self.low, self.high - y)
        return y + steps / (
            1 + np.divide(np.abs(steps), room, out=np.full_like(y, np.inf), where=room > 0)
        )

    def confined(self, t: Vector) -> Vector:
        """The nearest transformed values whose targets lie within the bounds."""
        return t.clip(*self._transformed_bounds)

    def mean(self, t: Vector, deviation: Vector | float) -> Vector:
        """The mean of y if its transformed value is Gaussian around `t`."""
        if self.is_linear:
            return self.inverse(t)
        return np.clip(MASSES @ self.inverse(t + NODES[:, None] * deviation), self.low, self.high)

    def shifted(self, t: Vector, offset: Vector) -> Vector:
        """The y whose transformed value is `offset` from `t`. At a bound, it is exactly that."""
        moved = np.where(offset > 0, np.maximum(t, self.floor), t) + offset
        least, most = self._transformed_bounds
        inside = np.where(moved >= most, self.high, self.inverse(moved))
        return np.where(moved <= least, self.low, inside)

    @cached_property
    def _transformed_bounds(self) -> tuple[float, float]:
        bounds = np.array([self.low, self.high])
        if self.unit == 0:
            return -np.inf, np.inf
        least, most = np.where(np.isinf(bounds), bounds, self(bounds))
        # A root or logarithm never reaches a bound below its origin.
        return (-np.inf if self.power < 1 and self.low < self.origin else least), most
