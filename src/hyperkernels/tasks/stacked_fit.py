"""One machine on a whole table: exactly, or as a stack of landmarks and exact local experts.

Landmarks see every row but only the smooth part of the function. An expert sees every detail but
only its neighbourhood. Their held-out answers tell how much of each this table needs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import leading, of_every_class
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.cross_fitting import cross_fitted_scores
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.model.expansion import Predictor, Stack
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.progress import stage
from hyperkernels.solvers.base import Fit, Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.group_offsets import fit_group_offsets
from hyperkernels.solvers.landmarks import draw_landmarks, without_idle_landmarks
from hyperkernels.solvers.linear import LinearSolver
from hyperkernels.solvers.local_experts import CORE_SHARE, LocalSolver, Regions
from hyperkernels.solvers.nystrom import NystromSolver
from hyperkernels.tasks.selection import LONG_FIT_COST, Option, select
from hyperkernels.tasks.stacking import Stacker

# The stack is weighed on this many rows from all experts, or on fewer if each has many outputs.
_VALIDATION_ROWS = 15_000
# A tenth of the rows tells how many landmarks all of them need. A shorter table saves little.
_PILOT_PART, _LEAST_PILOT_ROWS = 10, 20_000
_FIRST_GUESS = 30  # at the classes in an expert
_ALWAYS_KEPT_BYTES = 4e6  # so that even the lowest limit leaves room for a few experts


@dataclass(frozen=True, eq=False)
class StackedFit:
    """A `function`, and its `held_out` answers for the `validation` rows, which are coded.

    `shares` has the name and the share of each solver that it stacks, the heaviest first.
    The rest is for further machines: the `sample` at hand, its `holdout`, and its `regions`, if
    experts are in use or affordable, with the `trial_scores` for their trial rows.
    """

    function: Predictor
    validation: Sample
    held_out: Matrix
    shares: dict[str, float]
    sample: Sample
    holdout: Holdout
    regions: Regions | None
    trial_scores: Matrix

    def with_optimism(self, optimism: float, coded: Callable[[Sample], Sample]) -> Self:
        """With held-out residuals as large as by a kernel that never saw their rows."""
        tried = coded(self.sample[self.regions.trial_rows if self.regions else slice(0)]).targets
        scores = self.trial_scores[: len(tried)]
        return replace(
            self,
            held_out=self.held_out - optimism * (self.validation.targets - self.held_out),
            trial_scores=scores - optimism * (tried - scores),
        )


def fit_exactly(
    machine: Machine, source: Source, holdout: Holdout, learned: Hyperparameters
) -> StackedFit:
    """Its held-out answers allow for what the machine's kernel has `learned` from their rows."""
    with stage("Fitting"):
        fit = ExactSolver().fit(machine, source, holdout)
    sample, no_rows = source.sample, fit.held_out[:0]
    validation = source.coded(sample[holdout.rows])
    seen = StackedFit(fit.function, validation, fit.held_out, {}, sample, holdout, None, no_rows)
    if not learned.folds:
        return seen.with_optimism(learned.optimism, source.coded)
    return replace(seen, held_out=cross_fitted_scores(learned, source)[holdout.rows])


