"""The Gaussian kernel."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.kernels.radial import RadialKernel
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.storage.registry import storable

# Products of smaller values than exp(this) underflow, which slows BLAS and LAPACK manyfold.
_LEAST_EXPONENT = -150.0


@storable("Gaussian")
@dataclass(frozen=True)
class Gaussian(RadialKernel):
    """k(x, x') = exp(−‖x − x'‖² / (2 width²)), so scikit-learn's γ is 1 / (2 width²).

    Parameters
    ----------
    width : float, default=1.0
        The distance at which the kernel has fallen to exp(−½); positive.

    Examples
    --------
    >>> from hyperkernels.kernels import Gaussian
    >>> Gaussian(width=2.0)([[0.0], [2.0]]).round(2)
    array([[1.  , 0.61],
           [0.61, 1.  ]])
    """

    width: float = 1.0

    def of_squared_distances(self, squares: Matrix) -> Matrix:
        exponents = squares * (-0.5 / self.width**2)
        return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
