"""The evidence by which the default kernel is learned, with a model of the noise.

A weight may be a count of measurements, which divides the noise, or say only how much a row
matters, which leaves the noise as it is. So row i has the noise σ² / weight^(1 − s), and the
tempering s is learned. Without it, a rough kernel would take the place of that noise, and
interpolate the heavy rows.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit, logit

from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import tempered
from hyperkernels.learning.hyperparameters import own_noise
from hyperkernels.learning.qualities.base import Score
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.learning.qualities.noise import LOG_NOISE_DEVIATION, LOG_NOISE_MEAN
from hyperkernels.learning.span import Box
from hyperkernels.linalg import lapack
from hyperkernels.model.variance import NOISE_FLOOR
from hyperkernels.runtime.arrays import Matrix, Vector

# The prior of the log odds of s.
_TEMPERING_MEAN, _TEMPERING_DEVIATION = -1.0, 2.5
# A target's log ridge is sought on this grid, and then refined by parabolas of these widths.
_LOG_RIDGES = np.linspace(np.log(NOISE_FLOOR), 10, 41)
_PARABOLA_WIDTHS = (0.6, 0.1, 0.01)
_LEAST_AMPLITUDE = 1e-12


class SharedNoiseEvidence(Evidence):
    """For targets that have one noise level. The parameters set σ², and then s.

    The variances of any known errors are added to σ². A typical row has the `known_noise`.
    """

    def __init__(self, block: Sample, known_noise: float = 0.0) -> None:
        # Equal targets that have a known error do not show that σ² is 0.
        super().__init__(
            block.targets, block.weights, block.copies if block.variances is None else None
        )
        self._given, self._copies = block.weights, block.copies
        self._variances, self.known_noise = block.variances, known_noise

    @property
    def start(self) -> Vector:
        """Very uneven weights start tempered, or the kernel would turn rough before s rises."""
        spread = np.std(np.log(self._given / self._copies))
        log_odds = max(np.log(max(spread**2, 1e-9)), _TEMPERING_MEAN)
        return np.array([0.0, (log_odds - _TEMPERING_MEAN) / _TEMPERING_DEVIATION])

    @property
    def domain(self) -> Box:
        of_noise = super().domain
        return Box(np.append(of_noise.lower, -10), np.append(of_noise.upper, 10))

    def tempering(self, params: Vector) -> float:
        return float(expit(_TEMPERING_MEAN + _TEMPERING_DEVIATION * params[1]))

    def params_of(self, noise: float, tempering: float) -> Vector:
        """For a typical row's whole `noise`, and this `tempering`."""
        noise = own_noise(noise, self.known_noise)
        log_odds = logit(tempering) if tempering else _TEMPERING_MEAN
        return np.append(
            self._params_of(noise), (log_odds - _TEMPERING_MEAN) / _TEMPERING_DEVIATION
        )

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        value, gradient = super().penalty(params[:1])
        return value + params[1] ** 2 / 2, np.append(gradient, params[1])

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        tempering = self.tempering(params)
        self.weights = tempered(self._given, self._copies, tempering)
        if self._variances is not None:
            gram.flat[:: len(gram) + 1] += self._variances / self._copies
        score, by_variances = self._score(gram, params[:1])
        by_tempering = by_variances @ (np.log(self._given / self._copies) / self.weights)
        by_params = np.append(
            score.params_gradient, by_tempering * tempering * (1 - tempering) * _TEMPERING_DEVIATION
        )
        return Score(score.value, score.gram_gradient, by_params, score.solution)

    def _score(self, gram: Matrix, of_noise: Vector) -> tuple[Score, Vector]:
        """Also the gradient by the reciprocal of each effective weight."""
        score = super().__call__(gram, of_noise)
        return score, self.noise(of_noise) * score.gram_gradient.diagonal()


class TargetScales(NamedTuple):
    """Target j has the covariance amplitudes[j] × (K + ridges[j] × diag(1 / weights))."""

    amplitudes: Vector
    ridges: Vector


