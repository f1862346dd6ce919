"""Normalising the kernels of a span to a mean diagonal of 1."""

import numpy as np

from hyperkernels.kernels.base import Kernel
from hyperkernels.learning.span import Pullback, Span
from hyperkernels.runtime.arrays import Matrix, Vector


class UnitHeight:
    """The kernels of `span`, each divided by the mean of its k(x, x) over rows of these `weights`.

    Like the constraint 1'β = c on pivots, it stops a risk from falling merely because K grows.
    """

    def __init__(self, span: Span, weights: Vector) -> None:
        self.span, self.shares = span, weights / weights.sum()
        self.start, self.domain = span.start, span.domain

    def gram(self, params: Vector) -> tuple[Matrix, Pullback]:
        gram, pull_back = self.span.gram(params)
        height = gram.diagonal() @ self.shares

        def through_height(by_scaled: Matrix) -> Vector:
            by_gram = by_scaled / height
            by_gram.flat[:: len(gram) + 1] -= np.vdot(by_gram, gram) / height * self.shares
            return pull_back(by_gram)

        return gram / height, through_height

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        return self.span.penalty(params)

    def kernel(self, params: Vector) -> Kernel:
        height = self.span.gram(params)[0].diagonal() @ self.shares
        return self.span.kernel(params) * float(1 / height)
