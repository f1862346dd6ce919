"""A function as a sum of kernels round its centres, and a weighted sum of functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.expansions import prepare_expansion
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable

Predictor = Callable[[Rows], Matrix]
"""From m rows to values of shape (m, q)."""


@storable("Expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = intercept + Σ_i coefficients[i] k(x, centres[i]); `coefficients` has shape (n, q)."""

    kernel: Kernel
    centres: Rows
    coefficients: Matrix
    intercept: float = 0.0

    def __call__(self, rows: Rows) -> Matrix:
        values = self._prepared(rows)
        return values + self.intercept if self.intercept else values

    @cached_property
    def _prepared(self) -> Predictor:
        return prepare_expansion(self.kernel, self.centres, self.coefficients)


@storable("Stack")
@dataclass(frozen=True, eq=False)
class Stack:
    """Σ_k shares[k] × machines[k]."""

    machines: tuple[Predictor, ...]
    shares: Vector

    def __call__(self, rows: Rows) -> Matrix:
        parts = zip(self.shares, self.machines, strict=True)
        return np.asarray(sum(share * machine(rows) for share, machine in parts))
