"""Learning the default kernel by the evidence, on blocks of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import CLASS_RUN, by_class, deal, in_runs, subsample
from hyperkernels.default.settings import MAX_ROWS_SEEN_WHOLE, Settings
from hyperkernels.default.text import idle_texts
from hyperkernels.default.warm_start import NoisyKernel, Start
from hyperkernels.families.default import DefaultSpan
from hyperkernels.families.default_prior import SPREAD, DefaultPrior, Prior
from hyperkernels.learning.descent import minimise
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.result import Curvature
from hyperkernels.quality.base import Quality
from hyperkernels.quality.evidence import Evidence
from hyperkernels.quality.noise import NoisyQuality
from hyperkernels.runtime.arrays import Indices, Vector

# The evidence costs n³, so a longer table is represented by a few independent blocks: two that
# hold all of its rows, or else four random ones, from which `long_kernel` goes on.
MAX_SINGLE_BLOCK = 1000
BLOCK_ROWS = 500
_BLOCKS = 4

MAX_STEPS = 40
# After these steps the kernel is good enough to tell which transform suits the target.
PILOT_STEPS = 10
_SCREENING_STEPS = 4
# In fewer rows even a text that matters seems idle, and a search would never try another molecule.
_LEAST_SCREENED_ROWS = 50
# In nats, at least and for each row. Smaller gains change no prediction that a test could tell.
_TOLERANCE = 0.1
_TOLERANCE_PER_ROW = 4e-4
# Most steps are taken on the halves of longer blocks than this, at a third of the cost. Their best
# kernel is some nats from that of the whole blocks, so it is not sought as closely.
_MOST_UNHALVED = 360
_STEPS_ON_HALVES, _LOOSER_ON_HALVES, _STEPS_AFTER_HALVES = 25, 5.0, 12

# Finding a few relevant columns among very many takes a wider prior, which also fits noise.
_WIDE_SPREAD = 1.5
_WIDE_COLUMNS_PER_ROW = 0.25
_WIDE_MARGIN = 0.1


def evidence(block: Sample) -> Quality:
    return Evidence(block.targets, block.weights, block.copies)


@dataclass(frozen=True, eq=False)
class Learned(NoisyKernel):
    """A kernel and its noise σ², or 0 if the `quality` has none. The rest lets learning go on."""

    prior: Prior
    quality: Callable[[Sample], Quality]
    params: Vector
    value: float
    curvature: Curvature = ()

    @classmethod
    def at(
        cls,
        params: Vector,
        value: float,
        objective: Objective,
        prior: Prior,
        quality: Callable[[Sample], Quality],
    ) -> Self:
        of_kernel, of_noise = objective.split(params)
        judge = objective.quality
        noise = judge.noise(of_noise) if isinstance(judge, NoisyQuality) else 0.0
        return cls(prior.kernel(of_kernel), noise, prior, quality, params, value)


def learn_kernel(
    blocks: Sequence[Sample],
    layout: Layout,
    *,
    quality: Callable[[Sample], Quality] = evidence,
    mixed: bool = False,
    may_widen: bool = True,
    max_steps: int = MAX_STEPS,
    start: Start | None = None,
) -> Learned:
    """Minimise the blocks' summed evidence plus the prior. With `mixed`, the metric may turn."""
    rows = Rows.concatenate([block.rows for block in blocks])
    prior = DefaultPrior(rows, layout, spread=SPREAD, mixed=mixed)
    if rows.texts and len(rows) >= _LEAST_SCREENED_ROWS:
        prior = _screened(blocks, prior, quality)
    if start and start.kernel.more:  # it has seen more rows than the blocks hold
        params = _params(start, prior, quality(blocks[0]))
        return Learned.at(params, np.nan, _objective(blocks, prior, quality), prior, quality)
    learned = _descend(blocks, prior, quality, max_steps, _first(start, blocks, prior, quality))
    if may_widen and len(np.unique(layout.variables)) > _WIDE_COLUMNS_PER_ROW * len(rows):
        prior = DefaultPrior(rows, layout, spread=_WIDE_SPREAD, mixed=mixed)
        wide = _descend(blocks, prior, quality, MAX_STEPS, _first(start, blocks, prior, quality))
        if wide.value < _go_on(learned, blocks, MAX_STEPS).value - _WIDE_MARGIN * len(rows):
            return wide
    return learned


def refine(learned: Learned, blocks: Sequence[Sample]) -> Learned:
    """Go on from `learned`, on other rows or other targets, and first on the blocks' halves."""
    if len(halves := halved(blocks)) == len(blocks):
        return _go_on(learned, blocks, MAX_STEPS)
    rough = _go_on(learned, halves, _STEPS_ON_HALVES, _LOOSER_ON_HALVES)
    return _go_on(rough, blocks, _STEPS_AFTER_HALVES)


