"""Numbers with Gaussian noise, of which some give only a limit (the Tobit model)."""

import numpy as np
from scipy.special import erfcx, log_ndtr

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix

# In deviations. A row further inside its limit tells nothing, and this keeps its curvature above 0.
_FARTHEST = 7.0


class Censored(Likelihood):
    """½ (y − f)² / σ² for an exact target, and −log Φ(side × (f − y) / σ) for a limit.

    σ² is the `noise`, plus the variance of the row's known error if it has one.
    """

    name = "censored"

    def __init__(self, noise: float) -> None:
        self.noise = noise

    def terms(self, observed: Observations, latent: Matrix) -> Terms:
        sides, deviations = _sides(observed), self._deviations(observed)
        errors = (latent - observed.targets) / deviations
        margins = np.minimum(sides * errors, _FARTHEST)
        ratios = _mills_ratios(margins)
        return Terms(
            np.where(sides, -log_ndtr(margins), errors**2 / 2),
            np.where(sides, -sides * ratios, errors) / deviations,
            np.where(sides, np.minimum(ratios * (margins + ratios), 1), 1) / deviations**2,
        )

    def curvature_slope(self, observed: Observations, latent: Matrix) -> Matrix:
        sides, deviations = _sides(observed), self._deviations(observed)
        margins = np.minimum(sides * (latent - observed.targets) / deviations, _FARTHEST)
        ratios = _mills_ratios(margins)
        slopes = ratios * (1 - (margins + ratios) * (margins + 2 * ratios))
        return np.asarray(sides * slopes / deviations**3)

    def normaliser(self, observed: Observations) -> Matrix:
        return np.where(_sides(observed), 0.0, np.log(self._deviations(observed)))

    def _deviations(self, observed: Observations) -> Matrix:
        known = 0.0 if observed.variances is None else observed.variances[:, None]
        return np.sqrt(self.noise + known)


def _sides(observed: Observations) -> Matrix:
    return (
        np.zeros_like(observed.targets)
        if observed.sides is None
        else observed.sides.astype(np.float64)
    )


def _mills_ratios(margins: Matrix) -> Matrix:
    """φ / Φ, which stays exact where both underflow."""
    return np.sqrt(2 / np.pi) / erfcx(-margins / np.sqrt(2))
