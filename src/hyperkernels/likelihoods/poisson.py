"""Counts, whose latent value is the logarithm of their rate."""

import numpy as np
from scipy.special import betaln

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix

# A Newton step may overshoot by far. These limits keep its loss finite, so that it is halved.
_LOG_MEANS = (-30.0, 100.0)
_NO_DISPERSION = 1e-100
_MOST_SHORTFALL = 10.0  # of a log exposure, so that one of 0 has a finite dispersion


class Poisson(Likelihood):
    """A count of mean μ, where log μ = f + offset. The offset is the logarithm of the exposure.

    To allow for overdispersion, each row's rate has a gamma factor of mean 1, whose variance is the
    `dispersion` α. The count is then negative binomial, with the variance μ + α μ². As α nears 0
    the loss becomes Poisson's, μ − y log μ.

    A row whose offset is below the `typical` one has a larger α, in inverse proportion to its
    exposure, as a sum of fewer claims varies more. An `inflation` multiplies the whole variance,
    which makes the loss a quasi-likelihood.
    """

    name = "Poisson"

    def __init__(
        self, dispersion: float = _NO_DISPERSION, inflation: float = 1.0, typical: float = -np.inf
    ) -> None:
        self.dispersion, self.inflation, self.typical = dispersion, inflation, typical

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        counts, alpha = observed.targets, self._dispersions(observed)
        log_means = _log_means(observed, latent)
        means = np.exp(log_means)
        loss = (counts + 1 / alpha) * np.log1p(alpha * means) - counts * log_means
        spread = 1 + alpha * means
        gradient, curvature = (
            (means - counts) / spread,
            means / spread * (1 + alpha * counts) / spread,
        )
        return Terms(*(each / self.inflation for each in (loss, gradient, curvature)))

    def curvature_slope(self, observed: Observations, latent: Matrix) -> Matrix:
        excess = self._dispersions(observed) * np.exp(_log_means(observed, latent))
        return self.terms(observed, latent).curvature * (1 - excess) / (1 + excess)

    def normaliser(self, observed: Observations) -> Matrix:
        counts, size = observed.targets, 1 / self._dispersions(observed)
        return betaln(counts + 1, size) + np.log(counts + size) + counts * np.log(size)

    def intercept(self, observed: Observations) -> float:
        """The logarithm of the overall rate. Half an event more keeps it finite."""
        events = observed.weights @ observed.targets[:, 0] + 0.5
        exposure = observed.weights @ np.exp(_offsets(observed)[:, 0])
        return float(np.log(events / exposure)) if exposure else 0.0

    def _dispersions(self, observed: Observations) -> Matrix:
        return self.dispersion * np.exp(
            (self.typical - _offsets(observed)).clip(0, _MOST_SHORTFALL)
        )


def _log_means(observed: Observations, latent: Matrix) -> Matrix:
    return (latent + _offsets(observed)).clip(*_LOG_MEANS)


def _offsets(observed: Observations) -> Matrix:
    given = observed.offsets
    return np.zeros((len(observed.weights), 1)) if given is None else given[:, None]
