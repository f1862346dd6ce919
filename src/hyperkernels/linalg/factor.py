"""A factorised Gram matrix, for the solves and inverses that learning repeats many times."""

from functools import partial
from typing import Self

import numpy as np

from hyperkernels.linalg import blocks
from hyperkernels.linalg.blocks import BlockRange
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import in_parallel, parallel_map

# A task takes a square of about this side. A small matrix is not worth sharing among threads.
_TASK_ROWS, MOST_UNSHARED = 170, 360


class Factor:
    """A's Cholesky factor in `packed` blocks, with its inverse if that is already `inverted`."""

    def __init__(self, packed: Matrix, n: int, inverted: bool = False) -> None:
        self._blocks, self._n, self._inverted = packed, n, inverted
        count = 1 if n <= MOST_UNSHARED else round(n / _TASK_ROWS)
        self._spans = [
            (k * len(packed) // count, (k + 1) * len(packed) // count) for k in range(count)
        ]

    @classmethod
    def of(
        cls, gram: Matrix, ridges: Vector, chosen: Indices | None = None, *, inverted: bool = False
    ) -> Self:
        """A = gram[chosen][:, chosen] + diag(ridges); `chosen` ascends, and None is all rows.

        Raises `LinAlgError` unless A is positive definite. If it is `inverted` from the start, the
        threads share the work better.
        """
        if gram.shape != (n := len(ridges) if chosen is None else len(gram), n):
            raise ValueError(f"expected {n} rows and columns, not {gram.shape}")  # unchecked below
        factor = cls(blocks.allocate(len(ridges)), len(ridges), inverted)
        packed, spans = factor._blocks, factor._spans
        rows = np.arange(len(ridges)) if chosen is None else chosen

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
            in_parallel(*factorising, *inverting * inverted)
        return factor

    def solve(self, b: Vector) -> Vector:
        """A⁻¹b."""
        return blocks.solve(self._blocks, b)

    def log_determinant(self) -> float:
        return float(2 * np.log(np.einsum("iirr->ir", self._blocks[:, : len(self._blocks)])).sum())

    def inverse_diagonal(self, first: int = 0) -> Vector:
        """The diagonal of A⁻¹, from index `first` on. The last entries are the cheapest."""

        def of(columns: BlockRange) -> Vector:
            self._invert(columns)
            return blocks.squared_columns(self._blocks, columns)

        start = min(first // blocks.SIDE, len(self._blocks) - 1)
        spans = [(max(left, start), right) for left, right in self._spans if right > start]
        offset = start * blocks.SIDE
        return np.concatenate(parallel_map(of, spans))[first - offset : self._n - offset]

    def inverse(self, out: Matrix) -> Matrix:
        """out ← A⁻¹, both triangles of it. `out` may be the Gram matrix itself."""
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
