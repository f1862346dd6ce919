"""Two classes, coded as ±1, under the loss of a support vector machine."""

import numpy as np

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix


class SquaredHinge(Likelihood):
    """½ max(1 − y f, 0)². Rows outside the margin have no curvature, and drop out of the fit."""

    name = "hinge"

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        shortfalls = 1 - observed.targets * latent
        # The closest row always stays in, since a step on no rows would go back to f = 0.
        inside = (shortfalls >= min(0, shortfalls.max())).astype(np.float64)
        loss = np.maximum(shortfalls, 0) ** 2 / 2
        return Terms(loss, -observed.targets * shortfalls * inside, inside)


SQUARED_HINGE = SquaredHinge()
