"""The leave-one-out error of `coefficient_ridge`, estimated from products of K with a few columns.

Block Lanczos starts from the constant, the targets and some random signs. With coefficients in its
basis Q, one SVD of KQ gives the residuals MY at every ridge, and the signs give M's diagonal.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperkernels.papers.design.coefficient_ridge import loo_errors, ridges_to_try
from hyperkernels.runtime.arrays import Matrix

# Columns of random signs (Hutchinson's probes). They leave under 1% of noise in the error, which
# neighbouring widths share.
_PROBES = 30
# A singular vector with less than this norm in the newest block is taken for an eigenvector.
_CONVERGED = 0.01
# The signs' mean square along an eigenvector is about 1. If it is off by more than this factor, the
# signs themselves selected that vector from a repeated eigenvalue's space, and removing it would
# bias their estimate of the rest.
_CHANCE_FACTOR = 3.0


@dataclass(frozen=True)
class Estimate:
    """The λ of least estimated cost, its penalty, and that cost.

    gap: how far apart the bounds on z'Mz are at the next smaller λ, as a share; 0 once converged.
    """

    ridge: float
    penalty: float
    cost: float
    gap: float


class LanczosPath:
    """An orthonormal basis Q of the Krylov space, and T with KQ = [Q, the next block] T."""

    def __init__(self, targets: Matrix) -> None:
        n_rows, self._n_targets = targets.shape
        self._rng = np.random.default_rng(0)
        signs = self._rng.choice([-1.0, 1.0], (n_rows, _PROBES))
        start = np.column_stack([np.ones(n_rows), targets - targets.mean(axis=0), signs])
        first, self._start = np.linalg.qr(start)
        self._basis = np.ascontiguousarray(first.T)  # one vector in each row
        self._reduced = np.zeros((len(self._basis), 0))

    def extend(self, gram: Matrix, rank: int) -> None:
        """Grow Q by whole blocks to at most `rank` vectors."""
        size, done = len(self._start), self._reduced.shape[1]
        more = rank // size * size - done
        basis = self._basis = np.pad(self._basis, ((0, more), (0, 0)))
        reduced = self._reduced = np.pad(self._reduced, (0, more))
        # Where K's range is used up, noise below its rounding error supplies new directions.
        rounding = 1e-17 * np.linalg.norm(gram) / np.sqrt(len(gram)) or 1e-100
        for first in range(done, done + more, size):
            block, known = slice(first, first + size), basis[: first + size]
            image = basis[block] @ gram
            reduced[: len(known), block] = known @ image.T
            image -= reduced[: len(known), block].T @ known
            new = np.linalg.qr((image + rounding * self._rng.normal(size=image.shape)).T)[0].T
            new = np.linalg.qr((new - (new @ known.T) @ known).T)[0].T
            basis[block.stop : block.stop + size] = new
            reduced[block.stop : block.stop + size, block] = new @ image.T

    def estimate(self, ridge: float | None = None, *, floor: float = 0.0) -> Estimate:
        """What `RidgePath.solve` would find, as far as the basis can tell."""
        size, rank = len(self._start), self._reduced.shape[1]
        left, values, right = np.linalg.svd(self._reduced)
        squares = np.pad(values**2, (0, size))
        ridges, penalties = ridges_to_try(squares[0], ridge, floor)
        left_over = ridges / (squares[:, None] + ridges)
        vectors, projected = self._basis.T @ left, left[:size].T @ self._start
        given, probes = np.split(projected, [1 + self._n_targets], axis=1)

        weights = np.mean(probes**2, axis=1)
        known = np.linalg.norm(left[rank:], axis=0) < _CONVERGED
        known &= (weights > 1 / _CHANCE_FACTOR) & (weights < _CHANCE_FACTOR)
        known[rank:] = False
        diagonals = _diagonals(vectors, left_over, probes, known)
        costs = penalties * loo_errors(vectors, given, left_over, diagonals)
        best = costs.argmin()

        # Restricting the coefficients to Q bounds z'Mz from above; the residuals, from below.
        beyond = left_over[:, min(best + 1, len(ridges) - 1)]
        upper = beyond @ projected[:, 1:] ** 2
        lower = beyond[:rank] @ (right[:, :size] @ self._start[:, 1:]) ** 2
        apart, whole = np.add.reduceat([upper - lower, upper], [0, self._n_targets], axis=1)
        gap = np.divide(apart, whole, out=np.zeros(2), where=whole > 0).max()
        return Estimate(*map(float, (ridges[best], penalties[best], costs[best], max(gap, 0.0))))


def _diagonals(
    vectors: Matrix, left_over: Matrix, probes: Matrix, known: NDArray[np.bool_]
) -> Matrix:
    """M's diagonal at each ridge: exact along the `known` vectors, and sampled in the rest.

    There M_ii is the mean of (√M z)_i² over random signs z. Unlike z_i (Mz)_i, that keeps its
    relative accuracy on rows that are nearly interpolated.
    """
    squared = vectors[:, known] ** 2
    exact, outside = squared @ left_over[known], np.maximum(1 - squared.sum(axis=1), 0.0)
    rest, probes = vectors[:, ~known], probes[~known]
    spectral = (np.sqrt(left_over[~known])[:, :, None] * probes[:, None, :]).astype(np.float32)
    plain = (rest @ probes).astype(np.float32)
    filtered = rest.astype(np.float32) @ spectral.reshape(len(spectral), -1)
    filtered = filtered.reshape(len(rest), -1, _PROBES)
    tiny = np.finfo(np.float64).tiny
    before = np.einsum("ik,ik->i", plain, plain)[:, None].astype(np.float64)
    after = np.einsum("ijk,ijk->ij", filtered, filtered).astype(np.float64)
    across = np.einsum("ijk,ik->ij", filtered, plain).astype(np.float64)
    sampled = outside[:, None] * after / (before + tiny)
    # The error divides by the square of a noisy ratio; this removes the bias, to second order.
    noise = (1 - across**2 / (before * after + tiny)) / _PROBES
    share = sampled / (exact + sampled + tiny)
    return (exact + sampled) * (1 + 6 * noise * share**2) / (1 + 2 * noise * share)
