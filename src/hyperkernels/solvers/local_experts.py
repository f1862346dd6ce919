"""The local solver: a long table is cut into regions, and each gets an exact expert.

An expert is fitted to its region's core and to the nearest rows round it, its padding.
"""

from collections.abc import Sequence
from dataclasses import replace
from threading import Semaphore
from typing import Protocol, Self

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.local_experts import Expert, LocalExperts
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.neighbourhoods import Neighbourhoods

# The rest of an expert's rows are padding, which keeps its predictions away from their edge.
CORE_SHARE = 0.4
_LEAN_SHARE = 0.6  # of an expert's rows, at a third of its cost
# A target may be rough in only a few regions, so a longer table has more of them tried.
_TRIAL_EXPERTS, _TRIAL_SHARE = 6, 0.04


class ExpertSolver(Protocol):
    """What fits each expert."""

    def fit_expert(
        self, machine: Machine, part: Sample, members: Indices, holdout: Holdout
    ) -> tuple[Expert, Matrix]:
        """From the `part` of the table that these `members` make; with its held-out scores."""

    def n_values(self, n_outputs: int) -> int:
        """How many values an expert gives for a row."""


class Regions:
    """The regions of `sample`, which is in random order.

    `trial_rows` lie in the cores of a few regions from all over the tree, on which a machine can
    be tried before it is fitted to all.
    """

    def __init__(self, sample: Sample, neighbourhoods: Neighbourhoods, budget: Budget) -> None:
        self.sample, self.budget = sample, budget
        self.neighbourhoods, self.cores = neighbourhoods, neighbourhoods.cores
        count = min(max(_TRIAL_EXPERTS, int(_TRIAL_SHARE * len(self.cores))), len(self.cores))
        leaves = [(2 * k + 1) * len(self.cores) // (2 * count) for k in range(count)]
        rows_of_each = -(-budget.validation_rows // count)
        self.trials = {leaf: self.cores[leaf][-rows_of_each:] for leaf in leaves}
        self.trial_rows = np.concatenate(list(self.trials.values()))
        self.memory = Semaphore(budget.experts_at_once)
        self._members: dict[int, Indices] = {}

    @classmethod
    def of(cls, sample: Sample, metric: Metric, budget: Budget) -> Self:
        size = budget.expert_rows
        neighbourhoods = Neighbourhoods.of(metric, sample.rows, int(CORE_SHARE * size), size)
        return cls(sample, neighbourhoods, budget)

    def paddings(self) -> list["Regions"]:
        """These regions; before them, with less padding, where a trial costs little beside all."""
        if _TRIAL_SHARE * len(self.cores) < _TRIAL_EXPERTS:
            return [self]
        lean = replace(self.neighbourhoods, size=int(_LEAN_SHARE * self.neighbourhoods.size))
        return [Regions(self.sample, lean, self.budget), self]

    def classes_in_an_expert(self) -> int:
        """The mean over the experts of the trial."""
        experts = parallel_map(self.members, self.trials)
        return int(np.mean([len(np.unique(self.sample.labels[members])) for members in experts]))

    def members(self, leaf: int) -> Indices:
        """The rows of a leaf's expert."""
        if leaf not in self._members:
            self._members[leaf] = np.append(self.neighbourhoods.padding(leaf), self.cores[leaf])
        return self._members[leaf]


class LocalSolver:
    """It takes time in proportion to the rows. The source's sample is that of the `regions`."""

    def __init__(self, regions: Regions, inner: ExpertSolver) -> None:
        self.regions, self._inner = regions, inner
        self._tried: dict[tuple[Machine, int], tuple[Expert, Matrix]] = {}

    def try_out(self, machines: Sequence[Machine], source: Source) -> list[Matrix]:
        """Each machine's held-out scores for the trial rows. `fit` reuses these experts."""
        regions = self.regions
        parallel_map(regions.members, regions.trials)
        jobs = [(machine, leaf) for machine in machines for leaf in regions.trials]
        with stage("Trying experts", len(jobs)) as advance:

            def fit(job: tuple[Machine, int]) -> Matrix:
                expert, scores = self._fit_expert(source, *job, regions.trials[job[1]])
                if len(scores) == len(regions.cores[job[1]]):  # else there are many outputs to hold
                    self._tried[job] = expert, scores
                advance()
                return scores

            scores = iter(parallel_map(fit, jobs))
        return [np.concatenate([next(scores) for _ in regions.trials]) for _ in machines]

    def fit(self, machine: Machine, source: Source, holdout: Holdout) -> Fit[LocalExperts]:
        # Pairwise machines need no targets, and answer for every class.
        regions, n_outputs = self.regions, source.n_outputs or self.regions.budget.n_outputs
        held_out = np.empty((len(holdout.rows), n_outputs))
        with stage("Fitting experts", len(regions.cores)) as advance:

            def fit(leaf: int) -> Expert:
                asked, in_core, places = np.intersect1d(
                    regions.cores[leaf], holdout.rows, assume_unique=True, return_indices=True
                )
                if (machine, leaf) in self._tried:
                    expert, scores = self._tried[machine, leaf]
                    held_out[places] = scores[in_core]
                else:
                    expert, held_out[places] = self._fit_expert(source, machine, leaf, asked)
                advance()
                return expert

            experts = tuple(parallel_map(fit, range(len(regions.cores))))
        tree, n_values = regions.neighbourhoods.tree, self._inner.n_values(n_outputs)
        function = LocalExperts(machine.kernel, tree, regions.sample.rows, experts, n_values)
        return Fit(function, held_out)

    def _fit_expert(
        self, source: Source, machine: Machine, leaf: int, asked: Indices
    ) -> tuple[Expert, Matrix]:
        """The rows that are `asked` come last, where leave-one-out scores are cheap."""
        others = np.setdiff1d(self.regions.members(leaf), asked, assume_unique=True)
        members = np.append(others, asked)
        with self.regions.memory:
            part = source.coded(source.sample[members])
            return self._inner.fit_expert(machine, part, members, Holdout.last(part, len(asked)))
