"""Least squares on a long table: on landmarks, in exact local experts, and their blend.

Landmarks see every row but only the smooth part of the function. An expert sees every detail but
only its neighbourhood. Their leave-one-out answers tell how much of each this table needs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import leading, of_every_class, subsample
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.expansion import Predictor, Stack
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.progress import stage
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.group_offsets import fit_group_offsets
from hyperkernels.solvers.landmarks import (
    CANDIDATES_PER_LANDMARK,
    choose_landmarks,
    without_idle_landmarks,
)
from hyperkernels.solvers.linear import LinearSolver
from hyperkernels.solvers.local_experts import CORE_SHARE, LocalSolver, Regions
from hyperkernels.solvers.nystrom import NystromSolver

# The blend is weighed on this many rows from all experts, or on fewer if each has many outputs.
_CHECKED_ROWS = 15_000
# A machine that lowers the loss by less than this is not worth fitting to every expert.
WORTHWHILE = 0.005
# A tenth of the rows tells how many landmarks all of them need. A shorter table saves little.
_PILOT_PART, _LEAST_PILOT_ROWS = 10, 20_000
_FIRST_GUESS = 30  # at the classes in an expert
_ALWAYS_KEPT_BYTES = 4e6  # so that even the lowest limit leaves room for a few experts


Weigh = Callable[[Matrix, Sample], tuple[Vector, float]]
"""From scores of shape (machines, n, q) to their best shares, and the loss of those."""


@dataclass(frozen=True, eq=False)
class StackedFit:
    """A `function`, and its `held_out` answers for the `validation` rows.

    `shares` has the name and the share of each solver that it stacks, the heaviest first.
    """

    function: Predictor
    validation: Sample
    held_out: Matrix
    shares: dict[str, float]


@dataclass(frozen=True, eq=False)
class FitInParts(StackedFit):
    """With what further machines need: the rows that are `kept`, the `holdout` among them, and
    their `regions`, if experts are affordable, with the answers `in_trial`.
    """

    kept: Sample
    holdout: Holdout
    regions: Regions | None
    in_trial: Matrix


def fit_in_parts(
    training: Training,
    machine: Machine,
    coded: Callable[[Sample], Sample],
    weigh: Weigh,
    metric: Metric,
    budget: Budget,
    *,
    spare_values: int = 0,
    checks_all: bool = False,
) -> FitInParts:
    """Regions are cut by `metric`. They leave room for `spare_values` in each row of an expert."""
    whole = training.as_sample()
    with stage("Finding neighbours"):
        kept, regions = _affordable_regions(whole, metric, budget, spare_values)
    source = Source(kept, coded, training.sum)
    with stage("Choosing landmarks"):
        size = budget.landmarks(len(whole), machine.ridge) if regions else budget.expert_rows
        offered = subsample(kept.labels, CANDIDATES_PER_LANDMARK * size, budget.random)
        chosen, unexplained = choose_landmarks(
            machine.kernel, machine.ridge, kept.rows[offered], size
        )
        nystrom = NystromSolver(kept.rows[offered[chosen]], unexplained)
        n_pilot = len(whole) // _PILOT_PART
        if training.is_whole and n_pilot >= _LEAST_PILOT_ROWS and machine.likelihood.is_quadratic:
            nystrom = without_idle_landmarks(nystrom, machine, Source(whole[:n_pilot], coded))
    n_checked = len(kept) if checks_all else min(_CHECKED_ROWS, budget.checked_rows)
    holdout = Holdout.of(kept, of_every_class(kept.labels, n_checked))
    trial_rows = regions.trial_rows if regions else holdout.rows[:1]
    both = Holdout.of(kept, np.union1d(holdout.rows, trial_rows))
    fits = _on_all_rows(training, machine, source, both, nystrom, metric, budget)
    functions = {name: fit.function for name, fit in fits.items()}
    scores, trials = (
        [fit.held_out[np.searchsorted(both.rows, rows)] for fit in fits.values()]
        for rows in (holdout.rows, trial_rows)
    )
    if regions:
        local, trials = _cheapest_padding(regions, machine, source, weigh, trials)
        if local:
            regions, fit = local.regions, local.fit(machine, source, holdout)
            functions["local experts"], scores = fit.function, [*scores, fit.held_out]
    validation = coded(kept[holdout.rows])
    shares, _ = weigh(np.stack(scores), validation)
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    names = [list(functions)[k] for k in used]
    return FitInParts(
        function=Stack(tuple(functions[name] for name in names), shares[used]),
        validation=validation,
        held_out=np.tensordot(shares, scores, 1),
        shares=dict(zip(names, shares[used].tolist(), strict=True)),
        kept=kept,
        holdout=holdout,
        regions=regions,
        in_trial=np.tensordot(shares, trials, 1),
    )


def _on_all_rows(
    training: Training,
    machine: Machine,
    source: Source,
    holdout: Holdout,
    nystrom: NystromSolver,
    metric: Metric,
    budget: Budget,
) -> dict[str, Fit[Predictor]]:
    """The fits that are not local, by name."""
    smooth = nystrom.fit(machine, source, holdout)
    fits: dict[str, Fit[Predictor]] = {"landmarks": smooth}
    if (group := training.encoder.layout.group) is not None and holdout.folds is None:
        n_groups = int(training.rows.codes[:, group].max()) + 1
        fits["landmarks and groups"] = fit_group_offsets(
            smooth, machine, source, holdout, group, n_groups
        )
    linear = LinearSolver(
        tuple(np.flatnonzero(source.sample.rows.by_view(metric.weights)[2]).tolist())
    )
    if 0 < linear.bytes_needed(source.n_outputs) <= budget.memory_limit / 2:
        with stage("Fitting n-grams"):
            fits["n-grams"] = linear.fit(machine, source, holdout)
    return fits


def _cheapest_padding(
    regions: Regions, machine: Machine, source: Source, weigh: Weigh, trials: list[Matrix]
) -> tuple[LocalSolver | None, list[Matrix]]:
    """No experts, or the smallest that are about as good as any; and the `trials` with theirs."""
    solvers = [LocalSolver(each, ExactSolver()) for each in regions.paddings()]
    choices = [(None, trials)] + [
        (each, [*trials, *each.try_out([machine], source)]) for each in solvers
    ]
    judged = source.coded(source.sample[regions.trial_rows])
    losses = np.array([weigh(np.stack(scores), judged)[1] for _, scores in choices])
    return choices[np.argmax((1 - WORTHWHILE) * losses <= losses.min())]


def _affordable_regions(
    sample: Sample, metric: Metric, budget: Budget, spare_values: int
) -> tuple[Sample, Regions | None]:
    """As many rows as a model may keep in experts, and their regions; or all rows, if too few may.

    An expert has coefficients only for the classes that it holds, and holds more of them if its
    rows are drawn from fewer. So the guess at their number rises until it is true.
    """

    def room(outputs: int) -> int:
        in_experts = 8 * (1 + outputs + spare_values) / CORE_SHARE
        rows = min(budget.room(sample.rows, in_experts), len(sample))
        return rows if rows * in_experts <= max(budget.kept_bytes, _ALWAYS_KEPT_BYTES) else 0

    guess = min(budget.n_outputs, _FIRST_GUESS) if sample.labels.any() else budget.n_outputs
    while n_rows := room(guess):
        kept = sample if n_rows == len(sample) else sample[leading(sample.labels, n_rows)]
        regions = Regions.of(kept, metric, budget)
        if guess == budget.n_outputs or room(found := regions.classes_in_an_expert()) >= n_rows:
            return kept, regions
        guess = min(found + _FIRST_GUESS, budget.n_outputs)
    return sample, None
