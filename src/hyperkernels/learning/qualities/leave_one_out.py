"""The leave-one-out error of kernel ridge regression, in closed form."""

import numpy as np

from hyperkernels.learning.qualities.base import Score
from hyperkernels.learning.qualities.noise import NoisyQuality
from hyperkernels.linalg.factor import invert
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("LeaveOneOut")
class LeaveOneOut(NoisyQuality):
    """The weighted mean of r_i², where r_i = α_i / [A⁻¹]_ii is row i's residual once left out.

    A = K + σ² diag(1 / weights) and α = A⁻¹Y. The squares of several columns of Y add up.
    The noise σ² is learned along with the kernel.

    Parameters
    ----------
    targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Y: standardised numbers, or labels coded as numbers such as ±1.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import LeaveOneOut
    >>> y = np.array([1.0, 1.0, -1.0, -1.0])
    >>> quality = LeaveOneOut(y)
    >>> quality.value(np.outer(y, y)) < quality.value(np.eye(4))
    True
    """

    scale_free = True  # the noise can shrink along with K
    averaged = True

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        _, slope = self.add_noise(gram, params)
        invert(gram)
        inverse, pivots = gram, gram.diagonal()[:, None]
        coefficients = inverse @ self.targets
        shares = (self.weights / self.weights.sum())[:, None]
        residuals = coefficients / pivots
        losses = shares * np.sum(residuals**2, axis=1, keepdims=True)
        # dA⁻¹ = −A⁻¹ dA A⁻¹ reaches the loss through both α and the diagonal.
        by_coefficients = inverse @ (shares * residuals / pivots)
        inverse *= np.sqrt(2 * losses / pivots)
        gradient = inverse.T @ inverse
        gradient -= np.hstack([by_coefficients, coefficients]) @ np.vstack(
            [coefficients.T, by_coefficients.T]
        )
        by_noise = gradient.diagonal() @ (1 / self.weights)
        return Score(float(losses.sum()), gradient, np.array([by_noise * slope]), coefficients)

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        """The negative log prior of the noise, divided by the total weight, as the loss is a mean.

        Parameters
        ----------
        params : ndarray of shape (n_params,)
            The quality's own parameters, shaped like `start`.

        Returns
        -------
        value : float
        gradient : ndarray of shape (n_params,)
        """
        value, gradient = super().penalty(params)
        return value / self.weights.sum(), gradient / self.weights.sum()
