"""What fitted pairwise machines answer: how hard each class pulls a row from each of its rivals.

Centres are sorted by class, and class k begins at `starts[k]`. Coefficients have a column for each
of a class's slots, and answers have shape (m, q × slots).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.base import Kernel, in_bands
from hyperkernels.kernels.expansions import MAX_TABULATED_OUTPUTS, prepare_expansion
from hyperkernels.kernels.metric import Metric, gaussian_of
from hyperkernels.predictors.pairwise import PairwiseFit
from hyperkernels.predictors.ridge import Predictor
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

    @classmethod
    def of(cls, fit: PairwiseFit, labels: Indices, members: Indices) -> Self:
        used, starts = _by_class(fit.coefficients.any(axis=1), labels, len(fit.intercepts))
        return cls(members[used], starts, fit.coefficients[used], fit.intercepts)

    def prepared(self, kernel: Kernel, table: Rows, n_outputs: int) -> Predictor:
        if n_outputs <= MAX_TABULATED_OUTPUTS:
            classes = np.repeat(np.eye(len(self.intercepts)), np.diff(self.starts), axis=0)
            dense = (classes[:, :, None] * self.coefficients[:, None]).reshape(-1, n_outputs)
            expansion = prepare_expansion(kernel, table[self.members], dense)
            return lambda rows: expansion(rows) + self.intercepts.ravel()
        against, by_slot = kernel.against(table[self.members]), self.coefficients.T.copy()

        def answers(rows: Rows) -> Matrix:
            pulls = np.repeat(self.intercepts[None], len(rows), axis=0)
            _add_pulls(pulls, against(rows), self.starts, by_slot)
            return pulls.reshape(len(rows), n_outputs)

        return in_bands(answers, len(self.members), (n_outputs,))


@storable("PairwiseMachines")
@dataclass(frozen=True, eq=False)
class PairwiseMachines:
    """One expert for all rows, with its own `centres`."""

    kernel: Kernel
    centres: Rows
    expert: PairwiseExpert

    @classmethod
    def of(cls, kernel: Kernel, fit: PairwiseFit, sample: Sample) -> Self:
        used = np.asarray(fit.coefficients.any(axis=1))
        expert = PairwiseExpert.of(fit, sample.labels, np.cumsum(used) - 1)
        return cls(kernel, sample.rows[used], expert)

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Predictor:
        return self.expert.prepared(self.kernel, self.centres, self.expert.intercepts.size)


@storable("PairwiseExpansion")
@dataclass(frozen=True, eq=False)
class PairwiseGaussians:
    """A sum of machines on the kernels 1 + exp(−rate × D), which share one pass over D.

    `coefficients` has shape (rates, centres, slots).
    """

    metric: Metric
    rates: tuple[float, ...]
    centres: Rows
    starts: Indices
    coefficients: Matrix

    @classmethod
    def of(
        cls, metric: Metric, by_rate: dict[float, Matrix], sample: Sample, n_classes: int
    ) -> Self:
        """From coefficients on all of `sample`'s rows, of which only those in use are kept."""
        coefficients = np.stack(list(by_rate.values()))
        used, starts = _by_class(coefficients.any(axis=(0, 2)), sample.labels, n_classes)
        kept = np.ascontiguousarray(coefficients[:, used])
        return cls(metric, tuple(by_rate), sample.rows[used], starts, kept)

    def __call__(self, rows: Rows) -> Matrix:
        return self._prepared(rows)

    @cached_property
    def _prepared(self) -> Predictor:
        distances_to, starts = self.metric.against(self.centres), self.starts
        by_rate = list(zip(self.rates, self.coefficients.transpose(0, 2, 1).copy(), strict=True))
        n_classes, n_slots = len(starts) - 1, self.coefficients.shape[2]

        def answers(rows: Rows) -> Matrix:
            distances, pulls = distances_to(rows), np.zeros((len(rows), n_classes, n_slots))
            for rate, by_slot in by_rate:
                _add_pulls(pulls, gaussian_of(distances, rate), starts, by_slot)
            return pulls.reshape(len(rows), -1)

        return in_bands(answers, len(self.centres), (n_classes * n_slots,))


def _by_class(used: ArrayLike, labels: Indices, n_classes: int) -> tuple[Indices, Indices]:
    """The rows in use, by class, and where each class begins."""
    rows = np.flatnonzero(used)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return rows, np.searchsorted(labels[rows], np.arange(n_classes + 1))


@compiled
def _add_pulls(pulls: Matrix, gram: Matrix, starts: Indices, by_slot: Matrix) -> None:
    for i in range(len(gram)):
        for k in range(len(starts) - 1):
            values = gram[i, starts[k] : starts[k + 1]]
            for slot in range(len(by_slot)):
                coefficients, pull = by_slot[slot, starts[k] : starts[k + 1]], 0.0
                for j in range(len(values)):
                    pull += values[j] * coefficients[j]
                pulls[i, k, slot] += pull
