"""A fitted regression of counts, each of which has an exposure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincc

from hyperkernels.data.rows import Rows
from hyperkernels.model.regression.base import FittedRegression, Latent
from hyperkernels.model.variance import Variance
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices
from hyperkernels.storage.registry import storable

_VALUES_AT_ONCE = 2**16
_MOST_LOG_VARIANCE = 5.0  # so that the variance of a rate stays finite
_TINY = 1e-12


@storable("RateCurve")
@dataclass(frozen=True)
class RateCurve:
    """From a latent value f to the rate, exp(`shift` + `slope` × f).

    Above `highest`, the largest f of a held-out row, the rate goes on as a line.
    """

    shift: float
    slope: float
    highest: float

    def __call__(self, values: Matrix) -> Matrix:
        inside = np.minimum(values, self.highest)
        return np.exp(self.shift + self.slope * inside) * (1 + self.slope * (values - inside))


@storable("CountNoise")
@dataclass(frozen=True)
class CountNoise:
    """A count of mean μ is negative binomial, with the variance (1 + `linear`) μ + `quadratic` μ².

    Doubt about its log rate adds to that. Amounts that are not whole are counted in some `unit`.
    """

    linear: float
    quadratic: float
    unit: float

    def excess(self, means: Matrix, log_variances: Matrix) -> Matrix:
        """The variance over the mean, less Poisson's 1, in units."""
        doubt = np.expm1(np.minimum(log_variances, _MOST_LOG_VARIANCE))
        factor = self.quadratic + (1 + self.quadratic) * doubt
        return np.maximum(self.linear + factor * means / self.unit, _TINY)

    def deviations(self, means: Matrix, log_variances: Matrix) -> Matrix:
        return np.sqrt(self.unit * means * (1 + self.excess(means, log_variances)))

    def quantiles(self, means: Matrix, log_variances: Matrix, levels: Vector) -> Matrix:
        """With a last axis for the `levels`. They are found by bisection of the distribution."""
        excess, counts = self.excess(means, log_variances)[..., None], means[..., None] / self.unit
        # Cantelli's inequality bounds each quantile.
        high = np.floor(counts + np.sqrt(counts * (1 + excess) * levels / (1 - levels)))
        sizes, chances, levels = np.broadcast_arrays(counts / excess, excess / (1 + excess), levels)
        low = np.full_like(high, -1.0)
        while (unsettled := high - low > np.maximum(1, _TINY * high)).any():
            middle = (low[unsettled] + high[unsettled]) // 2
            shares = betaincc(middle + 1, sizes[unsettled], chances[unsettled])
            reached = shares >= levels[unsettled]
            low[unsettled] = np.where(reached, low[unsettled], middle)
            high[unsettled] = np.where(reached, middle, high[unsettled])
        return self.unit * high


@storable("CountRegression")
@dataclass(frozen=True, eq=False, kw_only=True)
class CountRegression(FittedRegression):
    """`latent` gives the log rate, which the `curve` calibrates. A row without an exposure has 1.

    The `dispersion` was learned with the kernel, and the `spread` from held-out rows.
    """

    curve: RateCurve
    spread: CountNoise
    latent_variance: Variance
    dispersion: float
    typical_count: float

    @property
    def variance(self) -> Variance:
        return self.latent_variance

    @property
    def noise(self) -> float:
        return self.dispersion

    @property
    def typical_noise(self) -> float:
        return self.dispersion + 1 / self.typical_count

    def noises_at(self, rows: Rows, latent: Latent) -> Vector:
        counts = np.maximum(latent.means[:, 0] / self.spread.unit, _TINY)
        return self.spread.quadratic + (1 + self.spread.linear) / counts

    def latent_at(self, rows: Rows) -> Latent:
        values, gaps = self.imputed(self.latent, rows)
        return Latent(values, gaps, gaps, rows.auxiliary_or(1.0)[:, None] * self.curve(values))

    def quantiles_of(self, rows: Rows, latent: Latent, levels: Vector) -> Iterator[Matrix]:
        variances = self.log_variances(rows, latent)
        for at in slices(max(len(rows), 1), _VALUES_AT_ONCE // len(levels) + 1):
            yield self.spread.quantiles(latent.means[at], variances[at], levels)

    def deviations_of(self, rows: Rows, latent: Latent) -> Matrix:
        return self.spread.deviations(latent.means, self.log_variances(rows, latent))

    def rounded(self, draws: Matrix) -> Matrix:
        return self.spread.unit * np.round(draws / self.spread.unit)

    def log_variances(self, rows: Rows, latent: Latent) -> Matrix:
        """Those of the rows' log rates."""
        return (self.variance(rows) + self.variances_beyond(rows))[:, None] + latent.gaps
