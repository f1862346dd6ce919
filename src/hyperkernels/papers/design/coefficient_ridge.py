"""Ridge regression that penalises the coefficients, so that any symmetric kernel will do.

It minimises ‖Y − KA − 1b'‖² + λ‖A‖², which gives A = (K² + λI)⁻¹ K (Y − 1b').
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtpmqrt, dtpqrt, dtrtri

from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import slices

# Ridges as shares of K's largest squared eigenvalue, three to a decade: from one that fits little
# but the intercept, down to one at which the eigenvalues that matter are lost to rounding.
_RELATIVE_RIDGES = np.logspace(2, -18, 61)
# Tiny ridges give huge coefficients that cancel on the training rows, but not always between or
# beyond them. So each decade below this share must lower the error by this factor. Precise targets
# easily do so, but a chance dip in the error of noisy ones does not.
_SAFE_RIDGE = 1e-6
_PENALTY_PER_DECADE = 1.05
# Ridges are solved together until their residuals fill this many columns.
_COLUMNS_AT_ONCE = 512
# The QR factorisation works on this many columns at a time.
_PANEL = 128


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
        self._means = targets.mean(axis=0)
        ones_and_targets = np.column_stack([np.ones(len(targets)), targets - self._means])
        self._projected = self._vectors.T @ ones_and_targets

    def solve(self, ridge: float | None = None, *, floor: float = 0.0) -> Solution:
        """The solution at `ridge`, or at the λ ≥ floor × max e² of least cost."""
        squares = self._eigenvalues**2
        ridges, penalties = ridges_to_try(squares.max(), ridge, floor)
        left_over = ridges / (squares[:, None] + ridges)
        errors = loo_errors(self._vectors, self._projected, left_over, self._vectors**2 @ left_over)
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


def solve_at(gram: Matrix, targets: Matrix, ridge: float, *, penalty: float = 1.0) -> Solution:
    """The solution for one λ, in a third of the time of a path. It overwrites `gram`.

    With [√λ I; K] = QR, M is λR⁻¹R⁻ᵀ. K² itself would lose half the digits that tiny ridges need.
    """
    n_rows, means = len(gram), targets.mean(axis=0)
    given = np.column_stack([np.ones(n_rows), targets - means])
    root = np.zeros_like(gram, order="F")
    np.fill_diagonal(root, np.sqrt(ridge))
    root, *reflectors, _ = dtpqrt(0, min(n_rows, _PANEL), root, gram.T, True, True)
    fitted, rest, _ = dtpmqrt(0, *reflectors, np.zeros_like(given), given, trans="T")
    _, applied, _ = dtpmqrt(0, *reflectors, np.zeros_like(given), rest)
    coefficients = solve_triangular(root, fitted, check_finite=False)
    inverse, _ = dtrtri(root, overwrite_c=True)
    diagonal = ridge * np.einsum("ij,ij->i", inverse, inverse)
    totals = rest[:, 0] @ rest
    error = _mean_squares(applied[:, None], totals[None], diagonal[:, None]).item()
    offset = totals[1:] / totals[0]
    return Solution(
        coefficients=coefficients[:, 1:] - coefficients[:, :1] * offset,
        intercept=means + offset,
        ridge=ridge,
        loo_error=error,
        cost=error * penalty,
    )


def ridges_to_try(top_square: float, ridge: float | None, floor: float) -> tuple[Vector, Vector]:
    """`ridge` alone, or the λ ≥ floor × max e²; and the factor by which each is penalised."""
    if ridge is not None:
        return np.array([ridge], dtype=np.float64), np.ones(1)
    shares = _RELATIVE_RIDGES.compress(floor <= _RELATIVE_RIDGES)
    penalties = _PENALTY_PER_DECADE ** np.maximum(np.log10(_SAFE_RIDGE / shares), 0.0)
    return shares * (top_square or 1.0), penalties


def loo_errors(vectors: Matrix, projected: Matrix, left_over: Matrix, diagonals: Matrix) -> Vector:
    """The mean squared leave-one-out residual at each ridge; infinite if it is undefined.

    `projected` is U'[1 Y]. `left_over` and `diagonals` have a column for each ridge: M's
    eigenvalues, and its diagonal.
    """
    errors = []
    for part in slices(left_over.shape[1], 1 + _COLUMNS_AT_ONCE // projected.shape[1]):
        spectral = left_over[:, part, None] * projected[:, None, :]
        applied = (vectors @ spectral.reshape(len(spectral), -1)).reshape(-1, *spectral.shape[1:])
        totals = np.tensordot(projected[:, 0], spectral, axes=1)
        errors.append(_mean_squares(applied, totals, diagonals[:, part]))
    return np.concatenate(errors)


def _mean_squares(applied: Matrix, totals: Matrix, diagonals: Matrix) -> Vector:
    """From M[1 Y], shape (n, ridges, 1 + q), its sums over the rows, and M's diagonal."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        shares = applied[:, :, :1] / totals[:, :1]
        residuals = applied[:, :, 1:] - shares * totals[:, 1:]
        residuals /= diagonals[:, :, None] - shares * applied[:, :, :1]
        return np.nan_to_num(np.mean(residuals**2, axis=(0, 2)), nan=np.inf, posinf=np.inf)
