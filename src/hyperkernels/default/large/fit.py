"""The fit to a long table: a global machine on landmarks, exact machines on cells, and their blend.

Landmarks see every row but only the smooth part of the function. A cell sees every detail but
only its neighbourhood. Their leave-one-out answers tell how much of each this table needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.default.kernel import Learned, subsample
from hyperkernels.default.large.experts import CORE_SHARE, Grid, LocalMachine, local_blocks
from hyperkernels.default.settings import RARE_ROWS, Settings
from hyperkernels.kernels.base import Kernel
from hyperkernels.predictors.blending import Stack
from hyperkernels.predictors.landmarks import CANDIDATES_PER_LANDMARK, Landmarks, Sums, chunks
from hyperkernels.predictors.ridge import Predictor
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.progress import stage

_LANDMARKS = "landmarks, learned kernel"
# The blend is weighed on this many rows from all cells, or on fewer if each has many outputs.
_CHECKED_ROWS = 10_000
# A machine that lowers the loss by less than this is not worth fitting to every cell.
_WORTHWHILE = 0.005
_MAX_LOCAL_MACHINES = 2
_FIRST_GUESS = 30  # at the classes in a cell
_ALWAYS_KEPT_BYTES = 4e6  # so that even the lowest limit leaves room for a few cells


class Goal(Protocol):
    """What differs between numbers and labels."""

    @property
    def learned(self) -> Learned:
        """The kernel for rows from all over the table."""

    def coded(self, sample: Sample) -> Sample:
        """Some rows of the sample, with the targets that machines are fitted to."""

    def local_machines(self, blocks: list[Sample]) -> list[LocalMachine]:
        """What is worth trying on cells, which resemble these blocks of neighbours."""

    def weigh(self, left_out: Matrix, sample: Sample) -> tuple[Vector, float]:
        """The best shares for answers of shape (machines, len(sample), q), and their loss."""


@dataclass(frozen=True, eq=False)
class LargeFit:
    """`left_out` are the `stack`'s leave-one-out answers for the `checked` rows.

    `shares` has each machine's name and share, the heaviest first.
    """

    stack: Stack
    checked: Sample
    left_out: Matrix
    shares: dict[str, float]


def fit_large(
    sample: Sample,
    goal: Goal,
    settings: Settings,
    sums_elsewhere: Callable[[Landmarks], Sums] | None = None,
) -> LargeFit:
    """Fit to `sample`, which is in random order, or to a table elsewhere that it was drawn from."""
    kernel: Kernel = goal.learned.kernel
    noise = goal.learned.noise
    with stage("Finding neighbours"):
        kept, grid = _affordable_grid(sample, goal, settings)
    machines = goal.local_machines(local_blocks(kept, goal.learned.kernel.metric, settings))
    trials = grid.try_out(machines) if grid else {}
    if grid is None:  # then the landmarks must see the detail
        kernel, noise = machines[0].kernel, machines[0].noise

    with stage("Choosing landmarks"):
        offered = subsample(kept.labels, CANDIDATES_PER_LANDMARK * settings.side, settings.random)
        landmarks = Landmarks.choose(kernel, noise, kept.rows[offered], settings.side)
    sums = sums_elsewhere(landmarks) if sums_elsewhere else _sums(landmarks, sample, goal)
    places = _leading(kept.labels, min(_CHECKED_ROWS, settings.checked_rows))
    checked = goal.coded(kept[places])
    with stage("Checking landmarks"):
        smooth = landmarks.fit(sums)
        fits: dict[str, tuple[Predictor, Matrix]] = {
            _LANDMARKS: (smooth.expansion, smooth.left_out(checked))
        }
        if grid is None:
            return _stacked(fits, checked, goal)
        probed = goal.coded(kept[grid.probed])
        chosen = _worthwhile(smooth.left_out(probed), trials, probed, goal)
    del sums, smooth, trials, probed  # the cells need their room
    fits |= {machine.name: grid.fit(machine, places) for machine in chosen}
    return _stacked(fits, checked, goal)


def _affordable_grid(sample: Sample, goal: Goal, settings: Settings) -> tuple[Sample, Grid | None]:
    """As many rows as a model may keep in cells, and their grid; or all rows, if too few may.

    A cell has coefficients only for the classes that it holds, and holds more of them if its rows
    are drawn from fewer. So the guess at their number rises until it is true.
    """

    def room(outputs: int) -> int:
        in_cells = 8 * (1 + _MAX_LOCAL_MACHINES * outputs) / CORE_SHARE
        rows = min(settings.room(sample.rows, in_cells), len(sample))
        return rows if rows * in_cells <= max(settings.kept_bytes, _ALWAYS_KEPT_BYTES) else 0

    guess = min(settings.n_outputs, _FIRST_GUESS) if sample.labels.any() else settings.n_outputs
    while n_rows := room(guess):
        kept = sample if n_rows == len(sample) else sample[_leading(sample.labels, n_rows)]
        grid = Grid(kept, goal.coded, goal.learned.kernel.metric, settings)
        if guess == settings.n_outputs or room(found := grid.classes_in_a_cell()) >= n_rows:
            return kept, grid
        guess = min(found + _FIRST_GUESS, settings.n_outputs)
    return sample, None


def _leading(labels: Indices, count: int) -> Indices:
    """The first `count` rows, and the first few of each class."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    places = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    few = min(RARE_ROWS, max(count // len(sizes), 1))
    return np.sort(order[(order < count) | (places < few)])


def _sums(landmarks: Landmarks, sample: Sample, goal: Goal) -> Sums:
    with stage("Fitting landmarks", len(chunks(sample))) as advance:
        return landmarks.sums(sample, goal.coded, advance)


def _worthwhile(
    smooth: Matrix, trials: dict[LocalMachine, Matrix], probed: Sample, goal: Goal
) -> list[LocalMachine]:
    """The local machines to add to the landmarks, each the best addition to those before it."""

    def loss(machines: Sequence[LocalMachine]) -> float:
        return goal.weigh(np.stack([smooth, *(trials[each] for each in machines)]), probed)[1]

    chosen: list[LocalMachine] = []
    for _ in range(min(_MAX_LOCAL_MACHINES, len(trials))):
        losses = {each: loss([*chosen, each]) for each in trials if each not in chosen}
        best = min(losses, key=losses.__getitem__)
        if losses[best] >= (1 - _WORTHWHILE) * loss(chosen):
            break
        chosen.append(best)
    return chosen


def _stacked(fits: dict[str, tuple[Predictor, Matrix]], checked: Sample, goal: Goal) -> LargeFit:
    """From each machine by its name, with its leave-one-out answers for the `checked` rows."""
    names, answers = list(fits), np.stack([left_out for _, left_out in fits.values()])
    shares, _ = goal.weigh(answers, checked)
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    stack = Stack(tuple(fits[names[k]][0] for k in used), shares[used])
    by_name = {names[k]: float(shares[k]) for k in used}
    return LargeFit(stack, checked, np.tensordot(shares, answers, 1), by_name)
