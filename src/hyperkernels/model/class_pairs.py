"""Which pairs of classes get a machine, and how their log odds are coupled into probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hyperkernels.linalg.selection import ascending
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.storage.registry import storable


@storable("Rivals")
@dataclass(frozen=True, eq=False)
class ClassPairs:
    """Class k is paired with each class in `table[k]`, which is padded with k itself.

    A place in that list is a `pair_index`. Arrays about pairs have it as their last axis.
    """

    table: Indices

    @classmethod
    def everyone(cls, n_classes: int) -> Self:
        return cls.of(~np.eye(n_classes, dtype=bool))

    @classmethod
    def nearest(cls, distances: Matrix, count: int) -> Self:
        """The pairs of which each class is among the other's `count` nearest."""
        apart = np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
        near = np.argsort(ascending(apart)) < min(count, len(apart) - 1)
        return cls.of(near & near.T)

    @classmethod
    def of(cls, paired: Mask) -> Self:
        order = np.argsort(~paired, kind="stable")[:, : max(paired.sum(axis=1).max(), 1)]
        return cls(
            np.where(np.take_along_axis(paired, order, 1), order, np.arange(len(paired))[:, None])
        )

    @cached_property
    def mirror(self) -> Indices:
        """For each entry of the table, the pair index that the other class has for this one."""
        return np.argmax(self.table[self.table] == self._own[..., None], axis=2)

    @cached_property
    def pairs(self) -> Indices:
        """The first class and its pair index, for each pair, once; shape (pairs, 2)."""
        return np.argwhere(self.table > self._own)

    @cached_property
    def unpaired(self) -> Mask:
        """Which classes have no machine; shape (q, q)."""
        unpaired = ~np.eye(len(self.table), dtype=bool)
        unpaired[self._own, self.table] = False
        return unpaired

    @property
    def _own(self) -> Indices:
        return np.arange(len(self.table))[:, None]

    def scores(self, margins: Matrix, labels: Indices) -> Matrix:
        """Each class's score less that of the row's own, from the row's margins in its pairs."""
        scores = np.zeros((len(labels), len(self.table)))
        np.put_along_axis(scores, self.table[labels], -margins, 1)
        return scores

    def coupled(self, scores: Matrix, sides: Matrix, fallback: Matrix) -> Matrix:
        """Log probabilities, up to a constant: p_k ∝ 1 / Σ_j odds(j against k).

        This pairwise coupling is exact when the odds agree with each other. The log odds of a pair
        are the difference of its classes' `scores`, (m, q), plus that of their `sides`, of shape
        (m, q, pairs), which are overwritten. Unpaired classes go by the `fallback` scores.
        """
        sides += scores[:, :, None]
        against = sides[:, self.table, self.mirror]
        against -= sides
        against[:, self.table == self._own] = -np.inf
        rest = np.zeros_like(scores)
        if self.unpaired.any():
            fallback = fallback - fallback.max(axis=1, keepdims=True)
            others = np.exp(fallback) @ self.unpaired
            rest = np.logaddexp(0, np.log(np.maximum(others, 1e-300)) - fallback)
        top = np.maximum(against.max(axis=2), rest)
        against -= top[..., None]
        return -top - np.log(np.exp(against, out=against).sum(axis=2) + np.exp(rest - top))
