"""The two kernels of a classification, which differ in the evidence that they are learned by.

Least squares on coded labels sees fine detail, but takes noisy or rare labels for a rough function.
The logistic evidence is not misled by those, but Laplace's approximation overlooks detail.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hyperkernels.data.labels import coded_labels
from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.learning.blocks import dealt, halved, random_blocks
from hyperkernels.learning.default_kernel import (
    ROUGH_TOLERANCE_PER_ROW,
    TOLERANCE_PER_ROW,
    LearningState,
    learn_kernel,
)
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.judging import finish_learning, is_wide, optimism_of_evidence
from hyperkernels.learning.long_kernel import LAPLACE_BATCHES, learn_from_all_rows
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.logistic import LogisticEvidence
from hyperkernels.learning.schedule import MAX_BLOCK_ROWS
from hyperkernels.learning.screening import ranked_features
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.runtime.arrays import Indices, Mask
from hyperkernels.runtime.threads import in_parallel, parallel_map
from hyperkernels.solvers.budget import Budget

LOG_ODDS_SCALE = 4.0  # log odds vary more than standardised targets
# The logistic kernel is smooth, so it loses little by small blocks, few steps and a loose mode.
_LOGISTIC_BLOCK_ROWS = 350
_LOGISTIC_STEPS = 20
_LOGISTIC_TOLERANCE = 0.1
# It learns no noise, so a heavier row than this many typical ones would bend it round its label.
_HEAVIEST = 10.0


def learn_kernels(
    sample: Sample,
    layout: Layout,
    budget: Budget,
    starts: Sequence[WarmStart | None] = (None, None),
) -> list[LearningState]:
    """That of least squares, and the logistic one."""
    first, second = (replace(budget, random=each) for each in budget.random.spawn(2))
    squares = partial(learn_least_squares_kernel, sample, layout, first, starts[0])
    logistic = partial(_learn_logistic_kernel, sample, layout, second, starts[1])
    if not is_wide(layout, len(sample)):
        return in_parallel(squares, logistic)
    # In a wide table least squares chooses the columns, in each fold too.
    learned = squares()

    def of_fold(fold: tuple[Indices, Hyperparameters]) -> tuple[Indices, Hyperparameters]:
        rest = sample[np.delete(np.arange(len(sample)), fold[0])]
        return fold[0], _learn_logistic_kernel(rest, layout, second, None, fold[1].kernel)

    folds = tuple(parallel_map(of_fold, learned.folds))
    return [learned, replace(logistic(learned.kernel), folds=folds)]


def learn_least_squares_kernel(
    sample: Sample, layout: Layout, budget: Budget, start: WarmStart | None = None
) -> LearningState:
    blocks = random_blocks(sample, budget)
    # A short table's blend is as good with a rough kernel. A long one leans on its finest scales.
    rough, coded = len(blocks) == 1, _coder(blocks[0])
    coded_blocks = list(map(coded, blocks))
    learned = learn_kernel(
        halved(coded_blocks) if rough else coded_blocks,
        layout,
        per_row=ROUGH_TOLERANCE_PER_ROW if rough else TOLERANCE_PER_ROW,
        start=start,
    )
    return finish_learning(
        learned, blocks, sample, layout, coded, budget, start=start, on_halves=rough
    )


def _learn_logistic_kernel(
    sample: Sample,
    layout: Layout,
    budget: Budget,
    start: WarmStart | None,
    like: LearnedKernel | None = None,
) -> LearningState:
    """In a wide table it takes few features, `like` the other kernel if that does."""
    blocks = [part for block in random_blocks(sample, budget) for part in _smaller_blocks(block)]
    learned = learn_kernel(
        blocks,
        layout,
        quality=_logistic,
        features=_few_features(like, blocks, layout) if like else None,
        max_steps=_LOGISTIC_STEPS,
        per_row=ROUGH_TOLERANCE_PER_ROW,
        start=start,
    )
    if start and (start.kernel.more or start.keeps_optimism):
        optimism = start.optimism
    elif like and len(sample) <= MAX_BLOCK_ROWS:  # it is learned again in every fold
        optimism = 0.0
    else:
        optimism = optimism_of_evidence(learned, blocks) * sum(map(len, blocks)) / len(sample)
    learned = learn_from_all_rows(
        learned, sample, lambda block: block, budget, LAPLACE_BATCHES, start=start
    )
    return replace(learned, optimism=optimism)


def _few_features(like: LearnedKernel, blocks: Sequence[Sample], layout: Layout) -> Mask:
    """Those of a screened kernel. Beside one on all columns, a blend gains more from a few."""
    return min(like.used_features, ranked_features(blocks, layout), key=np.count_nonzero)


def _smaller_blocks(block: Sample) -> list[Sample]:
    """The evidence is of pairs of classes, so it is their rows that count."""
    most = _LOGISTIC_BLOCK_ROWS * max(len(np.unique(block.labels)), 2) // 2
    return [block] if len(block) <= 1.5 * most else dealt(block, most)


def _logistic(block: Sample) -> Quality:
    weights = np.minimum(block.weights, _HEAVIEST * block.copies)
    return LogisticEvidence(
        block.labels, weights, scale=LOG_ODDS_SCALE, centred=True, tol=_LOGISTIC_TOLERANCE
    )


def _coder(typical: Sample) -> Callable[[Sample], Sample]:
    """Gives a block centred columns for its own classes, whose mean variance is 1 in `typical`."""

    def shares_of(block: Sample) -> tuple[np.ndarray, np.ndarray]:
        labels = np.unique(block.labels, return_inverse=True)[1]
        return labels, np.bincount(labels, block.weights) / block.weights.sum()

    _, usual = shares_of(typical)
    scale = np.sqrt(np.mean(usual * (1 - usual))) or 1.0

    def coded(block: Sample) -> Sample:
        labels, shares = shares_of(block)
        return block.with_targets(coded_labels(labels, len(shares), shares, scale))

    return coded
