"""Factorising and inverting positive definite matrices, in place and on our own threads.

Only lower triangles are read or meaningful, unless a docstring says otherwise.
"""

from functools import partial

import numpy as np

from hyperkernels.linalg import lapack
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.compiled import compiled
from hyperkernels.runtime.threads import parallel_map, slices

# Large enough for BLAS to reach its peak, small enough that Ctrl-C takes effect at once.
PANEL = 512
# LAPACK inverts larger triangles more slowly than two products with their halves do.
_MAX_LAPACK_INVERSE = 96


def factorise(a: Matrix) -> Matrix:
    """A ← L, where A = LL'. Raises `LinAlgError` if A is not positive definite."""
    if len(a) <= 2 * PANEL:
        lapack.potrf(a)
        return a
    panels = slices(len(a), PANEL)

    def solve_block(panel: slice, rows: slice) -> None:
        lapack.trsm(a[panel, panel], a[rows, panel], right=True, transpose=True)

    def update_band(panel: slice, rows: slice) -> None:
        before = slice(panel.stop, rows.start)
        lapack.gemm_nt(a[rows, panel], a[before, panel], a[rows, before], scale=-1.0)
        lapack.syrk(a[rows, panel], a[rows, rows], scale=-1.0)

    for done, panel in enumerate(panels, 1):
        lapack.potrf(a[panel, panel])
        parallel_map(partial(solve_block, panel), panels[done:])
        parallel_map(partial(update_band, panel), panels[done:][::-1])
    return a


def solve(lower: Matrix, b: Matrix) -> Matrix:
    """A⁻¹B from A's factor; B has shape (n,) or (n, q) and is left as it is."""
    solution = np.array(b.T, dtype=np.float64, order="C", ndmin=2)
    if len(solution) == 1:  # for a single column, BLAS spends most of its time copying L
        lapack.trsv(lower, solution)
        lapack.trsv(lower, solution, transpose=True)
    else:
        lapack.trsm(lower, solution, right=True, transpose=True)
        lapack.trsm(lower, solution, right=True)
    return np.ascontiguousarray(solution.T).reshape(b.shape)


def inverse_diagonal(lower: Matrix) -> Vector:
    """The diagonal of A⁻¹ from A's factor, which is overwritten by its inverse."""
    invert_factor(lower)
    norms = np.zeros(len(lower))
    for band in slices(len(lower), PANEL // 4):
        before, corner = lower[band, : band.start], np.tril(lower[band, band])
        norms[: band.start] += np.einsum("ij,ij->j", before, before)
        norms[band] += np.einsum("ij,ij->j", corner, corner)
    return norms


def invert_factor(lower: Matrix) -> Matrix:
    """L ← L⁻¹."""
    if len(lower) <= _MAX_LAPACK_INVERSE:
        lapack.trtri(lower)
        return lower
    half = len(lower) // 2
    top, corner, bottom = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    invert_factor(top)
    invert_factor(bottom)
    if half <= PANEL:
        lapack.trmm(top, corner, right=True)
        lapack.trmm(bottom, corner, scale=-1.0)
        return lower
    pieces = -(-half // PANEL)
    parallel_map(partial(lapack.trmm, top, right=True), np.array_split(corner, pieces))
    parallel_map(partial(lapack.trmm, bottom, scale=-1.0), np.array_split(corner, pieces, axis=1))
    return lower


def whiten(rows: Matrix, inverse: Matrix) -> Matrix:
    """rows ← rows L⁻ᵀ, from L⁻¹. BLAS multiplies by an inverse three times as fast as it solves."""
    bands = [rows[band] for band in slices(len(rows), PANEL // 2)]
    parallel_map(partial(lapack.trmm, inverse, right=True, transpose=True), bands)
    return rows


@compiled
def mirror(a: Matrix) -> None:
    """Copy the lower triangle onto the upper, in strips that use each cache line whole."""
    n = len(a)
    for first in range(0, n, 32):
        last = min(first + 32, n)
        for j in range(last):
            row = a[j]
            for i in range(max(first, j + 1), last):
                row[i] = a[i, j]


@compiled
def substitute_forward(lower: Matrix, b: Vector) -> None:
    """b ← L⁻¹b."""
    for i in range(len(b)):
        row, known = lower[i], 0.0
        for j in range(i):
            known += row[j] * b[j]
        b[i] = (b[i] - known) / row[i]


@compiled
def substitute_backward(lower: Matrix, b: Vector) -> None:
    """b ← L'⁻¹b."""
    for i in range(len(b) - 1, -1, -1):
        row = lower[i]
        b[i] = value = b[i] / row[i]
        for j in range(i):
            b[j] -= value * row[j]
