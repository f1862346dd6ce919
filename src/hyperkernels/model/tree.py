"""A balanced tree that sends each row to the leaf of its near neighbours.

It sees rows only through their distances, so categories are cut as well as numbers are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.expansions import prepared_bytes
from hyperkernels.kernels.metric import Metric
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.caching import bounded_cache
from hyperkernels.runtime.threads import FEW_ROWS, parallel_map
from hyperkernels.storage.registry import storable

_TASK_ROWS = 4096


class Router(Protocol):
    def leaves(self, rows: Rows) -> Indices:
        """The leaf of each row, numbered from 0."""


@storable("MetricTree")
@dataclass(frozen=True, eq=False)
class Tree:
    """Node i sends x to 2i + 2 if Σ_j directions[i, j] D(x, table[anchors[i, j]]) > cuts[i], and
    else to 2i + 1. The nodes after the last cut are the leaves.
    """

    metric: Metric
    table: Rows
    anchors: Indices
    directions: Matrix
    cuts: Vector

    def leaves(self, rows: Rows) -> Indices:
        """The leaf of each row, numbered from 0."""
        if len(rows) <= FEW_ROWS:
            return np.array([self._leaf(rows[i : i + 1]) for i in range(len(rows))], np.intp)
        nodes, waiting = np.zeros(len(rows), np.intp), [(0, np.arange(len(rows)))]
        while waiting:
            node, here = waiting.pop()
            if node >= len(self.cuts) or len(here) == 0:
                nodes[here] = node
                continue
            beyond = self.projections(node, rows, here) > self.cuts[node]
            waiting += [(2 * node + 1, here[~beyond]), (2 * node + 2, here[beyond])]
        return nodes - len(self.cuts)

    def _leaf(self, row: Rows) -> int:
        node = 0
        while node < len(self.cuts):
            beyond = self._kept(node)(row)[0] @ self.directions[node] > self.cuts[node]
            node = 2 * node + 1 + int(beyond)
        return node - len(self.cuts)

    @cached_property
    def _kept(self) -> Callable[[int], Callable[[Rows], Matrix]]:
        size = prepared_bytes(self.table, self.anchors.shape[1])
        return bounded_cache(replace(self)._distances_to, size)  # a copy avoids a cycle

    def _distances_to(self, node: int) -> Callable[[Rows], Matrix]:
        return self.metric.against(self.table[self.anchors[node]])

    def projections(self, node: int, rows: Rows, here: Indices) -> Vector:
        summed = self.metric.summed(self.table[self.anchors[node]], self.directions[node], rows)
        return np.concatenate(
            parallel_map(summed, np.array_split(here, len(here) // _TASK_ROWS + 1))
        )
