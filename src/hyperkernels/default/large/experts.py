"""A long table cut into regions, on which local experts are tried and then fitted."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Semaphore
from typing import Protocol, Self

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.predictors.local_experts import Expert, LocalExperts
from hyperkernels.predictors.tree import Neighbourhoods
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map

# The rest of an expert's rows are padding, which keeps its predictions away from their edge.
CORE_SHARE = 0.4
_LEAN_SHARE = 0.6  # of an expert's rows, at a third of its cost
# A target may be rough in only a few regions, so a longer table has more of them probed.
_PROBED_EXPERTS, _PROBED_SHARE = 6, 0.04


class LocalMachine(Protocol):
    """What each expert is."""

    @property
    def kernel(self) -> Kernel: ...

    @property
    def n_outputs(self) -> int:
        """How many values an expert gives for a row."""

    def fit_expert(self, part: Sample, members: Indices, checked: int) -> tuple[Expert, Matrix]:
        """From the members' `part` of the table; also the last `checked` leave-one-out answers."""


class Regions:
    """The regions of `sample`, which is in random order.

    `probed` are rows in the cores of a few experts from all over the tree.
    """

    def __init__(self, sample: Sample, neighbourhoods: Neighbourhoods, settings: Settings) -> None:
        self.sample, self._settings = sample, settings
        self._neighbourhoods, self._cores = neighbourhoods, neighbourhoods.cores
        n_probes = min(
            max(_PROBED_EXPERTS, int(_PROBED_SHARE * len(self._cores))), len(self._cores)
        )
        self._probes = [(2 * k + 1) * len(self._cores) // (2 * n_probes) for k in range(n_probes)]
        self._probed_of_each = -(-settings.checked_rows // n_probes)
        self.probed = np.concatenate(
            [self._cores[leaf][-self._probed_of_each :] for leaf in self._probes]
        )
        self._memory = Semaphore(settings.experts_at_once)
        self._members: dict[int, Indices] = {}
        self._tried: dict[tuple[LocalMachine, int], tuple[Expert, Matrix]] = {}

    @classmethod
    def of(cls, sample: Sample, metric: Metric, settings: Settings) -> Self:
        size = settings.expert_rows
        return cls(
            sample, Neighbourhoods.of(metric, sample.rows, int(CORE_SHARE * size), size), settings
        )

    def paddings(self) -> list["Regions"]:
        """These regions; before them, with less padding, where a trial costs little beside all."""
        if _PROBED_SHARE * len(self._cores) < _PROBED_EXPERTS:
            return [self]
        lean = replace(self._neighbourhoods, size=int(_LEAN_SHARE * self._neighbourhoods.size))
        return [Regions(self.sample, lean, self._settings), self]

    def probed_cores(self) -> list[Sample]:
        return [self.sample[self._cores[leaf]] for leaf in self._probes]

    def classes_in_an_expert(self) -> int:
        """The mean over the experts that are probed."""
        experts = parallel_map(self._members_of, self._probes)
        return int(np.mean([len(np.unique(self.sample.labels[members])) for members in experts]))

    def try_out(self, machines: Sequence[LocalMachine]) -> list[Matrix]:
        """Each machine's leave-one-out answers for the rows that are `probed`."""
        parallel_map(self._members_of, self._probes)
        jobs = [(machine, leaf) for machine in machines for leaf in self._probes]
        with stage("Trying experts", len(jobs)) as advance:

            def fit(job: tuple[LocalMachine, int]) -> Matrix:
                core = self._cores[job[1]]
                expert, answers = self._fit_expert(*job, core[-self._probed_of_each :])
                if len(answers) == len(core):  # else there are many outputs to hold
                    self._tried[job] = expert, answers
                advance()
                return answers

            answers = iter(parallel_map(fit, jobs))
        return [np.concatenate([next(answers) for _ in self._probes]) for _ in machines]

    def fit(self, machine: LocalMachine, checked: Indices) -> tuple[LocalExperts, Matrix]:
        """The machine's expert for every region, and leave-one-out answers for `checked`."""
        leave_one_out = np.empty((len(checked), self._settings.n_outputs))
        with stage("Fitting experts", len(self._cores)) as advance:

            def fit(leaf: int) -> Expert:
                asked, in_core, in_checked = np.intersect1d(
                    self._cores[leaf], checked, assume_unique=True, return_indices=True
                )
                if (machine, leaf) in self._tried:
                    expert, answers = self._tried[machine, leaf]
                    leave_one_out[in_checked] = answers[in_core]
                else:
                    expert, leave_one_out[in_checked] = self._fit_expert(machine, leaf, asked)
                advance()
                return expert

            experts = tuple(parallel_map(fit, range(len(self._cores))))
        tree = self._neighbourhoods.tree
        fitted = LocalExperts(machine.kernel, tree, self.sample.rows, experts, machine.n_outputs)
        return fitted, leave_one_out

    def _fit_expert(
        self, machine: LocalMachine, leaf: int, asked: Indices
    ) -> tuple[Expert, Matrix]:
        """The rows that are `asked` come last, where leave-one-out answers are cheap."""
        members = np.append(np.setdiff1d(self._members_of(leaf), asked, assume_unique=True), asked)
        with self._memory:
            return machine.fit_expert(self.sample[members], members, len(asked))

    def _members_of(self, leaf: int) -> Indices:
        if leaf not in self._members:
            self._members[leaf] = np.append(self._neighbourhoods.padding(leaf), self._cores[leaf])
        return self._members[leaf]
