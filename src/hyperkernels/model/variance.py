"""The posterior variance of a Gaussian process, and the Cholesky factor that it rests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import PANEL, factorise
from hyperkernels.linalg.few_rows import whiten
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import FEW_ROWS, parallel_map, slices, using_threads
from hyperkernels.storage.registry import storable

# In units of the targets' variance. It keeps K + σ²I safely positive definite.
NOISE_FLOOR = 1e-6
# The floor is raised by this share of the largest k(x, x) if rounding still breaks a factorisation.
_RESCUE = 1e-9


def row_noise(noise: float, weights: Vector) -> Vector:
    """What is added to the Gram matrix's diagonal."""
    return noise / weights + NOISE_FLOOR


@storable("Variance")
@dataclass(frozen=True, eq=False)
class Variance:
    """k(x, x) − k'(K + diag(ridges))⁻¹k: what `rows` leave unknown of the function at x."""

    kernel: Kernel
    rows: Rows
    ridges: Vector

    def __call__(self, x: Rows) -> Vector:
        """Shape (len(x),), in bounded memory."""
        lower, against = self._prepared

        def variance(band: slice) -> Vector:
            whitened = against(x[band])
            if len(whitened) <= FEW_ROWS:
                whiten(lower, whitened)
            else:
                lapack.trsm(lower, whitened, right=True, transpose=True)
            return self.kernel.diag(x[band]) - np.einsum("ij,ij->i", whitened, whitened)

        parts = parallel_map(variance, slices(len(x), PANEL))
        return np.maximum(np.concatenate([np.empty(0), *parts]), 0.0)

    def whitened(self, x: Rows) -> Matrix:
        """W, such that the function's covariance between the rows `x` is K − WW'."""
        products = self.kernel(x, self.rows)
        lapack.trsm(self.lower, products, right=True, transpose=True)
        return products

    @property
    def lower(self) -> Matrix:
        """The Cholesky factor of K + diag(ridges)."""
        return self._prepared[0]

    @cached_property
    def _prepared(self) -> tuple[Matrix, Predictor]:
        with using_threads():
            return cholesky_factor(self.kernel, self.rows, self.ridges)[0], self.kernel.against(
                self.rows
            )


def cholesky_factor(kernel: Kernel, rows: Rows, ridges: Vector) -> tuple[Matrix, Vector]:
    """The Cholesky factor of K + diag(ridges), and the ridges that it took."""
    lower = np.empty((len(rows), len(rows)))
    try:
        return factorise(_fill_lower(lower, kernel, rows, ridges)), ridges
    except np.linalg.LinAlgError:
        ridges = ridges + _RESCUE * kernel.diag(rows).max()
        return factorise(_fill_lower(lower, kernel, rows, ridges)), ridges


def _fill_lower(matrix: Matrix, kernel: Kernel, rows: Rows, ridges: Vector) -> Matrix:
    def fill(panel: slice) -> None:
        against, below, tall = (
            kernel.against(rows[panel]),
            rows[panel.start :],
            matrix[panel.start :],
        )
        for band in bands(len(below), PANEL // 2):
            tall[band, panel] = against(below[band])

    parallel_map(fill, slices(len(rows), PANEL // 2))
    matrix.flat[:: len(rows) + 1] += ridges
    return matrix
