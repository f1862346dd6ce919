"""The evidence under any likelihood, by Laplace's approximation.

See Rasmussen and Williams, "Gaussian Processes for Machine Learning", sections 3.4 and 5.5.
"""

from typing import NamedTuple

import numpy as np

from hyperkernels.data.sample import Observations
from hyperkernels.likelihoods.base import Likelihood
from hyperkernels.linalg import lapack
from hyperkernels.linalg.factor import Factor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.solvers.exact import GramSystem
from hyperkernels.solvers.newton import find_mode

_LEAST_CURVATURE = 1e-12  # keeps the ridge 1 / curvature finite where the loss is flat


class LaplaceEvidence(NamedTuple):
    """Minus the log evidence, twice its gradient by the Gram matrix, and the latent mode.

    Beside the loss itself, a parameter of the likelihood moves the value through each row's
    gradient, which moves the mode, and through its curvature. The last two are those derivatives.
    """

    value: float
    double_gradient: Matrix
    mode: Matrix
    by_gradients: Vector
    by_curvatures: Vector


def laplace_evidence(
    gram: Matrix,
    likelihood: Likelihood,
    observed: Observations,
    guess: Matrix | None,
    tolerance: float,
) -> LaplaceEvidence:
    """For one latent function with covariance `gram`. Newton's method starts from `guess`."""
    mode = find_mode(GramSystem(gram), likelihood, 1.0, tolerance, observed, guess)
    loss, _, curvature = likelihood.terms(observed, mode.latent)
    coefficients, curvature = mode.coefficients[:, 0], np.maximum(curvature, _LEAST_CURVATURE)
    ridges = 1 / (observed.weights * curvature[:, 0])
    factor = Factor.of(gram, ridges, inverted=True)
    value = observed.weights @ loss[:, 0] + coefficients @ (mode.latent[:, 0] - mode.intercept) / 2
    value += (factor.log_determinant() - np.log(ridges).sum()) / 2
    inverse = factor.inverse(np.empty_like(gram))
    # The implicit term (their equation 5.23): the mode depends on K, and the determinant on it.
    leverages = 1 - ridges * inverse.diagonal()
    by_mode = leverages * (likelihood.curvature_slope(observed, mode.latent) / curvature)[:, 0] / 2
    by_mode -= inverse @ (gram @ by_mode)
    left = np.column_stack([coefficients, by_mode])
    lapack.gemm_nt(left, np.column_stack([by_mode - coefficients, coefficients]), inverse)
    by_terms = -observed.weights * (gram @ by_mode), leverages / curvature[:, 0] / 2
    return LaplaceEvidence(float(value), inverse, mode.latent, *by_terms)
