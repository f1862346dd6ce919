"""The quantiles of a regression's residual at each row, on the transformed scale.

A residual is a score times a scale. The scale is the Gaussian process's deviation, which grows away
from the data, times a local factor that depends on the columns and the prediction. The scores have
empirical quantiles, so no Gaussian or symmetric shape is assumed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtrit

from hyperkernels.data.rows import Rows
from hyperkernels.model.expansion import Expansion
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("ScoreQuantiles")
@dataclass(frozen=True, eq=False)
class ScoreQuantiles:
    """`table[i, j]` is a quantile of the scores where the prediction is `centres[j]`.

    It is the one that a Gaussian has at `deviations[i]` from its mean.
    """

    deviations: Vector
    centres: Vector
    table: Matrix

    def __call__(self, predicted: Vector, level: Vector | float) -> Matrix:
        """The quantile of each `level` (first axis) at each prediction. It rises with the level."""
        deviation = ndtri(level)
        i = np.searchsorted(self.deviations[1:-1], deviation)
        share = (deviation - self.deviations[i]) / (self.deviations[i + 1] - self.deviations[i])
        at_centres = self.table[i] + share[..., None] * (self.table[i + 1] - self.table[i])
        places = np.interp(predicted, self.centres, np.arange(len(self.centres)))
        below = places.astype(np.intp)
        low, high = at_centres[..., below], at_centres.take(below + 1, axis=-1, mode="clip")
        return low + (places - below) * (high - low)


@storable("Uncertainty")
@dataclass(frozen=True, eq=False)
class Uncertainty:
    """What was learned from the held-out residuals of `n_residuals` rows, repeats included.

    variance, noise: those of the Gaussian process.
    familiar: the most variance that one of those rows had. Any excess is scaled neither by the
        local factor nor by the scores, and has the quantiles of Student's distribution.
    least: under uneven weights, the least variance that one of them had; else 0. The kernel may
        then take the noise for detail, and nothing vouches for a narrower interval.
    local: the standardised root of each target's local factor; see `local_factors`.
    local_noise: the noise that goes with the kernel of `local`, so that a later fit can keep both.
    local_powers: for each target, the power to which its local factor is raised.
    shapes: for each target, the quantiles of its scores, given predictions and levels.
    """

    variance: Variance
    noise: float
    familiar: float
    least: float
    n_residuals: float
    local: Expansion
    local_noise: float
    local_powers: Vector
    root_deviation: float
    least_root: float
    shapes: tuple[Callable[[Vector, Vector], Matrix], ...]

    def offsets(self, predicted: Matrix, near: Matrix, far: Matrix, levels: Vector) -> Matrix:
        """The residual's quantiles at rows with these `variances`; shape (levels, rows, q)."""
        student = _student_quantiles(self.n_residuals, levels.tobytes())[:, None, None]
        by_target = zip(self.shapes, predicted.T, strict=True)
        scores = np.stack([shape(t, levels) for shape, t in by_target], axis=-1)
        # The variances are added with their signs, so that quantiles never cross.
        squares = near * scores * np.abs(scores) + far * student * np.abs(student)
        return np.copysign(np.sqrt(np.abs(squares)), squares)

    def excess_variances(self, rows: Rows) -> Vector:
        """By how much the Gaussian process's variance at each row passes `familiar`."""
        return np.maximum(self.variance(rows) + self.noise - self.familiar, 0)

    def variances(
        self, rows: Rows, predicted: Matrix, known: Vector | float = 0.0
    ) -> tuple[Matrix, Matrix]:
        """The square of the scores' scale, and the variance in excess of `familiar`.

        The first includes the `known` variances of the rows' errors of measurement.
        """
        variances = (self.variance(rows) + self.noise)[:, None]
        near = variances.clip(self.least, self.familiar)
        roots = self.local(with_predictions(rows, predicted))
        factors = local_factors(roots, self.root_deviation, self.least_root) ** self.local_powers
        return (near + np.reshape(known, (-1, 1))) * factors**2, np.maximum(variances - near, 0)


@lru_cache(maxsize=8)
def _student_quantiles(freedom: float, levels: bytes) -> Vector:
    """They take longer than the rest of a row's answer, and the levels seldom change."""
    return stdtrit(freedom, np.frombuffer(levels))


def local_factors(standardised_roots: Matrix, deviation: float, least: float) -> Matrix:
    """The factors whose roots have mean 1 and this `deviation`, and are at `least` this."""
    return np.maximum(1 + deviation * standardised_roots, least) ** 2


def with_predictions(rows: Rows, predicted: Matrix) -> Rows:
    """The inputs of the local factor: the predictions become further numbers."""
    return replace(rows, numbers=np.hstack([rows.numbers, predicted]), excess=None)
