"""Numbers with Gaussian noise. The ridge of the fit is the variance of that noise."""

import numpy as np

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix


class Gaussian(Likelihood):
    """½ (y − f)². Several targets share one factorisation."""

    name = "least squares"
    is_quadratic = True

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        errors = latent - observed.targets
        return Terms(errors**2 / 2, errors, np.ones((len(errors), 1)))


GAUSSIAN = Gaussian()
