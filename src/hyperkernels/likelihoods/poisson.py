"""Counts, whose latent value is the logarithm of their rate."""

import numpy as np

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix

# A Newton step may overshoot by far. These limits keep its loss finite, so that it is halved.
_LOG_MEANS = (-30.0, 100.0)


class Poisson(Likelihood):
    """μ − y log μ, where log μ = f + offset. A row's offset is the logarithm of its exposure."""

    name = "Poisson"

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        log_means = (latent + _offsets(observed)).clip(*_LOG_MEANS)
        means = np.exp(log_means)
        return Terms(means - observed.targets * log_means, means - observed.targets, means)

    def curvature_slope(self, observed: Observations, latent: Matrix) -> Matrix:
        return self.terms(observed, latent).curvature

    def intercept(self, observed: Observations) -> float:
        """The logarithm of the overall rate. Half an event more keeps it finite."""
        events = observed.weights @ observed.targets[:, 0] + 0.5
        exposure = observed.weights @ np.exp(_offsets(observed)[:, 0])
        return float(np.log(events / exposure)) if exposure else 0.0


def _offsets(observed: Observations) -> Matrix:
    given = observed.offsets
    return np.zeros((len(observed.weights), 1)) if given is None else given[:, None]


POISSON = Poisson()
