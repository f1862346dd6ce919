"""The fit to a long table: one machine on landmarks, exact local experts, and their blend.

Landmarks see every row but only the smooth part of the function. An expert sees every detail but
only its neighbourhood. Their leave-one-out answers tell how much of each this table needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import leading, subsample
from hyperkernels.data.training import Training
from hyperkernels.default.kernel import Learned
from hyperkernels.default.large.experts import CORE_SHARE, LocalMachine, Regions, local_blocks
from hyperkernels.default.settings import Settings
from hyperkernels.kernels.base import Kernel
from hyperkernels.predictors.blending import Stack
from hyperkernels.predictors.landmarks import CANDIDATES_PER_LANDMARK, Landmarks
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage

_LANDMARKS = "landmarks, learned kernel"
# The blend is weighed on this many rows from all experts, or on fewer if each has many outputs.
_CHECKED_ROWS = 10_000
# A machine that lowers the loss by less than this is not worth fitting to every expert.
_WORTHWHILE = 0.005
_MAX_LOCAL_MACHINES = 2
_FIRST_GUESS = 30  # at the classes in an expert
_ALWAYS_KEPT_BYTES = 4e6  # so that even the lowest limit leaves room for a few experts


class Problem(Protocol):
    """What differs between numbers and labels."""

    @property
    def learned(self) -> Learned:
        """The kernel for rows from all over the table."""

    def coded(self, sample: Sample) -> Sample:
        """Some rows of the sample, with the targets that machines are fitted to."""

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        """What is worth trying on experts, which resemble these blocks of neighbours."""

    def weigh(self, leave_one_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        """The best shares for answers of shape (machines, len(sample), q), and their loss."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A `predictor`, and its `leave_one_out` answers for the `checked` rows.

    `shares` has the name and the share of each machine that it blends, the heaviest first.
    """

    predictor: Predictor
    checked: Sample
    leave_one_out: Matrix
    shares: dict[str, float]


def fit_large(training: Training, problem: Problem, settings: Settings) -> Fit:
    kernel: Kernel = problem.learned.kernel
    noise = problem.learned.noise
    with stage("Finding neighbours"):
        kept, regions = _affordable_regions(training.as_sample(), problem, settings)
    machines = problem.local_machines(local_blocks(kept, problem.learned.kernel.metric, settings))
    trials = regions.try_out(machines) if regions else {}
    if regions is None:  # then the landmarks must see the detail
        kernel, noise = machines[0].kernel, machines[0].noise

    with stage("Choosing landmarks"):
        offered = subsample(
            kept.labels, CANDIDATES_PER_LANDMARK * settings.expert_rows, settings.random
        )
        landmarks = Landmarks.choose(kernel, noise, kept.rows[offered], settings.expert_rows)
    sums = training.sum(partial(landmarks.sums, coded=problem.coded))
    places = leading(kept.labels, min(_CHECKED_ROWS, settings.checked_rows))
    checked = problem.coded(kept[places])
    with stage("Checking landmarks"):
        smooth = landmarks.fit(sums)
        fits: dict[str, tuple[Predictor, Matrix]] = {
            _LANDMARKS: (smooth.expansion, smooth.leave_one_out(checked))
        }
        if regions is None:
            return _stacked(fits, checked, problem)
        probed = problem.coded(kept[regions.probed])
        chosen = _worthwhile(smooth.leave_one_out(probed), trials, probed, problem)
    del sums, smooth, trials, probed  # the experts need their room
    fits |= {machine.name: regions.fit(machine, places) for machine in chosen}
    return _stacked(fits, checked, problem)


def _affordable_regions(
    sample: Sample, problem: Problem, settings: Settings
) -> tuple[Sample, Regions | None]:
    """As many rows as a model may keep in experts, and their regions; or all rows, if too few may.

    An expert has coefficients only for the classes that it holds, and holds more of them if its
    rows are drawn from fewer. So the guess at their number rises until it is true.
    """

    def room(outputs: int) -> int:
        in_experts = 8 * (1 + _MAX_LOCAL_MACHINES * outputs) / CORE_SHARE
        rows = min(settings.room(sample.rows, in_experts), len(sample))
        return rows if rows * in_experts <= max(settings.kept_bytes, _ALWAYS_KEPT_BYTES) else 0

    guess = min(settings.n_outputs, _FIRST_GUESS) if sample.labels.any() else settings.n_outputs
    while n_rows := room(guess):
        kept = sample if n_rows == len(sample) else sample[leading(sample.labels, n_rows)]
        regions = Regions(kept, problem.coded, problem.learned.kernel.metric, settings)
        if guess == settings.n_outputs or room(found := regions.classes_in_an_expert()) >= n_rows:
            return kept, regions
        guess = min(found + _FIRST_GUESS, settings.n_outputs)
    return sample, None


def _worthwhile(
    smooth: Matrix, trials: dict[LocalMachine, Matrix], probed: Sample, problem: Problem
) -> list[LocalMachine]:
    """The local machines to add to the landmarks, each the best addition to those before it."""

    def loss(machines: Sequence[LocalMachine]) -> float:
        return problem.weigh(np.stack([smooth, *(trials[each] for each in machines)]), probed)[1]

    chosen: list[LocalMachine] = []
    for _ in range(min(_MAX_LOCAL_MACHINES, len(trials))):
        losses = {each: loss([*chosen, each]) for each in trials if each not in chosen}
        best = min(losses, key=losses.__getitem__)
        if losses[best] >= (1 - _WORTHWHILE) * loss(chosen):
            break
        chosen.append(best)
    return chosen


def _stacked(fits: dict[str, tuple[Predictor, Matrix]], checked: Sample, problem: Problem) -> Fit:
    """From each machine by its name, with its leave-one-out answers for the `checked` rows."""
    names, answers = list(fits), np.stack([leave_one_out for _, leave_one_out in fits.values()])
    shares, _ = problem.weigh(answers, checked)
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    stack = Stack(tuple(fits[names[k]][0] for k in used), shares[used])
    by_name = {names[k]: float(shares[k]) for k in used}
    return Fit(stack, checked, np.tensordot(shares, answers, 1), by_name)
