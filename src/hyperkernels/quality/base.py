"""What every quality functional offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.families.span import Box
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable


@storable("Score")
@dataclass(frozen=True, eq=False)
class Score:
    """Q, the symmetric dQ/dK, dQ/dparams, and the solution of Q's inner problem if it has one.

    An inner problem that was not solved exactly leaves `value` too low, by at most `slack`.
    """

    value: float
    gram_gradient: Matrix
    params_gradient: Vector = field(default_factory=lambda: np.empty(0))
    solution: Any = None
    slack: float = 0.0


class Quality(ABC):
    """Scores a Gram matrix against the targets that it is bound to; lower is better.

    It may own parameters, such as the noise, which are learned along with the kernel's.
    """

    convex: ClassVar[bool] = False
    """Whether it is convex in K, which makes the gap of a descent a certificate."""

    scale_free: ClassVar[bool] = False
    """Whether it is as content with a multiple of K, so that a penalty would shrink K to 0."""

    averaged: ClassVar[bool] = False
    """Whether it stays of one size as rows are added, where a sum over the rows would grow."""

    @abstractmethod
    def __call__(self, gram: Matrix, params: Vector) -> Score:
        """Score the symmetric `gram`, a C-ordered array of float64 that may be overwritten."""

    def value(self, gram: ArrayLike) -> float:
        """Q of any Gram matrix, which is left as it is, with the parameters at their `start`."""
        copy = np.array(gram, dtype=np.float64, order="C")
        if copy.ndim != 2 or copy.shape[0] != copy.shape[1] or not np.isfinite(copy).all():
            raise InputError(f"a Gram matrix is square and finite; this has shape {copy.shape}")
        return float(self(copy, self.start).value)

    @property
    def start(self) -> Vector:
        return np.empty(0)

    @property
    def domain(self) -> Box:
        return Box.unbounded(len(self.start))

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        """Minus the log prior of the quality's own parameters, and its gradient."""
        return 0.0, np.zeros_like(params)