def fit_in_parts(
    training: Training,
    machine: Machine,
    coded: Callable[[Sample], Sample],
    stacker_of: Callable[[Sample], Stacker],
    metric: Metric,
    budget: Budget,
    *,
    spare_values: int = 0,
    validates_all: bool = False,
) -> StackedFit:
    """Regions are cut by `metric`. They leave room for `spare_values` in each row of an expert."""
    whole = training.as_sample()
    with stage("Finding neighbours"):
        at_hand, regions = _affordable_regions(whole, metric, budget, spare_values)
    source = Source(at_hand, coded, training.sum)
    with stage("Choosing landmarks"):
        size = budget.landmarks(len(whole), machine.ridge) if regions else budget.expert_rows
        chosen, unexplained = draw_landmarks(machine, at_hand, size, budget.random)
        nystrom = NystromSolver(at_hand.rows[chosen], unexplained)
        n_pilot = len(whole) // _PILOT_PART
        if training.is_whole and n_pilot >= _LEAST_PILOT_ROWS and machine.likelihood.is_quadratic:
            nystrom = without_idle_landmarks(nystrom, machine, Source(whole[:n_pilot], coded))
    n_validation = len(at_hand) if validates_all else min(_VALIDATION_ROWS, budget.validation_rows)
    holdout = Holdout.of(at_hand, of_every_class(at_hand.labels, n_validation))
    trial_rows = regions.trial_rows if regions else holdout.rows[:1]
    both = Holdout.of(at_hand, np.union1d(holdout.rows, trial_rows))
    fits = _on_all_rows(training, machine, source, both, nystrom, metric, budget)
    functions = {name: fit.function for name, fit in fits.items()}
    scores, trials = (
        [fit.held_out[np.searchsorted(both.rows, rows)] for fit in fits.values()]
        for rows in (holdout.rows, trial_rows)
    )
    if regions:
        local, trials = _select_padding(regions, machine, source, stacker_of, trials)
        if local:
            regions, fit = local.regions, local.fit(machine, source, holdout)
            functions["local experts"], scores = fit.function, [*scores, fit.held_out]
    validation = coded(at_hand[holdout.rows])
    stacker = stacker_of(validation)
    judged = [stacker.judge(each) for each in scores]
    shares = stacker.weigh(judged)[0]
    # The stack is of the machines as they are, so each takes the slope of its calibration along.
    if (scaled := shares * [each.slope for each in judged]).any():
        shares = scaled / scaled.sum()
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    names = [list(functions)[k] for k in used]
    return StackedFit(
        function=Stack(tuple(functions[name] for name in names), shares[used]),
        validation=validation,
        held_out=np.tensordot(shares, scores, 1),
        shares=dict(zip(names, shares[used].tolist(), strict=True)),
        sample=at_hand,
        holdout=holdout,
        regions=regions,
        trial_scores=np.tensordot(shares, trials, 1),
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


def _select_padding(
    regions: Regions,
    machine: Machine,
    source: Source,
    stacker_of: Callable[[Sample], Stacker],
    trials: list[Matrix],
) -> tuple[LocalSolver | None, list[Matrix]]:
    """The experts of the size that is worth its cost, if any; and the `trials` with theirs."""
    solvers = [LocalSolver(each, ExactSolver()) for each in regions.paddings()]
    tried = [each.try_out([machine], source)[0] for each in solvers]
    stacker = stacker_of(source.coded(source.sample[regions.trial_rows]))
    sizes = [each.regions.neighbourhoods.size for each in solvers]
    options = [Option((k,), LONG_FIT_COST * (n / min(sizes)) ** 2) for k, n in enumerate(sizes)]
    shares = select(stacker, [stacker.judge(each) for each in (*tried, *trials)], options, most=1)
    best = shares[: len(tried)].argmax()
    return (solvers[best], [*trials, tried[best]]) if shares[best] else (None, trials)


def _affordable_regions(
    sample: Sample, metric: Metric, budget: Budget, spare_values: int
) -> tuple[Sample, Regions | None]:
    """As many rows as a model may keep in experts, and their regions; or all rows, if too few may.

    An expert has coefficients only for the classes that it holds. Their number is known only
    once the regions are cut, so they are cut again, from fewer rows, if the guess was too low.
    """

    def room(outputs: int) -> int:
        in_experts = 8 * (1 + outputs + spare_values) / CORE_SHARE
        rows = min(budget.room(sample.rows, in_experts), len(sample))
        return rows if rows * in_experts <= max(budget.kept_bytes, _ALWAYS_KEPT_BYTES) else 0

    guess = min(budget.n_outputs, _FIRST_GUESS) if sample.labels.any() else budget.n_outputs
    while n_rows := room(guess):
        at_hand = sample if n_rows == len(sample) else sample[leading(sample.labels, n_rows)]
        regions = Regions.of(at_hand, metric, budget)
        if guess == budget.n_outputs or room(found := regions.classes_in_an_expert()) >= n_rows:
            return at_hand, regions
        guess = min(found + _FIRST_GUESS, budget.n_outputs)
    return sample, None
