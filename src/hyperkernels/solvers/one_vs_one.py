"""One against one: a machine for each pair of classes. All cost less than one on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Observations, Sample
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.linalg.submatrices import submatrix
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.model.pairwise import PairwiseExpert, PairwiseGaussians, PairwiseMachines
from hyperkernels.runtime.arrays import Indices, Mask, Matrix
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.base import Machine
from hyperkernels.solvers.exact import GramSystem
from hyperkernels.solvers.newton import System, fit_system
from hyperkernels.solvers.nystrom import NystromSystem

# A larger problem keeps the threads busy by itself, and two at once would double the memory.
MAX_CONCURRENT_ROWS = 2500


@dataclass(frozen=True, eq=False)
class PairwiseFit:
    """The last axis of each array is the pair index of its row's class.

    coefficients, shape (n, pairs): of each row, in its class's side of each pair.
    margins: the held-out scores of the holdout's rows, positive where the row's own class wins.
    intercepts, shape (q, pairs): of each class's side.
    """

    coefficients: Matrix
    margins: Matrix
    intercepts: Matrix

    def as_expert(self, labels: Indices, members: Indices) -> PairwiseExpert:
        """For rows that have these `labels`, and are these `members` of a table."""
        used, starts = _by_class(self.coefficients.any(axis=1), labels, len(self.intercepts))
        return PairwiseExpert(members[used], starts, self.coefficients[used], self.intercepts)

    def as_function(self, kernel: Kernel, sample: Sample) -> PairwiseMachines:
        used = np.asarray(self.coefficients.any(axis=1))
        expert = self.as_expert(sample.labels, np.cumsum(used) - 1)
        return PairwiseMachines(kernel, sample.rows[used], expert)


@dataclass(frozen=True, eq=False)
class OneVsOne:
    """Pairs are solved exactly; or on the span of their `landmarks`, if those are far fewer."""

    pairs: ClassPairs
    landmarks: Mask | None = None

    def fit(
        self, machines: Sequence[Machine], sample: Sample, holdout: Holdout
    ) -> list[PairwiseFit]:
        """The machines have one kernel. They share its values, and each starts from the last."""
        kernel, labels, table = machines[0].kernel, sample.labels, self.pairs.table
        sizes = np.bincount(labels, minlength=len(table))
        members_of = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
        fits = [self._unopposed(machine, sample, holdout) for machine in machines]
        # With many pairs, each kernel value would otherwise be computed for several of them.
        shared = (
            table.shape[1] > 1 and self.landmarks is None and len(sample) <= MAX_CONCURRENT_ROWS
        )
        gram = kernel(sample.rows) if shared else None

        def fit_pair(pair: tuple[int, int]) -> None:
            members = np.sort(np.append(members_of[pair[0]], members_of[table[pair]]))
            is_first = labels[members] == pair[0]
            signs, indices = (
                2.0 * is_first - 1,
                np.where(is_first, pair[1], self.pairs.mirror[pair]),
            )
            observed = Observations(signs[:, None], sample.weights[members], sample.copies[members])
            system, centres = self._system(kernel, sample.rows, members, gram)
            (own, places), latent = holdout.among(members), None
            at_centres, asked = (members[centres], indices[centres]), own.rows
            for machine, fit in zip(machines, fits, strict=True):
                found, intercept, latent = fit_system(system, machine, observed, own, latent)
                fit.coefficients[at_centres] = signs[centres] * found[:, 0]
                fit.margins[places, indices[asked]] = signs[asked] * latent[asked, 0]
                fit.intercepts[pair] = intercept

        firsts, indices = self.pairs.pairs.T
        of_first, of_second = sizes[firsts], sizes[table[firsts, indices]]
        opposed, large = (
            (of_first > 0) & (of_second > 0),
            of_first + of_second > MAX_CONCURRENT_ROWS,
        )
        for pair in self.pairs.pairs[opposed & large]:
            fit_pair(tuple(pair))
        parallel_map(fit_pair, map(tuple, self.pairs.pairs[opposed & ~large]))
        return fits

    def fit_expert(
        self, machine: Machine, part: Sample, members: Indices, holdout: Holdout
    ) -> tuple[PairwiseExpert, Matrix]:
        (fit,) = self.fit([machine], part, holdout)
        scores = self.pairs.scores(fit.margins, part.labels[holdout.rows])
        return fit.as_expert(part.labels, members), scores

    def n_values(self, n_outputs: int) -> int:
        return self.pairs.table.size

    def _system(
        self, kernel: Kernel, rows: Rows, members: Indices, gram: Matrix | None
    ) -> tuple[System, Indices]:
        """That of a pair's `members`, and which of them have its coefficients."""
        everyone = np.arange(len(members))
        marked = everyone if self.landmarks is None else np.flatnonzero(self.landmarks[members])
        if 2 * len(marked) >= len(members):
            own = kernel(rows[members]) if gram is None else submatrix(gram, members)
            return GramSystem(own), everyone
        system, kept = NystromSystem.of_rows(kernel, rows[members[marked]], rows[members])
        return system, marked[kept]

    def _unopposed(self, machine: Machine, sample: Sample, holdout: Holdout) -> PairwiseFit:
        """Against a class that has no rows here, a class wins without a fit.

        It wins by the likelihood's intercept for its rows alone, or if that has none, by 1.
        """
        table, one = self.pairs.table, np.ones(1)
        totals = np.bincount(sample.labels, sample.weights, len(table))
        intercepts = ((totals > 0)[:, None] & (totals == 0)[table]).astype(np.float64)
        for k in np.flatnonzero(intercepts.any(axis=1)).tolist():
            alone = Observations(one[:, None], totals[k] * one, one)
            intercepts[k] *= machine.likelihood.intercept(alone) or 1.0
        margins = intercepts[sample.labels[holdout.rows]]
        return PairwiseFit(np.zeros((len(sample), table.shape[1])), margins, intercepts)


def summed_gaussians(
    metric: Metric, by_rate: dict[float, Matrix], sample: Sample, n_classes: int
) -> PairwiseGaussians:
    """From coefficients on all of `sample`'s rows, of which only those in use are kept."""
    coefficients = np.stack(list(by_rate.values()))
    used, starts = _by_class(coefficients.any(axis=(0, 2)), sample.labels, n_classes)
    kept = np.ascontiguousarray(coefficients[:, used])
    return PairwiseGaussians(metric, tuple(by_rate), sample.rows[used], starts, kept)


def _by_class(used: ArrayLike, labels: Indices, n_classes: int) -> tuple[Indices, Indices]:
    """The rows in use, by class, and where each class begins."""
    rows = np.flatnonzero(used)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return rows, np.searchsorted(labels[rows], np.arange(n_classes + 1))
