"""Ridge regression that penalises the coefficients, so that any symmetric kernel will do.

It minimises ‖Y − KA − 1b'‖² + λ‖A‖², which gives A = (K² + λI)⁻¹ K (Y − 1b').
"""

from dataclasses import dataclass

import numpy as np

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices

# Ridges as shares of K's largest squared eigenvalue, three to a decade: from one that leaves
# little but the intercept, down to where the eigenvalues that it lets through lose their digits.
_RELATIVE_RIDGES = np.logspace(2, -18, 61)
# Tiny ridges give huge coefficients that cancel on the training rows, but not always between or
# beyond them. So each decade below this share must lower the error by this factor. Precise targets
# pay that easily; a lucky dip in the error of noisy ones does not.
_SAFE_RIDGE = 1e-6
_PENALTY_PER_DECADE = 1.05
# Ridges are solved together until their residuals fill this many columns.
_COLUMNS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Solution:
    """A, shape (n, q); b, shape (q,); λ; and the mean squared leave-one-out residual.

    cost: that error with the penalty for a tiny ridge, by which solutions are compared.
    """

    coefficients: Matrix
    intercept: Vector
    ridge: float
    loo_error: float
    cost: float


class RidgePath:
    """The solutions for every λ, from one eigendecomposition K = U diag(e) U'.

    Without an intercept the residuals are MY, where M = U diag(λ / (e² + λ)) U'. The intercept
    turns M into N = M − M11'M / 1'M1. Leaving row i out of the loss, while its centre stays,
    makes its residual (NY)_i / N_ii.
    """

    def __init__(self, gram: Matrix, targets: Matrix) -> None:
        # NumPy's solver, unlike SciPy's, lets other threads run.
        self._eigenvalues, self._vectors = np.linalg.eigh(gram)
        self._squared_vectors = self._vectors**2
        self._means = targets.mean(axis=0)
        ones_and_targets = np.column_stack([np.ones(len(targets)), targets - self._means])
        self._projected = self._vectors.T @ ones_and_targets

    def loo_errors(self, ridges: Vector) -> Vector:
        """The mean squared leave-one-out residual at each ridge; infinite if it is undefined."""
        parts = slices(len(ridges), 1 + _COLUMNS_AT_ONCE // self._projected.shape[1])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            errors = [np.mean(self._loo_residuals(ridges[p]) ** 2, axis=(0, 2)) for p in parts]
        return np.nan_to_num(np.concatenate(errors), nan=np.inf, posinf=np.inf)

    def solve(self, ridge: float | None = None, *, floor: float = 0.0) -> Solution:
        """The solution at `ridge`, or at the λ ≥ floor × max e² of least cost."""
        squares = self._eigenvalues**2
        if ridge is None:
            shares = _RELATIVE_RIDGES.compress(floor <= _RELATIVE_RIDGES)
            ridges = shares * (squares.max() or 1.0)
            penalties = _PENALTY_PER_DECADE ** np.maximum(np.log10(_SAFE_RIDGE / shares), 0.0)
        else:
            ridges, penalties = np.array([ridge], dtype=np.float64), np.ones(1)
        errors = self.loo_errors(ridges)
        best = (errors * penalties).argmin()
        ones, targets = self._projected[:, 0], self._projected[:, 1:]
        inverses = 1 / (squares + ridges[best])
        offset = (inverses * ones) @ targets / (inverses @ ones**2)
        spectral = (self._eigenvalues * inverses)[:, None] * (targets - np.outer(ones, offset))
        return Solution(
            coefficients=self._vectors @ spectral,
            intercept=self._means + offset,
            ridge=float(ridges[best]),
            loo_error=float(errors[best]),
            cost=float(errors[best] * penalties[best]),
        )

    def _loo_residuals(self, ridges: Vector) -> Matrix:
        """Shape (n, len(ridges), q)."""
        left_over = ridges / (self._eigenvalues[:, None] ** 2 + ridges)
        spectral = left_over[:, :, None] * self._projected[:, None, :]
        applied = (self._vectors @ spectral.reshape(len(spectral), -1)).reshape(spectral.shape)
        totals = np.tensordot(self._projected[:, 0], spectral, axes=1)
        shares = applied[:, :, :1] / totals[:, :1]
        residuals = applied[:, :, 1:] - shares * totals[:, 1:]
        diagonal = (self._squared_vectors @ left_over)[:, :, None] - shares * applied[:, :, :1]
        return residuals / diagonal
