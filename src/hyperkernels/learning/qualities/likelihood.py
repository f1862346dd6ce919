"""The evidence under a likelihood that has a noise of its own, which is learned with the kernel."""

from collections.abc import Callable

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.learning.qualities.base import Score
from hyperkernels.learning.qualities.laplace import laplace_evidence
from hyperkernels.learning.qualities.noise import NoisyQuality
from hyperkernels.likelihoods.base import Likelihood, Terms
from hyperkernels.runtime.arrays import Matrix, Vector

Family = Callable[[float], Likelihood]
"""The likelihood for each noise: a variance, or the dispersion of counts."""

# The terms are cheap and smooth, so central differences give their derivatives by the noise.
_STEP = 1e-4
_LEAST_NOISE = 1e-6


class LikelihoodEvidence(NoisyQuality):
    """By Laplace's approximation. The latent function's covariance is `scale` times the Gram
    matrix. Newton's method for its mode stops at the `tolerance`.
    """

    def __init__(self, block: Sample, family: Family, scale: float, tolerance: float) -> None:
        super().__init__(block.targets, block.weights)
        self._observed, self._family = block.observed, family
        self._scale, self._tolerance = scale, tolerance
        self._mode: Matrix | None = None  # that of the last call, from which the next one starts

    def noise(self, params: Vector) -> float:
        return super().noise(params) + _LEAST_NOISE

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        observed = self._observed
        below, likelihood, above = (
            self._family(self.noise(params + k * _STEP)) for k in (-1, 0, 1)
        )
        gram *= self._scale
        found = laplace_evidence(gram, likelihood, observed, self._mode, self._tolerance)
        self._mode = found.mode

        def value_of(terms: Terms, normaliser: Matrix | float) -> float:
            """The evidence as far as it is linear in these terms, and with the mode moved."""
            losses = observed.weights @ (terms.loss + normaliser)[:, 0]
            by_terms = found.by_gradients @ terms.gradient + found.by_curvatures @ terms.curvature
            return float(losses + by_terms[0])

        low, high = (
            value_of(each.terms(observed, found.mode), each.normaliser(observed))
            for each in (below, above)
        )
        value = found.value + np.sum(observed.weights[:, None] * likelihood.normaliser(observed))
        gradient = found.double_gradient
        gradient *= self._scale / 2
        return Score(float(value), gradient, np.array([(high - low) / (2 * _STEP)]))
