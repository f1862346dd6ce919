"""Exact machines, one for each leaf of a tree, fitted to the leaf's rows and their neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.expansions import prepare_expansion, prepared_bytes
from hyperkernels.model.expansion import Predictor
from hyperkernels.model.tree import Router
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.caching import bounded_cache
from hyperkernels.runtime.threads import FEW_ROWS, parallel_map
from hyperkernels.storage.registry import storable


class Expert(Protocol):
    @property
    def coefficients(self) -> Matrix:
        """A row for each of the expert's own rows."""

    def prepared(self, kernel: Kernel, table: Rows, n_outputs: int) -> Predictor:
        """Its answers, of shape (m, n_outputs). The expert's own rows are in `table`."""


@storable("LocalExpert")
@dataclass(frozen=True, eq=False)
class LocalExpert:
    """An expansion on the `members` of a table that all experts share.

    It has `coefficients` only for the `outputs` that are not 0 throughout: a neighbourhood holds
    few of many classes.
    """

    members: Indices
    outputs: Indices
    coefficients: Matrix
    intercept: float = 0.0

    def prepared(self, kernel: Kernel, table: Rows, n_outputs: int) -> Predictor:
        expansion = prepare_expansion(kernel, table[self.members], self.coefficients)

        def answers(rows: Rows) -> Matrix:
            values = np.zeros((len(rows), n_outputs))
            values[:, self.outputs] = expansion(rows) + self.intercept
            return values

        return answers


@storable("LocalExperts")
@dataclass(frozen=True, eq=False)
class LocalExperts:
    """Each row is answered by the expert of its leaf. `table` has the experts' rows."""

    kernel: Kernel
    tree: Router
    table: Rows
    experts: tuple[Expert, ...]
    n_outputs: int

    def __call__(self, rows: Rows) -> Matrix:
        values, leaves = np.zeros((len(rows), self.n_outputs)), self.tree.leaves(rows)
        # A batch pays for its own preparation, and would push out what single rows need.
        prepared = self._kept if len(rows) <= FEW_ROWS else self._prepare

        def fill(leaf: int) -> None:
            here = np.flatnonzero(leaves == leaf)
            values[here] = prepared(int(leaf))(rows[here])

        parallel_map(fill, np.unique(leaves))
        return values

    @cached_property
    def _kept(self) -> Callable[[int], Predictor]:
        size = max(prepared_bytes(self.table, *each.coefficients.shape) for each in self.experts)
        return bounded_cache(replace(self)._prepare, size)  # a copy avoids a cycle

    def _prepare(self, leaf: int) -> Predictor:
        return self.experts[leaf].prepared(self.kernel, self.table, self.n_outputs)
