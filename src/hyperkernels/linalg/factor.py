"""A factorised Gram matrix, for the solves and inverses that learning repeats many times."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from hyperkernels.linalg import blocks, cholesky, lapack
from hyperkernels.linalg.blocks import BlockRange
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import in_parallel, parallel_map

# LAPACK is about as quick on so few rows, and the first fit of a short table then compiles less.
MOST_BY_LAPACK = 200
# A task takes a square of about this side. A small matrix is not worth sharing among threads.
_TASK_ROWS, _MOST_UNSHARED = 170, 360


class Factor(ABC):
    """The Cholesky factor of a matrix A."""

    @staticmethod
    def of(
        gram: Matrix, ridges: Vector, chosen: Indices | None = None, *, inverted: bool = False
    ) -> "Factor":
        """A = gram[chosen][:, chosen] + diag(ridges); `chosen` ascends, and None is all rows.

        Raises `LinAlgError` unless A is positive definite. If it is `inverted` from the start, the
        threads share the work better.
        """
        if gram.shape != (n := len(ridges) if chosen is None else len(gram), n):
            raise ValueError(f"expected {n} rows and columns, not {gram.shape}")  # unchecked below
        rows = np.arange(len(ridges)) if chosen is None else chosen
        if len(rows) <= MOST_BY_LAPACK:
            return _LapackFactor(gram, ridges, rows)
        return _BlockFactor(gram, ridges, rows, inverted)

    @abstractmethod
    def solve(self, b: Vector) -> Vector:
        """A⁻¹b."""

    @abstractmethod
    def log_determinant(self) -> float: ...

    @abstractmethod
    def inverse_diagonal(self, first: int = 0) -> Vector:
        """The diagonal of A⁻¹, from index `first` on. The last entries are the cheapest."""

    @abstractmethod
    def inverse(self, out: Matrix) -> Matrix:
        """out ← A⁻¹, both triangles of it. `out` may be the Gram matrix itself."""


class _LapackFactor(Factor):
    def __init__(self, gram: Matrix, ridges: Vector, rows: Indices) -> None:
        self._lower = gram.copy() if len(rows) == len(gram) else gram.take(rows, 0).take(rows, 1)
        self._lower.flat[:: len(rows) + 1] += ridges
        lapack.potrf(self._lower)

    def solve(self, b: Vector) -> Vector:
        return cholesky.solve(self._lower, b)

    def log_determinant(self) -> float:
        return float(2 * np.log(self._lower.diagonal()).sum())

    def inverse_diagonal(self, first: int = 0) -> Vector:
        return cholesky.inverse_diagonal(self._lower[first:, first:].copy())

    def inverse(self, out: Matrix) -> Matrix:
        inverse_factor = np.tril(cholesky.invert_factor(self._lower.copy()))
        return np.matmul(inverse_factor.T, inverse_factor, out=out)


class _BlockFactor(Factor):
    """In packed `blocks`, with its inverse if that is already `inverted`."""

    def __init__(self, gram: Matrix, ridges: Vector, rows: Indices, inverted: bool) -> None:
        self._blocks, self._n, self._inverted = blocks.allocate(len(rows)), len(rows), inverted
        packed, count = (
            self._blocks,
            1 if len(rows) <= _MOST_UNSHARED else round(len(rows) / _TASK_ROWS),
        )
        self._spans = spans = [
            (k * len(packed) // count, (k + 1) * len(packed) // count) for k in range(count)
        ]

        def factorise(step: int, k: int) -> None:
            """Update the columns `k`. The next diagonal block is factorised early (look-ahead)."""
            if step <= 0:
                blocks.pack(packed, gram, rows, ridges, spans[k])
            if step >= 0:
                blocks.factorise(packed, spans[step], spans[k])
            if k == step + 1 and not blocks.factorise(packed, spans[k], spans[k]):
                raise np.linalg.LinAlgError("the matrix is not positive definite")

        factorise(-1, 0)
        for step, span in enumerate(spans):
            factorising = [partial(factorise, step, k) for k in range(step + 1, len(spans))]
            inverting = [partial(blocks.invert, packed, span, each) for each in spans[: step + 1]]
            if factorising or inverted:
                in_parallel(*factorising, *inverting * inverted)

    def solve(self, b: Vector) -> Vector:
        x = np.zeros((len(self._blocks) + 1) * blocks.SIDE)
        x[: len(b)] = b
        blocks.solve(self._blocks, x)
        return x[: len(b)]

    def log_determinant(self) -> float:
        return float(2 * np.log(np.einsum("iirr->ir", self._blocks[:, : len(self._blocks)])).sum())

    def inverse_diagonal(self, first: int = 0) -> Vector:
        sums = np.zeros(len(self._blocks) * blocks.SIDE)

        def add(columns: BlockRange) -> None:
            self._invert(columns)
            blocks.add_squared_columns(self._blocks, sums, columns)

        start = min(first // blocks.SIDE, len(self._blocks) - 1)
        spans = [(max(left, start), right) for left, right in self._spans if right > start]
        parallel_map(add, spans)
        return sums[first : self._n]

    def inverse(self, out: Matrix) -> Matrix:
        if not self._inverted:
            parallel_map(self._invert, self._spans)
        parallel_map(partial(blocks.write_inverse, self._blocks, out), self._spans)
        return out

    def _invert(self, columns: BlockRange) -> None:
        if not self._inverted:
            blocks.invert(self._blocks, (columns[0], len(self._blocks)), columns)


def invert(a: Matrix) -> float:
    """A ← A⁻¹, both triangles of it, from its lower triangle. Returns log det A."""
    factor = Factor.of(a, np.zeros(len(a)), inverted=True)
    factor.inverse(a)
    return factor.log_determinant()
