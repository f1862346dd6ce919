"""Exact machines, one for each leaf of a tree, fitted to the leaf's rows and their neighbours."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.predictors.ridge import fit_ridge
from hyperkernels.predictors.tree import Router
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable


class Expert(Protocol):
    def answers(self, kernel: Kernel, table: Rows, rows: Rows, n_outputs: int) -> Matrix:
        """Shape (len(rows), n_outputs). The expert's own rows are in `table`."""


@storable("LocalExpert")
@dataclass(frozen=True, eq=False)
class LocalExpert:
    """Ridge regression on the `members` of a table that all experts share.

    It has `coefficients` only for the `outputs` that are not 0 throughout: a neighbourhood holds
    few of many classes.
    """

    members: Indices
    outputs: Indices
    coefficients: Matrix

    @classmethod
    def fit(
        cls, kernel: Kernel, noise: float, part: Sample, members: Indices, checked: int
    ) -> tuple[Self, Matrix]:
        """From the members' `part` of the table; also the last `checked` leave-one-out answers."""
        outputs = np.flatnonzero(part.targets.any(axis=0))
        leave_one_out = np.zeros((checked, part.targets.shape[1]))
        part = part.with_targets(part.targets[:, outputs])
        expansion, leave_one_out[:, outputs] = fit_ridge(kernel, part, noise, checked)
        return cls(members, outputs, expansion.coefficients), leave_one_out

    def answers(self, kernel: Kernel, table: Rows, rows: Rows, n_outputs: int) -> Matrix:
        values = np.zeros((len(rows), n_outputs))
        values[:, self.outputs] = kernel.expand(rows, table[self.members], self.coefficients)
        return values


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

        def fill(leaf: int) -> None:
            expert, here = self.experts[leaf], np.flatnonzero(leaves == leaf)
            values[here] = expert.answers(self.kernel, self.table, rows[here], self.n_outputs)

        parallel_map(fill, np.unique(leaves))
        return values
