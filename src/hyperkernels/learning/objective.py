"""The objective of kernel learning: a quality of the Gram matrix, plus a regulariser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.span import Span
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.threads import parallel_map

Block = tuple[Span, Quality]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The objective at one point. `solutions` holds each block's inner solution.

    Inner problems that were not solved exactly leave `value` too low, by at most `slack`.
    """

    params: Vector
    value: float
    gradient: Vector
    solutions: list[Any]
    slack: float = 0.0


class Objective:
    """Σ over blocks of Q(K(params)), plus the penalties, which count once.

    The blocks are the same span and quality on different rows, and share their parameters: the
    span's, then the quality's. The span's penalty is multiplied by `weight`.
    """

    def __init__(self, blocks: Sequence[Block], weight: float = 1.0) -> None:
        self.blocks, self.weight = blocks, weight
        self.span, self.quality = blocks[0]
        self.start = np.concatenate([self.span.start, self.quality.start])
        self._span_size = len(self.span.start)

    def split(self, params: Vector) -> tuple[Vector, Vector]:
        """The span's parameters and the quality's."""
        return params[: self._span_size], params[self._span_size :]

    def __call__(self, params: Vector) -> Evaluation:
        of_span, of_quality = self.split(params)

        def score(block: Block) -> tuple[float, Vector, Any, float]:
            span, quality = block
            gram, pull_back = span.gram(of_span)
            scored = quality(gram, of_quality)
            gradient = np.concatenate([pull_back(scored.gram_gradient), scored.params_gradient])
            return scored.value, gradient, scored.solution, scored.slack

        values, gradients, solutions, slacks = zip(*parallel_map(score, self.blocks), strict=True)
        size, size_gradient = self.span.penalty(of_span)
        prior, prior_gradient = self.quality.penalty(of_quality)
        return Evaluation(
            params.copy(),
            sum(values) + self.weight * size + prior,
            sum(gradients) + np.concatenate([self.weight * size_gradient, prior_gradient]),
            list(solutions),
            sum(slacks),
        )
