"""A long table cut into cells, on which local machines are tried and then fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Semaphore

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.default.kernel import subsample
from hyperkernels.default.settings import MAX_EXACT_ROWS, Settings
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.predictors.local_experts import Cell, Cells
from hyperkernels.predictors.tree import Neighbourhoods, nearest
from hyperkernels.runtime.arrays import Indices, Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import parallel_map

# The rest of a cell is padding, which keeps its core's predictions away from the cell's edge.
CORE_SHARE = 0.4
_LOCAL_BLOCKS = 8
_LOCAL_BLOCK_ROWS = 500
_PROBED_CELLS = 6


@dataclass(frozen=True, eq=False)
class LocalMachine:
    """What is fitted to each cell: ridge regression with this kernel and noise."""

    name: str
    kernel: Kernel
    noise: float


def local_blocks(sample: Sample, metric: Metric, settings: Settings) -> list[Sample]:
    """The nearest rows round a few random ones, on which to learn a kernel for cells."""
    rows, size = sample.rows, min(_LOCAL_BLOCK_ROWS, settings.side)
    count = min(_LOCAL_BLOCKS, max(min(len(rows), settings.learning_rows) // size, 1))
    seeds = subsample(sample.labels, count, settings.random)
    return [sample[nearest(metric, rows, rows[seed : seed + 1], size)] for seed in seeds]


class Grid:
    """The cells of `sample`, which is in random order; `coded` gives any part of it its targets.

    `probed` are rows in the cores of a few cells from all over the tree.
    """

    def __init__(
        self, sample: Sample, coded: Callable[[Sample], Sample], metric: Metric, settings: Settings
    ) -> None:
        self._sample, self._coded, self._settings = sample, coded, settings
        self._neighbourhoods = Neighbourhoods.of(
            metric, sample.rows, int(CORE_SHARE * settings.side), settings.side
        )
        self._cores = self._neighbourhoods.cores
        n_probes = min(_PROBED_CELLS, len(self._cores))
        self._probes = [(2 * k + 1) * len(self._cores) // (2 * n_probes) for k in range(n_probes)]
        self._probed_of_each = -(-settings.checked_rows // n_probes)
        self.probed = np.concatenate(
            [self._cores[leaf][-self._probed_of_each :] for leaf in self._probes]
        )
        self._memory = Semaphore(settings.cells_at_once)
        self._members: dict[int, Indices] = {}
        self._tried: dict[tuple[LocalMachine, int], tuple[Cell, Matrix]] = {}

    def classes_in_a_cell(self) -> int:
        """The mean over the cells that are probed."""
        cells = parallel_map(self._members_of, self._probes)
        return int(np.mean([len(np.unique(self._sample.labels[members])) for members in cells]))

    def try_out(self, machines: list[LocalMachine]) -> dict[LocalMachine, Matrix]:
        """Each machine's leave-one-out answers for the rows that are `probed`."""
        parallel_map(self._members_of, self._probes)
        jobs = [(machine, leaf) for machine in machines for leaf in self._probes]
        with stage("Trying cells", len(jobs)) as advance:

            def fit(job: tuple[LocalMachine, int]) -> Matrix:
                cell, answers = self._fit_cell(*job, self._probed_of_each)
                if len(answers) == len(self._cores[job[1]]):  # else there are many outputs to hold
                    self._tried[job] = cell, answers
                advance()
                return answers

            answers = iter(parallel_map(fit, jobs))
        return {
            machine: np.concatenate([next(answers) for _ in self._probes]) for machine in machines
        }

    def fit(self, machine: LocalMachine, checked: Indices) -> tuple[Cells, Matrix]:
        """The machine on every cell, and its leave-one-out answers for the rows `checked`."""
        n_outputs = self._settings.n_outputs
        left_out = np.empty((len(checked), n_outputs))
        with stage("Fitting cells", len(self._cores)) as advance:

            def fit(leaf: int) -> Cell:
                cell, answers = self._tried.get((machine, leaf)) or self._fit_cell(machine, leaf)
                _, in_core, in_checked = np.intersect1d(
                    self._cores[leaf], checked, assume_unique=True, return_indices=True
                )
                left_out[in_checked] = answers[in_core]
                advance()
                return cell

            cells = tuple(parallel_map(fit, range(len(self._cores))))
        tree = self._neighbourhoods.tree
        return Cells(machine.kernel, tree, self._sample.rows, cells, n_outputs), left_out

    def _fit_cell(
        self, machine: LocalMachine, leaf: int, most_checked: int = MAX_EXACT_ROWS
    ) -> tuple[Cell, Matrix]:
        members, checked = self._members_of(leaf), min(len(self._cores[leaf]), most_checked)
        with self._memory:
            part = self._coded(self._sample[members])
            return Cell.fit(machine.kernel, machine.noise, part, members, checked)

    def _members_of(self, leaf: int) -> Indices:
        """The core comes last, where leave-one-out answers are cheap."""
        if leaf not in self._members:
            self._members[leaf] = np.append(self._neighbourhoods.padding(leaf), self._cores[leaf])
        return self._members[leaf]
