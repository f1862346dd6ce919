"""From a student's outputs to the mean and the quantiles of one target.

The student gives a latent value and a spread around it. Both the mean and every quantile rise with
the latent value, so a term that is added to it moves them all the same way.
"""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.special import ndtr

from hyperkernels.model.regression.counts import CountNoise, RateCurve
from hyperkernels.model.regression.tilting import interpolate_rows
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("RisingCurve")
@dataclass(frozen=True, eq=False)
class RisingCurve:
    """A line through `values` at first, first + step, and so on. It is straight beyond them."""

    first: float
    step: float
    values: Vector

    def __call__(self, x: Matrix) -> Matrix:
        grid = self.first + self.step * np.arange(len(self.values))
        return interpolate_rows(self.values[None], grid, x.reshape(1, -1)).reshape(x.shape)


@storable("TargetHead")
@dataclass(frozen=True, eq=False)
class TargetHead:
    """One target's answers, which stay between `low` and `high`.

    mean_curve: from the latent value to the mean.
    link: from a quantile on the latent scale to that of the target.
    scores: the Gaussian scores at which the student gives quantiles; ascending, around 0.
    copy_error: the deviation of the student's latent value from its teacher's. It widens the
        quantiles as independent Gaussian noise would.
    """

    mean_curve: RisingCurve
    link: RisingCurve
    scores: Vector
    low: float
    high: float
    copy_error: float

    def mean(self, latent: Vector, auxiliary: Vector | None = None) -> Vector:
        return self.mean_curve(latent).clip(self.low, self.high)

    def quantiles(
        self, latent: Vector, spread: Matrix, scores: Vector, auxiliary: Vector | None = None
    ) -> Matrix:
        """At any Gaussian `scores`; shape (m, len(scores)). Any `auxiliary` errors widen them.

        A row of `spread` holds the logarithm of a deviation, and then for each of the head's own
        scores the asinh of the quantile's distance from the latent value, in such deviations.
        Sorting those keeps quantiles from crossing (Chernozhukov et al., 2010).
        """
        offsets = np.exp(spread[:, :1]) * np.sinh(np.sort(spread[:, 1:], axis=1))
        medians = offsets[:, len(self.scores) // 2, None]
        widened = np.sign(self.scores) * np.hypot(offsets - medians, self.copy_error * self.scores)
        below, shares = self.pieces(scores)
        lower, upper = widened[:, below], widened[:, below + 1]
        on_scale = latent[:, None] + medians + lower + shares * (upper - lower)
        found = self.link(on_scale)
        if auxiliary is not None:
            centres, errors = (
                self.link(latent[:, None] + medians),
                np.nan_to_num(auxiliary)[:, None],
            )
            found = centres + np.sign(scores) * np.hypot(found - centres, errors * scores)
        return found.clip(self.low, self.high)

    def pieces(self, scores: Vector) -> tuple[Indices, Vector]:
        """For each score, the head's own score below it and the share of the way to the next."""
        below = np.searchsorted(self.scores[1:-1], scores, side="right")
        return below, (scores - self.scores[below]) / np.diff(self.scores)[below]


@storable("CountHead")
@dataclass(frozen=True, eq=False)
class CountHead:
    """As `TargetHead`, for a count. The `auxiliary` values are exposures, and are 1 where missing.

    The latent value is the log rate, and the spread is the logarithm of its deviation.
    """

    low: ClassVar[float] = 0.0
    high: ClassVar[float] = np.inf

    curve: RateCurve
    noise: CountNoise
    copy_error: float

    def mean(self, latent: Vector, auxiliary: Vector | None = None) -> Vector:
        return self.curve(latent) * (1 if auxiliary is None else np.nan_to_num(auxiliary, nan=1))

    def quantiles(
        self, latent: Vector, spread: Matrix, scores: Vector, auxiliary: Vector | None = None
    ) -> Matrix:
        variances = np.exp(2 * spread[:, 0]) + self.copy_error**2
        return self.noise.quantiles(self.mean(latent, auxiliary), variances, ndtr(scores))


Head: TypeAlias = TargetHead | CountHead
