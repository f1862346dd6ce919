"""Fitted one-against-one machines.

A pair's score is the difference of two sides, each an expansion on the rows of one class. Centres
are sorted by class, and class k begins at `starts[k]`. Coefficients have a column for each pair of
their class, and answers hold the sides of all classes: shape (m, q × pairs).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.base import Kernel, in_bands
from hyperkernels.kernels.expansions import MAX_TABULATED_OUTPUTS, prepare_expansion
from hyperkernels.kernels.metric import Metric, gaussian_of
from hyperkernels.model.expansion import Predictor
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.compiled import compiled
from hyperkernels.storage.registry import storable


@storable("PairwiseExpert")
@dataclass(frozen=True, eq=False)
class PairwiseExpert:
    """Machines whose centres are the `members` of a table."""

    members: Indices
    starts: Indices
    coefficients: Matrix
    intercepts: Matrix

    def prepared(self, kernel: Kernel, table: Rows, n_outputs: int) -> Predictor:
        if n_outputs <= MAX_TABULATED_OUTPUTS:
            classes = np.repeat(np.eye(len(self.intercepts)), np.diff(self.starts), axis=0)
            dense = (classes[:, :, None] * self.coefficients[:, None]).reshape(-1, n_outputs)
            expansion = prepare_expansion(kernel, table[self.members], dense)
            return lambda rows: expansion(rows) + self.intercepts.ravel()
        against, by_pair = kernel.against(table[self.members]), self.coefficients.T.copy()

        def answers(rows: Rows) -> Matrix:
            sides = np.repeat(self.intercepts[None], len(rows), axis=0)
            _add_sides(sides, against(rows), self.starts, by_pair)
            return sides.reshape(len(rows), n_outputs)

        return in_bands(answers, len(self.members), (n_outputs,))


@storable("PairwiseMachines")
@dataclass(frozen=True, eq=False)
class PairwiseMachines:
    """One expert for all rows, with its own `centres`."""

    kernel: Kernel
    centres: Rows
    expert: PairwiseExpert

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Predictor:
        return self.expert.prepared(self.kernel, self.centres, self.expert.intercepts.size)


@storable("PairwiseExpansion")
@dataclass(frozen=True, eq=False)
class PairwiseGaussians:
    """A sum of machines on the kernels 1 + exp(−rate × D), which share one pass over D.

    `coefficients` has shape (rates, centres, pairs).
    """

    metric: Metric
    rates: tuple[float, ...]
    centres: Rows
    starts: Indices
    coefficients: Matrix

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Predictor:
        distances_to, starts = self.metric.against(self.centres), self.starts
        by_rate = list(zip(self.rates, self.coefficients.transpose(0, 2, 1).copy(), strict=True))
        n_classes, n_pairs = len(starts) - 1, self.coefficients.shape[2]

        def answers(rows: Rows) -> Matrix:
            distances, sides = distances_to(rows), np.zeros((len(rows), n_classes, n_pairs))
            for rate, by_pair in by_rate:
                _add_sides(sides, gaussian_of(distances, rate), starts, by_pair)
            return sides.reshape(len(rows), -1)

        return in_bands(answers, len(self.centres), (n_classes * n_pairs,))


@compiled
def _add_sides(sides: Matrix, gram: Matrix, starts: Indices, by_pair: Matrix) -> None:
    for i in range(len(gram)):
        for k in range(len(starts) - 1):
            values = gram[i, starts[k] : starts[k + 1]]
            for pair_index in range(len(by_pair)):
                coefficients, side = by_pair[pair_index, starts[k] : starts[k + 1]], 0.0
                for j in range(len(values)):
                    side += values[j] * coefficients[j]
                sides[i, k, pair_index] += side
