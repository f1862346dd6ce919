"""From a student's outputs to the mean and the quantiles of one target.

The student gives a latent value and a spread around it. Both the mean and every quantile rise with
the latent value, so a term that is added to it moves them all the same way.
"""

from dataclasses import dataclass

import numpy as np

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

    def mean(self, latent: Vector) -> Vector:
        return self.mean_curve(latent).clip(self.low, self.high)

    def quantiles(self, latent: Vector, spread: Matrix, scores: Vector) -> Matrix:
        """At any Gaussian `scores`; shape (m, len(scores)).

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
        return self.link(on_scale).clip(self.low, self.high)

    def pieces(self, scores: Vector) -> tuple[Indices, Vector]:
        """For each score, the head's own score below it and the share of the way to the next."""
        below = np.searchsorted(self.scores[1:-1], scores, side="right")
        return below, (scores - self.scores[below]) / np.diff(self.scores)[below]
