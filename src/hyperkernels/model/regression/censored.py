"""A fitted regression of a target that was censored. Its answers are of the true value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from hyperkernels.data.rows import Rows
from hyperkernels.model.regression.base import FittedRegression, Latent
from hyperkernels.model.regression.transform import TargetTransform
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

# Moments are sums over these Gaussian scores. Changing them takes a migration.
_SCORES = np.linspace(-4, 4, 33)
_MASSES = softmax(-(_SCORES**2) / 2)
_VALUES_AT_ONCE = 2**16


@storable("WarpedNoise")
@dataclass(frozen=True, eq=False)
class WarpedNoise:
    """A transformation model: W(t) = `slope` × f + deviation × ε, for the transformed target t.

    W is the rising line through the `knots` and their `heights`, and has a slope of 1 beyond them.
    Like Cox's baseline hazard, it tells when the events come, and f only tells to whom.
    The noise ε is sinh(`tail` × asinh(z) + `skew`) for a Gaussian z (Jones and Pewsey, 2009).
    """

    knots: Vector
    heights: Vector
    slope: float
    skew: float
    tail: float

    def values(self, latent: Matrix, deviations: Matrix | float, scores: Vector) -> Matrix:
        """t at the Gaussian `scores`, which broadcast against the others."""
        noise = np.sinh(self.tail * np.arcsinh(scores) + self.skew)
        return _through(self.slope * latent + deviations * noise, self.heights, self.knots)

    def scores(self, latent: Matrix, deviations: Matrix | float, values: Matrix) -> Matrix:
        """The inverse of `values`."""
        noise = (_through(values, self.knots, self.heights) - self.slope * latent) / deviations
        return np.sinh((np.arcsinh(noise) - self.skew) / self.tail)


def _through(x: Matrix, knots: Vector, heights: Vector) -> Matrix:
    inside = x.clip(knots[0], knots[-1])
    return np.asarray(np.interp(inside, knots, heights) + (x - inside))


@storable("CensoredRegression")
@dataclass(frozen=True, eq=False, kw_only=True)
class CensoredRegression(FittedRegression):
    """The `shape` turns `latent` into the distribution of the transformed target.

    Its deviation is that of the Gaussian process, whose noise has the `noise_variance`. The mean
    takes the `typical_deviation` instead, so that it ranks the rows as `latent` does.
    `held_out_latent` goes with the rows of `leave_one_out`.
    """

    shape: WarpedNoise
    latent_variance: Variance
    noise_variance: float
    typical_deviation: float
    held_out_latent: Matrix

    @property
    def variance(self) -> Variance:
        return self.latent_variance

    @property
    def noise(self) -> float:
        return self.noise_variance

    @property
    def typical_noise(self) -> float:
        return self.noise_variance

    def latent_at(self, rows: Rows) -> Latent:
        values, gaps = self.imputed(self.latent, rows)
        means = censored_means(values, self.typical_deviation, self.shape, self.transforms[0])
        return Latent(values, gaps, gaps, means)

    def noises_at(self, rows: Rows, latent: Latent) -> Vector:
        known = self.transforms[0].error_variances(rows.auxiliary_or(0.0), latent.values[:, 0])
        return self.noise_variance + known

    def quantiles_of(self, rows: Rows, latent: Latent, levels: Vector) -> Iterator[Matrix]:
        deviations, scores = self.latent_deviations(rows, latent), ndtri(levels)
        for at in slices(max(len(rows), 1), _VALUES_AT_ONCE // len(levels) + 1):
            values = self.shape.values(latent.values[at], deviations[at], scores)
            yield self.transforms[0].inverse(values)[:, None]

    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        quantiles = np.concatenate(list(self.quantiles_of(rows, latent, ndtr(_SCORES))))
        return np.hypot.reduce(np.sqrt(_MASSES) * (quantiles - latent.means[..., None]), axis=2)

    def held_out_survival(self, times: Matrix) -> Matrix:
        """At `times` of shape (1, k), for the rows of `leave_one_out`; shape (m, 1, k)."""
        values = self.transforms[0](times[0])
        return ndtr(-self.shape.scores(self.held_out_latent, self.typical_deviation, values))[
            :, None
        ]

    def latent_deviations(self, rows: Rows, latent: Latent) -> Matrix:
        """Those of the function and the noise together; shape (m, 1)."""
        own = self.variance(rows) + self.variances_beyond(rows) + self.noises_at(rows, latent)
        return np.sqrt(own[:, None] + latent.gaps)


def censored_means(
    values: Matrix, deviation: float, shape: WarpedNoise, transform: TargetTransform
) -> Matrix:
    """Of the true target, at these latent `values`; shape (m, 1)."""
    means = np.empty_like(values)
    for at in slices(len(values), _VALUES_AT_ONCE // len(_SCORES)):
        means[at, 0] = transform.inverse(shape.values(values[at], deviation, _SCORES)) @ _MASSES
    return means
