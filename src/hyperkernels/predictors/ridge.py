"""Kernel ridge regression, which is the mean of a Gaussian process, and its leave-one-out fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel, bands
from hyperkernels.kernels.expansions import prepare_expansion
from hyperkernels.linalg import lapack
from hyperkernels.linalg.cholesky import PANEL, factorise, inverse_diagonal, solve
from hyperkernels.linalg.few_rows import whiten
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import FEW_ROWS, parallel_map, slices, using_threads
from hyperkernels.storage.registry import storable

# In units of the targets' variance. It keeps K + σ²I safely positive definite.
NOISE_FLOOR = 1e-6
# The floor is raised by this share of the largest k(x, x) if rounding still breaks a factorisation.
_RESCUE = 1e-9

Predictor = Callable[[Rows], Matrix]
"""From m rows to values of shape (m, q)."""


def row_noise(noise: float, weights: Vector) -> Vector:
    """What is added to the Gram matrix's diagonal."""
    return noise / weights + NOISE_FLOOR


@storable("Expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = Σ_i coefficients[i] k(x, centres[i]); `coefficients` has shape (n, q)."""

    kernel: Kernel
    centres: Rows
    coefficients: Matrix

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Predictor:
        return prepare_expansion(self.kernel, self.centres, self.coefficients)


def fit_ridge(
    kernel: Kernel, sample: Sample, noise: float, checked: int | None = None
) -> tuple[Expansion, Matrix]:
    """The fit, and the leave-one-out predictions of the last `checked` rows (None: of all).

    It needs one n × n matrix. Only the factor's last `checked` rows and columns are inverted.
    """
    last = slice(0 if checked is None else max(len(sample) - checked, 0), None)
    if sample.groups is not None:
        by_folds = np.zeros_like(sample.targets)
        for outside, inside in sample.splits():
            if len(asked := inside[inside >= last.start]):
                by_folds[asked] = _ridge(kernel, sample[outside], noise)(sample.rows[asked])
        return _ridge(kernel, sample, noise), by_folds[last]
    lower, ridges = _factor(kernel, sample.rows, row_noise(noise, sample.weights))
    coefficients = solve(lower, sample.targets)
    gains = leave_one_out_gains(
        inverse_diagonal(lower[last, last]), ridges[last], sample.copies[last]
    )
    leave_one_out = sample.targets[last] - gains[:, None] * coefficients[last]
    return Expansion(kernel, sample.rows, coefficients), leave_one_out


def _ridge(kernel: Kernel, sample: Sample, noise: float) -> Expansion:
    lower, _ = _factor(kernel, sample.rows, row_noise(noise, sample.weights))
    return Expansion(kernel, sample.rows, solve(lower, sample.targets))


def leave_one_out_gains(pivots: Vector, ridges: Vector, copies: Vector) -> Vector:
    """A row's residual, once one of its copies is left out, over its coefficient.

    `pivots` is the diagonal of (K + diag(ridges))⁻¹. For a single copy the gain is 1 / pivot.
    """
    return ridges * copies / (copies - 1 + ridges * pivots)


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

    def leave_one_out(self, copies: Vector) -> Vector:
        """The variance at each of `rows` when one of its copies is left out."""
        lower, ridges = _factor(self.kernel, self.rows, self.ridges)
        gains = leave_one_out_gains(inverse_diagonal(lower), ridges, copies)
        return np.maximum(copies * (gains - ridges), 0.0)

    def by_folds(self, sample: Sample) -> Vector:
        """The variance at each of `rows`, which are those of `sample`, without its fold."""
        variances = self.kernel.diag(self.rows)
        for outside, inside in sample.splits():
            others = Variance(self.kernel, self.rows[outside], self.ridges[outside])
            variances[inside] = others(self.rows[inside])
        return variances

    @property
    def lower(self) -> Matrix:
        """The Cholesky factor of K + diag(ridges)."""
        return self._prepared[0]

    @cached_property
    def _prepared(self) -> tuple[Matrix, Predictor]:
        with using_threads():
            return _factor(self.kernel, self.rows, self.ridges)[0], self.kernel.against(self.rows)


def _factor(kernel: Kernel, rows: Rows, ridges: Vector) -> tuple[Matrix, Vector]:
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
