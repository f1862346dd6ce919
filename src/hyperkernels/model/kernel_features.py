"""Explicit features of a kernel, by Nyström's method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.expansions import prepare_expansion
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.threads import using_threads
from hyperkernels.storage.registry import storable

MAX_LANDMARKS = 10_000  # their matrix is decomposed
# Relative to the largest eigenvalue. Directions weaker than this hold mostly rounding error.
_RIDGE = 1e-10


@storable("KernelFeatures")
@dataclass(frozen=True, eq=False)
class Features:
    """φ(x) = k(x, L) k(L, L)^(−½), so ⟨φ(x), φ(x')⟩ = k(x, x') if either row is a landmark."""

    kernel: Kernel
    landmarks: Rows
    ridge: float = _RIDGE

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Callable[[Rows], Matrix]:
        with using_threads():
            scales, axes = np.linalg.eigh(self.kernel(self.landmarks))
            ridge = self.ridge * scales[-1] or 1.0
            inverse_root = (axes / np.sqrt(np.maximum(scales, 0) + ridge)) @ axes.T
        return prepare_expansion(self.kernel, self.landmarks, inverse_root)
