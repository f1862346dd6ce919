"""Which pairs of classes get a machine, and how their log odds make probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hyperkernels.linalg.selection import ascending
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.storage.registry import storable


@storable("Rivals")
@dataclass(frozen=True, eq=False)
class Rivals:
    """Class k meets class `table[k, slot]`, and is met by it. An empty slot holds k itself.

    Arrays about pairs have these slots as their last axis.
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
    def of(cls, meet: Mask) -> Self:
        order = np.argsort(~meet, kind="stable")[:, : max(meet.sum(axis=1).max(), 1)]
        return cls(
            np.where(np.take_along_axis(meet, order, 1), order, np.arange(len(meet))[:, None])
        )

    @cached_property
    def mirror(self) -> Indices:
        """For each slot, the slot that its class has at that rival."""
        return np.argmax(self.table[self.table] == self._own[..., None], axis=2)

    @cached_property
    def pairs(self) -> Indices:
        """The class and the slot of each pair, once; shape (pairs, 2)."""
        return np.argwhere(self.table > self._own)

    @cached_property
    def strangers(self) -> Mask:
        """Which classes do not meet; shape (q, q)."""
        strangers = ~np.eye(len(self.table), dtype=bool)
        strangers[self._own, self.table] = False
        return strangers

    @property
    def _own(self) -> Indices:
        return np.arange(len(self.table))[:, None]

    def scores(self, margins: Matrix, labels: Indices) -> Matrix:
        """Each class's score less that of the row's own, from the row's margins in its slots."""
        scores = np.zeros((len(labels), len(self.table)))
        np.put_along_axis(scores, self.table[labels], -margins, 1)
        return scores

    def coupled(self, scores: Matrix, pulls: Matrix, fallback: Matrix) -> Matrix:
        """Log probabilities, up to a constant: p_k ∝ 1 / Σ_j odds(j against k).

        That is exact when the odds agree with each other. The log odds of rivals are the difference
        of their `scores`, (m, q), and of their `pulls`, (m, q, slots); of others, of `fallback`.
        The pulls are overwritten.
        """
        pulls += scores[:, :, None]
        against = pulls[:, self.table, self.mirror]
        against -= pulls
        against[:, self.table == self._own] = -np.inf
        rest = np.zeros_like(scores)
        if self.strangers.any():
            fallback = fallback - fallback.max(axis=1, keepdims=True)
            others = np.exp(fallback) @ self.strangers
            rest = np.logaddexp(0, np.log(np.maximum(others, 1e-300)) - fallback)
        top = np.maximum(against.max(axis=2), rest)
        against -= top[..., None]
        return -top - np.log(np.exp(against, out=against).sum(axis=2) + np.exp(rest - top))
