"""From a kernel that has learned from all its rows to one whose held-out answers are honest.

With few columns for its rows, a kernel fits little noise, and a fold measures how much. A wide
table may instead need a few of its columns, or a faint linear signal from all of them. Those
kernels fit far more noise, so each is learned afresh in every fold, and the folds choose.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from hyperkernels.data.holdout import N_FOLDS
from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.blocks import halved
from hyperkernels.learning.cross_fitting import (
    LEAST_ROWS,
    CrossFit,
    relative,
    residual_sizes,
    with_folds,
    without_fold,
)
from hyperkernels.learning.default_kernel import (
    ROUGH_TOLERANCE_PER_ROW,
    LearningState,
    evidence_of,
    learn_kernel,
    relearn,
)
from hyperkernels.learning.hyperparameters import Folds
from hyperkernels.learning.long_kernel import learn_from_all_rows
from hyperkernels.learning.prior import DefaultPrior
from hyperkernels.learning.qualities.regression import target_scales
from hyperkernels.learning.schedule import Schedule
from hyperkernels.learning.screening import ranked_features, selected_features
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.runtime.arrays import Mask, Matrix, Vector
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.solvers.budget import Budget

# A table is wide past both of these.
_WIDE_COLUMNS_PER_ROW, _WIDE_COLUMNS = 0.25, 16
# A kernel that has fitted so much noise is compared with simpler ones, like that of a wide table.
_MOST_OPTIMISM = 0.3
_PILED_SHARE = 0.9  # so is that of a target which has its least value in this share of the rows
_DEAR_STEPS = 2  # of relearning by an evidence that takes several factorisations
# A linear kernel keeps this share of its series, whose metric cuts a long table into regions.
_DORMANT = 1e-8

Learner = Callable[[Sequence[Sample]], LearningState]


def finish_learning(
    usual: LearningState,
    blocks: Sequence[Sample],
    sample: Sample,
    layout: Layout,
    coded: Callable[[Sample], Sample],
    budget: Budget,
    *,
    start: WarmStart | None,
    on_halves: bool = False,
) -> LearningState:
    """Judge the `usual` kernel of some `blocks` of `sample`, and let the best learn from all rows.

    It was learned on the blocks, or `on_halves` of them. `coded` gives any rows their targets.
    """
    if start and _needs_no_judging(start, is_wide(layout, len(sample))):
        learned = learn_from_all_rows(usual, sample, coded, budget, start=start)
        return replace(learned, optimism=start.optimism, optimisms=start.optimisms)
    blocks = list(map(coded, blocks))
    seen = parallel_map(partial(residual_sizes, usual), blocks)
    blocks = list(map(with_folds, blocks, seen))
    best = _cross_fit(
        usual, partial(relearn, usual), halved(blocks) if on_halves else blocks, blocks
    )
    best.add_folds(every=False)
    optimisms, is_short = best.optimisms(np.concatenate(seen)), len(blocks[0]) == len(sample)
    folds: Folds = ()
    is_piled = _is_mostly_one_value(blocks[0])
    has_fitted_noise = not sample.labels.any() and optimisms.mean() > _MOST_OPTIMISM
    if best.relearned and (is_wide(layout, len(sample)) or has_fitted_noise or is_piled):
        tried = [
            best,
            *(
                _cross_fit(learn(blocks), learn, blocks, blocks)
                for learn in _simpler(usual, layout)
            ),
        ]
        if is_piled:  # the linear kernel comes first
            tried[:2] = tried[1::-1]
        elif not is_short:  # the time counts here, so the many columns must earn their place
            tried.reverse()
        for each in tried:
            each.add_folds(every=is_short)
        best = _best(tried)
        optimisms = best.optimisms()
        if is_short and best.is_complete:  # the choice too must not have seen a fold's rows
            folds = tuple(_best(tried, without=k).fold(k) for k in best.relearned)
    learned = learn_from_all_rows(cast(LearningState, best.learned), sample, coded, budget)
    # What a kernel can fit of the noise is shared out among all the rows that it learns from.
    optimisms = optimisms * sum(map(len, blocks)) / len(sample)
    own = None if usual.ridges is None else optimisms
    return replace(learned, optimism=float(optimisms.mean()), optimisms=own, folds=folds)


def _needs_no_judging(start: WarmStart, wide: bool) -> bool:
    """A kernel with more series has seen every row, so no fold of the blocks could judge it."""
    return bool(start.kernel.more) or (start.keeps_optimism and not wide)


def _is_mostly_one_value(block: Sample) -> bool:
    """Equal targets look free of noise, so the evidence would have a kernel recall all others."""
    lowest = block.targets == block.targets.min(axis=0)
    return not block.labels.any() and lowest.mean() > _PILED_SHARE


def _cross_fit(
    learned: LearningState, learn: Learner, learning: Sequence[Sample], judging: Sequence[Sample]
) -> CrossFit:
    return CrossFit(learned, lambda fold: learn(without_fold(learning, fold)), judging)


def _simpler(usual: LearningState, layout: Layout) -> list[Learner]:
    learners: list[Learner] = [partial(_linear_kernel, usual)]
    if len(layout.variables):
        screens = selected_features, ranked_features
        learners += [partial(_screened_kernel, each, usual, layout) for each in screens]
    return learners


def optimism_of_evidence(learned: LearningState, blocks: Sequence[Sample]) -> float:
    """For a kernel of labels, whose loss is taken to grow as squared residuals do."""
    seen, unseen = held_out_losses(learned, blocks)
    return float(np.sqrt(max(unseen / seen, 1.0))) - 1 if seen > 0 else 0.0


def held_out_losses(learned: LearningState, blocks: Sequence[Sample]) -> tuple[float, float]:
    """Of one fold of the `blocks`: by `learned`, and by a kernel that has forgotten the fold.

    Minus the log probability of the fold's targets, given the others, is the evidence of all rows
    less that of the others.
    """
    rest = [block[np.arange(len(block)) % N_FOLDS != N_FOLDS // 2] for block in blocks]
    if sum(map(len, rest)) < LEAST_ROWS:
        return 0.0, 0.0
    relearned = relearn(learned, rest, _DEAR_STEPS)
    seen = learned.value - _penalty(learned, rest[0]) - evidence_of(learned, rest).sum()
    unseen = evidence_of(relearned, blocks).sum() - (relearned.value - _penalty(relearned, rest[0]))
    return seen, unseen


def _penalty(learned: LearningState, block: Sample) -> float:
    cut = len(learned.prior.start)
    of_noise = learned.quality(block).penalty(learned.params[cut:])[0]
    return learned.prior.penalty(learned.params[:cut])[0] + of_noise


def is_wide(layout: Layout, n_rows: int) -> bool:
    """Beside the rows that L-BFGS sees of a table of `n_rows`, at the default effort."""
    n_columns, n_seen = len(np.unique(layout.variables)), Schedule.of(n_rows).total_rows
    return n_columns > max(_WIDE_COLUMNS_PER_ROW * n_seen, _WIDE_COLUMNS)


def _best(tried: Sequence[CrossFit], without: int | None = None) -> CrossFit:
    """Another kernel must beat the first by a standard error, on the rows that neither saw."""

    def sizes(cross_fit: CrossFit) -> Matrix:
        return np.concatenate([each for k, each in cross_fit.unseen.items() if k != without])

    def squared_errors(cross_fit: CrossFit) -> Vector:
        return np.sum(relative(sizes(cross_fit), sizes(tried[0])) ** 2, axis=1)

    best = min(tried, key=lambda each: squared_errors(each).mean())
    gains = squared_errors(tried[0]) - squared_errors(best)
    return best if gains.mean() > gains.std() / np.sqrt(len(gains)) else tried[0]


def _screened_kernel(
    screen: Callable[[Sequence[Sample], Layout], Mask],
    usual: LearningState,
    layout: Layout,
    blocks: Sequence[Sample],
) -> LearningState:
    features = screen(blocks, layout)
    return learn_kernel(
        halved(blocks),
        layout,
        quality=usual.quality,
        features=features,
        per_row=ROUGH_TOLERANCE_PER_ROW,
    )


def _linear_kernel(usual: LearningState, blocks: Sequence[Sample]) -> LearningState:
    """Ridge regression on all numbers and levels, with the most probable ridge.

    A descent does not find it where the signal lies in minor components, as in spectra.
    """
    prior, rows = cast(DefaultPrior, usual.prior), blocks[0].rows
    first = prior.kernel(prior.start)
    is_linear = np.repeat([1.0, 0.0, 1.0, 1.0], rows.widths)
    is_linear[prior.layout.normal_scores] = 0.0
    kernel = LearnedKernel(
        Metric(is_linear * first.metric.weights),
        _DORMANT * first.series,
        is_linear * first.additive,
    )
    scales = [target_scales(kernel(block.rows), usual.weighted(block)) for block in blocks]
    amplitude, ridge = np.exp(np.mean([np.log(each).mean(axis=1) for each in scales], axis=0))
    linear = usual.moved_to(kernel.scaled(amplitude), amplitude * ridge, blocks[0])
    if usual.ridges is None:
        return linear
    return replace(linear, ridges=amplitude * np.exp(np.log(scales).mean(axis=0)[1]))
