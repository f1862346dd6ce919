"""Letting the default kernel learn from all of a long table.

A few random blocks hold too few rows to show a faint interaction, and no close pairs, so they hide
the short scales that the whole fit can use. So learning goes on, on two fresh blocks at each step:
a random one, and the neighbours of a random row. With so many rows the kernel affords more series.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.batches import descend_by_batches
from hyperkernels.learning.blocks import random_rows
from hyperkernels.learning.default_kernel import LearningState, evidence_of
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import ExtendedPrior
from hyperkernels.learning.schedule import Schedule, affordable_steps
from hyperkernels.learning.warm_start import WarmStart
from hyperkernels.linalg.selection import among_least
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.threads import parallel_map, slices
from hyperkernels.solvers.budget import Budget

_STEPS, _MORE_SERIES = 40, 2  # of the first round; and the series that the kernel gains
# Neighbours are sought among this many rows, round this many rows at once for each series.
_POOL_ROWS = 40_000
_SEEDS = 4
_LEAST_NEIGHBOURHOODS = 5
_SEARCHED_AT_ONCE = 4096
# The prior weighs on a step by the share of the table that the step sees, and at least by this.
_LEAST_PRIOR = 0.1
# Each round has twice the steps of the last, and is judged on so many fresh pairs of blocks.
_MOST_ROUNDS, _JUDGING_DRAWS = 3, 3
# Another round follows one that lowered the error by this share, beyond what fitting the noise
# gains: about so many nats, shared among all rows.
_GAIN_TO_GO_ON, _NATS_OF_NOISE = 0.03, 60.0
_UNEXPLAINED_LOG_ODDS = 0.25  # in the kernel's units, for a quality that learns no noise
_MOST_UNEXPLAINED = 10.0  # the dispersion of counts has no limit


class Batches(NamedTuple):
    """The rows of the two blocks of a step."""

    random_rows: int
    near_rows: int


# At the same cost, fewer steps on more neighbours do better than more steps on fewer.
USUAL_BATCHES = Batches(400, 900)
LAPLACE_BATCHES = Batches(450, 450)  # whose evidence takes several factorisations


def learn_from_all_rows(
    learned: LearningState,
    sample: Sample,
    coded: Callable[[Sample], Sample],
    budget: Budget,
    sizes: Batches = USUAL_BATCHES,
    *,
    start: WarmStart | None = None,
) -> LearningState:
    """Go on from `learned`, unless it has seen every row. `coded` gives a block its targets."""
    only_text = not any(sample.rows.widths[:3])  # its few weights are known well enough
    schedule = Schedule.of(len(sample))
    share = start.share_of_steps if start and start.kernel.more else schedule.adam_share
    usual_steps, n_features = int(share * _STEPS), learned.kernel.used_features.sum()
    is_too_wide = affordable_steps(usual_steps, sizes, n_features) < usual_steps / 2
    steps = int(budget.effort.batch_steps * usual_steps)
    if not steps or only_text or is_too_wide:
        return learned
    random = budget.random
    pool = sample
    if len(sample) > _POOL_ROWS:
        grouped = sample.groups is not None
        pool = sample[
            random_rows(sample, _POOL_ROWS, random)
            if grouped
            else subsample(sample.labels, _POOL_ROWS)
        ]
    unexplained = schedule.adam_share * (
        min(learned.noise, _MOST_UNEXPLAINED) or _UNEXPLAINED_LOG_ODDS
    )
    prior = ExtendedPrior(learned.prior, learned.kernel.metric, unexplained, _MORE_SERIES)
    cut, informative = len(learned.prior.start), _informative(sample)
    near_rows = min(sizes.near_rows, len(sample) // _LEAST_NEIGHBOURHOODS, budget.expert_rows)
    neighbourhoods: list[Indices] = []

    def blocks_for(params: Vector) -> list[Sample]:
        if not neighbourhoods:
            for series in prior.kernel(params[: len(prior.start)]).all_series:
                neighbourhoods.extend(_neighbourhoods(pool, series.metric, near_rows, random))
            random.shuffle(neighbourhoods)
        anywhere = random_rows(pool, sizes.random_rows, random)
        return [coded(pool[rows]) for rows in (anywhere, neighbourhoods.pop())]

    def draw(params: Vector) -> Objective:
        blocks = blocks_for(params)
        parts = [(DefaultSpan(block.rows, prior), learned.quality(block)) for block in blocks]
        seen = _informative(blocks[0]) * sum(map(len, blocks)) / len(blocks[0])
        return Objective(parts, float(np.clip(seen / informative, _LEAST_PRIOR, len(blocks))))

    # Series that started alike would stay alike.
    more = prior.start[cut:] + random.normal(size=len(prior.start) - cut)
    if start and start.kernel.more:
        more = prior.params_of_more(start.kernel.more)
    params, best = np.concatenate([learned.params[:cut], more, learned.params[cut:]]), learned
    # A warm start is compared with its first series alone, so no round's gain can be told.
    # Nor can that of least squares on labels: a block of one class gains from any fall in noise.
    is_resumed = start is not None and bool(start.kernel.more)
    has_coded_labels = bool(learned.noise) and sample.labels.any()
    n_rounds = 1 if share < 1 or is_resumed or has_coded_labels else _MOST_ROUNDS
    for turn in range(n_rounds):
        if (last := descend_by_batches(draw, params, steps * 2**turn, share)) is None:
            break
        found, gain = LearningState.at(*last, prior, learned.quality), 0.0
        if turn + 1 < n_rounds:
            fresh = [block for _ in range(_JUDGING_DRAWS) for block in blocks_for(found.params)]
            gain = _gain(best, found, fresh)
        if turn == 0 or gain >= 0:
            best, params = found, found.params
        if gain < _GAIN_TO_GO_ON + _NATS_OF_NOISE / len(sample):
            break
    return best


def _gain(before: LearningState, after: LearningState, blocks: Sequence[Sample]) -> float:
    """The share by which the error on fresh `blocks` falls, by their evidence.

    That is the loss of each row given those before it. For labels it is the error itself, and for
    a Gaussian, its mean is the logarithm of the error.
    """
    try:
        old, new = (evidence_of(each, blocks) for each in (before, after))
    except np.linalg.LinAlgError:  # too little noise for the closest rows
        return 0.0
    if not before.noise:
        return float(1 - new.sum() / max(old.sum(), 1e-12))
    gains = (old - new) / [len(each) * np.sqrt(each.targets.shape[1]) for each in blocks]
    return float(gains.mean())


def _informative(sample: Sample) -> int:
    """The rows outside the largest class, which all blocks may share; or all, if they are alike."""
    return len(sample) - int(np.bincount(sample.labels).max()) or len(sample)


def _neighbourhoods(
    pool: Sample, metric: Metric, size: int, random: np.random.Generator
) -> list[Indices]:
    """The nearest rows round a few random ones, which favour rare classes."""
    chances = np.bincount(pool.labels)[pool.labels] ** -0.5
    seeds = pool.rows[random.choice(len(pool), _SEEDS, p=chances / chances.sum())]
    distances = parallel_map(
        lambda part: metric.against(pool.rows[part])(seeds), slices(len(pool), _SEARCHED_AT_ONCE)
    )
    return [np.flatnonzero(among_least(each, size)) for each in np.hstack(distances)]
