"""Two classes, coded as ±1, whose latent value is their log odds."""

import numpy as np
from scipy.special import expit

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix

_LEAST_CURVATURE = 1e-9  # which keeps the working response of a very certain row finite


class Bernoulli(Likelihood):
    """log(1 + exp(−y f)). If it is `centred`, the prior mean is the log odds of the classes."""

    name = "logistic"

    def __init__(self, *, centred: bool = True) -> None:
        self.centred = centred

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        margins = observed.targets * latent
        wrong = expit(-margins)
        curvature = np.maximum(wrong * (1 - wrong), _LEAST_CURVATURE)
        return Terms(np.logaddexp(0, -margins), -observed.targets * wrong, curvature)

    def curvature_slope(self, observed: Observations, latent: Matrix) -> Matrix:
        chances = expit(latent)
        return chances * (1 - chances) * (1 - 2 * chances)

    def intercept(self, observed: Observations) -> float:
        """Half a row more in each class keeps it finite."""
        if not self.centred:
            return 0.0
        positive = observed.weights @ (observed.targets[:, 0] > 0)
        negative = observed.weights @ (observed.targets[:, 0] < 0)
        return float(np.log((positive + 0.5) / (negative + 0.5)))


BERNOULLI = Bernoulli()