def _go_on(learned: Learned, blocks: Sequence[Sample], steps: int, looser: float = 1.0) -> Learned:
    return _descend(
        blocks, learned.prior, learned.quality, steps, learned.params, learned.curvature, looser
    )


def _first(
    start: Start | None,
    blocks: Sequence[Sample],
    prior: DefaultPrior,
    quality: Callable[[Sample], Quality],
) -> Vector | None:
    """The parameters of `start`, unless the prior's own suit these rows better.

    A few rows may have shown no noise or no bend, and a weight that is all but 0 never recovers.
    """
    if start is None:
        return None
    objective = _objective(blocks, prior, quality)
    params = _params(start, prior, objective.quality)
    try:
        return params if objective(params).value < objective(objective.start).value else None
    except np.linalg.LinAlgError:  # too little noise for the closest new rows
        return None


def _params(start: Start, prior: DefaultPrior, quality: Quality) -> Vector:
    own = quality._params_of(start.noise) if isinstance(quality, NoisyQuality) else quality.start
    return np.append(prior.params_of(start.kernel), own)


def _screened(
    blocks: Sequence[Sample], prior: DefaultPrior, quality: Callable[[Sample], Quality]
) -> DefaultPrior:
    """Without the texts that a few steps show to be idle, before they take the noise's place."""
    objective = _objective(blocks, prior, quality)
    best = minimise(objective, tolerance=_TOLERANCE, max_steps=_SCREENING_STEPS).best
    return prior.without(idle_texts(objective, best))


def _objective(
    blocks: Sequence[Sample], prior: Prior, quality: Callable[[Sample], Quality]
) -> Objective:
    return Objective([(DefaultSpan(block.rows, prior), quality(block)) for block in blocks])


def _descend(
    blocks: Sequence[Sample],
    prior: Prior,
    quality: Callable[[Sample], Quality],
    max_steps: int,
    start: Vector | None = None,
    curvature: Curvature = (),
    looser: float = 1.0,
) -> Learned:
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_ROW * sum(map(len, blocks)))
    objective = _objective(blocks, prior, quality)
    result = minimise(
        objective,
        tolerance=looser * tolerance,
        max_steps=max_steps,
        start=start,
        curvature=curvature,
    )
    best = result.best
    screens = sum(map(len, blocks)) >= _LEAST_SCREENED_ROWS
    if screens and isinstance(prior, DefaultPrior) and (idle := idle_texts(objective, best)):
        return _descend(blocks, prior.without(idle), quality, max_steps, best.params)
    learned = Learned.at(best.params, best.value, objective, prior, quality)
    return replace(learned, curvature=result.curvature)


def halved(blocks: Sequence[Sample]) -> list[Sample]:
    """Each block that is worth it, in two."""
    return [
        half
        for block in blocks
        for half in (dealt(block, -(-len(block) // 2)) if len(block) > _MOST_UNHALVED else [block])
    ]


def dealt(block: Sample, most_rows: int) -> list[Sample]:
    """Dealt by their sizes, the rows meet in the same blocks whatever the order of the columns."""
    sizes = np.round(np.abs(block.rows.numbers).sum(axis=1), 8)
    return blocks_of(block, by_class(block.labels, np.argsort(sizes, kind="stable")), most_rows)


def random_blocks(sample: Sample, settings: Settings) -> list[Sample]:
    """The blocks on which to learn a kernel for `sample`. A short table is one block, as it is."""
    if len(sample) <= MAX_SINGLE_BLOCK:
        return [sample]
    size = MAX_ROWS_SEEN_WHOLE // 2 if len(sample) <= MAX_ROWS_SEEN_WHOLE else BLOCK_ROWS
    chosen = random_rows(sample, min(_BLOCKS * size, settings.learning_rows), settings.random)
    return blocks_of(sample, by_class(sample.labels, chosen), size, CLASS_RUN)


def random_rows(sample: Sample, count: int, random: np.random.Generator) -> Indices:
    """Rows to learn from: several of each class, and of each group, that gives any."""
    if sample.groups is None:
        return subsample(sample.labels, count, random, run=CLASS_RUN)
    order = in_runs(sample.groups, random)
    return order[subsample(sample.labels[order], count, run=CLASS_RUN)]


def blocks_of(sample: Sample, rows: Indices, most_rows: int, run: int = 1) -> list[Sample]:
    """The `rows`, dealt to as few blocks of about `most_rows` as will do; groups whole."""
    count = -(-len(rows) // most_rows)
    if sample.groups is None:
        return [sample[block] for block in deal(rows, count, run)]
    # Ordered by their first rows, the groups owe nothing to their names.
    _, firsts, places = np.unique(sample.groups, return_index=True, return_inverse=True)
    together = rows[np.argsort(firsts[places][rows], kind="stable")]
    return [sample[block] for block in np.array_split(together, count)]