class SeparateNoiseEvidence(SharedNoiseEvidence):
    """For targets that share a kernel, but have an amplitude and a noise each.

    One eigendecomposition serves all targets, and their `TargetScales` are the inner solution. The
    parameter σ² is not used. A target counts for less if others repeat it.
    """

    def __init__(self, block: Sample) -> None:
        super().__init__(block)
        centred = self.targets - self.targets.mean(axis=0)
        lengths = np.linalg.norm(centred, axis=0)
        unit = centred / np.maximum(lengths, _LEAST_AMPLITUDE)
        redundancies = np.maximum(np.sum((unit.T @ unit) ** 2, axis=0), 1)
        self._importances = (lengths > _LEAST_AMPLITUDE) / np.sqrt(redundancies)

    def _score(self, gram: Matrix, of_noise: Vector) -> tuple[Score, Vector]:
        roots, importances = np.sqrt(self.weights), self._importances
        gram *= roots
        gram *= roots[:, None]
        values, vectors = scipy.linalg.eigh(gram.T, overwrite_a=True, driver="evd")
        values = np.maximum(values, 0)[:, None]
        vectors *= roots[:, None]
        projected = vectors.T @ self.targets
        costs, scales = self._best_scales(values, projected**2)
        inverses = 1 / (values + scales.ridges)
        projected *= inverses * np.sqrt(importances / scales.amplitudes)
        coefficients = vectors @ projected
        del projected
        halves = vectors * np.sqrt(inverses @ importances / 2)
        gradient = halves @ halves.T
        del halves
        lapack.gemm_nt(coefficients, coefficients, gradient, scale=-0.5)
        ridges = scales.ridges
        by_variances = np.square(vectors, out=vectors) @ (inverses @ (importances * ridges))
        by_variances -= coefficients**2 @ ridges
        value = importances @ (costs - np.log(roots).sum())
        return Score(float(value), gradient, np.zeros(1), scales), by_variances / 2

    def _best_scales(self, values: Matrix, squares: Matrix) -> tuple[Vector, TargetScales]:
        """From the eigenvalues and the targets' squared projections. Also each target's cost."""
        count = len(values) + self.extra_copies

        def cost(log_ridges: Matrix, misfits: Matrix, determinants: Matrix) -> Matrix:
            priors = ((log_ridges - LOG_NOISE_MEAN) / LOG_NOISE_DEVIATION) ** 2
            of_noise = determinants + self.extra_copies * log_ridges + priors
            return (count * np.log(misfits / count + _LEAST_AMPLITUDE) + of_noise) / 2

        def profile(log_ridges: Vector) -> tuple[Vector, Vector]:
            variances = values + np.exp(log_ridges)
            misfits = np.sum(squares / variances, axis=0)
            determinants = np.log(variances, out=variances).sum(axis=0)
            return cost(log_ridges, misfits, determinants), misfits / count + _LEAST_AMPLITUDE

        on_grid = values + np.exp(_LOG_RIDGES)
        costs = cost(_LOG_RIDGES, squares.T @ (1 / on_grid), np.log(on_grid).sum(axis=0))
        best = _LOG_RIDGES[costs.argmin(axis=1)]
        for width in _PARABOLA_WIDTHS:
            below, middle, above = (profile(best + k * width)[0] for k in (-1, 0, 1))
            step = (below - above) / np.maximum(2 * (below - 2 * middle + above), 1e-300)
            best = (best + width * step.clip(-1, 1)).clip(_LOG_RIDGES[0], _LOG_RIDGES[-1])
        costs, amplitudes = profile(best)
        return costs, TargetScales(amplitudes, np.exp(best))


def target_scales(gram: Matrix, block: Sample) -> TargetScales:
    """The most probable ones under a Gram matrix, which is overwritten, and the block's weights."""
    quality = SeparateNoiseEvidence(block)
    return quality._score(gram, np.zeros(1))[0].solution
