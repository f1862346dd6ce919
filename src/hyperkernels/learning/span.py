"""A span: the kernels that one hyperkernel offers on one set of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeAlias

import numpy as np

from hyperkernels.kernels.base import Kernel
from hyperkernels.runtime.arrays import Matrix, Vector

Pullback: TypeAlias = Callable[[Matrix], Vector]
"""From the symmetric dQ/dK to dQ/dparams."""


@dataclass(frozen=True, eq=False)
class Box:
    """Parameters between bounds, which may be infinite."""

    lower: Vector
    upper: Vector

    @classmethod
    def unbounded(cls, size: int) -> Self:
        return cls(np.full(size, -np.inf), np.full(size, np.inf))


@dataclass(frozen=True)
class Orthant:
    """Parameters that are not negative."""


@dataclass(frozen=True)
class Simplex:
    """Parameters that are not negative and sum to `total`."""

    total: float


class Span(Protocol):
    """Kernels indexed by a vector of parameters."""

    @property
    def start(self) -> Vector: ...

    @property
    def domain(self) -> Box | Orthant | Simplex: ...

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        """The symmetric Gram matrix on the span's rows, which the caller may overwrite."""

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        """The regulariser of the kernel, and its gradient."""

    def kernel(self, params: Vector) -> Kernel:
        """The kernel itself, for any rows."""
