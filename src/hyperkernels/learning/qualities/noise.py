"""The noise σ² that some qualities learn along with the kernel."""

import numpy as np

from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.span import Box
from hyperkernels.model.variance import row_noise
from hyperkernels.runtime.arrays import Matrix, Vector

# The prior of log σ², in units of the targets' variance.
LOG_NOISE_MEAN = -1.5
LOG_NOISE_DEVIATION = 4.0
# The noise is far better determined than other parameters, so L-BFGS moves it in small units.
_UNIT = 0.35
_FARTHEST = 20 / _UNIT


class NoisyQuality(Quality):
    """A quality of standardised targets, shape (n,) or (n, q), whose one parameter sets log σ².

    A weight is a count, so row i has noise σ² / weights[i].
    """

    def __init__(self, targets: Matrix, weights: Vector | None = None) -> None:
        self.targets = np.ascontiguousarray(targets, dtype=np.float64).reshape(len(targets), -1)
        self.weights = np.ones(len(targets)) if weights is None else weights

    @property
    def start(self) -> Vector:
        return np.zeros(1)

    @property
    def domain(self) -> Box:
        return Box(np.array([-_FARTHEST]), np.array([_FARTHEST]))

    def noise(self, params: Vector) -> float:
        """The variance of the noise.

        Parameters
        ----------
        params : ndarray of shape (n_params,)
            The quality's own parameters, shaped like `start`.

        Returns
        -------
        noise : float
            σ².
        """
        return float(np.exp(LOG_NOISE_MEAN + _UNIT * params[0]))

    def _params_of(self, noise: float) -> Vector:
        """The inverse of `noise`."""
        params = (np.log([noise + 1e-300]) - LOG_NOISE_MEAN) / _UNIT
        return params.clip(-_FARTHEST, _FARTHEST)

    def add_noise(self, gram: Matrix, params: Vector) -> tuple[float, float]:
        """Add each row's noise to the diagonal.

        Parameters
        ----------
        gram : ndarray of shape (n_samples, n_samples)
            It is changed in place.
        params : ndarray of shape (n_params,)
            The quality's own parameters, shaped like `start`.

        Returns
        -------
        noise : float
            σ².
        slope : float
            Its derivative by the parameter.
        """
        noise = self.noise(params)
        gram.flat[:: len(gram) + 1] += row_noise(noise, self.weights)
        return noise, _UNIT * noise

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        gradient = params * (_UNIT / LOG_NOISE_DEVIATION) ** 2
        return float(params @ gradient / 2), gradient
